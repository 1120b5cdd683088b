"""examples/, and the repository that `init` writes."""

import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from support.paths import SCONVERGE, TOP
from support.require import require_programs
from support.workdir import Workdir

EXAMPLES = TOP / "examples"
GITHUB = yaml.safe_load((EXAMPLES / "ci/github.yml").read_text())
ACTION = yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"]
GITLAB = yaml.safe_load((EXAMPLES / "ci/gitlab.yml").read_text())["sconverge"]
PROD = "specs/vision/prod.yaml"


@pytest.fixture
def teams(tmp_path):
    """The multi-team example, committed, with the program on the PATH."""
    workdir = Workdir(tmp_path)
    shutil.copytree(EXAMPLES / "multi-team", workdir.path, dirs_exist_ok=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sconverge").symlink_to(os.path.abspath(SCONVERGE))
    workdir.env["PATH"] = f"{tmp_path / 'bin'}:{workdir.env['PATH']}"
    workdir.commit()
    return workdir


def edit(workdir, path, old, new):
    text = (workdir.path / path).read_text()
    assert old in text
    (workdir.path / path).write_text(text.replace(old, new))


def shell(workdir, script, **env):
    return subprocess.run(["sh", "-ec", script], cwd=workdir.path, env={**workdir.env, **env},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)


def test_teams_get_their_own_keys_and_their_environments(teams):
    assert teams.run("validate", "--strict", ".").stdout == "4 valid clusters\n"
    specs = {spec["name"]: spec for spec in teams.json("render")["clusters"]}
    assert teams.names("render", "--selector", "env=dev") == ["speech-dev", "vision-dev"]
    assert specs["vision-prod"]["labels"] == {"env": "prod", "team": "vision"}
    assert list(specs["vision-dev"]["partitions"]) == ["DEFAULT", "batch", "debug"]
    assert specs["vision-dev"]["partitions"]["batch"]["MaxTime"] == "4:00:00"
    assert "windows" in specs["vision-prod"]["policy"]
    assert "windows" not in specs["speech-prod"]["policy"]


def test_the_hook_checks_what_is_staged(teams):
    shutil.copy(EXAMPLES / "pre-commit.sh", teams.path / ".git/hooks/pre-commit")
    commit = "git -c user.name=Test -c user.email=test@example.org commit -qm Change"
    edit(teams, PROD, "workers: 6", "workers: 60")
    teams.git("add", "--all")
    edit(teams, PROD, "workers: 60", "workers: 7")
    refused = shell(teams, commit)
    assert refused.returncode == 1 and f"{PROD}:11:" in refused.stderr

    teams.git("add", "--all")
    edit(teams, PROD, "workers: 7", "workers: 70")
    assert shell(teams, commit).returncode == 0
    assert shell(teams, commit + " --all").returncode == 1

    teams.git("rm", "--cached", "scripts/health-check.sh")
    assert "health-check.sh does not exist" in shell(teams, commit).stderr


def test_actionlint_accepts_the_workflow_and_the_steps_of_the_action(tmp_path):
    """It does not read an action's steps, so they are given to it as a workflow's."""
    require_programs("actionlint")
    inputs = {name: {"type": "string"}
              for name in yaml.safe_load((TOP / "action.yml").read_text())["inputs"]}
    (tmp_path / "steps.yml").write_text(yaml.safe_dump({
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION}}}))
    done = subprocess.run(["actionlint", EXAMPLES / "ci/github.yml", tmp_path / "steps.yml"],
                          capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


def test_the_workflow_gives_a_fork_nothing():
    assert list(GITHUB[True]) == ["pull_request", "push"]  # YAML 1.1 reads the key `on` as true
    assert "secrets." not in json.dumps([GITHUB, ACTION])
    assert [step["name"] for step in ACTION if ".token" in json.dumps(step)] == ["Comment"]
    assert not any("${{" in step.get("run", "") for step in ACTION)
    assert [step["with"]["persist-credentials"]
            for step in ACTION if "checkout" in step.get("uses", "")] == [False]


def test_the_gitlab_job_says_that_the_url_must_be_set(teams):
    done = shell(teams, GITLAB["before_script"][0].splitlines()[0], SCONVERGE_URL="")
    assert done.returncode != 0 and "SCONVERGE_URL: set it" in done.stderr


def test_ci_compiles_once_for_each_version_of_the_source(tmp_path):
    """The source is a stand-in, whose build copies a program and counts itself."""
    source = tmp_path / "source"
    for folder in "packaging tools reconciler providers schemas specs examples build".split():
        (source / folder).mkdir(parents=True)
    shutil.copy(TOP / "packaging/ci-install.sh", source / "packaging")
    (source / "tools/packages.sh").symlink_to("/bin/true")
    (source / "Makefile").write_text(
        ".PHONY: build/sconverge\nbuild/sconverge:\n\tcp /bin/true $@; echo >>builds\n")
    for text, builds in ("one", 1), ("one", 1), ("two", 2):
        (source / "reconciler/main.c").write_text(text)
        subprocess.run([source / "packaging/ci-install.sh", tmp_path / "cache"], check=True,
                       env={"PATH": os.environ["PATH"], "PREFIX": str(tmp_path)})
        assert len((source / "builds").read_text()) == builds
        assert len(list((tmp_path / "cache").iterdir())) == 1
        (tmp_path / "bin/sconverge").unlink()


@pytest.mark.parametrize("workers, status", [(8, 0), (60, 1)])
def test_the_github_steps_review_a_change_without_a_token(teams, tmp_path, workers, status):
    edit(teams, PROD, "workers: 6", f"workers: {workers}")
    teams.commit()
    summary = tmp_path / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(tmp_path), "GITHUB_REPOSITORY": "o/r",
           "GITHUB_REF": "refs/pull/1/merge", "GITHUB_STEP_SUMMARY": str(summary),
           "GITHUB_API_URL": "http://127.0.0.1:9", "INCOMPLETE": "warn"}
    runs = [shell(teams, step["run"], **env) for step in ACTION[-4:]]
    assert [run.returncode for run in runs] == [status, status, status, 0], runs
    assert (f"::error file={PROD}" in runs[0].stdout) == bool(status)
    assert "vision-prod" in summary.read_text()
    headings = [line.split()[1] for line in summary.read_text().splitlines() if line[:4] == "### "]
    assert headings == (["Rehearsal", "sconverge:"] if status else ["sconverge:", "Rehearsal"])


