"""QOS, accounts and associations on real slurmdbd."""

import copy
import os
import random
import shutil

import pytest

from support.accounting import USES_SLURMDBD, Database, install_database, start_slurmdbd
from support.plans import holds
from support.slurm import slurm_release
from support.wait import wait_until

pytestmark = pytest.mark.slurm
ENFORCED = "associations,limits,qos"


def steps(plan):
    return {f"{step['op']} {step['target']}": step for step in plan["steps"]}


def effects(site, name):
    """Tries the spec. That step must wait for jobs: returns what it would do to each."""
    step = steps(site.apply_held())[name]
    assert step["hold"]["reason"] == "jobs" and step["impact"] == "jobs"
    return {job["id"]: job["effect"] for job in step["jobs"]}


def apply(site):
    digest = site.plan().get("digest")
    site.apply(*(["--approve", digest] if digest else []))
    assert site.plan()["steps"] == []


@pytest.mark.long
def test_records_come_and_go_in_order_and_only_ours(sites):
    db = Database(sites(workers=1), users=["mei", "ravi"])
    site, spec = db.site, db.site.spec
    db.change("add qos theirs")
    db.change("add account portal")
    db.change("add user guest account=portal")

    # One commit has a TRES and its limit, a QOS and its partition, and users and enforcement.
    spec["slurmConf"].update(AccountingStorageTRES="gres/gpu", GresTypes="gpu",
                             AccountingStorageEnforce=ENFORCED)
    spec["partitions"]["debug"] = {"nodes": "ALL", "qos": "short", "allowAccounts": "astro"}
    spec["accounting"] = records = {
        "qos": {"short": {"priority": 10, "MaxWall": "1:00:00", "MaxTRESPU": {"gres/gpu": 8},
                          "flags": ["DenyOnLimit"], "description": "Mei's Tests"}},
        "accounts": {
            "astro": {"parent": "physics", "grpTRES": {"gres/gpu": 32, "mem": "1.5T"},
                      "coordinators": ["ravi"], "users": {"mei": {"maxJobs": 10}, "ravi": {}}},
            "physics": {"fairshare": 40, "qos": ["normal", "short"], "defaultQOS": "short"},
            "bio": {}},
        "users": {"mei": {"accounts": ["bio"], "maxSubmitJobs": 50, "defaultAccount": "astro",
                          "adminLevel": "operator"}}}
    apply(site)
    made = " ".join(event["summary"] for event in site.history())
    order = ["AccountingStorageTRES", "qos short", "partition debug"]
    assert sorted(order, key=made.index) == order
    assert made.index("account astro/ravi") < made.index("AccountingStorageEnforce")
    assert db.associations("parentname,share,maxjobs,maxsubmit,grptres") == [
        "astro|mei|||1|10|50|", "astro|ravi|||1|||", "astro|||physics|1|||gres/gpu=32,mem=1.50T",
        "bio|mei|||1||50|", "bio|||root|1|||", "physics|||root|40|||",
        "portal|guest|||1|||", "portal|||root|1|||"]
    assert db.show("user mei format=admin,defaultaccount") == ["Operator|astro"]
    assert db.show("account astro withcoord format=coord") == ["ravi"]
    first = db.run("mei", "-pdebug")
    assert (db.job(first)["Account"], db.job(first)["QOS"]) == ("astro", "short")
    db.cancel(first)

    # Drift is undone, and a move is made in place: an association that is made anew has a new id.
    ids = db.associations("id")
    db.change("modify qos short set priority=3 maxtrespu=cpu=4")
    db.change("add user intruder account=astro")
    db.change("add user member account=bio")
    assert sorted(steps(site.plan())) == ["account astro/intruder", "qos short"]
    records["accounts"]["astro"].update(parent="bio", qos=["normal", "short"])
    apply(site)
    assert db.show("qos short format=priority,maxtrespu") == ["10|gres/gpu=8"]
    assert [row for row in db.associations("id") if "member" not in row] == ids

    # While slurmdbd is down, only what needs it waits.
    db.ctl.sh("pkill -x 'slurmdbd(-wlm)?'")
    wait_until(lambda: not db.ctl.pid_of("slurmdbd"), "slurmdbd has stopped")
    records["qos"]["short"]["priority"] = 20
    spec["partitions"]["main"]["maxTime"] = "4:00:00"
    held = site.apply_held()
    assert holds(held) == {"account records": "unreachable"}
    assert any("accounting records are unknown" in note for note in held["notes"])
    assert site.partitions()["main"]["MaxTime"] == "04:00:00"
    start_slurmdbd(db.ctl)

    # A QOS that a partition names cannot go. What we own is known without the state folder.
    shutil.rmtree(site.state_dir)
    del spec["accounting"]
    assert "partition debug still names it" in site.run("plan", status=1).stdout
    del spec["partitions"]["debug"]
    db.change("add account theirs parent=physics")
    apply(site)
    assert db.associations("grpsubmit") == [
        "bio|member||", "bio|||", "physics|||", "portal|guest||", "portal|||", "theirs|||"]
    # physics stays, and with it the QOS that it names.
    assert db.show("qos format=name") == ["normal", "short", "theirs"]
    assert db.show("user format=user") == ["guest", "member", "root"]


