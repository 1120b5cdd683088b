"""`make chaos`: random commits and faults on a real cluster, under a stream of jobs.

A round is a few commits and faults. Then the faults are healed, one run must converge, and the
invariants are checked. The seed fixes the order of the changes and of the kinds of fault; where
each lands also depends on timing.
"""

import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from chaos.accounts import ACCOUNTS, Accounts
from chaos.jobs import Jobs
from chaos.runs import PHASES, SSH, Run, journal
from chaos.specs import FEWEST_WORKERS, MISTAKES, MOST_WORKERS, Changes
from support.bookings import placeholders, reservations
from support.git import commit
from support.hosts import NETWORK
from support.processes import run
from support.requests import requests
from support.ssh import Site
from support.wait import wait_until

# Each deck is shuffled and dealt whole, so that a short run has every kind too.
DECK = ["kill at a step"] * 4 + ["power off"] * 2 + [
    "kill at random", "cut link", "admin's drain", "wrong commit", "controller power off"]
RESTARTS = (["restart", "--all"], ["restart", "--nodes=ALL"])
PATIENCE_SECONDS = 600


def as_given(reason):
    """Without what Slurm adds to the reason of a node that stays silent."""
    return reason and reason.removesuffix(" : Not responding")


class Chaos:
    def __init__(self, site, seed, longest_outage=10, accounting=False):
        self.site, self.longest_outage = site, longest_outage
        self.dealer, self.dice = random.Random(f"{seed} faults"), random.Random(f"{seed} dice")
        self.changes = Changes(site, random.Random(f"{seed} changes"))
        self.log = open(site.folder / "chaos.log", "a", buffering=1)
        self.faults, self.kills, self.counts = Counter(), Counter(), Counter()
        self.trips = {}  # the most that each step has taken
        self.outages = {}  # (how to heal, host): when
        self.drains = {}  # node: reason
        self.lifted = {}  # reason: when
        self.cancelled = set()  # jobs whose node lost power
        self.run = None
        self.mistake = None  # that the newest commit has
        self.controller_away = False
        site.boot_running()
        site.apply()
        self.accounts = Accounts(site, random.Random(f"{seed} accounts")) if accounting else None
        site.wrap("ssh", SSH, "/bin/bash")
        site.env["GATE"] = ""
        self.jobs = Jobs(site, random.Random(f"{seed} jobs"), ACCOUNTS if accounting else ())

    def note(self, text):
        print(f"== {time.strftime('%T')}.{int(time.time() % 1 * 1000):03} {text}", file=self.log)

    def commit(self):
        names = self.changes.make()
        if self.accounts:
            names.append(self.accounts.change())
        self.note(f"commit: {', '.join(names)}")
        self.commit_spec()

    def commit_spec(self):
        self.site.spec = self.changes.with_mistake(self.mistake)
        commit(self.site, "--allow-empty")
        self.site.spec = self.changes.spec
        self.counts["commits"] += 1

    def correct_mistake(self):
        self.note(f"commit: no more {self.mistake}")
        self.mistake = None
        self.commit_spec()

    # Runs

    def start_run(self, timeout, restart=None):
        repo = self.site.repo
        words = [*restart, repo / "specs"] if restart else ["sync", f"--repo={repo}"]
        self.counts["runs"] += 1
        self.note(f"run {self.counts['runs']}: {' '.join(restart or ['sync'])}")
        self.run = Run(self.site, self.counts["runs"], self.log, [*words, f"--timeout={timeout}"])
        self.run.mistake = self.run.converges and self.mistake

    def end_run(self):
        self.run.close()
        status, self.run = self.run.process.returncode, None
        self.note(f"status {status}")
        assert status in (0, 1, 3, -signal.SIGKILL), f"sconverge ended with status {status}"
        return status

    def after_run(self):
        converges, mistake = self.run.converges, self.run.mistake
        status = self.end_run()
        assert status or not mistake, f"a wrong commit converged: {mistake}"
        if status == 1 and mistake and mistake == self.mistake:
            self.counts["wrong commits refused"] += 1
            self.correct_mistake()
        elif status == 0 and converges and not self.controller_away:
            self.lift_drains()
            self.commit()
        elif status == 3 and not self.controller_away:
            self.keep_a_node_open()

    def keep_a_node_open(self):
        """Admins spare w1, but Slurm can drain it: see check_drains. No job could then start."""
        if not (self.jobs.controller_cuts and self.site.hosts["w1"].process and self.ping()):
            return
        if "Reason=Duplicate jobid" in self.site.hosts["ctl"].sh("scontrol show node w1 || true"):
            self.resume("w1")

    def start_slurmd(self, name):
        """As an admin must: sconverge starts none on a node that an admin has drained."""
        self.site.hosts[name].sh("pgrep -x 'slurmd(-wlm)?' || /etc/service restart slurmd")

    def resume(self, name):
        """Slurm resumes no node that it has not heard from."""
        self.note(f"the admin resumes {name}")
        self.start_slurmd(name)
        wait_until(lambda: "State=UNKNOWN" not in self.as_admin(f"scontrol show node {name}"),
                   f"{name} registers")
        self.as_admin(f"scontrol update NodeName={name} State=RESUME")
        self.lifted[self.drains.pop(name, None)] = time.time()

    def points(self):
        """Keeps a run at work. Yields each point that it waits at, and None between them."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            assert time.monotonic() < deadline, "no convergence: sconverge takes no more steps"
            self.heal(time.monotonic())
            if self.run and self.run.process.poll() is not None:
                self.after_run()
            if not self.run:
                self.start_run("10s", self.dice.random() < 0.12 and self.dice.choice(RESTARTS))
            for point in self.run.advance(0.1) or [None]:
                if point:
                    step = point.entry.step
                    self.trips[step] = max(self.trips.get(step, 1), point.trip)
                yield point

    def aim(self, step, killing):
        """A phase and a round trip of the step, or None to let it pass. Kills go where few went."""
        fewest = min(self.kills[step, phase] for phase in PHASES) if killing else 0
        usual = sum(self.kills.values()) / max(1, len(self.kills))
        if self.dice.random() > (0.9 if fewest < max(1, usual) else 0.5):
            return None
        # Most of a step's points are in its midst.
        rare = [phase for phase in PHASES if killing and not self.kills[step, phase]]
        phase = self.dice.choice(rare or [*PHASES, "sent", "answered"])
        return phase, self.dice.randint(1, self.trips[step])

    def reach_step(self, killing=False):
        """Returns with the run at a point of a journalled step."""
        aims = {}
        for point in filter(None, self.points()):
            if point.entry.id not in aims:
                aims[point.entry.id] = self.aim(point.entry.step, killing)
            if not aims[point.entry.id]:
                continue
            phase, trip = aims[point.entry.id]
            if point.phase == "recorded" or (
                point.phase == phase and (phase == "intent" or point.trip >= trip)
            ):
                self.note(f"at {point.entry.step}, {point.phase}, round trip {point.trip}")
                if point.phase == "sent":
                    self.run.let_go()
                    time.sleep(self.dice.uniform(0.01, 0.2))
                return point

    # Faults. Each returns whether it struck.

    def kill(self):
        struck = self.run.kill(with_children=self.dice.random() < 0.5)
        self.end_run()
        if self.dice.random() < 0.25:
            self.commit()
            self.counts["commits amid a change"] += struck
        return struck

    def kill_at_step(self):
        point = self.reach_step(killing=True)
        struck = self.kill()
        self.kills[point.entry.step, point.phase] += struck
        return struck

    def kill_at_random(self):
        moment = time.monotonic() + self.dice.uniform(0, 2.5)
        next(_ for _ in self.points() if time.monotonic() >= moment)
        return self.kill()

    def victim(self, point, names):
        """Mostly one that the step works on."""
        concerned = [name for name in names if name in point.entry.nodes]
        return names and self.dice.choice(concerned * 3 + names)

    def begin_outage(self, heal, name):
        self.outages[heal, name] = time.monotonic() + self.dice.uniform(0.5, self.longest_outage)

    def route(self, verb, name):
        host = self.site.hosts[name]
        run("ip", "-n", host.namespace, "route", verb, "blackhole", f"{NETWORK}.1")

    def cut_link(self):
        """Between sconverge and a host, which then seems silent. Slurm's own traffic flows."""
        names = ["ctl", *self.site.hosts]
        point = self.reach_step()
        name = self.victim(point, [x for x in names if (self.mend_link, x) not in self.outages])
        if name:
            self.note(f"cut {name}")
            self.route("add", name)
            self.begin_outage(self.mend_link, name)
        return bool(name)

    def mend_link(self, name):
        self.route("del", name)

    def power_off(self):
        point = self.reach_step()
        name = self.victim(point, [x for x in self.site.workers if self.site.hosts[x].process])
        if name:
            self.note(f"power off {name}")
            self.jobs.power_cuts.append((name, time.time()))
            self.site.hosts[name].power_off()
            self.begin_outage(self.power_on, name)
        return bool(name)

    def power_on(self, name):
        """Slurm takes minutes to see that a job has gone with its node, so it is told."""
        host = self.site.hosts[name]
        listed = self.as_admin("squeue -h -a -t R -o '%i %N'")
        jobs = [job for job, nodes in map(str.split, listed.splitlines())
                if name in self.site.scontrol("show hostnames", nodes).split()]
        # On some machines nobody has enabled slurmd.
        host.write("/etc/boot.sh", self.dice.choice(["/etc/service restart slurmd", ""]))
        host.power_on()
        host.wait_booted()
        if jobs:
            self.as_admin(f"scancel -Q {' '.join(jobs)}")
            self.cancelled.update(jobs)

    def wrong_commit(self):
        """It stays until a run has refused it, so the next faults land in its trial."""
        if self.run and self.run.converges:
            self.kill()
        self.mistake = self.dice.choice(list(MISTAKES))
        self.note(f"commit: {self.mistake}")
        self.commit_spec()
        return True

    def controller_power_off(self):
        """Slurm saves its state every few seconds, and forgets the rest. It would then give a
        job's id to another, so submissions and the admin's drains are first seen to be saved."""
        ctl = self.site.hosts["ctl"]
        # sconverge starts no slurmctld while no worker answers, and power_on needs slurmctld.
        if sum(heal == self.power_on for heal, _ in self.outages) >= FEWEST_WORKERS:
            self.heal(float("inf"))
        self.controller_away = True
        with self.jobs.submissions_saved():
            wait_until(self.drains_are_saved, "the admin's drains are saved")
            self.reach_step()
            self.note("power off ctl")
            ctl.power_off()
            self.jobs.controller_cuts.append((self.jobs_saved_at(), time.time()))
            # On some machines nobody has enabled slurmctld.
            ctl.write("/etc/boot.sh", "install -d -o slurm /run/slurm"
                      + self.dice.choice([" && slurmctld", ""]))
            ctl.power_on()
            ctl.wait_booted()
            next(_ for _ in self.points() if "is UP" in self.ping())
        self.controller_away = False
        # Slurm takes minutes to see that a job whose end it forgot has gone, so it is told.
        running = set(self.as_admin("squeue -h -a -t R -o %i").split())
        if forgotten := running & (self.jobs.completed() | self.cancelled):
            self.as_admin(f"scancel -Q {' '.join(forgotten)}")
        return True

    def ping(self):
        ctl = self.site.hosts["ctl"]
        return ctl.pid_of("slurmctld") and ctl.sh("timeout 2 scontrol ping || true")

    def jobs_saved_at(self):
        folder = self.site.hosts["ctl"].folder / "var/spool/slurmctld"
        return wait_until(lambda: [x.stat().st_mtime for x in folder.glob("job_state")],
                          "there is a job_state")[0]

    def drains_are_saved(self):
        """By what the file says: its time does not show whether a save began before a drain."""
        ctl = self.site.hosts["ctl"]
        saved_at = int(ctl.sh("stat -c %Y /var/spool/slurmctld/node_state || echo 0"))
        saved = ctl.sh("grep -a -o 'admin: check DIMM [0-9]*' /var/spool/slurmctld/node_state || :")
        shown = re.findall(r"admin: check DIMM \d+", self.as_admin("scontrol -a show node"))
        # Slurm 23.11 to 25.11 can keep the reason of a node that is back in service.
        left_over = {reason for reason, when in self.lifted.items()
                     if reason in shown and when < saved_at - 1}
        # The file has a node that has just left Slurm, until something else makes Slurm save.
        return set(shown) <= set(saved.splitlines()) <= {*self.drains.values(), *left_over}

    def as_admin(self, command):
        """Tries again while the controller is restarting. Returns the output."""
        def attempt():
            said = self.site.hosts["ctl"].sh(f"{{ {command}; }} && echo done || true")
            return said.endswith("done\n") and said

        return wait_until(attempt, f"`{command}` works").removesuffix("done\n")

    def runs_no_script(self):
        """A shell with no child waits for its next script. A script that has lasted a minute has
        lost its link, or only waits for a load."""
        self.heal(time.monotonic())
        listed = self.site.hosts["ctl"].sh("ps -e -o pid=,ppid=,etimes=,args=")
        rows = [line.split() for line in listed.splitlines()]
        shells = {pid for pid, _, _, *words in rows if words[:2] == ["sh", "-s"]}
        ages = [int(age) for _, parent, age, *_ in rows if parent in shells]
        return not ages or max(ages) >= 60

    def drain(self):
        """Slurm has no conditional update, so this comes between two of the program's scripts.

        w1 is spared: jobs that had no node left would hold changes up for ever.
        """
        point = self.reach_step()
        if point.phase == "sent":
            self.run.await_gate(10)
        wait_until(self.runs_no_script, "no script runs on the controller")
        names = re.findall(r"^NodeName=(\w+)", self.as_admin("scontrol show node"), re.MULTILINE)
        name = self.victim(point, [x for x in names if x != "w1" and x not in self.drains])
        if name:
            reason = f"admin: check DIMM {sum(self.faults.values())}"
            self.note(f"drain {name}: {reason}")
            if not self.as_admin(f"scontrol update NodeName={name} State=DRAIN Reason='{reason}' ||"
                                 f" scontrol show node {name} | grep 'not found'"):
                self.drains[name] = reason
        return bool(name)

    def check_drains(self):
        """A node that has left Slurm must come back with its drain. Returns those it has."""
        nodes = self.site.nodes()
        for name, (_, reason) in nodes.items():
            # A controller that lost power starts a job again if it had not saved the start.
            # Slurm then drains the node, and that drain is an admin's to lift too.
            if reason == "Duplicate jobid" and self.jobs.controller_cuts:
                self.drains.setdefault(name, reason)
        present = [name for name in self.drains if name in nodes]
        for name in present:
            state, found = nodes[name]
            assert as_given(found) == self.drains[name] and "DRAIN" in state, (
                f"the admin's drain of {name} was lifted or reworded: {state}, {found}"
            )
        return present

    def lift_drains(self):
        """Only on a converged cluster: a drained node may be in the midst of a change."""
        for name in [name for name in self.check_drains() if self.site.hosts[name].process]:
            self.resume(name)

    # Rounds

    def heal(self, due):
        for (heal, name), when in list(self.outages.items()):
            # Powering a worker on needs the controller.
            if when <= due and not (self.controller_away and heal == self.power_on):
                self.note(f"{heal.__name__} {name}")
                del self.outages[heal, name]
                heal(name)

    def finish_run(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.run.process.poll() is None:
            assert time.monotonic() < deadline, "no convergence: sconverge does not end"
            self.run.advance(0.1)
        return self.end_run()

    def converge(self):
        self.heal(float("inf"))
        if self.run:
            self.finish_run()
        self.keep_a_node_open()
        # Slurm takes minutes to give up a job that it sent to a node without a slurmd.
        for name in self.drains:
            if self.site.hosts[name].process and self.jobs.queued("-t", "R", "-w", name):
                self.start_slurmd(name)
        if self.mistake:
            self.start_run("4m")
            assert self.finish_run() == 1, f"a wrong commit was not refused: {self.mistake}"
            self.counts["wrong commits refused"] += 1
            self.correct_mistake()
        self.start_run("4m")
        status = self.finish_run()
        assert status == 0, f"no convergence: with all faults healed, sync ended with {status}"

    def check(self):
        site = self.site
        self.note("check")
        self.check_drains()
        for name, (state, reason) in site.nodes().items():
            left_over = as_given(reason) in self.lifted and "DRAIN" not in state
            assert name in self.drains or not reason or left_over, f"{name} is {state}: {reason}"
        for name, partition in site.partitions().items():
            assert partition["State"] == "UP", f"partition {name} is left {partition['State']}"
        left = [*placeholders(site), *reservations(site)]
        assert not left, f"bookings are left: {left}"
        steps = site.plan()["steps"]
        assert not steps, f"the next plan is not empty: {[step['summary'] for step in steps]}"
        left = [x["summary"] for x in requests(site) if x["state"] == "open"]
        assert not left, f"requests are left open: {left}"
        self.changes.assert_shown(set_aside=self.drains)
        if self.accounts:
            self.accounts.assert_shown()
        self.jobs.audit_earlier()
        self.counts["rounds"] += 1

    def play(self, faults, after_round=lambda: None):
        inflict = {
            "kill at a step": self.kill_at_step, "kill at random": self.kill_at_random,
            "cut link": self.cut_link, "power off": self.power_off, "admin's drain": self.drain,
            "wrong commit": self.wrong_commit, "controller power off": self.controller_power_off,
        }
        while left := faults - sum(self.faults.values()):
            self.commit()
            hand = [kind for _ in range(self.dealer.randint(2, 3))
                    for kind in self.dealer.sample(DECK, len(DECK))]
            for kind in hand[:left]:
                if inflict[kind]():
                    self.note(f"fault: {kind}")
                    self.faults[kind] += 1
            self.converge()
            self.check()
            self.lift_drains()
            after_round()
        self.jobs.stop()
        assert self.jobs.sound, "no job has run"

    def close(self):
        if self.run:
            self.run.close()
        self.log.close()

    def report(self):
        taken = Counter(entry.step for entry in journal(self.site, 0))
        row = "{:<24}" + "{:>10}" * (1 + len(PHASES))
        lines = [f"{sum(self.faults.values())} faults"]
        lines += [f"{count:>6}  {kind}" for kind, count in self.faults.most_common()]
        lines += ["", "Journalled steps, and the kills at each phase of them"]
        lines += [row.format("", "taken", *PHASES)]
        lines += [row.format(step, taken[step], *(self.kills[step, phase] for phase in PHASES))
                  for step in sorted(taken) if step != "adopt"]
        lines += ["", ", ".join(f"{count} {name}" for name, count in self.counts.items())]
        lines += [f"{len(self.jobs.sound)} jobs ran once and to their end; "
                  f"{len(self.jobs.excused)} others were on a node that was powered off; "
                  f"{len(self.jobs.unsaved)} started or ended after the last save of a controller "
                  "whose power then went"]
        return "\n".join(lines)


def main(seed, faults):
    folder = Path(tempfile.mkdtemp(prefix="sconverge-chaos."))
    print(f"seed {seed}, in {folder}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    site, chaos = Site(folder, MOST_WORKERS), None
    try:
        chaos = Chaos(site.install(), seed, accounting=seed % 2 == 1)
        chaos.play(faults, lambda: print(
            f"{time.strftime('%T')} converged after {sum(chaos.faults.values())} faults", flush=True
        ))
    except (AssertionError, KeyboardInterrupt):
        traceback.print_exc()
        print(f"\nFAILED: make chaos SEED={seed} FAULTS={faults}\nIn {folder}:\n"
              "  chaos.log              each commit and fault, amid what sconverge printed\n"
              "  repo/, state/          the commits, and the journal (sconverge history)\n"
              "  hosts/*/var/log/       Slurm's logs\n"
              "  hosts/*/var/spool/sconverge/  its records, and the output of detached work\n"
              "  shared/jobs/           the jobs that were accepted, and what they wrote\n")
        return 1
    finally:
        if chaos:
            chaos.close()
            print(chaos.report())
        site.tear_down()
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 3 or not all(word.isdigit() for word in sys.argv[1:]):
        sys.exit("usage: make chaos [SEED=NUMBER] [FAULTS=NUMBER]")
    sys.exit(main(*map(int, sys.argv[1:])))
