import numpy as np
import pandas as pd
import pytest

from streamhmm import fit, sample, viterbi
from streamhmm.errors import InputError
from streamhmm.learning.choose_families import choose_families
from streamhmm.model.observations import Feature
from tests.support.models import level_model


def correlated_around_text(seed):
    """The state shows only in the difference of two columns, which a text column separates."""
    random = np.random.default_rng(seed)
    path = sample(level_model(), 3000, seed=seed)[0]
    a = random.normal(0, 5, len(path))
    b = a + path + random.normal(0, 0.1, len(path))
    return path, pd.DataFrame({"a": a, "door": random.choice(["open", "shut"], len(path)), "b": b})


@pytest.mark.parametrize("positional", [False, True])
def test_columns_are_modelled_jointly_across_text_and_keep_their_order(positional):
    (path, train), (truth, test) = correlated_around_text(0), correlated_around_text(1)
    names = ["a", "door", "b"]
    if positional:
        train, test = train.to_numpy().tolist(), test.to_numpy().tolist()
        names = ["x0", "x1", "x2"]
    model = fit(train, labels=path).model
    assert (viterbi(model, test)[0] == truth).mean() >= 0.999
    assert model.features == names
    assert [emission.features for emission in model.emissions] == [names[::2], names[1:2]]
    for labels in (None, path):
        refitted = fit(train, initial=model, labels=labels).model
        assert refitted.features == names
        assert (viterbi(refitted, test)[0] == truth).mean() >= 0.999


@pytest.mark.filterwarnings("ignore:column .* alone decides")
def test_states_are_found_across_text_and_need_no_key_when_columns_are_together():
    path, power = sample(level_model(), 500, seed=0)
    door = np.where(path, "open", "shut")
    apart = pd.DataFrame({"power": power, "door": door, "heat": -power + np.cos(power * 99)})
    assert (viterbi(fit(apart, 2).model, apart.to_numpy())[0] == path).all()
    together = fit(apart[["door", "power", "heat"]], 2).model
    assert together.model_dump()["features"] is None
    assert (viterbi(together, apart)[0] == path).all()  # ordered by power, not by the door


def test_a_feature_may_be_called_label():
    path, power = sample(level_model(), 300, seed=0)
    model = fit(power, features=["label"], labels=path).model
    np.testing.assert_allclose(model.emissions[0].means, [[0], [10]], atol=0.3)


def test_each_symbolic_column_has_its_own_emission_and_the_callers_values_stay():
    x = np.array([[1.0, 0.5, 0], [2, 0.7, 1]])
    features = [Feature(name, None) for name in "abc"]
    data = choose_families(features, x, np.array([True, False]), None, 2)
    assert [group.columns for group in data.groups] == [[0], [1], [2]]
    assert (data.features[0].symbols, data.x[:, 0].tolist()) == ([1, 2], [0, 1])
    assert (features[0].symbols, x[:, 0].tolist()) == (None, [1, 2])


@pytest.mark.parametrize(
    ("names", "kind", "message"),
    [("aa", None, '"a" appears 2 times'), ("ab", "scores", 'cannot fit "a" as "scores"')],
)
def test_what_cannot_be_fitted_is_refused(names, kind, message):
    with pytest.raises(InputError, match=message):
        choose_families(
            [Feature(name, None) for name in names], np.eye(2), np.array([True, False]), kind, 2
        )
