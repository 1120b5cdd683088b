"""Commands and instances on PostgreSQL. test_failover.py has them under random faults."""

import itertools
import json
import pathlib
import re
import shutil
import signal
import subprocess

import pytest
import yaml

from fakes.forges import Chat
from fakes.tir_http import Pause
from support.gcp import Project
from support.git import commit
from support.hooks import Gate
from support.instances import Instance
from support.paths import SCONVERGE
from support.postgres import PASSWORD, PSQL, Database
from support.processes import said
from support.service import TOKEN, chat_flags, secret_file
from support.wait import wait_until

SECRET = "the-secret-of-the-webhook"
WRITE_LOCK = "pg_advisory_xact_lock(8314611865584759399)"


@pytest.fixture
def instances(database, stack):
    def start(name, cluster, *flags, **options):
        instance = Instance(name, cluster, database, *flags, **options)
        stack.callback(instance.tear_down)
        return instance.start()

    return start


def machine(cluster, name):
    return f"--state-dir={cluster.folder}/machine-{name}"


def test_postgres_takes_every_query_in_the_program(tenant, database):
    """Also those that no test runs there. Left out are templates, and those of `move-state`."""
    def prepare(query):
        numbers = itertools.count(1)
        query = re.sub(r"\?(\d*)", lambda found: f"${found[1] or next(numbers)}", query.decode())
        return f"PREPARE query AS {query}; DEALLOCATE query;"

    tenant.apply("--database", database.url())
    found = re.findall(rb"\0((?:SELECT|INSERT|REPLACE|UPDATE|DELETE|WITH) [^\0]+)",
                       pathlib.Path(SCONVERGE).read_bytes())
    queries = [x for x in found if not re.search(rb"%s|sqlite_master|pragma_table_info", x)]
    assert len(queries) > 50
    database.sql("\n".join(map(prepare, queries)))


def test_the_password_reaches_no_output_and_no_child(tenant, database):
    url = database.url()
    tenant.env.pop("SCONVERGE_DATABASE", None)
    for bad in url.replace(database.name, "nobody", 1), url + "/none", url + "&x=1", f"a{url}":
        done = tenant.run("status", "--database", bad, status=None)
        assert done.returncode in (1, 2) and "database" in done.stderr
        assert PASSWORD not in said(done)

    tenant.env.update(SCONVERGE_DATABASE=url, PGPASSWORD=PASSWORD)
    tenant.create()
    gate = Gate(tenant, "hook")
    tenant.spec["hooks"] = {"reconfigure": f"#!/bin/sh\nenv >{tenant.shared}/env\n{gate.line}\n"}
    tenant.spec["slurmConf"] = {"KillWait": 61}
    process = tenant.start("apply", "--yes", f"--database={url}")
    gate.wait_reached()
    proc = pathlib.Path(f"/proc/{process.pid}")
    for path in proc / "cmdline", proc / "environ", tenant.shared / "env":
        assert PASSWORD not in path.read_text()
    assert f"(process {process.pid})" in database.sql("SELECT holder FROM leases")[0][0]
    gate.let_go()
    assert PASSWORD not in process.communicate(timeout=240)[0] and process.returncode == 0

    # A forgotten --database starts no second state.
    del tenant.env["SCONVERGE_DATABASE"]
    assert "is kept in PostgreSQL" in said(tenant.apply(status=1))


def test_a_wrong_database_or_user_changes_nothing(tenant, database):
    tenant.env["SCONVERGE_DATABASE"] = database.url()
    tenant.create()
    tenant.spec["workers"] = 3
    tenant.api.requests.clear()

    other = Database(database.folder)
    assert "is empty, but" in said(tenant.apply("--database", other.url(), status=1))
    other.sql("CREATE TABLE events (of_another_program text)")
    assert "an empty database of its own" in said(
        tenant.apply("--database", other.url(), machine(tenant, "b"), status=1))
    unmoved = tenant.folder / "unmoved"
    unmoved.mkdir()
    (unmoved / "state.db").touch()
    assert "sconverge move-state" in said(tenant.apply("--state-dir", unmoved, status=1))

    database.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {other.name}")
    reader = "--database=" + database.url().replace(database.name, other.name, 1)
    assert "as the user who owns the database" in said(tenant.apply(reader, status=1))
    database.sql(f"ALTER ROLE {other.name} SET default_transaction_read_only = on")
    assert "a user who may write" in tenant.run("pause", "--reason=x", reader, status=1).stderr
    for command in "status", "history", "plan":
        assert tenant.name in tenant.run(command, reader, machine(tenant, "reader")).stdout

    database.sql("UPDATE sconverge_format SET version = 99")
    assert "upgrade sconverge" in said(tenant.apply(status=1))
    assert tenant.api.writes() == []


