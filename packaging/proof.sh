#!/bin/sh
# Usage: proof.sh [STAGE...]
# Follows the README and docs/install.md with the last commit, each stage in a fresh minimal
# Debian 12. It needs root and debootstrap, and uses the mirror that this machine's apt does.
#
#   user      `make demo`, as an ordinary user with sudo
#   source    `make demo` as root; `make install` and `make deb`; a cluster with the clone gone
#   package   that .deb, installed by apt; a cluster; its removal. It follows `source`
#   test      `make test`, with $PYTEST_ADDOPTS. Only if it is named
#
# The base system and the downloads are kept in $PROOF_DIR for the next run.
set -eu

PATH=$PATH:/usr/sbin:/sbin
SUITE=bookworm
URL=file:///srv/sconverge.git

fail() {
    echo "proof: $*" >&2
    exit 1
}

# Inside a fresh system

apt_install() {
    apt-get -qq -y --no-install-recommends install "$@" >/dev/null
}

clone() {
    git clone -q "$URL" sconverge
    cd sconverge
}

run_a_cluster() {
    cd "$(mktemp -d)"
    sconverge init clusters
    cd clusters
    sconverge apply --yes
    [ "$(sconverge exec -- srun -N3 hostname | sort -u | wc -l)" = 3 ] || fail "no job ran"
    sconverge plan --check
    sconverge destroy --cluster sandbox --yes
}

inside_user() {
    apt_install git make sudo
    useradd --create-home ordinary
    echo 'ordinary ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ordinary
    chown -R ordinary /srv/sconverge.git
    su --login ordinary --command "git clone -q $URL sconverge && cd sconverge && make demo"
}

inside_source() {
    apt_install git make
    clone
    make demo
    make install
    make deb
    cp build/*.deb /srv/sconverge.deb
    cd ..
    rm -rf sconverge /srv/sconverge.git
    run_a_cluster
}

inside_package() {
    [ -e /srv/sconverge.deb ] || fail "there is no package: run the stage \"source\" first"
    rm -rf /srv/sconverge.git
    apt_install /srv/sconverge.deb
    ! command -v slurmctld || fail "the package brought Slurm"
    [ -z "$(find /etc -name sconverge.service)" ] || fail "the package enabled its service"
    sconverge init /tmp/offline
    sconverge validate /tmp/offline/specs
    apt_install slurmctld slurmd slurm-client munge bubblewrap
    run_a_cluster
    apt-get -qq -y purge sconverge
    [ -z "$(find /etc /usr -name '*sconverge*')" ] || fail "purging left files"
}

inside_test() {
    apt_install git make
    clone
    make test
}

# In new namespaces. A chroot would not do: the kernel refuses user namespaces inside one.
enter() {
    root=$1
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount --bind "$root/../downloads" "$root/var/cache/apt/archives"
    cd "$root"
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    cd /root
    # This shell stays as process 1, to reap the daemons that end.
    env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
        DEBIAN_FRONTEND=noninteractive PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-}" \
        /srv/proof.sh --inside "$2"
}

# On this machine

make_base() {
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' |
        head -n 1)
    [ -n "$mirror" ] || fail "apt knows no Debian mirror: add one, and run apt-get update"
    rm -rf --one-file-system "$work/base.new"
    unshare --mount --pid --fork --kill-child \
        debootstrap --variant=minbase --cache-dir="$work/downloads" "$SUITE" "$work/base.new" \
        "$mirror" >"$work/debootstrap.log" 2>&1 || fail "see $work/debootstrap.log"
    apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until Acquire::Check-Date \
        >"$work/base.new/etc/apt/apt.conf.d/90proof"
    echo force-unsafe-io >"$work/base.new/etc/dpkg/dpkg.cfg.d/proof"
    cp /etc/hosts "$work/base.new/etc/"
    mv "$work/base.new" "$work/base"
}

run_stage() {
    root=$work/$1
    echo "== $1"
    rm -rf --one-file-system "$root"
    cp -a "$work/base" "$root"
    git clone -q --bare --no-local . "$root/srv/sconverge.git"
    cp "$0" "$root/srv/proof.sh"
    [ "$1" != package ] || [ ! -e "$work/sconverge.deb" ] || cp "$work/sconverge.deb" "$root/srv/"
    # Whatever a stage starts ends with its process namespace.
    unshare --mount --pid --ipc --fork --kill-child "$0" --enter "$root" "$1" </dev/null ||
        fail "the stage \"$1\" failed; its system is in $root"
    [ "$1" != source ] || cp "$root/srv/sconverge.deb" "$work/"
    rm -rf --one-file-system "$root"
}

case ${1:-} in
--enter)
    enter "$2" "$3"
    exit
    ;;
--inside)
    apt-get -qq update
    "inside_$2"
    exit
    ;;
'') set -- user source package ;;
esac

for stage; do
    case $stage in
    user | source | package | test) ;;
    *) fail "unknown stage \"$stage\"; choose from user, source, package, test" ;;
    esac
done
[ "$(id -u)" = 0 ] || fail "debootstrap needs root: run sudo make proof"
mkdir -p "${PROOF_DIR:=/var/cache/sconverge-proof}/downloads"
work=$(realpath "$PROOF_DIR")
[ -d "$work/base" ] || make_base
for stage; do
    run_stage "$stage"
done
echo "Proved on minimal Debian 12: $*"
