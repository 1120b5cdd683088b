"""`drain`, `resume` and `restart` are stored requests, and a command that waits blocks nothing."""

import json
import signal

import pytest

from fakes.forges import Chat
from fakes.tir_http import before
from support.bookings import ways
from support.git import commit
from support.hooks import Gate
from support.processes import read_until, said
from support.requests import ask, requests, status_of
from support.service import TOKEN, chat_flags, secret_file
from support.ssh import COMMANDS


def one_line(text):
    return " ".join(text.split())


def restarts(cluster):
    return [(x["summary"], x["actor"]) for x in cluster.history() if x["ops"] == ["restart"]]


@pytest.mark.long
def test_a_user_is_removed_and_a_node_drained_while_a_reboot_waits(sites, serve):
    site = sites(workers=2).boot_running()
    asked = site.shared / "asked"
    site.spec["provider"]["commands"] = {**COMMANDS, "reboot": f"touch {asked}"}
    site.spec["users"] = {"mei": {"uid": 3001}}
    site.adopt()
    job = site.submit("-w", "w1").wait_running()
    service = serve(site)
    server = ["--server", service.url, "--token-file", secret_file(site.folder, "token", TOKEN)]

    def wait_status(condition, what):
        """The service listens in the site's network, where only commands run."""
        return service.wait(lambda: condition(x := status_of(site, *server)) and x, what)

    service.wait_log("converged")
    reboot = site.start("restart", "--nodes=w1", "--reboot", "--timeout=2d")
    read_until(reboot, "waits for 1 job")
    (request,) = wait_status(lambda x: x["status"] == "held", "it shows")["requests"]
    assert (request["kind"], request["nodes"], request["state"]) == ("reboot", ["w1"], "open")
    assert [x["id"] for x in request["plan"]["steps"][0]["jobs"]] == [str(job.id)]
    shown = one_line(site.run("status", *server).stdout)
    assert "has request 1: reboot w1" in shown and "withdraw 1`" in shown
    assert "0 of 1 node" in shown

    del site.spec["users"]
    revision = commit(site)
    wait_status(lambda x: x["appliedRevision"] == revision, "the commit is made")
    assert site.hosts["login"].sh("getent shadow mei").split(":")[7] == "1"
    done = site.run("drain", "--nodes=w2", "--reason=fire", *server)
    assert "w2 drained and empty" in done.stdout
    assert site.nodes()["w2"] == ("IDLE+DRAIN", "fire")
    assert [x["actor"] for x in site.history() if x["summary"] == "drain w2: fire"] == ["ops"]
    site.run("resume", "--nodes=w2", *server)
    assert site.hosts["w2"].sh("getent shadow mei").split(":")[7] == "1"

    assert reboot.poll() is None
    reboot.send_signal(signal.SIGTERM)
    read_until(reboot, "To withdraw it, run `sconverge withdraw 1`")
    assert reboot.wait() == -signal.SIGTERM and list(ways(site)) == ["w1"]

    assert "has no node w9" in said(site.run("drain", "--nodes=w9", *server, status=1))

    assert "is withdrawn" in site.run("withdraw", "1", *server).stdout
    assert ways(site) == {} and not asked.exists()
    job.finish()
    status = wait_status(lambda x: x["status"] == "converged", "it has converged")
    assert [x["state"] for x in status["requests"]] == ["failed"]

    # A run with another state folder is no more held up, and is not undone.
    service.stop()
    job = site.submit("-w", "w1").wait_running()
    other = f"--state-dir={site.folder}/other-state"
    site.spec["provider"]["commands"]["reboot"] = "echo no BMC >&2; exit 1"
    reboot = site.start("restart", "--nodes=w1", "--reboot", "--timeout=2d")
    read_until(reboot, "waits for 1 job")
    assert "waits to restart w1" in one_line(site.apply(other).stdout)
    reboot.kill()
    reboot.wait()
    assert list(ways(site)) == ["w1"]
    assert json.loads(site.run("history", other, "--format=json").stdout)["events"] == []

    # The failure of a request is not that of the spec.
    job.finish()
    site.apply()
    assert "no BMC" in requests(site)[-1]["error"] and ways(site) == {}

    job = site.submit("-w", "w1").wait_running()
    site.spec.update(image={"version": "v2"}, hooks={"image": "true"})
    site.spec["users"] = {"mei": {"uid": 3001}}
    waiting = site.start("apply", "--yes", "--timeout=2d")
    read_until(waiting, "waits for 1 job")
    del site.spec["users"]
    site.apply_held(other)
    assert waiting.wait(120) == 1 and "a different spec" in one_line(waiting.stdout.read())
    assert site.hosts["login"].sh("getent shadow mei").split(":")[7] == "1"


