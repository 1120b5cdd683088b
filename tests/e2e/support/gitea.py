"""A real Gitea on loopback. Import `gitea_fixture` to use it, as `gitea`."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request

import pytest

from support.ports import reserved_port
from support.require import require
from support.service import DIRECT
from support.wait import wait_until

CONFIG = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = MEMORY
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 120
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, port):
        program = shutil.which("gitea")
        require(program, "gitea is missing; `make test` installs it if there is micromamba")
        # Gitea refuses to run as root, and another user may not reach root's files.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.folder = tempfile.mkdtemp(prefix="gitea-")
        self.program = shutil.copy(program, self.folder)
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = self.url + "/api/v1"
        self.config = f"{self.folder}/app.ini"
        with open(self.config, "w") as config:
            config.write(CONFIG.format(user=account.pw_name, folder=self.folder, port=port))
        env = {"PATH": os.environ["PATH"], "HOME": self.folder, "USER": account.pw_name}
        self.how = {"cwd": self.folder, "env": env, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            self.how.update(user=account.pw_uid, group=account.pw_gid, extra_groups=[])
            for path in self.folder, self.config:
                os.chown(path, account.pw_uid, account.pw_gid)
        self.process = None

    def start(self):
        self.process = subprocess.Popen([self.program, "-c", self.config, "web"], **self.how)
        wait_until(self.answers, "Gitea answers", seconds=180)

    def answers(self):
        assert self.process.poll() is None, "Gitea ended"
        try:
            return self.api("GET", "version")
        except OSError:
            return False

    def admin(self, *words):
        command = [self.program, "-c", self.config, "admin", "user", *words]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **self.how)

    def token(self, user, scopes):
        return self.admin("generate-access-token", "--username", user, "--token-name", scopes,
                          "--scopes", scopes, "--raw").stdout.split()[-1]

    def add_user(self, name):
        """Returns a token with every scope."""
        self.admin("create", "--username", name, "--email", f"{name}@example.org",
                   "--random-password", "--must-change-password=false")
        return self.token(name, "all")

    def api(self, method, path, token=None, **body):
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"token {token}"
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{self.api_url}/{path}", data, headers, method=method)
        with DIRECT.open(request, timeout=120) as reply:
            text = reply.read().decode()
            return json.loads(text) if "json" in reply.headers.get("Content-Type", "") else text

    def add_pull(self, token, name):
        """Makes a repository with one pull request, and returns that."""
        repo = self.api("POST", "user/repos", token, name=name, auto_init=True,
                        default_branch="main")["full_name"]
        self.api("POST", f"repos/{repo}/contents/change", token, content="eAo=", branch="main",
                 new_branch="change")
        return self.api("POST", f"repos/{repo}/pulls", token, head="change", base="main",
                        title="A change")

    def merge(self, token, pull):
        """Returns the merge commit's id."""
        path = f"repos/{pull['base']['repo']['full_name']}/pulls/{pull['number']}"

        def merged():
            try:
                self.api("POST", f"{path}/merge", token, Do="merge")
            except urllib.error.HTTPError as error:
                # Its answer until it has checked the pull request for conflicts.
                assert error.code == 405, error.read()
                return None
            return self.api("GET", path, token)["merge_commit_sha"]

        return wait_until(merged, "Gitea merges the pull request", seconds=180)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


@pytest.fixture(name="gitea")
def gitea_fixture():
    with reserved_port() as port:
        server = Gitea(port)
        try:
            server.start()
            yield server
        finally:
            server.stop()
