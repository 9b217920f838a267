"""A model with a classifier of random trees, and plain statements of what a classifier computes.

None of it needs XGBoost, and the statements share no code with the kernels.
"""

import math

import numpy as np

from streamhmm import Model
from tests.support.models import level_model

STATES = ["off", "low", "high"]
DOORS = ["shut", "ajar", "open"]
WINDOWS = [1, 4, 30]
SIGNALS = [
    {"feature": "power"},
    {"feature": "door", "symbol": "open"},
    {"feature": "power", "above": 1.0, "pause": 5},
]
BRIDGED = 16


def random_tree(random, state, inputs, splits):
    """Split n leads to 2n + 1 and 2n + 2, as in a heap, and the nodes after those are leaves."""
    below, above = (
        [node if node < splits else splits - 1 - node for node in range(first, 2 * splits + 1, 2)]
        for first in (1, 2)
    )
    return {
        "state": state,
        "inputs": random.integers(inputs, size=splits).tolist(),
        "thresholds": random.uniform(0, 1.5, splits).tolist(),
        "below": below,
        "above": above,
        "missing": np.where(random.random(splits) < 0.5, below, above).astype(int).tolist(),
        "leaves": random.normal(0, 0.7, splits + 1).tolist(),
    }


def random_classifier(states, signals):
    """Its first tree has no split."""
    random, inputs = np.random.default_rng(0), len(signals) * (3 + 5 * len(WINDOWS))
    return {
        "windows": list(WINDOWS),
        "weight": 1.7,
        "offsets": random.normal(0, 0.3, len(states)).tolist(),
        "signals": [dict(signal) for signal in signals],
        "trees": [random_tree(random, states[n % len(states)], inputs, n % 8) for n in range(24)],
    }


def classified_fields():
    """An observation is (door, power), which is not the order of the emissions or the signals."""
    return {
        "states": STATES,
        "start": [0.5, 0.3, 0.2],
        "transitions": [[0.7, 0.2, 0.1], [0.15, 0.7, 0.15], [0.05, 0.25, 0.7]],
        "features": ["door", "power"],
        "emissions": [
            {
                "kind": "gaussian",
                "features": ["power"],
                "means": [[0], [1], [3]],
                "variances": [[1], [1], [2]],
            },
            {
                "kind": "categorical",
                "features": ["door"],
                "symbols": DOORS,
                "probabilities": [[0.8, 0.1, 0.1], [0.4, 0.4, 0.2], [0.1, 0.2, 0.7]],
            },
        ],
        "classifier": random_classifier(STATES, SIGNALS),
    }


def classified_model(**more):
    return Model.build(**classified_fields() | more)


def classified_level_model(**more):
    """`level_model`, with a classifier."""
    return level_model(classifier=random_classifier(["off", "on"], SIGNALS[::2]), **more)


def readings(steps, seed=0):
    """(door, power), with repeats, lone missing values, and silences both bridged and not."""
    random = np.random.default_rng(seed)
    levels = np.repeat(random.choice([0, 1, 3], steps // 10 + 1), 10)[:steps]
    powers = (levels + random.normal(0, 0.5, steps)).round(1).astype(object)
    doors = np.repeat(random.choice(DOORS, steps // 3 + 1), 3)[:steps].astype(object)
    for column in (powers, doors):
        column[random.random(steps) < 0.1] = None
        column[40 : 40 + BRIDGED] = column[90 : 91 + BRIDGED] = None
    return list(zip(doors.tolist(), powers.tolist(), strict=True))


def statistics(seen, windows):
    """From all the values that a signal remembers: each input but its count of steps."""
    value, found = seen[-1], []
    for window in windows:
        # Equal weights until the window is full, and then each new value takes its share.
        weights = np.full(min(len(seen), window), 1 / min(len(seen), window))
        for _ in seen[window:]:
            weights = np.append(weights * (1 - 1 / window), 1 / window)
        mean = weights @ seen
        low = high = seen[0]
        for each in seen:
            low = min(each, low + (each - low) / window)
            high = max(each, high + (each - high) / window)
        deviation = math.sqrt(weights @ (np.array(seen) - mean) ** 2)
        found += [mean, deviation, value - mean, value - low, high - value]
    return value, value - seen[-2:][0], found


def inputs_of(signal, windows, values):
    """[step, input] for one signal of one sequence. A missing value is None."""
    gated = signal.above is not None
    seen, missed, rows = [], 0, []
    for value in values:
        if value is not None and signal.symbol is not None:
            value = float(value == signal.symbol)
        if value is not None and (not gated or value > signal.above):
            seen, missed = [*seen, value], 0
        else:
            missed += 1
            if missed > (signal.pause if gated else BRIDGED):
                seen = []
            elif not gated:
                seen += seen[-1:]
        if not seen:
            rows.append([math.nan] * (3 + 5 * len(windows)))
            continue
        value, change, by_window = statistics(seen, windows)
        last_change = max((n for n in range(1, len(seen)) if seen[n] != seen[n - 1]), default=0)
        rows.append([value, change, missed if gated else len(seen) - 1 - last_change, *by_window])
    return np.array(rows)


def all_inputs(model, rows):
    columns = dict(zip(model.features, zip(*rows, strict=True), strict=True))
    windows = model.classifier.windows
    return np.hstack([inputs_of(s, windows, columns[s.feature]) for s in model.classifier.signals])


def leaf_of(tree, inputs):
    node = 0 if tree.inputs else -1
    while node >= 0:
        value = inputs[tree.inputs[node]]
        if math.isnan(value):
            node = tree.missing[node]
        else:
            node = (tree.below if value < tree.thresholds[node] else tree.above)[node]
    return tree.leaves[-1 - node]


def evidence(model, rows):
    """[step, state]: what the decoder takes in place of log-likelihoods."""
    classifier = model.classifier
    votes = np.zeros((len(rows), len(model.states)))
    for step, inputs in enumerate(all_inputs(model, rows).tolist()):
        for tree in classifier.trees:
            votes[step, model.states.index(tree.state)] += leaf_of(tree, inputs)
    shares = np.exp(votes) / np.exp(votes).sum(axis=1, keepdims=True)
    scores = classifier.weight * (np.log(shares) + classifier.offsets)
    scores[[all(value is None for value in row) for row in rows]] = 0
    return scores
