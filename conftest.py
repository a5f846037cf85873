"""Fixtures for the tests and for the examples in docstrings."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and idle BLAS threads would spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

TEST_DATA = os.environ.get("AMRSTATS_TEST_DATA")


@pytest.fixture(scope="session")
def shared():
    """The folder of real files that may not be redistributed."""
    if not TEST_DATA:
        pytest.skip("set AMRSTATS_TEST_DATA to run the tests on real files")
    return Path(TEST_DATA).resolve()


@pytest.fixture(autouse=True)
def _names_for_examples(doctest_namespace):
    import numpy as np
    import pandas as pd

    import amrstats as amr

    doctest_namespace.update(amr=amr, np=np, pd=pd)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """The full run has the real files and every extra, so a skip there hides a fault."""
    report = yield
    if TEST_DATA and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipped although AMRSTATS_TEST_DATA is set: {report.longrepr}"
    return report
