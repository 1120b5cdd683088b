"""Measures work that the service does."""

import contextlib
import os
import time
from dataclasses import dataclass

from measure import Side
from support.processes import children, read_proc
from support.service import Service


def kib(service, key):
    status = read_proc(service.process.pid, "status")
    (line,) = [x for x in status.splitlines() if x.startswith(key)]
    return int(line.split()[1])


def wait_briskly(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def is_idle(service):
    return not children(service.process.pid)


@dataclass
class Served(Side):
    """Work that the service does. Its CPU counts the workers'; its peak is the supervisor's."""

    service: Service = None
    action: object = None

    def cpu(self):
        ticks = read_proc(self.service.process.pid, "stat").rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def work(self, options):
        before = self.cpu()
        self.action()
        wait_briskly(lambda: is_idle(self.service))
        return self.cpu() - before

    def measure_memory(self, options):
        self.peak_kib = kib(self.service, "VmHWM")


@contextlib.contextmanager
def serving(cluster, *flags):
    service = Service(cluster, *flags, interval="24h").wait_listening()
    try:
        yield service
    finally:
        service.stop()
