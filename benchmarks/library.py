"""The Python interface beside hmmlearn. Every run draws new models and observations."""

import logging
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import streamhmm
from benchmarks.timing import heading, one_core, race
from streamhmm import Decoder, Model, log_likelihood, posteriors, sample, viterbi
from tests.support.models import ROOT, column, random_model, twin

random = np.random.default_rng()
warnings.simplefilter("ignore", UserWarning)  # that one iteration has not converged
FAMILIES = ["categorical", "gaussian", "full", "poisson", "mixture"]


def problem(states, shape="sticky", family="categorical", steps=None, cost=1):
    """A model and enough of its observations to keep the peer busy for about 0.1 s."""
    sizes = {"symbols": max(8, states)} if family == "categorical" else {"features": 6}
    model = random_model(random, states, shape, family, **sizes)
    cells = cost * (states**2 + (20 if family == "categorical" else 100 * states))
    steps = steps or max(500, min(1_000_000, 100_000_000 // cells))
    return model, column(sample(model, steps, seed=random.integers(1 << 32))[1])


def decode(case, model, x, target):
    peer = twin(model)
    assert np.isclose(viterbi(model, x)[1], peer.decode(x)[0], rtol=1e-9)

    def streamed():
        return Decoder(model).push_many(x).states

    race(f"`push_many`, {case}", streamed, lambda: peer.decode(x), len(x), at_least=target)
    race(
        f"`viterbi`, {case}",
        lambda: viterbi(model, x),
        lambda: peer.decode(x),
        len(x),
        at_least=target,
    )


def decoding():
    heading("Decoding, time a step", theirs="hmmlearn `decode`")
    for states, target in {2: 2, 4: 3, 16: 6, 64: 8, 256: 30, 1024: 80}.items():
        decode(f"sticky, {states} states", *problem(states), target)
    for states, target in {5: 2, 17: 2, 64: 4, 256: 12}.items():
        decode(f"unstructured, {states} states", *problem(states, "dense"), target)
    decode("three successors, 1024 states", *problem(1024, "sparse"), 500)
    for states in (4, 16, 64):
        decode(f"6 Gaussian features, {states} states", *problem(states, family="gaussian"), 4)
    for family in FAMILIES[2:]:
        decode(f"6 {family} features, 4 states", *problem(4, family=family), 2)
    decode("100 steps, 4 states", *problem(4, steps=100), 2)
    office = ROOT.parent / "shared/data/occupancy"
    if office.exists():
        x = np.loadtxt(office / "datatraining.txt", delimiter=",", skiprows=1, usecols=range(2, 7))
        decode("the office recording", Model.load(office / "model.json"), x, 2)


def stepping():
    heading("One step at a time", theirs="A bare numpy step")
    for shape in ("sticky", "dense"):
        model, x = problem(4, shape, steps=50_000)
        symbols = x[:, 0].tolist()
        weights, scores = (
            np.log(model.transitions),
            np.log(model.emissions[0].probabilities).T.copy(),
        )

        def bare(symbols=symbols, weights=weights, scores=scores):
            delta = np.zeros(4)
            for symbol in symbols:
                offers = delta[:, None] + weights
                offers.argmax(axis=0)
                delta = offers.max(axis=0) + scores[symbol]

        race(f"`push`, {shape}, 4 states", lambda: push(model, symbols), bare, len(x), at_least=3)  # noqa: B023
    heading("Paths that never merge", "`max_lag` 4,096", "`max_lag` 16")
    model, x = problem(4, "apart", steps=500_000)
    symbols = x[:50_000, 0].tolist()
    long, short = (lambda lag=lag: Decoder(model, lag).push_many(x) for lag in (4096, 16))
    race("`push_many`", long, short, len(x), at_most=1.5)
    long, short = (lambda lag=lag: push(model, symbols, lag) for lag in (4096, 16))
    race("`push`", long, short, len(symbols), at_most=1.5)


def push(model, observations, max_lag=256):
    decoder = Decoder(model, max_lag)
    for observation in observations:
        decoder.push(observation)


def score(case, model, x, implementation):
    target = 5 if len(model.states) >= 16 else 2
    peer = twin(model, implementation=implementation)
    assert np.isclose(log_likelihood(model, x), peer.score(x), rtol=1e-9)
    learner = twin(model, implementation=implementation, n_iter=1)
    contests = {
        "`log_likelihood`": (lambda: log_likelihood(model, x), lambda: peer.score(x)),
        "`posteriors`": (lambda: posteriors(model, x), lambda: peer.predict_proba(x)),
        "Baum-Welch": (
            lambda: streamhmm.fit(x, initial=model, max_iterations=1),
            lambda: learner.fit(x),
        ),
    }
    if model.emissions[0].kind == "mixture":
        # GMMHMM.fit runs k-means before it iterates, whatever it is told to keep.
        learner.n_features = x.shape[1]
        learner._init = lambda *_: None
    for name, (ours, theirs) in contests.items():
        race(f"{name}, {case}", ours, theirs, len(x), at_least=target)


def scoring():
    heading("Scoring and learning, time a step", theirs="hmmlearn")
    for states in (2, 4, 16, 64, 256):
        score(f"{states} states", *problem(states, cost=2), "scaling")
    score("256 states, ten times the steps", *problem(256, steps=7500), "scaling")
    for states, family in [(2, "gaussian"), (16, "gaussian"), *((4, f) for f in FAMILIES[2:])]:
        score(
            f"6 {family} features, {states} states",
            *problem(states, family=family, cost=2),
            "scaling",
        )
    for states, shape in ((2, "onward"), (4, "zeros"), (16, "zeros"), (64, "sparse")):
        name = {"onward": "left to right", "zeros": "half zeros", "sparse": "three successors"}[
            shape
        ]
        score(f"{name}, {states} states", *problem(states, shape, cost=20), "log")


def threads():
    heading("Two cores", "2 cores", "1 core")

    def alone(work):
        with one_core():
            work()

    model, x = problem(16, family="gaussian", steps=4_000_000)
    lengths = [10_000] * 400
    for function in (viterbi, log_likelihood, posteriors):
        work = lambda function=function: function(model, x, lengths)  # noqa: E731
        race(
            f"`{function.__name__}`, 400 sequences",
            work,
            lambda w=work: alone(w),
            len(x),
            at_least=1.7,
        )
    few = problem(8, family="gaussian", steps=100_000)[1]
    work = lambda: streamhmm.fit(few, states=8, max_iterations=10)  # noqa: E731
    race("`fit`, its restarts", work, lambda: alone(work), len(few), at_least=1.7)


def single_threaded(section):
    def run():
        logging.getLogger("hmmlearn").setLevel(logging.ERROR)
        with threadpool_limits(1), one_core():
            section()

    return run


SECTIONS = {s.__name__: single_threaded(s) for s in (decoding, stepping, scoring)} | {
    "threads": threads
}
