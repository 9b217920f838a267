"""Whatever a column is called, devices are not mixed, and one device is not split."""

import random
import uuid

import pandas as pd
import pytest

from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import text
from streamhmm.tables.frames import Frame
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.rows import read_rows
from streamhmm.tables.table import Table
from tests.support.models import level_model

START = 1772357400
FEATURES = scorer_of(level_model()).features
ASKED = "asked"


def named(kind, count):
    rng = random.Random(count)
    make = {
        "count": lambda n: n + 1,
        "number": lambda n: rng.randrange(10**9),
        "word": lambda n: "".join(rng.choices("abcdefghijk", k=9)),
        "plug": lambda n: f"plug{n}",
        "message": lambda n: f"msg-{n}",
        "uuid": lambda n: str(uuid.UUID(int=rng.getrandbits(128))),
    }[kind]
    return list(map(make, range(count)))


def fleet(column, names, rounds, order):
    """Each device has a level of its own."""
    rng = random.Random(0)
    levels = {name: 7 * n % 3 * 100 for n, name in enumerate(names)}
    rows = [(60 * turn, name) for turn in range(rounds) for name in names]
    if order == "one after another":
        rows.sort(key=lambda row: str(row[1]))
    if order == "at random":
        rng.shuffle(rows)
    times, cells = zip(*rows, strict=True)
    if order in ("in turn", "at random"):
        times = range(len(rows))
    columns = {"time": [START + time for time in times], column: cells}
    columns["power"] = [levels[name] + round(rng.random(), 2) for name in cells]
    return pd.DataFrame(columns).drop(columns=["time"] if order == "no times" else [])


def one_device(rows, per_second=1, **columns):
    rng = random.Random(0)
    times = [START + n // per_second for n in range(rows)]
    power = [n // 10 % 2 * 100 + round(rng.random(), 2) for n in range(rows)]
    return pd.DataFrame({"time": times, "power": power, **columns})


@pytest.fixture(params=["file", "frame"])
def streams(request, tmp_path):
    """How many there are, or ASKED."""

    def streams(frame):
        frame.to_csv(tmp_path / "f.csv", index=False)
        try:
            if request.param == "file":
                table = Table(tmp_path / "f.csv", ReadOptions(), FEATURES)
                parts = read_rows(table, FEATURES, timed=False)
            else:
                parts = Frame(frame, ["power"], None, "f").rows(FEATURES, None, False)[0][0]
            return len({rows.batch.stream for rows in parts})
        except InputError as error:
            if "several series apart" not in str(error):
                raise
            return ASKED

    return streams


@pytest.mark.parametrize("order", ["together", "one after another", "in turn", "no times"])
@pytest.mark.parametrize("kind", ["count", "number", "uuid"])
@pytest.mark.parametrize(("size", "rounds"), [(3, 4), (30, 5), (400, 3)])
def test_devices_are_never_mixed(streams, kind, size, rounds, order):
    for column in ["id", "meter", "room", "plug"]:
        assert streams(fleet(column, named(kind, size), rounds, order)) in (size, ASKED), column


@pytest.mark.parametrize("column", ["id", "room", "plug"])
@pytest.mark.parametrize("size", [2, 3, 30])
def test_nor_are_those_that_report_at_random(streams, column, size):
    assert streams(fleet(column, named("word", size), 30, "at random")) in (size, ASKED)


@pytest.mark.parametrize("column", ["id", "meter", "node"])
def test_a_large_fleet_that_is_read_together_needs_no_option(streams, column):
    assert streams(fleet(column, named("count", 400), 3, "together")) == 400


@pytest.mark.parametrize(
    ("column", "kind", "order"),
    [
        *(("id", kind, "in turn") for kind in ["word", "plug", "number"]),
        *(("id", kind, "together") for kind in ["count", "uuid"]),
        ("room", "word", "in turn"),
        ("plug", "word", "together"),
    ],
)
def test_devices_that_each_come_once_are_asked_about(streams, column, kind, order):
    assert streams(fleet(column, named(kind, 5), 1, order)) == ASKED


@pytest.mark.parametrize(
    ("column", "size", "rounds", "order"),
    [("id", 500, 2, "in turn"), ("plug", 3, 700, "one after another")],
)
def test_the_evidence_may_lie_far_into_a_file(streams, monkeypatch, column, size, rounds, order):
    monkeypatch.setattr(text, "BLOCK", 1024)
    assert streams(fleet(column, named("count", size), rounds, order)) in (size, ASKED)


@pytest.mark.parametrize("per_second", [1, 10])
@pytest.mark.parametrize("rows", [12, 1000])
@pytest.mark.parametrize("kind", ["count", "message", "uuid"])
def test_the_ids_of_messages_are_no_devices(streams, kind, rows, per_second):
    ids = named(kind, rows)
    assert streams(one_device(rows, per_second, id=ids, trace=ids)) == 1
    assert streams(one_device(rows, per_second, id=ids)[::-1]) == 1


def test_nor_is_a_count_that_each_device_keeps(streams):
    frame = fleet("device", "abc", 40, "together")
    assert streams(frame.assign(id=frame.groupby("device").cumcount())) == 3


@pytest.mark.parametrize("per_second", [1, 100])
def test_readings_do_not_split_a_device(streams, per_second):
    rng = random.Random(0)
    noise = [round(rng.gauss(500, 30)) for _ in range(1000)]
    frame = one_device(
        1000,
        per_second,
        sensor=[round(rng.gauss(21, 1), 1) for _ in noise],
        meter=[1000 + n // 7 for n in range(1000)],
        raw=noise,
        scaled=[value / 4 for value in noise],
        toss=rng.choices(["heads", "tails"], k=1000),
    )
    assert streams(frame) == 1


def test_nor_does_a_calendar(streams):
    hours = [n % 24 for n in range(1000)]
    assert streams(one_device(1000, hour=hours, sun=[abs(hour - 12.5) for hour in hours])) == 1


def test_whole_numbers_from_a_sensor_could_be_either(streams):
    assert (
        streams(one_device(500, sensor=random.Random(0).choices(range(490, 510), k=500))) == ASKED
    )


def test_the_remedies_keep_the_streams_that_are_known(tmp_path):
    frame = pd.concat(fleet("plug", "ab", 12, "together").assign(host=host) for host in "xy")
    frame.to_csv(tmp_path / "f.csv", index=False)
    with pytest.raises(InputError, match=r'--streams-by "host,plug" .* --streams-by "host,none"'):
        Table(tmp_path / "f.csv", ReadOptions(), FEATURES)
    table = Table(tmp_path / "f.csv", ReadOptions(streams_by=["host", "none"]), FEATURES)
    assert table.keys == ["host"]
