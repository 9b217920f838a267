import numpy as np
import pytest
from scipy.special import logsumexp

from streamhmm import Decoder, log_likelihood, posteriors, sample, viterbi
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


def test_a_long_run_in_log_space():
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
