"""A TIR cluster as its user has it, and the real Slurm that stands behind its login node."""

import contextlib
import json
import os
import pathlib
import shlex
import signal

from harness import Cluster, wait_until
from test_local import processes_under
from test_operations import new_key
from tir_standin import API_KEY, H100, PROJECT, REGION, TOKEN, V2, Tir
from tir_standin_http import Api, Console


class Slurm:
    """TIR's own machinery, played by a `local` cluster with a state folder of its own."""

    def __init__(self, folder, tir, key):
        self.tir = tir
        self.cluster = Cluster(folder, "platform")
        self.base = dict(self.cluster.spec["slurmConf"])
        self.platform = {"all": {"nodes": "ALL", "default": True}, "slinky": {"nodes": "ALL"}}
        self.cluster.spec.update(workers=2, sshKeys={"key-0": key}, partitions=self.platform)
        self.applied = None
        # With the tester's home, each of the many logins would run the tester's .bashrc.
        variables = f"HOME={folder} SLURM_CONF=$SLURM_CONF"
        self.cluster.wrap("sshd", f'exec $real -o "SetEnv {variables}" "$@"')

    def boot(self, mounts):
        """Returns the spec's `provider.ssh`."""
        self.cluster.spec["volumes"] = self.volumes(mounts)
        self.apply()
        (status,) = json.loads(self.cluster.run("status", "--format=json").stdout)["clusters"]
        _, _, port, _, known_hosts, login = shlex.split(status["access"])
        user, host = login.split("@")
        return {"host": host, "port": int(port), "user": user,
                "knownHosts": pathlib.Path(known_hosts.partition("=")[2]).read_text()}

    def volumes(self, mounts):
        found = {}
        for path, (kind, number) in mounts.items():
            source = self.cluster.folder / f"{kind}-{number}"
            source.mkdir(exist_ok=True)
            found[source.name] = {"type": "bind", "source": str(source), "mount": path,
                                  "readOnly": kind == "dataset"}
        return found

    def apply(self):
        self.cluster.spec["policy"] = {"approval": "never", "maxUnavailable": "100%"}
        self.cluster.apply()
        self.applied = json.dumps(self.cluster.spec)

    def drain(self, reasons):
        for name, reason in reasons.items():
            self.cluster.scontrol(f"update NodeName={name} State=DRAIN", f"Reason={reason}")

    def end_jobs(self):
        running = ["squeue", "-h", "-t", "running,completing", "-o", "%i"]
        if jobs := self.cluster.ask(*running).split():
            self.cluster.ask("scancel", *jobs)
            wait_until(lambda: not set(self.cluster.ask(*running).split()) & set(jobs), "they end")

    def sessions(self):
        found = []
        for pid in processes_under(self.cluster.state_dir):
            with contextlib.suppress(OSError):
                title = pathlib.Path(f"/proc/{pid}/cmdline").read_text()
                if title.startswith("sshd") and "[listener]" not in title:
                    found.append(pid)
        return found

    def follow(self, record, ends_jobs=False, fresh=False):
        spec = self.cluster.spec
        volumes = self.volumes(record.mounts)
        new_login_node = fresh or volumes != spec["volumes"]
        spec.update(
            workers=record.nodes, volumes=volumes, slurmConf={**self.base, **record.conf},
            partitions={**self.platform, **record.partitions},
            sshKeys={f"key-{i}": self.tir.keys[pk][1] for i, pk in enumerate(record.keys)})
        if ends_jobs:
            self.end_jobs()
        if fresh or json.dumps(spec) != self.applied:
            # This cluster would take the tested one's drains for its own, and lift them.
            drains = {name: reason for name, (state, reason) in self.cluster.nodes().items()
                      if "DRAIN" in state and int(name.split("-")[1]) < record.nodes}
            drains = {} if fresh else drains
            self.drain(dict.fromkeys(drains, "kept"))
            self.apply()
            self.drain(drains)
        for pid in self.sessions() if new_login_node else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def mount_point(name):
    return f"/sconverge-test-{name}"