def test_the_server_stops_amid_a_purchase(tenant, database, instances):
    tenant.env["SCONVERGE_DATABASE"] = database.url()
    tenant.create()
    tenant.spec["workers"] = 3
    purchase = tenant.api.inject("scale_cluster", Pause("last"))
    service = instances("a", tenant, interval="1h").service
    assert purchase.reached.wait(120)
    database.control_server("stop")
    try:
        purchase.let_go()
        service.wait(lambda: service.request("/readyz")[0] == 503, "it is not ready")
        assert service.request("/api/v1/status")[0] >= 500
        tenant.spec["workers"] = 4
        revision = commit(tenant)
    finally:
        database.control_server("restart")
    service.wait(lambda: service.request("/readyz")[0] == 200, "it is ready again")
    service.wait_converged(revision)
    assert tenant.api.writes().count("scale_cluster") == 2 and tenant.tir.only().nodes == 4


def test_a_frozen_writer_is_killed_and_its_records_go_with_the_cluster(tenant, database):
    tenant.env["SCONVERGE_DATABASE"] = database.url()
    tenant.with_sight().create()
    tenant.spec["slurmReservations"] = {"course": {
        "startTime": "2035-01-01T09:00", "duration": "1:00:00", "nodes": "ALL", "users": ["root"]}}
    tenant.apply()
    tenant.spec["workers"] = 3
    purchase = tenant.api.inject("scale_cluster", Pause("last"))
    frozen = tenant.start("apply", "--yes")
    assert purchase.reached.wait(120)
    frozen.send_signal(signal.SIGSTOP)
    assert frozen.wait(120) == -signal.SIGKILL

    # Only the first machine's folder says that the reservation is ours.
    elsewhere = machine(tenant, "b")
    del tenant.spec["slurmReservations"]
    wait_until(lambda: "is unknown" in said(tenant.try_once(elsewhere)), "the lease has run out")
    purchase.let_go()
    (plan,) = json.loads(tenant.run("plan", "--format=json", elsewhere).stdout)["clusters"]
    tenant.apply(elsewhere, *(["--approve", plan["digest"]] if plan["digest"] else []))
    assert tenant.api.writes() == ["scale_cluster"] and tenant.tir.only().nodes == 3
    assert "course" not in tenant.slurm.scontrol("show reservation")
    tenant.assert_converged()