@pytest.mark.long
def test_no_job_is_ended_or_stranded_unseen(sites):
    db = Database(sites(workers=1), users=["mei", "ravi"], AccountingStorageEnforce=ENFORCED,
                  PreemptType="preempt/qos", PreemptMode="CANCEL")
    site, spec = db.site, db.site.spec
    spec["partitions"]["debug"] = {"nodes": "ALL", "qos": "brief"}
    spec["accounting"] = {
        "qos": {"low": {}, "high": {"priority": 10}, "brief": {}},
        "accounts": {"physics": {"qos": ["normal", "low", "high"]},
                     "astro": {"parent": "physics", "users": ["mei", "ravi"]},
                     "bio": {"users": ["mei"]}},
        "users": {"mei": {"defaultAccount": "astro"}}}
    apply(site)
    settled = copy.deepcopy(spec["accounting"])

    def edit(*path, **values):
        """The settled records, with these values at that path. None removes a key."""
        place = spec["accounting"] = copy.deepcopy(settled)
        for key in path:
            place = place[key]
        place.update(values)

    running = db.run("mei", "--qos=low", "-n4")
    pending = db.sbatch("ravi", "--qos=high", "-n4")
    both = {running: "ended", pending: "stranded"}

    # Usage limits end running jobs, on an account above the job's own and on a QOS.
    for limit in ({"grpTRESMins": {"cpu": 1}}, {"grpWall": 1}, {"maxTRESMins": {"cpu": 8}}):
        edit("accounts", "physics", **limit)
        assert effects(site, "account physics") == both
    edit("qos", "low", grpTRESMins={"cpu": 0})
    assert effects(site, "qos low") == {running: "ended"}
    # Limits of one job strand only the pending job that is above them.
    for limit in ({"maxWall": 10}, {"maxTRES": {"cpu": 2}}, {"grpTRES": {"cpu": 2}},
                  {"maxJobs": 0}):
        edit("accounts", "astro", **limit)
        assert effects(site, "account astro") == {pending: "stranded"}
    edit("qos", "high", preempt=["low"])
    assert effects(site, "qos high") == {running: "ended"}
    assert db.show("qos high format=preempt") in ([], [""])
    edit("accounts", "astro", maxWall=30, maxJobs=1, maxSubmitJobs=1, maxTRES={"cpu": 4})
    apply(site)

    # With `safe`, a usage limit ends no job; so taking `safe` away may.
    db.cancel(pending)
    spec["slurmConf"]["AccountingStorageEnforce"] = ENFORCED + ",safe"
    edit()
    apply(site)
    edit("qos", "low", grpTRESMins={"cpu": 0})
    apply(site)
    spec["slurmConf"]["AccountingStorageEnforce"] = ENFORCED
    assert effects(site, "reconfigure AccountingStorageEnforce") == {running: "ended"}
    spec["slurmConf"]["AccountingStorageEnforce"] = ENFORCED + ",safe"

    # A QOS that jobs use is closed and waits. It opens again if the commit is reverted.
    edit("qos", low=None)
    spec["accounting"]["accounts"]["physics"]["qos"].remove("low")
    assert effects(site, "qos low") == {running: "waits"}
    assert db.show("qos low format=grpsubmit") == ["0"]
    edit()
    apply(site)
    assert db.show("qos low format=name,grpsubmit") == ["low|"]

    # A partition's QOS goes after the partition has let go of it, and slurmctld lives on.
    edit("qos", brief=None)
    del spec["partitions"]["debug"]["qos"]
    apply(site)
    assert "brief" not in db.show("qos format=name")
    settled = copy.deepcopy(spec["accounting"])

    # A user who leaves their default account gets another, and the association waits for its jobs.
    queued = db.queue("mei")
    edit("accounts", "astro", users=["ravi"])
    del spec["accounting"]["users"]
    assert effects(site, "account astro/mei") == {running: "waits", queued: "waits"}
    wait_until(lambda: "SubmitJobsLimit" in db.sbatch("mei", "-Aastro", "--test-only"),
               "the association is closed")
    moved = db.queue("mei")
    assert db.job(moved)["Account"] == "bio"
    assert db.job(running)["JobState"] == "RUNNING" and db.job(queued)["Reason"] == "BeginTime"
    db.cancel(running)
    site.exec("scontrol", "update", f"JobId={queued}", "StartTime=now")
    wait_until(lambda: db.job(queued)["JobState"] == "RUNNING", "the earlier job runs")
    db.cancel(queued)
    apply(site)

    # A job that slips in at the last moment, before slurmdbd has heard of it, stops the deletion.
    db.cancel(moved)
    del spec["accounting"]["accounts"]["bio"]
    db.ctl.put("/srv/squeue", """#!/bin/sh
        if [ "$3" = -o ] && mkdir /srv/slipped 2>/dev/null; then
            sacctmgr -i modify user mei account=bio set grpsubmit=-1
            sacctmgr -i modify account bio set grpsubmit=-1
            until runuser -u mei -- sbatch -H -D/ -o/dev/null --wrap true; do sleep 0.1; done
        fi >/dev/null 2>&1
        exec /srv/real/squeue "$@"
    """)
    db.ctl.sh("mkdir /srv/real && cp /usr/bin/squeue /srv/real && chmod 755 /srv/squeue && "
              "mount --bind /srv/squeue /usr/bin/squeue")
    held = site.apply_held("--approve", site.plan()["digest"])
    assert set(holds(held).values()) == {"jobs"} and "bio|mei|" in db.associations()
    (slipped,) = site.exec("squeue", "-ho%i").split()
    assert db.job(slipped)["Reason"] == "JobHeldUser"
    db.cancel(slipped)
    apply(site)
    assert db.associations() == ["astro|ravi|", "astro||", "physics||"]
    assert "fatal:" not in db.ctl.read("/var/log/slurm/slurmctld.log")


