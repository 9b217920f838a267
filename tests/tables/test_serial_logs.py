"""A device's printed lines, as a serial monitor saves them."""

import io
import random
import sys

import pytest

from streamhmm.errors import InputError, quote
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import named_values, text
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.printed_forms import Forms
from streamhmm.tables.printed_lines import PrintedLines
from streamhmm.tables.request import ReadOptions, Wanted
from streamhmm.tables.table import Table
from streamhmm.tables.text import PIPE
from tests.support.files import Loaded, Pipe, states_in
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
BOOT = [
    "ets Jul 29 2019 12:21:46",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "configsip: 0, SPIWP:0xee",
    "mode:DIO, clock div:1",
    "load:0x3fff0030,len:1344",
    "load:0x40078000,len:13964",
    "entry 0x400805f0",
]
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


@pytest.mark.parametrize(
    "line",
    [
        "power:1power:",
        "power:1.5 power:2.5",
        "power:1.5 50.5",
        "pow\x7fr 1.5",
        "Failed to read!",
        "Error: timeout after 501 ms",
        "Last 40 lines, mean power: 20.5",
    ],
)
def test_other_lines_are_counted(tmp_path, caplog, line):
    content = log("", ["Booting"], "power:{}", POWER) + f"{line}\n{line}\n"
    assert Loaded(tmp_path, content).values == {"power": POWER}
    assert caplog.text.count(f"passed over 3 lines of other text, such as {quote(line)}") == 1


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("Air temp = 20.1 *C", {"Air temp": "20.1 *C"}),
        ("Humidity: 50 % Heat index: 21", {"Humidity": "50 %", "Heat index": "21"}),
        ("a: 1 Heat index: 21", {"a": "1", "Heat index": "21"}),
        ("PM2.5: 4 | co2:+400 - fan=ON", {"PM2.5": "4", "co2": "+400", "fan": "ON"}),
        ("at=10:00:05, t: 20,13;", {"at": "10:00:05", "t": "20,13"}),
        ("t: 20.1 C 68.2 F", {"t": "20.1 C 68.2 F"}),
        ("Port 0: Range: 37", {"Port": "0", "Range": "37"}),
        ("Probe 1: 37 Probe 2:5", {"Probe 1": "37", "Probe 2": "5"}),
        ("Accel X: 1 Y: 2 Gyro X: 3 Y: 4", {"Accel X": "1", "Y": "2", "Gyro X": "3", "Y.1": "4"}),
        ("t: 26 (max 30) h: 40", {"t": "26", "note": "(max 30)", "h": "40"}),
        ("t: 26 C at 10:00:05", {"t": "26 C", "note": "at 10:00:05"}),
        ("[5000] t: 26", {"prefix": "5000", "t": "26"}),
        ("Relay 1: ON t: 26", {"Relay 1": "ON", "t": "26"}),
        ("Node 101: t=26", {"Node": "101", "t": "26"}),
        ("PM 1.0: 18 PM 2.5: 37", {"PM 1.0": "18", "PM 2.5": "37"}),
        ("20.5 t: 26", {}),
        ("x: 1.5 y:- 2.5", {}),
        ("WARNING t=20.1*C", {"t": "20.1*C"}),
        ("Status: Too dry Soil: 671", {"Status": "Too dry", "Soil": "671"}),
        ("t: 26 C too hot", {"t": "26 C", "note": "too hot"}),
    ],
)
def test_each_value_gets_a_name(line, values):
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
        "{}: Mains power: {}",
        "Status: OK, {} 1\npower:{}",
        "ROM = 28 FF {} 4C\npower:{}",
        "Probe 1: {}\npower:{}",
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


def test_so_do_a_few_symbols_before_other_cells(tmp_path):
    zones = ["zone:1"] * 12 + ["zone:2"] * 12
    assert Loaded(tmp_path, log("", [], "{},{}", zones, POWER)).values == {"x0": zones, "x1": POWER}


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
    [
        *BODIES,
        ([], "power: {}, acc: {},7"),
        (BOOT, "power:{} damp:{}"),
        (["Logger: 12", "power: 0.1 W", "damp: 2 %", "Gain: 3", "power,damp"], "{},{}"),
    ],
)
def test_a_pipe_gives_the_states_of_the_file(tmp_path, monkeypatch, prefix, titles, row):
    content = log(prefix, titles, row, [0.5] * 12 + [100.5] * 12, DAMP).encode()
    (path := tmp_path / "log").write_bytes(content)
    pipe = io.TextIOWrapper(io.BufferedReader(Pipe(*content.splitlines(keepends=True))))
    monkeypatch.setattr(sys, "stdin", pipe)
    assert states_in(PIPE) == states_in(path)
    assert (len(states_in(path)), len(set(states_in(path)))) == (24, 2)


