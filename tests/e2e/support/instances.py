"""Services that share a PostgreSQL database, each as if on a machine of its own."""

import contextlib
import os
import re
import signal

from support.postgres import PASSWORD, Link
from support.processes import children, state
from support.service import Service
from support.wait import wait_until


class Instance:
    """It has its own state folder and its own link to the database."""

    def __init__(self, name, cluster, database, *flags, env={}, **options):
        self.name, self.cluster, self.flags, self.options = name, cluster, flags, options
        self.state_dir = cluster.folder / f"machine-{name}"
        self.link = Link(database)
        self.env = {"SCONVERGE_STATE_DIR": str(self.state_dir),
                    "SCONVERGE_DATABASE": f"{self.link.url}&application_name={name}", **env}
        self.frozen = {}
        self.service = None

    def start(self):
        self.service = Service(self.cluster, *self.flags, env=self.env, **self.options)
        self.service.wait_listening()
        return self

    def wait_among(self, count):
        def counted():
            return re.findall(r"the fleet has (\d+) instance", self.service.log())[-1:]

        self.service.wait(lambda: counted() == [str(count)], f"{self.name} is one of {count}")

    def freeze(self):
        """Stops it with all that it runs. A pidfd cannot come to mean another's process.

        A fork that is under way as SIGSTOP comes still makes its child, which would go on renewing
        a lease. So a process's children are listed only once it has stopped.
        """
        pids = [self.service.process.pid]
        while pids:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    self.frozen[pid] = os.pidfd_open(pid)
                    signal.pidfd_send_signal(self.frozen[pid], signal.SIGSTOP)
            wait_until(lambda: all(state(pid) in "TZ" for pid in pids), f"{self.name} has stopped")
            pids = {pid for parent in self.frozen for pid in children(parent)} - self.frozen.keys()

    def signal_frozen(self, number):
        for handle in self.frozen.values():
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, number)
            os.close(handle)
        self.frozen = {}

    def kill(self):
        self.freeze()
        self.signal_frozen(signal.SIGKILL)
        self.service.process.wait()

    def cut(self):
        self.link.up.clear()

    def heal(self):
        self.link.up.set()
        self.signal_frozen(signal.SIGCONT)
        if self.service.process.poll() is not None:
            self.start()

    def tear_down(self):
        self.link.up.set()
        self.signal_frozen(signal.SIGCONT)
        if self.service:
            self.service.stop()
            assert PASSWORD not in self.service.log()
        self.link.close()
