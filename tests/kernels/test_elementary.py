import numba
import numpy as np

from streamhmm.kernels.elementary import exp, log
from streamhmm.kernels.vectors import tiles


@numba.njit
def both(x, y):
    for k in range(len(x) // 4):
        tiles(x, 4)[k], tiles(y, 4)[k] = exp(tiles(x, 4)[k]), log(tiles(y, 4)[k])


def test_exp_and_log_are_as_good_as_numpys():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(-699, 700, 10_000), [0, -np.inf, -1e-20, 1]])
    y = np.concatenate([np.exp(random.uniform(-600, 700, 5000)), random.uniform(0.5, 2, 5000)])
    y = np.concatenate([y, [1, np.inf, 2**0.5, 1 + 1e-15]])
    expected = np.exp(x), np.log(y)
    both(x, y)
    np.testing.assert_allclose((x, y), expected, rtol=1e-15)
