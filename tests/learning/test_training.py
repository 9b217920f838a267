import numpy as np
import pytest

from streamhmm import fit, sample
from streamhmm.inference.sequences import beginnings
from streamhmm.learning.baum_welch import counted
from streamhmm.learning.training import from_initial
from tests.support.models import level_model


@pytest.mark.parametrize("tied", [True, False])
def test_a_model_with_one_covariance_for_all_states_keeps_to_one(tied):
    first = [[1, 0.5], [0.5, 1]]
    gaussian = {"kind": "gaussian", "features": ["a", "b"], "means": [[0, 0], [9, 9]]}
    matrices = [first, first if tied else [[2, 0], [0, 2]]]
    model = level_model(emissions=[gaussian | {"covariances": matrices}])
    off, on = fit(sample(model, 300, seed=0)[1], initial=model).model.emissions[0].covariances
    assert (off == on) is tied


@pytest.mark.filterwarnings("ignore:state .* is never left")
@pytest.mark.parametrize(("sequences", "start"), [(40, [1, 0]), (10, [0.2, 0.8])])
def test_start_is_learned_from_first_steps_only_if_there_are_many(sequences, start):
    path = np.tile([0, 1, 1, 1, 1], sequences)
    x = np.random.default_rng(0).normal(10 * path)
    model = fit(x, initial=level_model(), lengths=[5] * sequences).model
    assert model.start == pytest.approx(start, abs=0.02)


def test_no_transition_is_counted_from_one_sequence_into_the_next():
    path = np.array([0, 0, 1, 1])
    data = from_initial(level_model(), 10.0 * path[:, None], beginnings(4, [2, 2]))
    np.testing.assert_allclose(counted(data, path, 2).transitions, np.array([[2, 1], [1, 2]]) / 3)
