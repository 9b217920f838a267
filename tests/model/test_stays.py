import numpy as np
import pytest

from streamhmm import Model, ModelError
from streamhmm.model.model import fingerprint
from tests.support.models import level_model

BY_HAND = """
states = ["empty", "occupied"]
period = "1min"
stays = { empty = "3h", occupied = "20min" }

[[emissions]]
kind = "poisson"
features = ["motion"]
rates = [[0.1], [3]]
"""


def built(states=("off", "on"), **fields):
    counts = {"kind": "poisson", "features": ["n"], "rates": [[1]] * len(states)}
    return Model.build(states=states, emissions=[counts], **fields)


def test_stays_by_hand_stand_in_for_start_and_transitions(tmp_path):
    (path := tmp_path / "m.toml").write_text(BY_HAND)
    model = Model.load(path)
    np.testing.assert_allclose(model.transitions, [[179 / 180, 1 / 180], [1 / 20, 19 / 20]])
    np.testing.assert_allclose(model.start, [0.9, 0.1])
    model.save(path)
    assert fingerprint(Model.load(path)) == fingerprint(model)


def test_with_no_period_they_are_steps_and_a_sample_counts_by_its_mean():
    model = built(["a", "b", "c"], stays={"a": 1, "b": [2, 2, 8], "c": 10})
    expected = [[0, 0.5, 0.5], [0.125, 0.75, 0.125], [0.05, 0.05, 0.9]]
    np.testing.assert_allclose(model.transitions, expected)
    np.testing.assert_allclose(model.start @ np.array(expected), model.start)


def test_a_lone_state_is_never_left():
    assert built(["a"], stays={"a": 5}).transitions == [[1]]


def test_what_is_given_is_kept():
    assert level_model(stays={"on": 1000}).transitions == level_model().transitions
    assert built(stays={"off": 2, "on": 8}, start=[1, 0]).start == [1, 0]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({}, 'transitions: is missing; add it, or give "stays"'),
        ({"transitions": np.eye(2)}, 'start: is missing; add it, or give "stays"'),
        ({"stays": {"on": 5}}, 'stays lacks "off"'),
        ({"stays": {"on": 5, "of": 5}}, 'stays names "of"; use "off"'),
        ({"stays": {"on": "1h", "off": 5}}, 'need a "period"'),
        ({"stays": {"on": ("1h", "2h"), "off": 5}}, 'need a "period"'),
        ({"stays": {"on": "5s", "off": 60}, "period": 10}, '"on" less than one step'),
        ({"stays": {"on": [], "off": 5}}, '"on" no length'),
        ({"stays": {"on": "long", "off": 5}, "period": 1}, r'on\.length: "long" is not a duration'),
        ({"stays": {"on": [5, np.nan], "off": 5}}, r"stays\.on\.lengths\[1\]: .*finite"),
        ({"stays": {"on": -5, "off": 5}}, r"stays\.on\.length: .*greater than"),
        ({"stays": "1h"}, "stays: "),
        ({"stays": {"on": 5, "off": 5}, "learned_from": [1]}, "learned_from has 1 entries, not 2"),
    ],
)
def test_bad_stays_are_refused(fields, error):
    with pytest.raises(ModelError, match=error):
        built(**fields)
