import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from streamhmm import Decoder, Model, ObservationError, log_likelihood, posteriors, sample, viterbi
from streamhmm.inference import offline
from streamhmm.inference.passes import passes_of
from streamhmm.inference.sequences import beginnings
from streamhmm.model.scoring import scorer_of
from tests.support import references
from tests.support.models import SHAPES, column, level_model, random_model, twin


def assert_agrees_with_hmmlearn(model, observations, lengths=None):
    peer, x = twin(model), column(observations)
    total, smoothed = peer.score_samples(x, lengths)
    assert log_likelihood(model, observations, lengths) == pytest.approx(total, rel=1e-9)
    np.testing.assert_allclose(posteriors(model, observations, lengths), smoothed, 1e-9, 1e-200)
    path, score = viterbi(model, observations, lengths)
    assert score == pytest.approx(peer.decode(x, lengths)[0], rel=1e-11)
    return path, score


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("states", [1, 2, 3, 7, 16, 17, 70, 300])
def test_chains_agree_with_hmmlearn(states, shape):
    random = np.random.default_rng(states)
    model = random_model(random, states, shape, "coarse" if shape == "ties" else "categorical")
    observations = sample(model, 80, seed=states)[1]
    path, score = assert_agrees_with_hmmlearn(model, observations)
    scores = references.evidence(model, observations)
    assert references.joint(model, scores, path)[0] == pytest.approx(score, rel=1e-12)


@pytest.mark.parametrize("family", ["gaussian", "full", "poisson", "mixture"])
@pytest.mark.parametrize("states", [3, 20])
def test_families_agree_with_hmmlearn(states, family):
    model = random_model(np.random.default_rng(2), states, "sticky", family, features=3)
    observations = sample(model, 1500, seed=2)[1]
    path, _ = assert_agrees_with_hmmlearn(model, observations)
    assert (path == twin(model).decode(observations)[1]).all()


@pytest.mark.parametrize("shape", ["sticky", "zeros"])
def test_many_sequences_across_chunks_and_threads(shape):
    random = np.random.default_rng(3)
    model = random_model(random, 16, shape, "gaussian")
    lengths = [1, *random.integers(1, 500, 80), 1]
    observations = sample(model, sum(lengths), seed=3)[1]
    path, _ = assert_agrees_with_hmmlearn(model, observations, lengths)
    assert (path == twin(model).decode(observations, lengths)[1]).all()


def test_a_long_run_with_zeros():
    model = random_model(np.random.default_rng(5), 4, "zeros")
    observations = sample(model, 50_000, seed=0)[1]
    expected = twin(model).score(column(observations))
    assert log_likelihood(model, observations) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("shape", ["dense", "zeros", "onward"])
def test_sums_agree_with_enumeration(shape):
    random = np.random.default_rng(4)
    model, observations = random_model(random, 3, shape), random.integers(8, size=7)
    paths, totals = references.every_path(model, references.evidence(model, observations))
    assert log_likelihood(model, observations) == pytest.approx(logsumexp(totals), rel=1e-12)
    shares = np.exp(totals - logsumexp(totals))
    expected = [np.bincount(step, shares, 3) for step in paths.T]
    np.testing.assert_allclose(posteriors(model, observations), expected, atol=1e-12)


@pytest.mark.parametrize("transitions", [np.eye(2), [[0.9, 0.1], [0.1, 0.9]]])
def test_a_start_of_zero_does_not_underflow_the_only_state_left(transitions):
    model = level_model((0, 100), transitions, start=(1, 0))
    assert log_likelihood(model, [100]) == pytest.approx(-5000 - np.log(2 * np.pi) / 2)


def test_an_outlier_does_not_lose_a_state_for_good():
    model = level_model((0, 10), [[0.99, 0.01], [0, 1]], start=(1, 0))
    assert_agrees_with_hmmlearn(model, np.array([0.0] * 50 + [100.0] + [0.0] * 50))


@pytest.mark.parametrize("transitions", [np.eye(2), [[0.9, 0.1], [0.1, 0.9]]])
def test_a_break_starts_afresh_from_every_state(transitions):
    strict = {"kind": "categorical", "features": ["x"], "symbols": ["a", "b"]}
    model = level_model(
        0 * np.ones(2), transitions, (1, 0), emissions=[strict | {"probabilities": np.eye(2)}]
    )
    observations = ["b", "b", "a"]
    path, score = viterbi(model, observations)
    assert (path.tolist(), score) == ([1, 1, 0], -np.inf)
    assert log_likelihood(model, observations) == -np.inf
    np.testing.assert_allclose(posteriors(model, observations), np.eye(2)[[1, 1, 0]])


