#!/bin/sh
# Usage: packages.sh GOAL...
# Makes sure that this machine has what those make goals need. Where there is apt it installs
# what is missing; elsewhere it lists it and fails. What was installed by other means counts as
# present.
set -eu

PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
: "${CC:=cc}" "${PYTHON:=/usr/bin/python3}"
POLICY=/usr/sbin/policy-rc.d

# The goals that need it, Debian's package, Red Hat's (= if it has the same name), and how to
# recognize it without dpkg.
NEEDS="
build                   gcc                   =                        program ${CC%% *}
build                   libc6-dev             glibc-devel              header  stdio.h
build                   libyaml-dev           libyaml-devel            header  yaml.h
build                   libgit2-dev           libgit2-devel            header  git2.h
build                   libcurl4-openssl-dev  libcurl-devel            header  curl/curl.h
build                   libjansson-dev        jansson-devel            header  jansson.h
build                   libsodium-dev         libsodium-devel          header  sodium.h
build                   libsqlite3-dev        sqlite-devel             header  sqlite3.h
build                   libpq-dev             libpq-devel              links   -lpq
build                   libmicrohttpd-dev     libmicrohttpd-devel      header  microhttpd.h
demo,slurm-test,unit,ci git                   =                        program git
demo,slurm-test,unit,ci slurmctld             slurm-slurmctld          program slurmctld
demo,slurm-test,unit,ci slurmd                slurm-slurmd             program slurmd
demo,slurm-test,unit,ci slurm-client          slurm                    program scontrol
slurm-test              sackd                 slurm-sackd              sackd   sackd
slurm-test,ci           slurmdbd              slurm-slurmdbd           program slurmdbd
slurm-test,ci           mariadb-server        =                        program mariadbd
demo,slurm-test,unit,ci munge                 =                        program munged
demo,slurm-test,ci      bubblewrap            =                        program bwrap
demo,slurm-test,ci      procps                procps-ng                program ps
slurm-test,unit         gcc                   libasan                  links   -fsanitize=address
slurm-test,unit         gcc                   libubsan                 links   -fsanitize=undefined
slurm-test,ci           make                  =                        program make
slurm-test              openssh-server        =                        program sshd
slurm-test,unit         openssh-client        openssh-clients          program ssh
slurm-test,suite        iproute2              iproute                  program ip
slurm-test,suite        util-linux-extra      util-linux               program pivot_root
slurm-test              sudo                  =                        program sudo
test                    postgresql            postgresql-server        program initdb
test                    curl                  =                        program curl
slurm-test,unit,ci      tzdata                =                        file    /usr/share/zoneinfo/Asia/Kolkata
ci                      ca-certificates       =                        program update-ca-certificates
slurm-test,unit,lint    libcmocka-dev         libcmocka-devel          header  cmocka.h
slurm-test,unit         gnupg                 gnupg2                   program gpg
test                    openssl               =                        program openssl
test                    prometheus            golang-github-prometheus program promtool
slurm-test              systemd               =                        program systemd-analyze
test                    chromium              =                        program chromium
test                    tcsh                  =                        program tcsh
test                    fish                  =                        program fish
test                    zsh                   =                        program zsh
test                    mandoc                =                        program mandoc
test,deb                dpkg-dev              =                        program dpkg-shlibdeps
suite                   debootstrap           =                        program debootstrap
proof                   git                   =                        program git
slurm-test              python3-pytest        =                        module  pytest
slurm-test              python3-pytest-xdist  =                        module  xdist
slurm-test              python3-jsonschema    =                        module  jsonschema
slurm-test              python3-yaml          python3-pyyaml           module  yaml
bench                   ansible               =                        program ansible-playbook
bench                   time                  =                        file    /usr/bin/time
fuzz                    clang                 =                        program clang
fuzz                    libclang-rt-dev       compiler-rt              runtime libclang_rt.fuzzer-$(uname -m).a
lint,format             clang-format          clang-tools-extra        program clang-format
lint                    clang-tidy            clang-tools-extra        program clang-tidy
lint                    shellcheck            ShellCheck               program shellcheck
lint                    flake8                python3-flake8           module  flake8
lint                    mypy                  python3-mypy             module  mypy
"

# The packages that bring a system service, and its name. sconverge runs daemons of its own.
SERVICES="slurmctld:slurmctld slurmd:slurmd sackd:sackd munge:munge openssh-server:ssh
prometheus:prometheus slurmdbd:slurmdbd mariadb-server:mariadb postgresql:postgresql"

