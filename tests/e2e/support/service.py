"""`sconverge serve` as its operator has it, following the repository of a test's cluster."""

import json
import re
import signal
import subprocess
import urllib.error
import urllib.request

from support.git import commit
from support.paths import SCONVERGE
from support.processes import assert_no_sanitizer_report
from support.wait import wait_until

TOKEN = "0123456789abcdef0123456789abcdef"  # of the name "ops"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Service:
    """It has the cluster's state folder and environment, and the grants that the cluster needs."""

    def __init__(self, cluster, *flags, repo=None, config=None, interval="1s", grants=True, env={},
                 prefix=()):
        """A `config` file names the repository and the address."""
        self.cluster = cluster
        number = len(list(cluster.folder.glob("service-*.log")))
        self.log_path = cluster.folder / f"service-{number}.log"
        self.tokens = cluster.folder / "tokens"
        if not self.tokens.exists():
            self.tokens.touch(0o600)
            self.tokens.write_text(f"ops {TOKEN}\n")
        if repo is None and not (cluster.repo / ".git").exists():
            commit(cluster)
        endpoint = cluster.spec["provider"].get("endpoint")
        granted = ["--allow-endpoint", endpoint] if endpoint else ["--allow-local-hooks"]
        where = ["--repo", repo or cluster.repo, "--listen=127.0.0.1:0"]
        command = [SCONVERGE, "serve", *(["--config", config] if config else where),
                   f"--interval={interval}", "--tokens", self.tokens,
                   *(granted if grants else []), *flags]
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(
                [*cluster.prefix, *prefix, *map(str, command)], cwd=cluster.shared,
                start_new_session=True, env={**cluster.env, **env},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_listening(self):
        self.url = self.wait_log(r"serving at (https?://[^\s\"]+)")[1]
        return self

    def log(self):
        text = self.log_path.read_text()
        assert_no_sanitizer_report(text)
        return text

    def wait(self, condition, what, seconds=120):
        def holds():
            assert self.process.poll() is None, "the service has ended"
            return condition()

        try:
            return wait_until(holds, what, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()}") from None

    def wait_log(self, pattern):
        return self.wait(lambda: re.search(pattern, self.log()), f"the log has {pattern!r}")

    def request(self, path, body=None, token=None, headers={}):
        """The status and the text. A body is posted: bytes as they are, else as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **headers} if body is not None else headers
        if token:
            headers = {"Authorization": f"Bearer {token}", **headers}
        try:
            with DIRECT.open(urllib.request.Request(self.url + path, data, headers), None, 60) as r:
                return r.status, r.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def get(self, path):
        status, text = self.request(path)
        assert status == 200, text
        return json.loads(text)

    def status(self, name=None):
        """Of one cluster, or {} if the service does not have it."""
        clusters = self.get("/api/v1/status")["clusters"]
        return next((x for x in clusters if x["name"] == (name or self.cluster.name)), {})

    def wait_status(self, condition, what, name=None):
        def holds():
            status = self.status(name)
            return status if status and condition(status) else None

        return self.wait(holds, what)

    def wait_converged(self, revision=None, name=None):
        def converged(status):
            return status["status"] == "converged" and revision in (None, status["appliedRevision"])

        # The state folder may say so before this service has made a pass.
        self.wait_log("converged")
        return self.wait_status(converged, f"{name or 'it'} converges", name)

    def wait_held(self, reason, name=None):
        def held(status):
            return any(x["hold"] and x["hold"]["reason"] == reason for x in status["steps"])

        return self.wait_status(held, f"a step is held for {reason}", name)

    def stop(self):
        """Requires a clean end."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(120) == 0, self.log()
        self.log()


def secret_file(folder, name, text):
    (folder / name).touch(0o600)
    (folder / name).write_text(text + "\n")
    return folder / name


def chat_flags(cluster, chat):
    return ["--notify-url-file", secret_file(cluster.folder, "notify-url", chat.hook)]