def test_a_change_that_cannot_be_rehearsed_is_a_warning_and_comes_first(teams, tmp_path):
    edit(teams, PROD, "workers: 6", "workers: 6\nstate: absent")
    teams.commit()
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "o/r",
           "GITHUB_API_URL": "http://127.0.0.1:9"}
    assert shell(teams, ACTION[-2]["run"], INCOMPLETE="fail", **env).returncode == 3
    plan, rehearse, comment = (shell(teams, step["run"], INCOMPLETE="warn", **env)
                               for step in ACTION[-3:])
    assert (plan.returncode, rehearse.returncode) == (0, 0) and "::warning" in rehearse.stdout
    assert comment.stdout.startswith("### Rehearsal on real Slurm: incomplete")

    base = shell(teams, "git remote add origin . && git rev-parse HEAD^").stdout.strip()
    done = shell(teams, GITLAB["script"][0], REHEARSE="true", GITLAB_CI="true",
                 CI_MERGE_REQUEST_PROJECT_ID="1", CI_MERGE_REQUEST_IID="1",
                 CI_API_V4_URL="http://127.0.0.1:9/api/v4", CI_MERGE_REQUEST_DIFF_BASE_SHA=base)
    assert done.returncode == GITLAB["allow_failure"]["exit_codes"], done
    assert done.stdout.startswith("### Rehearsal on real Slurm: incomplete")


@pytest.mark.parametrize("workers, status", [(8, 0), (60, 1)])
def test_the_gitlab_job_reviews_a_change_in_a_shallow_clone(teams, tmp_path, workers, status):
    base = shell(teams, "git rev-parse HEAD").stdout.strip()
    edit(teams, PROD, "workers: 6", f"workers: {workers}")
    teams.commit()
    teams.git("clone", "--depth=1", f"file://{teams.path}", str(tmp_path / "clone"))
    teams.path = tmp_path / "clone"
    done = shell(teams, "\n".join(GITLAB["script"]), GITLAB_CI="true", CI_PROJECT_ID="1",
                 CI_MERGE_REQUEST_PROJECT_ID="1", CI_MERGE_REQUEST_IID="1",
                 REHEARSE="true" if status else "false",
                 CI_API_V4_URL="http://127.0.0.1:9/api/v4", CI_MERGE_REQUEST_DIFF_BASE_SHA=base)
    assert done.returncode == status and "vision-prod" in done.stdout, done
    assert ("### Rehearsal on real Slurm: failed" in done.stdout) == bool(status)
    report = ElementTree.parse(teams.path / GITLAB["artifacts"]["reports"]["junit"])
    assert bool(report.findall(".//failure")) == bool(status)


def test_init_writes_the_schema_and_the_workflow_but_keeps_yours(tmp_path):
    workdir = Workdir(tmp_path)
    workdir.run("init")
    spec = workdir.path / "specs/cluster.yaml"
    modeline, _, named = spec.read_text().splitlines()[0].partition("=")
    assert modeline == "# yaml-language-server: $schema"
    assert (spec.parent / named).read_text() == workdir.run("schema").stdout
    workflow = workdir.path / ".github/workflows/sconverge.yml"
    assert yaml.safe_load(workflow.read_text()) == GITHUB

    workflow.write_text("mine")
    shutil.rmtree(workdir.path / "schemas")
    workdir.run("init", status=1)
    assert not (workdir.path / "schemas").exists()
    spec.unlink()
    assert "Kept your .github/workflows/sconverge.yml" in workdir.run("init").stdout
    assert workflow.read_text() == "mine"
