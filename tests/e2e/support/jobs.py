"""Slurm jobs that show whether a change disturbed them."""

import fcntl
import re
import shlex
import uuid

from support.slurm import fields
from support.wait import wait_until

ENDED = {"COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL", "TIMEOUT"}


class Job:
    """A batch job that notes each start, and runs until it is let go."""

    def __init__(self, cluster, options):
        self.cluster = cluster
        self.folder = cluster.shared / f"job-{len(cluster.jobs)}"
        self.folder.mkdir()
        self.gate = open(self.folder / "gate", "w")
        fcntl.flock(self.gate, fcntl.LOCK_EX)
        script = "echo $SLURMD_NODENAME >>starts; flock -s gate true && : >finished"
        options = [f"--chdir={self.folder}", "-o", "out", *options]
        self.id = cluster.ask("sbatch", "--parsable", *options, "--wrap", script)

    def show(self):
        return fields(self.cluster.ask("scontrol", "-a", "-o", "show", "job", self.id))

    def state(self):
        return self.show()["JobState"]

    def starts(self):
        path = self.folder / "starts"
        return path.read_text().split() if path.exists() else []

    def wait_running(self):
        wait_until(lambda: self.starts() and self.state() == "RUNNING", f"job {self.id} runs")
        return self

    def let_go(self):
        self.gate.close()

    def finish(self):
        """Lets it end, and requires that it ran once and to its end."""
        self.let_go()
        wait_until(lambda: self.state() in ENDED, f"job {self.id} ends")
        assert self.state() == "COMPLETED"
        assert len(self.starts()) == 1 and (self.folder / "finished").exists()


def assert_each_ran_once(submitted, started, ended, errors):
    """For a stream of jobs: lists of their ids, and all that sbatch complained of.

    Slurm can drop a connection that is open at the instant of a reconfigure or restart, with or
    without taking the job. No other refusal passes.
    """
    failures = [line for line in errors if "submission failed" in line]
    assert all(re.search("Zero Bytes|missing socket|reset by peer", x) for x in failures), errors
    assert len(failures) <= 2 and bool(failures) == bool(errors), errors
    assert sorted(started) == sorted(ended) == sorted({*started, *submitted})
    assert len(set(submitted)) == len(submitted) >= len(started) - len(failures)


class Stream:
    """Short jobs, submitted at the controller's console for as long as the block runs.

    At its end, no submission may have been refused, and every job must have run once to its end.
    """

    SCRIPT = """
        cd "$0" && touch submitted started ended refused
        job='echo $SLURM_JOB_ID >>started; sleep 0.3; echo $SLURM_JOB_ID >>ended'
        exec 3<ended
        open=0
        until [ -e stop ]; do
            while read -r _ <&3; do open=$((open - 1)); done
            if [ $open -ge 6 ]; then
                :
            elif sbatch --parsable -Jstream -o /dev/null --wrap "$job" >>submitted 2>err 3<&-; then
                open=$((open + 1))
            else
                cat err >>refused
            fi
            sleep 0.2
        done
        : >stopped
    """

    def __init__(self, site):
        self.site = site
        self.folder = site.shared / f"stream-{uuid.uuid4().hex[:8]}"

    def lines(self, name):
        path = self.folder / name
        return sorted(path.read_text().splitlines()) if path.exists() else []

    def wait_flowing(self):
        ended = len(self.lines("ended"))
        wait_until(lambda: len(self.lines("ended")) > ended, "another job of the stream ends")

    def __enter__(self):
        self.folder.mkdir()
        self.site.hosts["ctl"].start(shlex.join(["sh", "-c", self.SCRIPT, str(self.folder)]))
        self.wait_flowing()
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.wait_flowing()
        (self.folder / "stop").touch()
        if failure:
            return
        wait_until((self.folder / "stopped").exists, "the stream stops")
        self.site.wait_left("-nstream")
        assert_each_ran_once(*map(self.lines, ("submitted", "started", "ended", "refused")))
