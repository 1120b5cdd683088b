"""Commits a test cluster's specs, and syncs from them."""

import os
import subprocess


def git_in(folder, env, *words, prefix=()):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *words]
    return subprocess.run([*prefix, *command], cwd=folder, env=env, check=True,
                          stdout=subprocess.PIPE, text=True).stdout.strip()


def git(cluster, *words):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return git_in(cluster.repo, env, *words, prefix=cluster.prefix)


def commit(cluster, *flags, write=True, subject="Change"):
    """Returns the commit's id."""
    if write:
        cluster.write()
    if not (cluster.repo / ".git").exists():
        git(cluster, "init", "-b", "main")
    git(cluster, "add", "--all")
    git(cluster, "commit", "-m", subject, *flags)
    return git(cluster, "rev-parse", "HEAD")


def sync(cluster, *flags, status=0):
    """Runs away from the work tree, so that only what is committed can count."""
    return cluster.run("sync", "--repo", f"file://{cluster.repo}", "--timeout=2m", *flags,
                       status=status, write=False, cwd=cluster.shared)
