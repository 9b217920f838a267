import numpy as np
import pytest

from streamhmm import fit, sample, viterbi
from streamhmm.errors import InputError
from tests.learning.machines import shaking
from tests.support.models import level_model


def test_a_classifier_is_kept_where_it_wins():
    (path, x), (truth, unseen) = shaking(), shaking(seed=1)
    result = fit(x, labels=path)
    assert result.held_out["emissions"] < 0.6 and result.held_out["classifier"] > 0.95
    assert (viterbi(result.model, unseen)[0] == truth).mean() > 0.95
    assert result.warnings == []


def test_a_classifier_is_tried_and_dropped_where_the_emissions_are_the_truth():
    path, x = sample(level_model(means=(0, 1.5)), 1000, seed=0)
    result = fit(x, labels=path)
    assert result.held_out.keys() == {"emissions", "classifier"}
    assert result.model.classifier is None


def test_where_the_emissions_are_perfect_a_classifier_has_to_be_asked_for():
    path, x = sample(level_model(), 300, seed=0)
    plain = fit(x, labels=path)
    assert (plain.held_out, plain.model.classifier) == ({"emissions": 1}, None)
    model = fit(x, labels=path, classifier=True).model
    assert model.classifier
    assert (viterbi(model, x)[0] == path).mean() > 0.98


def test_a_classifier_that_would_win_can_be_refused():
    path, x = shaking()
    with pytest.warns(UserWarning, match="no better than always"):
        result = fit(x, labels=path, classifier=False)
    assert (list(result.held_out), result.model.classifier) == (["emissions"], None)


def test_a_classifier_learns_from_the_order_of_symbols():
    symbols = list("xy" * 50 + "xxyy" * 25) * 3
    path = np.arange(len(symbols)) // 100 % 2
    assert (viterbi(fit(symbols, labels=path).model, symbols)[0] == path).mean() > 0.95


@pytest.mark.filterwarnings("ignore:state .* is never left")
def test_too_few_steps_to_hold_any_out_still_give_a_classifier_that_is_asked_for():
    result = fit([0.1, 1.2, 8.3, 9.4], labels=list("aabb"), classifier=True)
    assert result.model.classifier and result.held_out == {}


def test_labels_that_the_readings_say_nothing_of_get_a_warning():
    labels = np.where(np.arange(1000) % 100 < 80, "quiet", "busy")[::-1]
    with pytest.warns(UserWarning, match='no better than always answering "quiet"'):
        fit(np.random.default_rng(0).normal(size=1000), labels=labels)


def test_a_classifier_needs_labels():
    with pytest.raises(InputError, match="a classifier learns from labels"):
        fit([1.5, 2.5, 9.5], 2, classifier=True)
