# shellcheck shell=sh
# Lets Slurm itself check a configuration. No release has a flag for that, so a throwaway daemon,
# the trial, is started with it. The trial shares no folder, socket, key or port with a real daemon.

# slurmctld logs this at debug3 once it has loaded every plugin. "Running as primary" comes before some.
CONTROLLER_READY='_slurmctld_background pid'

# Makes the folder CHECK, in which files.sh then stages the files.
trial_begin() {
    CHECK=$(mktemp -d /tmp/sconverge-check.XXXXXX) || exit
    trap trial_end EXIT
    STAGE=$CHECK/etc
    mkdir "$STAGE" && chmod 755 "$CHECK" || exit
}

# kill_group FILE: the file, if there is one, has the pid of a `timeout`, which leads its own group.
kill_group() {
    { read -r leader <"$1" && kill -s KILL -- "-$leader"; } 2>/dev/null
}

trial_end() {
    kill_group "$CHECK/munged"
    rm -rf "$CHECK"
}

# Starts a munged with a new key, so that the trial cannot talk to any real daemon. With no munged
# at all, the trial would wait 2 s for one.
trial_munge() {
    [ ! -e "$CHECK/munged" ] && command -v munged >/dev/null || return 0
    (umask 077 && head -c 64 /dev/urandom >"$CHECK/key")
    timeout -s KILL 300 munged -F --force --key-file="$CHECK/key" --socket="$CHECK/munge" \
        --pid-file="$CHECK/munge.pid" --seed-file="$CHECK/seed" >/dev/null 2>&1 &
    echo $! >"$CHECK/munged"
}

# Sets RUN to a new folder for one daemon, with a slurm.key of its own.
trial_folder() {
    RUN=$(mktemp -d "$CHECK/run.XXXXXX") && mkdir "$RUN/state" || exit
    (umask 077 && head -c 64 /dev/urandom >"$RUN/slurm.key")
    TRIAL_USER=$(user_name)
}

# No cgroup is wanted, but slurmd probes for them unless it is told a plugin.
trial_without_cgroups() {
    case $(slurmd -V 2>/dev/null) in
    *\ 2[23].*) echo CgroupPlugin=cgroup/v1 ;;
    *) echo CgroupPlugin=disabled ;;
    esac >"$RUN/cgroup.conf"
}

# trial_write CONF PORT_KEY: writes the trial's slurm.conf. PORT_KEY gets a random port, and the
# other kind of daemon gets port 1, where nothing listens. Without disable_sack, a trial with
# auth/slurm would take over the real daemon's socket in /run.
trial_write() {
    [ "$2" = SlurmdPort ] && closed=SlurmctldPort || closed=SlurmdPort
    IFS=- read -r random _ </proc/sys/kernel/random/uuid
    {
        printf '%s\n' "SlurmUser=$TRIAL_USER" "SlurmdUser=$TRIAL_USER" "$closed=1" \
            "$2=$((61000 + 0x$random % 4000))" "AuthInfo=socket=$CHECK/munge,disable_sack" \
            "StateSaveLocation=$RUN/state" "SlurmctldPidFile=$RUN/pid" "SlurmctldLogFile=$RUN/log" \
            SlurmctldDebug=debug3
        printf '%s' "$1" | grep -vE '^Slurmd(SpoolDir|PidFile|LogFile)='
        printf '%s\n' "SlurmdSpoolDir=$RUN/state" "SlurmdPidFile=$RUN/slurmd.pid" "SlurmdLogFile=$RUN/log"
    } >"$RUN/slurm.conf"
}

# trial_run SECONDS PATTERN COMMAND...: runs it until it ends or prints a line that matches, and for
# SECONDS at most. Its output is in $CHECK/out, and ends with "exited STATUS" if no line matched.
trial_run() {
    trial_seconds=$1 trial_pattern=$2
    shift 2
    [ ! -e "$CHECK/munged" ] || wait_for 2 test -S "$CHECK/munge"
    : >"$CHECK/trial"
    # shellcheck disable=SC2016
    {
        on_trial_host sh -c 'echo $$ >"$0/trial" && export SLURM_CONF="$1" && shift && exec timeout -s KILL "$@"' \
            "$CHECK" "$RUN/slurm.conf" "$trial_seconds" "$@"
        echo "exited $?"
    } </dev/null 2>&1 | {
        sed -E "/$trial_pattern|^exited/q" >"$CHECK/out"
        kill_group "$CHECK/trial"
    }
}

