"""`comment`: against a real Gitea, and stand-ins for GitHub and GitLab."""

import html
import json
import re

import pytest

from fakes.forges import TOKEN, GitHub, GitLab
from support.checkout import MARKUP, Checkout
from support.gitea import gitea_fixture  # noqa: F401
from support.require import require_programs
from support.service import DIRECT
from support.tls import make_certificate

MARKER = "<!-- sconverge:plan -->\n\n"
LUA = """\
function slurm_job_submit(job, parts, uid)
  %s
  return slurm.SUCCESS
end
function slurm_job_modify(job, old, parts, uid) return slurm.SUCCESS end
"""


@pytest.fixture
def repo(tmp_path):
    return Checkout(tmp_path / "repo")


def code_blocks(page):
    """The text of each, with the classes by which Gitea colours its lines."""
    blocks = re.findall(r'<code class="[^"]*language-diff[^"]*">(.*?)</code>', page, re.S)
    marked = [re.sub(r'<span class="(gi|gd)">(?=[-+])', r"{\1}", block) for block in blocks]
    return [html.unescape(re.sub(r"<[^>]*>", "", block)) for block in marked]


def assert_a_reviewer_sees_the_diff_and_the_rehearsal(repo, env, pull):
    require_programs("slurmctld", "slurmd", "munged", "bwrap")
    keys = {"provider": {"type": "ssh", "controller": "ctl.invalid"}, "workers": 1, "hosts": "n1",
            "slurmConf": {"JobSubmitPlugins": "lua"}}
    repo.spec("lab", **keys, files={"job_submit.lua": LUA % "if uid < 0 then return 1 end"})
    repo.commit()
    repo.spec("lab", **keys, files={"job_submit.lua": LUA % "if uid < 0 return 1 end"},
              users={"mei": {"uid": 2001, "groups": ["sudo"]}})
    rehearsal = repo.run("rehearse", "--base=HEAD", "--format=markdown", status=1).stdout
    repo.run("comment", env=env, input=rehearsal + repo.markdown())
    with DIRECT.open(pull["html_url"], timeout=120) as reply:
        page = reply.read().decode()
    (ours,) = [part for part in page.split('class="timeline-item comment"') if "Rehearsal" in part]
    headings = [re.sub(r"<[^>]*>", "", each) for each in re.findall(r"<h3.*?</h3>", ours, re.S)]
    assert headings[0] == "Rehearsal on real Slurm: failed for 1 cluster", headings
    assert headings[1].startswith("sconverge: 2 changes in 1 cluster") and "root" in headings[1]
    trials, steps, diff = code_blocks(ours)
    assert "{gd}- failed" in trials and "'then' expected" in trials and "{gi}+ passed" in trials
    assert "grants root to mei" in steps
    assert "{gd}-  if uid < 0 then return 1 end\n" in diff and "{gi}+  if uid < 0 return" in diff


@pytest.mark.long
def test_gitea_keeps_one_comment_and_renders_a_spec_as_text(gitea, repo, tmp_path):
    ours, theirs = gitea.add_user("robot"), gitea.add_user("visitor")
    pull = gitea.add_pull(ours, "clusters")
    number = pull["number"]
    thread = f"repos/robot/clusters/issues/{number}/comments"
    gitea.api("POST", thread, theirs, body=MARKER + "forged")
    event, summary = tmp_path / "event.json", tmp_path / "summary"
    event.write_text(json.dumps({"pull_request": {"number": number}}))
    env = {"GITEA_ACTIONS": "true", "GITHUB_ACTIONS": "true", "GITHUB_API_URL": gitea.api_url,
           "GITHUB_REPOSITORY": "robot/clusters", "GITHUB_EVENT_PATH": str(event),
           "GITHUB_STEP_SUMMARY": str(summary),
           "GITHUB_TOKEN": gitea.token("robot", "write:issue,read:user")}
    assert "posted" in repo.run("comment", env=env, input="first").stderr

    repo.spec("lab")
    repo.commit()
    repo.spec("lab", workers=3, plan={"name": MARKUP})
    (repo.path / "specs" / f"{MARKUP}.yaml").write_text(f"apiVersion: sconverge/v1\n'{MARKUP}': 1")
    plan = repo.markdown(status=1)
    assert "updated" in repo.run("comment", env=env, input=plan).stderr
    assert [each["body"].strip() for each in gitea.api("GET", thread, ours)] == [
        MARKER + "forged", MARKER + plan.strip()]
    shown = gitea.api("POST", "markdown", ours, Text=MARKER + plan, Mode="comment")
    assert "<table" in shown and "&lt;img" in shown
    assert "<img" not in shown and "href=" not in shown and "sconverge:plan" not in shown

    assert_a_reviewer_sees_the_diff_and_the_rehearsal(Checkout(tmp_path / "other"), env, pull)
    assert len(gitea.api("GET", thread, ours)) == 2

    reader = gitea.token("robot", "read:issue,read:user")
    assert "403" in repo.run("comment", env={**env, "GITEA_TOKEN": reader}, input="third").stderr
    assert summary.read_text() == "third\n"
    wrong = repo.run("comment", env={**env, "GITEA_TOKEN": "f" * 40}, input="x", status=1)
    assert "401" in wrong.stderr and "f" * 40 not in wrong.stderr


