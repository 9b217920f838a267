"""`fit` and `evaluate` on data frames, and their agreement with the commands."""

import json
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from streamhmm import Model, ObservationError, evaluate, fit, sample, viterbi
from tests.support.models import level_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plug(rows=200, seed=0):
    path, power = sample(level_model(means=(0, 4)), rows, seed=seed)
    times = pd.date_range("2026-03-14", periods=rows, freq="10s")
    mode = np.array(["off", "on"])[path]
    return pd.DataFrame({"time": times, "power": np.round(power, 3), "mode": mode})


def untidy(random):
    """A frame with some of what real ones have, and the settings to fit it with."""
    frame = plug(300, int(random.integers(1000)))
    is_on = (frame["mode"] == "on").to_numpy()
    frame["time"] += pd.to_timedelta(random.integers(0, 8, 300), "s")
    frame["door"] = np.where(random.random(300) < 0.2 + 0.6 * is_on, "open", "shut")
    frame["current"] = np.round(frame["power"] + random.normal(0, 1, 300), 3)
    frame["meter"] = np.arange(300) * 3
    frame["note"] = [f"note {n}" for n in range(300)]
    frame.loc[random.random(300) < 0.1, "power"] = None
    frame.loc[random.random(300) < 0.1, "door"] = None
    frame.loc[random.random(300) < 0.1, "mode"] = "unknown"
    frame.loc[random.random(300) < 0.1, "mode"] = None
    if random.random() < 0.5:
        frame["stream"] = random.choice(["b", "a"], 300)
    settings = {"labels": "mode"}
    if random.random() < 0.5:
        frame = frame.rename(columns={"mode": "truth"})
        settings = {"states": 2}
    if random.random() < 0.5:
        settings["period"] = "5s"
        frame = frame.sample(frac=1, random_state=0)
    elif random.random() < 0.5:
        frame = frame[::-1]
    if random.random() < 0.5:
        frame["time"] = frame["time"].dt.strftime("%d/%m/%Y %H:%M:%S")
    return frame, settings


@pytest.mark.parametrize("seed", range(16))
def test_the_command_and_python_fit_and_evaluate_alike(cli, tmp_path, seed):
    frame, settings = untidy(np.random.default_rng(seed))
    file = tmp_path / "f.csv"
    frame.to_csv(file, index=False)
    options = [part for key, value in settings.items() for part in (f"--{key}", value)]
    cli("fit", file, "-o", tmp_path / "command.json", *options)
    model = fit(frame, **settings).model
    model.save(tmp_path / "python.json")
    assert model.features == ["power", "door", "current"]
    assert model == Model.load(tmp_path / "command.json")
    decoded = [cli("decode", tmp_path / name, file) for name in ("command.json", "python.json")]
    assert decoded[0] == decoded[1]
    label = settings.get("labels", "truth")
    printed = cli("evaluate", tmp_path / "python.json", file, "--labels", label, "--json")
    assert evaluate(model, frame, labels=label) == json.loads(printed)


