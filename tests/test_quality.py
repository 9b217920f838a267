"""States on public recordings, with default settings. `make benchmark` prints the full table."""

import json

import numpy as np
import pandas as pd
import pytest

from streamhmm import evaluate, filtered, fit, viterbi
from streamhmm.learning import metrics
from tests.support.brokers import Process, draining, flood, until, write_config
from tests.support.models import recording
from tests.support.recordings import split, steps_of

pytestmark = pytest.mark.long


def test_engines_are_told_apart_without_flicker_or_overconfidence():
    train, test, labels = split("engines")
    with pytest.warns(UserWarning, match="never left"):
        model = fit(train, labels=labels).model
    report = evaluate(model, test, labels)
    assert report["macro_f1"] >= 0.87
    assert report["flips"] <= 1.25 * report["label_flips"]
    data, truth, lengths = steps_of(model, test, labels)
    assert metrics.calibration_error(filtered(model, data.values, lengths), truth) <= 0.08


def test_a_dishwasher_is_done_neither_in_its_drying_pause_nor_long_after_it():
    train, test, labels = split("cycles/dishwasher")
    model = fit(train, cycles=True, above=8, pause="35min").model
    changes = evaluate(model, test, labels)["changes"]
    assert changes["idle"]["missed"] == 0 and changes["idle"]["false"] <= 2
    assert changes["running"]["false"] <= 2
    assert changes["idle"]["median_delay_seconds"] <= 180


async def test_each_wash_gives_one_idle_through_mosquitto_with_kills(mosquitto, tmp_path):
    train, test, _ = split("cycles/washer")
    model = fit(train, cycles=True).model
    model.save(tmp_path / "m.toml")
    changes = np.flatnonzero(np.diff(test["label"] == "running")) + 1
    starts, ends = changes[0:4:2], changes[1:4:2]
    times = test["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    rows = zip(times, test["power"][: ends[-1] + 100], strict=False)
    messages = [("in/a", json.dumps({"t": t, "power": power}).encode()) for t, power in rows]
    kills = sorted([*(starts + 3), *(starts + ends) // 2, *(ends + 3)])
    broker, committed, shown = mosquitto(), {}, []

    def take(topic, payload):
        message = json.loads(payload)
        if topic.endswith(b"current"):
            shown.append(message)
        else:
            assert committed.setdefault(message["index"], message) == message

    config = write_config(tmp_path, broker.url, model="m.toml", time="t", publish="changes")
    async with draining(broker.url, "out/#", take), Process(config) as service:
        for sent, until_row in zip([0, *kills], kills, strict=False):
            await flood(broker.url, messages[sent:until_row])
            await service.end(9)
            await service.start()
        await flood(broker.url, messages[kills[-1] :])
        await until(lambda: any(m["time"] > times[ends[-1] - 3] for m in committed.values()))
    done = [
        m for m in committed.values() if m["state"] == "idle" and m.get("previous") == "running"
    ]
    assert len(done) == len(ends) == 2
    path, _ = viterbi(model, test[["power"]][: len(messages)])
    ended = np.flatnonzero(np.diff(path.astype(int)) < 0) + 1
    assert [m["time"] for m in done] == times[ended].tolist()
    assert any(m["settled"] == "running" and m["expected_end"] for m in shown)


def test_a_correction_leaves_the_real_washes_as_they_were():
    """A lamp on the same plug is labelled idle, and a long soak running."""
    model = fit(pd.read_parquet(recording("cycles/washer/train.parquet")), cycles=True).model
    power = pd.read_parquet(recording("cycles/washer/test.parquet")).power.to_numpy(float)
    before = viterbi(model, power)[0]
    start = before.argmax()
    wash, quiet = power[start : start + before[start:].argmin()], np.zeros(500)
    noise = np.random.default_rng(0).normal(0, 0.3, 150).round(1)
    lamp = np.r_[quiet, 25 + noise, quiet], ["idle"] * 1150
    soaked = np.r_[quiet, wash[:250], 3 + noise, wash[250:], quiet]
    soak = soaked, ["idle"] * 500 + ["running"] * (len(soaked) - 1000) + ["idle"] * 500
    for readings, labels in (lamp, soak):
        corrected = fit(readings, labels=labels, initial=model).model
        states = np.array(corrected.states)[viterbi(corrected, readings)[0]]
        assert (states != labels).sum() < 10
        assert (viterbi(corrected, power)[0] != before).sum() < before.sum() / 100