# Prints the last trial's errors, with the paths of the real files in place of the trial's.
trial_errors() {
    slurm_errors 4 <"$CHECK/out" | sed "s|$RUN/|$CONF_DIR/|g; s|$STAGE/|$CONF_DIR/|g"
}

# Links the files that would be beside slurm.conf into the trial's folder, unless it has its own.
link_staged_files() {
    set --
    for path in "$STAGE"/*; do
        [ -e "$RUN/${path##*/}" ] || [ "${path##*/}" = slurm.conf ] || set -- "$@" "$path"
    done
    [ $# = 0 ] || ln -s "$@" "$RUN/"
    link_site_files "$RUN"
}

# require_readable: this host's own release of Slurm must know each key and value.
require_readable() {
    said=$(SLURM_CONF=$STAGE/slurm.conf timeout 20 scontrol show hostnames x 2>&1) ||
        die "$(printf '%s\n' "$said" | sed "s|$STAGE/||g; s/^scontrol: //")" \
            "($(scontrol -V 2>/dev/null) on $HOST)"
}

# require_controller_start CONF: slurmctld must start with it. It gets no saved state, and can reach
# no node.
require_controller_start() (
    trial_munge
    trial_folder
    link_staged_files
    for _ in 1 2 3; do
        trial_write "$1" SlurmctldPort
        trial_run 60 "$CONTROLLER_READY" slurmctld -D -f "$RUN/slurm.conf"
        grep -q "$CONTROLLER_READY" "$CHECK/out" && return 0
        grep -q 'Address already in use' "$CHECK/out" || break
    done
    reasons=$(trial_errors)
    die "${reasons:-slurmctld neither started nor gave a reason: $(tail -n 2 "$CHECK/out")}"
)

# require_secret_file NAME CONF TEXT: slurmctld must start with this secret file. Slurm's error
# quotes the line that it cannot parse, which may hold a password, so the quote is cut out.
require_secret_file() {
    chmod 700 "$CHECK" && (umask 077 && printf '%s' "$3" >"$STAGE/$1") || exit
    said=$(require_controller_start "$2" 2>&1) ||
        die "slurmctld does not start with $1: $(printf '%s\n' "$said" | sed -E 's/(line [0-9]+).*/\1/; s/(key|Pass[a-z]*)[:=].*/\1/I')"
}

# require_plugin slurmctld|slurmd|srun KEY CONF: only Slurm knows which file a plugin's name means,
# so the program is started with that key. It runs as the user nobody, so that the plugin can change
# nothing on this host. That may make the plugin fail, so only a missing plugin is an error.
require_plugin() {
    trial_munge
    program=$1 key=$2 conf=$3
    set --
    trial_folder
    trial_without_cgroups
    if is_root; then
        # Slurm 26.05 refuses the name nobody as SlurmUser, but takes its uid.
        TRIAL_USER=$(id -u nobody)
        chown -R "$TRIAL_USER" "$RUN" || exit
        set -- setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups
    fi
    case $program in
    slurmctld) trial_write "$conf" SlurmctldPort && set -- "$@" slurmctld -D -f "$RUN/slurm.conf" ;;
    slurmd) trial_write "$conf" SlurmdPort && set -- "$@" slurmd -D -vv -N trial -f "$RUN/slurm.conf" ;;
    srun) trial_write "$conf" SlurmdPort && set -- "$@" srun -vv --no-allocate -w trial true ;;
    esac
    trial_run 5 "$CONTROLLER_READY|slurmd started on|do not allocate" "$@"
    # Slurm 26.05 logs this at debug level, and also for optional plugins. So it counts only if KEY
    # names the plugin.
    sed -n 's/.*cannot find .* plugin for //p' "$CHECK/out" | while read -r missing; do
        ! grep -i "^$key=" "$RUN/slurm.conf" | grep -qiF -e "${missing#*/}" ||
            die "$key: Slurm has no plugin $missing on $HOST"
    done || exit
    ! grep -q 'Unable to process configuration file' "$CHECK/out" ||
        die "$key: $program did not get as far as loading the plugin: $(trial_errors)"
}

