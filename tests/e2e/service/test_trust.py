"""What is not taken on a commit's word: who signed it, and which secrets it may use."""

import base64
import functools
import hashlib
import http.server
import os
import pathlib
import pty
import select
import signal
import subprocess
import termios
import threading

import pytest

from fakes.tir import API_KEY, TOKEN
from support.checkout import TIR, Checkout
from support.paths import SCONVERGE
from support.require import require_programs
from support.ssh_keys import new_key
from support.wait import wait_until


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "repo")


def commit(tenant, *settings):
    tenant.write()
    repo = Checkout(tenant.repo)
    repo.git("add", "-A")
    options = [word for setting in settings for word in ("-c", setting)]
    repo.git(*options, "commit", "-q", "--allow-empty", "-m", "Change")


def sync(tenant, *flags, status=0):
    done = tenant.run("sync", "--repo", tenant.repo, "--allow-endpoint", tenant.api.endpoint,
                      *flags, status=status)
    return done.stdout + done.stderr


def assert_refused(tenant, cause, *flags):
    tenant.api.requests.clear()
    assert cause in sync(tenant, *flags, status=1)
    assert tenant.api.requests == []


def seal(runner, cluster, field, secret, *flags):
    done = runner.run("seal", "--cluster", cluster, "--field", field, *flags, input=secret)
    return done.stdout.strip()


def relabel(text, old, new):
    """Mends the checksum too, so that only the box still knows what it was sealed for."""
    text = text.rpartition("/")[0].replace(f"/{old}/", f"/{new}/")
    return f"{text}/{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def spy_on(tenant, *programs):
    """Returns the file that gets their arguments."""
    arguments = tenant.folder / "arguments"
    for program in programs:
        tenant.wrap(program, f'echo {program} "$@" >>{arguments}\nexec $real "$@"')
    return arguments


class PrivateFiles(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64encode(self.server.login.encode()).decode()
        if self.headers["Authorization"] == f"Basic {login}":
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def private_git(tenant):
    """Serves the tenant's repository by git's dumb protocol, to `login` alone."""
    handler = functools.partial(PrivateFiles, directory=tenant.repo / ".git")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("login", ["ops:{}", "{}"])
def test_a_login_in_the_url_shows_nowhere(tenant, private_git, serve, login):
    secret = "5ec2e7" * 7
    login = login.format(secret)
    private_git.login = login if ":" in login else f"{login}:"
    arguments = spy_on(tenant, "git")
    commit(tenant)
    Checkout(tenant.repo).git("update-server-info")
    service = serve(tenant, repo=f"http://{login}@127.0.0.1:{private_git.server_port}/")
    service.wait_converged()
    private_git.login = "withdrawn"
    service.wait_log("cannot fetch")
    seen = [service.request(x)[1] for x in ("/api/v1/status", "/api/v1/history", "/metrics")]
    seen.append(pathlib.Path(f"/proc/{service.process.pid}/cmdline").read_text())
    service.stop()
    files = [arguments, service.log_path, *filter(os.path.isfile, tenant.state_dir.rglob("*"))]
    assert "ls-remote" in arguments.read_text() and secret not in "".join(seen)
    assert [x for x in files if secret.encode() in x.read_bytes()] == []


def test_the_service_refuses_each_with_its_cause_and_then_goes_on(tenant, serve):
    del tenant.env["E2E_AUTH_TOKEN"]
    (tenant.repo / "seal.pub").write_text(tenant.run("keygen").stdout)
    (tenant.folder / "signers").write_text(f"ops@example.org {tenant.key}\n")
    signing = "commit.gpgSign=true", "gpg.format=ssh", f"user.signingKey={tenant.folder}/id"
    commit(tenant)
    service = serve(tenant, "--allowed-signers", tenant.folder / "signers")
    service.wait_log("is refused: it is not signed")

    of_other = seal(tenant, "other", "provider.token", TOKEN)
    for token, cause in [
        ({"env": "HOME"}, "pass --allow-env HOME"),
        ({"sealed": relabel(of_other, "other", "llama")}, "provider.token of cluster other"),
    ]:
        tenant.spec["provider"]["token"] = token
        commit(tenant, *signing)
        service.wait_status(lambda x: cause in "".join(x["errors"]), f"it says {cause}")
    assert tenant.api.requests == []

    tenant.spec["provider"]["token"] = {"sealed": seal(tenant, "llama", "provider.token", TOKEN)}
    commit(tenant, *signing)
    service.wait_converged()
    tenant.spec["workers"] = 3
    commit(tenant)
    status = service.wait_status(lambda x: x["problem"], "it refuses the commit")
    assert "not signed" in status["problem"] and "keeping to" in status["problem"]
    assert tenant.tir.only().nodes == 2 and TOKEN not in service.log()


def test_only_a_commit_signed_by_an_allowed_key_converges(tenant):
    require_programs("gpg")
    folder = tenant.folder
    (folder / "signers").write_text(f"ops@example.org {tenant.key}\n")
    new_key(folder, "stranger")
    (folder / ".gnupg").mkdir(mode=0o700)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    flags = ["--allowed-signers", folder / "signers", "--gpg-keys", folder / "keys.asc"]

    def gpg(*words):
        return subprocess.run(["gpg", "--batch", "--passphrase=", *words], env=env, check=True,
                              capture_output=True).stdout

    def commit_signed(kind, key):
        commit(tenant, "commit.gpgSign=true", f"gpg.format={kind}", f"user.signingKey={key}")

    try:
        for name in "operator", "stranger":
            gpg("--quick-gen-key", name, "ed25519", "sign", "never")
        (folder / "keys.asc").write_bytes(gpg("--armor", "--export", "operator"))
        # The user's own git configuration and keyring both trust the stranger.
        (folder / "own").write_text("* " + (folder / "stranger.pub").read_text())
        (folder / ".gitconfig").write_text(f'[gpg "ssh"]\nallowedSignersFile = {folder}/own\n')

        commit(tenant)
        assert_refused(tenant, "is refused: it is not signed", *flags)
        commit_signed("ssh", folder / "stranger")
        assert_refused(tenant, f"which {folder}/signers does not allow", *flags)
        commit_signed("openpgp", "stranger")
        assert_refused(tenant, f"which is not in {folder}/keys.asc", *flags)

        commit_signed("ssh", folder / "id")
        sync(tenant, *flags)
        assert tenant.tir.only().nodes == 2
        tenant.spec["workers"] = 3
        commit_signed("openpgp", "operator")
        sync(tenant, *flags)
        assert tenant.tir.only().nodes == 3
    finally:
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=env, check=True)


