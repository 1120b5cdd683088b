"""Makes SSH keys, and logs in with them."""

import shlex
import subprocess
from pathlib import Path

from support.processes import run
from support.require import require_programs


def make_key(path, comment=""):
    """Returns the public half."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", comment, "-f", path)
    return Path(f"{path}.pub").read_text().strip()


def new_key(folder, name):
    """Writes the private key to folder/name, and returns the public one."""
    require_programs("sshd", "ssh", "ssh-keygen")
    return make_key(folder / name, "ops@desk")


def login_command(access, key, command):
    """The ssh command that a plan gives as `access`, with that key alone."""
    program, *arguments = shlex.split(access)
    assert arguments[-1].endswith("@127.0.0.1")
    options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none",
               "StrictHostKeyChecking=yes"]
    return [program, "-F", "none", "-i", key, *(f"-o{x}" for x in options), *arguments, command]


def log_in(access, key, command):
    return subprocess.run(login_command(access, key, command), stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=120)
