import numpy as np
import pytest

from streamhmm import fit, viterbi
from streamhmm.learning.glitches import glitches_in

pytestmark = pytest.mark.filterwarnings("ignore:feature .* wild reading")

PATH = np.tile(np.repeat([0, 1], 100), 10)
GLITCHES = {"one": [150], "side by side": [150, 151], "scattered": list(range(150, 1900, 260))}


def fitted(x, labelled, **more):
    return fit(x, **{"labels": PATH, "classifier": False} if labelled else {"states": 2}, **more)


def accuracy(result, x):
    return (viterbi(result.model, x)[0] == PATH).mean()


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("glitches", GLITCHES)
def test_glitches_do_not_spoil_a_column_of_a_few_whole_numbers(glitches, labelled):
    x = np.random.default_rng(0).normal(20 + PATH, 0.45).round()
    x[GLITCHES[glitches]] = 85
    assert accuracy(fitted(x, labelled), x) > 0.98


@pytest.mark.parametrize("labelled", [False, True])
def test_a_thermometers_power_on_value_twice_takes_no_state(labelled):
    x = (16 * np.random.default_rng(0).normal(20 + 3 * PATH, 0.4)).round() / 16
    x[GLITCHES["side by side"]] = 85
    result = fitted(x, labelled)
    np.testing.assert_allclose(result.model.emissions[0].levels(), [[20], [23]], atol=0.1)
    assert result.warnings == ['feature "x0" has 2 wild readings, which it did not learn from']


@pytest.mark.parametrize("labelled", [False, True])
def test_one_overflowed_count_moves_no_rate(labelled):
    x = np.random.default_rng(0).poisson(2 + 6 * PATH)
    x[150] = 65535
    rates = fitted(x, labelled, kind="poisson").model.emissions[0].rates
    np.testing.assert_allclose(rates, [[2], [8]], rtol=0.05)


@pytest.mark.parametrize("labelled", [False, True])
def test_frequent_glitches_get_heavy_tails_and_cause_no_flips(labelled):
    x = np.random.default_rng(0).normal(20 + 3 * PATH, 0.4)
    x[25::50] = 85
    result = fitted(x, labelled)
    assert result.model.emissions[0].kind == "student_t"
    assert accuracy(result, x) == 1


def test_a_few_far_readings_with_a_label_of_their_own_are_a_state():
    x = np.random.default_rng(0).normal(20 + 3 * PATH, 0.4)
    labels = PATH.copy()
    x[150:153], labels[150:153] = 85, 2
    assert fit(x, labels=labels).model.emissions[0].means[2] == [85]


@pytest.mark.parametrize("labelled", [False, True])
def test_a_quiet_state_is_not_widened_toward_a_distant_one(labelled):
    path = np.arange(60) // 15 % 2
    x = np.random.default_rng(0).normal(np.where(path, 1500, 2.5), np.where(path, 35, 0.4)).round(1)
    model = fit(x, **{"labels": path} if labelled else {"states": 2}).model
    assert model.emissions[0].variances[0][0] ** 0.5 < 0.8


@pytest.mark.parametrize(("spread", "count"), [(1, 20), (800, 0)])
def test_a_code_for_no_reading_takes_no_state_however_long_it_lasts(spread, count):
    column = np.random.default_rng(0).normal(0, spread, 200)
    column[50:70] = -999
    assert glitches_in(column, None).sum() == count
