"""The command line, as far as it needs no Slurm."""

import base64
import functools
import http.server
import json
import os
import pty
import re
import socket
import subprocess
import threading

import pytest

COMMANDS = "init import validate render plan apply sync status history approve exec destroy".split()


class Desk:
    """A working directory with a home and a state folder of its own."""

    def __init__(self, root):
        self.path = root / "work"
        self.state = root / "state"
        self.path.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "SCONVERGE_STATE_DIR": str(self.state),
        }

    def run(self, *words, status=0, **how):
        how = {"cwd": self.path, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
               "stderr": subprocess.PIPE, **how}
        done = subprocess.run([os.environ["SCONVERGE"], *map(str, words)], env=self.env,
                              text=True, timeout=120, **how)
        assert done.returncode == status, (done.stdout, done.stderr)
        assert "Sanitizer" not in (done.stderr or "")
        return done

    def json(self, *words, **how):
        document = json.loads(self.run(*words, "--format=json", **how).stdout)
        assert document["formatVersion"] == 1
        return document

    def names(self, *words, **how):
        return [cluster["name"] for cluster in self.json(*words, **how)["clusters"]]

    def spec(self, name, more="workers: 2\n"):
        path = self.path / "specs" / f"{name}.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"apiVersion: sconverge/v1\nkind: Cluster\nname: {name}\n"
                        f"provider: {{type: local}}\n{more}")
        return path

    def git(self, *words):
        subprocess.run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *words],
                       cwd=self.path, env=self.env, check=True, capture_output=True)

    def commit(self, *flags):
        self.git("init", "-b", "main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "Change", *flags)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(desk, command):
    text = desk.run(command, "--help").stdout
    assert f"Example:\n  sconverge {command}" in text
    assert desk.run("help", command).stdout == text
    assert f"\n  {command} " in desk.run("--help").stdout


def test_version(desk):
    assert re.fullmatch(r"sconverge \d+\.\d+\.\d+\n", desk.run("--version").stdout)


@pytest.mark.parametrize("line, says", [
    ("", "Commands:"),
    ("aply", 'did you mean "apply"'),
    ("plan --chek", 'did you mean "--check"'),
    ("init --provider locl", 'did you mean "local"'),
    ("sync", "--repo URL"),
    ("approve", "digest"),
    ("destroy --yes", "--cluster NAME"),
    ("exec sinfo", "after --"),
])
def test_wrong_usage_exits_2_and_names_the_fix(desk, line, says):
    done = desk.run(*line.split(), status=2)
    assert says in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("provider", ["local", "ssh", "tir", "gcp", "external"])
def test_init_writes_a_valid_spec_and_never_overwrites(desk, provider):
    assert "cd 'new folder'" in desk.run("init", "--provider", provider, "new folder").stdout
    assert desk.run("validate", "new folder").stdout.endswith("1 valid cluster\n")
    spec = desk.path / "new folder" / "specs" / "cluster.yaml"
    spec.write_text("mine")
    assert "exists already" in desk.run("init", "new folder", status=1).stderr
    assert spec.read_text() == "mine"


def test_validate_points_at_the_mistake(desk):
    desk.spec("alder", "workers: many\n")
    text = desk.run("validate", status=1).stdout
    assert text.startswith("specs/alder.yaml:5:10: error: ")
    assert "    5 | workers: many\n      |          ^~~~\n" in text
    first = desk.json("validate", status=1)["diagnostics"][0]
    assert list(first) == ["file", "line", "column", "severity", "code", "message", "hint"]
    assert (first["file"], first["line"], first["column"]) == ("specs/alder.yaml", 5, 10)


def test_finding_no_spec_is_an_error(desk):
    assert "error" in desk.run("validate", status=1).stdout
    assert "absent.yaml" in desk.run("validate", "absent.yaml", status=1).stdout


def test_clusters_are_chosen_by_name_or_label(desk):
    desk.spec("alder", "workers: 1\nlabels: {env: prod}\n")
    desk.spec("birch")
    assert desk.names("render") == ["alder", "birch"]
    assert desk.names("--cluster", "birch", "render") == ["birch"]
    assert desk.names("render", "--selector", "env=prod") == ["alder"]
    assert "ClusterName=birch" in desk.run("render", "--cluster=birch").stdout
    for flag in "--cluster=cedar", "--selector=env=dev":
        assert "alder, birch" in desk.run("render", flag, status=1).stderr
    assert "--cluster: alder, birch" in desk.run("exec", "--", "true", status=2).stderr


def test_an_invalid_cluster_holds_up_no_other(desk):
    desk.spec("alder", "workers: many\n")
    desk.spec("birch")
    clusters = {cluster["name"]: cluster for cluster in desk.json("plan", status=1)["clusters"]}
    assert clusters["alder"]["errors"][0].startswith("specs/alder.yaml:5:10: ")
    assert clusters["alder"]["steps"] == []
    assert [step["op"] for step in clusters["birch"]["steps"]] == ["create"]
    assert "birch (local): 1 change" in desk.run("plan", "--cluster", "birch").stdout
    desk.run("plan", "--cluster", "birch", "--check", status=3)


def test_a_revision_is_read_instead_of_the_files(desk):
    committed = desk.spec("alder")
    desk.commit()
    committed.unlink()
    desk.spec("birch")
    assert desk.names("plan", "--rev", "HEAD") == ["alder"]
    assert desk.names("plan", committed, "--rev", "main", cwd="/") == ["alder"]
    assert 'no revision "nope"' in desk.run("plan", "--rev", "nope", status=1).stderr


def test_nothing_changes_without_a_yes(desk):
    desk.spec("alder")
    done = desk.run("apply", status=2)
    assert "+ create" in done.stdout
    assert "Pass --yes" in done.stderr
    assert "Pass --yes" in desk.run("destroy", "--cluster", "alder", status=2).stderr

    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "r+b", buffering=0) as device:
        terminal.write(b"n\n")
        desk.run("apply", status=3, stdin=device, stderr=device)
        seen = b""
        while b"nothing was changed" not in seen:
            seen += terminal.read(4096)
    assert b"[y/N]" in seen
    assert desk.json("history")["events"] == []