@pytest.mark.parametrize(
    "respell",
    [
        lambda f: f.set_index("time"),
        lambda f: f.assign(time=f["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda f: f.assign(time=f["time"].astype("M8[ms]").astype("int64")),
        lambda f: f.assign(date=f["time"].dt.date, time=f["time"].dt.time),
        lambda f: f.astype({"time": str}).to_dict("list"),
        lambda f: f.to_dict("list"),
        lambda f: f.convert_dtypes(),
        lambda f: f.sample(frac=1, random_state=0),
    ],
)
def test_times_are_found_however_a_frame_holds_them(respell):
    expected = fit(plug(), labels="mode", period="1min").model
    assert expected.period == 60
    assert fit(respell(plug()), labels="mode", period=timedelta(minutes=1)).model == expected


def test_unknown_is_no_label_and_none_is_one(cli, tmp_path):
    frame = plug().replace({"mode": {"off": "none"}})
    frame.loc[[3, 4, 50], "mode"] = "unknown"
    for labels in ("mode", frame["mode"], frame["mode"].tolist()):
        result = fit(frame, labels=labels, features=["power"])
        assert result.model.states == ["none", "on"]
        assert result.warnings == ['3 rows labelled "unknown" counted as having no label']
    frame.to_csv(tmp_path / "f.csv", index=False)
    cli("fit", tmp_path / "f.csv", "--labels", "mode", "-o", tmp_path / "m.json")
    assert Model.load(tmp_path / "m.json") == result.model


def test_columns_are_left_out_of_a_frame_aloud_and_never_of_an_array():
    frame = plug().rename(columns={"mode": "state"}).assign(meter=np.arange(200) * 2)
    with pytest.warns(UserWarning, match='left out "meter": it only counts up'):
        result = fit(frame, 2)
    assert result.model.features == ["power"]
    assert 'left out "state": its name says that it holds labels' in result.warnings
    named = ["meter", "state", "power"]
    assert fit(frame, 2, features=named).model.features == named
    assert fit(frame[["meter", "power"]].to_numpy(), 2).model.features == ["x0", "x1"]
    labels = frame["state"].rename("x0")
    assert fit(frame["power"].to_numpy(), labels=labels).model.features == ["x0"]


def test_a_list_of_records_is_the_frame_that_it_would_make():
    frame = pd.concat([plug().assign(device=name) for name in "ab"])
    records = frame.to_dict("records")
    model = fit(frame, labels="mode", period="5s").model
    assert fit(records, labels="mode", period="5s").model == model
    assert evaluate(model, records, "mode") == evaluate(model, frame, "mode")
    assert evaluate(model, records, "mode")["sequences"] == 2


def test_a_key_that_the_first_record_lacks_does_not_vanish():
    records = [{"a": n % 7, "b": n % 5} for n in range(100)]
    assert fit([None, {"a": 1}, *records], 2).model.features == ["a", "b"]
    with pytest.raises(ObservationError, match='no feature "b"'):
        fit([{"a": 1}, *records], 2, features=["a", "b"])


def test_a_model_takes_the_frame_that_it_was_fitted_on():
    frame = plug().assign(door=["ON", "on", "unknown", "1.0"] * 50)
    model = fit(frame, labels="mode").model
    assert len(viterbi(model, frame)[0]) == 200


def test_frames_streams_and_lengths_are_sequences():
    frames = [plug(seed=0), plug(100, seed=1)]
    joined = pd.concat(frames)
    model = fit(frames, labels="mode").model
    assert model != fit(joined, labels="mode").model
    assert model == fit(joined, labels="mode", lengths=[200, 100]).model
    assert model == fit(joined.assign(stream=[7] * 200 + [3] * 100), labels="mode").model
    assert model == fit(frames, labels=joined["mode"]).model
    assert evaluate(model, frames)["sequences"] == 2
    assert evaluate(model, joined["power"].to_numpy(), lengths=[1, 2, 297])["sequences"] == 3


def test_a_range_of_states_keeps_the_best():
    assert len(fit(plug(600)[["power"]], range(1, 4), max_iterations=50).model.states) == 2


def test_a_gap_ends_a_sequence_and_steps_without_times_are_taken_as_given():
    frame = plug().drop(range(100, 130))
    model = fit(frame, labels="mode", period=10, gap="1min").model
    assert (model.gap, evaluate(model, frame)["sequences"]) == (60, 2)
    assert evaluate(model, frame[["power"]])["steps"] == 170


def test_labels_are_paired_to_agree_the_most():
    confusion = np.array([[5, 9, 0], [0, 5, 9], [9, 0, 5]])
    labels, states = np.divmod(np.repeat(np.arange(9), confusion.ravel()), 3)
    shown = {"features": ["x"], "symbols": [0, 1, 2], "probabilities": np.eye(3).tolist()}
    model = Model.build(
        states=["a", "b", "c"],
        start=[1 / 3] * 3,
        transitions=[[1 / 3] * 3] * 3,
        emissions=[{"kind": "categorical"} | shown],
    )
    report = evaluate(model, states, labels=labels)
    assert report["accuracy"] == pytest.approx(27 / 42)
    assert report["labels"] == {"0": "b", "1": "c", "2": "a"}
    extra = evaluate(model, [*states, 0], labels=[*labels, 3])
    assert extra["labels"] == report["labels"] | {"3": None}


@pytest.mark.parametrize(
    ("observations", "settings", "message"),
    [
        (plug(), {"labels": "truth"}, 'no feature "truth"; found "time"'),
        (plug(), {"labels": "mode", "features": ["mode"]}, "both the labels and a feature"),
        (plug(), {"labels": "mode", "states": range(2, 4)}, "the labels settle"),
        (plug(), {"states": 2, "gap": "1h"}, "a gap needs a period"),
        (plug(), {"states": 2, "period": "soon"}, "is not a duration"),
        (plug(), {"initial": level_model(), "period": 5}, "an initial model settles"),
        (plug()[["power"]], {"states": 2, "period": 5}, "a period needs times"),
        (plug().assign(time="01/02/2026"), {"states": 2, "period": 5}, "are ambiguous"),
        (plug().shift(), {"states": 2, "features": ["watts"]}, 'no feature "watts"'),
        (plug().assign(time=plug()["time"].shift()), {"states": 2, "period": 5}, "row 0: has no"),
        (plug().assign(x=np.nan), {"states": 2, "features": ["power", "x"]}, '"x" has no values'),
        ([plug(), plug()], {"states": 2, "lengths": [400]}, "leave `lengths` out"),
    ],
)
def test_what_cannot_be_fitted_is_named(observations, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(observations, **settings)


def test_a_value_that_no_state_produces_is_an_observation_error():
    counts = {"kind": "poisson", "features": ["power"], "rates": [[1], [5]]}
    with pytest.raises(ObservationError, match=r"observation 1: no state can produce 2\.5"):
        evaluate(level_model(emissions=[counts]), {"power": [1, 2.5]})


def test_fitting_arrays_imports_neither_arrow_nor_pandas():
    code = (
        "import sys, streamhmm; x = [0.1, 0.3, 5.2, 5.1] * 9;"
        "streamhmm.fit(x, initial=streamhmm.fit({'p': x}, 2).model);"
        "print(sorted({'pyarrow', 'pandas'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "[]\n"


@pytest.mark.parametrize(
    ("name", "texts"), [("Remarks", ["hot", "hot", "quick"]), ("wer", ["put it on", "took it out"])]
)
def test_a_few_notes_beside_the_labels_change_nothing(name, texts):
    frame = plug()
    noted = frame.assign(**{name: pd.Series(texts, index=range(20, 20 + 40 * len(texts), 40))})
    result = fit(noted, labels="mode", period=10)
    assert result.model == fit(frame, labels="mode", period=10).model
    assert "seems to hold notes" in result.warnings[0]


def test_records_may_have_gaps_and_nested_values():
    records = [{"a": n % 7, "errors": ["x"] if n == 50 else None} for n in range(100)]
    with pytest.warns(UserWarning, match='left out "errors": it holds lists or mappings'):
        assert fit([*records, float("nan")], 2).model.features == ["a"]


def test_a_column_that_names_the_given_sequences_is_not_asked_about():
    records = [{"a": n % 7, "trial": "pq"[n // 60], "time": n % 60} for n in range(120)]
    with pytest.warns(UserWarning, match='left out "trial": it never changes within a sequence'):
        assert fit(records, 2, lengths=[60, 60]).model.features == ["a"]
