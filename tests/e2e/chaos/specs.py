"""Random changes to a site's spec, and what the machines must show once they have converged."""

import re

from support.checkout import KEYS
from support.slurm import slurm_release
from support.wait import wait_until

FEWEST_WORKERS, MOST_WORKERS = 2, 4
SPARE_PARTITIONS = ("a", "b")
DEBUG_LEVELS = {None: "3", "verbose": "4"}
VOLUMES = ("data", "fast")
MOUNT_POINTS = [f"/mnt/{name}" for name in VOLUMES]
REFUSES_ALL = ("function slurm_job_submit() return slurm.ERROR end\n"
               "function slurm_job_modify() return slurm.SUCCESS end\n")
# What each wrong commit adds to the spec. Most pass every check short of a real node or job.
MISTAKES = {
    "a prolog that fails": {"scripts": {"prolog": "#!/bin/sh\nexit 1\n"}},
    "an epilog that fails": {"scripts": {"epilog": "#!/bin/sh\nexit 1\n"}},
    "a task prolog that fails": {"scripts": {"taskProlog": "#!/bin/sh\nexit 1\n"}},
    "a controller prolog that fails": {"scripts": {"controllerProlog": "#!/bin/sh\nexit 1\n"}},
    "a file that stops slurmd": {"files": {"cgroup.conf": "CgroupPlugin=cgroup/absent\n"}},
    "a missing SPANK plugin": {"files": {"plugstack.conf": "required /opt/none.so\n"}},
    "a filter that refuses all": {
        "slurmConf": {"JobSubmitPlugins": "lua"}, "files": {"job_submit.lua": REFUSES_ALL}},
    "a log that stops slurmctld": {
        "slurmConf": {"SlurmSchedLogFile": "/srv/no/log", "SlurmSchedLogLevel": 1}},
}


