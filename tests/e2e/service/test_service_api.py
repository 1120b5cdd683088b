"""The service's HTTP endpoint, and the commands that talk to it."""

import concurrent.futures
import hashlib
import hmac
import http.client
import json
import signal
import socket
import ssl
import subprocess
import urllib.parse

import pytest

from fakes.forges import GitLab
from fakes.tir_http import Pause
from support.git import commit
from support.require import require, require_programs
from support.service import TOKEN
from support.tls import make_certificate

VIEWER = "viewer-token-0123456789"
SECRET = "what-the-forge-knows"


def connect(service):
    return http.client.HTTPConnection(urllib.parse.urlsplit(service.url).netloc, timeout=120)


def refusal(answer, status):
    assert answer[0] == status, answer
    document = json.loads(answer[1])
    assert document["formatVersion"] == 1
    return document["error"]


def remote(service, *arguments, token=TOKEN, **options):
    """From a machine that has neither the specs nor the state folder."""
    cluster = service.cluster
    env = {**cluster.env, "SCONVERGE_STATE_DIR": str(cluster.folder / "none"),
           "SCONVERGE_TOKEN": token}
    return cluster.run(*arguments, "--server", service.url, env=env, cwd=cluster.shared,
                       write=False, **options)


def assert_same_either_way(service, *arguments):
    """A pass between the two would change the time of the last look, so it tries again."""
    def same():
        here = service.cluster.run(*arguments).stdout
        there = remote(service, *arguments).stdout
        return here == there.replace(f" --server {service.url}", "") and here

    return service.wait(same, f"{arguments} prints the same with --server")


def reload(service, then, what):
    service.process.send_signal(signal.SIGHUP)
    return service.wait(then, what)


def test_reads_and_the_page(tenant, serve):
    tenant.spec["labels"] = {"env": "prod"}
    revision = commit(tenant)
    service = serve(tenant, "--public-url=https://slurm.example/fleet", interval="1h")
    status = service.wait_converged(revision)
    assert (status["drifted"], status["paused"], status["problem"]) == (False, None, None)
    assert status["nodeCount"] == len(status["nodes"])
    assert service.request("/healthz") == (200, "ok\n")
    assert service.request("/readyz") == (200, "ready\n")

    brief = service.get("/api/v1/status?cluster=llama&selector=env%3Dprod&brief=1")
    about = brief["service"]
    assert "nodes" not in brief["clusters"][0] and about["fetched"].endswith("Z")
    assert (about["revision"], about["branch"], about["subject"]) == (revision, "main", "Change")
    assert (about["intervalSeconds"], about["errors"], about["paused"]) == (3600, [], None)
    assert service.get("/api/v1/history?cluster=&limit=")["events"] == tenant.history() != []
    for command in "status", "history":
        assert "llama" in assert_same_either_way(service, command)
        assert_same_either_way(service, command, "--format=json", "--selector=env=prod")
        assert "this service has llama" in remote(service, command, "--cluster=x", status=1).stderr

    # One connection serves them all.
    connection = connect(service)
    for path, kind in [("/", "text/html"), ("/page.css", "text/css"), ("/metrics", "text/plain"),
                       ("/page.js", "text/javascript"), ("/api/v1/status", "application/json")]:
        for method in "HEAD", "GET":
            connection.request(method, path)
            answer = connection.getresponse()
            assert answer.status == 200 and bool(answer.read()) == (method == "GET")
            assert answer.headers["Content-Type"].startswith(kind) and not answer.will_close
            assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'")
            assert answer.headers["X-Content-Type-Options"] == "nosniff"
    connection.close()

    for path, code, cause in [
        ("/api/v2/status", 404, "/api/v1/status"), ("/api/v1/pause", 405, "use POST"),
        ("/api/v1/status?clusters=llama", 400, "unknown parameter"),
        ("/api/v1/status?selector=env%3Ddev", 404, "no cluster matches"),
        ("/api/v1/history?limit=-1", 400, "whole number"),
        ("/api/v1/history?cluster=%FF", 404, "no cluster is named"),
        ("/api/v1/status?cluster=llama&cluster=lama", 404, 'no cluster is named "lama"'),
    ]:
        assert cause in refusal(service.request(path), code)

    for path in "/api/v1/status", "/api/v1/history", "/metrics":
        for headers, cause in [({"Host": "127.0.0.1.example"}, "Host header"),
                               ({"X-Forwarded-For": "192.0.2.1"}, "proxy")]:
            assert cause in refusal(service.request(path, headers=headers), 401)
            assert service.request(path, token=TOKEN, headers=headers)[0] == 200
    for headers in {"Host": "localhost:1"}, {"Host": "Slurm.example", "X-Real-IP": "192.0.2.1"}:
        assert service.request("/api/v1/status", headers=headers)[0] == 200

    # More than may run at once, while a client that never finishes its request has a connection.
    with socket.create_connection((connection.host, connection.port)) as x:
        x.sendall(b"GET /api/v1/status HTTP/1.1\r\nHo")
        with concurrent.futures.ThreadPoolExecutor(10) as pool:
            assert set(pool.map(lambda _: service.status()["name"], range(10))) == {"llama"}


