import copy
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from streamhmm import Decoder, Model, ObservationError, log_likelihood, sample, viterbi
from tests.support import references
from tests.support.models import ROOT, SHAPES, level_model, random_model

WEATHER = Model.load(ROOT / "config/weather.toml")


def plain(commits):
    return [(c.index, c.state, c.reason, c.restart) for c in commits]


def one_by_one(decoder, observations):
    return [plain(decoder.push(o)) for o in observations] + [plain(decoder.flush())]


@pytest.mark.parametrize(
    ("name", "observations", "path", "best", "total"),
    [
        ("weather", "walk shop clean", "sunny rainy rainy", 0.01344, 0.033612),
        ("health", "normal cold dizzy", "healthy healthy fever", 0.01512, 0.03628),
    ],
)
def test_worked_examples(name, observations, path, best, total):
    model, observations = Model.load(ROOT / f"config/{name}.toml"), observations.split()
    states, score = viterbi(model, observations)
    assert [model.states[s] for s in states] == path.split()
    assert np.exp(score) == pytest.approx(best, rel=1e-12)
    assert np.exp(log_likelihood(model, observations)) == pytest.approx(total, rel=1e-12)
    decoder = Decoder(model)
    assert [c.state for c in decoder.push_many(observations) + decoder.flush()] == path.split()


