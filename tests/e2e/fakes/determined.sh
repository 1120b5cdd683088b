#!/bin/sh
# systemctl and journalctl for Determined's two units, by the name under which this is called.
# As with the real units, a restart succeeds whether or not the program then runs, and a unit that
# has failed is at its start limit. While /etc/determined/held exists, the master's restart waits.
units=/run/units
if [ "${0##*/}" = journalctl ]; then
    exec awk -v since="${4#@}" '$1 >= since { sub(/^[0-9]* /, ""); print }' "/var/log/$2.journal"
fi

[ "$1" != -q ] || shift
verb=$1
shift $(($# - 1))
unit=$1
mkdir -p $units

runs() {
    ! flock -n -s "$units/$unit.lock" true
}

stop() {
    : >"$units/$unit.stopping"
    while runs; do
        kill "$(cat "$units/$unit.pid")" 2>/dev/null
        sleep 0.02
    done
    rm "$units/$unit.stopping"
}

case $verb in
is-active) runs ;;
is-failed) [ -e "$units/$unit.failed" ] ;;
reset-failed) rm -f "$units/$unit.failed" ;;
show)
    echo NRestarts=0
    echo "ExecMainStartTimestamp=$(date -r "$units/$unit.pid" '+%a %F %T %Z' 2>/dev/null)"
    ;;
stop) stop ;;
restart)
    if [ -e "$units/$unit.failed" ]; then
        echo "Job for $unit.service failed: start request repeated too quickly" >&2
        exit 1
    fi
    echo "$unit" >>/var/log/restarts
    while [ "$unit" != launcher ] && [ -e /etc/determined/held ]; do sleep 0.05; done
    stop
    rm -f "$units/$unit.pid"
    exec 7>"$units/$unit.lock"
    flock 7 && setsid -f "$0" run "$unit" </dev/null >/dev/null 2>&1
    ;;
run)
    # shellcheck disable=SC2016
    sh -c 'echo $$ >"$0.pid"; exec "$1"' "$units/$unit" "$unit" 2>&1 | while IFS= read -r line; do
        printf '%s %s\n' "$(date +%s)" "$line"
    done >>"/var/log/$unit.journal"
    if [ ! -e "$units/$unit.stopping" ]; then
        echo "$(date +%s) $unit.service: Failed with result 'exit-code'." >>"/var/log/$unit.journal"
        : >"$units/$unit.failed"
    fi
    ;;
*) exit 1 ;;
esac