def random_limits(dice, choices):
    return {key: dice.choice(values) for key, values in choices.items() if dice.random() < 0.25}


TRES = [{"cpu": 4}, {"mem": "10G"}, {"cpu": 0, "node": 2, "mem": 1536}]
SHARED_LIMITS = {
    **dict.fromkeys(["grpJobs", "grpJobsAccrue", "grpSubmitJobs", "minPrioThreshold", "priority"],
                    [0, 7]),
    **dict.fromkeys(["grpTRES", "grpTRESMins", "grpTRESRunMins", "maxTRES", "maxTRESMins",
                     "maxTRESPerNode"], TRES),
    **dict.fromkeys(["grpWall", "maxWall"], [90, "2-00:00:30"])}
ASSOCIATION_LIMITS = {
    **SHARED_LIMITS, "fairshare": [1, 40, "parent"],
    **dict.fromkeys(["maxJobs", "maxJobsAccrue", "maxSubmitJobs"], [0, 5])}
QOS_LIMITS = {
    **SHARED_LIMITS, "description": ["It's Mine", "a, b"], "graceTime": [0, 90],
    "flags": [["NoDecay"], ["DenyOnLimit", "NoReserve"]], "minTRES": TRES,
    "preemptMode": ["requeue", "cancel"], "preemptExemptTime": ["0:05:30"],
    **dict.fromkeys(["limitFactor", "usageFactor", "usageThreshold"], [0.5, 1, 2]),
    **{f"max{what}Per{whom}": TRES if "TRES" in what else [0, 3] for whom in ("User", "Account")
       for what in ("Jobs", "JobsAccrue", "SubmitJobs", "TRES", "TRESRunMins")}}


def random_records(dice):
    def some(names, least=0):
        return sorted(dice.sample(names, dice.randint(least, len(names))))

    def association():
        record = random_limits(dice, ASSOCIATION_LIMITS)
        if dice.random() < 0.4:
            record["qos"] = some(["normal", *qos], least=1)
            record["defaultQOS"] = dice.choice(record["qos"])
        elif qos and dice.random() < 0.2:
            record["qos"] = [f"+{dice.choice(list(qos))}"]
        return record

    qos = {name: random_limits(dice, QOS_LIMITS) for name in some(["q1", "q2", "q3"])}
    for name, record in qos.items():
        record["preempt"] = some([other for other in qos if other < name])
    accounts = {}
    for name in dice.sample(["a1", "a2", "a3", "a4", "a5"], dice.randint(2, 5)):
        members = {user: association() for user in some(["u1", "u2", "u3"])}
        for member in members.values():
            member["partitions"] = some(["ALL", "main", "debug"]) if dice.random() < 0.3 else []
        accounts[name] = {**association(), "parent": dice.choice(["root", *accounts]),
                          "users": members, "coordinators": some(list(members)),
                          **random_limits(dice, {"description": ["X", "y z"],
                                                 "organization": ["Lab", "Uni"]})}
    users = {}
    for name, account in accounts.items():
        for user in some(list(account["users"])):
            users[user] = {"defaultAccount": name,
                           "adminLevel": dice.choice(["none", "operator", "admin"])}
    return {"qos": qos, "accounts": accounts, "users": users}


