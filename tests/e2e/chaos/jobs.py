"""A stream of jobs that never lets up, and the audit of what became of each."""

import contextlib
import itertools
import re
import shlex
from collections import defaultdict
from datetime import datetime

from chaos.specs import SPARE_PARTITIONS
from support.wait import wait_until

# A requeued job could not start again for two minutes. It has failed the audit by then, unless a
# power cut explains it, so it is cancelled.
SUBMITTER = """
    cd "$0" && touch accepted marks
    submit() {
        count=$((${count:-0} + 1))
        sbatch --parsable -t 10 -o /dev/null --comment="order-$count." "$@" \\
            --wrap "echo \\$SLURM_JOB_ID start >>marks; sleep $seconds
                    echo \\$SLURM_JOB_ID end >>marks" >>accepted 2>>refused
    }
    until [ -e stop ]; do
        while read -r seconds options && [ ! -e stop ]; do
            sleep 0.5
            [ ! -e hold ] || { : >held; continue; }
            queue=$(squeue -h -a -O JobID,RestartCnt) || continue
            echo "$queue" | awk '$2 > 0 { print $1 }' | xargs -r scancel
            [ "$(echo "$queue" | wc -l)" -ge 8 ] || submit $options || submit $options -p main ||
                case $options in *-A*) submit $options -p main -A root ;; esac
        done <orders
    done
    : >stopped
"""
# The last has a place to lose. Drains may leave it too few nodes, so it gives up after 15 s.
SIZES = ("-N1", "-N1", "-N1-2", "--exclusive", "-N2 --exclusive --deadline=now+615")
ALLOCATED = re.compile(r"Allocate JobId=\d+ NodeList=(\S+)|Started JobId=\d+ in \S+ on (\S+)")
ENDED = re.compile("_job_complete|[Rr]equeu|Killing|REQUEST_KILL_JOB|missing from|Time limit")


def log_lines(path):
    """(time, text) for each line of a Slurm daemon's log."""
    text = path.read_text(errors="replace") if path.exists() else ""
    return [(datetime.fromisoformat(time).timestamp(), line)
            for time, line in re.findall(r"^\[([\d:.T-]{23})\] (.*)\n", text, re.MULTILINE)]


def controller_log(site):
    return log_lines(site.hosts["ctl"].folder / "var/log/slurm/slurmctld.log")