@pytest.mark.long
def test_requests_share_the_budget_with_a_rollout_and_restart_a_node_once(cluster):
    cluster.spec.update(image={"version": "v1"},
                        policy={"rollout": "drain", "maxUnavailable": 1, "canary": 0})
    hook = cluster.hook("image")
    cluster.apply()
    jobs = [cluster.submit("-w", f"workers-{i}").wait_running() for i in range(3)]
    first = ask(cluster, "restart", "--nodes=workers-[0-1]", "--reboot")
    again = ask(cluster, "restart", "--nodes=workers-[0-1]", "--reboot")
    second = ask(cluster, "restart", "--nodes=workers-[1-2]", "--reboot")
    assert (again["id"], again["by"], second["id"]) == (first["id"], first["by"], first["id"] + 1)
    assert cluster.drained() == ["workers-0"] and status_of(cluster)["status"] == "held"

    # The spec has converged, so `apply` neither waits for the requests nor lifts their drain.
    assert "request 1 of" in cluster.apply().stdout and cluster.plan()["steps"] == []
    cluster.spec["image"]["version"] = "v2"
    cluster.apply_held()
    assert cluster.drained() == ["workers-0"]

    cluster.run("pause", "--reason=storage")
    jobs[0].finish()
    cluster.apply_held()
    assert restarts(cluster) == []
    assert requests(cluster)[0]["plan"]["steps"][0]["hold"]["reason"] == "paused"
    cluster.run("unpause")

    cluster.spec["workers"] = 2
    for job in jobs[1:]:
        job.finish()
    cluster.apply()
    assert restarts(cluster) == [(f"restart workers-{i}: reboot", first["by"]) for i in (0, 1)]
    assert hook.calls() == ["workers-0 v2", "workers-1 v2"]
    drains = [x["summary"] for x in cluster.history() if x["ops"] == ["drain"]]
    assert len([x for x in drains if "scale" not in x]) == 2, drains
    assert requests(cluster) == [] and status_of(cluster)["status"] == "converged"

    # Of a drain and a resume the later counts, and `withdraw` needs no spec.
    job = cluster.submit("-N2").wait_running()
    drain = ask(cluster, "drain", "--nodes=ALL", "--reason=fan")
    cluster.run("resume", "--nodes=workers-0")
    cluster.apply()
    assert cluster.drained() == ["workers-1"] and requests(cluster)[0]["nodes"] == ["workers-1"]
    done = cluster.run("withdraw", drain["id"], "--format=json", cwd=cluster.shared)
    assert json.loads(done.stdout)["request"]["state"] == "withdrawn" and cluster.drained() == []
    assert "already ended" in said(cluster.run("withdraw", first["id"], status=1))

    # The restart outlives its command, and the next pass sees that it has been made.
    starting, starts = Gate(cluster, "slurmd"), cluster.shared / "starts"
    cluster.wrap("slurmd", f'case $1 in -D) echo >>{starts}; {starting.line} ;; esac\n'
                           'exec $real "$@"')
    run = cluster.start("restart", "--nodes=workers-0")
    starting.wait_reached()
    run.kill()
    run.wait()
    starting.let_go()
    cluster.apply()
    assert requests(cluster) == [] and starts.read_text() == "\n"
    job.finish()


def test_the_api_takes_only_well_formed_requests_with_a_token(tenant, serve):
    service = serve(tenant)
    service.wait_converged()
    body = {"cluster": tenant.name, "kind": "restart-all", "cancelJobs": True}
    status, text = service.request("/api/v1/request", body, TOKEN)
    assert status == 201 and json.loads(text)["request"]["by"] == "ops"
    service.wait(lambda: service.get("/api/v1/requests?id=1")["request"]["state"] == "done", "done")
    assert tenant.api.writes().count("restart_cluster") == 1

    for path, body, status in [
        ("withdraw", {"id": 9}, 404), ("withdraw", {"id": 1}, 409), ("withdraw", {"id": "1"}, 400),
        ("request", {"cluster": "other", "kind": "drain", "nodes": "w1"}, 404),
        ("request", {"cluster": tenant.name, "kind": "drain", "node": "w1"}, 400),
        ("request", {"cluster": tenant.name, "kind": "restart-all", "nodes": "w1"}, 400),
        ("request", {"cluster": tenant.name, "kind": "halt", "nodes": "w1"}, 400),
    ]:
        assert service.request(f"/api/v1/{path}", body, TOKEN)[0] == status, body
        assert service.request(f"/api/v1/{path}", body)[0] == 401
    assert [service.request(f"/api/v1/requests{x}")[0] for x in ("", "?id=9")] == [400, 404]


def test_a_failed_restart_is_told_once_and_fails_no_commit(tenant, serve):
    with Chat() as chat:
        service = serve(tenant, *chat_flags(tenant, chat))
        service.wait_converged()
        tenant.api.inject("restart_cluster", before(400), times=None)
        body = {"cluster": tenant.name, "kind": "restart-all", "cancelJobs": True}
        for count in (1, 2):
            service.request("/api/v1/request", body, TOKEN)
            service.wait(lambda: len(chat.lines("as `ops` had asked")) == count, "it is told")
        service.wait_converged()
        assert not chat.lines("has failed")