def test_a_write_needs_a_token_and_a_sound_body(tenant, serve):
    tokens = tenant.folder / "tokens"
    tokens.write_text(f"# People\nops {TOKEN}\r\n\ndashboard\t{VIEWER} read-only\n")
    service = serve(tenant, interval="1h")
    service.wait_converged()
    before = tenant.history()
    for name in "approve", "resolve", "pause", "unpause":
        path = f"/api/v1/{name}"
        assert "needs a token" in refusal(service.request(path, {}), 401)
        assert "unknown" in refusal(service.request(path, {}, TOKEN[:-1]), 401)
        assert "dashboard is read-only" in refusal(service.request(path, {}, VIEWER), 403)
        # As from a browser, behind a proxy that adds the token of whoever has logged in.
        for headers in [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"},
                        {"Origin": "null", "Content-Type": "text/plain"}]:
            assert "another site" in refusal(service.request(path, {}, TOKEN, headers), 403)
    assert "$SCONVERGE_TOKEN" in remote(service, "unpause", token="", status=1).stderr
    assert "llama" in remote(service, "status", token=VIEWER).stdout

    for name, body, code, cause in [
        ("pause", b"{", 400, "JSON object"), ("unpause", b"", 400, "JSON object"),
        ("unpause?cluster=llama", {}, 400, "no query"),
        ("unpause", {"cluster": "llama"}, 400, 'unknown key "cluster"'),
        ("pause", {"reason": "x", "clusters": "llama"}, 400, "list of strings"),
        ("pause", {"reason": "x", "clusters": [1]}, 400, "list of strings"),
        ("pause", {"reason": " "}, 400, "needs a reason"),
        ("pause", {"reason": "x" * 501}, 400, "longer than"),
        ("pause", {"reason": "x", "clusters": ["../lama"]}, 404, "no cluster is named"),
        ("approve", {}, 400, 'needs "digest"'), ("approve", {"digest": 1}, 400, "a string"),
        ("approve", {"digest": "0" * 12}, 409, "waits for approval"),
        ("resolve", {"cluster": "llama"}, 409, "nothing waits to be resolved"),
    ]:
        assert cause in refusal(service.request(f"/api/v1/{name}", body, TOKEN), code)

    # Both are refused on their headers: no body ever comes.
    for authorization, code in ("", 401), (f"bearer {TOKEN}", 413):
        connection = connect(service)
        connection.request("POST", "/api/v1/pause", headers={
            "Authorization": authorization, "Content-Length": str(1 << 30)})
        assert connection.getresponse().status == code
        connection.close()
    assert tenant.history() == before

    tokens.write_text("ops too-short\n")
    reload(service, lambda: "tokens:1: a token has 16" in service.log(), "the file is refused")
    assert service.request("/api/v1/unpause", {}, TOKEN)[0] == 200
    tokens.write_text(f"dashboard {VIEWER}\n")
    reload(service, lambda: service.request("/api/v1/unpause", {}, TOKEN)[0] == 401, "it is gone")
    assert service.request("/api/v1/unpause", {}, VIEWER)[0] == 200
    assert TOKEN[:-1] not in service.log() and "too-short" not in service.log()


