"""Filtered probabilities, forecasts and surprise."""

import numpy as np
import pytest
from scipy import stats

from streamhmm import Decoder, ObservationError, filtered, sample
from streamhmm.errors import InputError
from tests.support import references
from tests.support.classifiers import classified_level_model, evidence
from tests.support.models import level_model, random_model

HEAVY = {
    "kind": "student_t",
    "features": ["power"],
    "means": [[0], [1]],
    "scales": [[1e-3], [2e-3]],
}
SHAPES = ["sticky", "zeros"]  # the scaled kernels, and the extended


@pytest.mark.parametrize("shape", SHAPES)
def test_filtered_is_the_forward_pass_of_each_sequence(shape):
    model = random_model(np.random.default_rng(6), 3, shape, "gaussian")
    x = sample(model, 40, seed=6)[1]
    parts = [references.forward(model, references.evidence(model, p))[1] for p in (x[:15], x[15:])]
    np.testing.assert_allclose(filtered(model, x, [15, 25]), np.vstack(parts), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_forecast_is_what_so_many_missing_observations_would_give(shape):
    model = random_model(np.random.default_rng(6), 3, shape, "gaussian")
    x, decoder = sample(model, 10, seed=6)[1], Decoder(model, track=True)
    scores = np.vstack([references.evidence(model, x), np.zeros((50, 3))])
    decoder.push_many(x)
    before = decoder.snapshot()
    forecasts = [decoder.forecast(steps) for steps in range(51)]
    np.testing.assert_allclose(forecasts, references.forward(model, scores)[1][9:], atol=1e-12)
    assert decoder.snapshot() == before
    decoder.reset()
    forecasts = [decoder.forecast(steps) for steps in np.arange(1, 51)]
    np.testing.assert_allclose(forecasts, references.forward(model, scores[10:])[1], atol=1e-12)


def test_a_huge_glitch_leaves_a_chain_with_zeros_its_transitions():
    model = level_model((1, 0), [[0.98, 0.02], [0, 1]], start=(1, 0))
    np.testing.assert_allclose(filtered(model, [2.0**32, 0.5])[1], [0.98, 0.02])


def test_a_distant_forecast_is_the_long_run_share():
    decoder = Decoder(level_model(transitions=[[0.9, 0.1], [0.3, 0.7]]), track=True)
    decoder.push(10)
    np.testing.assert_allclose(decoder.forecast(10**30), [0.75, 0.25])


@pytest.mark.parametrize(
    ("pushed", "steps", "least"), [([], 0, 1), ([0], -1, 0), ([0], 1.5, 0), ([0], "1h", 0)]
)
def test_a_forecast_needs_a_whole_number_of_steps(pushed, steps, least):
    decoder = Decoder(level_model(), track=True)
    decoder.push_many(pushed)
    with pytest.raises(InputError, match=f"give a whole number from {least} up"):
        decoder.forecast(steps)


def test_a_forecast_needs_tracking():
    with pytest.raises(InputError, match="track=True"):
        Decoder(level_model()).forecast(1)


@pytest.mark.parametrize("transitions", [[[0.9, 0.1], [0.2, 0.8]], [[0.9, 0.1], [0, 1]]])
@pytest.mark.parametrize("past", [[], [0, 0]])
def test_the_floor_under_students_t_does_not_leak_into_surprise(transitions, past):
    model = level_model(transitions=transitions, emissions=[HEAVY])
    chances = filtered(model, [*past, None])[-1]
    found = []
    for value in (0.3, 100, 1e9):
        one, many = Decoder(model, track=True), Decoder(model, track=True)
        for each in [*past, value]:
            one.push(each)
        many.push_many([*past, value])
        densities = stats.t.pdf(value, model.emissions[0].degrees, [0, 1], [1e-3, 2e-3])
        assert one.surprise == pytest.approx(-np.log(chances @ densities))
        assert one.surprise == many.surprise == Decoder.restore(model, one.snapshot()).surprise
        found.append(one.surprise)
    assert found[0] + 10 < found[1] < found[2] - 10


def test_the_largest_value_is_the_most_surprising():
    decoder, found = Decoder(level_model(emissions=[HEAVY]), track=True), []
    for value in (1e9, 1e100, 1e300):
        decoder.push(value)
        found.append(decoder.surprise)
    assert found[0] < found[1] < found[2]


def test_a_long_batch_that_is_refused_leaves_the_surprise_alone():
    decoder = Decoder(level_model(emissions=[HEAVY]), track=True)
    decoder.push_many([0, 100])
    before = decoder.surprise, decoder.snapshot()
    with pytest.raises(ObservationError):
        decoder.push_many(np.append(np.ones(70_000), np.inf))
    assert (decoder.surprise, decoder.snapshot()) == before


def test_with_a_classifier_surprise_is_still_that_of_the_reading():
    model, values = classified_level_model(), [0.5, 9.0, None, 2.0, 40.0]
    decoder = Decoder(model, track=True)
    chances = references.forward(model, evidence(model, [(value,) for value in values]))[0]
    for _ in range(2):
        for value, before in zip(values, chances, strict=True):
            decoder.push(value)
            expected = 0 if value is None else -np.log(before @ stats.norm.pdf(value, [0, 10]))
            assert decoder.surprise == pytest.approx(expected, abs=1e-9)
        decoder.reset()
        assert decoder.surprise is None