class Changes:
    """Each method that `WEIGHTS` names changes the spec in one way."""

    WEIGHTS = {
        "scale": 4, "partition": 4, "reloaded_key": 3, "controller_key": 1, "worker_key": 1,
        "key_that_ends_jobs": 1, "node_key": 1, "prolog": 1, "volume": 3, "ssh_keys": 2, "image": 3,
    }

    def __init__(self, site, random):
        self.site, self.spec, self.random = site, site.spec, random
        self.images = site.shared / "images"
        self.images.mkdir()
        (site.shared / "data").mkdir()
        for name in site.workers:
            (self.images / name).write_text("1\n")
        install = f"echo $SCONVERGE_IMAGE_VERSION >{self.images}/$SCONVERGE_NODE\n"
        # As on real machines, a new image ends whatever still runs there.
        wipe = "scancel -w $SCONVERGE_NODE\n"
        # The audit lists every job at the end.
        self.spec["slurmConf"]["MinJobAge"] = 60000
        # Only with this flag does Slurm 26.05 log the jobs that backfill starts, for the audit.
        self.spec["slurmConf"]["DebugFlags"] = "Hetjob"
        self.spec.update(
            image={"version": "1"},
            policy={"approval": "never", "maxUnavailable": 2, "rollout": "backfill"},
            hooks={
                "provision": install, "image": f"{wipe}sleep 0.4\n{install}",
                "healthCheck": f"grep -x $SCONVERGE_IMAGE_VERSION {self.images}/$SCONVERGE_NODE",
                "release": f"rm -f {self.images}/$SCONVERGE_NODE",
            },
        )

    def make(self):
        """Returns the names of the changes."""
        names = self.random.choices(
            list(self.WEIGHTS), list(self.WEIGHTS.values()), k=self.random.randint(1, 3)
        )
        names = list(dict.fromkeys(names))
        for name in names:
            getattr(self, name)()
        return names

    def with_mistake(self, name):
        """The spec as a wrong commit has it. With no name, as it is."""
        additions = MISTAKES.get(name, {})
        return {**self.spec, **{key: {**self.spec.get(key, {}), **value}
                                for key, value in additions.items()}}

    def vary(self, holder, key, *values):
        """Gives the key another of the values. None is for no key."""
        value = self.random.choice([x for x in values if x != holder.get(key)])
        holder[key] = value
        if value is None:
            del holder[key]

    def scale(self):
        self.vary(self.spec, "workers", *range(FEWEST_WORKERS, MOST_WORKERS + 1))

    def partition(self):
        self.vary(
            self.spec["partitions"], self.random.choice(SPARE_PARTITIONS), None, None,
            {"nodes": "ALL"}, {"nodes": f"w[1-{FEWEST_WORKERS}]", "maxTime": 90},
        )

    def reloaded_key(self):
        """Each slurmd can be asked for this one."""
        self.vary(self.spec["slurmConf"], "SlurmdDebug", *DEBUG_LEVELS)

    def controller_key(self):
        self.vary(self.spec["slurmConf"], "SchedulerType", "sched/builtin", None)

    def worker_key(self):
        self.vary(self.spec["slurmConf"], "GresTypes", "gpu", None)

    def key_that_ends_jobs(self):
        if slurm_release() < (23, 11):
            self.vary(self.spec["slurmConf"], "SelectType", "select/cons_tres", "select/cons_res")
        else:
            self.vary(self.spec["slurmConf"], "JobAcctGatherType", "jobacct_gather/linux", None)

    def node_key(self):
        self.vary(self.spec, "nodeConf", None, {"Weight": 5}, {"Features": "fast"})

    def prolog(self):
        self.vary(self.spec, "scripts", None, *({"prolog": f"#!/bin/sh\n: {x}\n"} for x in "12"))

    def volume(self):
        name = self.random.choice(VOLUMES)
        source = {"type": "bind", "source": str(self.site.shared / name)}
        volume = {"mount": f"/mnt/{name}", **(source if name == "data" else {"type": "tmpfs"})}
        self.vary(self.spec.setdefault("volumes", {}), name, None, volume,
                  {**volume, "readOnly": True})

    def ssh_keys(self):
        self.vary(self.spec, "sshKeys", dict(KEYS), *({label: KEYS[label]} for label in KEYS))

    def image(self):
        """Sometimes a revert."""
        self.vary(self.spec, "image", *({"version": x} for x in "123"))

    def debug_level(self, name):
        shown = self.site.hosts[name].sh("scontrol show slurmd || true")
        return "".join(re.findall(r"Slurmd Debug *= (\d+)", shown))

    def assert_shown(self, set_aside):
        """With no help from the program. Whether slurmd runs on `set_aside` is up to the admin."""
        site, spec = self.site, self.spec
        workers = site.workers[:spec["workers"]]
        assert sorted(site.nodes()) == workers, "Slurm's nodes are not the spec's"
        members = {name: each["Nodes"] for name, each in site.partitions().items()}
        assert members == {
            name: each["nodes"].replace("ALL", f"w[1-{len(workers)}]")
            for name, each in spec["partitions"].items()
        }, f"Slurm's partitions are not the spec's: {members}"
        config = site.config()
        # From 23.11 partitions change by scontrol, and the hash is then that of an earlier file.
        updated = site.hosts["ctl"].sh("cat /var/spool/sconverge/loaded/hashes || true").strip()
        assert config["HASH_VAL"] in ("Match", updated), "slurmctld has not loaded slurm.conf"
        defaults = {"SchedulerType": "sched/backfill", "SelectType": ""}
        for key, default in defaults.items():
            assert config[key].lower() == spec["slurmConf"].get(key, default).lower(), config[key]

        conf = site.hosts["ctl"].read("/etc/slurm/slurm.conf")
        mounts = sorted(f"{each['mount']} {'ro' if each.get('readOnly') else 'rw'}"
                        for each in spec.get("volumes", {}).values())
        for name in ["login", *workers]:
            host = site.hosts[name]
            assert host.read("/etc/slurm/slurm.conf") == conf, f"{name} has another slurm.conf"
            lines = map(str.split, host.read("/proc/mounts").splitlines())
            found = sorted(f"{x[1]} {x[3][:2]}" for x in lines if x[1] in MOUNT_POINTS)
            assert found == mounts, f"{name} mounts {found}, not {mounts}"
        level = DEBUG_LEVELS[spec["slurmConf"].get("SlurmdDebug")]
        for name in sorted({*workers} - {*set_aside}):
            wait_until(lambda: self.debug_level(name) == level, f"slurmd on {name} has the files")
        for name in workers:
            image = (self.images / name).read_text().strip()
            assert image == spec["image"]["version"], f"{name} has image {image}"
        keys = site.hosts["login"].read("/root/.ssh/authorized_keys").splitlines()
        ours = [f"{key} sconverge:{label}" for label, key in spec.get("sshKeys", {}).items()]
        assert sorted(keys) == sorted([site.key, *ours]), f"root's keys are {keys}"
