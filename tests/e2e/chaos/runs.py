"""Runs of sconverge that can be stopped at any point of a journalled step.

An `ssh` of ours is first on their PATH. Before and after each round trip it waits for our word, and
meanwhile the journal says which step the run is at.
"""

import contextlib
import json
import os
import re
import select
import signal
import sqlite3
import subprocess
from collections import namedtuple

from support.paths import SCONVERGE
from support.processes import children

# For bash. A shell that stays for another script prints a word that ends in -ready, which also ends
# its script. sed's `e` runs a command before it passes the line on.
SSH = r"""
[ -n "$GATE" ] || exec $real "$@"
ask() { echo "echo $1 1<>$GATE/asks; read -r _ <>$GATE/answers"; }
eval "$(ask before)"
$real "$@" < <(sed -u -e '/^) .*-ready$/{n' -e "e $(ask before)" -e '}') |
    sed -u "/^[0-9a-f]*-ready\$/e $(ask after)"
status=${PIPESTATUS[0]}
eval "$(ask after)"
exit $status
"""
# The journal has the step, and: nothing is sent yet; a script is on its way or running; a script
# has ended; the outcome, or the handle of detached work, is in the journal too.
PHASES = ("intent", "sent", "answered", "recorded")
# The stages that one `op` goes through, by their summaries.
STAGES = {
    "^provision ": "scale up: provision",
    "^prepare ": "scale up: prepare",
    "out of every partition": "scale down: withdraw",
    "close partition": "partition: close",
    "^partition [^;]*: remove": "partition: remove",
    "^scale [^;]*: release": "scale down: release",
    "^scale [^;]*: remove": "scale down: remove",
    "^scale [^;]*: add": "scale up: add",
    "behind the controller's files": "catch up",
    "is not running": "restart: a dead daemon",
    "^restart .*: slurmd$": "restart --nodes",
    "every slurmd$": "restart --all",
}

Entry = namedtuple("Entry", "id step nodes under_way")
Point = namedtuple("Point", "entry phase trip")


def step_name(ops, summary):
    for pattern, name in STAGES.items():
        if re.search(pattern, summary):
            return name
    if sizes := re.fullmatch(r"scale [^;]*: (\d+) -> (\d+) [^;]*", summary):
        return "scale up: add" if int(sizes[1]) < int(sizes[2]) else "scale down: remove"
    return ops if "\n" not in ops else "several in one"


def journal(site, after):
    """The entries with a later id."""
    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db", timeout=120)) as db:
        rows = db.execute(
            "SELECT id, ops, summary, operation FROM events WHERE id > ? ORDER BY id", [after]
        ).fetchall()
    entries = []
    for number, ops, summary, text in rows:
        operation = json.loads(text or "{}")
        entries.append(Entry(number, step_name(ops, summary), operation.get("nodes", []),
                             bool(operation) and not operation["handle"]))
    return entries


class Run:
    def __init__(self, site, number, log, words):
        self.site, self.converges = site, words[0] == "sync"
        self.gate = site.folder / "gates" / str(number)
        self.gate.mkdir(parents=True)
        for name in ("asks", "answers"):
            os.mkfifo(self.gate / name)
        self.asks, self.answers = (os.open(self.gate / x, os.O_RDWR) for x in ("asks", "answers"))
        self.unread = b""
        self.owed = False
        self.mistake = None  # that the commit which it makes has
        self.seen = max((entry.id for entry in journal(site, 0)), default=0)
        self.entry, self.trips = None, 0
        self.process = subprocess.Popen(
            [*site.prefix, SCONVERGE, *map(str, words)],
            cwd=site.shared, env={**site.env, "GATE": str(self.gate)},
            stdin=subprocess.DEVNULL, stdout=log, stderr=log,
        )

    def let_go(self):
        if self.owed:
            os.write(self.answers, b"\n")
        self.owed = False

    def await_gate(self, seconds):
        """Until one of its round trips is about to start or has ended, or for so long."""
        if not self.unread and select.select([self.asks], [], [], seconds)[0]:
            self.unread = os.read(self.asks, 4096)

    def advance(self, seconds):
        """Lets it go on. Returns the points that it then waits at, or none after so long."""
        self.let_go()
        self.await_gate(seconds)
        word, _, self.unread = self.unread.partition(b"\n")
        self.owed = bool(word)
        return self.points(word == b"before") if word else []

    def points(self, before):
        newest = journal(self.site, self.seen)[-1:]
        if newest and newest[0].under_way and (not self.entry or self.entry.id != newest[0].id):
            self.entry, self.trips = newest[0], 1
            self.seen = self.entry.id - 1
            return [Point(self.entry, "intent", 1), Point(self.entry, "sent", 1)]
        if not self.entry:
            return []
        if not newest[0].under_way:
            entry, self.entry = self.entry, None
            return [Point(entry, "recorded", self.trips)]
        self.trips += before
        return [Point(self.entry, "sent" if before else "answered", self.trips)]

    def kill(self, with_children):
        """As a service manager does, or else as the kernel does when memory runs out."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        if with_children and self.process.returncode is None:
            for child in children(pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child, signal.SIGKILL)
        self.process.kill()
        return self.process.wait() == -signal.SIGKILL

    def close(self):
        """Whatever it left running passes the gate from now on."""
        self.process.kill()
        self.process.wait()
        # Whoever comes later opens a plain file, and finds its end.
        for name in ("asks", "answers"):
            (self.gate / name).unlink()
        os.write(self.answers, b"\n" * 256)
        os.close(self.asks)
        os.close(self.answers)
