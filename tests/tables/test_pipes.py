"""What a pipe's first lines did not show must not be misread when it comes."""

import io
import json
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamhmm.errors import InputError
from streamhmm.inference.decoder import Decoder
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import pipes
from streamhmm.tables.pipes import checked_rows
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.states import StateWriter
from streamhmm.tables.table import Table
from streamhmm.tables.text import PIPE, blocks
from tests.support.files import Pipe
from tests.support.models import level_model

START = 1772357400
FEATURES = scorer_of(level_model()).features


@pytest.fixture
def decode(cli, tmp_path, monkeypatch):
    """Decodes lines that come one at a time, or as a file."""

    def decode(lines, *options, as_file=False, **model):
        data = [f"{line}\n".encode() for line in lines]
        (tmp_path / "f").write_bytes(b"".join(data))
        if len(data) > 300:  # to spare time
            data[10:-10] = [b"".join(data[10:-10])]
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


def test_nor_are_those_sorted_by_a_reading(decode):
    rows = sorted(range(120), key=lambda n: n // 20 % 2)
    with pytest.raises(InputError, match="in no order of time"):
        decode(["time,power", *(f"{START + n},{n // 20 % 2 * 30 + n % 11 / 10}" for n in rows)])


def test_but_a_few_late_rows_stop_nothing(decode):
    rows = [start + n for start in (0, 60) for n in sorted(range(60), key=lambda n: 10 < n < 16)]
    assert len(decode(["time,power", *(f"{START + n},{n % 11}" for n in rows)])) == 120


def test_shuffled_rows_are_not_decoded_as_they_come(decode):
    with pytest.raises(InputError, match="in no order of time"):
        decode(["time,power", *(f"{START + n * n % 101},{n % 11}" for n in range(50))])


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


def test_a_split_date_whose_first_row_says_little_does_not_stop_a_pipe(decode):
    rows = [f"2025,3,4,{10 + n // 4},{n % 4 * 15},{n * 7 % 60},{n % 11}" for n in range(40)]
    assert len(decode(["year,month,day,hour,minute,second,power", *rows])) == 40


def test_a_broken_payload_is_reported_once(decode, caplog):
    assert len(decode([*LOG[:9], 'tele/plug/SENSOR {"power": 1', *LOG[9:]])) == 24
    assert caplog.text.count("passed over") == 1


def test_a_first_row_that_comes_alone_is_no_list(decode):
    assert decode(ROWS) == decode(ROWS, as_file=True)


@pytest.mark.parametrize("as_log", [False, True])
@pytest.mark.parametrize(
    "others",
    [
        [{"temp": 21, "unit": "°C"}],
        [{"type": "join"}, {"type": "leave"}],
        [{"name": "a", "value": 1}, {"name": "b", "value": 2}],
        [{"channel": "A", "temp": 3}, {"channel": "B", "temp": 4}],
        [{"last_seen": "2026-03-01 09:00:00"}],
    ],
)
def test_messages_that_hold_no_feature_change_nothing(decode, others, as_log):
    def line(record):
        topic = "home/plug " if "power" in record else "home/other "
        return as_log * topic + json.dumps(record)

    own = [{"ts": START + n, "power": n % 11, "unit": "W", "state": "ON"} for n in range(30)]
    mixed = [line(each) for record in own for each in (record, *others)]
    alone = decode(map(line, own))
    assert (len(alone), decode(mixed), decode(mixed, as_file=True)) == (30, alone, alone)


def test_a_unit_counts_only_on_the_rows_that_hold_its_feature(decode):
    rows = [f"{START + n},21,,°C" if n % 2 else f"{START + n},,{n % 11},W" for n in range(40)]
    lines = ["time,temp,power,unit", *rows]
    assert len(decode(lines, "--streams-by", "none", as_file=True)) == 40


def test_machines_may_be_named_like_units(piped):
    assert len(piped(records("unit", "AC" * 10), False, "--streams-by", "unit")) == 20


def test_dates_that_only_some_rows_have_are_not_taken_for_the_times(decode):
    rows = [f"{row},{'2026-01-05 10:00:0' + row[9] if n > 9 else ''}" for n, row in enumerate(ROWS)]
    lines = ["time,power,updated", *rows]
    assert decode(lines) == decode(lines, as_file=True) == decode(["time,power", *ROWS])


def test_it_says_what_it_waits_for(decode, caplog):
    with pytest.raises(InputError, match='no column "power"'):
        decode(["time,watts", *ROWS[:5]])
    assert caplog.text.count('waiting for "power"; so far it has "time", "watts"') == 1


def until_refused(lines, size):
    """The rows that a pipe gives out before it is refused. Its first `size` lines come together."""
    parts = [f"{part}\n".encode() for part in ["\n".join(lines[:size]), *lines[size:]]]
    given = 0
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError):
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(*parts))))
        for rows in checked_rows(Table(PIPE, ReadOptions(), FEATURES), level_model()):
            given += len(rows.batch)
    return given


@pytest.mark.parametrize("usual", [9, 400])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"unit": "W"}, {"unit": "kW"}),
        ({"id": 7}, {"id": 9}),
        ({"device": "plug1"}, {"device": "plug2"}),
    ],
)
def test_no_row_is_given_out_from_the_line_that_shows_the_fault(usual, before, after):
    extras = [before] * usual + [after] * 50
    lines = [json.dumps({"time": START + n, "power": n % 11} | e) for n, e in enumerate(extras)]
    assert until_refused(lines, size=max(4, usual - 50)) == usual


