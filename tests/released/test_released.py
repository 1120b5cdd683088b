"""What each release promised and stored still holds. record.py writes a release's folder."""

import contextlib
import hashlib
import json
import re
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "e2e"))

from service import TOKEN, Service  # noqa: E402
from tir_standin import Record  # noqa: E402
from tir_standin_site import Tenant  # noqa: E402

# A stored origin is known by its address. There is nothing at this one.
REPOSITORY = "file:///nonexistent/clusters.git"


def replace_in_dump(dump, old, new):
    """Keeps true the digests of the specs that it changes."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(dump)
        specs = database.execute("SELECT spec FROM clusters UNION SELECT spec FROM wanted")
        for (spec,) in specs.fetchall():
            texts = (spec or "", (spec or "").replace(old, new))
            dump = dump.replace(*(hashlib.sha256(text.encode()).hexdigest() for text in texts))
    return dump.replace(old, new)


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
    def service(self):
        service = Service(self, repo=REPOSITORY, interval="1h")
        try:
            yield service.wait_listening()
        finally:
            service.stop()


@pytest.fixture(params=sorted(path.parent.name for path in HERE.glob("*/state.sql")))
def site(request, tmp_path):
    made = Upgraded(tmp_path, HERE / request.param)
    yield made
    shutil.rmtree(made.state_dir / "local")  # or it would be destroyed, though it never ran
    made.tear_down()


# The interface, as a set of (owner, name)

def command_names(site):
    listing = site.run("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\w+) ", listing, re.MULTILINE):
        flags = site.run(command, "--help").stdout.partition("Flags:")[2]
        for short, flag, value in re.findall(r"^  (?:(-\w), )?(--[\w-]+) (\S*)", flags, re.M):
            choices = [f"{flag}={each}" for each in value.split("|") if "|" in value]
            yield from ((f"command {command}", name) for name in [short, flag, *choices] if name)


def schema_names(schema, path=""):
    """Each key, and each choice as KEY=VALUE, by the path of its map."""
    parent, _, key = path.rpartition(".")
    yield from ((parent, f"{key}={value}") for value in schema.get("enum", []) if value)
    for key, part in schema.get("properties", {}).items():
        if part.get("type") != "null":
            yield path, key
            yield from schema_names(part, f"{path}.{key}")
    yield from ((path, key) for key in schema.get("propertyNames", {}).get("enum", []))
    for part in [*schema.get("anyOf", []), *schema.get("allOf", []), schema.get("items")]:
        yield from schema_names(part, path) if part else []
    if isinstance(schema.get("additionalProperties"), dict):
        yield from schema_names(schema["additionalProperties"], f"{path}.*")


def spec_names(site):
    """A provider's own part of the schema adds its settings, and makes null the keys it lacks."""
    schema = json.loads(site.run("schema").stdout)
    common = set(schema_names(schema))
    yield from ((f"spec {path or '.'}", name) for path, name in common)
    parts = {each["if"]["properties"]["provider"]["properties"]["type"]["pattern"]: each["then"]
             for each in schema["allOf"] if "provider" in each["if"]["properties"]}
    for provider in schema["properties"]["provider"]["properties"]["type"]["anyOf"][0]["enum"]:
        (own,) = [part for pattern, part in parts.items() if re.match(pattern, provider)]
        yield from ((f"spec of {provider} .", key) for key in schema["properties"]
                    if own["properties"].get(key, {}).get("type") != "null")
        yield from ((f"spec of {provider} {path}", name)
                    for path, name in set(schema_names(own)) - common)


