import numpy as np
import pytest

from streamhmm import fit, sample, viterbi
from tests.learning.machines import PAUSE_STEPS, shaking, washes
from tests.support.models import level_model

POWER = washes(2)["power"].to_numpy()
ACTIVE = np.where(POWER > 5, "washing", "idle")
PAUSES = np.add.outer([140, 340], np.arange(PAUSE_STEPS)).ravel()
CORRECTION = ["washing" if step in PAUSES else None for step in range(len(POWER))]


@pytest.mark.filterwarnings("ignore:state .* never")
@pytest.mark.parametrize("steps", [slice(None), PAUSES], ids=["in a recording", "alone"])
def test_labelling_two_pauses_moves_a_state_by_no_more_than_their_share(steps):
    model = fit(POWER, labels=ACTIVE).model
    corrected = fit(POWER[steps], labels=np.array(CORRECTION)[steps], initial=model).model
    (_, before), (idle, after) = (m.emissions[0].levels()[:, 0] for m in (model, corrected))
    assert idle == pytest.approx(1, abs=0.1)
    assert 0.85 * before < after < before


def test_a_model_written_by_hand_is_corrected_and_not_replaced():
    model = fit([0.1, 1.2, 2.3] * 10, labels=["on"] * 30, initial=level_model()).model
    assert 9 < model.emissions[0].means[1][0] < 10


def test_old_and_new_steps_count_alike():
    old, new = (sample(level_model(means), 2000, seed=0) for means in ((0, 10), (0, 12)))
    model = fit(new[1], initial=fit(old[1], labels=old[0]).model).model
    assert model.emissions[0].means[1] == pytest.approx([11], abs=0.15)
    assert sum(model.learned_from) == pytest.approx(4000, abs=1)


@pytest.mark.parametrize("had_one", [True, False])
def test_a_classifier_takes_up_a_correction_and_keeps_the_rest(had_one):
    model = fit(POWER, labels=ACTIVE, classifier=had_one).model
    assert not viterbi(model, POWER)[0][PAUSES].any()
    asked = None if had_one else True
    corrected = fit(POWER, labels=CORRECTION, initial=model, classifier=asked).model
    wanted = POWER > 5
    wanted[PAUSES] = True
    assert (viterbi(corrected, POWER)[0] != wanted).sum() <= 2
    assert corrected.stays["washing"].count(80) == 2


def test_onward_without_labels_the_classifier_says_what_the_states_were():
    """The emissions cannot tell these states apart, so their stays would be nonsense."""
    path, x = shaking()
    model = fit(x, labels=path).model
    unseen = shaking(seed=1)[1]
    onward = fit(unseen, initial=model).model
    assert onward.classifier == model.classifier
    for lengths in onward.stays.values():
        assert lengths == pytest.approx([60] * len(lengths), abs=5)
    assert onward.learned_from == pytest.approx([1200, 1200], abs=10)
    assert len(onward.stays["0"]) == 2 * len(model.stays["0"])
    assert fit(unseen, initial=model, classifier=False).model.classifier is None
