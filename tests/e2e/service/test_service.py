"""The service's loop: following git, healing, and what one cluster's trouble may not do."""

import contextlib
import datetime
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time

import pytest
import yaml

from fakes.tir import IMAGES, Tir
from fakes.tir_http import Api, Pause, before
from support.git import commit, git
from support.plans import holds
from support.processes import children, wait_gone
from support.require import require, require_programs, require_sqlite
from support.service import TOKEN
from support.wait import wait_until


def passes(service):
    text, name = service.request("/metrics")[1], "sconverge_passes_total"
    return sum(float(x.split()[-1]) for x in text.splitlines() if x.startswith(name))


def wait_passes(service, count=3):
    goal = passes(service) + count
    service.wait(lambda: passes(service) >= goal, "more passes end")


def add_spec(tenant, name, **keys):
    path = tenant.repo / "specs" / f"{name}.yaml"
    path.write_text(yaml.safe_dump({**tenant.spec, "name": name, **keys}))
    return path


def test_it_heals_to_the_last_good_revision_whatever_git_does(cluster, serve):
    cluster.spec["workers"] = 1
    main = cluster.spec["partitions"]["main"]
    main["maxTime"] = "1:00:00"
    good = commit(cluster)
    service = serve(cluster)
    service.wait_converged(good)
    said = service.log()
    wait_passes(service)
    assert service.log() == said

    def drift_is_undone():
        cluster.exec("scontrol", "update", "PartitionName=main", "MaxTime=5")
        service.wait(lambda: cluster.partitions()["main"]["MaxTime"] == "01:00:00", "it heals")

    (cluster.repo / "specs/lab.yaml").write_text("apiVersion: sconverge/v1\nname: [")
    commit(cluster, write=False)
    status = service.wait_status(lambda x: x["problem"], "it sees the broken spec")
    assert "specs/lab.yaml:" in status["problem"] and f"keeping to {good[:12]}" in status["problem"]
    drift_is_undone()

    # Git is down, and the service has only its state folder to start from.
    service.stop()
    away = cluster.repo.rename(cluster.folder / "away")
    cluster.repo.mkdir()
    service = serve(cluster, repo=cluster.repo)
    service.wait_log("cannot fetch .*last good revision")
    drift_is_undone()
    assert "cannot fetch" in service.get("/api/v1/status")["service"]["problem"]
    away.rename(cluster.repo)

    main["maxTime"] = "2:00:00"
    service.wait_converged(commit(cluster, "--amend"))
    assert "was force-pushed" in service.log() and service.status()["problem"] is None
    assert cluster.partitions()["main"]["MaxTime"] == "02:00:00"

    cluster.spec["policy"] = {"selfHeal": False}
    service.wait_converged(commit(cluster))
    cluster.scontrol("update PartitionName=main MaxTime=5")
    status = service.wait_held("paused")
    assert status["drifted"] and "selfHeal" in status["steps"][0]["hold"]["detail"]
    assert cluster.partitions()["main"]["MaxTime"] == "00:05:00"

    git(cluster, "rm", "specs/lab.yaml")
    commit(cluster, write=False)
    service.wait_status(lambda x: "has no spec for it" in (x["problem"] or ""), "it is an orphan")
    assert cluster.reach(1) == ["workers-0"]


def test_a_fix_that_is_captured_during_a_pause_is_kept_and_so_is_a_held_commit(cluster, serve):
    cluster.spec.update(workers=1, image={"version": "v1"})
    service = serve(cluster, interval="1h")
    service.wait_converged()
    service.stop()
    cluster.spec.update(image={"version": "v2"}, policy={"windows": [{"date": "2099-01-01"}]})
    commit(cluster)
    service = serve(cluster, interval="1h")
    service.wait_held("window")

    cluster.run("pause", "--reason=a deadline")
    cluster.scontrol("update PartitionName=main MaxTime=5")
    said = cluster.run("capture", write=False, status=1).stdout
    assert "yet to be applied" in said and "note:" not in said, said
    assert yaml.safe_load((cluster.repo / "specs/lab.yaml").read_text())["image"]["version"] == "v2"
    fix = commit(cluster, write=False)

    cluster.run("unpause", write=False)
    service.wait_status(lambda x: x["revision"] == fix and x["status"] == "held", "it has the fix")
    assert not [x for x in cluster.history() if "MaxTime" in x["summary"]]
    assert cluster.partitions()["main"]["MaxTime"] == "00:05:00"