@pytest.mark.parametrize("shape", ["sticky", "zeros"])
def test_tracking_follows_the_forward_pass(shape):
    model = random_model(np.random.default_rng(6), 3, shape, "gaussian")
    observations = sample(model, 40, seed=6)[1]
    decoder = Decoder(model, track=True)
    assert decoder.probabilities is decoder.surprise is None
    for _ in range(2):
        for t, observation in enumerate(observations):
            decoder.push(observation)
            past, now = observations[:t], observations[: t + 1]
            np.testing.assert_allclose(
                decoder.probabilities, posteriors(model, now)[-1], atol=1e-12
            )
            assert decoder.surprise == pytest.approx(
                log_likelihood(model, past) - log_likelihood(model, now)
            )
        decoder.reset()


def test_no_observations():
    path, score = viterbi(level_model(), [])
    assert (len(path), score, log_likelihood(level_model(), [])) == (0, 0, 0)
    assert posteriors(level_model(), []).shape == (0, 2)


def test_lengths_must_add_up():
    with pytest.raises(ValueError, match="lengths sum to 4, but there are 3"):
        viterbi(level_model(), [0, 1, 2], lengths=[2, 2])


@pytest.mark.parametrize("shape", ["zeros", "onward", "ring", "banded", "sparse", "apart"])
@pytest.mark.parametrize("states", [3, 16, 40])
def test_wild_readings_on_chains_with_zeros_agree_with_hmmlearn(states, shape):
    """Plain probabilities would underflow on these, and then again after recovering."""
    random = np.random.default_rng(states)
    model = random_model(random, states, shape, "gaussian")
    observations = sample(model, 300, seed=0)[1]
    observations[[0, 100, 101, 250]] += random.normal(0, 60, (4, 2))
    peer, lengths = twin(model, n_iter=1, params="t"), [200, 100]
    total, smoothed = peer.score_samples(observations, lengths)
    assert log_likelihood(model, observations, lengths) == pytest.approx(total, rel=1e-10)
    passes, scorer = passes_of(model), scorer_of(model)
    found, moves = passes.rows(300), np.zeros((states, states))
    passes.smooth(scorer, observations, beginnings(300, lengths), found, 0, moves)
    np.testing.assert_allclose(found[:, :states], smoothed, atol=1e-9)
    expected = peer._do_estep(observations, lengths)[0]["trans"]
    np.testing.assert_allclose(moves, expected, atol=1e-7)


@pytest.mark.parametrize("shape", ["sticky", "dense", "onward"])
def test_a_sequence_too_long_to_keep_its_pointers_gives_the_same_path(shape, monkeypatch):
    model = random_model(np.random.default_rng(7), 20, shape, "gaussian")
    observations = sample(model, 5000, seed=7)[1]
    path, score = viterbi(model, observations, [3000, 2000])
    monkeypatch.setattr(offline, "_MOST_POINTERS", 0)
    again, same_score = viterbi(model, observations, [3000, 2000])
    assert (again.tolist(), same_score) == (path.tolist(), score)


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_correlated_features_with_gaps_score_as_their_marginals(share):
    random = np.random.default_rng(8)
    model = random_model(random, 3, "sticky", "full", features=21)
    (emission,), x = model.emissions, sample(model, 40, seed=8)[1]
    x[random.random(x.shape) < share] = np.nan
    for row, seen in zip(x, ~np.isnan(x), strict=True):
        pairs = zip(np.array(emission.means), np.array(emission.covariances), strict=True)
        scores = [
            multivariate_normal.logpdf(row[seen], m[seen], c[seen][:, seen]) for m, c in pairs
        ]
        expected = logsumexp(scores, b=model.start)
        assert log_likelihood(model, row[None]) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("symbols", [[0, 1, 2], [7, -2, 30], [5, 1 << 40, 9], ["a", "b", "c"]])
def test_every_kind_of_column_of_symbols_gives_what_single_pushes_do(symbols):
    plain = random_model(np.random.default_rng(9), 3, symbols=3)
    model = Model.build(**dict(plain) | {"emissions": [dict(plain.emissions[0], symbols=symbols)]})
    values = [[*symbols, None][n] for n in np.random.default_rng(9).integers(4, size=5000)]
    decoder = Decoder(model, None)
    commits = [commit for value in values for commit in decoder.push(value)] + decoder.flush()
    columns = [values, tuple(values), np.array(values, object), pd.Series(values)]
    columns += [
        pd.Series(values, dtype="category"),
        pd.DataFrame({"symbol": pd.Categorical(values)}),
    ]
    columns += [[float("nan") if value is None else value for value in values]]
    for given in columns:
        assert [model.states[n] for n in viterbi(model, given)[0]] == [c.state for c in commits]
    for stranger in (np.array([0.5]), np.array([3]), ["d"], pd.Series(["d"], dtype="category")):
        with pytest.raises(ObservationError, match="observation 0"):
            viterbi(model, stranger)
