import numpy as np

from streamhmm import fit, viterbi
from streamhmm.inference.sequences import beginnings
from streamhmm.learning.choose_families import choose_families
from streamhmm.learning.starts import first_paths
from streamhmm.model.observations import Feature

PATH = np.tile(np.repeat([0, 1], 200), 5)


def test_a_feature_that_is_sometimes_exactly_zero_does_not_decide_the_states():
    random = np.random.default_rng(0)
    lit = np.arange(len(PATH)) // 100 % 2
    x = np.column_stack([random.normal(5 * PATH), lit * random.exponential(size=len(PATH))])
    assert (viterbi(fit(x, 2).model, x)[0] == PATH).mean() > 0.99


def test_a_clustering_start_ignores_glitches():
    x = np.random.default_rng(0).normal(10 * PATH)[:, None]
    x[[100, 900]] = 65535
    data = choose_families([Feature("power", None)], x, beginnings(len(x), None), "student_t", 2)
    agreement = (first_paths(data, 2, seed=0)[0]() == PATH).mean()
    assert max(agreement, 1 - agreement) > 0.95