@pytest.mark.parametrize("shape", ["dense", "sticky", "zeros", "onward", "apart"])
@pytest.mark.parametrize("states", [1, 2, 3, 4])
def test_commits_come_at_the_step_that_enumeration_allows(states, shape):
    for seed in range(6):
        random = np.random.default_rng(seed)
        model = random_model(random, states, shape, "gaussian", features=1)
        observations = random.normal(0, 2, 7)
        scores = references.evidence(model, observations)
        contenders = list(references.contenders_by_enumeration(model, scores))
        for max_lag in (0, 1, 3, None):
            expected = list(references.commits_by_step(model, contenders, max_lag))
            assert one_by_one(Decoder(model, max_lag), observations) == expected
        paths, totals = references.every_path(model, scores)
        path, score = viterbi(model, observations)
        assert path.tolist() == paths[totals.argmax()].tolist()
        assert score == pytest.approx(totals.max(), rel=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("states", [1, 2, 3, 4, 7, 16, 17, 70, 255, 256, 300])
def test_ties_breaks_chunks_and_restores_follow_the_plain_recursion(states, shape):
    for seed in range(4 if states < 100 else 1):
        random = np.random.default_rng([seed, states])
        family = "coarse" if shape == "ties" or seed % 2 else "categorical"
        model = random_model(random, states, shape, family, symbols=4)
        observations = random.integers(4, size=150)
        scores = references.evidence(model, observations)
        contenders = list(references.contenders_by_recursion(model, scores))
        offline = [model.states[s] for s in viterbi(model, observations)[0]]
        for max_lag in (0, 1, 6, 7, 40, None):
            expected = list(references.commits_by_step(model, contenders, max_lag))
            assert one_by_one(Decoder(model, max_lag), observations.tolist()) == expected
            decoder, at = Decoder(model, max_lag), 0
            while at < len(observations):
                end = min(len(observations), at + random.choice([0, 1, 2, 9, 60]))
                due = [commit for step in expected[at:end] for commit in step]
                assert plain(decoder.push_many(observations[at:end])) == due
                if random.random() < 0.4:
                    decoder = Decoder.restore(model, decoder.snapshot())
                at = end
            assert plain(decoder.flush()) == expected[-1]
            commits = [commit for step in expected for commit in step]
            assert [c[0] for c in commits] == list(range(len(observations)))
            assert all(
                c[1] == offline[c[0]] for c in commits if c[2] == "converged" or max_lag is None
            )


@pytest.mark.parametrize("family", ["gaussian", "full", "poisson", "mixture", "student_t"])
@pytest.mark.parametrize("shape", ["sticky", "zeros"])
def test_arithmetic_is_the_same_to_the_bit_however_the_stream_is_cut(family, shape):
    random = np.random.default_rng(1)
    model = random_model(random, 3, shape, family, features=3)
    observations = sample(model, 300, seed=1)[1].astype(float)
    observations[random.random(observations.shape) < 0.2] = np.nan
    single, whole = Decoder(model, 5, track=True), Decoder(model, 5, track=True)
    commits = []
    for observation in observations:
        commits += single.push(observation)
        single = Decoder.restore(model, single.snapshot())
    assert whole.push_many(observations) == commits
    assert whole.snapshot() == single.snapshot()


def test_ten_million_steps_with_an_outlier_stay_right():
    from tests.support.models import column, twin

    model = level_model(means=(0, 2))
    observations = sample(model, 10_000_000, seed=0)[1]
    observations[1000] = 1e6
    decoder = Decoder(model)
    states = np.concatenate(
        [decoder.push_many(part).states for part in np.split(observations, 100)]
    )
    assert len(decoder.snapshot()) < 400
    # The outlier settles its own step, so the peer can take up from it with its precision whole.
    peer = twin(model)
    assert (states[:1001] == peer.decode(column(observations[:1001]))[1]).all()
    peer.startprob_ = peer.transmat_[1]
    assert (
        states[1001:] == peer.decode(column(observations[1001:]))[1][: len(states) - 1001]
    ).all()


def test_memory_is_bounded_when_paths_never_merge():
    decoder = Decoder(level_model(transitions=np.eye(2)), max_lag=100)
    decoder.push_many(np.zeros(1000))
    decoder.push(0.0)
    tracemalloc.start()
    for _ in range(5000):
        assert [c.reason for c in decoder.push(0.0)] == ["lag"]
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 10_000
    assert decoder.pending == 100


def test_flush_through_an_index_leaves_the_future_alone():
    model = level_model(means=(0, 0.5))
    observations = sample(model, 400, seed=3)[1]
    offline = [model.states[s] for s in viterbi(model, observations)[0]]
    decoder, commits = Decoder(model), []
    for t, observation in enumerate(observations):
        commits += decoder.push(observation)
        if t % 25 == 0:
            preview = decoder.provisional()
            flushed = decoder.flush(through=t - 2)
            assert flushed == preview[:-2]
            commits += flushed
    commits += decoder.flush()
    assert [c.index for c in commits] == list(range(400))
    assert {c.reason for c in commits} == {"converged", "flush"}
    assert all(c.state == offline[c.index] for c in commits if c.reason == "converged")


def test_reset_begins_from_start_and_the_index_goes_on():
    decoder = Decoder(level_model(start=(1, 0)))
    assert decoder.current is None
    commits = decoder.push_many([0, 10, 5]) + decoder.reset()
    assert decoder.current is None
    commits += decoder.push(10) + decoder.push(10) + decoder.flush()
    assert [(c.index, c.state, c.restart) for c in commits[3:]] == [
        (3, "off", True),
        (4, "on", False),
    ]
    assert decoder.current == "on"


@pytest.mark.parametrize(
    "bad", ["10", float("inf"), -1e200, 10**400, [1, 2], {"watts": 1}, b"1", 1j]
)
def test_a_refused_observation_changes_nothing(bad):
    decoder = Decoder(level_model(), track=True)
    decoder.push_many([0, 5, 5])
    before = decoder.snapshot()
    with pytest.raises(ObservationError, match="power"):
        decoder.push(bad)
    for good in (3, 40_000):
        with pytest.raises(ObservationError, match="power"):
            decoder.push_many([5.0] * good + [bad])
    assert decoder.snapshot() == before


def test_a_value_is_a_symbol_and_never_a_position():
    for push in (lambda: Decoder(WEATHER).push(0), lambda: viterbi(WEATHER, np.array([0, 1]))):
        with pytest.raises(ObservationError, match='0 is not one of "walk", "shop", "clean"'):
            push()


def test_every_form_of_input_gives_the_same():
    symbols = {"kind": "categorical", "features": ["door"], "symbols": [7, 3]}
    symbols["probabilities"] = [[0.9, 0.1], [0.2, 0.8]]
    model = level_model(means=(0, 1))
    model = level_model(emissions=[symbols, *model.emissions])
    door, power = [7, None, 3, 3, 7], [0.1, 0.9, None, 1, 0]
    rows = list(zip(door, power, strict=True))
    forms = [
        rows,
        iter(rows),
        np.array(rows, float),
        np.array(rows, object),
        np.ma.masked_invalid(np.array(rows, float)),
        [{"power": p, "door": d, "other": "x"} for d, p in rows],
        {"power": power, "door": door},
        pd.DataFrame({"power": power, "door": door}),
        pd.DataFrame({"power": power, "door": door}).convert_dtypes(),
    ]
    assert len({(tuple(path), score) for path, score in (viterbi(model, f) for f in forms)}) == 1
    with pytest.raises(ObservationError, match='no feature "door"; found "power", "Door"'):
        viterbi(model, {"power": power, "Door": door})


def test_a_missing_observation_is_a_step_without_evidence():
    assert log_likelihood(WEATHER, [None, np.nan]) == pytest.approx(0, abs=1e-12)
    decoder = Decoder(WEATHER, max_lag=0)
    assert plain(decoder.push(None)) == [(0, "rainy", "lag", False)]


def test_copies_are_independent():
    decoder = Decoder(WEATHER)
    decoder.push("shop")
    twins = [copy.copy(decoder), copy.deepcopy(decoder), pickle.loads(pickle.dumps(decoder))]
    expected = decoder.push("clean") + decoder.flush()
    assert all(twin.push("clean") + twin.flush() == expected for twin in twins)


@pytest.mark.parametrize("max_lag", [-1, 2.5, "3"])
def test_a_bad_lag_is_refused(max_lag):
    with pytest.raises(ValueError, match="max_lag"):
        Decoder(WEATHER, max_lag)


@pytest.mark.parametrize("call", ["push", "push_many", "flush", "reset", "snapshot"])
def test_a_second_thread_is_refused_and_changes_nothing(call):
    inside, may_leave = threading.Event(), threading.Event()

    class Slow(dict):
        def __getitem__(self, name):
            inside.set()
            may_leave.wait()
            return super().__getitem__(name)

    decoder = Decoder(level_model())
    arguments = {"push": [0.0], "push_many": [[0.0, 10.0]]}.get(call, [])
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(decoder.push, Slow(power=10.0))
        try:
            assert inside.wait(30)
            with pytest.raises(RuntimeError, match="another thread"):
                getattr(decoder, call)(*arguments)
        finally:
            may_leave.set()
    assert [commit.state for commit in first.result() + decoder.flush()] == ["on"]
