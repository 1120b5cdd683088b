#!/bin/sh
# Usage: with-postgres.sh COMMAND...
# Runs the command beside a throwaway PostgreSQL server, which listens only on a Unix socket in the
# folder $TEST_POSTGRES. Tests that see this variable keep their state there, and not in SQLite.
# The user postgres needs no password, and every other user does.
set -eu

for folder in /usr/lib/postgresql/*/bin; do PATH=$folder:$PATH; done
command -v initdb >/dev/null || { echo "PostgreSQL's server is missing: run tools/packages.sh test" >&2 && exit 1; }

TEST_POSTGRES=$(mktemp -d /tmp/sconverge-postgres.XXXXXX)
export TEST_POSTGRES
data=$TEST_POSTGRES/data

# The server refuses to run as root.
as_owner() (
    cd "$TEST_POSTGRES"
    [ "$(id -u)" != 0 ] || set -- setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    "$@"
)

# shellcheck disable=SC2317 # a trap calls it
stop() {
    [ ! -e "$data/postmaster.pid" ] || as_owner pg_ctl stop --silent -D "$data" -m immediate
    rm -rf "$TEST_POSTGRES"
}

trap stop EXIT
trap 'exit 1' HUP INT TERM
[ "$(id -u)" != 0 ] || chown nobody "$TEST_POSTGRES"
# As on most servers, text does not sort by bytes.
locale=$(initdb --help | grep -q icu-locale && echo '--locale-provider=icu --icu-locale=en-US') || true
# shellcheck disable=SC2086
as_owner initdb --no-sync --auth=trust -U postgres -E UTF8 --locale=C $locale -D "$data" >/dev/null
printf '%s\n' 'local all postgres trust' 'local all all scram-sha-256' >"$data/pg_hba.conf"
as_owner pg_ctl start --silent -t 300 -D "$data" -l "$TEST_POSTGRES/log" \
    -o "-c listen_addresses= -k $TEST_POSTGRES -p 5432" || { cat "$TEST_POSTGRES/log" >&2 && exit 1; }
"$@"
