"""Fixtures for the tests and for the examples in docstrings."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and idle threads of BLAS and OpenMP would spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# By default, searching the many libraries' objects for garbage takes a tenth of the time.
gc.set_threshold(50_000)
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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep together, on one worker, the tests that share work: a file's, and all Bayesian ones.

    Those reuse each other's compiled models, and take longest, so they start first. All but one,
    which shows that the sampler works on this computer, are left to the full run.
    """

    def is_bayesian(item):
        return "bayes" in item.nodeid

    for item in items:
        group = "bayes" if is_bayesian(item) else "-".join(item.path.parts[-2:])
        item.add_marker(pytest.mark.xdist_group(group))
        if is_bayesian(item) and "predictions_match_quadrature" not in item.name:
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: (not is_bayesian(item), item.path.name != "test_docs.py"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """The full run has the real files and every extra, so a skip there hides a fault."""
    report = yield
    if TEST_DATA and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Skipped although AMRSTATS_TEST_DATA is set: {report.longrepr}"
    return report