@pytest.mark.parametrize("kind", [GitHub, GitLab])
def test_our_comment_is_found_on_a_later_page(kind, repo):
    with kind() as forge:
        for _ in range(230):
            forge.add(MARKER + "forged")
        forge.add("quoting " + MARKER, forge.SELF)
        (repo.path / "plan.md").write_text("second")
        repo.run("comment", env=forge.env(), input="first")
        repo.run("comment", "--key=prod", env=forge.env(), input="other")
        repo.run("comment", "plan.md", env=forge.env())
        assert [each["body"] for each in forge.comments[229:]] == [
            MARKER + "forged", "quoting " + MARKER, MARKER + "second",
            "<!-- sconverge:prod -->\n\nother"]


@pytest.mark.parametrize("kind", [GitHub, GitLab])
def test_without_write_access_the_plan_is_still_shown(kind, repo, tmp_path):
    with kind() as forge:
        forge.writable = False
        assert repo.run("comment", env=forge.env(), input="plan").stdout == "plan"
        summary = tmp_path / "summary"
        summary.write_text("earlier\n")
        env = {**forge.env(), "GITHUB_STEP_SUMMARY": str(summary)}
        repo.run("comment", env=env, input="refused")
        repo.run("comment", "--token-env=UNSET", env=env, input="no token")
        assert summary.read_text() == "earlier\nrefused\nno token\n" and forge.comments == []


@pytest.mark.parametrize("kind, secondary", [(GitHub, True), (GitHub, False), (GitLab, None)])
def test_a_rate_limit_is_waited_out_or_fails_the_job(kind, secondary, repo):
    with kind() as forge:
        forge.secondary_limit = secondary
        forge.add(MARKER + "old", forge.SELF)
        forge.limit = 2
        assert "updated" in repo.run("comment", env=forge.env(), input="new").stderr
        forge.limit = 3600
        said = repo.run("comment", env=forge.env(), input="newer", status=1).stderr
        assert "not up to date" in said and "rate limit ends in" in said
        assert [each["body"] for each in forge.comments] == [MARKER + "new"]
        assert forge.too_early == 0


def test_a_502_is_retried_without_posting_twice(repo):
    with GitHub() as forge:
        forge.bad_gateways = ["POST"]
        assert "502" in repo.run("comment", env=forge.env(), input="plan").stderr
        assert [each["body"] for each in forge.comments] == [MARKER + "plan"]


def test_the_comment_names_the_head_commit(repo, tmp_path):
    head, merge = "a1" * 20, "b2" * 20
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": head}}}))
    for kind, env, flags in [
        (GitHub, {"GITHUB_EVENT_PATH": str(event), "GITHUB_SHA": merge}, []),
        (GitLab, {"CI_COMMIT_SHA": head, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": ""}, []),
        (GitLab, {"CI_COMMIT_SHA": merge, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head}, []),
        (GitLab, {"CI_COMMIT_SHA": merge}, [f"--commit={head}"]),
    ]:
        with kind() as forge:
            repo.run("comment", *flags, env={**forge.env(), **env}, input="plan")
            assert forge.comments[0]["body"] == f"{MARKER}plan\n\nFor commit {head}."
    assert "commit's id" in repo.run("comment", "--commit=@all", input="x", status=2).stderr


def test_a_private_certificate_authority(repo, tmp_path):
    make_certificate(tmp_path, "forge")
    certificate, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    with GitLab().use_tls(certificate, key) as forge:
        def comment(*flags, status=0, **env):
            return repo.run("comment", *flags, env={**forge.env(), **env}, input="x",
                            status=status).stderr

        assert "not trusted" in comment(status=1)
        assert "key.pem is not a readable file of PEM" in comment(SSL_CERT_FILE=key, status=1)
        assert "cannot read the certificate authority" in comment("--ca-file=absent", status=2)
        assert forge.requests == []
        assert "posted" in comment("--ca-file", certificate, CI_SERVER_TLS_CA_FILE=key)
        assert "updated" in comment(CI_SERVER_TLS_CA_FILE=certificate, SSL_CERT_FILE=key)
        assert "updated" in comment(SSL_CERT_FILE=certificate)


def test_flags_stand_in_for_ci_and_mistakes_are_named(repo):
    with GitHub() as forge:
        flags = ["--forge=github", f"--api-url={forge.url}/", "--project=lab/clusters", "--pull=7"]

        def fails(*more, status=1, token=TOKEN, text="x"):
            said = repo.run("comment", *flags, *more, env={"SCONVERGE_FORGE_TOKEN": token},
                            input=text, status=status).stderr
            assert token not in said
            return said

        assert "empty" in fails(text=" \n")
        assert "larger" in fails(text="x" * 65001)
        assert "OWNER/NAME" in fails("--project=../user", status=2)
        assert "https" in fails("--api-url=ftp://127.0.0.1", status=2)
        assert forge.requests == []
        assert "wrong or has expired" in fails(token="another-secret")
        assert "404" in fails("--pull=8")
        repo.run("comment", *flags, "--token-env=MINE", env={"MINE": TOKEN + "\n"}, input="plan")
        assert [each["body"] for each in forge.comments] == [MARKER + "plan"]
    assert "--forge" in repo.run("comment", input="x", status=2).stderr
