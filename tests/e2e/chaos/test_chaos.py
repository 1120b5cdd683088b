"""A short `make chaos`: one deck of faults, which has every kind."""

import contextlib

import pytest

from chaos.driver import DECK, Chaos
from chaos.specs import MOST_WORKERS

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_random_commits_and_faults_harm_no_job_and_converge(sites):
    with contextlib.closing(Chaos(sites(workers=MOST_WORKERS), seed=3, longest_outage=2)) as chaos:
        try:
            # The first commit then books the nodes, whatever else it has.
            chaos.changes.image()
            chaos.play(len(DECK))
        finally:
            print((chaos.site.folder / "chaos.log").read_text(), chaos.report())
    assert all(chaos.faults[kind] for kind in
               ("kill at a step", "power off", "wrong commit", "controller power off"))