def test_pause_approve_and_resolve_are_recorded_and_heard_at_once(tenant, serve):
    tenant.spec["labels"] = {"env": "prod"}
    record = tenant.create()
    service = serve(tenant, "--min-approval=none", interval="1h")
    service.wait_converged()

    assert remote(service, "pause", "--reason=outage").stdout == "all clusters: paused (outage)\n"
    assert service.get("/api/v1/status")["service"]["paused"]["by"] == "ops"
    assert "by naming none" in remote(service, "unpause", "--cluster=llama", status=1).stderr
    assert "no cluster is named" in tenant.run("history", "--cluster=x", status=1).stderr
    assert tenant.run("unpause").stdout == "all clusters: unpaused\n"
    assert remote(service, "unpause").stdout == "Nothing was paused.\n"

    done = remote(service, "pause", "--reason=rack 4", "--selector=env=prod", "--format=json")
    assert json.loads(done.stdout)["events"][0]["id"] == max(x["id"] for x in tenant.history())
    tenant.spec.update(workers=3, slurmConf={"KillWait": 61})
    revision = commit(tenant)
    status = reload(service, lambda: (x := service.status())["steps"] and x, "it sees the commit")
    assert status["status"] == "paused" and status["paused"]["reason"] == "rack 4"
    tenant.run("pause", "--reason=outage")
    for said in "all clusters: unpaused\n", "":
        done = tenant.run("unpause")
        assert done.stdout == said and "still paused by ops (rack 4)" in done.stderr
    assert "llama: paused by ops since" in assert_same_either_way(service, "status")
    assert_same_either_way(service, "status", "--format=json")

    remote(service, "unpause", "--cluster=llama")
    digest = service.wait_held("approval")["digest"]
    assert f"--server {service.url} approve {digest}" in remote(service, "status").stdout
    assert record.nodes == 2
    assert "llama: approved" in remote(service, "approve", digest).stdout
    service.wait_status(lambda x: len(x["steps"]) == 1 and not x["unsettled"], "it has scaled")
    assert record.nodes == 3

    assert "no manual step" in remote(service, "resolve", "--step=Nothing", status=1).stdout
    remote(service, "resolve", "--cluster=llama", "--step=KillWait")
    service.wait_converged()
    by_ops = [x["ops"][0] for x in tenant.history() if x["actor"] == "ops"]
    assert next(x for x in tenant.history() if x["ops"] == ["resolve"])["revision"] == revision
    assert by_ops == ["pause", "pause", "unpause", "approve", "resolve"]
    assert "llama: pause by ops: rack 4" in service.log()


def test_status_tells_of_drift_and_of_a_broken_spec(tenant, serve):
    tenant.spec["policy"] = {"selfHeal": False}
    record = tenant.create()
    service = serve(tenant, interval="1h")
    service.wait_status(lambda x: x["appliedRevision"], "it has had a pass")
    tenant.tir.scale_down(1)
    tenant.spec["wrkers"] = 2
    commit(tenant)
    reload(service, lambda: (x := service.status())["problem"] and x["drifted"], "it sees both")
    assert service.status()["status"] == "failed" and service.status()["specInvalid"]
    assert record.nodes == 1
    assert service.status()["pausedBy"] == "policy.selfHeal"
    text = assert_same_either_way(service, "status")
    assert "llama: behind git: " in text and "llama: drifted from" in text
    assert "wrkers" in remote(service, "status").stderr