# Some releases have no such package: sackd came with Slurm 23.11, and before Debian 12 and
# Ubuntu 23.04 clang brought its own runtime.
IF_OFFERED="sackd libclang-rt-dev"

installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status}:${Package} ' 2>/dev/null || true
}

is_installed() {
    case " $installed" in
    *" installed:$1 "*) return 0 ;;
    *) return 1 ;;
    esac
}

is_present() {
    case $1 in
    program) command -v "$2" ;;
    header) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$2" | $CC -E - ;;
    module) "$PYTHON" -c "import $2" </dev/null ;;
    runtime) test -e "$(clang -print-file-name="$2")" ;;
    sackd) command -v "$2" || slurmd -V | grep -E ' (1[0-9]|2[012]|23\.02)\.' ;;
    links) echo 'int main(void) {}' | $CC "$2" -x c - -o /dev/null ;;
    file) test -e "$2" ;;
    esac >/dev/null 2>&1
}

missing_packages() {
    echo "$NEEDS" | while read -r goals package red_hat kind name; do
        for goal; do
            case ,$goals, in
            *,"$goal",*)
                is_installed "$package" || is_present "$kind" "$name" || {
                    [ "$manager" != dnf ] || [ "$red_hat" = = ] || package=$red_hat
                    echo "$package"
                }
                break
                ;;
            esac
        done
    done | awk '!seen[$0]++ { printf " %s", $0 }'
}

# Whatever the outcome, no service that came with this installation stays on.
# shellcheck disable=SC2317 # a trap calls it
turn_off_new_services() {
    installed=$(installed_packages)
    for pair in $absent_services; do
        is_installed "${pair%:*}" || continue
        service=${pair#*:}
        if [ -d /run/systemd/system ]; then
            systemctl --quiet disable --now "$service.service"
        else
            [ "$own_policy" ] || invoke-rc.d --quiet "$service" stop
            update-rc.d "$service" disable
        fi
        echo "Left the system's $service service stopped and disabled."
    done
    [ -z "$own_policy" ] || rm -f "$POLICY"
}

install_as_root() {
    absent_services=
    for pair in $SERVICES; do
        is_installed "${pair%:*}" || absent_services="$absent_services $pair"
    done
    own_policy=
    trap 'set +e; turn_off_new_services' EXIT
    trap 'exit 1' HUP INT TERM
    if [ ! -e "$POLICY" ]; then
        # Status 101 tells the packages' scripts not to start a service.
        own_policy=yes
        # shellcheck disable=SC2016
        printf '%s\n' '#!/bin/sh' 'for word; do case ${word%.*} in' \
            'slurmctld | slurmd | sackd | munge | ssh | prometheus | slurmdbd | mariadb | postgresql) exit 101 ;;' 'esac; done' >"$POLICY"
        chmod 755 "$POLICY"
    fi
    export DEBIAN_FRONTEND=noninteractive
    # apt passes over a pattern that matches nothing, where it would refuse an unknown name.
    for package; do
        shift
        case " $IF_OFFERED " in *" $package "*) package="?exact-name($package)" ;; esac
        set -- "$@" "$package"
    done
    set -- apt-get -q -y -o DPkg::Lock::Timeout=120 --no-install-recommends --no-remove install "$@"
    # Downloading fails if the package lists are absent or out of date.
    { apt-cache show slurmd && "$@" --download-only; } >/dev/null 2>&1 || apt-get -q update
    "$@"
}

installed=$(installed_packages)
if [ "${1:-}" = --install ]; then
    shift
    install_as_root "$@"
    exit
fi

# The whole suite includes the tests on Slurm.
case " $* " in *" test "*) set -- "$@" slurm-test ;; esac
manager=$(command -v apt-get || command -v dnf || true)
manager=${manager##*/}
missing=$(missing_packages "$@")
[ -n "$missing" ] || exit 0

if [ "$manager" = dnf ]; then
    echo "Run this as root, then make again. Except on Fedora, enable EPEL and CRB first:" >&2
    echo "  dnf install$missing" >&2
    exit 1
elif [ "$manager" != apt-get ]; then
    echo "Install these, or what this system calls them, and run make again:" >&2
    echo " $missing" >&2
    exit 1
fi

# shellcheck disable=SC2086
set -- "$0" --install $missing
if [ "$(id -u)" -eq 0 ]; then
    echo "Installing missing packages:$missing"
    exec "$@"
elif command -v sudo >/dev/null; then
    echo "Installing missing packages through sudo:$missing"
    exec sudo "$@"
fi
echo "Packages are missing, and there is no sudo. Run this as root, then make again:" >&2
echo "  $*" >&2
exit 1
