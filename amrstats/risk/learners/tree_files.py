"""Saved trees, checked before their library sees them.

XGBoost and CatBoost trust a model's indices, and a bad one ends the process. So they never get a
file's bytes: the splits and leaves are read here, checked, and written anew as the library's JSON.
"""

import io
from typing import Any

import numpy as np

_UBJSON_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4"}
# SHAP recurses through a tree, in memory that grows with the square of its depth.
_DEEPEST = 500
_NO_PARENT = 2**31 - 1


def _require(holds: Any) -> None:
    if not np.all(holds):
        raise ValueError("the trees are malformed")


def _finite(values: Any) -> np.ndarray:
    _require(np.ndim(values) == 1 and np.isfinite(values).all())
    return np.asarray(values, float)


def xgboost_json(content: bytes, columns: int, objective: str) -> dict[str, Any]:
    """Rebuild a model from XGBoost's UBJSON."""
    learner = _ubjson(io.BytesIO(content))["learner"]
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


def _ubjson(stream: io.BytesIO, kind: bytes | None = None) -> Any:
    """Read one value of the subset that XGBoost writes, in which every array has a count."""

    def numbers(kind: bytes, count: int) -> np.ndarray:
        dtype = np.dtype(_UBJSON_NUMBERS[kind])
        return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)

    def length(kind: bytes) -> int:
        return max(int(numbers(kind, 1)[0]), 0)

    kind = kind or stream.read(1)
    if kind == b"S":
        return stream.read(length(stream.read(1))).decode()
    if kind == b"{":
        members = {}
        while (mark := stream.read(1)) != b"}":
            name = stream.read(length(mark)).decode()
            members[name] = _ubjson(stream)
        return members
    if kind != b"[":
        return numbers(kind, 1)[0]
    if stream.read(1) == b"$":
        of, _ = stream.read(1), stream.read(1)
        return numbers(of, length(stream.read(1)))
    return [_ubjson(stream) for _ in range(length(stream.read(1)))]


def catboost_json(content: bytes, columns: int) -> dict[str, Any]:
    """Rebuild a model of symmetric trees from CatBoost's cbm: a header, then a FlatBuffer."""
    _require(content.startswith(b"CBM1"))
    # The fields' numbers are those of CatBoost's model.fbs and features.fbs.
    core = _FlatTable(content, 8)
    model = _FlatTable(content, core.field(1))
    chosen, depths = model.vector(1, "<i4"), model.vector(2, "<i4")
    values, weights = (_finite(model.vector(field, "<f8")) for field in (8, 9))
    _require(model.count(5) == columns)
    borders = [feature.vector(3, "<f4") for feature in model.tables(5)]
    _require(4 * sum(map(len, borders)) < len(content))
    cuts = [(j, cut) for j, own in enumerate(borders) for cut in _finite(own).tolist()]
    _require([len(own) < 255 and (np.diff(own) > 0).all() for own in borders])
    _require(len(depths) and np.all((depths >= 0) & (depths <= 16)))
    _require(depths.sum() == len(chosen) and (2**depths).sum() == len(values) == len(weights))
    _require(np.all((chosen >= 0) & (chosen < len(cuts))) and np.all(weights >= 0))
    splits = [
        {"split_type": "FloatFeature", "split_index": k}
        | {"float_feature_index": cuts[k][0], "border": cuts[k][1]}
        for k in chosen.tolist()
    ]
    trees, leaf, split = [], 0, 0
    for depth in depths.tolist():
        leaves = slice(leaf, leaf := leaf + 2**depth)
        trees.append(
            {
                "splits": splits[split : (split := split + depth)],
                "leaf_values": values[leaves].tolist(),
                "leaf_weights": weights[leaves].tolist(),
            }
        )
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


class _FlatTable:
    """The FlatBuffers table to which the offset at `place` points. NumPy checks each read."""

    def __init__(self, content: bytes, place: int) -> None:
        self.content = content
        self.start = self._follow(place)
        self.layout = self.start - self._number("<i4", self.start)

    def _number(self, dtype: str, place: int) -> int:
        return int(np.frombuffer(self.content, dtype, 1, place)[0])

    def _follow(self, place: int) -> int:
        return place + self._number("<u4", place)

    def field(self, number: int) -> int:
        """Return the field's place, or 0 if it was left out."""
        slot = 4 + 2 * number
        if slot >= self._number("<u2", self.layout):
            return 0
        offset = self._number("<u2", self.layout + slot)
        return offset and self.start + offset

    def count(self, number: int) -> int:
        place = self.field(number)
        return place and self._number("<u4", self._follow(place))

    def vector(self, number: int, dtype: str) -> np.ndarray:
        count = self.count(number)
        return np.frombuffer(self.content, dtype, count, count and self._first(number))

    def tables(self, number: int) -> list["_FlatTable"]:
        first = self._first(number)
        return [_FlatTable(self.content, first + 4 * i) for i in range(self.count(number))]

    def _first(self, number: int) -> int:
        return self._follow(self.field(number)) + 4
