"""What a pipe's first lines did not show must not be misread when it comes."""

import io
import json
import sys

import pytest

from streamhmm.errors import InputError
from tests.support.files import Pipe
from tests.support.models import level_model

START = 1772357400


@pytest.fixture
def decode(cli, tmp_path, monkeypatch):
    """Decodes lines that come one at a time, or as a file."""

    def decode(lines, *options, as_file=False, **model):
        data = [f"{line}\n".encode() for line in lines]
        (tmp_path / "f").write_bytes(b"".join(data))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(*data))))
        level_model(**model).save(tmp_path / "m.json")
        source = tmp_path / "f" if as_file else "-"
        return cli("decode", tmp_path / "m.json", source, *options).splitlines()[1:]

    return decode


@pytest.fixture
def piped(decode):
    def piped(records, as_json, *options, **model):
        lines = [",".join(records[0]), *(",".join(map(str, r.values())) for r in records)]
        return decode(map(json.dumps, records) if as_json else lines, *options, **model)

    return piped


def records(column, cells):
    return [{"time": START + n, "power": n % 11, column: cell} for n, cell in enumerate(cells)]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("model", [{}, {"units": {"power": "W"}}])
def test_a_unit_that_changes_is_refused(piped, as_json, model):
    with pytest.raises(InputError, match="give them one unit"):
        piped(records("unit", ["W"] * 9 + ["kW"]), as_json, **model)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("column", "cells"),
    [("id", [7] * 400 + [9]), ("device", "aba"), ("plug", "ab" * 20), ("room", "aab" * 20)],
)
def test_a_second_device_is_not_mixed_with_the_first(piped, as_json, column, cells):
    with pytest.raises(InputError, match=f'say --streams-by "{column}"'):
        piped(records(column, cells), as_json)
    rows = piped(records(column, cells), as_json, "--streams-by", column)
    assert {row.split(",")[0] for row in rows} == set(map(str, cells))


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("column", "cells"),
    [("id", range(40)), ("mode", "a" * 20 + "b" * 20), ("switch", ["on", "off"] * 20)],
)
def test_other_columns_may_change(piped, as_json, column, cells):
    assert len(piped(records(column, cells), as_json)) == 40


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        ({"id": "b"}, "several devices"),
        ({"channel": 2}, "several series"),
        ({"unit": "kW"}, "unit"),
    ],
)
def test_a_field_that_the_first_lines_lack_is_still_heeded(decode, late, cause):
    ((key, value),) = late.items()
    usual = {"id": "a", "channel": 1, "unit": "W"}[key]
    extras = [{}] * 3 + [{key: usual}, {key: value}] * 20
    lines = [json.dumps({"time": START + n, "power": n % 11} | e) for n, e in enumerate(extras)]
    with pytest.raises(InputError, match=cause):
        decode(lines)


def test_rows_that_come_newest_first_are_not_decoded_backwards(decode):
    with pytest.raises(InputError, match="give it as a file"):
        decode(["time,power", *(f"{START - n},{n % 11}" for n in range(30))])


def test_dates_that_the_first_lines_leave_open_are_read_as_in_a_file(decode):
    days = ["03/03/2026", "04/03/2026", "05/03/2026"]
    lines = ["time,power", *(f"{day} {hour}:00,{hour}" for day in days for hour in range(24))]
    assert decode(lines) == decode(lines, as_file=True)


ROWS = [f"{START + n},{10 * (n % 8 > 3)}" for n in range(24)]
LOG = [f'tele/plug/SENSOR {{"time": {START + n}, "power": {10 * (n % 8 > 3)}}}' for n in range(24)]


@pytest.mark.parametrize(
    "lines",
    [
        ["Logger export", "Serial,123", "time,power", *ROWS],
        ["time,power", "s,W", *ROWS],
        ["tele/plug/LWT Online", *LOG],
        [f"plug/power {10 * (n % 8 > 3)}" for n in range(24)],
        json.dumps([{"power": 10 * (n % 8 > 3)} for n in range(24)], indent=1).splitlines(),
    ],
    ids=["titles", "units", "a last will", "bare values", "one JSON value"],
)
def test_what_comes_before_the_first_reading_is_read_as_in_a_file(decode, lines):
    rows = decode(lines)
    assert (len(rows), rows) == (24, decode(lines, as_file=True))


def test_a_broken_payload_is_reported_once(decode, caplog):
    assert len(decode([*LOG[:9], 'tele/plug/SENSOR {"power": 1', *LOG[9:]])) == 24
    assert caplog.text.count("passed over") == 1
