"""A cluster of the `ssh` provider, on test hosts."""

import os
import shlex
import subprocess

import yaml

from support.cluster import Cluster
from support.hosts import Network
from support.plans import ops
from support.require import require, require_programs
from support.ssh_keys import make_key
from support.wait import wait_until

COMMANDS = {
    "restartController": "/etc/service restart slurmctld",
    "restartWorker": "/etc/service restart slurmd",
    "stopWorker": "/etc/service stop slurmd",
    "restartSackd": "/etc/service restart sackd",
}
AUTH_SLURM = {"AuthType": "auth/slurm", "CredType": "cred/slurm"}
SETTINGS = {
    "SlurmUser": "slurm",
    "StateSaveLocation": "/var/spool/slurmctld",
    "SlurmdSpoolDir": "/var/spool/slurmd",
    "SlurmctldPidFile": "/run/slurm/slurmctld.pid",
    "SlurmdPidFile": "/run/slurmd.pid",
    "SlurmctldLogFile": "/var/log/slurm/slurmctld.log",
    "SlurmdLogFile": "/var/log/slurmd.log",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "MailProg": "/bin/true",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core",
    "SlurmdParameters": "config_overrides",
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
    "ReturnToService": "2",
    "TreeWidth": "2",
}
CGROUP_CONF = "CgroupPlugin=cgroup/v1\n"