def field_names(owner, value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from field_names(owner, item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{owner} {path or '.'}", key
            yield from field_names(owner, item, f"{path}.{key}")


def json_names(site):
    for name in "plan", "diagnostics":
        schema = json.loads(site.run("schema", name).stdout)
        yield from ((f"json {name} {path or '.'}", key) for path, key in schema_names(schema))
    for command in "doctor", "render":
        yield from field_names(f"json {command}", site.json(command))


def route_names(site):
    with site.service() as service:
        service.wait(lambda: service.request("/readyz")[0] == 200, "it is ready")
        yield from field_names("json service", service.get("/api/v1/status")["service"])
        metrics = service.request("/metrics")[1]
        yield from (("metrics", name) for name in re.findall(r"^# TYPE (\S+)", metrics, re.M))
        for path, body in [
            ("/", None), ("/healthz", None), ("/webhook", {}),
            ("/api/v1/status?cluster=llama&selector=team=a&brief=1", None),
            ("/api/v1/history?cluster=llama&selector=team=a&limit=1", None),
            ("/api/v1/approve", {"digest": "0" * 16}),
            ("/api/v1/resolve", {"cluster": "none", "steps": ["KillWait"]}),
            ("/api/v1/pause", {"clusters": ["llama"], "reason": "why"}),
            ("/api/v1/unpause", {"clusters": ["llama"]}),
        ]:
            status, text = service.request(path, body, TOKEN)
            owner = f"route {path.partition('?')[0]}"
            yield owner, str(status)
            yield from ((owner, key) for key in (json.loads(text) if text[:1] == "{" else []))


def exit_statuses(site):
    for line in "validate", "validate --strict", "plan --check", "apply --yes", "plan --none":
        done = site.run(*line.split(), status=None)
        yield f"exit of {line}", str(done.returncode)


def interface(site):
    site.choose("vicuna")
    parts = command_names, spec_names, json_names, exit_statuses, route_names
    return {pair for part in parts for pair in part(site)}


def test_no_name_has_left_the_interface(site):
    entries = re.findall(r"^(\S.*):((?:.*\n )*.*)", site.read("interface.txt"), re.MULTILINE)
    released = {(owner, name) for owner, names in entries for name in names.split()}
    assert released and sorted(released - interface(site)) == []


# The state folder

def shown(site):
    site.choose("llama")
    return {"status": site.json("status"), "history": site.json("history", "--limit=0")}


def without_new_keys(value, released):
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: without_new_keys(value[key], released[key]) for key in released.keys() & value}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(without_new_keys, value, released))
    return value


def test_status_and_history_show_all_that_they_did(site):
    released = json.loads(site.read("shown.json"))
    assert without_new_keys(shown(site), released) == released


def test_what_tir_cannot_show_is_still_remembered(site):
    site.choose("llama")
    site.assert_converged()
    assert site.api.writes() == []


def test_the_applied_policy_still_judges_a_looser_one(site):
    site.choose("llama")
    site.spec.update(workers=3, policy={"approval": "never"})
    (step,) = site.apply_held()["steps"]
    assert step["hold"]["reason"] == "approval"


def test_a_purchase_with_no_reply_is_not_sent_again(site):
    site.choose("alpaca")
    (step,) = site.apply_held()["steps"]
    assert step["hold"]["reason"] == "manual"
    site.tir.catch_up()
    site.apply()
    assert site.api.writes() == [] and site.tir.only("alpaca").nodes == 4


def test_a_pause_holds_and_an_approval_counts(site):
    site.choose("vicuna")
    assert site.apply_held()["pausedBy"] == "pause" and site.api.writes() == []
    site.run("unpause", "--cluster=vicuna")
    site.apply()
    assert site.api.writes() == ["update_image"]


def test_a_service_without_git_keeps_to_its_stored_specs_and_knows_drift(site):
    site.choose("llama")
    site.tir.only().nodes = 1
    with site.service() as service:
        status = service.wait_held("paused")
    assert status["pausedBy"] == "policy.selfHeal" and site.api.writes() == []


def test_marks_on_hosts_still_say_what_is_ours(site):
    """No daemon runs, so the marks are all that there is to see."""
    def changes():
        """But for those to the daemons and to this test's own slurm.conf."""
        return sorted((step["op"], step["target"], step["after"]) for step in site.plan()["steps"]
                      if step["op"] not in ("restart", "partition", "reconfigure")
                      or step["target"] == "note.txt")

    site.choose("lab")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        (site.state_dir / "local/lab/etc/slurm.conf").write_text(
            "ClusterName=lab\nSlurmctldHost=localhost(127.0.0.1)\n"
            f"SlurmctldPort={unanswered.getsockname()[1]}\nNodeName=workers-[0-1]\n")
        assert changes() == []
        for key in "volumes", "sshKeys", "files":
            del site.spec[key]
        site.spec["image"] = {"version": "v2"}
        assert changes() == [("image-update", "workers-[0-1]", "v2"),
                             ("reconfigure", "note.txt", None), ("ssh-keys", "login", None),
                             ("unmount", "scratch", None)]
