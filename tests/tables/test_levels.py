"""The odds that levels last, against hmmlearn's forward pass."""

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

from streamhmm.tables.levels import Splits


def log_likelihood(values, is_high, stay, lengths):
    shares = np.array([1 - is_high.mean(), is_high.mean()])
    means = np.array([values[~is_high].mean(), values[is_high].mean()])
    model = GaussianHMM(2)
    model.startprob_, model.transmat_ = shares, stay * np.eye(2) + (1 - stay) * shares
    model.means_, model.covars_ = (
        means[:, None],
        np.full((2, 1), np.var(values - means[is_high.astype(int)])),
    )
    return model.score(values[:, None], lengths)


@pytest.mark.parametrize("stay", [0.3, 0.999])
@pytest.mark.parametrize("lengths", [[500], [1, 130, 369]])
def test_a_gain_is_that_of_a_model_with_two_states(stay, lengths):
    values = np.random.default_rng(0).normal(4 * (np.arange(500) // 40 % 3 == 0), 1)
    rows = np.random.default_rng(1).permutation(500)  # where the file has each value
    links = np.column_stack([rows, np.append(-1, rows[:-1])])
    links[np.cumsum(lengths)[:-1], 1] = -1
    splits = Splits.of(values[np.argsort(rows), None])
    assert len(splits.shares) == 7
    for share, gain in zip(
        splits.shares, splits.log_gains(links, [stay])[0].sum(axis=0), strict=True
    ):
        is_high = values >= np.sort(values)[-round(500 * share)]
        anew = log_likelihood(values, is_high, 0, lengths)
        assert gain == pytest.approx(log_likelihood(values, is_high, stay, lengths) - anew)


def test_readings_with_one_value_or_none_are_not_split():
    readings = np.array([[np.nan, 5, 1], [np.nan, 5, np.nan], [np.nan, 5, 2]])
    splits = Splits.of(readings)
    assert splits.readings.tolist() == [2]
    assert splits.highs[:, 0] == pytest.approx([0, 0.5, 1])