class Jobs:
    def __init__(self, site, random, accounts):
        self.site = site
        self.folder = site.shared / "jobs"
        self.folder.mkdir()
        self.power_cuts = []  # (node, a time just before)
        self.controller_cuts = []  # (when it last saved its jobs, when its power went)
        self.sound, self.excused, self.unsaved = set(), set(), set()
        self.due = set()
        partitions = ["main", "main", *SPARE_PARTITIONS, *(f"main,{x}" for x in SPARE_PARTITIONS)]
        charged = itertools.cycle(["", *(f"-A {name} " for name in accounts)])
        (self.folder / "orders").write_text("".join(
            f"{random.choice((0.1, 0.1, 0.5, 0.5, 1, 1, 2, 6))} -p {random.choice(partitions)} "
            f"{next(charged)}{random.choice(SIZES)}\n" for _ in range(1000)
        ))
        site.hosts["login"].start(shlex.join(["sh", "-c", SUBMITTER, str(self.folder)]))
        wait_until(self.accepted, "a job is accepted")

    def accepted(self):
        path = self.folder / "accepted"
        return path.read_text().split("\n")[:-1] if path.exists() else []

    @contextlib.contextmanager
    def submissions_saved(self):
        """No job is submitted in the block, and slurmctld has saved those before it."""
        (self.folder / "hold").touch()
        wait_until((self.folder / "held").exists, "the stream is held")
        wait_until(self.are_saved, "the last submission is saved")
        yield
        (self.folder / "hold").unlink()
        (self.folder / "held").unlink()

    def are_saved(self):
        """By what the file says: its time does not show whether a save began before a job came."""
        orders = self.queued("-t", "all", "-n", "wrap", "-o", "%k")
        assert all(x.startswith("order-") for x in orders or ()), "a job's comment was changed"
        saved = self.site.hosts["ctl"].sh(
            "grep -a -o 'order-[0-9]*[.]' /var/spool/slurmctld/job_state || :")
        return orders is not None and orders <= set(saved.split())

    def queued(self, *filters):
        """None while the controller is away."""
        words = self.site.hosts["ctl"].sh(
            shlex.join(["squeue", "-h", "-a", "-o", "%i", *filters]) + " || echo failed"
        ).split()
        return None if "failed" in words else set(words)

    def have_left(self, ids):
        queued = self.queued()
        return queued is not None and not queued & ids

    def audit_earlier(self):
        """Of the jobs that were accepted by the last call, so that few need waiting for."""
        due, self.due = self.due, set(self.accepted())
        self.audit(due - self.sound - self.excused - self.unsaved)

    def stop(self):
        (self.folder / "stop").touch()
        wait_until((self.folder / "stopped").exists, "the stream stops")
        # sbatch can lose the answer to a job that was accepted.
        logged = wait_until(lambda: self.queued("-t", "all", "-n", "wrap"), "squeue answers")
        self.audit({*self.accepted(), *logged} - self.sound - self.excused - self.unsaved)

    def histories(self):
        """What slurmctld has logged of each job."""
        found = defaultdict(list)
        for time, line in controller_log(self.site):
            if job := re.search(r"JobId=(\d+)", line):
                found[job[1]].append((time, line))
        return found

    def completed(self):
        return {job for job, lines in self.histories().items()
                if any("_job_complete" in line for _, line in lines)}

    def audit(self, ids):
        accepted = self.accepted()
        assert len(accepted) == len(set(accepted)), "two jobs were given the same id"
        wait_until(lambda: self.have_left(ids), f"jobs {sorted(ids)} have ended", seconds=240)
        marks = defaultdict(list)
        for line in (self.folder / "marks").read_text().split("\n")[:-1]:
            marks[line.split()[0]].append(line.split()[1])
        histories = self.histories()
        for job in sorted(ids, key=int):
            told = "\n".join(line for _, line in histories[job] if "Recovered" not in line)
            again = "requeu" in told.lower() or len(ALLOCATED.findall(told)) > 1
            if marks[job] == ["start", "end"] and "WEXITSTATUS 0" in told and not again:
                self.sound.add(job)
                continue
            if "exceeded deadline" in told and not ALLOCATED.search(told):
                continue
            # Slurm's own loss: a controller with no sconverge beside it has it too.
            times = [t for t, x in histories[job] if ALLOCATED.search(x) or ENDED.search(x)]
            if any(saved - 1 <= t <= off for saved, off in self.controller_cuts for t in times):
                self.unsaved.add(job)
                continue
            fate = "run twice or requeued" if again or marks[job].count("start") > 1 else "lost"
            assert self.met_power_cut(histories[job]), (
                f"job {job} was {fate}. It wrote {marks[job]}, and slurmctld logged:\n{told}"
            )
            self.excused.add(job)

    def met_power_cut(self, history):
        """Was a node of its first allocation off, or still booting, while the job had it?"""
        allocations = [(time, found) for time, line in history if (found := ALLOCATED.search(line))]
        if not allocations:
            return False
        start, found = allocations[0]
        end = min((time for time, line in history if time >= start and ENDED.search(line)),
                  default=start)
        nodes = self.site.scontrol("show hostnames", found[1] or found[2]).split()
        return any(node in nodes and off <= end and start <= self.back_at(node, off)
                   for node, off in self.power_cuts)

    def back_at(self, node, off):
        lines = log_lines(self.site.hosts[node].folder / "var/log/slurmd.log")
        return min((time for time, line in lines if time > off and "slurmd started on" in line),
                   default=float("inf"))