def test_what_a_check_refused_is_tried_again_only_when_someone_asks(cluster, serve):
    cluster.spec["workers"] = 1
    service = serve(cluster)
    service.wait_converged()
    mended = cluster.shared / "mended"
    cluster.spec["scripts"] = {"prolog": f"#!/bin/sh\ntest -e {mended}\n"}
    revision = commit(cluster)
    status = service.wait_status(lambda x: "resolve" in "".join(x["notes"]), "it is refused")
    assert status["status"] == "failed" and "prolog" in "".join(status["errors"]).lower()
    [refusal] = status["resolvable"]
    assert refusal["kind"] == "refusal"

    service.stop()
    mended.touch()
    service = serve(cluster)
    wait_passes(service, 2)
    assert service.status()["status"] == "failed" and "Prolog=" not in cluster.conf.read_text()
    again = {"cluster": cluster.name, "steps": [refusal["target"]]}
    assert service.request("/api/v1/resolve", again, TOKEN)[0] == 200
    service.wait_converged(revision)
    # A page that still shows the refusal resolves nothing else with it.
    assert "no refused change waits" in str(service.request("/api/v1/resolve", again, TOKEN)[1])


def test_a_revert_during_a_drain_releases_the_nodes(cluster, serve):
    # Without selfHeal, the way back must not be taken for drift.
    cluster.spec.update(workers=1, image={"version": "v1"}, policy={"selfHeal": False})
    hook = cluster.hook("image")
    service = serve(cluster, interval="2s")
    service.wait_converged()
    job = cluster.submit().wait_running()
    cluster.spec["image"]["version"] = "v2"
    commit(cluster)
    service.wait_held("jobs")
    service.wait(cluster.drained, "the node drains")
    git(cluster, "revert", "--no-edit", "HEAD")
    service.wait_converged(git(cluster, "rev-parse", "HEAD"))
    assert cluster.drained() == [] and hook.calls() == []
    job.finish()


@pytest.mark.long
def test_a_held_change_starts_when_its_window_opens_across_a_clock_change(tenant, serve):
    require_programs("zic")
    tenant.create()
    # A zone of our own, whose clocks go from 02:00 to 03:00 at the next full minute.
    change = (int(time.time()) + 63) // 60 * 60
    offset = (2 * 3600 - change + 43200) % 86400 - 43200
    utc = datetime.datetime.fromtimestamp(change, datetime.timezone.utc)
    rules = (f"Zone Test/Spring 0:00:00 - STD 1990\n{clock(offset)} - STD {utc:%Y %b %d %T}u\n"
             f"{clock(offset + 3600)} - DST\n")
    zones = tenant.folder / "zones"
    zic = shutil.which("zic", path=os.environ["PATH"] + ":/usr/sbin")
    subprocess.run([zic, "-d", zones, "-"], input=rules, text=True, check=True)
    tenant.env["TZDIR"] = str(zones)
    window = {"from": "02:30", "to": "04:00", "timeZone": "Test/Spring"}
    tenant.spec["policy"] = {"windows": [window]}
    tenant.spec["image"]["version"] = IMAGES[3]
    tenant.run("approve", tenant.plan()["digest"])
    service = serve(tenant, interval="24h")
    service.wait(lambda: tenant.tir.only().image == 3, "the image changes")
    started = datetime.datetime.fromisoformat(tenant.history()[-1]["started"])
    assert started >= utc


def clock(seconds):
    return f"{'-' if seconds < 0 else ''}{datetime.timedelta(seconds=abs(seconds))}"


def test_a_hung_provider_a_crashing_pass_and_a_broken_spec_delay_no_other(tenant, serve):
    with contextlib.ExitStack() as stack:
        hangs, flags = {}, []
        for name in ("hung", "crashing"):
            api = Api(Tir())
            stack.callback(api.stop)
            hangs[name] = api.inject("list", Pause("never"), times=None)
            flags += ["--allow-endpoint", api.endpoint]
            add_spec(tenant, name, provider={**tenant.spec["provider"], "endpoint": api.endpoint})
        add_spec(tenant, "broken", workers="many")
        service = serve(tenant, "--concurrency=4", *flags, env={"SCONVERGE_HTTP_TIMEOUT": "10m"})
        service.wait(lambda: all(x.reached.is_set() for x in hangs.values()), "two passes hang")
        service.wait_converged()
        assert service.status("broken")["status"] == "failed"
        assert "specs/broken.yaml:" in service.status("broken")["problem"]

        holder = (tenant.state_dir / "locks/crashing").read_text()
        os.kill(int(holder.split("(process ")[1].split(")")[0]), signal.SIGKILL)
        crashed = service.wait_status(lambda x: x["errors"], "the crash shows", "crashing")
        assert "its pass crashed (Killed)" in crashed["errors"][0]

        tenant.spec["workers"] = 3
        service.wait_converged(commit(tenant))
        assert tenant.tir.only().nodes == 3 and not hangs["hung"].over.is_set()
        for pause in hangs.values():
            pause.go.set()


