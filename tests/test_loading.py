"""Whatever is done to a saved file, loading gives a result or an `InputError`."""

import copy
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import amrstats as amr
from amrstats.storage import Saved

HERE = Path(__file__).parent
KEPT = {
    "regression": HERE / "models/saved/random.amr",
    "stepped": HERE / "models/saved/stepped.amr",
    "bayesian": HERE / "models/saved/bayes.amr",
    "components": HERE / "estimation/components.amr",
}
ODD = [
    None,
    "",
    "x",
    -1,
    0,
    10**12,
    10**400,
    0.5,
    float("inf"),
    True,
    [],
    {},
    [[]],
    ["x"],
    {"x": 1},
]
ROUNDS = 60


@pytest.fixture(scope="module", params=[*KEPT, "logistic", "xgboost", "per drug"])
def file(request, tmp_path_factory):
    if request.param in KEPT:
        return KEPT[request.param]
    path = tmp_path_factory.mktemp("saved") / "model.amr"
    rows = amr.datasets.example_isolates().query("antibiotic == 'Ciprofloxacin'").head(200)
    if request.param == "per drug":
        amr.risk_models("~ age + sex", rows, learner="logistic", folds=2).save(path)
    else:
        amr.risk_model("sir ~ age + sex", rows, learner=request.param, folds=2).save(path)
    return path


def places(value):
    keys = list(value) if isinstance(value, dict) else range(min(len(value), 3))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage(saved, rng):
    part = rng.choice([saved.settings] * 3 + [saved.arrays] * 2 + [saved.tables or saved.arrays])
    holder, key = rng.choice(list(places(part)))
    old = holder[key]
    if rng.random() < 0.15:
        del holder[key]
    elif part is saved.settings:
        holder[key] = rng.choice(ODD)
    elif part is saved.arrays:
        shapes = [np.zeros(0), np.array(1), old[None], old.ravel()[1:], old.astype(str)]
        holder[key] = rng.choice(
            [*shapes, *(np.full(old.shape, v) for v in (np.nan, 0, -1, 1e300))]
        )
    else:
        holder[key] = rng.choice([old.iloc[:0], old.iloc[:, 1:], old.astype(str)])


def test_any_damage_to_a_member(file, monkeypatch):
    whole, rng, refused = Saved.read(file), random.Random(0), 0
    assert repr(amr.load(file))
    for _ in range(ROUNDS):
        damage(saved := copy.deepcopy(whole), rng)
        monkeypatch.setattr(Saved, "read", lambda _, saved=saved: saved)
        try:
            loaded = amr.load(file)
        except amr.InputError:
            refused += 1
        else:
            assert repr(loaded)
    assert refused > ROUNDS / 6


def test_any_damage_to_the_bytes_is_refused_or_changes_nothing(file, tmp_path):
    content, expected, rng = file.read_bytes(), repr(amr.load(file)), random.Random(0)
    for _ in range(10):
        at = rng.randrange(len(content))
        rest = rng.choice([b"", rng.randbytes(1) + content[at + 1 :], content[at + 9 :]])
        (tmp_path / "f").write_bytes(content[:at] + rest)
        with suppress(amr.InputError):
            assert repr(amr.load(tmp_path / "f")) == expected
