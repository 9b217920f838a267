"""A device's printed lines, as a serial monitor saves them."""

import io
import sys

import pytest

from streamhmm.errors import InputError, quote
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import named_values, text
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
    "[Sun Mar 15 10:00:{:02}.123 2026] ",
    "17735688{:02}.123 ",
]
UNDATED = ["10:00:{:02}.123 -> ", "10:00:{:02}.123 > ", "Mar 15 10:00:{:02} "]
NO_YEAR = "the times before the lines have no year"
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
    assert list(loaded.left_out.values()) == ([] if prefix in DATED else [NO_YEAR])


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


@pytest.mark.parametrize("line", ["power:1.5 power:2.5", "pow\x7fr 1.5", "Failed to read!"])
def test_other_lines_are_counted(tmp_path, caplog, line):
    content = log("", ["Booting"], "power:{}", POWER) + f"{line}\n{line}\n"
    assert Loaded(tmp_path, content).values == {"power": POWER}
    assert caplog.text.count(f"passed over 3 lines of other text, such as {quote(line)}") == 1


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("Air temp = 20.1 *C", {"Air temp": "20.1 °C"}),
        ("Humidity: 50 % Heat index: 21", {"Humidity": "50 %", "Heat index": "21"}),
        ("a: 1 Heat index: 21", {"a": "1", "Heat index": "21"}),
        ("PM2.5: 4 | co2:+400 - fan=ON", {"PM2.5": "4", "co2": "+400", "fan": "ON"}),
        ("at=10:00:05, t: 20,13;", {"at": "10:00:05", "t": "20,13"}),
        ("t: 20.1 C 68.2 F", {}),
        ("Port 0: Range: 37", {}),
        ("RGB: 132,116,165", {}),
        ("WARNING t=20.1*C", {"t": "20.1°C"}),
        ("Status: Too dry Soil: 671", {"Status": "Too dry", "Soil": "671"}),
        ("t: 26 C too hot", {"t": "26 C", "note": "too hot"}),
    ],
)
def test_each_number_has_its_name_or_the_line_is_not_read(line, values):
    assert named_values.in_line(line) == values


def test_a_device_on_a_line_of_its_own_is_not_ignored(tmp_path):
    content = log("", [], "Node_ID:{}\npower:{}", [1, 2] * 12, POWER)
    for options in ({}, {"streams_by": ["Node_ID"]}):
        with pytest.raises(InputError, match="has lines of its own"):
            Loaded(tmp_path, content, **options)
    assert "power" in Loaded(tmp_path, content, streams_by=["none"]).values


@pytest.mark.parametrize(
    "row",
    [
        "--- {} ---\npower:{}",
        'topic: home/{}, qos: 0\n{{"power": {}}}',
        "{} power={} damp=50",
        "Readings of device: {}\npower:{}",
    ],
)
def test_nor_is_one_in_a_title(tmp_path, row):
    with pytest.raises(InputError, match="print the device on each line"):
        Loaded(tmp_path, log("", [], row, ["hall", "shed"] * 12, POWER))


def test_but_a_title_that_holds_names_no_device(tmp_path):
    content = log("", [], "{}\npower:{}", ["Idle"] * 12 + ["Busy"] * 12, POWER)
    assert Loaded(tmp_path, content).values == {"power": POWER}


@pytest.mark.parametrize("cell", ["A4:11:38:2B", "node:1", "unit=W"])
def test_a_header_shows_a_table(tmp_path, cell):
    loaded = Loaded(tmp_path, log("", ["tag,power,damp"], cell + ",{},{}", POWER, DAMP))
    assert loaded.values == VALUES


def test_also_after_times(tmp_path):
    content = log(UNDATED[0], ["tag,power"], "node:1,{}", [20, 28, 21] * 8)
    assert Loaded(tmp_path, content).values == {"power": [20, 28, 21] * 8}


def test_many_titles_are_no_readings(tmp_path):
    titles = [f"{name}={n}.5" for n in range(30) for name in ("Gain", "Offset")]
    assert Loaded(tmp_path, log("", [*titles, "power,damp"], "{},{}", POWER, DAMP)).values == VALUES


def test_a_device_beside_its_reading_is_a_stream(tmp_path):
    loaded = Loaded(tmp_path, log("", ["Device 7"], "device:{} power:{}", [1, 2] * 12, POWER))
    assert loaded.streams == {"1": {"power": POWER[::2]}, "2": {"power": POWER[1::2]}}


def test_numbers_inside_text_are_no_symbols(tmp_path):
    with pytest.raises(InputError, match='stand inside text, as in "Reading19'):
        Loaded(tmp_path, log("", [], "Reading{}.5", [*range(19, 39)] * 2))
    assert len(Loaded(tmp_path, log("", ["mode"], "heat{}", POWER)).values["mode"]) == len(POWER)


@pytest.mark.parametrize("banner", ["=~=~=~= PuTTY log 2026.03.15 =~=~=~=", "--- Filters: a, b"])
def test_a_banner_is_no_header(tmp_path, banner):
    loaded = Loaded(tmp_path, log("", [banner], "{},{}", POWER, DAMP))
    assert loaded.values == {"x0": POWER, "x1": DAMP}


@pytest.mark.parametrize("pulls", [[-1000, 250, -1306] * 8, [-1000, -1306, -1030] * 8])
@pytest.mark.parametrize("row", ["{}", "{},7.5"])
def test_a_reading_is_no_zone(tmp_path, pulls, row):
    loaded = Loaded(tmp_path, log(DATED[2], [], row, pulls))
    assert (loaded.values, loaded.times[0]) == ({"x0": pulls}, "2026-03-15T10:00:00")


def test_a_missing_value_is_no_mark(tmp_path):
    content = log("2026-03-15 10:00:{:02} ", [], "{} {}", [*POWER[:-2], "-", "-"], DAMP)
    assert Loaded(tmp_path, content).values["x1"] == DAMP


def test_a_value_with_a_unit_is_no_part_of_a_time(tmp_path):
    content = log("2026-03-15 10:00:{:02},", [], "{} ppm", [743, 410, 655] * 8)
    assert Loaded(tmp_path, content).values == {"x0": [743, 410, 655] * 8}


@pytest.mark.parametrize("end", ["MSK", "p. m.", "Europe/Berlin"])
def test_a_time_that_cannot_be_read_whole_is_not_read_in_part(tmp_path, end):
    loaded = Loaded(tmp_path, log(f"2026-03-15 01:00:{{:02}} {end},", [], "{}", POWER))
    assert (loaded.times, list(loaded.values.values())) == ([], [POWER])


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


@pytest.mark.parametrize("prefix", [DATED[1], UNDATED[0], ""])
@pytest.mark.parametrize(
    ("titles", "row"),
    [*BODIES, (["Logger: 12", "power: 0.1 W", "damp: 2 %", "Gain: 3", "power,damp"], "{},{}")],
)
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


@pytest.mark.parametrize(("titles", "row"), BODIES)
def test_a_log_of_many_blocks(tmp_path, monkeypatch, titles, row):
    monkeypatch.setattr(text, "BLOCK", 256)
    assert Loaded(tmp_path, log(DATED[1], titles, row, POWER, DAMP)).values == VALUES
