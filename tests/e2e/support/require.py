"""Skips a test that this machine cannot run."""

import os
import shutil

import pytest


def require(condition, why):
    """A test that cannot run says why; in CI that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def require_programs(*names):
    for name in names:
        require(shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"), f"{name} is missing")


def require_sqlite():
    """For a test of the file state.db itself."""
    if "TEST_POSTGRES" in os.environ:
        pytest.skip("the state is in PostgreSQL")
