"""A pipe writes no states while its rows may be of several devices, and holds no others."""

import io
import json
import math
import os
import random
import signal
import subprocess
import sys

import pytest

from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import pipes, text, waiting
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.stopping import SIGNALS
from streamhmm.tables.table import Table
from streamhmm.tables.text import PIPE
from tests.support.brokers import COMMAND
from tests.support.files import Pipe
from tests.support.models import level_model

PIPED = subprocess.PIPE
START = 1772357400
FEATURES = scorer_of(level_model()).features


def lines_of(column, cells, powers, step=1):
    pairs = enumerate(zip(cells, powers, strict=False))
    return [json.dumps({"time": START + step * n, column: c, "power": p}) for n, (c, p) in pairs]


@pytest.fixture
def pipe_of(monkeypatch):
    """The first and last lines come one at a time, and most of those between in blocks."""

    def pipe_of(lines, singly=(), **options):
        alone = {*range(30), *singly, *range(len(lines) - 5, len(lines))}
        parts = []
        for n, line in enumerate(lines):
            if n in alone or n - 1 in alone or n % 100 == 30:
                parts.append(b"")
            parts[-1] += f"{line}\n".encode()
        source = Pipe(*parts)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(source)))
        return Table(PIPE, ReadOptions(**options), FEATURES), source

    return pipe_of


@pytest.fixture
def late_rows(pipe_of):
    """How many rows were given out only after a later line had been read."""

    def late_rows(lines, model=None, **options):
        pipe, source = pipe_of(lines, **options)
        given = late = 0
        for rows in pipes.checked_rows(pipe, model or level_model()):
            given += len(rows.batch)
            if len(lines) - b"".join(source.parts).count(b"\n") > given:
                late += len(rows.batch)
        assert given == len(lines)
        return late

    return late_rows


@pytest.fixture
def states_before_the_question(pipe_of):
    def states_before_the_question(lines, column):
        states = []
        with pytest.raises(InputError, match=f'--streams-by "{column}"'):
            for _, commits, _ in decode_table(level_model(), pipe_of(lines)[0], 256):
                states += [commit.state for commit in commits]
        return states

    return states_before_the_question


