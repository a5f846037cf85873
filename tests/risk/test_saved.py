"""Stored files, from simulated rows, and what happens when they are altered."""

import json
import random
import re
import struct
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.risk.learners.tree_files import with_json_trees
from amrstats.storage import Saved

FOLDER, TREES = Path(__file__).parent / "saved", "main/learner/json"
NEW = pd.DataFrame({"age": [25, 55, 85], "ward": ["ICU", "ICU.", "St. Mary"]})
# The risks, and the first row's contribution of age, before each model was saved.
BEFORE = {
    "logistic": ([0.1384893, 0.5298362, 0.5159715], -0.6462934),
    "random_forest": ([0.1962844, 0.4843789, 0.452196], -0.3978488),
    "xgboost": ([0.2697086, 0.4471311, 0.4181487], -0.1432856),
    "catboost": ([0.2072359, 0.5602614, 0.4306662], -0.3903997),
}


def file_of(name):
    if name == "catboost":
        pytest.importorskip(name)
    return FOLDER / f"{name}.amr"


@pytest.mark.parametrize("name", BEFORE)
def test_a_file_predicts_and_explains_as_its_model_did(name, tmp_path):
    (stored := amr.load(file_of(name))).save(tmp_path / "again.amr")
    for model in stored, amr.load(tmp_path / "again.amr"):
        assert model.predict(NEW).tolist() == pytest.approx(BEFORE[name][0], abs=1e-6)
        assert amr.explain(model, NEW).values["age"][0] == pytest.approx(BEFORE[name][1], abs=1e-6)


@cache
def as_json(name):
    return with_json_trees(Saved.read(file_of(name)))


@pytest.mark.parametrize("name", ["xgboost", "random_forest", "catboost"])
def test_altered_trees_give_risks_or_a_refusal(name, monkeypatch):
    saved, rng, refused = deepcopy(as_json(name)), random.Random(0), 0
    whole = saved.arrays[TREES].tobytes()
    monkeypatch.setattr(Saved, "read", lambda _: saved)
    indices = list(re.finditer(rb"(?<=[\[,:])\s*-?\d+(?=\s*[,\]}])", whole))
    for _ in range(60):
        start, end = rng.choice(indices).span()
        trees = whole[:start] + b"%d" % rng.choice([-5, 0, 1, 2, 100, 10**9]) + whole[end:]
        saved.arrays[TREES] = np.frombuffer(trees, np.uint8)
        try:
            assert amr.explain(amr.load("altered"), NEW).risk.between(0, 1).all()
        except amr.InputError:
            refused += 1
    assert 3 < refused < 57


@pytest.mark.parametrize(
    ("array", "value"),
    [("left_children", 0), ("left_children", 10**9), ("right_children", -5), ("split_indices", 99)],
)
def test_a_node_that_points_astray_is_refused(array, value, tmp_path):
    saved = deepcopy(as_json("xgboost"))
    model = json.loads(saved.arrays[TREES].tobytes())
    model["learner"]["gradient_booster"]["model"]["trees"][0][array][0] = value
    saved.arrays[TREES] = np.frombuffer(json.dumps(model).encode(), np.uint8)
    saved.write(tmp_path / "altered.amr")
    with pytest.raises(amr.InputError, match="trees are malformed"):
        amr.load(tmp_path / "altered.amr")


def test_binary_trees_that_point_astray_are_refused(tmp_path):
    saved = Saved.read(file_of("xgboost"))
    trees = bytearray(saved.arrays["main/learner/trees"])
    struct.pack_into(
        ">i", trees, trees.index(b"left_children") + len("left_children[$l#L") + 8, 10**9
    )
    saved.arrays["main/learner/trees"] = np.frombuffer(trees, np.uint8)
    saved.write(tmp_path / "altered.amr")
    with pytest.raises(amr.InputError, match="trees are malformed"):
        amr.load(tmp_path / "altered.amr")


def test_a_network_larger_than_its_weights_is_never_built(tmp_path):
    pytest.importorskip("pytorch_tabnet")
    saved = Saved.read(file_of("logistic"))
    settings = {"width": 10**6, "steps": 1, "learning_rate": 0.02}
    saved.settings["main"].update(learner="tabnet", settings=settings)
    saved.write(tmp_path / "altered.amr")
    with pytest.raises(amr.InputError, match="not those of the weights"):
        amr.load(tmp_path / "altered.amr")


def test_a_file_of_format_2_ranks_as_its_models_did():
    """It has trees in JSON, three classes, a list of genes and a mix of organisms."""
    ranked = amr.load(file_of("drugs_format_2")).rank({"age": "6m", "genes": "qnrS1;gyrA-83L"})
    found = ranked.sort_values("antibiotic")[["risk", "I"]].to_numpy().ravel()
    assert found == pytest.approx([0.885347, 0.0, 0.792208, 0.285616], abs=1e-5)
