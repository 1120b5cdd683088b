"""Runs the program where no Slurm is needed."""

import json
import os
import subprocess

from support.git import git_in
from support.paths import SCONVERGE
from support.processes import assert_no_sanitizer_report


class Workdir:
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
        done = subprocess.run([SCONVERGE, *map(str, words)], env=self.env,
                              text=True, timeout=120, **how)
        assert done.returncode == status, (done.stdout, done.stderr)
        assert_no_sanitizer_report(done.stderr or "")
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
        return git_in(self.path, self.env, *words)

    def commit(self, *flags):
        self.git("init", "-b", "main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "Change", *flags)
