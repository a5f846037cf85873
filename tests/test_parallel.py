"""A Dask cluster on this computer gives the numbers of one core."""

import os
from functools import partial
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.parallel import parallel_map

distributed = pytest.importorskip("distributed")


def counts():
    rows = amr.datasets.example_counts().query("year == 2022")
    return rows[rows["antibiotic"].isin(rows["antibiotic"].unique()[:2])]


def cross_validation():
    fit = amr.bbglm("cbind(resistant, tested - resistant) ~ antibiotic", counts())
    return amr.cross_validate(fit, folds=3, repeats=1).predictions


def countries(method):
    rows = counts().query("antibiotic == 'Carbapenems' and pathogen != 'Escherichia coli'")
    estimates = amr.estimate_prevalence(rows, method=method)
    return pd.concat([estimates.table, estimates.validate(folds=2, repeats=1).predictions])


def bootstrap():
    rng = np.random.default_rng(0)
    score = rng.random(300)
    with mock.patch("amrstats.numerics.shares.resampling._TASK", 10_000):
        return amr.evaluate(rng.random(300) < score, score, n_resamples=100).metrics


def tuning():
    patients = amr.datasets.example_patients().head(300)
    options = {"learner": "xgboost", "folds": 2, "tune": "grid", "budget": 2}
    model = amr.risk_model("resistant ~ age", patients, settings={"n_estimators": 10}, **options)
    return model.validation.predictions.assign(final=model.predict(patients))


def per_drug():
    isolates = amr.datasets.example_isolates().head(3000)
    options = {"learner": "logistic", "folds": 2, "drugs": ["CIP", "AMP"]}
    return amr.risk_models("~ age", isolates, **options).table


def leaderboard():
    patients = amr.datasets.example_patients().head(300)
    return amr.compare_learners("resistant ~ age", patients, learners="lda", folds=2).predictions


JOBS = {
    "cross_validate": cross_validation,
    "stepwise": partial(countries, "stepwise"),
    "bootstrap": bootstrap,
    "tuning": tuning,
    "per drug": per_drug,
    "leaderboard": leaderboard,
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # With its dashboard off, a scheduler would still take port 8787.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = tmp_path_factory.mktemp("dask")
    with distributed.LocalCluster(n_workers=2, **options) as cluster, cluster.get_client() as own:
        yield own


def on_cluster(client, job):
    # An earlier test may have killed a worker, and with one left joblib would run the job here.
    client.wait_for_workers(2)
    before = client.cluster.scheduler.n_tasks
    with joblib.parallel_config("dask"):
        result = job()
    assert client.cluster.scheduler.n_tasks - before > 1
    return result


def test_a_worker_that_dies_with_large_items_in_hand_is_replaced(client, tmp_path):
    def total(item):
        if item[0] == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return item.sum()

    items = [np.full(1000, k) for k in range(8)]
    assert on_cluster(client, lambda: parallel_map(total, items)) == list(range(0, 8000, 1000))
    assert (tmp_path / "died").exists()


def test_a_validation_outlives_a_worker(client, tmp_path):
    class Death(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing":
                try:
                    (tmp_path / "died").touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    client.wait_for_workers(2)
    client.register_plugin(Death())
    job = partial(countries, "hierarchical")
    pd.testing.assert_frame_equal(on_cluster(client, job), job(), check_exact=True)
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_gives_the_numbers_of_one_core(client, name):
    pd.testing.assert_frame_equal(on_cluster(client, JOBS[name]), JOBS[name](), check_exact=True)


def test_no_risk_model_is_trained_on_the_users_computer(client):
    with mock.patch("amrstats.risk.fit.validation.train_classes", side_effect=AssertionError):
        assert on_cluster(client, per_drug)["auc"].count() == 2


def test_a_refusal_on_a_worker_reaches_the_caller(client):
    with joblib.parallel_config("dask"), pytest.raises(amr.InputError, match="Atlantis"):
        parallel_map(amr.country_codes, [["Kenya"], ["Atlantis"]])