class Site(Cluster):
    """Machines named ctl, login and w1... with Slurm's packages, and a spec for them."""

    def __init__(self, folder, workers=3, more=()):
        require(os.geteuid() == 0, "test hosts need root")
        require_programs("ip", "sshd", "ssh", "sudo", "pgrep")
        super().__init__(folder, "campus")
        self.workers = [f"w{i + 1}" for i in range(workers)]
        self.network = Network(folder / "hosts", ["ctl", "login", *self.workers, *more])
        self.hosts = self.network.hosts
        self.prefix = ["ip", "netns", "exec", self.network.hub]
        self.ssh_config = folder / "ssh_config"
        self.env["SCONVERGE_SSH_CONFIG"] = str(self.ssh_config)
        self.spec.update(
            provider={"type": "ssh", "controller": "ctl", "login": "login", "commands": COMMANDS},
            hosts=f"w[1-{workers}]",
            workers=workers,
            slurmConf=dict(SETTINGS),
            files={"cgroup.conf": CGROUP_CONF},
        )

    def install(self):
        self.key = make_key(self.folder / "id")
        self.network.install(self.key)
        self.trust_hosts()
        self.configure_ssh()
        return self

    def trust_hosts(self):
        self.known_hosts = "".join(f"{n} {host.host_key}\n" for n, host in self.hosts.items())
        (self.folder / "known_hosts").write_text(self.known_hosts)

    def configure_ssh(self, identity="id", known_hosts="known_hosts"):
        self.ssh_config.write_text(
            "".join(f"Host {name}\n HostName {host.address}\n HostKeyAlias {name}\n"
                    for name, host in self.hosts.items())
            + f"Host *\n User root\n IdentityFile {self.folder / identity}\n IdentitiesOnly yes\n"
            + f" IdentityAgent none\n UserKnownHostsFile {self.folder / known_hosts}\n"
            + " KexAlgorithms curve25519-sha256\n ConnectTimeout 30\n"
        )

    def boot_bare(self):
        self.network.power_on()
        return self

    def boot_running(self, extra="", configless=False, slurm_keys=None):
        """As an admin would have set it up by hand.

        With `slurm_keys`, the texts of slurm.key or slurm.jwks by name, it has no munge.
        """
        if slurm_keys:
            extra += "".join(f"{key}={value}\n" for key, value in AUTH_SLURM.items())
            self.hosts["login"].write("/etc/boot.sh", "/etc/service restart sackd")
        settings = "".join(f"{key}={value}\n" for key, value in SETTINGS.items())
        conf = f"# Ours, by hand\nClusterName=campus\nSlurmctldHost=ctl\n{settings}{extra}"
        conf += "SlurmctldParameters=enable_configless\n" if configless else ""
        conf += "Include nodes.conf\nPartitionName=main Nodes=ALL Default=YES State=UP\n"
        files = {
            "slurm.conf": conf,
            "nodes.conf": "NodeName=DEFAULT CPUs=4 RealMemory=4096\n"
                          + "".join(f"NodeName={name}\n" for name in self.workers),
            "cgroup.conf": CGROUP_CONF,
        }
        for name, host in self.hosts.items():
            if slurm_keys:
                host.remove_munge()
                for file, text in slurm_keys.items():
                    host.write_slurm_key(text, file)
            if configless and name != "ctl":
                host.write("/etc/configless", "")
            for file, text in files.items() if name == "ctl" or not configless else ():
                host.write(f"/etc/slurm/{file}", text)
        return self.boot_installed()

    def boot_installed(self):
        """Starts Slurm with the files that the hosts have."""
        for host in self.hosts.values():
            if (host.folder / "etc/munge/enabled").exists():
                host.write_munge_key("shared by all of the cluster's machines")
        self.hosts["ctl"].write("/etc/boot.sh", "install -d -o slurm /run/slurm /var/log/slurm "
                                                "/var/spool/slurmctld && slurmctld")
        for name in self.workers:
            self.hosts[name].write("/etc/boot.sh", "/etc/service restart slurmd")
        self.hosts["ctl"].power_on()
        self.hosts["ctl"].wait_booted()
        self.network.power_on(but="ctl")
        idle = ["sinfo", "-h", "-t", "idle", "-o", "%D"]
        wait_until(lambda: self.exec(*idle) == str(len(self.workers)), "every node is idle")
        return self

    def adopt(self):
        self.apply_approved()

    def daemons(self):
        """The process ids of Slurm's and munge's daemons on each host."""
        oldest = 'for name in slurmctld slurmd munged; do pgrep -o -x "$name(-wlm)?" || :; done'
        return {name: host.sh(oldest) for name, host in self.hosts.items()}

    def confs(self):
        """The different texts that slurm.conf has on the hosts that are on."""
        return {host.read("/etc/slurm/slurm.conf") for host in self.hosts.values() if host.process}

    def exec(self, *command):
        """At the controller's console, so that what a test sees does not depend on the program."""
        return self.hosts["ctl"].sh(shlex.join(map(str, command)), stdin=subprocess.DEVNULL).strip()

    def login_command(self, host, identity, user, line, *options):
        config = self.folder / "probe_config"
        config.write_text(self.ssh_config.read_text().replace("IdentityFile", "#"))
        command = ["ssh", "-F", config, "-o", "BatchMode=yes", "-i", self.folder / identity]
        return [*self.prefix, *command, *options, f"{user}@{host}", line]

    def can_log_in(self, host, identity, user="root"):
        command = self.login_command(host, identity, user, "true")
        return subprocess.run(command, capture_output=True).returncode == 0

    def open_session(self, host, identity, user, line, *options):
        return self.keep_session(self.login_command(host, identity, user, line, *options))

    def tear_down(self):
        self.stop_background()
        self.network.remove()


def is_locked(host, user):
    return host.sh(f"getent shadow {user}").split(":")[7] == "1"


def make_jobs_seem_newer(host):
    """To this host, jobs started 10 minutes later than they did, so after any open session."""
    squeue = host.sh("mount -t tmpfs programs /usr/local/bin && command -v squeue").strip()
    host.put("/usr/local/bin/squeue", f"""#!/bin/sh
case $* in *"-O StartTime") ;; *) exec {squeue} "$@" ;; esac
{squeue} "$@" | awk '{{ print $1 + 600 }}'
""")
    host.sh("chmod +x /usr/local/bin/squeue")


def take_over(site, *flags):
    done = site.run("import", *flags)
    site.spec = yaml.load(done.stdout, yaml.BaseLoader)
    (site.repo / "specs" / "campus.yaml").write_text(done.stdout)
    steps = site.run("plan", "--format=json", write=False).stdout
    assert ops(yaml.safe_load(steps)["clusters"][0]) == ["adopt"]
    site.spec["provider"]["commands"] = COMMANDS
    return done
