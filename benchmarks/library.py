"""The Python interface beside the fastest peer. Every run draws new models and observations."""

import logging
import warnings
from functools import partial

import numpy as np
import pandas as pd
import xgboost
from hmmlearn import _hmmc
from threadpoolctl import threadpool_limits

import streamhmm
from benchmarks.peers import contest, posteriors_on_blas
from benchmarks.timing import heading, one_core, race
from streamhmm import Decoder, Model, log_likelihood, posteriors, sample, viterbi
from streamhmm.learning import boosting
from streamhmm.model.stream_scoring import judge_of
from tests.support.models import ROOT, column, random_model, twin

random = np.random.default_rng()
warnings.simplefilter("ignore", UserWarning)  # that one iteration has not converged
BANDS = {"ring": "ring", "banded": "banded", "onward": "left to right"}
PASSES = {"log_likelihood": "`log_likelihood`", "posteriors": "`posteriors`"}
PASSES["baum_welch"] = "Baum-Welch"


def problem(states, shape="sticky", family="categorical", steps=None, features=6):
    """A model and enough of its observations to keep a peer busy for some 20 ms."""
    is_symbolic = family == "categorical"
    sizes = {"symbols": 8} if is_symbolic else {"features": features}
    model = random_model(random, states, shape, family, **sizes)
    moves = np.count_nonzero(model.transitions)
    cells = moves + 10 * states * (1 if is_symbolic else features)
    steps = steps or max(2000, min(500_000, 20_000_000 // cells))
    return model, column(sample(model, steps, seed=random.integers(1 << 32))[1])


def decode(case, model, x, target=2):
    contest(f"`viterbi`, {case}", "viterbi", model, x, target)
    contest(
        f"`push_many`, {case}", "viterbi", model, x, target, lambda: Decoder(model).push_many(x)
    )


def decoding():
    heading("Decoding, time a step")
    for states in (2, 4, 16, 64, 256, 1024):
        decode(f"sticky, {states} states", *problem(states, steps=500 if states > 256 else None))
    for states in (5, 17, 32, 64, 256):
        decode(f"unstructured, {states} states", *problem(states, "dense"))
    for shape, name in BANDS.items():
        for states in (4, 16, 64):
            decode(f"{name}, {states} states", *problem(states, shape))
    decode("three successors, 1024 states", *problem(1024, "sparse", steps=1000))
    for states in (2, 4):
        one = problem(states, family="gaussian", features=1)
        decode(f"one Gaussian feature, {states} states", *one, 1.5)
        # These few stay in the cache, even for a peer that keeps every δ.
        decode(f"one Gaussian feature, {states} states, 20,000 steps", one[0], one[1][:20_000], 1.5)
    for states in (4, 16, 64):
        decode(f"6 Gaussian features, {states} states", *problem(states, family="gaussian"))
    for family in ("full", "poisson", "mixture"):
        decode(f"6 {family} features, 4 states", *problem(4, family=family))
    office = ROOT.parent / "shared/data/occupancy"
    if office.exists():
        x = np.loadtxt(office / "datatraining.txt", delimiter=",", skiprows=1, usecols=range(2, 7))
        decode("the office recording", Model.load(office / "model.json"), x)
    heading("Short sequences, time a call")
    for steps in (10, 100):
        short = problem(4, steps=steps)
        contest(f"`viterbi`, {steps} steps, 4 states", "viterbi", *short, 1, repeats=2000)


def inputs():
    """hmmlearn takes no missing values, so it gets the same steps with none."""
    heading("Other inputs to `viterbi`, time a step", theirs="Encoding, then hmmlearn")
    model, x = problem(4, steps=300_000)
    peer, is_missing = twin(model), random.random(len(x)) < 0.1
    names = [f"symbol {n}" for n in range(8)]
    named = Model.build(**dict(model) | {"emissions": [dict(model.emissions[0], symbols=names)]})
    floats = np.where(is_missing, np.nan, x[:, 0])
    words = np.where(is_missing, None, np.array(names, object)[x[:, 0]]).tolist()
    frame = pd.DataFrame({"symbol": pd.Categorical(words, names)})
    codes = {name: n for n, name in enumerate(names)} | {None: 0}
    cases = {
        "Symbols as floats, with NaN": (model, floats, lambda: np.nan_to_num(floats).astype(int)),
        "Strings, with `None`": (named, words, lambda: np.array([codes[word] for word in words])),
        "A category column": (named, frame, lambda: frame["symbol"].cat.codes.to_numpy().clip(0)),
    }
    for case, (own, given, encode) in cases.items():
        ours, theirs = partial(viterbi, own, given), lambda e=encode: peer.decode(e()[:, None])
        race(case, ours, theirs, len(x), at_least=2)
    for features, share, target in ((20, 0.1, 1), (100, 0, 1.5)):
        model, x = problem(4, family="full", steps=20_000, features=features)
        gappy = np.where(random.random(x.shape) < share, np.nan, x)
        case = f"Full covariance, {features} features" + ", a tenth missing" * (share > 0)
        ours, theirs = partial(viterbi, model, gappy), partial(twin(model).decode, x)
        race(case, ours, theirs, len(x), at_least=target)


def classifier():
    """The peer is given the windows' statistics ready made, which streamhmm has to work out."""
    heading("With a classifier, time a step", theirs="XGBoost, then hmmlearn")
    plain, x = problem(4, family="gaussian", steps=50_000, features=1)
    states = viterbi(plain, x)[0]
    model = streamhmm.fit(x, labels=states.tolist(), classifier=True).model
    windows, begins = judge_of(model).windows, np.arange(len(x)) == 0
    rows = windows.summarise(windows.new_memory(), x, begins)[0]
    settings = dict(boosting.SETTINGS, num_class=4, nthread=1)
    booster = xgboost.train(settings, xgboost.DMatrix(rows, states), boosting.ROUNDS)
    chain = np.array(model.start), np.array(model.transitions)

    def theirs():
        return _hmmc.viterbi(*chain, np.log(booster.inplace_predict(rows), dtype=np.float64))

    race("`push_many`", lambda: Decoder(model).push_many(x), theirs, len(x), at_least=2)
    values, singles = x[:2000, 0].tolist(), rows[:2000, None]
    race(
        "`push`, against `predict` on one row",
        lambda: push(model, values),
        lambda: [booster.inplace_predict(row) for row in singles],
        len(values),
        at_least=10,
    )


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


def score(case, model, x, target=2):
    for work, name in PASSES.items():
        contest(f"{name}, {case}", work, model, x, target)


def scoring():
    heading("Scoring and learning, time a step")
    for states in (2, 4, 16, 64, 256):
        score(f"{states} states", *problem(states))
    for states in (2, 4):
        one = problem(states, family="gaussian", features=1)
        score(f"one Gaussian feature, {states} states", *one, 1.5)
    families = [(2, "gaussian"), (16, "gaussian"), (4, "full"), (4, "poisson"), (4, "mixture")]
    for states, family in families:
        score(f"6 {family} features, {states} states", *problem(states, family=family))
    for family in ("gaussian", "full"):
        short = problem(4, family=family, steps=2000, features=100)
        contest(f"Baum-Welch, 100 {family} features, 2,000 steps", "baum_welch", *short, 2)
    heading("Posteriors, time a step", theirs="The same recursion on BLAS")
    for states, target in {64: 2, 256: 1.2}.items():
        model, x = problem(states)
        theirs = posteriors_on_blas(model, x)
        assert np.allclose(posteriors(model, x), theirs())
        race(f"{states} states", partial(posteriors, model, x), theirs, len(x), at_least=target)


def zeros():
    heading("Scoring and learning with zeros in the transitions, time a step")
    for shape, name in BANDS.items():
        for states in (4, 16, 64, 256):
            score(f"{name}, {states} states", *problem(states, shape), 1.5)
    for states in (4, 16, 64):
        score(f"half zeros, {states} states", *problem(states, "zeros"))
    score("three successors, 64 states", *problem(64, "sparse"))
    score(
        "ring, one Gaussian feature, 16 states", *problem(16, "ring", "gaussian", features=1), 1.5
    )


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


SECTIONS = {
    s.__name__: single_threaded(s) for s in (decoding, inputs, classifier, stepping, scoring, zeros)
} | {"threads": threads}