# require_gres CONF GPUS: `slurmd -G` reads gres.conf as slurmd would, prints the result, and exits.
# It waits 19 s for a missing device, so we stop it at that message. It also succeeds with too few
# GPUs, so we count them.
require_gres() {
    trial_munge
    trial_folder
    trial_without_cgroups
    link_staged_files
    trial_write "$1" SlurmdPort
    trial_run 60 'Waiting for gres.conf file' slurmd -G -N "$HOST" -f "$RUN/slurm.conf"
    missing=$(sed -n 's/.*Waiting for gres.conf file //p' "$CHECK/out" | head -n 1)
    [ -z "$missing" ] || die "gres.conf names $missing, which is not on $HOST"
    grep -q '^exited 0' "$CHECK/out" || die "slurmd cannot use gres.conf: $(trial_errors)"
    found=$(awk '/Gres Name=gpu / { sub(/.* Count=/, ""); sum += $1 } END { print sum + 0 }' "$CHECK/out")
    [ "$found" -ge "$2" ] || {
        reasons=$(trial_errors)
        die "gres.conf gives $HOST $found of the $2 GPUs that its Gres declares, so Slurm would drain it${reasons:+: $reasons}"
    }
}

# srun must start with the staged files. If it is not installed, or fails with the current files
# too, the new ones are not to blame.
require_srun() {
    link_site_files "$STAGE"
    said=$(on_host env SLURM_CONF="$STAGE/slurm.conf" timeout 20 srun --help 2>&1 >/dev/null) && return 0
    command -v srun >/dev/null || return 0
    [ ! -e "$SLURM_CONF" ] || on_host timeout 20 srun --help >/dev/null 2>&1 || return 0
    die "srun and sbatch would fail: $(printf '%s\n' "$said" | slurm_errors 3 | sed "s|$STAGE/|$CONF_DIR/|g")"
}

# step_is_filtered CONF: does cli_filter refuse a plain srun inside a job? It runs before srun looks
# for the job, which does not exist.
step_is_filtered() {
    said=$(on_host env SLURM_CONF="$1" SLURM_JOB_ID="$NO_JOB_ID" timeout 20 srun true 2>&1 </dev/null)
    case $said in *"cli_filter plugin terminated"*) return 0 ;; esac
    return 1
}

# The steps of running jobs also pass through cli_filter, and seldom repeat their job's options.
require_steps_pass() {
    if step_is_filtered "$SLURM_CONF" || ! step_is_filtered "$STAGE/slurm.conf"; then
        return 0
    fi
    die "cli_filter would refuse a plain srun inside a running job, so let it pass where" \
        "SLURM_JOB_ID is set: $(printf '%s\n' "$said" | slurm_errors 3)"
}

# require_records qos|account LINES must-answer|may-be-down. Each line is "NAME WHAT_NAMES_IT".
require_records() {
    [ "$1" = qos ] && column=name || column=account
    known=$(SLURM_CONF=$STAGE/slurm.conf timeout 60 sacctmgr -n -P show "$1" format="$column" 2>&1) || {
        [ "$3" = must-answer ] || return 0
        die "slurmdbd does not answer with this slurm.conf, and slurmctld would need it:" \
            "$(printf '%s\n' "$known" | slurm_errors 2)"
    }
    printf '%s\n' "$2" | while read -r name named_by; do
        [ -z "$name" ] || printf '%s\n' "$known" | grep -qiFx -e "$name" ||
            die "$named_by names $name, which slurmdbd does not have: run \`sacctmgr add $1 $name\` first, or correct the name"
    done || exit
}
