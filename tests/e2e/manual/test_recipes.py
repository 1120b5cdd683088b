"""docs/guide/recipes.md, followed on one cluster. Edits and commands come from the page."""

import re
import shutil
import threading

import pytest
import yaml

from support.accounting import USES_SLURMDBD, install_database
from support.boots import Boots
from support.paths import TOP
from support.reader import Shell, transcript
from support.reservations import at, reservations
from support.slurm import slurm_release
from support.ssh_keys import make_key
from support.wait import wait_until

PAGE = (TOP / "docs/guide/recipes.md").read_text()
DIGEST = r"\b[0-9a-f]{16}\b"

# Test hosts have no systemd. bash reads this file for each command that ssh gives it.
BASHRC = """
systemctl() {
    for unit in "${@:2}"; do
        case $1-$unit in
        restart-munge) /etc/service stop munged &&
            runuser -u munge -- munged --syslog --seed-file=/run/munge/seed ;;
        *) /etc/service "$1" "$unit" ;;
        esac </dev/null >/dev/null || return
    done
}
"""
SITE_PROGRAMS = {
    "driver-version": "cat /etc/driver",
    "install-driver": 'echo "$1" >/etc/driver',
    "check-gpus": "echo checked >>/var/log/gpu-checks",
}


class Recipe:
    """The edits and commands under one heading of the page."""

    def __init__(self, campus, heading):
        self.campus = campus
        text = re.search(rf"^##+ {heading}\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S)[1]
        self.steps = []
        for kind, block in re.findall(r"^```(diff|console)\n(.*?)^```", text, re.M | re.S):
            self.steps += [(block, None)] if kind == "diff" else transcript(block)

    def follow(self, through=None, status=0):
        """Goes on to the end, or through the next command that has this text and exit status."""
        while self.steps:
            text, shown = self.steps.pop(0)
            if shown is None:
                self.campus.edit(text)
            elif through and through in text:
                return self.campus.type(text, shown, status)
            else:
                self.campus.type(text, shown)
        assert through is None, f"the recipe has no `{through}`"


class Campus:
    """The page's cluster, and an admin's shell in its repository."""

    def __init__(self, site):
        self.site, self.ctl = site, site.hosts["ctl"]
        self.boots = Boots(site)
        self.path = site.repo / "specs/campus.yaml"
        self.state = site.folder / ".local/state/sconverge"
        self.recipes = []
        self.last_output = ""
        # What the page's releases and dates stand for here.
        release = "{}.{:02}".format(*slurm_release())
        self.real = {'"24.11"': f'"{release}"', '"26.05"': f"'{release}'",
                     "2027-02-06T06:00": at(2 * 3600), "2027-01-11T09:00": at(3 * 86400)}
        self.shell = Shell(site.folder, site.prefix, SCONVERGE_SSH_CONFIG=str(site.ssh_config))

    def furnish(self, host):
        host.write("/etc/driver", "550\n")
        for name, line in SITE_PROGRAMS.items():
            host.write(f"/srv/site/{name}", f"#!/bin/sh\n{line}\n", 0o755)

    def start(self):
        site, keys = self.site, self.site.repo / "keys"
        for name in site.workers:
            self.furnish(site.hosts[name])
        self.ctl.write("/root/.bashrc", BASHRC)
        self.ctl.write("/root/.ssh/id_ed25519", (site.folder / "id").read_text(), 0o600)
        self.ctl.write("/root/.ssh/config", "StrictHostKeyChecking no\n"
                       "UserKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n")
        ssh = site.folder / "bin/ssh"
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {site.ssh_config} "$@"\n')
        ssh.chmod(0o755)
        site.boot_bare()
        install_database(self.ctl)

        keys.mkdir()
        for name in ("ops", "spare", "ravi"):
            (keys / f"{name}.pub").write_text(make_key(site.folder / name) + "\n")
        self.type("mkdir backup && cd repo && git init -q && sconverge keygen >seal.pub")
        sealed = self.type("echo a secret | sconverge seal --cluster campus --field files.jwt.key")
        rest = {key: site.spec[key] for key in site.spec if key not in ("hosts", "workers")}
        rest["files"]["jwt.key"] = {"sealed": sealed.strip()}
        rest["slurmConf"].update(USES_SLURMDBD)
        shown = re.search(r"^```yaml\n(.*?)^```", PAGE, re.M | re.S)[1]
        self.path.write_text(yaml.safe_dump(rest) + self.made_real(shown))
        self.type("git add . && git commit -qm 'Add the campus' && sconverge apply --yes")

    def made_real(self, text):
        return re.sub("|".join(self.real), lambda found: self.real[found[0]], text)

    def recipe(self, heading):
        self.recipes.append(Recipe(self, heading))
        return self.recipes[-1]

    def edit(self, diff):
        """A diff without old lines adds to the end of the spec."""
        lines = self.made_real(diff).splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        text = self.path.read_text()
        assert not old or text.count(old) == 1, f"{diff}\n{text}"
        self.path.write_text(text.replace(old, new) if old else text + new)

    def type(self, command, shown=(), status=0):
        """A digest in the command stands for the one that was just printed."""
        command = re.sub(DIGEST, lambda _: re.findall(DIGEST, self.last_output)[-1], command)
        self.last_output = self.shell.type(command, shown, status)
        return self.last_output

    def train(self, user):
        """A job on w1, which runs until it is cancelled."""
        number = self.site.exec("runuser", "-u", user, "--", "sbatch", "--parsable", "-Jtrain",
                                "-ww1", "-t60", "-D/", "-o/dev/null", "--wrap", "sleep 3000")
        wait_until(lambda: self.site.exec("squeue", "-hj", number, "-o%T") == "RUNNING", "it runs")
        return number

    def members(self):
        rows = self.site.exec("sacctmgr", "-nP", "show", "assoc", "format=account,user").split()
        return sorted(row for row in rows if not row.startswith("root|") and not row.endswith("|"))


@pytest.fixture
def campus(sites):
    made = Campus(sites(workers=2))
    yield made
    made.shell.close()


def update_a_driver(campus):
    site, recipe = campus.site, campus.recipe("Update a kernel or driver")
    job = campus.train("mei")
    recipe.follow("sconverge plan")

    seen = []

    def meanwhile():
        campus.boots.wait_away("w2")
        campus.boots.let_back("w2", "w1")
        seen.extend([site.exec("squeue", "-hj", job, "-o%T"), site.hosts["w1"].read("/etc/driver")])
        site.exec("scancel", job)

    world = threading.Thread(target=meanwhile)
    world.start()
    recipe.follow()
    world.join()
    assert seen == ["RUNNING", "550\n"] and list(campus.boots.folder.glob("*.back")) == []
    assert [site.hosts[name].read("/etc/driver") for name in site.workers] == ["570\n"] * 2
    assert site.drained() == []


def swap_a_node(campus):
    site, w2 = campus.site, campus.site.hosts["w2"]
    recipe = campus.recipe("Swap a broken node")
    recipe.follow("sconverge drain")
    w2.power_off()
    shutil.rmtree(w2.folder)
    w2.install_disk(site.key)
    campus.furnish(w2)
    site.trust_hosts()
    w2.power_on()
    w2.wait_booted()
    # Slurm reboots a node through its slurmd, so one that does not start must not be waited for.
    w2.put("/etc/slurmd-options", "--no-such-option")
    assert "reboot it yourself" in campus.type("sconverge apply --yes", status=1)
    w2.sh("rm /etc/slurmd-options")
    campus.boots.let_back("w2")
    recipe.follow("sconverge apply")
    assert site.nodes()["w2"][1] == "bad mainboard"
    assert (w2.read("/etc/driver"), w2.sh("id -u mei")) == ("570\n", "7001\n")
    recipe.follow()
    assert site.reach(2) == site.workers


def hold_a_maintenance_day(campus):
    site, recipe = campus.site, campus.recipe("Hold a maintenance day")
    recipe.follow("sconverge apply")
    too_long = site.submit("-t3:00:00")
    site.submit("-t5").wait_running().finish()

    # The day comes.
    start = campus.real["2027-02-06T06:00"]
    campus.real["2027-02-06T06:00"] = at(-60)
    campus.path.write_text(campus.path.read_text().replace(start, campus.real["2027-02-06T06:00"]))
    campus.type("git commit -qam 'It is the day' && sconverge apply --yes")
    assert len(recipe.follow("squeue").splitlines()) == 1
    for name in site.workers:
        site.hosts[name].power_off()
        site.hosts[name].power_on()
        site.hosts[name].wait_booted()
    recipe.follow("sconverge doctor")
    assert too_long.state() == "PENDING"
    recipe.follow()
    too_long.wait_running().finish()


def onboard_a_group(campus):
    campus.recipe("Onboard a research group").follow()
    assert campus.members() == ["astro|mei", "astro|ravi"]
    assert campus.site.exec("sacctmgr", "-nP", "show", "assoc", "account=astro", "user=",
                            "format=parentname,grptres,qos") == "physics|cpu=512|normal,short"
    assert campus.site.can_log_in("login", "ravi", "ravi")


def hold_a_course(campus):
    recipe = campus.recipe("Give a course its nodes")
    recipe.follow("sconverge apply")
    made = reservations(campus.site)["astro101"]
    assert (made["Accounts"], made["Nodes"]) == ("astro101", "w2")
    assert "astro101|student2" in campus.members()
    told = recipe.follow("--approve")
    assert (campus.members(), reservations(campus.site)) == (["astro|mei", "astro|ravi"], {})
    assert told.index("campus: reservation astro101") < told.index("close account astro101 to")


def rotate_keys(campus):
    site = campus.site
    campus.recipe("An admin's SSH key").follow()
    assert site.can_log_in("login", "ops-new") and not site.can_log_in("login", "ops")

    (old,) = (campus.state / "seal-keys").iterdir()
    recipe = campus.recipe("The key for sealed secrets")
    recipe.follow("git commit")
    old.unlink()
    recipe.follow()
    assert campus.ctl.read("/etc/slurm/jwt.key").strip() == "a secret"

    def munge_keys():
        return {host.sh("sha256sum /etc/munge/munge.key") for host in site.hosts.values()}

    before, recipe = munge_keys(), campus.recipe("The cluster's munge key")
    site.scontrol("update NodeName=w2 State=DRAIN Reason=fan")
    recipe.follow("sconverge apply")
    for mistake, status, message in ("'new key'", 1, "no node of ALL has"), ("' '", 2, "is empty"):
        said = campus.type(f"sconverge resume --nodes ALL --reason {mistake}", status=status)
        assert message in said
    recipe.follow()
    assert len(munge_keys()) == 1 and munge_keys() != before
    assert site.drained() == ["w2"] and site.reach(1) == ["w1"]


def lose_the_state_folder(campus):
    site = campus.site
    daemons = site.daemons()
    shutil.rmtree(campus.state)
    campus.recipe("Recover from a lost state folder").follow()
    assert site.daemons() == daemons and site.nodes()["w2"][1] == "fan"
    campus.type("sconverge resume --nodes w2")


def offboard_a_person(campus):
    site, recipe = campus.site, campus.recipe("Offboard a person")
    job = campus.train("ravi")
    recipe.follow("sconverge apply", status=3)
    assert not site.can_log_in("login", "ravi", "ravi")
    assert site.exec("squeue", "-hj", job, "-o%T") == "RUNNING"
    recipe.follow()
    assert campus.members() == ["astro|mei"]


def upgrade_slurm(campus):
    site, recipe = campus.site, campus.recipe("Upgrade Slurm")
    job, before = site.submit("-ww1").wait_running(), site.daemons()
    recipe.follow("sconverge drain", status=3)
    queued = site.submit()
    recipe.follow("sconverge restart")
    assert queued.state() == "PENDING"
    recipe.follow()
    after = site.daemons()
    assert [name for name in before if before[name] != after[name]] == ["ctl", "w1", "w2"]
    queued.wait_running().finish()
    job.finish()
    campus.type("sconverge plan --check")


@pytest.mark.long
def test_every_recipe_does_what_it_says(campus):
    campus.start()
    # Offboarding after the loss shows that the hosts still know which users and records are ours.
    for play in (update_a_driver, swap_a_node, hold_a_maintenance_day, onboard_a_group,
                 hold_a_course, rotate_keys, lose_the_state_folder, offboard_a_person,
                 upgrade_slurm):
        play(campus)
    sections = re.split(r"^##+ ", PAGE, flags=re.M)[1:]
    assert [each.steps for each in campus.recipes] == [[] for text in sections if "```" in text]
