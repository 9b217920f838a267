import numpy as np
import pytest

from streamhmm import fit, viterbi
from streamhmm.errors import InputError
from tests.learning.machines import CYCLE_STEPS, IDLE_STEPS, washes

WASHES = washes(4)
WHOLE = [60 * CYCLE_STEPS] * 4


def ends(model, frame):
    return np.flatnonzero(np.diff(viterbi(model, frame[model.features])[0].astype(int)) < 0) + 1


def true_ends(count):
    return (IDLE_STEPS + CYCLE_STEPS) * np.arange(1, count + 1)


@pytest.fixture(scope="module")
def model():
    return fit(WASHES, cycles=True).model


def test_unseen_washes_end_once_each_and_not_at_their_pause(model):
    assert (model.states, model.period) == (["idle", "running"], 60)
    assert model.stays["running"] == WHOLE
    assert ends(model, washes(5, seed=1)) == pytest.approx(true_ends(5), abs=2)


def test_learning_onward_does_not_take_pauses_for_stays(model):
    onward = fit(washes(3, seed=1), initial=model).model
    assert onward.stays["running"] == pytest.approx([60 * CYCLE_STEPS] * 7, abs=120)


@pytest.mark.parametrize(
    ("given", "minutes"),
    [
        ({"pause": "2min"}, {20, 55}),
        ({"pause": 600}, {80}),
        ({"above": 1000}, {20}),
        ({"above": 300, "pause": "1h"}, {80}),
    ],
)
def test_a_level_and_a_pause_say_what_a_cycle_is(given, minutes):
    stays = fit(WASHES, cycles=True, classifier=False, **given).model.stays
    assert {seconds / 60 for seconds in stays["running"]} == minutes


@pytest.mark.filterwarnings("ignore:feature .* wild reading")
def test_a_glitch_and_a_blip_are_no_cycles():
    frame = WASHES.copy()
    frame.loc[60, "power"] = 65535
    frame.loc[260:261, "power"] = 100
    model = fit(frame, cycles=True, classifier=False).model
    assert model.stays["running"] == WHOLE


def test_pauses_that_cut_a_cycle_into_like_parts_are_still_pauses():
    frame = WASHES.copy()
    into_wash = (frame.index - IDLE_STEPS) % (IDLE_STEPS + CYCLE_STEPS)
    frame.loc[(into_wash >= 47) & (into_wash < 54), "power"] = 1
    assert fit(frame, cycles=True, classifier=False).model.stays["running"] == WHOLE


def test_a_contact_that_is_only_ever_0_or_1_has_cycles_too():
    frame = WASHES.assign(power=(WASHES["power"] > 5).astype(int))
    model = fit(frame, cycles=True).model
    assert ends(model, frame) == pytest.approx(true_ends(4), abs=2)


def test_kilowatts_are_not_taken_for_standby():
    frame = WASHES.assign(power=(WASHES["power"] / 1000).round(3))
    assert fit(frame, cycles=True, classifier=False).model.stays["running"] == WHOLE


def test_one_cycle_is_learned_with_a_warning():
    with pytest.warns(UserWarning, match="1 cycle may not show every pause"):
        model = fit(washes(1), cycles=True).model
    assert ends(model, washes(1)) == pytest.approx(true_ends(1), abs=2)


def test_cycles_are_found_in_the_power_or_else_in_the_first_feature_that_is_named():
    frame = WASHES.assign(volts=230 + np.sin(WASHES.index))
    with pytest.warns(UserWarning, match='left out "volts": cycles are found in "power"'):
        assert fit(frame, cycles=True, classifier=False).model.features == ["power"]
    frame = frame.rename(columns={"power": "amps"})[["time", "volts", "amps"]]
    with pytest.raises(InputError, match=r'name the column .* found "volts", "amps"'):
        fit(frame, cycles=True)
    model = fit(frame, cycles=True, classifier=False, features=["amps", "volts"]).model
    assert (model.features, model.stays["running"]) == (["amps", "volts"], WHOLE)


@pytest.mark.parametrize(
    ("frame", "given", "message"),
    [
        (WASHES.assign(power=1.5), {}, "never change, so there is no cycle"),
        (WASHES.assign(power=2 * (WASHES["power"] > 5)), {}, "looks like standby alone"),
        (WASHES.assign(power=0.3 + (WASHES["power"] > 5) + WASHES.index % 7 / 99), {}, "standby"),
        (WASHES, {"above": 5000}, "no reading is above 5000"),
        (WASHES, {"pause": "10h"}, "record some idle time too"),
        (WASHES, {"pause": -60}, "a pause of -60 is out of range"),
        (WASHES, {"pause": np.nan}, "a pause of nan is out of range"),
        (WASHES[["power"]], {}, "cycles need each row's time"),
        (WASHES.assign(door="shut"), {"features": ["door"]}, '"door" holds text'),
        (WASHES, {"kind": "categorical"}, "cycles are found in numbers"),
        (WASHES, {"labels": WASHES["power"] > 5}, "give labels or ask for cycles, not both"),
        (WASHES, {"states": 2}, "cycles have their own states"),
        (WASHES, {"states": 2, "cycles": False, "above": 8}, "belong to cycles"),
    ],
)
def test_what_has_no_cycles_to_learn_is_refused(frame, given, message):
    with pytest.raises(InputError, match=message):
        fit(frame, **{"cycles": True} | given)