class Tenant(Cluster):
    """A spec for two nodes in the stand-in. No run may show or store a credential."""

    def __init__(self, folder):
        super().__init__(folder, "llama")
        self.tir = Tir()
        self.api = Api(self.tir)
        self.console = Console(self.tir)
        self.slurm = None
        self.key = new_key(folder, "id")
        self.env = {name: value for name, value in self.env.items()
                    if not name.startswith("E2E_") and not name.lower().endswith("_proxy")}
        self.env.update(HOME=str(folder), E2E_API_KEY=API_KEY, E2E_AUTH_TOKEN=TOKEN)
        # Were the endpoint ever ignored, the request would still end here.
        self.env["https_proxy"] = self.api.url
        self.spec = {
            "apiVersion": "sconverge/v1",
            "kind": "Cluster",
            "name": self.name,
            "provider": {"type": "tir", "endpoint": self.api.endpoint, "project": PROJECT,
                         "region": REGION, "securityGroups": ["office"]},
            "image": {"name": "Ubuntu Slurm", "version": V2},
            "plan": {"name": H100},
            "workers": 2,
            "volumes": {"checkpoints": {"type": "pfs", "mount": mount_point("pfs")}},
            "sshKeys": {"ops": self.key},
        }
        # A reserved IP is taken for the login node's. Nothing here is behind one.
        self.ssh_config = folder / "ssh_config"
        self.ssh_config.write_text(
            "Host 127.0.0.5?\n ProxyCommand false\n"
            f"Host *\n IdentityFile {folder / 'id'}\n IdentitiesOnly yes\n IdentityAgent none\n"
            " UserKnownHostsFile /dev/null\n KexAlgorithms curve25519-sha256\n")
        self.env["SCONVERGE_SSH_CONFIG"] = str(self.ssh_config)

    def with_sight(self):
        self.tir.slurm = machinery = Slurm(self.folder / "platform", self.tir, self.key)
        self.slurm = machinery.cluster
        self.spec["provider"]["ssh"] = machinery.boot({mount_point("pfs"): ("pfs", 23)})
        return self

    def run(self, *arguments, **options):
        done = super().run(*arguments, **options)
        assert_no_secret((done.stdout + done.stderr).encode(), arguments)
        return done

    def create(self):
        self.apply()
        self.api.requests.clear()
        return self.tir.only()

    def exists_already(self, **more):
        """As the spec has it, but made in the console."""
        return self.tir.add_cluster(self.name, 2, [self.tir.add_key("ops", self.key)],
                                    mounts={mount_point("pfs"): ("pfs", 23)}, **more)

    def has_its_keys(self):
        held = [self.tir.keys[pk][1] for pk in self.tir.only().keys]
        wanted = self.spec["sshKeys"].values()
        return sorted(x.split()[1] for x in held) == sorted(x.split()[1] for x in wanted)

    def add_volume(self, name, kind):
        self.spec["volumes"][name] = {"type": kind, "mount": mount_point(name)}

    def add_hook(self, op, click):
        self.spec.setdefault("hooks", {})[op] = self.console.hook(click)

    def approved(self):
        """The flags that approve whatever needs it now."""
        digest = self.plan(status=None)["digest"]
        return ["--approve", digest] if digest else []

    def try_once(self, *arguments):
        """An apply that waits for nothing, however it ends."""
        return self.apply(*arguments, status=None, timeout="0")

    def resolve(self):
        return self.run("resolve", "--cluster", self.name)

    def assert_converged(self):
        writes = self.api.writes()
        super().assert_converged()
        assert self.api.writes() == writes

    def tear_down(self):
        self.stop_background()
        self.api.stop()
        self.console.stop()
        if self.slurm:
            self.slurm.tear_down()
        mistakes = self.api.mistakes + self.console.mistakes
        assert not mistakes, mistakes
        for path in self.state_dir.rglob("*"):
            if path.is_file():
                assert_no_secret(path.read_bytes(), path)


def assert_no_secret(content, where):
    assert API_KEY.encode() not in content and TOKEN.encode() not in content, where
