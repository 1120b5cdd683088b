# shellcheck shell=sh
# The MariaDB and slurmdbd of a `local` cluster that has `accounting`. They run while slurm.conf
# names slurmdbd's port. MariaDB has no port, only a socket in a folder that we alone can enter, and
# it lets in only our own Unix account.

DATABASE=$SHORT/accounting

# uses_own_database SLURM_CONF
uses_own_database() {
    own_port=
    while read -r port_name port_number; do
        [ "$port_name" != slurmdbd ] || own_port=$port_number
    done 2>/dev/null <"$BASE/ports"
    [ -n "$own_port" ] && grep -qsFx "AccountingStoragePort=$own_port" "$1"
}

require_database_programs() {
    for program in slurmdbd sacctmgr mariadbd mariadb-install-db; do
        command -v "$program" >/dev/null || die "accounting on provider local needs $program," \
            "which is not installed; on Debian: apt install slurmdbd slurm-client mariadb-server"
    done
}

# with_database_options COMMAND...: small buffers and one file for all tables make it start quickly.
with_database_options() {
    "$@" --datadir="$data" --tmpdir="$DATABASE" --user="$(user_name)" --skip-name-resolve \
        --innodb-buffer-pool-size=32M --innodb-log-file-size=8M --innodb-use-native-aio=0 \
        --loose-innodb-file-per-table=0 --key-buffer-size=64K --aria-pagecache-buffer-size=1M
}

# The folder gets its name last, so that a kill cannot leave half a database.
database_create() {
    data=$DATABASE/data.new
    rm -rf "$data"
    said=$(with_database_options env -i PATH="$PATH" mariadb-install-db --no-defaults --force \
        --skip-test-db --auth-root-socket-user="$(user_name)" 2>&1) ||
        die "mariadb-install-db failed: $(printf '%s\n' "$said" | grep -i error | head -n 3)"
    # A folder is an empty database. With a current libmariadb, slurmdbd cannot create its own.
    mkdir "$data/slurm_acct_db" && mv -T "$data" "$DATABASE/data" || exit
}

mariadb_start() {
    [ -d "$DATABASE/data" ] || database_create
    data=$DATABASE/data
    rm -f "$DATABASE/socket"
    with_database_options restart mariadbd "test -S $DATABASE/socket" mariadbd --no-defaults \
        --skip-networking --socket="$DATABASE/socket" --pid-file="$DATABASE/mariadbd.pid" \
        --innodb-lock-wait-timeout=900 --innodb-flush-log-at-trx-commit=2
}

# slurmdbd reads its file from beside $SLURM_CONF. For the host "localhost", libmariadb connects to
# the socket that MYSQL_UNIX_PORT names. NoInAddrAny keeps slurmdbd on loopback.
# shellcheck disable=SC2154
slurmdbd_start() {
    port_of slurmdbd
    printf '%s\n' "AuthInfo=socket=$SHORT/munge/socket" CommunicationParameters=NoInAddrAny \
        DbdHost=localhost "DbdPort=$port" "SlurmUser=$(user_name)" "PidFile=$DATABASE/slurmdbd.pid" \
        "LogFile=$SHORT/log/slurmdbd.log" StorageType=accounting_storage/mysql \
        StorageHost=localhost "StorageUser=$(user_name)" >"$DATABASE/slurmdbd.conf" || exit
    restart slurmdbd "listens slurmdbd $(listener slurmdbd)" \
        env SLURM_CONF="$DATABASE/slurm.conf" MYSQL_UNIX_PORT="$DATABASE/socket" slurmdbd -D
}

# Prints the first of the two that does not run.
stopped_database() {
    if ! runs "$DATABASE/mariadbd.process"; then
        echo mariadbd
    elif ! runs "$DATABASE/slurmdbd.process"; then
        echo slurmdbd
    fi
}

# slurmdbd is restarted with its database, as it could take minutes to notice that it is back.
# shellcheck disable=SC2034
database_start() (
    [ -n "$(stopped_database)" ] || return 0
    require_database_programs
    munge_start || exit
    host_arguments >/dev/null || exit
    umask 077
    RECORDS_DIR=$DATABASE
    mkdir -p "$DATABASE" || exit
    { runs "$DATABASE/mariadbd.process" || mariadb_start; } && slurmdbd_start
)

database_stop() {
    stop "$DATABASE/slurmdbd.process"
    stop "$DATABASE/mariadbd.process"
}
