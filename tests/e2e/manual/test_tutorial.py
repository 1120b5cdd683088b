"""The tutorial, typed into one shell: each command works, and prints what the page shows."""

import os
import re
import subprocess

import pytest

from support.local import processes_under, traces_of
from support.paths import SCONVERGE, TOP
from support.reader import Shell, transcript
from support.require import require_programs
from support.wait import wait_until

PAGE = TOP / "docs/guide/tutorial.md"


@pytest.fixture
def shell(tmp_path):
    require_programs("slurmctld", "slurmd", "munged", "bwrap")
    made = Shell(tmp_path)
    yield made
    made.close()
    for state in tmp_path.glob("tutorial/state"):
        destroy = [SCONVERGE, "destroy", "--state-dir", state, "--cluster=sandbox", "--yes",
                   "--cancel-jobs"]
        # The service's last pass may have the lock for a moment more.
        wait_until(lambda: subprocess.run(destroy, env=made.env).returncode == 0, "it is gone")


@pytest.mark.long
def test_the_tutorial_does_what_it_shows_and_leaves_nothing(shell):
    blocks = re.findall(r"^```console\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    commands = list(transcript("".join(blocks)))
    assert len(commands) > 20
    for command, shown in commands:
        shows_an_error = any(": error: " in line for line in shown)
        shell.type(command, shown, status=int(shows_an_error))
    assert not (shell.home / "tutorial").exists()
    wait_until(lambda: not processes_under(shell.home), "no process is left")
    assert traces_of(shell.home, os.geteuid()) == []
