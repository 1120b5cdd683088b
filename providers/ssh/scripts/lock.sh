# shellcheck shell=sh
# lock.sh HOLDER SECONDS SPEC HAS_WAITED NOTICE: holds the controller's lock until no heartbeat line
# has arrived on standard input for SECONDS. Waiting for the end of input would not do: after a
# network failure, sshd keeps the session open for hours. SPEC is the digest of the spec that the
# holder is to make, or empty. HAS_WAITED is 1 if it has had the lock before. NOTICE is the file in
# which commands of its state folder name the nodes that they wait for; the others' are printed.
lock=/run/sconverge.lock
[ "$(id -u)" = 0 ] || {
    echo "changes need root there: set provider.ssh.sudo, or log in as root"
    exit 77
}
# Keep the file private: any user who can open it could take the lock.
umask 077
exec 9>>"$lock" || exit
# If the holder's heartbeat has stopped, it will release the lock within seconds, so wait for it.
tries=0
until beat=$(cat "$lock.beat" 2>/dev/null); flock -w 4 9; do
    tries=$((tries + 1))
    if [ "$beat" != "$(cat "$lock.beat" 2>/dev/null)" ] || [ "$tries" -gt 4 ]; then
        cat "$lock"
        exit 75
    fi
done
if [ -n "$3" ]; then
    # A run with another state folder may have made a newer spec while the holder waited.
    [ "$4" = 0 ] || [ ! -s "$lock.spec" ] || [ "$(cat "$lock.spec")" = "$3" ] || exit 76
    printf '%s\n' "$3" >"$lock.spec"
fi
printf '%s\n' "$1" >"$lock"
rm -f "$5"
for notice in "$lock".awaited.*; do
    # A command that waits renews its notice every few seconds.
    if [ -f "$notice" ] && [ -n "$(find "$notice" -mmin -2)" ]; then
        sed 's/^/awaited: /' "$notice"
    elif [ -f "$notice" ]; then
        rm -f "$notice"
    fi
done
echo "sconverge holds the lock"
beat=0
while timeout "$2" sh -c 'read -r line'; do
    beat=$((beat + 1))
    echo "$$ $beat" >"$lock.beat"
done
