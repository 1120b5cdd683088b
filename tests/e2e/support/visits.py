"""Counts the program's calls of `ssh`."""

import collections

# The lock's command has no script on its input, but a heartbeat that must keep flowing.
WRAPPER = """for word; do host=$line line=$word; done
case $line in *"sh -s"*) ;; *) echo "$host lock" >>{log}; exec $real "$@" ;; esac
script=$(cat)
case $script in
*"
observe_controller "*) kind=snapshot ;;
*"
observe_host "* | *"
observe_controller_host "*) kind=reading ;;
*) kind=work ;;
esac
echo "$host $kind" >>{log}
printf '%s\\n' "$script" | $real "$@"
"""


class Visits:
    """Notes every call from now on."""

    def __init__(self, site):
        self.log = site.folder / "visits"
        self.clear()
        site.wrap("ssh", WRAPPER.format(log=self.log))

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