def test_a_sealed_value_opens_only_where_it_was_sealed_for(tenant):
    del tenant.env["E2E_API_KEY"], tenant.env["E2E_AUTH_TOKEN"]
    key = tenant.folder / "private"
    (tenant.repo / "seal.pub").write_text(tenant.run("keygen", key).stdout)
    api_key = seal(tenant, "llama", "provider.apiKey", API_KEY + "\n")
    token = seal(tenant, "llama", "provider.token", TOKEN)
    of_other = seal(tenant, "other", "provider.token", TOKEN)

    def use(token):
        tenant.spec["provider"].update(apiKey={"sealed": api_key}, token=token)
        commit(tenant)

    moved = "provider.token was sealed for provider.token of cluster other"
    swapped = "provider.token was sealed for provider.apiKey of cluster llama"
    for text, cause, offline in [
        (of_other, moved, True),
        (relabel(of_other, "other", "llama"), moved, False),
        (api_key, swapped, True),
        (relabel(api_key, "provider.apiKey", "provider.token"), swapped, False),
        (token[:-20], "was cut short or edited", True),
    ]:
        use({"sealed": text})
        assert (cause in tenant.run("validate", status=int(offline)).stdout) == offline
        assert_refused(tenant, cause, "--seal-key", key)

    tenant.env["OUR_TOKEN"] = TOKEN
    use({"env": "OUR_TOKEN"})
    assert_refused(tenant, "pass --allow-env OUR_TOKEN", "--seal-key", key)

    use({"sealed": token})
    assert_refused(tenant, f"is sealed to key {token.split('/')[1]}, and we have no key")
    key.chmod(0o644)
    assert_refused(tenant, "chmod 600", "--seal-key", key)
    key.chmod(0o400)
    tenant.env["SCONVERGE_SEAL_KEY"] = str(key)
    sync(tenant)
    assert tenant.tir.only().nodes == 2


