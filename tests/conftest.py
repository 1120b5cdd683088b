"""Defines the marks, and deals the tests so that xdist's workers end at about the same time."""

from xdist.scheduler import LoadScheduling

# The files with the longest tests. The others follow by name.
FIRST = ["test_recipes", "test_tir_jobs", "test_chaos", "test_accounting", "test_ssh_revoking",
         "test_gcp", "test_failover", "test_status_page"]


class OneAtATime(LoadScheduling):
    """xdist 3.1 deals dozens of tests at once, and an idle worker takes none of another's."""

    def _send_tests(self, node, num):
        # A worker starts a test only once it knows its next.
        super()._send_tests(node, min(num, 2 - len(self.node2pending[node])))


def pytest_xdist_make_scheduler(config, log):
    return OneAtATime(config, log) if config.getvalue("dist") == "load" else None


def pytest_configure(config):
    config.addinivalue_line("markers", "slurm: runs on each release of Slurm that we test")
    config.addinivalue_line("markers", "long: takes over 15 s, so `make test` leaves it out")


def pytest_collection_modifyitems(items):
    rank = {name: place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(FIRST)))