@pytest.mark.parametrize(("titles", "row"), BODIES)
def test_a_log_of_many_blocks(tmp_path, monkeypatch, titles, row):
    monkeypatch.setattr(text, "BLOCK", 256)
    assert Loaded(tmp_path, log(DATED[1], titles, row, POWER, DAMP)).values == VALUES


@pytest.mark.parametrize("prefix", [DATED[1], UNDATED[0], ""])
@pytest.mark.parametrize(("titles", "row"), [([], "{},{}"), *BODIES])
def test_boot_text_is_neither_header_nor_reading(tmp_path, prefix, titles, row):
    once = log(prefix, [*BOOT, *titles], row, POWER, DAMP)
    values = Loaded(tmp_path, once + once.replace("10:00", "10:01")).values
    names = ["x0", "x1"] if (titles, row) == ([], "{},{}") else list(VALUES)
    assert values == dict(zip(names, [POWER * 2, DAMP * 2], strict=True))


@pytest.mark.parametrize("level", ["- INFO - ", "INFO ", "[INFO] "])
def test_a_level_is_no_part_of_the_first_reading(tmp_path, level):
    loaded = Loaded(tmp_path, log(DATED[2] + level, [], "{},{}", POWER, DAMP))
    assert loaded.values == {"x0": POWER, "x1": DAMP}


@pytest.mark.parametrize("prefix", [DATED[1], ""])
@pytest.mark.parametrize(
    "row",
    ["acc: {},{}", "acc:{},{}", "acc = {} {}", "acc: {} g, {} g", "acc: ({}, {})", "acc=[{},{}]"],
)
def test_several_numbers_after_a_name_are_several_readings(tmp_path, prefix, row):
    assert Loaded(tmp_path, log(prefix, [], row, POWER, DAMP)).values == {
        "acc.0": POWER,
        "acc.1": DAMP,
    }


@pytest.mark.parametrize("row", ["RGB: {},{},{}", "RGB: {} {} {}", "RGB:{:4},{:4},{:4}"])
@pytest.mark.parametrize("dark", [30, 130, 995])
def test_also_if_they_look_like_thousands(tmp_path, row, dark):
    red, green = [*range(dark, dark + 12), *range(232, 220, -1)], [116] * 12 + [197] * 12
    values = Loaded(tmp_path, log(UNDATED[0], [], row, red, green, green[::-1])).values
    assert values == {"RGB.0": red, "RGB.1": green, "RGB.2": green[::-1]}


@pytest.mark.parametrize("row", ["acc: {} {}", "acc: {}; {}"])
def test_also_with_decimal_commas(tmp_path, row):
    content = log("", [], row, POWER, map(float, DAMP)).replace(".", ",")
    assert Loaded(tmp_path, content).values == {"acc.0": POWER, "acc.1": DAMP}


def test_no_item_of_a_list_changes_its_place(tmp_path):
    content = log("", [], "acc: {},{},{}", POWER, DAMP, POWER) + "acc: 1.5,,2.5\nacc: 50.5,3.5\n"
    values = Loaded(tmp_path, content).values
    assert (values["acc.0"], values["acc.2"]) == ([*POWER, 1.5], [*POWER, 2.5])


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.1f}".format,
        "{:,.1f} W".format,
        lambda number: f"{number:.1f}".replace(".", ","),
        lambda number: f"{number:,.1f}".replace(",", " "),
    ],
)
def test_but_one_number_stays_whole(tmp_path, spell):
    power = [999.5, 1002.5, 1_234_567.5] * 8
    content = log(DATED[1], [], "power: {}", map(spell, power))
    assert Loaded(tmp_path, content).values == {"power": power}