def test_a_sealed_identity_logs_in_after_a_rotation_and_shows_nowhere(tenant):
    tenant.with_sight()
    identity = (tenant.folder / "id").read_text()
    (tenant.folder / "id").unlink()
    public = tenant.repo / "seal.pub"
    public.write_text(tenant.run("keygen").stdout)
    (old,) = (tenant.state_dir / "seal-keys").iterdir()
    sealed = seal(tenant, "llama", "provider.ssh.identity", identity)
    tenant.spec["provider"]["ssh"]["identity"] = {"sealed": sealed}
    public.write_text(tenant.run("keygen").stdout)
    tenant.run("seal", "--reseal", "--public-key", public)
    old.unlink()
    tenant.write = lambda: None

    arguments = spy_on(tenant, "ssh", "git")
    commit(tenant)
    output = sync(tenant)
    assert tenant.exec("echo", "inside") == "inside"

    assert "\nssh " in arguments.read_text()
    files = [arguments, *(path for path in tenant.state_dir.rglob("*") if path.is_file())]
    assert tenant.postgres or any(path.name == "state.db" for path in files)
    seen = output.encode() + b"".join(path.read_bytes() for path in files)
    assert identity.splitlines()[4].encode() not in seen


def test_reseal_changes_only_the_values_and_all_or_none(checkout):
    keys = checkout.path.parent
    for name in "old", "lost", "new":
        (keys / f"{name}.pub").write_text(checkout.run("keygen", keys / name).stdout)

    def write(name, key):
        text = seal(checkout, name, "provider.token", "x", "--public-key", keys / f"{key}.pub")
        provider = {**TIR["provider"], "token": {"sealed": "HERE"}}
        path = checkout.spec(name, **{**TIR, "provider": provider})
        folded = "\n      ".join([">-", text[:100], text[100:]])
        path.write_text("# Kept\n" + path.read_text().replace("HERE", folded))
        return path

    first, second = write("a", "old"), write("b", "lost")
    before = first.read_text()
    reseal = ["seal", "--reseal", "--public-key", keys / "new.pub", "--seal-key", keys / "old"]
    error = checkout.run(*reseal, status=1).stderr
    assert "nothing was changed: specs/b.yaml:" in error and "is sealed to key" in error
    assert first.read_text() == before

    second.unlink()
    assert "specs/a.yaml: 1 value" in checkout.run(*reseal).stdout
    changed = [pair for pair in zip(before.split("\n"), first.read_text().split("\n"), strict=True)
               if pair[0] != pair[1]]
    assert len(changed) == 2 and all(len(old) == len(new) for old, new in changed)
    checkout.run("validate")
    assert "No value in 1 file" in checkout.run(*reseal).stdout


def test_seal_explains_each_mistake(checkout):
    def refused(cause, *words, status=2, input="hunter2"):
        done = checkout.run("seal", *words, status=status, input=input)
        assert cause in done.stderr and "hunter2" not in done.stderr and not done.stdout

    use = ["--cluster=a", "--field=provider.token"]
    refused("pass --public-key", *use, status=1)
    (checkout.path / "seal.pub").write_text(checkout.run("keygen", "../key").stdout)
    assert "never overwritten" in checkout.run("keygen", "../key", status=1).stderr
    refused("is a private key", *use, "--public-key=../key", status=1)
    refused("standard input", *use, "hunter2")
    refused("--cluster and --field", "--cluster=a")
    refused("a cluster's name is", "--cluster=A/B", "--field=provider.token")
    for field in "provider.region", "determined.users..password", "determined.master.db.host":
        refused("is not a secret field; choose from", "--cluster=a", f"--field={field}")
    refused("is empty", *use, status=1, input="\n")
    refused("without NUL", *use, status=1, input="a\0b")
    refused("larger than", *use, status=1, input="x" * 65537)
    refused("name the new key", "--reseal")
    for field in "determined.users.mei.password", "determined.master.db.password":
        assert f"/a/{field}/" in seal(checkout, "a", field, "x")


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_terminal_shows_no_secret_and_echoes_again_afterwards(checkout, interrupted):
    (checkout.path / "seal.pub").write_text(checkout.run("keygen").stdout)
    ours, theirs = pty.openpty()
    with subprocess.Popen([SCONVERGE, "seal", "--cluster=a", "--field=provider.token"], text=True,
                          cwd=checkout.path / "specs", env=checkout.env, stdin=theirs,
                          stdout=subprocess.PIPE, stderr=theirs) as process:
        shown = b""
        while b"(not shown): " not in shown:
            wait_until(lambda: select.select([ours], [], [], 0)[0], "it prompts")
            shown += os.read(ours, 4096)
        if interrupted:
            process.send_signal(signal.SIGINT)
        else:
            os.write(ours, b"hunter2\n")
        output = process.communicate(timeout=120)[0]
    assert process.returncode == (-signal.SIGINT if interrupted else 0)
    assert termios.tcgetattr(theirs)[3] & termios.ECHO
    if not interrupted:
        assert output.startswith("v1/") and os.read(ours, 4096) == b"\r\n"
    os.close(ours)
    os.close(theirs)
