"""Counts the program's readings of hosts."""

import collections

# One ssh may carry several scripts, so they are noted as they pass.
WRAPPER = r"""for word; do host=$line line=$word; done
exec $real "$@" < <(tee >(sed -un "s/^observe_controller .*/$host snapshot/p
    s/^observe_\(controller_\)\?host .*/$host reading/p" >>{log}))
"""


class Visits:
    """Notes every reading from now on."""

    def __init__(self, site):
        self.log = site.folder / "visits"
        self.clear()
        site.wrap("ssh", WRAPPER.format(log=self.log), "/bin/bash")

    def clear(self):
        self.log.write_text("")

    def all(self):
        """(host, kind) for each."""
        return [tuple(line.split()) for line in self.log.read_text().splitlines()]

    def readings(self):
        """How often each host but the controller was read."""
        return collections.Counter(host for host, kind in self.all() if kind == "reading")

    def snapshots(self):
        """For each look at the controller, the other hosts that were read with it."""
        found = [[]]
        for host, kind in self.all():
            if kind == "snapshot":
                found.append([])
            elif kind == "reading":
                found[-1].append(host)
        return found[1:]
