"""Times that a device prints on lines of their own."""

import io
import sys
from datetime import datetime, timedelta

import pytest

from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import text
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from tests.support.files import Loaded, Pipe
from tests.support.models import level_model

POWER = [20.5, 19.25, 21.0, 28.5, 27.75, 19.5, 30.25, 20.0] * 3
TIMES = [f"2026-03-15T10:00:{second:02}" for second in range(24)]


def count_live_states(monkeypatch, *pieces):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(*pieces))))
    table = Table(text.PIPE, ReadOptions(), scorer_of(level_model()).features)
    return sum(len(some) for _, some, _ in decode_table(level_model(), table, 8))


def rounds(form):
    return "".join(form.format(s=second, power=power) for second, power in enumerate(POWER))


@pytest.mark.parametrize("titles", ["", "Booting\nBuilt: 2026-01-01 08:00:00\n"])
@pytest.mark.parametrize(
    "time",
    [
        "Time: 2026-03-15 10:00:{s:02}",
        "2026-03-15T10:00:{s:02}",
        "--- 2026-03-15 10:00:{s:02} ---",
        "Time: Sun Mar 15 10:00:{s:02} 2026",
        "Date: 15/3/2026  Time: 10:00:{s:02}",
        "Date: 15/3/2026\nTime: 10:00:{s:02}",
        "Timestamp: 17735688{s:02}",
        "2026/3/15 (Sunday) 10:0:{s}",
    ],
)
def test_one_goes_with_the_readings_below_it(tmp_path, monkeypatch, titles, time):
    monkeypatch.setattr(text, "BLOCK", 256)
    content = titles + rounds(time + "\npower: {power}\n")
    loaded = Loaded(tmp_path, content)
    assert (loaded.values, loaded.times) == ({"power": POWER}, TIMES)
    monkeypatch.undo()
    assert count_live_states(monkeypatch, *content.encode().splitlines(keepends=True)) == 24


def test_but_not_if_readings_stand_above_the_first(tmp_path):
    loaded = Loaded(tmp_path, rounds("power: {power}\nTime: 2026-03-15 10:00:{s:02}\n"))
    assert (loaded.values, loaded.times) == ({"power": POWER}, [])
    assert "above them or below" in loaded.left_out["Time"]


def test_nor_one_that_heads_many_rounds(tmp_path):
    day = rounds("power: {power}\n")
    loaded = Loaded(tmp_path, f"Date: 2026-03-15\n{day}Date: 2026-03-16\n{day}")
    assert (loaded.values, loaded.times) == ({"power": POWER * 2}, [])


@pytest.mark.parametrize(
    "time",
    [
        "Time: 2026-03-15 09:00:00",
        "Next reading: 2026-03-15 10:00:{s:02}",
        "2026-03-15\nUptime: 00:00:{s:02}",
    ],
)
def test_nor_one_that_is_not_the_present(tmp_path, time):
    loaded = Loaded(tmp_path, rounds(time + "\npower: {power}\n"))
    assert (loaded.values, loaded.times) == ({"power": POWER}, [])


@pytest.mark.parametrize("instead", ["", "No time\n", "Time: 165:165:85\n"])
@pytest.mark.parametrize(
    "time", ["Time: 2026-03-15 10:00:{s:02}", "Date: 15/3/2026\nTime: 10:00:{s:02}"]
)
def test_a_round_with_none_does_not_get_the_last(tmp_path, time, instead):
    lost = time.format(s=5).split("\n")[-1] + "\n"
    content = rounds(time + "\npower: {power}\n").replace(lost, instead)
    loaded = Loaded(tmp_path, content)
    assert loaded.values == {"power": POWER}
    assert [time for time in loaded.times if time.startswith("2026")] == TIMES[:5] + TIMES[6:]


def test_one_whose_name_a_reading_has_is_refused(tmp_path):
    with pytest.raises(InputError, match='hold "Time", but cannot be read'):
        Loaded(tmp_path, rounds("Time: 2026-03-15 10:00:{s:02}\nTime: {s}03 power: {power}\n"))


def test_a_log_that_also_ends_with_one_is_refused(tmp_path):
    content = "Time: 2026-03-15 09:59:59\n" + rounds(
        "power: {power}\nTime: 2026-03-15 10:00:{s:02}\n"
    )
    with pytest.raises(InputError, match="begins and ends with a time"):
        Loaded(tmp_path, content)


def test_a_duration_is_a_reading(tmp_path):
    assert Loaded(tmp_path, rounds("Time: {power} ms\n")).values == {"Time": POWER}


def test_a_long_pipe_is_not_stopped_for_where_its_lines_were_cut(monkeypatch):
    start = datetime(2026, 3, 15)
    lines = []
    for n in range(1500):
        lines += [f"Time: {start + timedelta(minutes=n)}", "damp: 5.5", f"power: {n // 500}00.5"]
    content = "\n".join([*lines, ""]).encode()
    pieces = [content[n : n + 1000] for n in range(0, len(content), 1000)]
    assert count_live_states(monkeypatch, *pieces) == 1500


def test_a_pipe_may_begin_with_a_round_of_many_lines(monkeypatch):
    content = rounds("power = {power} W\ndamp = 5 %\nAir pressure = 990 hPa\nrain = 0\n")
    assert count_live_states(monkeypatch, *content.encode().splitlines(keepends=True)) == 24
