"""A TIR cluster as its user has it, and the real Slurm that stands behind its login node."""

from fakes.slinky import Slinky
from fakes.tir import API_KEY, H100, PROJECT, REGION, TOKEN, V2, Tir
from fakes.tir_http import Api, Console
from support.cluster import Cluster
from support.ssh_keys import new_key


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
        self.tir.slurm = machinery = Slinky(self.folder / "platform", self.tir, self.key)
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
            self.tir.slurm.tear_down()
        mistakes = self.api.mistakes + self.console.mistakes
        assert not mistakes, mistakes
        for path in self.state_dir.rglob("*"):
            if path.is_file():
                assert_no_secret(path.read_bytes(), path)


def assert_no_secret(content, where):
    assert API_KEY.encode() not in content and TOKEN.encode() not in content, where
