"""Tree ensembles as plain arrays, so that scoring needs none of the libraries that fit them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np

from recwarden.data.histories import Ints
from recwarden.detection.evidence import Bools, Floats
from recwarden.errors import RecwardenError

_TREES, _DEPTH = 60, 5
_Tree = tuple[Any, Any, Any, Any, Any]
"""For each node: feature, threshold, left child, right child and value. A leaf's children are negative."""


@dataclass(frozen=True)
class Forest:
    """A row goes left where its feature is at most the threshold. A leaf is its own child."""

    roots: Ints
    features: Ints
    thresholds: Floats
    children: Ints
    values: Floats
    boosted: bool
    """Whether the leaves add up to a log odds, or average to a probability."""

    @classmethod
    def of(cls, model: Any) -> Self:
        """From a fitted binary classifier that `new_model` made."""
        library = type(model).__module__.partition(".")[0]
        trees = list(
            {"sklearn": _sklearn_trees, "xgboost": _xgboost_trees, "lightgbm": _lightgbm_trees}[library](model)
        )
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        features, thresholds, left, right, values = (np.concatenate(column) for column in zip(*trees, strict=True))
        children = np.where(left < 0, np.arange(len(left)), np.stack([left, right]) + np.repeat(roots, sizes)).T
        return cls(
            roots, np.maximum(features, 0), thresholds, np.ascontiguousarray(children), values, library != "sklearn"
        )

    def probability(self, inputs: Floats) -> Floats:
        """`[rows]`, for inputs of float32 without NaN."""
        rows, nodes = np.arange(len(inputs))[:, None], self.roots[None]
        for _ in range(_DEPTH):
            right = inputs[rows, self.features[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, right.view(np.int8)]
        leaves = self.values[nodes]
        result: Floats = 1 / (1 + np.exp(-leaves.sum(1))) if self.boosted else leaves.mean(1)
        return result


def new_model(kind: str, seed: int = 0) -> Any:
    shared = {"n_estimators": _TREES, "max_depth": _DEPTH, "random_state": seed, "n_jobs": 1}
    if kind == "random-forest":
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(min_samples_leaf=3, **shared)
    try:
        library = import_module(kind)
    except ImportError:
        raise RecwardenError(f"{kind} is not installed: pip install 'recwarden[boosting]'") from None
    if kind == "xgboost":
        return library.XGBClassifier(learning_rate=0.1, base_score=0.5, **shared)
    return library.LGBMClassifier(learning_rate=0.1, verbose=-1, **shared)


def fit_forest(kind: str, inputs: Floats, labels: Bools, rng: np.random.Generator) -> Forest:
    return Forest.of(new_model(kind, int(rng.integers(2**31))).fit(inputs, labels.astype(int)))


def _sklearn_trees(model: Any) -> Iterator[_Tree]:
    for tree in (estimator.tree_ for estimator in model.estimators_):
        yield tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0, 1]


def _xgboost_trees(model: Any) -> Iterator[_Tree]:
    for tree in json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
        # One array holds the thresholds of splits and the values of leaves. XGBoost goes left on strictly less.
        numbers = np.array(tree["split_conditions"], np.float32)
        below = np.nextafter(numbers, np.float32(-np.inf))
        yield tree["split_indices"], below, tree["left_children"], tree["right_children"], numbers.astype(float)


def _lightgbm_trees(model: Any) -> Iterator[_Tree]:
    for tree in model.booster_.dump_model()["tree_info"]:
        nodes, rows = [tree["tree_structure"]], []
        for node in nodes:
            if "leaf_value" in node:
                rows.append((0, 0.0, -1, -1, node["leaf_value"]))
            else:
                rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0))
                nodes += node["left_child"], node["right_child"]
        features, thresholds, left, right, values = zip(*rows, strict=True)
        yield features, thresholds, left, right, values
