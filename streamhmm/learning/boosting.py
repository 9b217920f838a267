"""Growing trees with XGBoost, and reading them out as plain data. Nothing else imports it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamhmm.kernels.packing import Floats, Integers, Singles
from streamhmm.model.classifier import Tree

ROUNDS = 60
SETTINGS = {
    "objective": "multi:softprob",
    "tree_method": "hist",
    "grow_policy": "lossguide",
    "max_depth": 0,
    "max_leaves": 15,
    "learning_rate": 0.15,
    "colsample_bynode": 0.3,
    "min_child_weight": 1.0,
    "max_bin": 128,
    "verbosity": 0,
}


def grow(
    inputs: Singles,
    labels: Integers,
    states: Sequence[str],
    seed: int,
    stepped: Callable[[], None],
    margins: Floats | None = None,
) -> list[Tree]:
    """Trees whose votes, added to `margins` if given, predict the labels.

    It takes one thread, because OpenMP crawls on a busy machine. Callers grow several at once.
    """
    import xgboost

    settings = dict(SETTINGS, num_class=len(states), seed=seed % (1 << 31), nthread=1)
    if margins is None:
        margins = np.zeros((len(labels), len(states)))
    else:  # rows on which the margins are sure weigh next to nothing, even where they are wrong
        settings |= {"min_child_weight": 0, "max_delta_step": 2}
    rows = xgboost.DMatrix(inputs, labels, base_margin=margins, nthread=1)
    booster = xgboost.Booster(settings, [rows])
    for number in range(ROUNDS):
        booster.update(rows, number)
        stepped()
    grown = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    voted_for = (states[position] for position in grown["tree_info"])
    return [_as_tree(tree, state) for tree, state in zip(grown["trees"], voted_for, strict=True)]


def _as_tree(tree: dict[str, Any], state: str) -> Tree:
    """XGBoost numbers splits and leaves together, and keeps a leaf's value as its threshold."""
    left, right = tree["left_children"], tree["right_children"]
    splits = [node for node, child in enumerate(left) if child >= 0]
    leaves = [node for node, child in enumerate(left) if child < 0]
    place = {node: n for n, node in enumerate(splits)} | {node: ~n for n, node in enumerate(leaves)}
    values = tree["split_conditions"]
    return Tree(
        state=state,
        inputs=[tree["split_indices"][node] for node in splits],
        thresholds=[values[node] for node in splits],
        below=[place[left[node]] for node in splits],
        above=[place[right[node]] for node in splits],
        missing=[place[(left if tree["default_left"][node] else right)[node]] for node in splits],
        leaves=[round(values[node], 5) for node in leaves],
    )
