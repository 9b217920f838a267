"""Models for tests and benchmarks, and their twins in hmmlearn."""

import os
from pathlib import Path

import numpy as np
import pytest

from streamhmm import Model

ROOT = Path(__file__).parents[2]
SHAPES = ["dense", "sticky", "zeros", "ties", "onward", "ring", "banded", "sparse", "apart"]


def recording(name):
    """A public recording, which is not ours to ship. It is looked for beside the checkout.

    Without it a test is skipped, except in CI, where a skip would go unnoticed.
    """
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the public recording {name} is not on this machine")
    return path


def chain(random, states, shape):
    """A start and transitions. "onward" ends in an absorbing state; "apart" never changes state."""
    start, transitions = (
        random.dirichlet(np.ones(states)),
        random.dirichlet(np.ones(states), states),
    )
    if shape == "sticky":
        transitions = 0.05 * transitions + 0.95 * np.eye(states)
    elif shape == "zeros":
        keep = random.random((states, states)) < 0.5
        keep[np.arange(states), random.integers(states, size=states)] = True
        transitions *= keep
        start[random.permutation(states)[: states // 2]] = 0
    elif shape == "ties":
        start, transitions = np.ones(states), random.integers(1, 3, (states, states)) * 1.0
        transitions += np.eye(states) * random.choice([0, 30])
    elif shape == "onward":
        start, transitions = np.eye(states)[0], 0.9 * np.eye(states) + 0.1 * np.eye(states, k=1)
    elif shape == "ring":
        transitions = 0.9 * np.eye(states) + 0.1 * np.roll(np.eye(states), 1, axis=1)
    elif shape == "banded":
        transitions = np.triu(np.tril(transitions + 0.01, 2), -2) + np.eye(states)
    elif shape == "sparse":
        transitions = np.zeros((states, states))
        for row in transitions:
            row[random.permutation(states)[:3]] = random.dirichlet(np.ones(min(3, states)))
    elif shape == "apart":
        transitions = np.eye(states)
    return start / start.sum(), transitions / transitions.sum(axis=1, keepdims=True)


def emission(random, states, family, features=2, symbols=8):
    names = [f"x{d}" for d in range(features)]
    means = random.normal(0, 2, (states, features))
    spreads = random.uniform(0.5, 2, (states, features))
    if family in ("categorical", "coarse"):
        table = random.dirichlet(np.ones(symbols), states)
        if family == "coarse":  # with zeros and equal entries
            table = random.integers(0, 3, (states, symbols)) * 1.0
            table[:, 0] = table[0] = 1
        table /= table.sum(axis=1, keepdims=True)
        fields = {"kind": "categorical", "symbols": range(symbols), "probabilities": table}
        return fields | {"features": ["symbol"]}
    if family == "full":
        roots = random.normal(0, 0.5, (states, features, features))
        fields = {
            "kind": "gaussian",
            "means": means,
            "covariances": roots @ roots.mT + np.eye(features),
        }
    elif family == "mixture":
        fields = {
            "weights": random.dirichlet([8, 8], states),
            "means": np.stack([means - 1.5, means + 1.5], axis=1),
            "variances": np.stack([spreads, spreads[::-1]], axis=1) / 2,
        }
    else:
        fields = {
            "gaussian": {"means": means, "variances": spreads},
            "student_t": {"means": means, "scales": spreads},
            "poisson": {"rates": random.uniform(1, 30, (states, features))},
        }[family]
    return {"kind": family, "features": names} | fields


def random_model(random, states, shape="sticky", family="categorical", **sizes):
    start, transitions = chain(random, states, shape)
    return Model(
        states=[f"s{i}" for i in range(states)],
        start=start,
        transitions=transitions,
        emissions=[emission(random, states, family, **sizes)],
    )


def level_model(means=(0, 10), transitions=((0.9, 0.1), (0.1, 0.9)), start=(0.5, 0.5), **more):
    """States "off" and "on", seen through one feature, "power", with a deviation of 1."""
    gaussian = {"kind": "gaussian", "features": ["power"], "means": [[m] for m in means]}
    fields = {"states": ["off", "on"], "emissions": [gaussian | {"variances": [[1], [1]]}]}
    return Model(start=start, transitions=transitions, **fields | more)


def twin(model, **settings):
    from hmmlearn import hmm

    (e,), states = model.emissions, len(model.states)
    settings |= {"init_params": ""}
    if e.kind == "categorical":
        peer = hmm.CategoricalHMM(states, n_features=len(e.symbols), **settings)
        peer.emissionprob_ = np.array(e.probabilities)
    elif e.kind == "poisson":
        peer = hmm.PoissonHMM(states, **settings)
        peer.lambdas_ = np.array(e.rates)
    else:
        settings["covariance_type"] = "diag" if e.variances else "full"
        if e.kind == "mixture":
            peer = hmm.GMMHMM(states, len(e.weights[0]), **settings)
            peer.weights_ = np.array(e.weights)
        else:
            peer = hmm.GaussianHMM(states, covars_prior=0, **settings)
        peer.means_, peer.covars_ = np.array(e.means), np.array(e.variances or e.covariances)
    peer.startprob_, peer.transmat_ = np.array(model.start), np.array(model.transitions)
    return peer


def column(observations):
    return np.asarray(observations).reshape(len(observations), -1)