def test_a_killed_or_failed_pass_is_tried_again_without_a_new_commit(tenant, serve):
    tenant.create()
    hang = tenant.api.inject("get", Pause("never"), times=None)
    service = serve(tenant, "--pass-timeout=3s")
    service.wait(hang.reached.is_set, "it hangs")
    service.wait_log("llama.*did not end within .* and was killed")
    tenant.api.inject("get", before(401, "Invalid credentials"), times=None)
    service.wait_status(lambda x: "401" in "".join(x["errors"]), "it fails")
    tenant.api.faults.clear()
    service.wait_converged()


def test_sigkill_and_a_damaged_mirror_lose_no_history_and_repeat_nothing(tenant, serve):
    service = serve(tenant)
    service.wait_converged()
    history = tenant.history()
    paid = tenant.api.inject("scale_cluster", Pause("first"))
    tenant.spec["workers"] = 4
    commit(tenant)
    service.wait(paid.reached.is_set, "the scale is sent")
    workers = children(service.process.pid)
    os.killpg(service.process.pid, signal.SIGKILL)
    service.process.wait()
    for pid in workers:
        wait_gone(pid)
    paid.let_go()
    for path in (tenant.state_dir / "mirrors").glob("*.git/objects/**/*"):
        if path.is_file():
            path.chmod(0o600)
            path.write_bytes(b"rubbish")

    service = serve(tenant)
    service.wait_log("has been rebuilt")
    service.wait_converged(git(tenant, "rev-parse", "HEAD"))
    assert tenant.tir.only().nodes == 4 and tenant.api.writes().count("scale_cluster") == 1
    assert tenant.history()[:-1] == history and tenant.history()[-1]["result"] == "done"


