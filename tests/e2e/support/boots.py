"""Reboots of test hosts by Slurm. A boot here is a stop of slurmd, a wait, and `slurmd -b`."""

from support.wait import wait_until

# Test hosts share this machine's uptime, so slurmd must say that its node has booted. Slurm works
# out that time to within a second, and ignores a boot that seems to precede its request.
SLURMD_AFTER_BOOT = "sleep 1.1; slurmd -b"


class Boots:
    """The site's RebootProgram. A machine stays away until it is let back."""

    def __init__(self, site):
        self.site, self.folder = site, site.shared / "boots"
        self.folder.mkdir()
        program = self.folder / "reboot"
        # slurmd may kill the program's process group as it exits, so the boot leaves that first.
        program.write_text(
            f"#!/bin/sh\ncd {self.folder}\nPATH=/usr/sbin:/usr/bin setsid -w sh -c '"
            "(/etc/service stop slurmd; : >$0.away; until rm $0.back; do sleep 0.1; done;"
            f" rm $0.away; {SLURMD_AFTER_BOOT}) &' $(hostname) </dev/null >/dev/null 2>&1\n")
        program.chmod(0o755)
        site.spec["slurmConf"].update(RebootProgram=str(program), ResumeTimeout=600)
        commands = site.spec["provider"]["commands"]
        site.spec["provider"]["commands"] = {**commands, "reboot": "false"}

    def wait_away(self, *nodes):
        wait_until(lambda: all((self.folder / f"{x}.away").exists() for x in nodes), "they are off")

    def let_back(self, *nodes):
        for node in nodes:
            (self.folder / f"{node}.back").touch()
