"""What a release stored in tests/released/, set up for today's program."""

import contextlib
import getpass
import hashlib
import json
import socket
import sqlite3

from fakes.tir import Record
from support.paths import TOP
from support.service import Service
from support.tir import Tenant

RELEASES = TOP / "tests/released"
# A stored origin is known by its address. There is nothing at this one.
REPOSITORY = "file:///nonexistent/clusters.git"
OUR_NAME, RECORDED_NAME = f"{getpass.getuser()}@{socket.gethostname()}", "ops@desk"


def replace_in_dump(dump, old, new):
    """Keeps true the digests of the specs that it changes."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(dump)
        specs = database.execute("SELECT spec FROM clusters UNION SELECT spec FROM wanted")
        for (spec,) in specs.fetchall():
            texts = (spec or "", (spec or "").replace(old, new))
            dump = dump.replace(*(hashlib.sha256(text.encode()).hexdigest() for text in texts))
    return dump.replace(old, new)


def dump_of(cluster):
    """Its state.db, without the names of this machine and its folders."""
    with contextlib.closing(sqlite3.connect(cluster.state_dir / "state.db")) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        dump = "\n".join([*database.iterdump(), f"PRAGMA user_version = {version};\n"])
    dump = replace_in_dump(dump, str(cluster.folder), "/home/ops")
    return replace_in_dump(dump, OUR_NAME, RECORDED_NAME)


class Upgraded(Tenant):
    """A release's state folder and specs, and the stand-in as that release left it."""

    def __init__(self, folder, release):
        super().__init__(folder)
        self.release = release
        self.stored = json.loads(self.read("stored.json"))
        del self.env["E2E_AUTH_TOKEN"]  # the specs have it, sealed
        self.tir.keys = {int(pk): key for pk, key in self.stored["tirKeys"].items()}
        self.tir.clusters = {each["id"]: Record(**each) for each in self.stored["tirClusters"]}
        for name, text in self.stored["files"].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch(0o600)
            (folder / name).write_text(text)
        dump = (release / "state.sql").read_text()
        with contextlib.closing(sqlite3.connect(self.state_dir / "state.db")) as database:
            database.executescript(replace_in_dump(dump, "@ENDPOINT@", self.api.endpoint))

    def read(self, name):
        return (self.release / name).read_text().replace("@ENDPOINT@", self.api.endpoint)

    def choose(self, name):
        """Makes that cluster's spec the only one."""
        (self.repo / "specs" / f"{self.name}.yaml").unlink(missing_ok=True)
        self.name, self.spec = name, self.stored["specs"][name]

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format=json", **options).stdout)

    @contextlib.contextmanager
    def service(self, *flags):
        service = Service(self, *flags, repo=REPOSITORY, interval="1h")
        try:
            yield service.wait_listening()
        finally:
            service.stop()


def shown(site):
    site.choose("llama")
    return {"status": site.json("status"), "history": site.json("history", "--limit=0")}