def test_a_full_disk_loses_no_history_and_repeats_nothing(tenant, serve):
    require(os.geteuid() == 0, "mounting a small disk needs root")
    require_sqlite()
    tenant.state_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", tenant.state_dir], check=True)
    try:
        service = serve(tenant)
        service.wait_converged()
        history = tenant.history()
        paid = tenant.api.inject("scale_cluster", Pause("first"))
        tenant.spec["workers"] = 4
        head = commit(tenant)
        service.wait(paid.reached.is_set, "the scale is sent")
        filler = tenant.state_dir / "filler"
        with open(filler, "wb", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(b"x" * 4096)
        paid.let_go()
        status = service.wait_status(lambda x: x["errors"], "the full disk shows")
        assert "full" in status["errors"][0] or "No space" in status["errors"][0]
        filler.unlink()
        service.wait_converged(head)
        assert tenant.tir.only().nodes == 4 and tenant.api.writes().count("scale_cluster") == 1
        assert tenant.history()[:-1] == history
        service.stop()
    finally:
        subprocess.run(["umount", "--lazy", tenant.state_dir], check=True)


def test_grants_and_the_floor_hold_until_the_configuration_is_reloaded(tenant, serve):
    tenant.spec["policy"] = {"approval": "never"}
    config = tenant.folder / "serve.yaml"
    config.write_text("allow-provider: [ssh]\n")
    service = serve(tenant, "--config", config, interval="24h", grants=False)

    def reload(text):
        config.write_text(text)
        service.process.send_signal(signal.SIGHUP)

    def wait_refused(fix):
        service.wait_status(lambda x: fix in "".join(x["errors"]), f"it asks for {fix}")

    wait_refused("--allow-provider tir")
    reload("allow-provider: tir\n")
    wait_refused("--allow-endpoint")
    # A spec that was refused is not one that a later command may go by.
    tenant.run("resolve", "--cluster=llama", cwd=tenant.shared, status=1)
    assert tenant.api.requests == []
    reload("allow-provider: tir\nintervall: 1s\n")
    service.wait_log(r'old configuration stays: .*serve.yaml:2: .*did you mean "--interval"')

    granted = f"allow-endpoint: {tenant.api.endpoint}\nmin-approval: none\n"
    reload(granted)
    status = service.wait_held("approval")
    assert tenant.api.writes() == []
    tenant.run("pause", "--reason", "an incident")
    tenant.run("approve", status["digest"])
    assert set(holds(service.wait_held("paused")).values()) == {"paused"}
    assert tenant.api.writes() == []
    tenant.run("unpause")
    service.wait_converged()


def test_selectors_split_a_fleet_and_old_history_goes(tenant, serve):
    tenant.create()
    tenant.sql("UPDATE events SET started = 1000, ended = 1001")
    tenant.spec["labels"] = {"team": "a"}
    add_spec(tenant, "other", labels={"team": "b"})
    first = serve(tenant, "--selector", "team=a", "--retention=30d")
    first.wait_converged(git(tenant, "rev-parse", "HEAD"))
    assert tenant.history() == [] and first.status("other") == {} and tenant.api.writes() == []
    second = serve(tenant, "--selector", "team=b", "--retention=30d")
    second.wait_converged(name="other")
    assert second.status("llama") == {} and [x["cluster"] for x in tenant.history()] == ["other"]


def test_two_branches_share_a_state_folder_and_keep_their_own_specs(tenant, serve):
    tenant.create()
    live = commit(tenant)
    git(tenant, "checkout", "-b", "staging")
    tenant.spec["workers"] = 3
    add_spec(tenant, "trial")
    staged = commit(tenant)
    production = serve(tenant, "--branch=main", "--cluster=llama")
    production.wait_converged(live)
    staging = serve(tenant, "--branch=staging", "--cluster=trial")
    staging.wait_converged(staged, name="trial")
    assert production.status()["appliedRevision"] == live
    wait_passes(production)
    assert "scale_cluster" not in tenant.api.writes()


def test_a_reload_moves_the_service_to_another_repository_selector_and_port(tenant, serve):
    tenant.create()
    first = commit(tenant)
    moved = tenant.folder / "moved"
    git(tenant, "clone", "-q", ".", str(moved))
    config = tenant.folder / "serve.yaml"
    config.write_text(f"repo: {tenant.repo}\nlisten: 127.0.0.1:0\n")
    (tenant.folder / "tokens").touch(0o600)
    (tenant.folder / "tokens").write_bytes(f"\ufeffops {TOKEN} # as Notepad saves it\r\n".encode())
    service = serve(tenant, config=config)
    service.wait_converged(first)
    assert service.request("/api/v1/unpause", {}, TOKEN)[0] == 200

    def reload(text):
        config.write_text(text)
        service.process.send_signal(signal.SIGHUP)

    reload("repo: [\n")
    service.wait_log("old configuration stays: .*serve.yaml")
    wait_passes(service)

    reload(f"repo: {tenant.folder}/mistyped\nlisten: localhost:0\n")
    service.url = service.wait_log(r"reloaded the configuration; serving at (\S+)")[1]
    service.wait_log("cannot fetch .*mistyped")
    assert service.request("/readyz")[0] == 503

    reload(f"repo: {moved}\nlisten: localhost:0\n")
    service.wait_converged(first)
    service.wait(lambda: service.request("/readyz")[0] == 200, "it is ready")
    reload(f"repo: {moved}\nlisten: localhost:0\nselector: team=none\n")
    service.wait_log("no valid spec that --cluster and --selector match")
    assert service.status() == {}


def test_systemd_hears_of_each_state_and_sigterm_lets_a_request_end(tenant, serve):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"sconverge-test-{os.getpid()}"
        systemd.bind("\0" + name)
        systemd.settimeout(120)

        def hear(notice):
            wait_until(lambda: systemd.recv(100).decode() == notice, notice)

        creating = tenant.api.inject("create", Pause("first"))
        service = serve(tenant, env={"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "3000000"})
        hear("READY=1")
        hear("WATCHDOG=1")
        hear("WATCHDOG=1")
        wait_until(lambda: systemd.recv(100) and creating.reached.is_set(), "the request is sent")
        service.process.terminate()
        hear("STOPPING=1")
        assert service.request("/readyz")[0] == 503
        creating.let_go()
        assert service.process.wait(120) == 0
    (event,) = tenant.history()
    assert event["result"] in ("running", "done") and len(tenant.tir.created) == 1


def test_a_newer_state_folder_is_refused_and_left_as_it_is(tenant):
    require_sqlite()
    tenant.create()
    path = tenant.state_dir / "state.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    content = path.read_bytes()
    done = tenant.run("serve", "--repo", tenant.repo, "--listen=127.0.0.1:0", status=1)
    assert "format 99" in done.stderr and path.read_bytes() == content