def test_a_pause_holds_apply_and_says_how_to_end_it(tenant):
    assert "--state-dir" in tenant.run("pause", "--reason=x", status=1).stderr
    record = tenant.create()
    assert "needs a reason" in tenant.run("pause", status=2).stderr
    assert "no cluster is named" in tenant.run("pause", "--reason=x", "--cluster=y",
                                               status=1).stderr
    tenant.run("pause", "--reason=outage", "--cluster=llama")
    tenant.spec["workers"] = 3
    assert "next: run `sconverge unpause`" in tenant.apply(status=3).stdout
    assert record.nodes == 2
    tenant.run("unpause", "--cluster=llama")
    tenant.apply()
    assert record.nodes == 3


def test_a_silent_cluster_holds_up_no_other_request(tenant, serve):
    tenant.create()
    service = serve(tenant, interval="1h")
    service.wait_converged()
    silence = Pause("never")
    for name in {x.name for x in tenant.api.requests if x.method == "GET"}:
        tenant.api.inject(name, silence, times=None)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(service.request, "/api/v1/resolve", {"cluster": "llama"}, TOKEN)
                   for _ in range(3)]
        assert silence.reached.wait(120)
        assert service.request("/api/v1/unpause", {}, TOKEN)[0] == 200
        assert service.status()["name"] == "llama"
        service.stop()
        assert all(x.exception() or x.result()[0] != 200 for x in waiting)


def test_only_a_proven_webhook_wakes_the_loop(tenant, serve):
    secret = tenant.folder / "secret"
    secret.write_text(SECRET + "\n")
    service = serve(tenant, "--webhook-secret-file", secret, interval="1h")
    service.wait_converged()
    body = json.dumps({"ref": "refs/heads/main", "padding": "x" * 200_000}).encode()
    good = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    bad = hmac.new(b"another", body, hashlib.sha256).hexdigest()

    def deliver(headers, body=body):
        return service.request("/webhook", body, headers=headers)

    for headers in {"X-Hub-Signature-256": f"sha256={bad}"}, {"X-Gitea-Signature": bad}:
        assert f"{next(iter(headers))} is wrong" in refusal(deliver(headers), 401)
    for headers, cause in [
        ({}, "missing"), ({"X-Gitea-Signature": "", "X-Hub-Signature-256": "sha256="}, "missing"),
        ({"X-Hub-Signature-256": good}, "malformed"),
        ({"X-Gitea-Signature": good[2:]}, "malformed"),
        ({"X-Gitlab-Token": SECRET[:-1]}, "X-Gitlab-Token is wrong"),
        (GitLab.sign("whsec_", b""), "starts with whsec_"),
    ] * 3:
        assert cause in refusal(deliver(headers, b""), 401)
    connection = connect(service)
    connection.request("POST", "/webhook", iter([body] * 11), {"X-Gitlab-Token": SECRET})
    assert connection.getresponse().status == 413
    connection.close()
    assert service.log().count("refused POST /webhook from 127.0.0.1") == 10
    assert "sconverge_fetches_total 1\n" in service.request("/metrics")[1]

    for headers in [{"X-Hub-Signature-256": f"sha256={good}"}, {"X-Gitea-Signature": good},
                    {"X-Gitlab-Token": SECRET, **GitLab.sign("whsec_AAAA", body)}]:
        revision = commit(tenant, "--allow-empty")
        assert deliver(headers)[0] == 202
        service.wait(lambda: service.get("/api/v1/status")["service"]["revision"] == revision,
                     "it has fetched")
    assert SECRET[:-1] not in service.log()


def test_gitlabs_signing_token_proves_a_webhook(tenant, serve):
    token, other = (f"whsec_{letter * 43}=" for letter in "AE")
    secret = tenant.folder / "secret"
    secret.write_text(token + "\n")
    service = serve(tenant, "--webhook-secret-file", secret, interval="1h")
    body = json.dumps({"padding": "x" * 200_000}).encode()
    good, bad = GitLab.sign(token, body), GitLab.sign(other, body)
    both = f"{bad['webhook-signature']} v2,x {good['webhook-signature']}"
    for headers in good, {**good, "X-Gitlab-Token": "old"}, {**good, "webhook-signature": both}:
        assert service.request("/webhook", body, headers=headers)[0] == 202
    for headers in bad, {**good, "webhook-timestamp": "1"}, {**good, "webhook-id": "another"}:
        assert "is wrong" in refusal(service.request("/webhook", body, headers=headers), 401)
    assert "is wrong" in refusal(service.request("/webhook", b"{}", headers=good), 401)
    unnamed = {"webhook-signature": good["webhook-signature"]}
    assert "malformed" in refusal(service.request("/webhook", b"", headers=unnamed), 401)


