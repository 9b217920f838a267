"""Runs every kernel. As a script, it prints the results and how each kernel was obtained."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np

from streamhmm import Decoder, Model, fit, log_likelihood, posteriors, sample, viterbi
from streamhmm.cli.app import app
from streamhmm.kernels import compiling
from streamhmm.tables.levels import Splits
from tests.support.classifiers import classified_model, readings
from tests.support.models import random_model

STICKY, LEFT_TO_RIGHT = [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0, 1]]
PAIR = {"features": ["a", "b"], "means": [[0, 0], [3, 3]]}
COUNTS = {"kind": "poisson", "features": ["n"], "rates": [[2], [7]]}
EMISSIONS = [
    COUNTS,
    {"kind": "gaussian", "covariances": [[[1, 0.5], [0.5, 1]]] * 2} | PAIR,
    {"kind": "student_t", "features": ["t"], "means": [[0], [4]], "scales": [[1], [1]]},
    {"kind": "categorical", "features": ["c"], "symbols": [0, 1], "probabilities": STICKY},
    {
        "kind": "mixture",
        "features": ["m"],
        "weights": STICKY,
        "means": [[[0], [2]], [[5], [7]]],
        "variances": [[[1], [1]]] * 2,
    },
]


def model_of(emissions, transitions=STICKY, **more):
    return Model(
        states=["off", "on"], start=[0.5, 0.5], transitions=transitions, emissions=emissions, **more
    )


def results(folder):
    found = {}
    for name, transitions in (("scaled", STICKY), ("extended", LEFT_TO_RIGHT)):
        model = model_of(EMISSIONS, transitions)
        x = sample(model, 200, seed=0)[1]
        decoder = Decoder(model)
        found[name] = [
            log_likelihood(model, x),
            posteriors(model, x).tolist(),
            viterbi(model, x)[1],
            [commit.state for row in x for commit in decoder.push(row)],
            fit(x, initial=model, max_iterations=2).log_likelihood,
        ]
    for states, shape in ((20, "sticky"), (300, "sparse")):  # wider than a vector, and than a byte
        model = random_model(np.random.default_rng(0), states, shape)
        x = sample(model, 20, seed=0)[1]
        found[shape] = [log_likelihood(model, x), viterbi(model, x)[1], len(Decoder(model).push(0))]
    found["underflow"] = posteriors(model_of([COUNTS], LEFT_TO_RIGHT), [900, 0]).tolist()
    found["symbols"] = log_likelihood(model_of([EMISSIONS[3]]), np.array([0, np.nan, 1]))
    found["counts"] = log_likelihood(model_of([COUNTS]), [5])
    scores = model_of([{"kind": "scores", "features": ["off", "on"]}])
    found["scores"] = log_likelihood(scores, np.array([[0.7, 0.2]]))
    found["classifier"] = viterbi(classified_model(), readings(50))[1]
    splits = Splits.of(np.array([[0.0], [1.0], [9.0], [8.0]]))
    found["levels"] = splits.log_gains(np.array([[0, -1], [1, 0], [2, 1], [3, 2]]), [0.9]).tolist()
    model, file = folder / "model.toml", folder / "readings.csv"
    model_of([COUNTS], period="1s").save(model)
    file.write_text("time,n\n2024-01-01T00:00:00Z,1\n2024-01-01T00:00:05Z,12\n")
    with (folder / "states.csv").open("w") as states, contextlib.redirect_stdout(states):
        app(["decode", str(model), str(file)], standalone_mode=False)
    found["grid"] = (folder / "states.csv").read_text()
    return found


def main(folder):
    report, load = {"loaded": [], "compiled": []}, compiling._Cache.load_overload

    def noting_load(cache, *arguments):
        loaded, function = load(cache, *arguments), cache._py_func
        outcome = "compiled" if loaded is None else "loaded"
        report[outcome].append(f"{function.__module__}.{function.__name__}")
        return loaded

    compiling._Cache.load_overload = noting_load
    print(json.dumps({"results": results(folder)} | report))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