def shortest_refused_file(lines, start, tmp_path):
    for count in range(start, len(lines)):
        (tmp_path / "f").write_text("\n".join(lines[:count]) + "\n")
        try:
            Table(tmp_path / "f", ReadOptions(), FEATURES)
        except InputError:
            return count
    raise AssertionError("it is a good file")


def test_a_pipe_stops_where_its_lines_would_be_refused_as_a_file(tmp_path):
    rows = [f"{START + n % 330},{n % 11},{7 + n // 200 % 2 * (n < 330)}" for n in range(340)]
    lines = ["time,power,which", *rows]
    good_rows = shortest_refused_file(lines, 320, tmp_path) - 2
    assert until_refused(lines, size=320) == good_rows


def test_lines_that_bring_nothing_new_are_not_read_again(decode, monkeypatch):
    files = []
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", math.inf)
    monkeypatch.setattr(pipes, "Table", lambda *a, **k: files.append(a) or Table(*a, **k))
    rows = [f"{START + n},{n % 11},{230 + n % 7 / 2:g},plug1" for n in range(500)]
    assert len(decode(["\n".join(["time,power,volts,device", *rows[:300]]), *rows[300:]])) == 500
    assert len(files) <= 6  # two of them at its end


def test_a_burst_is_given_whole_without_waiting_for_more():
    burst, (reader, writer) = "1234567\n" * 50_000, os.pipe()
    with open(reader, "rb") as source, open(writer, "w", 1) as sink, ThreadPoolExecutor() as pool:
        pool.submit(sink.write, burst)
        given, parts = "", blocks(source, "pipe", is_pipe=True)
        while len(given) < len(burst):
            given += next(parts)[1]
    assert given == burst


def test_it_says_so_while_its_first_lines_leave_something_open(piped, caplog):
    with pytest.raises(InputError, match="several series"):
        piped(records("plug", "ab" * 20), False)
    assert caplog.text.count("waiting until more lines") == 1


@pytest.mark.parametrize(
    "lines",
    [
        ["time,power", ROWS[1], ROWS[0], *ROWS[2:]],
        ["id,time,power", *(f"{n},{ROWS[n]}" for n in [0, 1, *range(1, 24)])],
    ],
    ids=["a step back", "a message sent twice"],
)
def test_one_oddity_in_the_first_lines_does_not_end_a_pipe(decode, lines):
    assert decode(lines) == decode(lines, as_file=True)


@pytest.mark.parametrize(("column", "names"), [("device", "abcdef"), ("sensor_id", range(6))])
def test_devices_are_not_mixed_before_the_first_comes_again(decode, column, names):
    lines = [json.dumps(record) for record in records(column, names)]
    assert until_refused(lines, size=1) == 1
    assert [row.split(",")[0] for row in decode(lines, as_file=True)] == list(map(str, names))


def test_the_first_topic_is_not_taken_for_a_feature_that_another_names(decode):
    lines = ["home/plug/voltage 230", "home/plug/power 0.2"] * 3
    assert decode(lines) == decode(lines, as_file=True)
    assert len(decode(lines[:1])) == 1


@pytest.mark.parametrize("as_file", [False, True])
def test_spaces_round_a_cell_are_no_part_of_a_streams_name(decode, as_file):
    rows = decode(["power,stream", "1, a", "2,a ", "3,a"], as_file=as_file)
    assert [row.split(",")[:2] for row in rows] == [["a", "0"], ["a", "1"], ["a", "2"]]


def test_a_recording_keeps_streams_apart_that_differ_only_by_a_space(decode):
    rows = decode(["time,stream,power", f"{START},a,1", f"{START + 1},a ,2"], as_file=True)
    assert sorted(row.split(",")[0] for row in rows) == ["a", "a "]


@pytest.mark.parametrize(
    ("column", "names"),
    [
        ("id", ["kitchen", "hall", "shed"]),
        ("id", range(1, 4)),
        ("id", range(1, 41)),
        ("id", [f"{n:032x}" for n in range(10, 15)]),
        ("id", [f"plug{n}" for n in range(310)]),
        ("meter", [48211, 48212]),
        ("room", [101, 102, 103]),
        ("which", ["kitchen", "hall", "shed"]),
        ("plug", [f"plug{n}" for n in range(30)]),
    ],
)
def test_nor_are_those_whose_column_could_mean_something_else(column, names):
    lines = [json.dumps(record) for record in records(column, [*names] * (2 + 9 // len(names)))]
    if len(names) > 300:  # to spare time
        lines[3:290] = ["\n".join(lines[3:290])]
    assert until_refused(lines, size=1) == 1


def test_saying_that_an_id_names_no_devices_keeps_a_logs_topics_apart(decode):
    lines = [f"plug{n % 2} {json.dumps(r)}" for n, r in enumerate(records("id", range(20)))]
    rows = decode(lines, "--streams-by", "topic,none")
    assert {row.split(",")[0] for row in rows} == {"plug0", "plug1"}


def test_a_write_that_is_cut_short_is_finished():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:50])

    whole, slow = io.BytesIO(), Slow()
    commits = Decoder(level_model()).push_many([0.0] * 30)
    for out in (whole, slow):
        StateWriter(out, ["off", "on"], False, False, False).write(None, commits, None)
    assert slow.getvalue() == whole.getvalue()
    assert len(whole.getvalue()) > 200