def test_tls_is_renewed_without_a_restart(tenant, serve):
    certificate, key = tenant.folder / "cert.pem", tenant.folder / "key.pem"
    first = make_certificate(tenant.folder, "first")
    service = serve(tenant, "--tls-cert", certificate, "--tls-key", key, interval="1h")
    address = urllib.parse.urlsplit(service.url)
    assert address.scheme == "https"
    assert "--ca-file" in remote(service, "status", status=1).stderr
    remote(service, "unpause", "--ca-file", certificate)

    second = make_certificate(tenant.folder, "second")
    certificate.write_text(first)
    reload(service, lambda: "--tls-key its" in service.log(), "a key that does not fit is refused")
    trusting = ssl.create_default_context(cadata=first)
    begun = http.client.HTTPSConnection(address.netloc, context=trusting, timeout=120)
    begun.request("POST", "/api/v1/unpause", headers={
        "Authorization": f"Bearer {TOKEN}", "Content-Length": "2", "Expect": "100-continue"})
    assert b" 100 " in begun.sock.recv(100)

    certificate.write_text(second)
    reload(service, lambda: ssl.get_server_certificate((address.hostname, address.port)) == second,
           "it has the new certificate")
    begun.send(b"{}")
    assert begun.getresponse().status == 200, "a request under way is answered"
    begun.close()


def test_beyond_loopback_a_read_needs_a_token(tenant, serve):
    """In a network of its own, where the service can bind every address and reach nobody."""
    require_programs("unshare", "nsenter", "ip")
    tenant.prefix = ["unshare", "--map-root-user", "--net", "sh", "-ec",
                     'ip link set lo up; exec "$@"', "-"]
    require(subprocess.run([*tenant.prefix, "true"]).returncode == 0, "no network namespaces")
    assert "give --tokens" in tenant.run("serve", "--repo=.", "--listen=0.0.0.0:0", status=2).stderr
    service = serve(tenant, "--listen=[::]:0", interval="1h")
    assert "has no TLS" in service.log()
    tenant.prefix = ["nsenter", f"--target={service.process.pid}", "--user", "--net",
                     "--preserve-credentials"]
    port = urllib.parse.urlsplit(service.url).port
    for host in "127.0.0.1", "[::1]":
        service.url = f"http://{host}:{port}"
        assert "beyond loopback" in remote(service, "history", token="", status=1).stderr
        remote(service, "history")
    service.url = f"http://0.0.0.0:{port}"
    assert "must use https" in remote(service, "status", status=2).stderr


@pytest.mark.parametrize("flag, text, cause", [
    ("--tokens", f"{TOKEN}\n", "file:1: write NAME TOKEN"),
    ("--tokens", f"a {TOKEN}\nb {TOKEN}\n", "file:2: an earlier line"),
    ("--tokens", f"a {TOKEN} readonly\n", "file:1: write NAME TOKEN"),
    ("--webhook-secret-file", "\n", "is empty"),
    ("--tls-cert", "", "--tls-key"),
    ("--listen", "", "an IP address and a port"),
])
def test_bad_settings_stop_it_at_the_start(tenant, flag, text, cause):
    (tenant.folder / "file").write_text(text)
    done = tenant.run("serve", "--repo=.", "--listen=127.0.0.1:0", flag, tenant.folder / "file",
                      status=None)
    assert done.returncode in (1, 2) and cause in done.stderr and TOKEN not in done.stderr
