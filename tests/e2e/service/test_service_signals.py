"""What the service tells others: metrics, logs, commit statuses and a chat."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from fakes.forges import TOKEN, Chat, GitHub, GitLab
from fakes.tir_http import Pause
from support.git import commit, git
from support.gitea import gitea_fixture  # noqa: F401
from support.paths import SCONVERGE, TOP
from support.require import require_programs
from support.service import chat_flags, secret_file
from support.ssh_keys import new_key
from support.tls import make_certificate

EXAMPLES = TOP / "examples"
PAGE = "https://sconverge.example"


@pytest.fixture
def chat():
    with Chat() as server:
        yield server


def forge_flags(cluster, name, api_url, project, token=TOKEN):
    return ["--forge", name, "--api-url", api_url, "--project", project, "--public-url", PAGE,
            "--forge-token-file", secret_file(cluster.folder, "forge-token", token)]


def wait_state(service, forge, revision, state, text=""):
    def reached():
        latest = forge.statuses_of(revision)[-1:]
        return [x for x in latest if x["state"] == state and text in x["description"]]

    return service.wait(reached, f"{revision} is {state} with {text!r}")[0]


def wait_told(service, chat, text, times=1):
    service.wait(lambda: len(chat.lines(text)) >= times, f"the chat is told {text!r}")
    return chat.lines(text)[-1]


def promtool(*words, **options):
    require_programs("promtool")
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(service):
    """Each sample by its name and labels, without the prefix."""
    status, text = service.request("/metrics")
    assert status == 200
    return {name: float(value) for name, value in re.findall(r"(?m)^sconverge_(.*) (\S+)$", text)}


def wait_passes(service, count):
    goal = scrape(service)["passes_total"] + count
    service.wait(lambda: scrape(service)["passes_total"] >= goal, f"{count} more passes end")


@pytest.mark.long
def test_a_merged_pull_request_converges_the_cluster_and_turns_green(cluster, gitea, serve):
    token = gitea.add_user("ops")
    project = gitea.api("POST", "user/repos", token, name="clusters", private=True)["full_name"]
    url = f"http://ops:{token}@{gitea.url.partition('//')[2]}/{project}.git"

    def api(method, path, **body):
        return gitea.api(method, f"repos/{project}/{path}", token, **body)

    def wait_green(revision):
        def green():
            return [x for x in api("GET", f"statuses/{revision}") if x["status"] == "success"]

        return service.wait(green, f"{revision} is green")

    cluster.spec["workers"] = 1
    first = commit(cluster)
    git(cluster, "push", url, "main")
    service = serve(cluster, *forge_flags(cluster, "gitea", gitea.api_url, project, token),
                    "--webhook-secret-file", secret_file(cluster.folder, "hook", TOKEN),
                    "--branch=main", repo=url, interval="24h")
    wait_green(first)
    job = cluster.submit().wait_running()
    api("POST", "hooks", type="gitea", active=True, events=["push"],
        config={"url": service.url + "/webhook", "content_type": "json", "secret": TOKEN})

    cluster.spec["partitions"]["debug"] = {"nodes": "ALL", "maxTime": "30:00"}
    proposed = commit(cluster)
    git(cluster, "push", url, "HEAD:refs/heads/debug")
    pull = api("POST", "pulls", head="debug", base="main", title="Add a debug partition")
    merged = gitea.merge(token, pull)

    (status,) = wait_green(merged)
    assert (status["context"], status["target_url"]) == ("sconverge", PAGE)
    assert cluster.partitions()["debug"]["MaxTime"] == "00:30:00"
    event = cluster.history()[-1]
    assert (event["revision"], event["headRevision"]) == (proposed, merged)
    metrics = scrape(service)
    assert metrics["webhooks_total"] >= 1 and metrics["refused_webhooks_total"] == 0
    assert sum(n for name, n in metrics.items() if name.startswith("cluster_nodes{")) == 1

    del cluster.spec["partitions"]["main"]
    git(cluster, "pull", "--ff-only", url, "main")
    last = commit(cluster)
    git(cluster, "push", url, "main")
    waits = "Waits for jobs: lab"
    service.wait(lambda: waits in [x["description"] for x in api("GET", f"statuses/{last}")], waits)
    assert scrape(service)['cluster_awaited_jobs{cluster="lab"}'] == 1
    job.finish()
    wait_green(last)
    assert token not in service.log()


def test_each_change_of_state_is_told_once_on_both_channels(tenant, chat, serve):
    with GitHub() as forge:
        flags = [*chat_flags(tenant, chat),
                 *forge_flags(tenant, "github", forge.url, "lab/clusters")]
        tenant.spec["plan"]["billing"] = "1-month"
        first = commit(tenant)
        service = serve(tenant, *flags)
        approve = re.search(r"`sconverge (approve \w+)`", wait_told(service, chat, "approval"))[1]
        status = wait_state(service, forge, first, "pending", "Waits for approval: llama")
        assert (status["context"], status["target_url"]) == ("sconverge", PAGE)
        metrics = scrape(service)
        assert metrics['cluster_status{cluster="llama",status="held"}'] == 1
        assert metrics['cluster_status{cluster="llama",status="converged"}'] == 0
        assert metrics['cluster_held_steps{cluster="llama",reason="approval"}'] >= 1

        # A restart repeats nothing, and still closes what the last service left pending.
        service.stop()
        (tenant.repo / "README").touch()
        second = commit(tenant)
        service = serve(tenant, *flags)
        wait_state(service, forge, first, "error", f"Superseded by {second[:12]}")
        wait_state(service, forge, second, "pending", "approval")

        chat.writable = False
        tenant.run(*approve.split())
        wait_state(service, forge, second, "success", "1 cluster converged")
        service.wait_log("cannot notify: the webhook answered with 503")
        chat.writable = True
        wait_told(service, chat, f"`llama` has converged at {second[:12]}")
        assert scrape(service)['cluster_hourly_cost{cluster="llama",currency="INR"}'] > 0

        forge.writable = False
        tenant.spec["<!channel> @here `https://x.example`"] = 1
        broken = commit(tenant)
        told = wait_told(service, chat, "`llama` does not follow git")
        assert "&lt;!channel&gt; @\u200bhere 'https:\u200b//x.example'" in told
        service.wait_log("cannot set a commit status: GitHub answered .* 403")
        forge.writable = True
        wait_state(service, forge, broken, "failure", "llama: its spec is invalid")
        assert scrape(service)['cluster_spec_invalid{cluster="llama"}'] == 1

        tenant.spec.popitem()
        mended = commit(tenant)
        wait_told(service, chat, "`llama` has a valid spec again")
        wait_state(service, forge, mended, "success")

        (tenant.repo / ".git").rename(tenant.repo / "away")
        wait_told(service, chat, "Git cannot be fetched")
        service.wait(lambda: scrape(service)["fetch_failing"], "the failed fetch has ended")
        metrics = scrape(service)
        assert metrics["fetch_failing"] and not metrics['cluster_spec_invalid{cluster="llama"}']
        (tenant.repo / "away").rename(tenant.repo / ".git")
        wait_told(service, chat, "Git is followed again")

        wait_passes(service, 2)
        service.stop()
        assert len(chat.lines("`") + chat.lines("Git is followed")) == 6, chat.messages
        assert [x["state"] for x in forge.statuses_of(mended)].count("success") == 1
        assert [x["state"] for x in forge.statuses_of(second)][-1] == "success"
        assert TOKEN not in service.log()


def test_drift_a_pause_a_long_wait_and_a_failure_are_told(tenant, chat, serve):
    tenant.spec["policy"] = {"selfHeal": False}
    record = tenant.create()
    with GitHub() as forge:
        first = commit(tenant)
        service = serve(tenant, *chat_flags(tenant, chat),
                        *forge_flags(tenant, "github", forge.url, "lab/clusters"))
        wait_state(service, forge, first, "success")
        wait_told(service, chat, "has converged")

        record.nodes = 1
        assert "1 -&gt; 2" in wait_told(service, chat, "`llama` has drifted")
        tenant.run("pause", "--cluster=llama", "--reason=An incident")
        assert "An incident" in wait_told(service, chat, "`llama` is paused by")
        metrics = scrape(service)
        for name in "drifted", "paused":
            assert metrics[f'cluster_{name}{{cluster="llama"}}'] == 1
        assert metrics['cluster_status{cluster="llama",status="paused"}'] == 1
        record.nodes = 2
        tenant.run("unpause", "--cluster=llama")
        wait_told(service, chat, "is no longer paused")
        wait_told(service, chat, "has converged", times=2)
        assert forge.statuses_of(first)[-1]["state"] == "success"

        tenant.tir.free_nodes = 0
        tenant.spec["workers"] = 3
        wait_state(service, forge, commit(tenant), "pending", "Waits for the provider")
        assert not chat.lines("the provider")
        long_ago = "UPDATE announced SET state = '1' WHERE topic LIKE '% busy llama'"
        assert len(tenant.sql(f"{long_ago} RETURNING 1")) == 1
        service.process.send_signal(signal.SIGHUP)
        wait_told(service, chat, "`llama` waits for the provider")

        tenant.spec["image"]["version"] = "v9"
        wait_state(service, forge, commit(tenant), "failure", "llama failed: ")
        assert "v9" in wait_told(service, chat, "`llama` has failed")

        # The commit that mends it is not to blame while its pass is under way.
        slow = tenant.api.inject("get", Pause("first"), times=None)
        git(tenant, "checkout", first, "--", "specs")
        mending = commit(tenant, write=False)
        service.wait(lambda: forge.statuses_of(mending), "the commit has a status")
        tenant.api.faults.clear()
        slow.go.set()
        wait_state(service, forge, mending, "success")
        assert "failure" not in [x["state"] for x in forge.statuses_of(mending)]


@pytest.mark.long
def test_a_bad_rollout_stays_failed_and_within_its_budget_while_it_is_retried(cluster, chat, serve):
    cluster.spec.update(workers=2, image={"version": "v1"},
                        policy={"maxUnavailable": 1, "drainDeadline": "1s"})
    mended = cluster.shared / "mended"
    hook = cluster.hook("image", f"[ -e {mended} ] || {{ echo no driver; exit 1; }}")
    service = serve(cluster, *chat_flags(cluster, chat))
    service.wait_converged()
    wait_told(service, chat, "has converged")
    job = cluster.submit("-w", "workers-1").wait_running()
    cluster.spec["image"]["version"] = "v2"
    commit(cluster)
    wait_told(service, chat, "has failed")

    def retry_outlasts_a_pass():
        running = hook.folder / "workers-0"
        was_running = running.exists()
        wait_passes(service, 1)
        return was_running and running.exists()

    hook.hold()
    service.wait(retry_outlasts_a_pass, "the hook runs again")
    assert cluster.drained() == ["workers-0"] and set(hook.calls()) == {"workers-0 v2"}
    assert "no driver" in "".join(service.status()["errors"])
    assert scrape(service)['cluster_status{cluster="lab",status="failed"}'] == 1

    mended.touch()
    hook.let_go()
    wait_told(service, chat, "is stalled past its drain deadline")
    assert scrape(service)['cluster_status{cluster="lab",status="stalled"}'] == 1
    job.finish()
    wait_told(service, chat, "has converged", times=2)
    assert len(chat.lines("has failed")) == 1


def test_an_instance_answers_only_for_its_clusters_and_its_message_is_capped(tenant, chat, serve):
    tenant.spec["labels"] = {"env": "prod"}
    tenant.create()

    def add_invalid(name, env):
        spec = {**tenant.spec, "name": name, "labels": {"env": env}, "workers": "many", "plan": 1}
        (tenant.repo / f"specs/{name}.yaml").write_text(yaml.safe_dump(spec))

    with GitLab() as forge:
        add_invalid("theirs", "dev")
        base = {"apiVersion": "sconverge/v1", "kind": "Template", "wrkers": 1}
        (tenant.repo / "specs/z-base.yaml").write_text(yaml.safe_dump(base))
        heir = {**tenant.spec, "name": "heir", "labels": {"env": "dev"}, "extends": "z-base.yaml"}
        (tenant.repo / "specs/heir.yaml").write_text(yaml.safe_dump(heir))
        first = commit(tenant)
        service = serve(tenant, "--selector=env=prod", *chat_flags(tenant, chat),
                        *forge_flags(tenant, "gitlab", forge.url + "/api/v4", "42"))
        assert wait_state(service, forge, first, "success")["name"] == "sconverge/env=prod"
        assert "(specs/z-base.yaml:" in tenant.run("status", "--cluster=heir", status=None).stdout
        wait_told(service, chat, "has converged")

        (tenant.repo / "specs/whose.yaml").write_text("apiVersion: sconverge/v1\nkind: [\n")
        wait_state(service, forge, commit(tenant), "failed", "specs/whose.yaml")
        wait_told(service, chat, "has an invalid file: `specs/whose.yaml")

        (tenant.repo / "specs/whose.yaml").unlink()
        for number in range(20):
            add_invalid(f"ours-{number}", "prod")
        wait_state(service, forge, commit(tenant), "failed", "ours-0: its spec is invalid")
        wait_told(service, chat, "And 6 more, 5 of them trouble")
        assert len(chat.lines("does not follow git")) == 15 and not chat.lines("theirs")


def test_gitlab_shows_each_new_reason_to_wait_over_a_private_authority(tenant, serve):
    make_certificate(tenant.folder, "forge")
    certificate = tenant.folder / "cert.pem"
    tenant.spec["plan"]["billing"] = "1-month"
    revision = commit(tenant)
    with GitLab().use_tls(certificate, tenant.folder / "key.pem") as forge:
        service = serve(tenant, "--ca-file", certificate,
                        *forge_flags(tenant, "gitlab", forge.url + "/api/v4", "42"))
        wait_state(service, forge, revision, "pending", "Waits for approval")
        tenant.run("pause", "--reason=An incident")
        wait_state(service, forge, revision, "pending", "the end of a pause")


def test_rate_limits_are_waited_out_and_an_emoji_is_no_obstacle(tenant, chat, serve):
    tenant.create()
    (tenant.repo / "specs/\U0001F680.yaml").write_text("apiVersion: sconverge/v1\nkind: [\n")
    revision = commit(tenant)
    with GitHub() as forge:
        forge.limit = chat.limit = 3
        service = serve(tenant, *chat_flags(tenant, chat),
                        *forge_flags(tenant, "github", forge.url, "lab/clusters"))
        wait_state(service, forge, revision, "failure", "specs/?.yaml")
        wait_told(service, chat, "has an invalid file")
        assert forge.too_early == chat.too_early == 0


def test_a_refused_commit_is_red(tenant, chat, serve):
    signers = secret_file(tenant.folder, "signers", f"ops {new_key(tenant.folder, 'signer')}")
    with GitHub() as forge:
        unsigned = commit(tenant)
        service = serve(tenant, "--allowed-signers", signers, *chat_flags(tenant, chat),
                        *forge_flags(tenant, "github", forge.url, "lab/clusters"))
        wait_state(service, forge, unsigned, "failure", "sign")
        wait_told(service, chat, f"Commit {unsigned[:12]} is refused")
        assert scrape(service)["commit_refused"] == 1


def test_metrics_and_json_logs_are_well_formed_and_documented(tenant, serve):
    tenant.create()
    revision = commit(tenant)
    service = serve(tenant, "--log-format=json")
    service.wait_log('"converged"')
    text = service.request("/metrics")[1]
    promtool("check", "metrics", input=text)
    names = set(re.findall(r"(?m)^# TYPE (\w+)", text))
    page = (TOP / "docs/guide/monitoring.md").read_text()
    assert names == set(re.findall(r"sconverge_\w+", page))
    assert names >= set(re.findall(r"sconverge_\w+", (EXAMPLES / "alerts.yml").read_text()))
    assert scrape(service)[f'revision_info{{revision="{revision}"}}'] == 1

    tenant.spec['"' * 5000] = 1
    commit(tenant)
    service.wait_log("its spec is invalid")
    tenant.sql("UPDATE sconverge_format SET version = 99" if tenant.postgres
               else "PRAGMA user_version = 99")
    metrics = scrape(service)
    assert metrics["state_readable"] == 0 and metrics["passes_total"] > 0
    service.stop()
    lines = service.log().splitlines()
    assert max(len(line.encode()) for line in lines) < 4096
    events = [json.loads(line) for line in lines]
    assert any(x["message"].endswith('"...') for x in events)
    converged = next(x for x in events if x["message"] == "converged")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", converged.pop("time"))
    assert converged == {"level": "info", "cluster": "llama", "revision": revision,
                         "message": "converged"}


def test_text_logs_have_a_time_unless_the_journal_adds_one(tenant, serve):
    tenant.create()
    revision = commit(tenant)
    log = serve(tenant, env={"JOURNAL_STREAM": "1:1"})
    log.wait_log(rf"(?m)^[\dT:-]+Z llama: converged revision={revision[:12]}$")
    log.stop()
    # The shell looks at the stream that the service is about to get.
    tenant.prefix = ["sh", "-c", 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"', "-"]
    journal = serve(tenant, repo=tenant.folder / "nowhere")
    tenant.prefix = []
    journal.wait_log(r"(?m)^<3>sconverge: error: ")
    assert journal.log().startswith("<6>sconverge: ")


@pytest.mark.parametrize("flags, secret, says", [
    ("--forge=gitea --project=a/b", "", "need all of"),
    ("--forge=github --project=a/b --forge-token-file=secret", TOKEN, "needs --api-url"),
    ("--forge=gitea --api-url=http://127.0.0.1:1 --project=a/b --forge-token-file=secret",
     f"token {TOKEN}", "must hold one word"),
    ("--notify-url-file=secret", TOKEN, "must be a URL"),
    ("--notify-url-file=./missing", "", "--notify-url-file: cannot read"),
])
def test_unusable_settings_stop_the_service_at_its_start(tenant, flags, secret, says):
    secret_file(tenant.repo, "secret", secret)
    done = tenant.run("serve", "--repo=.", "--listen=127.0.0.1:0", *flags.split(), status=None)
    assert done.returncode in (1, 2) and says in done.stderr and TOKEN not in done.stderr


def test_the_example_configuration_is_accepted(tenant, chat, serve):
    """Its hosts and files are replaced with the test's; its keys and other values are not."""
    config = yaml.safe_load((EXAMPLES / "serve.yaml").read_text())
    files = {"allowed-signers": f"ops {tenant.key}", "tokens": f"ops {TOKEN * 2}",
             "webhook-secret-file": TOKEN, "forge-token-file": TOKEN, "notify-url-file": chat.hook}
    ours = {"repo": str(tenant.repo), "state-dir": str(tenant.state_dir), "api-url": chat.url,
            "listen": "127.0.0.1:0",
            **{key: str(secret_file(tenant.shared, key, text)) for key, text in files.items()}}
    assert set(ours) <= set(config)
    (tenant.folder / "serve.yaml").write_text(yaml.safe_dump({**config, **ours}))
    service = serve(tenant, "--config", tenant.folder / "serve.yaml")
    wait_told(service, chat, "is refused")


def test_the_example_alerts_fire_as_they_should():
    promtool("check", "rules", EXAMPLES / "alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_example_unit_is_valid(tmp_path):
    require_programs("systemd-analyze")
    text = (EXAMPLES / "sconverge.service").read_text()
    unit = tmp_path / "sconverge.service"
    unit.write_text(text.replace("/usr/local/bin/sconverge", os.path.abspath(SCONVERGE)))
    # A key that it does not know is only a warning.
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
