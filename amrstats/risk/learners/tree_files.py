"""Saved trees, in their library's JSON, checked before the library sees them.

XGBoost and CatBoost trust a model's indices, and a bad one ends the process. So the splits and
leaves are checked here, and nothing else of a file is passed on.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from amrstats.risk.learners import learner_of
from amrstats.storage import Saved

# SHAP recurses through a tree, in memory that grows with the square of its depth.
_DEEPEST = 500
_NO_PARENT = 2**31 - 1
_TO_JSON = """
import sys
sys.modules["sklearn"] = None  # not needed, and slow to import
for path in sys.argv[1:]:
    if path.endswith(".cbm"):
        __import__("catboost").CatBoost().load_model(path).save_model(path + ".json", "json")
    else:
        __import__("xgboost").Booster(model_file=path).save_model(path + ".json")
"""


def with_json_trees(saved: Saved) -> Saved:
    """Convert format 1's binary trees, in a process of their own which bad ones may end."""
    arrays, files = dict(saved.arrays), {}
    if not (names := [name for name in arrays if name.endswith("learner/trees")]):
        return saved
    with TemporaryDirectory() as folder:
        for number, name in enumerate(names):
            content = arrays.pop(name).tobytes()
            cbm = content.startswith(b"CBM1")
            learner_of("catboost" if cbm else "xgboost").require()
            files[name] = Path(folder, f"{number}.{'cbm' if cbm else 'ubj'}")
            files[name].write_bytes(content)
        command = [sys.executable, "-P", "-c", _TO_JSON, *map(str, files.values())]
        _require(subprocess.run(command, capture_output=True, timeout=300).returncode == 0)
        for name, file in files.items():
            arrays[name.removesuffix("trees") + "json"] = np.fromfile(f"{file}.json", np.uint8)
    return replace(saved, arrays=arrays)


def _require(holds: Any) -> None:
    if not np.all(holds):
        raise ValueError("the trees are malformed")


def _finite(values: Any) -> np.ndarray:
    _require(np.ndim(values) == 1 and np.isfinite(values).all())
    return np.asarray(values, float)


def xgboost_json(given: dict[str, Any], columns: int, objective: str) -> dict[str, Any]:
    learner = given["learner"]
    found = learner["gradient_booster"]["model"]["trees"]
    trees = [_xgboost_tree(tree, columns) | {"id": i} for i, tree in enumerate(found)]
    base = float(learner["learner_model_param"]["base_score"].strip("[]"))
    _require(0 < base < 1)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(len(trees) + 1)),
        "tree_info": [0] * len(trees),
        "trees": trees,
    }
    shape = {"num_class": "0", "num_feature": str(columns), "num_target": "1"}
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": shape | {"base_score": repr(base), "boost_from_average": "0"},
        "objective": {"name": objective, "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    return {"learner": learner, "version": [3, 0, 0]}


def _xgboost_tree(tree: dict[str, Any], columns: int) -> dict[str, Any]:
    names = "left_children", "right_children", "split_indices", "split_conditions", "sum_hessian"
    left, right, column, value, rows = np.stack([_finite(tree[name]) for name in names])
    size, splits = len(left), np.flatnonzero(left != -1)
    # Each node but the root is one earlier node's child, and siblings are neighbours.
    _require(size == 2 * len(splits) + 1)
    _require(np.sort(left[splits]) == np.arange(1, size, 2))
    _require((left[splits] > splits) & (right[splits] == left[splits] + 1))
    _require((column >= 0) & (column < columns) & (rows >= 0))
    parents = np.r_[0, splits[np.argsort(left[splits])].repeat(2)]
    ancestors, depth = parents, 1
    while ancestors.any():
        ancestors, depth = parents[ancestors], depth + 1
        _require(depth <= _DEEPEST)
    shape = {"num_deleted": 0, "num_feature": columns, "num_nodes": size, "size_leaf_vector": 1}
    return {
        "tree_param": {name: str(count) for name, count in shape.items()},
        "parents": [_NO_PARENT, *parents[1:].tolist()],
        "left_children": left.astype(int).tolist(),
        "right_children": np.where(left == -1, -1, right).astype(int).tolist(),
        "split_indices": column.astype(int).tolist(),
        "split_conditions": value.tolist(),
        "sum_hessian": rows.tolist(),
        **dict.fromkeys(("base_weights", "loss_changes"), [0.0] * size),
        **dict.fromkeys(("default_left", "split_type"), [0] * size),
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }


def catboost_json(given: dict[str, Any], columns: int) -> dict[str, Any]:
    borders = [_finite(own["borders"] or []) for own in given["features_info"]["float_features"]]
    _require(len(borders) == columns and given["oblivious_trees"] != [])
    _require([len(own) < 255 and (np.diff(own) > 0).all() for own in borders])
    splits = [
        {"split_type": "FloatFeature", "float_feature_index": j, "border": cut}
        for j, own in enumerate(borders)
        for cut in own.tolist()
    ]
    trees = []
    for tree in given["oblivious_trees"]:
        chosen = [split["split_index"] for split in tree["splits"] or []]
        values, weights = _finite(tree["leaf_values"]), _finite(tree["leaf_weights"])
        _require(len(chosen) <= 16 and 2 ** len(chosen) == len(values) == len(weights))
        _require(all(0 <= k < len(splits) for k in chosen) and np.all(weights >= 0))
        leaves = {"leaf_values": values.tolist(), "leaf_weights": weights.tolist()}
        trees.append(leaves | {"splits": [splits[k] | {"split_index": k} for k in chosen]})
    features = [
        {"feature_index": j, "flat_feature_index": j, "borders": own.tolist()}
        | {"has_nans": False, "nan_value_treatment": "AsIs"}
        for j, own in enumerate(borders)
    ]
    return {
        "features_info": {"float_features": features},
        "model_info": {},
        "oblivious_trees": trees,
        "scale_and_bias": [1, [0]],
    }