def test_status_and_history_never_create_the_state_folder(desk):
    assert desk.json("status")["clusters"] == []
    assert desk.json("history")["events"] == []
    assert "No cluster" in desk.run("status").stdout
    assert "alder" in desk.run("history", "--cluster", "alder", status=1).stderr
    assert not desk.state.exists()


def test_a_result_that_cannot_be_written_is_a_failure(desk):
    desk.spec("alder")
    with open("/dev/full", "w") as full:
        assert "cannot write" in desk.run("render", status=1, stdout=full).stderr


def test_sync_fails_with_the_cause_and_changes_nothing(desk):
    assert "cannot fetch" in desk.run("sync", "--repo", "absent", status=1).stderr
    desk.commit()
    assert "error" in desk.run("sync", "--repo", ".", status=1).stderr
    desk.spec("alder", "workers: many\n")
    desk.commit("--amend")
    said = desk.run("sync", "--repo", ".", status=1).stderr
    assert "specs/alder.yaml:5:10: error" in said
    assert "force-pushed" in said
    assert desk.json("history")["events"] == []


def test_sync_gives_up_on_a_silent_server(desk):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/r.git"
        done = desk.run("sync", "--repo", url, "--fetch-timeout", "1s", status=1)
    assert "timed out after 1s" in done.stderr


class PrivateFiles(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"ci:hunter/2").decode():
            super().do_GET()
        else:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()


def test_sync_logs_in_with_the_urls_password_and_never_shows_it(desk):
    desk.spec("alder", "workers: many\n")
    desk.commit()
    desk.git("update-server-info")
    handler = functools.partial(PrivateFiles, directory=desk.path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        said = [desk.run("sync", "--repo", f"http://{login}127.0.0.1:{server.server_port}/.git",
                         status=1).stderr for login in ("ci:hunter%2F2@", "ci:hunter3@", "")]
        server.shutdown()
    assert "specs/alder.yaml:5:10" in said[0]
    assert "Authentication failed" in said[1]
    assert "prompts disabled" in said[2]
    assert "hunter" not in "".join(said)
    assert not any(b"hunter" in path.read_bytes()
                   for path in desk.state.rglob("*") if path.is_file())
