"""Slurm's release, and its output."""

import functools
import subprocess

import pytest

from support.require import require_programs


@functools.cache
def slurm_release():
    """Of this system's Slurm: (24, 11) for 24.11."""
    require_programs("slurmctld")
    said = subprocess.check_output(["slurmctld", "-V"], env={"PATH": "/usr/sbin:/usr/local/sbin"})
    return tuple(map(int, said.split()[-1].split(b".")[:2]))


def require_release(oldest, why):
    """Skips, in CI too: the test runs on the releases that have the feature."""
    if slurm_release() < oldest:
        pytest.skip(f"{why} from Slurm {oldest[0]}.{oldest[1]:02}: run make test SUITE=trixie")


def fields(text):
    """The KEY=VALUE words of scontrol's output. The first of each key counts."""
    found = {}
    for word in text.split():
        key, _, value = word.partition("=")
        found.setdefault(key, value)
    return found


def read_state(path):
    """One of slurmctld's state files, or nothing: each is missing for a moment as it is saved."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