def test_a_reading_is_not_lost_for_the_words_after_it(tmp_path):
    notes = ["too high, over 25!" if power > 25 else "" for power in POWER]
    loaded = Loaded(tmp_path, log(DATED[1], [], "power: {} W {}", POWER, notes))
    assert loaded.values["power"] == POWER


def test_nor_in_silence_for_the_words_before_it(tmp_path):
    alarms = ["(3) mains: " if power > 25 else "" for power in POWER]
    with pytest.raises(InputError, match='hold "power", but cannot be read'):
        Loaded(tmp_path, log(DATED[1], [], "{}power: {}", alarms, POWER))


def test_a_pipe_reports_all_that_it_passed_over(monkeypatch, caplog):
    content = log(DATED[1], [], "power: {}\nRetrying", POWER).encode()
    pipe = io.TextIOWrapper(io.BufferedReader(Pipe(*content.splitlines(keepends=True))))
    monkeypatch.setattr(sys, "stdin", pipe)
    table = Table(PIPE, ReadOptions(), scorer_of(level_model()).features)
    assert sum(len(some) for _, some, _ in decode_table(level_model(), table, 8)) == 24
    assert 'passed over 24 lines of other text, such as "Retrying"' in caplog.messages[-1]
    assert len(caplog.messages) <= 3


def forms_of_a_log():
    return Forms(PrintedLines("t: 1", Wanted([], None, ReadOptions())))


def test_a_form_gives_what_its_line_would():
    words = ["t", "Air t", "Probe 2", "CO2", ":", ": ", " = ", " ", "  ", ",", ";", "W", "%", "*C"]
    words += ["m10c386bbc4", "A4:11:38:2B:00:01"]
    words += ["20", "-1.5", "+3", "10:00:05", "0x1F", "nan", "(", ")", "ON", "\t", "t: ", "h="]
    rng = random.Random(1)
    lines = ["t: " + "".join(rng.choices(words, k=rng.randint(1, 7))) for _ in range(5000)]
    records, forms = 0, forms_of_a_log()
    for line in lines:
        (form,), parts = forms.with_parts(line)
        filled = "\n".join(map("=".join, named_values.in_line(form).items()))
        for part in parts if filled else ():
            filled = filled.replace(named_values.HOLE, part, 1)
        assert filled == "\n".join(map("=".join, named_values.in_line(line).items())), line
        records += bool(filled)
    assert records > 1000


@pytest.mark.parametrize("levels", [(315, 409), (315, 328, 409)])
def test_unnamed_readings_in_turn_are_not_one_series(tmp_path, levels):
    rng = random.Random(1)
    content = log("", [], "{:.1f}", [rng.gauss(level, 1) for level in levels * 20])
    with pytest.raises(InputError, match=f"seem to be {len(levels)} readings in turn"):
        Loaded(tmp_path, content)
    assert len(Loaded(tmp_path, content, features=["x0"]).values["x0"]) == 20 * len(levels)


def test_a_hex_code_has_no_unit(tmp_path):
    codes = ["0x11"] * 20 + ["0xFE"] * 4
    assert Loaded(tmp_path, log("", ["code,power"], "{},{}", codes, POWER)).values["code"] == codes


@pytest.mark.parametrize("unit", ["C", "^C", " *C"])
def test_the_first_reading_may_have_a_unit(tmp_path, unit):
    loaded = Loaded(tmp_path, log("12/25/2023 16:36:{} ", [], f"{{}}{unit}, {{}}%", POWER, DAMP))
    assert (loaded.values, loaded.times[1]) == ({"x0": POWER, "x1": DAMP}, "2023-12-25T16:36:01")


def test_a_clock_needs_no_leading_zeros(tmp_path):
    loaded = Loaded(tmp_path, log("2021-05-27,16:4:{},", [], "{}", POWER))
    assert loaded.times == [f"2021-05-27T16:04:{second:02}" for second in range(24)]


def test_a_number_in_brackets_is_a_column(tmp_path):
    loaded = Loaded(tmp_path, log("[{}503] ", [], "power: {}, damp: {}", POWER, DAMP))
    assert (loaded.values, loaded.left_out) == (VALUES, {"prefix": "it only counts up"})


@pytest.mark.parametrize("row", ["power: {}\nSent", '\n{{"power": "{}"}}'])
def test_a_bad_cell_has_its_line_after_lines_with_no_row(tmp_path, row):
    content = "\n" * row.startswith("power") + log("", [], row, [*POWER, "2.5.1"])
    with pytest.raises(InputError, match=r'line 50, column "power": "2\.5\.1"'):
        Loaded(tmp_path, content)


