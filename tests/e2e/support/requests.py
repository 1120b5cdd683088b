"""The stored requests of `drain`, `resume` and `restart`."""

import json


def status_of(cluster, *flags):
    done = cluster.run("status", "--format=json", *flags, write=False)
    (status,) = json.loads(done.stdout)["clusters"]
    return status


def requests(cluster):
    """Those that `status` shows: the open ones, and those that have failed."""
    return status_of(cluster)["requests"]


def ask(cluster, *words, status=3):
    """Makes a request without waiting, and returns it as the command's one pass has left it."""
    done = cluster.run(*words, "--timeout=0", "--format=json", status=status)
    return json.loads(done.stdout)["request"]