@pytest.mark.long
def test_random_account_trees_converge(sites):
    """Each seed's tree is made out of the one before. ACCOUNTING_SEEDS=1-200 runs more."""
    db = Database(sites(workers=1))
    site = db.site
    site.spec["policy"] = {"approval": "never"}
    site.spec["partitions"]["debug"] = {"nodes": "ALL"}
    first, last = map(int, os.environ.get("ACCOUNTING_SEEDS", "1-6").split("-"))
    for seed in range(first, last + 1):
        print("seed", seed)
        site.spec["accounting"] = records = random_records(random.Random(seed))
        site.apply()
        assert site.plan()["steps"] == []
        expected = []
        for name, account in records["accounts"].items():
            expected.append(f"{name}|||{account['parent']}|{account.get('maxJobs', '')}")
            expected += [f"{name}|{user}|{part.replace('ALL', '')}||{member.get('maxJobs', '')}"
                         for user, member in account["users"].items()
                         for part in member["partitions"] or [""]]
        assert db.associations("parentname,maxjobs") == sorted(expected)
        assert db.show("qos format=name") == ["normal", *records["qos"]]
        assert all(row.split("|")[1] for row in db.show("user format=user,defaultaccount"))


@pytest.mark.long
def test_another_cluster_in_the_database_is_left_alone(sites):
    db = Database(sites(workers=1))
    site = db.site
    db.change("add cluster other")
    db.change("add account physics cluster=other maxjobs=1")
    db.change("add user mei account=physics cluster=other maxjobs=2")
    theirs = "assoc cluster=other woplimits format=account,user,maxjobs,grpsubmit,id"
    before = db.show(theirs)

    site.spec["accounting"] = {"qos": {"short": {}}, "accounts": {"physics": {"users": ["mei"]}}}
    apply(site)
    site.spec["accounting"] = {
        "qos": {"short": {"maxWall": 5}},
        "accounts": {"physics": {"maxJobs": 9, "users": {"mei": {"maxJobs": 8}}}}}
    assert holds(site.apply_held()) == {"qos short": "approval"}
    assert db.associations("maxjobs") == ["physics|mei||8", "physics|||9"]
    site.spec["accounting"] = {}
    apply(site)
    assert db.associations() == [] and db.show(theirs) == before
    assert db.show("qos format=name,grpsubmit") == ["normal|", "short|"]


@pytest.mark.long
def test_a_running_cluster_gets_slurmdbd_and_a_job_holds_each_of_its_qos(sites):
    site = sites(workers=1).boot_running()
    apply(site)
    job = site.submit().wait_running()
    install_database(site.hosts["ctl"])
    site.spec["slurmConf"].update(USES_SLURMDBD)
    site.spec["accounting"] = {"qos": {"short": {}, "long": {}}}
    apply(site)
    job.finish()

    qos = "short,long" if slurm_release() >= (24, 11) else "long"
    held = site.submit("-H", f"--qos={qos}")
    del site.spec["accounting"]["qos"]["long"]
    assert effects(site, "qos long") == {held.id: "waits"}


@pytest.mark.long
def test_a_new_cluster_gets_the_qos_of_its_partition(sites):
    site = sites(workers=1).boot_bare()
    ctl = site.hosts["ctl"]
    install_database(ctl)
    site.spec["slurmConf"].update(USES_SLURMDBD, AccountingStorageEnforce=ENFORCED)
    site.spec["partitions"]["main"]["qos"] = "short"
    site.spec["users"] = {"mei": {"uid": 7000}}
    site.spec["accounting"] = {"qos": {"short": {"maxWall": 60}},
                               "accounts": {"astro": {"users": ["mei"]}}}
    assert {"qos short", "account astro/mei"} < set(steps(site.plan()))
    apply(site)
    assert site.partitions()["main"]["QoS"] == "short"
    assert ctl.sh("cd / && runuser -u mei -- srun -I60 printenv SLURM_JOB_ACCOUNT") == "astro\n"
