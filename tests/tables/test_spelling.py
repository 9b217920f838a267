"""Decimal marks, units, date orders and zones belong to a column."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from streamhmm import Model, fit
from streamhmm.errors import InputError
from streamhmm.readings.times import zone_named
from streamhmm.tables import text
from tests.support.files import Loaded, table
from tests.support.models import level_model

POWER = [3, 1, 4, 1, 5, 9, 2, 6]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1.5;2,5\n3.25;4,5", {"a": [1.5, 3.25], "b": [2.5, 4.5]}),
        ("a;b\n1,234;2,5\n5,678;4,5", {"a": [1.234, 5.678], "b": [2.5, 4.5]}),
        ('a,b\n"1,234",2.5\n"5,678",4.5', {"a": [1234, 5678], "b": [2.5, 4.5]}),
        ("a;b\n1.234;7\n1.234.567;8", {"a": [1234, 1234567], "b": [7, 8]}),
        ('a,b\n1.234,"1,2"\n5.678,"1,3"', {"a": [1.234, 5.678], "b": [1.2, 1.3]}),
        ("a;b\n21,5 °C;5%\n22 °C;7%", {"a": [21.5, 22], "b": [5, 7]}),
        ("a\n1.5 kW\n0\n2e1 kW\n3 kW", {"a": [1.5, 0, 20, 3]}),
    ],
)
def test_numbers(tmp_path, content, expected):
    assert Loaded(tmp_path, content).values == expected


def test_a_mark_is_judged_from_the_whole_column(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 256)
    cells = [f"{1 + n % 7}.500" for n in range(500)] + ["1.500,5"]
    assert Loaded(tmp_path, table("a;b", cells, cells, separator=";")).values["a"][0] == 1500


@pytest.mark.parametrize("cell", ['"1,2"', '"1,2,3"', '"[1, 2]"', "1;2"])
def test_a_list_is_no_number(tmp_path, cell):
    loaded = Loaded(tmp_path, table("a,b", [p + 0.5 for p in POWER], [cell, *POWER[1:]]))
    assert (list(loaded.values), loaded.left_out["b"][:14]) == (["a"], "it holds lists")


@pytest.mark.parametrize(
    ("beside", "cells", "separator"),
    [
        ([7, 8], ['"100,20"', '"120,80"'], ","),
        ([7.5, 8.5], ['"100,2"', '"120,8"'], ","),
        ([7, 8], ["100,20", "120,5"], ";"),
        ([7, 8, 9], ['"100,20"', '"445,324"', '"600,125"'], ","),
    ],
)
def test_a_column_that_may_hold_pairs_is_not_guessed(tmp_path, beside, cells, separator):
    content = table(
        f"a{separator}b", sorted(beside * 4, reverse=True), cells * 4, separator=separator
    )
    with pytest.raises(InputError, match="or pairs"):
        Loaded(tmp_path, content)
    assert list(Loaded(tmp_path, content, decimal=".").values) == ["a"]
    assert Loaded(tmp_path, content, decimal=",").values["b"][0] == 100.2


def test_pairs_in_a_file_with_semicolons_are_known_by_their_spread(tmp_path):
    chance = random.Random(0)
    pairs = [f"{chance.randint(110, 140)},{chance.randint(65, 95)}" for _ in range(24)]
    with pytest.raises(InputError, match="or pairs"):
        Loaded(tmp_path, table("a;b", POWER * 3, pairs, separator=";"))
    for _ in range(20):
        numbers = [round(chance.uniform(110, 140), 2) for _ in range(24)]
        cells = [f"{number:.2f}".replace(".", ",") for number in numbers]
        content = table("a;b", POWER * 3, cells, separator=";")
        assert Loaded(tmp_path, content).values["b"] == numbers


def test_decimals_that_keep_to_a_few_levels_are_no_pairs(tmp_path):
    chance = random.Random(0)
    numbers = [round(chance.gauss(level, 0.08), 2) for level in (4.5, 21.6, 22.6) * 16]
    cells = [f"{number:.2f}".replace(".", ",") for number in numbers]
    assert (
        Loaded(tmp_path, table("power;b", POWER * 6, cells, separator=";")).values["b"] == numbers
    )


@pytest.mark.parametrize("cells", [["21,50", "21,05"], ["21,5", "21,25"], ["21,50", "22"]])
def test_decimal_commas_that_are_no_pairs(tmp_path, cells):
    content = table("a,b", POWER, [f'"{cell}"' for cell in cells] * 4)
    assert Loaded(tmp_path, content).values["b"][0] == 21.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;2,5\n5.678;4,5", 'column "a": the point in "1.234" may mark'),
        ("a;b\n838;1\n1.246;2", 'the point in "1.246" may mark'),
        ("a\n950 W\n980 W\n1.2 V\n1.3 V\n1.1 A", 'its numbers are in "A", "V", "W"'),
        ("time,a\n200000000,1\n200001000,2", "put the unit in its heading"),
        ("a\n950 W\n980 W\n1.2 kWh", 'line 4, column "a": "1.2 kWh" is not in W'),
        ("time,a\n25/06/24 08:00,1\n25/06/24 09:00,2", "--dates ymd if the year comes first"),
        (table("date,a", [f"01/0{n}/2026" for n in range(1, 9)], POWER), "--dates mdy"),
        ("time,a\n2026-03-02 08:00 CST,1\n2026-03-02 09:00 CST,2", "name it with --timezone"),
    ],
)
def test_what_cannot_be_told_is_asked(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        Loaded(tmp_path, content)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %H:%M",
        "%y/%m/%d %H:%M",
        "%d-%m-%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%-m/%-d/%y %-I:%M %p",
        "%m.%d.%Y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        '"%a, %d %b %Y %H:%M:%S +0000"',
        "%d/%b/%Y:%H:%M:%S +0000",
        '"%B %d, %Y at %I:%M%p"',
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
        "%Y%m%d%H%M",
        "%Y-%m-%d %H:%M:%S +0000 UTC",
    ],
)
def test_dates_are_read_so_that_time_does_not_leap(tmp_path, form):
    moments = [datetime(2011, 3, 2, 8) + timedelta(hours=9 * n) for n in range(8)]
    loaded = Loaded(tmp_path, table("time,a", [m.strftime(form) for m in moments], POWER))
    assert loaded.times == [moment.isoformat() for moment in moments]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Time (UTC+1)", "2026-03-02 09:0{}"),
        ("Time (Europe/Oslo)", "2026-03-02 09:0{}"),
        ("tz,time", "+01:00,2026-03-02 09:0{}"),
        ("Zone: Europe/Oslo\ntime", "2026-03-02 09:0{}"),
        ("Date-Time (EST)", "03/02/2026 03:0{}"),
        ("time", "2026-03-02 09:0{} CET"),
        ("time", "2026-03-02T09:0{}:00.000000Z+0100"),
        ("time", "Mon Mar 02 2026 13:3{}:00 GMT+0530 (India Standard Time)"),
    ],
)
def test_the_zone_is_the_columns(tmp_path, heading, cell):
    content = table(f"{heading},a", map(cell.format, range(8)), POWER)
    assert Loaded(tmp_path, content, dates="mdy").times[0] == "2026-03-02T08:00:00"


@pytest.mark.parametrize(
    ("heading", "step"),
    [
        ("time", 2),
        ("Time [ms]", 2000),
        ("seconds_elapsed", 2),
        ("millis", 2000),
        ("t,a\nms,W", 2000),
    ],
)
def test_elapsed_times_come_out_as_seconds(cli, tmp_path, heading, step):
    header = heading.replace(",a", ",power") if "," in heading else f"{heading},power"
    (tmp_path / "f.csv").write_text(table(header, range(0, 16 * step, step), POWER * 2))
    level_model().save(tmp_path / "m.toml")
    lines = cli("decode", tmp_path / "m.toml", tmp_path / "f.csv").splitlines()
    assert [line.split(",")[1] for line in lines[:4]] == ["time", "0", "2", "4"]


@pytest.mark.parametrize("name", ["time", "ts", "T"])
def test_numbers_that_go_up_and_down_are_no_time(tmp_path, name):
    loaded = Loaded(tmp_path, table(f"{name},a", POWER[::-1], POWER))
    assert (loaded.times, list(loaded.values)) == ([], [name, "a"])


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("Date,Time", "%Y-%m-%d,%H.%M.%S"),
        ("date,time", "%Y-%m-%d,%H%M%S"),
        ("date,hour", "%Y-%m-%d,%-H"),
        ("date,time,half", "%Y-%m-%d,%I:%M,%p"),
        ("date,timestamp", "%Y-%m-%d,{}"),
    ],
)
def test_a_date_is_joined_to_its_time_of_day(tmp_path, heading, form):
    moments = [datetime(2026, 3, 2, 8, tzinfo=UTC) + timedelta(hours=n) for n in range(8)]
    cells = [moment.strftime(form).format(moment.timestamp()) for moment in moments]
    loaded = Loaded(tmp_path, table(f"{heading},a", cells, POWER))
    assert loaded.times == [moment.isoformat()[:19] for moment in moments]


def test_a_period_refuses_rows_that_share_a_date_and_have_no_time(cli, tmp_path):
    (tmp_path / "f.csv").write_text(table("date,a", ["2026-03-02"] * 4 + ["2026-03-03"] * 4, POWER))
    with pytest.raises(InputError, match="rows share a date"):
        cli("fit", tmp_path / "f.csv", "--states", 2, "--period", "1h", "-o", tmp_path / "m.toml")


def test_files_in_different_units_are_not_mixed(cli, tmp_path):
    for unit in ("W", "kW"):
        (tmp_path / unit).write_text(table("a", [f"{power} {unit}" for power in POWER]))
    with pytest.raises(InputError, match='is in "W", "kW"'):
        cli("fit", tmp_path / "W", tmp_path / "kW", "--states", 2, "-o", tmp_path / "m.toml")


def in_cells(unit):
    return table("power", [f"{power} {unit}" for power in POWER])


def under_the_header(unit):
    return table("hall,power", ["C", *POWER[::-1]], [unit, *POWER])


def beside_the_values(unit):
    return table("power,unit", POWER, [unit] * len(POWER))


def in_another_language(unit):
    return table("power,Einheit", POWER, [unit] * len(POWER))


def beside_each_column(unit):
    rows = len(POWER)
    return table("hall,hall_unit,power,power_unit", POWER[::-1], ["C"] * rows, POWER, [unit] * rows)


def after_all_the_values(unit):
    rows = len(POWER)
    return table("power,hall,power_unit,hall_unit", POWER, POWER[::-1], [unit] * rows, ["C"] * rows)


def before_the_values(unit):
    return table("unit,power", [unit] * len(POWER), POWER)


def in_a_long_table(unit):
    rows = [
        f"{1772357400 + n},power,{p},{unit}\n{1772357400 + n},hall,{p % 3},C"
        for n, p in enumerate(POWER)
    ]
    return "\n".join(["time,sensor,value,unit", *rows])


def in_a_long_table_in_another_language(unit):
    return in_a_long_table(unit).replace("value,unit", "value,Einheit")


WAYS = [in_cells, under_the_header, beside_the_values, before_the_values, beside_each_column]
WAYS += [
    after_all_the_values,
    in_another_language,
    in_a_long_table,
    in_a_long_table_in_another_language,
]


@pytest.mark.parametrize("spelled", WAYS[1:])
def test_a_file_in_another_unit_than_its_model_is_refused(cli, tmp_path, spelled):
    for unit in ("W", "Watt", "kW"):
        (tmp_path / f"{unit}.csv").write_text(spelled(unit))
    model, refitted = tmp_path / "m.toml", tmp_path / "n.toml"
    cli("fit", tmp_path / "W.csv", "--states", 2, "-o", model)
    cli("fit", tmp_path / "Watt.csv", "--initial", model, "-o", refitted)
    assert Model.load(refitted).units["power"] == "W"
    for command in ("decode", "evaluate"):
        with pytest.raises(InputError, match='is in "kW", and the model in "W"'):
            cli(command, refitted, tmp_path / "kW.csv")


@pytest.mark.parametrize("spelled", [beside_the_values, in_a_long_table])
@pytest.mark.parametrize("later", ["kW", "MW"])
def test_a_unit_that_changes_far_down_a_file_is_refused(cli, tmp_path, monkeypatch, spelled, later):
    monkeypatch.setattr(text, "BLOCK", 256)
    header, *rows = spelled("mW").splitlines()
    lines = [header, *rows * 400, *spelled(later).splitlines()[1:]]
    (tmp_path / "f.csv").write_text("\n".join(lines))
    level_model(units={"power": "mW"}).save(tmp_path / "m.toml")
    with pytest.raises(InputError, match="give them one unit"):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")


@pytest.mark.parametrize("is_long", [False, True])
def test_a_west_wind_is_no_unit(cli, tmp_path, is_long):
    winds = [*"W" * 1192, *"SWSWSWSW"]
    columns = {"time": range(1772357400, 1772358600), "power": POWER * 150, "dir": winds}
    if is_long:
        columns |= {"sensor": ["power"] * 1200, "value": columns.pop("power")}
    (tmp_path / "f.csv").write_text(table(",".join(columns), *columns.values()))
    level_model(units={"power": "kW"}).save(tmp_path / "m.toml")
    assert len(cli("decode", tmp_path / "m.toml", tmp_path / "f.csv").splitlines()) == 1201


def test_a_unit_may_be_a_machine(cli, tmp_path):
    (tmp_path / "one.csv").write_text(beside_the_values("press1"))
    cli("fit", tmp_path / "one.csv", "--states", 2, "-o", tmp_path / "m.toml")
    assert Model.load(tmp_path / "m.toml").units is None
    (tmp_path / "two.csv").write_text(table("unit,power", [1] * 8 + [2] * 8, POWER * 2))
    lines = cli("decode", tmp_path / "m.toml", tmp_path / "two.csv").splitlines()
    assert sorted(line[:3] for line in lines[1:]) == [f"{u},{n}" for u in (1, 2) for n in range(8)]


def test_points_beside_small_whole_numbers_may_mark_thousands(tmp_path):
    with pytest.raises(InputError, match="decimals or thousands"):
        Loaded(tmp_path, table("a;b", POWER, ["6", "1.494"] * 4, separator=";"))


def test_a_long_uptime_is_no_date_in_the_eighties(tmp_path):
    times = range(400_000_000, 400_041_600, 5200)
    with pytest.raises(InputError, match="from a start of its own"):
        Loaded(tmp_path, table("timestamp,a", times, POWER))
    assert Loaded(tmp_path, table("epoch,a", times, POWER)).times[0].startswith("1982")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_period_is_not_laid_over_what_may_be_milliseconds(cli, tmp_path):
    def fit_file(heading, step, *options):
        (tmp_path / "f").write_text(table(f"{heading},a", range(0, 16 * step, step), POWER * 2))
        return cli("fit", tmp_path / "f", "--states", 2, "-o", tmp_path / "m.toml", *options)

    with pytest.raises(InputError, match="seconds or milliseconds"):
        fit_file("timestamp", 5200, "--period", "5s")
    with pytest.raises(InputError, match="ambiguous"):
        fit({"timestamp": range(0, 8000, 500), "a": POWER * 2}, 2, period="5s")
    assert "16 steps" in fit_file("timestamp", 5200)
    assert "16 steps" in fit_file("timestamp (ms)", 5000, "--period", "5s")
    assert "16 steps" in fit_file("timestamp", 300, "--period", "5min")


def test_an_option_can_name_a_column_that_has_a_comma(cli, tmp_path):
    (tmp_path / "f").write_text(table('"Temp, °C",b', POWER, POWER), encoding="utf-8")
    command = "fit", tmp_path / "f", "--states", 2, "-o", tmp_path / "m.toml", "--features"
    with pytest.raises(InputError, match="""as in '"Temp, °C"'"""):
        cli(*command, "Temp, °C")
    cli(*command, '"Temp, °C"')
    assert Model.load(tmp_path / "m.toml").features == ["Temp, °C"]


HOURS = [f"2026-03-02 {hour:02}:00" for hour in range(24)]
LEVELS = [n * 7 % 24 + 0.5 for n in range(24)]


@pytest.mark.parametrize("dashes", ["--", "---", "--.-", "\N{EN DASH}", "\N{EM DASH}"])
def test_a_weather_station_s_dashes_are_no_value(tmp_path, dashes):
    loaded = Loaded(tmp_path, table("a,b", LEVELS, [dashes] * 16 + LEVELS[:8]))
    assert loaded.values == {"a": LEVELS, "b": [None] * 16 + LEVELS[:8]}


def test_measurements_among_more_text_are_no_symbols(tmp_path):
    loaded = Loaded(tmp_path, table("a,b", LEVELS * 3, ["OFFLINE"] * 48 + LEVELS))
    assert loaded.left_out == {"b": 'its numbers are outnumbered by text, such as "OFFLINE"'}


@pytest.mark.parametrize("form", ["{sign}${:.2f}", "£{sign}{:.2f}", "{sign}{:.2f} €", "{sign}€ {}"])
def test_a_currency_is_a_unit(tmp_path, form):
    costs = [level - 3 for level in LEVELS]
    cells = [form.format(abs(cost), sign="-" * (cost < 0)) for cost in costs]
    assert Loaded(tmp_path, table("time,cost", HOURS, cells)).values == {"cost": costs}


def test_an_uptime_is_no_number_with_a_unit(tmp_path):
    uptimes = [f"0T{hour:02}:00:18" for hour in range(24)]
    loaded = Loaded(tmp_path, table("time,Uptime,a", HOURS, uptimes, LEVELS))
    assert list(loaded.values) == ["a"]
    assert loaded.left_out["Uptime"].startswith("it holds too many different texts")


def test_a_space_may_be_a_logger_s_decimal_mark(tmp_path):
    content = table("time,a", HOURS, [f"{40 + n % 5} {n * 37:03}" for n in range(24)])
    with pytest.raises(InputError, match='the space in "40 000" may mark decimals or thousands'):
        Loaded(tmp_path, content)
    assert Loaded(tmp_path, content, decimal=".").values["a"][1] == 41037


@pytest.mark.parametrize("other", ["999", "1 000 000", "1 000.5"])
def test_but_one_cell_can_show_that_it_is_not(tmp_path, other):
    content = table("time,a", HOURS[:4], ["1 200", "3 400", other, "2 000"])
    assert Loaded(tmp_path, content).values["a"][0] == 1200


@pytest.mark.parametrize(("form", "day"), [("DD/MM/YYYY", "04-03"), ("mm/dd/yyyy", "03-04")])
def test_a_heading_may_give_the_order_of_dates(tmp_path, form, day):
    cells = [f"03/04/2026 {hour}:00" for hour in range(10, 18)]
    times = Loaded(tmp_path, table(f"Time({form} h:mm),a", cells, POWER)).times
    assert times[0] == f"2026-{day}T10:00:00"


def test_but_the_cells_count_for_more(tmp_path):
    cells = [f"03/14/2026 {hour}:00" for hour in range(10, 18)]
    assert Loaded(tmp_path, table("Time (dd/mm/yyyy),a", cells, POWER)).times[0][5:10] == "03-14"


@pytest.mark.parametrize("zone", ["+01:00[Europe/Paris]", ".000+0100 [Europe/Paris]"])
def test_a_zone_s_name_may_follow_its_offset(tmp_path, zone):
    cells = [f"2026-03-02T{hour}:00:00{zone}" for hour in range(10, 18)]
    assert Loaded(tmp_path, table("time,a", cells, POWER)).times[0] == "2026-03-02T09:00:00"


def test_an_offset_above_the_rows_may_not_be_theirs(tmp_path):
    content = "Exported: 2026-07-01 09:34:15 (UTC-6)\n" + table("time,a", HOURS, LEVELS)
    with pytest.raises(InputError, match=r"its titles say UTC-6, .* --timezone"):
        Loaded(tmp_path, content)
    firsts = {
        "Europe/Paris": "2026-03-01T23:00:00",
        "UTC": "2026-03-02T00:00:00",
        "UTC-6": "2026-03-02T06:00:00",
        "GMT +05:30": "2026-03-01T18:30:00",
    }
    for name, first in firsts.items():
        assert Loaded(tmp_path, content, zone=zone_named(name)).times[0] == first


def test_one_odd_cell_beside_it_does_not_settle_a_space(tmp_path):
    content = table("a,note", [f"4{n} 000" for n in range(8)], ["1.5", *[""] * 7])
    with pytest.raises(InputError, match="may mark decimals or thousands"):
        Loaded(tmp_path, content)


def test_an_id_is_no_reading(tmp_path):
    content = table("time,a,site_id", HOURS, [4.5] * 24, [265] * 12 + [17] * 12)
    with pytest.raises(InputError, match=r'no column holds readings; .*"site_id": its name says'):
        Loaded(tmp_path, content)


def test_a_count_may_run_down(tmp_path):
    loaded = Loaded(tmp_path, table("time,a,days ago", HOURS, LEVELS, range(24, 0, -1)))
    assert loaded.left_out == {"days ago": "it only counts down"}


def test_rows_with_no_values_do_not_make_the_others_uneven(cli, tmp_path):
    (tmp_path / "f").write_text(table("time,a", HOURS, LEVELS[:14] + [""] * 10))
    assert "uneven" not in cli("fit", tmp_path / "f", "--states", 2, "-o", tmp_path / "m.json")


def test_dashes_among_words_are_one_of_them(tmp_path):
    cells = ["--", "--", "ALARM"] * 8
    assert Loaded(tmp_path, table("time,status", HOURS, cells)).values == {"status": cells}


def test_a_colon_may_stand_before_the_milliseconds(tmp_path):
    cells = [f"2026-03-02 14:00:0{n}:250" for n in range(8)]
    loaded = Loaded(tmp_path, table("time,a", cells, POWER))
    assert loaded.times[:2] == ["2026-03-02T14:00:00", "2026-03-02T14:00:01"]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Date,Time", "6/14/25,1:0{} p"),
        ("timestamp", "20250614T13:0{}:00"),
        ("params.ts", "17499060{}0.41"),
    ],
)
def test_more_forms_of_time(tmp_path, header, form):
    loaded = Loaded(tmp_path, table(f"{header},a", map(form.format, range(8)), POWER))
    assert (loaded.times[0], loaded.values) == ("2025-06-14T13:00:00", {"a": POWER})


def test_rows_are_not_put_at_midnight_because_their_clock_cannot_be_read(tmp_path):
    cells = [f"2025-06-14,13h0{n}" for n in range(8)]
    with pytest.raises(InputError, match='column "Heure": "13h00" is no time of day'):
        Loaded(tmp_path, table("Date,Heure,a", cells, POWER))


def test_a_25th_hour_is_named_as_the_cause(tmp_path):
    cells = [f"26/10/2025,{hour}" for hour in range(18, 26)]
    with pytest.raises(InputError, match=r"line 9, .*25:00\" is not a time of day"):
        Loaded(tmp_path, table("Fecha,Hora,a", cells, POWER))


@pytest.mark.parametrize("minute", ["00", "30"])
def test_a_clock_that_is_not_put_forward_does_not_give_two_rows_one_time(tmp_path, minute):
    def times(hours):
        cells = [f"2025-03-30 {hour:02}:{minute}" for hour in hours]
        return Loaded(tmp_path, table("time,a", cells, POWER), zone=ZoneInfo("Europe/Madrid")).times

    with pytest.raises(InputError, match=r"line 4, .* does not exist in Europe/Madrid"):
        times(range(8))
    assert len(set(times([0, 1, *range(3, 9)]))) == 8
    assert len(set(times([0, 1, 2, *range(4, 9)]))) == 8  # as where each hour goes by its end


def test_off_among_numbers_is_reported(tmp_path):
    loaded = Loaded(tmp_path, table("setting", [*POWER, "off"]))
    assert loaded.values == {"setting": [*POWER, 0]}
    assert [warning.split(", ")[-1] for warning in loaded.warnings] == [
        'column "setting": read "off" as 0'
    ]


def test_decode_reports_it_once_too(tmp_path, cli, caplog):
    level_model().save(model := tmp_path / "model.json")
    (path := tmp_path / "f.csv").write_text(table("power", [*POWER, "off", "OFF"]))
    cli("decode", model, path)
    assert caplog.text.count('column "power": read "off" as 0') == 1


def test_a_long_duration_is_no_time(tmp_path):
    durations = [int(1e9 + 1e7 * power) for power in POWER]
    assert Loaded(tmp_path, table("cpu_time", durations)).values == {"cpu_time": durations}


def test_times_in_no_order_are_neither_the_clock_nor_a_feature(tmp_path):
    modified = [int(1.7e12 + 1e9 * power) for power in POWER]
    starts = [(1772323200 + n) * 10**9 for n in range(8)]
    loaded = Loaded(tmp_path, table("modifiedTimeMillis,startTimeNanos,a", modified, starts, POWER))
    assert (loaded.times[0], loaded.values) == ("2026-03-01T00:00:00", {"a": POWER})
    assert loaded.left_out == {"modifiedTimeMillis": "it holds other times"}


def test_nor_is_a_zone_a_time_of_day(tmp_path):
    cells = [f"2026-03-1{n},UTC+01:00" for n in range(8)]
    assert (
        Loaded(tmp_path, table("Date,Time Zone,a", cells, POWER)).times[0] == "2026-03-09T23:00:00"
    )


@pytest.mark.parametrize(
    ("column", "unit", "numbers"),
    [
        (["950 W", "980 W", "1.2 kW", "940 W"], "W", [950, 980, 1200, 940]),
        (["1.1 kW", "1.3 kW", "1.2 MW", "40.1 W", "500 mW"], "W", [1100, 1300, 1.2e6, 40.1, 0.5]),
        (["1,1 kW", "2,3 kW", "40,5 W"], "W", [1100, 2300, 40.5]),
        (["512 KiB", "1.5 MiB", "768 KiB"], "B", [512 << 10, 3 << 19, 768 << 10]),
        (["14.0 Mb/s", "950 kb/s", "0 b/s"], "b/s", [14e6, 950e3, 0]),
    ],
)
def test_a_unit_may_change_its_prefix_as_grafana_does(cli, tmp_path, column, unit, numbers):
    content = "a\n" + "\n".join(column * 4)
    assert Loaded(tmp_path, content).values == {"a": numbers * 4}
    cli("fit", tmp_path / "f", "--states", 2, "-o", tmp_path / "m.toml")
    assert Model.load(tmp_path / "m.toml").units == {"a": unit}


def test_cells_are_converted_to_the_model_s_unit(cli, tmp_path):
    level_model(means=(0, 1000), units={"power": "W"}).save(model := tmp_path / "m.toml")
    (path := tmp_path / "f.csv").write_text(table("power", ["0.0 kW"] * 5 + ["1.0 kW"] * 5))
    assert cli("decode", model, path).count(",on,") == 5
    path.write_text(table("power", ["0.0 V"] * 5 + ["1.0 V"] * 5))
    with pytest.raises(InputError, match='is in "V", and the model in "W"'):
        cli("decode", model, path)


def test_a_bare_number_among_converted_ones_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'"1\.20" has no unit'):
        Loaded(tmp_path, table("power", ["950 W"] + ["1.90 kW", "2.1 kW"] * 200 + ["0", "1.20"]))


@pytest.mark.parametrize("cell", ["", "unavailable"])
def test_decode_refuses_a_file_with_no_reading(cli, tmp_path, cell):
    level_model().save(tmp_path / "m.toml")
    (tmp_path / "f.csv").write_text(table("damp,power", POWER, [cell] * len(POWER)))
    with pytest.raises(InputError, match="the features have no values"):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")
