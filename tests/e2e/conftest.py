import pytest

from harness import Cluster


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
