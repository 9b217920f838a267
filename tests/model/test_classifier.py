"""Kernels check no bounds, so a model file must not be able to lead them astray."""

import json
import math
from functools import reduce
from operator import getitem

import pytest

from streamhmm import Model, ModelError, viterbi
from streamhmm.model.model import fingerprint
from tests.support.classifiers import classified_fields, classified_model, readings

# Tree 3 has the splits 0, 1 and 2, and four leaves. There are 54 inputs.
FAULTS = [
    ("trees.3.inputs.0", 54, r"trees\[3\]: inputs holds 54; use 0 to 53"),
    ("trees.3.inputs.2", -1, "inputs holds -1"),
    ("trees.3.inputs.0", 1.5, r"trees\[3\].inputs\[0\]: .*integer"),
    ("trees.3.inputs.0", 2**64, "inputs holds"),
    ("trees.3.below.0", 3, "split 0 leads to 3"),
    ("trees.3.above.2", -5, "split 2 leads to -5"),
    ("trees.3.missing.1", 2**63, "split 1 leads to"),
    ("trees.3.below.1", 1, "split 1 leads to 1"),
    ("trees.3.above.2", 0, "split 2 leads to 0"),
    ("trees.3.missing.2", 1, "split 2 leads to 1"),
    ("trees.3.inputs", [0, 0], "thresholds has 3 entries, not 2"),
    ("trees.3.thresholds", [0], "thresholds has 1 entries, not 3"),
    ("trees.3.below", [1, -1], "below has 2 entries, not 3"),
    ("trees.3.above", [], "above has 0 entries, not 3"),
    ("trees.3.missing", [1, -1, -1, -1], "missing has 4 entries, not 3"),
    ("trees.3.leaves", [0, 0, 0], "leads to -4"),
    ("trees.0.leaves", [], r"trees\[0\].leaves: .*at least 1"),
    ("trees.3.thresholds.0", math.nan, r"thresholds\[0\]: .*finite"),
    ("trees.3.thresholds.0", 1e39, r"thresholds\[0\]: .*less than"),
    ("trees.3.leaves.0", math.nan, r"leaves\[0\]: .*finite"),
    ("trees.3.leaves.0", -1e308, r"leaves\[0\]: .*greater than"),
    ("trees.3.state", "warm", 'state "warm" is not one'),
    ("trees.3.leafs", [0], 'unknown key "leafs"; did you mean "leaves"'),
    ("trees", [], "trees: .*at least 1"),
    ("offsets", [0, 0], "offsets has 2 entries, not 3"),
    ("offsets.0", math.inf, r"offsets\[0\]: .*finite"),
    ("weight", 0, "weight: .*greater than 0"),
    ("weight", math.nan, "weight: .*finite"),
    ("windows.0", 0, r"windows\[0\]: .*greater than or equal to 1"),
    ("windows.0", 10**12, r"windows\[0\]: .*less than"),
    ("windows", [4] * 17, "windows: .*at most 16"),
    ("windows", [4], "inputs holds .*; use 0 to 23"),
    ("signals", [], "signals: .*at least 1"),
    ("signals", [{"feature": "power"}] * 4097, "signals: .*at most 4096"),
    ("signals.0.feature", "volts", 'signals names "volts"; use "power"'),
    ("signals.0.symbol", "open", '"power" is a number'),
    ("signals.1.symbol", "locked", '"door" needs a symbol among "shut"'),
    ("signals.1.symbol", None, '"door" needs a symbol'),
    ("signals.2.above", math.nan, "above: .*finite"),
    ("signals.2.above", None, '"above" and "pause" go together'),
    ("signals.2.pause", None, '"above" and "pause" go together'),
    ("signals.2.pause", -1, "pause: .*greater than"),
]


@pytest.mark.parametrize(("place", "value", "error"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_bad_classifier_is_refused_in_one_line(tmp_path, place, value, error):
    fields = classified_fields()
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
    reduce(getitem, parents, fields["classifier"])[last] = value
    (path := tmp_path / "m.json").write_text(json.dumps(fields))
    with pytest.raises(ModelError, match=rf"m\.json: classifier.*{error}") as caught:
        Model.load(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["m.toml", "m.json"])
def test_a_saved_model_loads_as_the_same(tmp_path, name):
    model = classified_model(
        period="10s", stays={"off": "3h", "low": [30, "2min"]}, learned_from=[5, 6, 7.5]
    )
    model.save(tmp_path / name)
    loaded = Model.load(tmp_path / name)
    assert loaded == model == Model.build(**dict(model))
    assert fingerprint(loaded) == fingerprint(model)
    assert viterbi(loaded, readings(50))[1] == viterbi(model, readings(50))[1]


def test_one_changed_leaf_makes_another_model():
    fields = classified_fields()
    fields["classifier"]["trees"][5]["leaves"][0] += 1e-9
    assert fingerprint(Model.build(**fields)) != fingerprint(classified_model())
