#!/bin/sh
# hosts.sh FOLDER NAME: process 1 of a test host. hosts.py has made its namespaces and its folder.
set -eu
host=$1/$2
hostname "$2"
mount -t overlay etc -o "lowerdir=/etc,upperdir=$host/etc,workdir=$host/work" /etc
mount -t tmpfs -o mode=755 run /run
mkdir /run/sshd
folders="root home mnt srv var/log var/spool"
# shellcheck disable=SC2086
(cd "$host" && mkdir -p $folders)
for folder in $folders; do
    mount --bind "$host/$folder" "/$folder"
done
mount -a || true
/usr/sbin/sshd -f /etc/ssh/test_sshd_config -E /var/log/sshd.log
if [ -e /etc/munge/enabled ]; then
    install -d -o munge -g munge /run/munge
    # A released worker has no key.
    setpriv --reuid munge --regid munge --init-groups munged --syslog --seed-file=/run/munge/seed ||
        true
fi
[ ! -e /etc/boot.sh ] || sh /etc/boot.sh || true
: >"$host/booted"
while true; do
    sleep 3600 &
    wait || true
done
