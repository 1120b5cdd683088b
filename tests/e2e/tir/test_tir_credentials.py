"""Where TIR's credentials come from, and where they may be sent."""

import json

from fakes.tir import API_KEY, TOKEN
from support.processes import run, said


def test_credentials_come_from_e2es_own_names_and_profile(tenant):
    del tenant.env["E2E_API_KEY"], tenant.env["E2E_AUTH_TOKEN"]
    assert "E2E_API_KEY" in said(tenant.run("plan", status=1))
    assert tenant.api.requests == []

    tenant.run("plan", env={**tenant.env, "E2E_TIR_API_KEY": API_KEY,
                            "E2E_TIR_ACCESS_TOKEN": TOKEN})
    (tenant.folder / ".e2e").mkdir()
    (tenant.folder / ".e2e" / "config.json").write_text(json.dumps({
        "default": "work",
        "profiles": {"home": {"api_key": "other", "auth_token": "other"},
                     "work": {"api_key": API_KEY, "auth_token": TOKEN}}}))
    tenant.run("plan")

    tenant.spec["provider"]["apiKey"] = {"env": "OUR_KEY"}
    assert "OUR_KEY" in said(tenant.run("plan", status=1)), "a named secret has no fallback"
    tenant.run("plan", env={**tenant.env, "OUR_KEY": API_KEY})


def commit_for_sync(tenant):
    tenant.write()
    for words in "init -q", "add .", "-c user.name=ops -c user.email=ops@example.com commit -qm x":
        run("git", "-C", tenant.repo, *words.split())
    return ["sync", "--repo", tenant.repo]


def test_sync_reads_only_the_variables_that_are_allowed(tenant):
    tenant.spec["provider"]["apiKey"] = {"env": "OUR_KEY"}
    tenant.env["OUR_KEY"] = API_KEY
    sync = commit_for_sync(tenant) + ["--allow-endpoint", tenant.api.endpoint]
    assert "--allow-env" in said(tenant.run(*sync, status=1)) and tenant.api.requests == []
    tenant.run(*sync, "--allow-env", "OUR_KEY")
    assert tenant.tir.only().nodes == 2


def test_sync_sends_the_key_only_to_an_endpoint_that_is_allowed(tenant):
    sync = commit_for_sync(tenant)
    assert "--allow-endpoint" in said(tenant.run(*sync, status=1))
    assert tenant.api.requests == []
    tenant.run(*sync, "--allow-endpoint", tenant.api.endpoint)
    assert tenant.tir.only().nodes == 2


def test_plain_http_goes_only_to_loopback(tenant):
    for host in "tir.invalid", "127.0.0.1.invalid", "127.0.0.1@tir.invalid":
        tenant.spec["provider"]["endpoint"] = f"http://{host}/api"
        assert "error: endpoint" in said(tenant.run("validate", status=1))
