import contextlib
import os
import subprocess

import pytest

from support import postgres
from support.cluster import Cluster
from support.local import ordinary_user
from support.paths import SCONVERGE
from support.service import Service
from support.ssh import Site
from support.tir import Tenant


@pytest.fixture
def clusters(tmp_path):
    """Makes `local` clusters, and destroys them however the test ends."""
    made = []

    def make(name="lab", **options):
        made.append(Cluster(tmp_path / f"{name}-{len(made)}", name, **options))
        return made[-1]

    yield make
    for each in made:
        each.tear_down()


@pytest.fixture
def cluster(clusters):
    return clusters()


@pytest.fixture
def unprivileged():
    """A cluster whose every command runs as `daemon`."""
    with ordinary_user() as (user, folder, become):
        # The build folder may be out of that user's reach.
        swap = f'umask 022; [ "$1" != "$0" ] || {{ shift; set -- {folder}/sconverge "$@"; }}; '
        prefix = [*become, "sh", "-c", swap + 'exec "$@"', SCONVERGE]
        cluster = Cluster(folder, "lab", prefix=prefix)
        subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", folder], check=True)
        mask = os.umask(0)  # its jobs write to folders that the test makes
        yield cluster, user
        os.umask(mask)
        cluster.tear_down()


@pytest.fixture
def sites(tmp_path):
    """Makes machines for the `ssh` provider, powered off, and removes them afterwards."""
    made = []

    def make(**options):
        made.append(Site(tmp_path / f"site-{len(made)}", **options))
        return made[-1].install()

    yield make
    for each in made:
        each.tear_down()


@pytest.fixture
def tenant(tmp_path):
    """A `tir` spec, and the stand-in that it points at."""
    made = Tenant(tmp_path / "tenant")
    yield made
    made.tear_down()


@pytest.fixture
def serve(clusters, sites, tenant):
    """Starts services, which stop before their clusters go."""
    made = []

    def start(cluster, *flags, **options):
        made.append(Service(cluster, *flags, **options))
        return made[-1].wait_listening()

    yield start
    for each in made:
        each.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with postgres.server() as folder:
        yield folder


@pytest.fixture
def database(postgres_server):
    """An empty PostgreSQL database."""
    return postgres.Database(postgres_server)


@pytest.fixture
def stack(clusters, sites, tenant):
    """Its callbacks run before the clusters go."""
    with contextlib.ExitStack() as made:
        yield made