@pytest.mark.parametrize("row", ["load: 1 {}", "load: 4,234,{}"])
def test_thousands_that_may_be_a_list_are_asked_about(tmp_path, row):
    ends = [*range(430, 442), *range(712, 700, -1)]
    content = log("", [], row, ends)
    with pytest.raises(InputError, match="may be one number or several"):
        Loaded(tmp_path, content)
    assert [load % 1000 for load in Loaded(tmp_path, content, decimal=".").values["load"]] == ends


def test_a_decimal_comma_may_stand_beside_a_whole_number(tmp_path):
    damp = [48] * 12 + [51] * 12
    content = log("", [], "air: {} °C {} %", POWER, damp).replace(".", ",")
    assert Loaded(tmp_path, content).values == {"air.0": POWER, "air.1": damp}


@pytest.mark.parametrize(("prefix", "row"), [("", "temp: {},{}"), (DATED[0], "0x7{},{}")])
def test_a_device_before_its_reading_is_not_ignored(tmp_path, prefix, row):
    temps = [power + 50 * (n % 2) for n, power in enumerate(POWER * 2)]
    with pytest.raises(InputError, match="may tell several series apart"):
        Loaded(tmp_path, log(prefix, [], row, [1, 2] * 24, temps))


def test_a_name_is_no_clock(tmp_path):
    content = log("", ["stream,power"], "1:1:{},{}", [1, 2] * 12, POWER)
    assert list(Loaded(tmp_path, content).streams) == ["1:1:1", "1:1:2"]


def test_a_time_that_was_cut_short_is_refused(tmp_path):
    content = log("", ["power,time"], "{},2026-03-15 10:00:{:02}", POWER, range(24))
    with pytest.raises(InputError, match=r"line 25.*shorter than the other times"):
        Loaded(tmp_path, content[:-2])


def test_a_zone_is_no_reading_with_a_unit(tmp_path):
    loaded = Loaded(tmp_path, log("2026-03-15 10:00:{:02} +03 MSK,", [], "{}", POWER))
    assert (loaded.values, loaded.times[0]) == ({"x0": POWER}, "2026-03-15T07:00:00")


def test_a_daily_cycle_is_one_series(tmp_path):
    times = [f"2026-01-{day:02} {hour}:00" for day in range(1, 21) for hour in (10, 22)]
    content = log("", [], "{},{}", times, [20 + 9 * (n % 2) + n % 7 / 10 for n in range(40)])
    assert len(Loaded(tmp_path, content).values["x0"]) == 40


def test_a_late_value_that_may_be_a_list_is_asked_about(tmp_path):
    content = log("", [], "power: {}", POWER * 5) + "RGB: 130,113,164\n"
    with pytest.raises(InputError, match="may be one number or several"):
        Loaded(tmp_path, content)


def test_each_line_keeps_its_own_digits():
    lines = ["t: 19.5 °C", "10:00:01 t: 20.7 °C", "CO2: 5, Probe 2: -31"]
    forms, parts = forms_of_a_log().with_parts("\n".join(lines))
    assert parts == ["19.5", "10:00:01", "20.7", "5", "-31"]
    assert forms == [" t: \0 °C", "\0t: \0 °C", " CO2: \0, Probe 2: \0"]


def test_a_whole_number_may_have_a_remark_in_brackets(tmp_path):
    counts = [*range(400, 412), *range(712, 700, -1)]
    loaded = Loaded(tmp_path, log("", [], "ADC: {} ({} V)", counts, [n / 200 for n in counts]))
    assert loaded.values == {"ADC": counts}


def test_a_vector_from_r_is_no_log(tmp_path):
    with pytest.raises(InputError, match="not valid JSON"):
        Loaded(tmp_path, log("", [], "[{}] {} {}", range(1, 48, 2), POWER, POWER[::-1]))


def test_a_named_value_before_a_list_is_no_topic(tmp_path):
    loaded = Loaded(tmp_path, log("", [], "power: {} acc: [{}, {}]", POWER, DAMP, POWER))
    assert loaded.values == {"power": POWER, "acc.0": DAMP, "acc.1": POWER}
