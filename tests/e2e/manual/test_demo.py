"""examples/demo.sh shows what it and the README promise, and leaves nothing however it ends."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest

from support.local import ordinary_user, processes_under, traces_of
from support.paths import SCONVERGE, TOP
from support.reader import first_missing, transcript
from support.require import require_programs
from support.wait import wait_until

pytestmark = pytest.mark.slurm

DEMO = TOP / "examples" / "demo.sh"


@contextlib.contextmanager
def demo(folder, program=SCONVERGE, become=(), uid=os.geteuid()):
    """Starts it with its temporary files in the folder, and afterwards looks for what it left."""
    require_programs("slurmctld", "slurmd", "munged", "bwrap")
    script = shutil.copy(DEMO, folder)
    before = sorted(os.listdir(folder))
    with subprocess.Popen(
        [*become, "env", "--default-signal", f"SCONVERGE={program}", f"TMPDIR={folder}", script],
        cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        text=True, start_new_session=True,
    ) as process:
        yield process
    wait_until(lambda: not processes_under(folder), "no process is left")
    assert sorted(os.listdir(folder)) == before
    assert traces_of(folder, uid) == []


def assert_whole_story(process):
    said = process.communicate(timeout=240)[0]
    assert process.returncode == 0, said
    assert re.search(
        r"\+ scale .*\+ partition .*~ reconfigure .*\+ mount .*~ image .*waits for 1 job.* train "
        r".*sconverge:workers-0 +PENDING.*\nA short job ran on workers-0\n"
        r".*train +COMPLETED.*train ran to its end.*KillWait += 60 sec"
        r".*workers-3\nworkers-4\n.*no changes.*destroyed", said, re.DOTALL), said
    blocks = re.findall(r"^```console\n(.*?)^```", (TOP / "README.md").read_text(), re.M | re.S)
    assert len(blocks) == 2
    for command, shown in transcript("".join(blocks)):
        assert first_missing([f"$ {command}", *shown], said) is None, said


@pytest.mark.long
def test_the_demo_runs_to_its_end(tmp_path):
    with demo(tmp_path) as process:
        assert_whole_story(process)


@pytest.mark.long
def test_the_demo_runs_as_an_ordinary_user():
    with ordinary_user() as (user, folder, become):
        with demo(folder, folder / "sconverge", become, user.pw_uid) as process:
            assert_whole_story(process)


@pytest.mark.parametrize("moment", ["demo: start Slurm", "demo: scale workers"])
def test_an_interrupted_demo_cleans_up(tmp_path, moment):
    with demo(tmp_path) as process:
        assert any(line.startswith(moment) for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=240)[0]
        assert process.returncode == 130, said
