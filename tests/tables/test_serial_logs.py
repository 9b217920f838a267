"""A device's printed lines, as a serial monitor saves them."""

import io
import sys

import pytest

from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from streamhmm.tables.text import PIPE
from tests.support.files import Loaded, Pipe
from tests.support.models import level_model

POWER = [20.5, 19.25, 21.0, 28.5, 27.75, 19.5, 30.25, 20.0] * 3
DAMP = [50.5, 52, 57, 51] * 6
VALUES = {"power": POWER, "damp": DAMP}
DATED = [
    "2026-03-15T10:00:{:02}Z ",
    "[2026-03-15 10:00:{:02}.123] ",
    "2026-03-15 10:00:{:02},123 ",
    "2026-03-15 10:00:{:02} - ",
    "15.03.2026 10:00:{:02}: ",
    "17735688{:02}.123 ",
]
UNDATED = ["10:00:{:02}.123 -> ", "10:00:{:02}.123 > ", "Mar 15 10:00:{:02} "]
BODIES = [
    (["power,damp"], "{},{}"),
    (["Booting", "power\tdamp"], "{}\t{}"),
    (["Booting"], '{{"power": {}, "damp": {}}}'),
    ([], "power:{},damp:{}"),
    ([], "power: {} W  damp: {} %"),
]


def log(prefix, titles, row, *columns):
    lines = [*titles, *(row.format(*each) for each in zip(*columns, strict=True))]
    return "".join(f"{prefix.format(max(n - len(titles), 0))}{t}\n" for n, t in enumerate(lines))


@pytest.mark.parametrize("prefix", DATED + UNDATED)
@pytest.mark.parametrize(("titles", "row"), BODIES)
def test_the_time_is_no_part_of_the_first_reading(tmp_path, prefix, titles, row):
    loaded = Loaded(tmp_path, log(prefix, titles, row, POWER, DAMP))
    assert loaded.values == VALUES
    assert loaded.times[1:2] == (["2026-03-15T10:00:01"] if prefix in DATED else [])
    assert list(loaded.left_out) == ([] if prefix in DATED else ["tst"])


@pytest.mark.parametrize("prefix", DATED + UNDATED)
def test_with_no_header(tmp_path, prefix):
    loaded = Loaded(tmp_path, log(prefix, [], "{},{}", POWER, DAMP))
    assert loaded.values == {"x0": POWER, "x1": DAMP}


@pytest.mark.parametrize("prefix", [DATED[1], UNDATED[0]])
@pytest.mark.parametrize(("titles", "row"), BODIES[:3])
def test_a_device_may_start_again(tmp_path, prefix, titles, row):
    once = log(prefix, titles, row, POWER, DAMP)
    assert Loaded(tmp_path, once + once.replace("10:00", "10:01")).values["power"] == POWER * 2


def test_pairs_need_no_time(tmp_path):
    assert Loaded(tmp_path, log("", [], "power:{} damp:{}", POWER, DAMP)).values == VALUES


def test_but_a_symbol_may_look_like_one(tmp_path):
    zones = ["zone:1", "zone:1", "zone:2", "zone:3"] * 6
    assert Loaded(tmp_path, log("", ["event"], "{}", zones)).values == {"event": zones}


@pytest.mark.parametrize("line", ["power:1.5 power:2.5", "pow\x7fr 1.5"])
def test_a_garbled_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="does not give each value its own name"):
        Loaded(tmp_path, log("", [], "power:{}", POWER) + line)


def test_a_comma_after_a_bare_time_may_mark_decimals(tmp_path):
    content = log(DATED[0], [], "{},{}", [20, 28, 21] * 8, [5, 25] * 12)
    with pytest.raises(InputError, match='"20,5" may be one value or two'):
        Loaded(tmp_path, content)
    assert Loaded(tmp_path, content, decimal=",").values["x0"][:2] == [20.5, 28.25]
    assert Loaded(tmp_path, content, decimal=".").values["x1"][:2] == [5, 25]


@pytest.mark.parametrize(
    "row",
    [
        "Sun Mar 15 10:00:{:02} 2026,{}",
        "10:00:{:02} 15.03.2026,{}",
        "2026-03-15 11:00:{:02} +01,{}",
        "2026-03-15 10:00:{:02} ; {}",
        "2026-03-15 10:00:{:02},Living Room,{}",
    ],
)
def test_a_time_in_a_cell_of_its_own_stays_whole(tmp_path, row):
    loaded = Loaded(tmp_path, log("", [], row, range(24), POWER))
    assert (loaded.times[1], list(loaded.values.values())) == ("2026-03-15T10:00:01", [POWER])


@pytest.mark.parametrize("prefix", [DATED[1], UNDATED[0]])
@pytest.mark.parametrize(("titles", "row"), BODIES)
def test_a_pipe_gives_the_states_of_the_file(tmp_path, monkeypatch, prefix, titles, row):
    def states(path):
        table = Table(path, ReadOptions(), scorer_of(level_model()).features)
        return [each.state for _, some, _ in decode_table(level_model(), table, 8) for each in some]

    content = log(prefix, titles, row, [0.5] * 12 + [100.5] * 12, DAMP).encode()
    (path := tmp_path / "log").write_bytes(content)
    pipe = io.TextIOWrapper(io.BufferedReader(Pipe(*content.splitlines(keepends=True))))
    monkeypatch.setattr(sys, "stdin", pipe)
    assert states(PIPE) == states(path)
    assert (len(states(path)), len(set(states(path)))) == (24, 2)
