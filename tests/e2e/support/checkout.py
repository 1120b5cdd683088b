"""A git repository of specs, as a pull request's author or its CI has it."""

import json
import os
import subprocess

import yaml

from support.git import git_in
from support.paths import SCONVERGE
from support.processes import assert_no_sanitizer_report

KEYS = {
    "ops": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBLAPLSoOiBkRsHB2x7Ftw5lV3zzxqYx5Q5sBet8XXIK",
    "spare": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPgbeTMUpPNCudkBswSXnsPwUWhXc8z3wUmVMQu/n3cr",
}
PARTITIONS = {"main": {"nodes": "ALL", "default": True}}
TIR = {
    "provider": {"type": "tir", "project": 1234, "region": "Delhi", "securityGroups": ["ssh"]},
    "image": {"name": "Ubuntu Slurm", "version": "v2-slurm25.11-ubuntu24.04"},
    "plan": {"name": "GDC.8xH100", "gpus": 8, "price": 2000, "currency": "INR"},
    "volumes": {"work": {"type": "pfs", "mount": "/pfs"}},
    "sshKeys": KEYS,
}
# Text that would act in Markdown, in HTML, in XML and in a runner's log.
MARKUP = "```` <img src=x> [a](b) @all | ##[error]x ]]> & %0A"


class Checkout:
    def __init__(self, path):
        self.path = path
        (path / "specs").mkdir(parents=True, exist_ok=True)
        self.state = path.parent / "state"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(path.parent),
                    "SCONVERGE_STATE_DIR": str(self.state)}
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        return git_in(self.path, self.env, *words)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def spec(self, name, **keys):
        spec = {"apiVersion": "sconverge/v1", "kind": "Cluster", "name": name,
                "provider": {"type": "local"}, "workers": 2, "partitions": PARTITIONS, **keys}
        path = self.path / "specs" / f"{name}.yaml"
        path.write_text(yaml.safe_dump(spec))
        return path

    def run(self, *words, status=0, env={}, input=""):
        done = subprocess.run([SCONVERGE, *map(str, words)], cwd=self.path, input=input, text=True,
                              env={**self.env, **env}, capture_output=True, timeout=120)
        assert_no_sanitizer_report(done.stderr)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def compare(self, *words, base="HEAD", status=0):
        """The plan as JSON, with its clusters by name."""
        done = self.run("plan", "--base", base, "--format=json", *words, status=status)
        document = json.loads(done.stdout)
        return {**document, "clusters": {plan["name"]: plan for plan in document["clusters"]}}

    def markdown(self, *words, status=0):
        return self.run("plan", "--base=HEAD", "--format=markdown", *words, status=status).stdout