@pytest.mark.parametrize("seconds", [0, math.inf], ids=["slow", "quick"])
@pytest.mark.parametrize("size", [3, 25, 400, 900])
@pytest.mark.parametrize("column", ["id", "pump_id", "which"])
def test_a_numbered_fleet_is_not_mixed(
    states_before_the_question, monkeypatch, column, size, seconds
):
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", seconds)
    devices = list(range(size)) * max(3, 30 // size)
    powers = [device % 3 * 10 + n % 7 / 10 for n, device in enumerate(devices)]
    lines = lines_of(column, [1001 + device for device in devices], powers)
    assert states_before_the_question(lines, column) == ["off"]  # of the first row


@pytest.mark.parametrize("rest", [0, 20])
@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize("size", [2, 5, 40])
def test_no_devices_state_is_overruled_by_its_neighbours(pipe_of, size, order, rest):
    rng = random.Random(size)
    devices = [n % size if order == "in turn" else rng.randrange(size) for n in range(500)]
    truth = ["on" if device % 4 == 1 and n >= rest else "off" for n, device in enumerate(devices)]
    powers = [round(5 * (state == "on") + rng.uniform(-1, 1), 2) for state in truth]
    model = level_model(means=(0, 5), transitions=((0.9999, 0.0001), (0.0001, 0.9999)))
    pipe, _ = pipe_of(lines_of("which", [1 + device for device in devices], powers))
    states = []
    with pytest.raises(InputError, match='--streams-by "which"'):
        for _, commits, _ in decode_table(model, pipe, 256):
            states += [commit.state for commit in commits]
    assert states == truth[: len(states)]


@pytest.mark.parametrize(
    ("shares", "rest"),
    [([1] * 400, 100), ([1, 1], 3500), ([15, 1], 100)],
    ids=["within their first round", "after thousands of lines", "and seldom speak"],
)
def test_nor_of_those_that_wake(pipe_of, shares, rest):
    rng = random.Random(0)
    devices = rng.choices(range(len(shares)), shares, k=rest + 1200)
    truth = ["on" if device % 2 and n >= rest else "off" for n, device in enumerate(devices)]
    powers = [round(4 * (state == "on") + rng.uniform(-1, 1), 2) for state in truth]
    model = level_model(means=(0, 4), transitions=((0.9999, 0.0001), (0.0001, 0.9999)))
    lines = lines_of("which", [1 + device for device in devices], powers)
    pipe, _ = pipe_of(lines, singly=range(rest, rest + 30))
    states = []
    with pytest.raises(InputError, match='--streams-by "which"'):
        for _, commits, _ in decode_table(model, pipe, 256):
            states += [commit.state for commit in commits]
    assert states == truth[: len(states)]


def test_a_fleet_is_not_cleared_because_forty_of_its_devices_wake_together(pipe_of):
    devices = list(range(100)) * 6
    powers = [10 * (n >= 100 and (d < 40 or d % 4 > 0)) + n % 7 / 10 for n, d in enumerate(devices)]
    pipe, _ = pipe_of(lines_of("which", [37 * d % 100 for d in devices], powers))
    given = []
    with pytest.raises(InputError, match='--streams-by "which"'):
        given.extend(pipes.checked_rows(pipe, level_model()))
    assert sum(len(rows.batch) for rows in given) <= 140


def test_a_device_that_came_again_only_in_mid_pipe_is_found(
    states_before_the_question, monkeypatch
):
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", math.inf)
    ids = [*range(1000, 1600), *range(1000, 1100), *range(2000, 2600)]
    assert states_before_the_question(lines_of("id", ids, [0] * 1300), "id") == ["off"]


@pytest.mark.parametrize(
    ("column", "options", "is_held"),
    [
        ("id", {}, True),
        ("id", {"streams_by": ["none"]}, False),
        ("id", {"streams_by": ["topic"]}, False),
        ("msg_id", {}, False),
    ],
)
def test_an_id_that_never_comes_again_is_waited_out(late_rows, caplog, column, options, is_held):
    lines = [f"plug {line}" for line in lines_of(column, range(900), [0] * 900)]
    assert late_rows(lines, **options) == (898 if is_held else 0)
    assert caplog.text.count('--streams-by "topic,none"') == is_held


def test_rows_that_were_held_to_the_end_give_the_states_of_a_file(pipe_of, tmp_path):
    lines = lines_of("id", range(900), [n // 7 % 2 * 10 for n in range(900)])
    (tmp_path / "f").write_text("\n".join(lines))

    def decoded(table):
        parts = list(decode_table(level_model(), table, 256))
        return [(c.state, t) for _, cs, times in parts for c, t in zip(cs, times, strict=True)]

    states = decoded(pipe_of(lines)[0])
    assert len(states) == 900
    assert states == decoded(Table(tmp_path / "f", ReadOptions(), FEATURES))


def test_a_wait_neither_fills_the_disk_nor_loses_rows(late_rows, monkeypatch, caplog):
    monkeypatch.setattr(waiting, "_MOST_HELD", 40_000)
    assert 0 < late_rows(lines_of("id", range(900), [0] * 900)) < 500
    assert "taking them as one device" in caplog.text


@pytest.mark.parametrize(
    ("column", "noise", "most_late"),
    [("n", 1, 0), ("aux", 1, 0), ("n", 3, 130), ("aux", 3, 130)],  # till some states have lasted
)
def test_one_devices_other_numbers_hold_little_up(late_rows, column, noise, most_late):
    rng = random.Random(0)
    cells = [10 * n if column == "n" else round(rng.gauss(130, 30)) for n in range(400)]
    powers = [round(rng.gauss(n // 12 % 2 * 10, noise), 1) for n in range(400)]
    assert late_rows(lines_of(column, cells, powers)) <= most_late


@pytest.mark.parametrize(
    ("model", "step"),
    [({"transitions": ((0.4, 0.6), (0.6, 0.4))}, 1), ({"period": 1}, 600)],
    ids=["states that do not last", "reports of changes alone"],
)
def test_they_hold_nothing_up_where_the_model_expects_a_new_state_in_each_row(
    late_rows, model, step
):
    lines = lines_of("n", range(0, 600, 10), [0, 10] * 30, step)
    assert late_rows(lines, level_model(**model)) == 0
    assert late_rows(lines, level_model()) > 50


def test_nor_do_rare_notes(late_rows):
    notes = ["", "", "", "new fuse", "", "", "", "moved it"] + [""] * 20
    assert late_rows(lines_of("remark", notes, [0] * 28)) == 0


def test_nor_do_leaps_once_states_have_lasted(late_rows):
    assert late_rows(lines_of("n", range(600), [0] * 100 + [10] * 70 + [0, 10] * 215)) == 0


@pytest.mark.parametrize("column", ["rssi", "ApparentPower"])
def test_nor_do_leaps_beside_a_column_that_is_named_like_a_reading(late_rows, column):
    assert late_rows(lines_of(column, range(60), [0, 10] * 30)) == 0


def test_nor_does_a_glitch_while_the_column_stays_the_same(late_rows):
    assert late_rows(lines_of("n", [1] * 5 + [2] * 25, [0] * 15 + [10] + [0] * 14)) == 0


def test_nor_does_one_hold_up_long_where_the_column_changes_once(late_rows):
    assert late_rows(lines_of("starts", [7] * 6 + [8] * 24, [0] * 5 + [10] + [0] * 24)) < 5


def test_nor_beside_a_counter(late_rows):
    assert 0 < late_rows(lines_of("n", range(900), [0] * 10 + [10] + [0] * 889)) < 125


def test_visits_whose_cells_keep_no_state_show_one_device(late_rows):
    rng = random.Random(0)
    powers = [10 * (rng.random() < 0.3) for _ in range(900)]
    assert 0 < late_rows(lines_of("n", [round(rng.gauss(50, 2)) for _ in powers], powers)) < 150


def test_a_glitch_waits_until_its_cell_comes_again(late_rows):
    cells = [*range(15), 99, *range(16, 20), 99, *range(21, 30)]
    assert late_rows(lines_of("n", cells, [0] * 15 + [10] + [0] * 14)) == 4


def test_nor_do_readings_that_fit_the_model_only_loosely(late_rows):
    assert late_rows(lines_of("n", range(200), [4.9, 5.1] * 100)) == 0


def test_an_id_of_something_else_is_not_waited_for_long(late_rows):
    assert 0 < late_rows(lines_of("reading_id", range(400), [0] * 400)) < 25


def test_rows_that_wait_are_not_lost_to_a_bad_line(pipe_of):
    pipe, _ = pipe_of(lines_of("id", range(21), [0] * 20 + ["ERR"]))
    given = []
    with pytest.raises(InputError, match="line 21"):
        given.extend(pipes.checked_rows(pipe, level_model()))
    assert sum(len(rows.batch) for rows in given) == 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_nor_to_a_signal(tmp_path, number):
    level_model().save(tmp_path / "m.json")
    command = [*COMMAND, "decode", tmp_path / "m.json", "-"]
    with subprocess.Popen(command, stdin=PIPED, stdout=PIPED, stderr=PIPED, bufsize=0) as child:
        lines = lines_of("id", range(21), [0] * 19 + [5, 10])
        child.stdin.write("\n".join(lines).encode()[:-2])  # the last is cut short
        assert b"waiting" in child.stderr.readline()
        child.send_signal(number)
        assert len(child.stdout.read().splitlines()) == 1 + 20
        assert b"Traceback" not in child.stderr.read()
        assert child.wait() in (-number, 128 + number)


def test_nor_to_one_that_comes_in_a_burst(monkeypatch):
    class Busy(Pipe):
        def readinto(self, buffer):
            if len(self.parts) == 2:
                signal.raise_signal(signal.SIGINT)
            return super().readinto(buffer)

    source = io.BufferedReader(Busy(b"1\n" * 9000, b"2\n" * 9000, b"3\r"))
    monkeypatch.setattr(text, "select", lambda *_: ([source], [], []))
    read = []
    with pytest.raises(KeyboardInterrupt), SIGNALS.put_off():
        read.extend(lines for _, lines in text.blocks(source, "pipe", is_pipe=True))
    assert "".join(read) == "1\n" * 9000 + "2\n" * 9000 + "3\n"


def test_a_signal_does_not_hide_a_refusal(caplog):
    with pytest.raises(KeyboardInterrupt), SIGNALS.put_off():
        signal.raise_signal(signal.SIGINT)
        raise InputError("the cause")
    assert caplog.messages == ["error: the cause"]


def test_a_signal_ends_the_wait_for_a_named_pipes_writer(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(KeyboardInterrupt), SIGNALS.put_off():
        signal.raise_signal(signal.SIGINT)
        Table(tmp_path / "fifo", ReadOptions(), FEATURES)


def test_it_says_at_once_that_a_burst_has_to_wait(pipe_of, caplog):
    pipe, _ = pipe_of(["\n".join(lines_of("id", range(20), [0] * 20))])
    assert len(next(pipes.checked_rows(pipe, level_model())).batch) == 20
    assert ["waiting" in message for message in caplog.messages] == [True, False]
    assert "taking them as one device" in caplog.text


def test_the_last_lines_of_a_quick_pipe_are_checked_too(late_rows, monkeypatch):
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", math.inf)
    sources = [1] * 530 + [1, 2] * 35
    powers = [10 * source + n % 7 / 10 for n, source in enumerate(sources)]
    with pytest.raises(InputError, match='--streams-by "src"'):
        late_rows(lines_of("src", sources, powers))


@pytest.mark.parametrize("count", [2400, 4000])
def test_a_fleet_that_shows_only_in_thousands_of_lines_stops_the_pipe(late_rows, count):
    rng = random.Random(0)
    sources = [rng.randrange(400) for _ in range(count)]
    powers = [round(rng.gauss(10 * (source % 20 == 0), 1), 2) for source in sources]
    with pytest.raises(InputError, match='--streams-by "src"'):
        late_rows(lines_of("src", sources, powers))


@pytest.mark.parametrize("first", [[1], [1, 2]], ids=["joins and leaves", "wakes and rests"])
def test_a_quick_pipe_does_not_hurry_past_a_second_device(late_rows, monkeypatch, first):
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", math.inf)
    sources = (first * 4000)[:4000] + [1, 2] * 50 + (first * 900)[:900]
    powers = [10 * (s == 2 and 4000 <= n < 4100) + n % 7 / 10 for n, s in enumerate(sources)]
    with pytest.raises(InputError, match='--streams-by "src"'):
        late_rows(lines_of("src", sources, powers))


def test_a_flag_holds_nothing_up(late_rows):
    rng = random.Random(0)
    flags = [int(rng.random() < 0.05) * 192 for _ in range(900)]
    powers = [round(rng.gauss(10 * bool(flag), 1), 1) for flag in flags]
    assert late_rows(lines_of("quality", flags, powers)) == 0


def test_numbers_that_wander_hold_nothing_up(late_rows):
    cells = [round(50 + 20 * math.sin(n / 6)) for n in range(600)]
    assert late_rows(lines_of("aux", cells, [0] * 140 + [10, 0, 0, 0] * 115)) == 0


@pytest.mark.parametrize("order", ["in turn", "at random"])
def test_devices_that_are_alike_get_only_a_few_states(pipe_of, order):
    rng = random.Random(0)
    devices = [1 + (n % 3 if order == "in turn" else rng.randrange(3)) for n in range(100)]
    pipe, _ = pipe_of(lines_of("which", devices, [0] * 100))
    given = []
    with pytest.raises(InputError, match='--streams-by "which"'):
        given.extend(pipes.checked_rows(pipe, level_model()))
    assert sum(len(rows.batch) for rows in given) < 15


def test_a_setting_holds_nothing_up_and_is_named_once(late_rows, caplog):
    assert late_rows(lines_of("which", [1] * 90 + [2] * 210 + [1] * 170, [0] * 470)) == 0
    assert caplog.text.count("taking the rows as one device's") == 1


def test_each_column_that_could_name_devices_is_named_once(pipe_of, caplog):
    rows = [{"a": 101 + n // 70 % 2, "b": 7 + n // 200, "power": 0.5} for n in range(400)]
    pipe, _ = pipe_of(list(map(json.dumps, rows)))
    list(decode_table(level_model(), pipe, 256))
    notes = [line for line in caplog.messages if line.endswith("as one device's")]
    assert [note.split('"')[1] for note in notes] == ["a", "b"]
