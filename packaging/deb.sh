#!/bin/sh
# Usage: deb.sh PROGRAM FOLDER
# Packs that build of sconverge as FOLDER/sconverge_VERSION_ARCH.deb. It needs no root.
set -eu
umask 022

here=$(realpath "$(dirname "$0")")
program=$(realpath "$1")
version=$("$program" --version)
version=${version#sconverge }
architecture=$(dpkg --print-architecture)
package=$2/sconverge_${version}_$architecture.deb
maintainer="${DEBFULLNAME:-The sconverge authors} <${DEBEMAIL:-maintainers@sconverge.invalid}>"
: "${SOURCE_DATE_EPOCH:=$(git -C "$here" log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
# dpkg-shlibdeps wants the layout of a source package.
root=$work/debian/sconverge
manual=$root/usr/share/doc/sconverge

DESTDIR=$root PREFIX=/usr ZSH_FUNCTIONS=vendor-completions "$here/install.sh" "$program" >/dev/null
strip --remove-section=.comment --remove-section=.note "$root/usr/bin/sconverge"
gzip -9n "$root/usr/share/man/man1/sconverge.1"
mv "$manual/LICENSE" "$manual/copyright"
ln -s copyright "$manual/LICENSE"
gzip -9n >"$manual/changelog.gz" <<END
sconverge ($version) unstable; urgency=medium

  * Built from the source, whose git history lists the changes.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
END

size=$(du -sk --apparent-size "$root" | cut -f1)
install -D -m 755 -t "$root/DEBIAN" "$here/postinst" "$here/prerm" "$here/postrm"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
printf 'Source: sconverge\n\nPackage: sconverge\nArchitecture: any\n' >"$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/sconverge")

cat >"$root/DEBIAN/control" <<END
Package: sconverge
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $size
Depends: ${libraries#shlibs:Depends=}, ca-certificates, git, openssh-client, tzdata
Recommends: bubblewrap, gpg
Suggests: munge, openssh-server, slurm-client, slurmctld, slurmd
Section: admin
Priority: optional
Description: keeps Slurm clusters equal to YAML specs in git
 sconverge converges Slurm clusters to the specs in a git repository, without
 ending a job that nobody agreed to end. It checks specs offline, shows which
 jobs a change would wait for, and runs as a command or as a service.
 .
 Slurm itself is needed on this machine only for clusters of the local provider.
END

dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "Wrote $package"
