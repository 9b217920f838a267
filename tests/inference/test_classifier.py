"""With a classifier, a step's evidence depends on the past. No way of decoding may show it."""

import csv
import io
import math
import pickle

import numpy as np
import pytest

from streamhmm import (
    Decoder,
    Model,
    ObservationError,
    filtered,
    fit,
    log_likelihood,
    posteriors,
    viterbi,
)
from streamhmm.inference import sequences
from streamhmm.model import stream_scoring
from tests.support import references
from tests.support.classifiers import (
    DOORS,
    classified_model,
    evidence,
    random_classifier,
    readings,
)
from tests.support.fleets import NOW, Bench

MODEL = classified_model()
ROWS = readings(200)
SCORES = evidence(MODEL, ROWS)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(stream_scoring, "_CHUNK_INPUTS", 1)


def expected_commits(max_lag, model=MODEL, scores=SCORES):
    contenders = references.contenders_by_recursion(model, scores)
    return [
        commit for step in references.commits_by_step(model, contenders, max_lag) for commit in step
    ]


def as_tuples(commits):
    return [(c.index, c.state, c.reason.value, c.restart) for c in commits]


def test_the_path_and_its_score_come_from_the_trees():
    path, score = viterbi(MODEL, ROWS)
    assert [MODEL.states[n] for n in path] == [commit[1] for commit in expected_commits(None)]
    assert score == pytest.approx(references.joint(MODEL, SCORES, path)[0])
    assert np.count_nonzero(np.diff(path)) > 10
    assert (path != viterbi(classified_model(classifier=None), ROWS)[0]).mean() > 0.3


def test_probabilities_come_from_the_trees():
    expected = references.forward(MODEL, SCORES)[1]
    np.testing.assert_allclose(filtered(MODEL, ROWS), expected, atol=1e-9)
    paths, totals = references.every_path(MODEL, SCORES[:7])
    smoothed = [np.bincount(states, np.exp(totals)) / np.exp(totals).sum() for states in paths.T]
    np.testing.assert_allclose(posteriors(MODEL, ROWS[:7]), smoothed)
    np.testing.assert_allclose(posteriors(MODEL, ROWS)[-1], expected[-1])


def test_the_likelihood_is_still_that_of_the_emissions():
    assert log_likelihood(MODEL, ROWS) == log_likelihood(classified_model(classifier=None), ROWS)


@pytest.mark.parametrize("max_lag", [0, 3, None])
@pytest.mark.parametrize("longest", [1, 7, 200])
def test_any_chunking_and_any_restart_point_give_the_same(max_lag, longest):
    random, commits = np.random.default_rng(longest), []
    decoder, unbroken = (Decoder(MODEL, max_lag, track=True) for _ in range(2))
    while chunk := ROWS[decoder.steps : decoder.steps + random.integers(longest) + 1]:
        commits += decoder.push_many(chunk)
        decoder = Decoder.restore(MODEL, decoder.snapshot())
        for row in chunk:
            unbroken.push(row)
        assert decoder.probabilities.tolist() == unbroken.probabilities.tolist()
        assert decoder.surprise == unbroken.surprise
    assert as_tuples(commits + decoder.flush()) == expected_commits(max_lag)


def test_decoders_of_one_model_keep_their_own_windows_and_can_be_pickled():
    one, other, commits = Decoder(MODEL, 3), Decoder(MODEL, 3), []
    for step, row in enumerate(ROWS):
        other.push(("open", 50.0))
        commits += one.push(dict(zip(MODEL.features, row, strict=True)))
        if step == 70:
            one = pickle.loads(pickle.dumps(one))
    assert as_tuples(commits + one.flush()) == expected_commits(3)


@pytest.mark.parametrize("cores", [1, 3])
def test_each_sequence_starts_with_empty_windows(monkeypatch, cores):
    monkeypatch.setattr(sequences, "cores", lambda: cores)
    monkeypatch.setattr(sequences, "_WORTH_A_THREAD", 1)
    parts = [ROWS[:75], ROWS[45:], ROWS[120:]]
    rows, lengths = [row for part in parts for row in part], [len(part) for part in parts]
    for function in (filtered, posteriors, lambda *given: viterbi(*given)[0]):
        apart = np.concatenate([function(MODEL, part) for part in parts])
        np.testing.assert_allclose(function(MODEL, rows, lengths), apart, atol=1e-12)
    decoder = Decoder(MODEL, None)
    commits = [commit for part in parts for commit in decoder.push_many(part) + decoder.reset()]
    assert [MODEL.states.index(commit.state) for commit in commits] == apart.tolist()


