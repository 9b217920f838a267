import numpy as np
import pytest

from streamhmm.model.classifier import Signal
from streamhmm.model.forest import Windows
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.model.stream_scoring import judge_of
from tests.support.classifiers import all_inputs, classified_model, readings

MODEL = classified_model()


def summarised(windows, x, starts=()):
    begins = np.zeros(len(x), np.bool_)
    begins[list(starts)] = True
    return windows.summarise(windows.new_memory(), x, begins)


def of_numbers(values, windows):
    signals, features = [Signal(feature="x")], [Feature("x", None)]
    return summarised(Windows(signals, windows, features), np.array(values, float)[:, None])[0]


@pytest.mark.parametrize("cut", [45, 130], ids=["in a silence", "among values"])
def test_inputs_are_those_of_the_plain_statement(cut):
    rows = readings(200)
    inputs, silent = summarised(judge_of(MODEL).windows, scorer_of(MODEL).encode(rows), [cut])
    expected = np.vstack([all_inputs(MODEL, rows[:cut]), all_inputs(MODEL, rows[cut:])])
    np.testing.assert_allclose(inputs, expected, rtol=1e-6, atol=1e-7)
    assert silent.tolist() == [row == (None, None) for row in rows]


def test_a_value_is_kept_through_sixteen_missing_ones_and_no_more():
    values = of_numbers([7] + [np.nan] * 17 + [2], [4])
    assert values[16, :5].tolist() == [7, 0, 16, 7, 0]
    assert np.isnan(values[17]).all()
    assert values[18].tolist() == [2, 0, 0, 2, 0, 0, 0, 0]


def test_a_stream_that_begins_at_a_level_shows_no_rise_from_zero():
    inputs = of_numbers([500] * 3, [256])
    assert inputs.tolist() == [[500, 0, step, 500, 0, 0, 0, 0] for step in range(3)]


def test_the_largest_values_leave_the_inputs_finite_and_are_forgotten():
    inputs = of_numbers([1e300, -1e300] * 5 + [1] * 1000, [4])
    assert np.isfinite(inputs).all()
    np.testing.assert_allclose(inputs[-1, 3:], [1, 0, 0, 0, 0], atol=1e-9)
