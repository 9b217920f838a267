import numpy as np
import pytest

from streamhmm import evaluate
from tests.support.models import level_model


def judged(decoded, labels, lengths=None, **model):
    """`decoded` and `labels` have a character a step: 0 for off, 1 for on, and - for no label."""
    names = [{"0": "off", "1": "on", "-": None}.get(label, label) for label in labels]
    power = [10.0 * int(state) for state in decoded]
    return evaluate(level_model(**model), power, names, lengths)


def test_a_model_that_never_finds_the_rare_state_is_accurate_but_scores_badly():
    report = judged("0" * 10, "0000000011")
    assert (report["accuracy"], report["majority"]) == (0.8, 0.8)
    assert report["recall"] == {"off": 1, "on": 0}
    assert report["macro_f1"] == pytest.approx((16 / 18 + 0) / 2)


def test_macro_f1_counts_false_alarms_and_recall_does_not():
    report = judged("0001111111", "0000001111")
    assert report["recall"] == {"off": 0.5, "on": 1}
    assert report["macro_f1"] == pytest.approx((6 / 9 + 8 / 11) / 2)


def test_a_state_with_no_label_has_no_recall_and_a_label_with_no_state_is_wrong():
    report = judged("000000", "0000xx")
    assert report["recall"] == {"off": 1, "on": None}
    assert report["macro_f1"] == pytest.approx((8 / 10 + 0) / 2)


def test_flips_count_only_where_the_labels_could_show_them():
    decoded = "00010101011100"
    report = judged(decoded, "000------111--")
    assert (report["flips"], report["baseline"]["flips"], report["label_flips"]) == (1, 1, 1)
    assert {row["flips"] for row in report["lags"]} == {1}
    assert evaluate(level_model(), 10.0 * np.array(list(decoded), int))["flips"] == 8


@pytest.mark.parametrize(
    ("decoded", "entries", "missed", "false", "delay"),
    [
        ("00001111000011110000", 2, 0, 0, 0),
        ("00000011000000110000", 2, 0, 0, 2),
        ("00001111000000000000", 2, 1, 0, 0),
        ("00001111010011110000", 2, 0, 1, 0),
        ("00001011000011110000", 2, 0, 1, 0),
        ("00001111111111110000", 2, 1, 0, 0),
        ("00001111001111110000", 2, 1, 1, 0),
    ],
    ids=["right", "late", "missed", "false", "twice", "merged", "early"],
)
def test_entries_are_missed_false_or_late(decoded, entries, missed, false, delay):
    assert judged(decoded, "00001111000011110000")["changes"]["on"] == {
        "entries": entries,
        "missed": missed,
        "false": false,
        "median_delay": delay,
        "median_delay_seconds": None,
    }


def test_a_new_sequence_is_no_flip_and_no_entry():
    report = judged("000111", "000111", lengths=[3, 3])
    assert (report["flips"], report["label_flips"]) == (0, 0)
    assert (report["changes"]["on"]["entries"], report["changes"]["on"]["false"]) == (0, 0)


def test_with_a_period_a_delay_is_in_seconds_too():
    assert judged("000011", "001111", period=30)["changes"]["on"]["median_delay_seconds"] == 60