@pytest.mark.parametrize("bad", [("open", math.inf), ("locked", 1.0), ("open", "high")])
def test_a_refused_observation_leaves_no_trace(bad):
    decoder = Decoder(MODEL, track=True)
    decoder.push_many(ROWS[:30])
    before = decoder.snapshot()
    with pytest.raises(ObservationError):
        decoder.push(bad)
    with pytest.raises(ObservationError, match="observation 200"):
        decoder.push_many([*ROWS, bad])
    assert decoder.snapshot() == before


def test_no_observations():
    decoder = Decoder(MODEL, track=True)
    assert (len(decoder.push_many([])), decoder.surprise) == (0, None)
    assert Decoder.restore(MODEL, decoder.snapshot()).steps == 0
    assert filtered(MODEL, []).shape == posteriors(MODEL, []).shape == (0, 3)


@pytest.mark.parametrize("rows", [slice(0, 4), slice(None)], ids=["whole", "with missing"])
def test_a_model_of_one_symbolic_feature(rows):
    """Such a model has an encoding of its own, with integers where no value is missing."""
    signals = [{"feature": "door", "symbol": symbol} for symbol in DOORS]
    classifier = random_classifier(MODEL.states, signals)
    model = classified_model(features=None, emissions=MODEL.emissions[1:], classifier=classifier)
    doors = ["open", "shut", "ajar", "open", None, "shut", None, None, "ajar"][rows]
    expected = references.forward(model, evidence(model, [(door,) for door in doors]))[1]
    np.testing.assert_allclose(filtered(model, doors), expected)
    decoder = Decoder(model, track=True)
    for door in doors:
        decoder.push(door)
    np.testing.assert_allclose(decoder.probabilities, expected[-1])


def decoded_by_file(cli, folder, model, header, rows):
    model.save(folder / "m.toml")
    with (folder / "readings.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    printed = cli("decode", folder / "m.toml", folder / "readings.csv", "--max-lag", 3)
    return list(csv.DictReader(io.StringIO(printed)))


def test_a_file_and_the_service_give_the_same(cli, tmp_path):
    expected = [commit[1:3] for commit in expected_commits(3)]
    rows = [(NOW + step, *row) for step, row in enumerate(ROWS)]
    by_file = decoded_by_file(cli, tmp_path, MODEL, ["time", "door", "power"], rows)
    assert [(row["state"], row["reason"]) for row in by_file] == expected
    bench = Bench.of(MODEL, max_lag=3)
    for step, (door, power) in enumerate(ROWS):
        bench.send({"door": door, "power": power})
        if step % 50 == 0:
            bench.stop().start()
    assert [(m["state"], m["reason"]) for m in bench.on()] == expected[: len(bench.on())]
    assert len(bench.on()) >= len(ROWS) - 3


def test_a_file_and_the_service_give_the_same_on_a_grid_with_a_gap(cli, tmp_path):
    model = classified_model(period=2, gap=20)
    times = [NOW - 10**6 + 3 * step + 500 * (step >= 70) for step in range(len(ROWS))]
    rows = [(t, door or "shut", power or 0.0) for t, (door, power) in zip(times, ROWS, strict=True)]
    names = ["time", "door", "power"]
    by_file = decoded_by_file(cli, tmp_path, model, names, rows)
    bench = Bench.of(model, max_lag=3, time="time")
    for row in rows:
        bench.send(dict(zip(names, row, strict=True)))
    assert sum("restart" in message for message in bench.on()) == 1
    assert len(bench.on()) > 290
    keys = ("time", "state", "reason")
    live, filed = ([[m[key] for key in keys] for m in found] for found in (bench.on(), by_file))
    assert live == filed[: len(live)]


def test_a_fitted_classifier_knows_a_state_that_a_stream_begins_in():
    """Both states show 0 and 10 equally often, so only their rhythm tells them apart."""
    random = np.random.default_rng(0)

    def stay(state, steps):
        rhythm = np.arange(steps) + random.integers(16)
        return 10 * (rhythm // (1 if state == "quick" else 8) % 2) + random.normal(0, 0.3, steps)

    labels = ["quick", "slow"] * 6
    power = np.concatenate([stay(state, 80) for state in labels])
    fitted = fit({"power": power}, labels=np.repeat(labels, 80), classifier=True).model
    model = Model.model_validate_json(fitted.model_dump_json())
    for state in labels:
        decoder = Decoder(model, max_lag=5)
        commits = decoder.push_many(stay(state, 20)) + decoder.flush()
        assert {commit.state for commit in commits[5:]} == {state}  # a rhythm takes steps to show
