import numpy as np
import pytest

from streamhmm import log_likelihood, viterbi
from streamhmm.learning.baum_welch import one_hot
from streamhmm.model.families import BY_KIND
from streamhmm.model.families.emission import Evidence, Structure
from streamhmm.model.observations import Feature
from tests.support.models import level_model


@pytest.mark.parametrize("kind", BY_KIND)
def test_every_family_makes_a_first_estimate_that_tells_the_states_apart(kind):
    family, path = BY_KIND[kind], np.repeat([0, 1], 50)
    features = [Feature("a", [0, 1])] if family.symbolic else [Feature(n, None) for n in "ab"]
    x = np.eye(2)[path, : len(features)].copy()
    evidence = Evidence(x, one_hot(path, 2), 2, np.full(len(features), 0.01))
    model = level_model(emissions=[family.initial(features, evidence, Structure())])
    assert model.emissions[0].kind == kind
    assert viterbi(model, x)[0].tolist() == path.tolist()
    assert np.isfinite(log_likelihood(model, x))