def test_a_client_lost_amid_a_statement_does_not_keep_the_write_lock(tenant, database, instances):
    service = instances("a", tenant).service
    service.wait_converged()
    # COPY leaves the server waiting for the rest of a statement, as a lost machine would.
    command = [PSQL, "-XqAt", database.url(), "-cBEGIN", f"-cSELECT {WRITE_LOCK}",
               "-cCOPY pauses FROM STDIN"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lost:
        lost.stdout.readline()
        tenant.spec["workers"] = 3
        service.wait_converged(commit(tenant))
    assert lost.returncode != 0 and tenant.tir.only().nodes == 3


def test_an_instance_keeps_its_place_over_a_reload(tenant, database, instances):
    service = instances("a", tenant).service
    service.wait_converged()
    service.process.send_signal(signal.SIGHUP)
    service.wait_log("reloaded the configuration")
    renewals = set()

    def has_renewed():
        renewals.add(str(database.sql("SELECT expires FROM instances")))
        return len(renewals) > 3

    service.wait(has_renewed, "it renews its lease")
    assert "error" not in service.log()


@pytest.mark.long
def test_any_instance_serves_the_whole_fleet(tenant, instances):
    names = [f"cloud{number}" for number in range(12)]

    def commit_all(workers):
        tenant.spec["workers"] = workers
        for name in names:
            text = yaml.safe_dump({**tenant.spec, "name": name})
            (tenant.repo / f"specs/{name}.yaml").write_text(text)
        return commit(tenant)

    def wait_all(instance, revision):
        for name in *names, tenant.name:
            instance.service.wait_status(
                lambda x: (x["status"], x["appliedRevision"]) == ("converged", revision),
                f"{name} converges", name)

    tenant.tir.free_nodes = 100
    first = commit_all(1)
    with Chat() as chat:
        flags = [*chat_flags(tenant, chat), "--webhook-secret-file",
                 secret_file(tenant.folder, "secret", SECRET)]
        a = instances("a", tenant, *flags, interval="1h")
        wait_all(a, first)
        b = instances("b", tenant, *flags, interval="1h")
        for instance in a, b:
            instance.wait_among(2)
        assert a.service.request("/api/v1/pause", {"reason": "An audit"}, TOKEN)[0] == 200
        second = commit_all(2)
        assert b.service.request("/webhook", b"{}", headers={"X-Gitlab-Token": SECRET})[0] == 202
        for name in names:
            b.service.wait_held("paused", name)
        tenant.run("unpause", "--database", a.link.url, machine(tenant, "laptop"))
        wait_all(a, second)
        assert tenant.api.writes().count("create") == len(names) + 1
        assert tenant.api.writes().count("scale_cluster") == len(names) + 1

        # Git fails for one of them, whose mirror cannot be written.
        shutil.rmtree(b.state_dir / "mirrors")
        (b.state_dir / "mirrors").touch()
        third = commit_all(3)
        assert a.service.request("/webhook", b"{}", headers={"X-Gitlab-Token": SECRET})[0] == 202
        wait_all(b, third)
        b.service.wait(lambda: "\nsconverge_own_clusters 0\n" in b.service.request("/metrics")[1],
                       "it gives up its share")
        assert b.service.get("/api/v1/history?limit=1")["events"][0]["revision"] == third

        b.cut()
        b.service.wait(lambda: b.service.request("/readyz")[0] == 503, "it is not ready")
        b.heal()
        b.service.wait(lambda: b.service.request("/readyz")[0] == 200, "it is ready again")
        wait_until(lambda: chat.lines("no longer paused"), "the chat hears of the unpause")
        for instance in a, b:
            instance.service.stop()
    told = chat.lines("")
    assert len(chat.lines("no longer paused")) == len(set(chat.lines("no longer paused"))), told


def test_a_hook_stays_with_its_machine_and_is_unknown_without_it(tenant, database, instances):
    tenant.env["SCONVERGE_DATABASE"] = database.url()
    tenant.create()
    gate = Gate(tenant, "hook")
    calls = tenant.shared / "calls"
    tenant.spec["hooks"] = {"reconfigure": f"#!/bin/sh\necho >>{calls}\n{gate.line}\n"}
    tenant.spec["slurmConf"] = {"KillWait": 61}
    revision = commit(tenant)
    a = instances("a", tenant, "--allow-local-hooks")
    gate.wait_reached()
    wait_until(lambda: "is running on" in said(tenant.apply(status=1, timeout="0")),
               "another machine is refused")

    a.service.stop()
    b = instances("b", tenant, "--allow-local-hooks")
    (step,) = b.service.wait_held("manual")["steps"]
    assert "is unknown" in step["hold"]["detail"] and "machine-a" in step["hold"]["detail"]
    gate.let_go()
    a.start()
    b.service.wait_status(lambda x: x["appliedRevision"] == revision, "it converges")
    assert calls.read_text() == "\n" and tenant.history()[-1]["result"] == "done"


def test_a_machine_without_terraforms_state_file_buys_nothing(tmp_path, database, stack):
    project = Project(tmp_path / "gcp")
    stack.callback(project.tear_down)
    project.env["SCONVERGE_DATABASE"] = database.url()
    project.apply()
    project.apply(machine(project, "b"))
    # The stand-in keeps a bucket as a folder, so to Terraform its state is a local file.
    (project.cloud / "states").rename(project.cloud / "on-another-machine")
    assert "which this machine lacks" in said(project.apply(machine(project, "b"), status=1))
    assert len((project.cloud / "applies").read_text().split()) == 1


def test_a_local_cluster_stays_with_its_machine(cluster, database, instances):
    cluster.env["SCONVERGE_DATABASE"] = database.url()
    cluster.spec["workers"] = 1
    cluster.apply()
    for command in ["plan"], ["apply", "--yes"]:
        refusal = said(cluster.run(*command, machine(cluster, "b"), status=1))
        assert "is a local cluster on" in refusal and str(cluster.state_dir) in refusal
    b = instances("b", cluster)
    b.service.wait_status(lambda x: "no instance is running" in "".join(x["errors"]), "it fails")

    cluster.spec["partitions"]["main"]["maxTime"] = "1:00:00"
    revision = commit(cluster)
    home = instances("home", cluster, env={"SCONVERGE_STATE_DIR": str(cluster.state_dir)})
    home.service.wait_converged(revision)
    assert not (b.state_dir / "local").exists()
    for instance in b, home:
        instance.service.stop()
    cluster.run("destroy", "--cluster=lab", "--yes")
    assert database.sql("SELECT * FROM homes") == []
