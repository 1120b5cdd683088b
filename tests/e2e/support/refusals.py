"""Applying a wrong commit, and seeing that it left nothing behind."""

import contextlib
import copy

from support.processes import said


@contextlib.contextmanager
def reverted(cluster):
    spec = copy.deepcopy(cluster.spec)
    yield
    cluster.spec = spec


def refusal(cluster, **keys):
    """What `apply` says of the spec with these keys added, which it must refuse and undo."""
    with reverted(cluster):
        for key, value in keys.items():
            old = cluster.spec.get(key)
            cluster.spec[key] = {**old, **value} if isinstance(old, dict) else value
        told = said(cluster.apply(status=1))
    assert cluster.drained() == [], told
    assert {each["State"] for each in cluster.partitions().values()} == {"UP"}, told
    assert cluster.plan()["steps"] == [], told
    return told


def script(body):
    return f"#!/bin/sh\n{body}\n"


def files_of(site):
    return {name: host.sh("find /etc/slurm -type f | sort | xargs cksum")
            for name, host in site.hosts.items()}
