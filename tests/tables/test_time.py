"""Short events, held symbols and the autumn hour, in files."""

import csv
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from streamhmm import Model
from streamhmm.errors import InputError
from streamhmm.tables import text
from tests.support.models import ROOT, level_model

CASES = Path(__file__).parent / "cases"
OSLO = ZoneInfo("Europe/Oslo")
MIDNIGHT = datetime(2026, 10, 24, 23, tzinfo=UTC)  # an hour before the first 02:00 in Oslo


def rows(output):
    return list(csv.DictReader(output.splitlines()))


def stays(output):
    """Whether the room is empty or occupied, and the minute from which."""
    runs = groupby(rows(output), key=lambda row: row["state"].partition("_")[0])
    return [(state, next(run)["time"][11:16]) for state, run in runs]


def test_motion_pulses_between_ticks_occupy_a_room(cli):
    found = stays(cli("decode", ROOT / "config/room.toml", CASES / "pulses.csv"))
    assert found[:2] == [("empty", "10:00"), ("occupied", "10:05")]


def test_a_door_that_swings_between_ticks_lets_someone_in_and_out(cli):
    found = stays(cli("decode", CASES / "wasp.toml", CASES / "wasp_door_swing.csv"))
    assert found == [("empty", "10:00"), ("occupied", "10:05"), ("empty", "10:20")]


def test_a_door_that_stays_shut_keeps_the_sleeper(cli):
    found = stays(cli("decode", CASES / "wasp.toml", CASES / "wasp_sleeper.csv"))
    assert found == [("empty", "22:00"), ("occupied", "22:05")]


@pytest.mark.parametrize("words", [("off", "on"), ("0", "1")])
def test_fit_sees_pulses_and_limits_only_what_reports_steadily(cli, tmp_path, words):
    lines = ["time,motion,door,label"]
    for minute in range(120):
        start, label = 1.7e9 + 60 * minute, ("away", "home")[minute // 30 % 2]
        lines.append(f"{start},,{words[minute // 50 % 2]},{label}")
        if label == "home":
            lines += [f"{start + 5},{words[1]},,{label}", f"{start + 9},{words[0]},,{label}"]
    (tmp_path / "f.csv").write_text("\n".join(lines))
    cli("fit", tmp_path / "f.csv", "--labels", "label", "--period", 60, "-o", tmp_path / "m.toml")
    model = Model.load(tmp_path / "m.toml")
    assert model.stale_after == {"door": 180}
    assert model.emissions[0].probabilities[1][1] > 0.9


def autumn_file(folder, seconds, form="wide"):
    """Four hours, of which only the first pass through the repeated one is "on"."""
    moments = [MIDNIGHT + timedelta(seconds=n) for n in range(0, 4 * 3600, seconds)]
    readings = [(f"{m.astimezone(OSLO):%Y-%m-%d %H:%M:%S}", 10 * (m.hour == 0)) for m in moments]
    if form == "long":
        lines = [
            f"{name},{power},{time}" for name in ("other", "power") for time, power in readings
        ]
        lines.insert(0, "entity_id,state,last_changed")
    else:
        lines = [f"{time},{power}" for time, power in readings]
        lines = ["time,power", *(lines[::-1] if form == "newest first" else lines)]
    (folder / "f.csv").write_text("\n".join(lines))
    level_model(period=seconds).save(folder / "m.toml")
    return folder / "m.toml", folder / "f.csv"


@pytest.mark.parametrize("form", ["wide", "long", "newest first"])
@pytest.mark.parametrize("seconds", [5, 900, 3600])
def test_row_order_settles_the_autumn_hour(cli, tmp_path, monkeypatch, seconds, form):
    monkeypatch.setattr(text, "BLOCK", 4096)
    decoded = rows(cli("decode", *autumn_file(tmp_path, seconds, form), "--timezone", OSLO.key))
    hour = 3600 // seconds
    assert [row["state"] for row in decoded] == ["off"] * hour + ["on"] * hour + ["off"] * 2 * hour


def test_an_autumn_hour_with_no_zone_is_not_sorted_away(cli, tmp_path):
    with pytest.raises(InputError, match=r"line 1442: the time goes back .* --timezone"):
        cli("decode", *autumn_file(tmp_path, 5))
