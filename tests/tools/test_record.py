"""`record` writes the steps that the service takes."""

import json

import numpy as np
import pytest

from streamhmm.readings.reading import Envelope
from streamhmm.streams.config import DecoderConfig
from streamhmm.tables.recording import Recording
from streamhmm.tools.record import Transcriber
from tests.support.fleets import NOW, Bench
from tests.support.models import level_model

# Nobody moves in a room that is "off", and nothing runs in one whose door is ajar.
EMISSIONS = [
    *level_model(means=(0, 1)).emissions,
    {
        "kind": "categorical",
        "features": ["door"],
        "symbols": ["shut", "open", "ajar", "gone", "unavailable"],
        "probabilities": [[0.5, 0.29, 0.2, 0, 0.01], [0.2, 0.5, 0, 0, 0.3]],
    },
    {"kind": "poisson", "features": ["moves"], "rates": [[0], [1]]},
]
INPUTS = [
    {"topic": "in/{id}", "fields": {"power": "p", "moves": "m"}},
    {"topic": "in/{id}", "fields": {"power": "p", "door": "d"}},
]
GOOD = {
    "d": ["shut", "OPEN", "open", "ajar", None, "", "unavailable"],
    "m": [0, 0, 1, "2", "unknown"],
}
BAD = {"p": ["ERR", [1], 1e200, "1,5"], "d": ["gone", "wide", {}], "m": [-1, 0.5]}


def messages(random, timed):
    """(seconds from the start, topic, payload): readings, retries, and much that is neither."""
    seconds, counts = 0.0, {"a": 100, "b": 100}

    def pick(options):
        return options[random.integers(len(options))]

    for _ in range(250):
        seconds = round(seconds + pick([0, 0.3, 0.3, 1, 1, 2, 2, 7, 25]), 1)
        stream = pick("ab")
        counts[stream] += 1
        payload = {"p": round(random.normal(0.5), 3), "d": pick(GOOD["d"]), "m": pick(GOOD["m"])}
        payload = {name: value for name, value in payload.items() if random.random() < 0.6}
        if random.random() < 0.15:
            name = pick("pdm")
            payload[name] = pick(BAD[name])
        payload |= {"n": counts[stream], "t": NOW + seconds} if timed else {"n": counts[stream]}
        data = json.dumps(payload).encode()
        if random.random() < 0.05:
            data = pick([b"{", b"", b"7", b"\xff"])
        for _ in range(2 if random.random() < 0.1 else 1):
            yield seconds, f"in/{stream}", data


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("period", [None, 2])
@pytest.mark.parametrize("seed", range(4))
def test_live_states_equal_those_of_the_recording(seed, period, timed, name, tmp_path, cli):
    grid = {"period": period, "gap": 20, "stale_after": {"power": 5}} if period else {}
    model = level_model(emissions=EMISSIONS, **grid)
    settings = {"input": INPUTS, "output": "out/{id}", "sequence": "n", "max_lag": 3}
    settings |= {"time": "t"} if timed else {}
    bench = Bench.of(model, **settings)
    transcriber = Transcriber(DecoderConfig(name="d", **settings), model)
    recording = Recording(tmp_path / name)
    for seconds, topic, payload in messages(np.random.default_rng(seed), timed):
        bench.wait(seconds - bench.clock).send(payload, topic)
        recording.add(
            transcriber.rows(Envelope(topic, payload), NOW * 10**6 + round(bench.clock * 1e6))
        )
    model.save(tmp_path / "m.json")
    decoded = cli(
        "decode", tmp_path / "m.json", tmp_path / name, "--format", "jsonl", "--max-lag", 3
    )
    rows = [json.loads(line) for line in decoded.splitlines()]
    assert bench.out.outcomes["retry"] > 5 and bench.out.refusals["value"] > 5
    bench.wait(100)
    for stream in "ab":
        filed = [row for row in rows if row["stream"] == stream]
        live = bench.on(f"out/{stream}")
        assert len(filed) > 50
        if not period:
            assert len(live) >= len(filed) - 3
        # The end of the file flushes its last steps, which live wait for what comes next.
        while filed[-1]["reason"] == "flush":
            filed.pop()
        assert [{key: m[key] for key in row} for m, row in zip(live, filed, strict=False)] == filed


def test_without_a_model_overlapping_inputs_make_one_row_and_a_retry_none():
    decoder = DecoderConfig(name="d", input=["a/+", "a/b"], output="out", sequence="n")
    transcriber = Transcriber(decoder, None)
    rows = [
        row
        for count, power in ((1, 5), (1, 5), (2, "ERR"))
        for row in transcriber.rows(
            Envelope("a/b", json.dumps({"n": count, "power": power}).encode()), 0
        )
    ]
    assert [row["power"] for row in rows] == [5, "ERR"]
