"""Where the header and the rows are, whatever a logger writes above them."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from streamhmm.errors import InputError
from tests.support.files import Loaded, table
from tests.support.models import level_model

POWER = [3.5, 1, 4, 1, 5, 9, 2, 6] * 3
DAMP = [50.5, 52, 57, 51] * 6
TIMES = [f"2026-03-01 {hour:02}:00" for hour in range(24)]
ROWS = table("time;damp;power", TIMES, DAMP, POWER, separator=";")
TITLES = ["KEY_{n} : some text", "Key {n}, a value", "key {n};{n}", "Gain {n}:  0.004  1.5  7"]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize("count", [19, 20, 70, 250])
def test_a_header_is_found_under_many_titles(tmp_path, title, count):
    titles = "".join(title.format(n=n) + "\n" for n in range(count))
    assert Loaded(tmp_path, titles + ROWS).values == {"damp": DAMP, "power": POWER}


def test_so_that_columns_are_not_taken_by_position(cli, tmp_path):
    level_model().save(tmp_path / "m.json")
    (tmp_path / "f.csv").write_text("A title\n" * 30 + table("time,damp", TIMES, DAMP))
    with pytest.raises(InputError, match='no column "power"'):
        cli("decode", tmp_path / "m.json", tmp_path / "f.csv")


@pytest.mark.parametrize(
    "titles",
    [
        "Meter;Kind;From;Unit\nkitchen;load;08/03/2026;W\n",
        "Name;Garage\n",
        "Name;Garage\nTime mode;Local\n\n",
        "Name;Garage\nMaker;Acme\n",
        "Name;Garage\nMaker;Acme\nKind;plug\nOwner;Kim\nSite;north\n",
    ],
)
@pytest.mark.parametrize("heading", ["time", "Date and time", "Horodate"])
def test_a_table_about_the_device_is_no_header(tmp_path, titles, heading):
    rows = table(f"{heading};power", TIMES, POWER, separator=";")
    assert Loaded(tmp_path, titles + rows).values == {"power": POWER}


def test_sensors_may_be_headed_with_their_depths(tmp_path):
    loaded = Loaded(tmp_path, table("Date/Depth,0,0.5", TIMES, DAMP, POWER))
    assert loaded.values == {"0": DAMP, "0.5": POWER}


@pytest.mark.parametrize("every", [3, 5])
def test_a_logger_may_leave_out_empty_cells_at_the_end(tmp_path, every):
    rest = ["" if n % every else f",{DAMP[n // every]}" for n in range(24)]
    rows = table("time,power,damp", TIMES, [f"{a}{b}" for a, b in zip(POWER, rest, strict=True)])
    values = Loaded(tmp_path, rows).values
    assert values["power"] == POWER
    assert values["damp"] == [None if n % every else DAMP[n // every] for n in range(24)]


def test_but_a_few_short_rows_are_damaged(tmp_path):
    with pytest.raises(InputError, match="line 26: has 2 values, not 3"):
        Loaded(tmp_path, ROWS + "\n2026-03-02 00:00;5")


def test_columns_of_one_name_are_numbered(cli, tmp_path):
    loaded = Loaded(tmp_path, table("time,power,power", TIMES, DAMP, POWER))
    assert loaded.values == {"power (1)": DAMP, "power (2)": POWER}
    cli("fit", tmp_path / "f", "--states", "2", "-o", tmp_path / "m.json")
    assert cli("decode", tmp_path / "m.json", tmp_path / "f").count("2026-03-01") == 24


def test_but_not_one_that_is_asked_for(cli, tmp_path):
    level_model().save(tmp_path / "m.json")
    (tmp_path / "f").write_text(table("time,power,power", TIMES, DAMP, POWER))
    with pytest.raises(InputError, match='2 columns are named "power"'):
        cli("decode", tmp_path / "m.json", tmp_path / "f")


def test_rows_about_the_sensors_may_come_before_the_first_time(tmp_path):
    header, rows = ROWS.split("\n", 1)
    about = "Na;Na;Na\nNa;Inside;Outside\nNa;0;0\nNa;0;-1.5\n"
    assert Loaded(tmp_path, f"{header}\n{about}{rows}").values == {"damp": DAMP, "power": POWER}


def test_but_readings_that_lack_their_time_are_kept(tmp_path):
    header, rows = ROWS.split("\n", 1)
    assert Loaded(tmp_path, f"{header}\n;7;8\n;7;9\n{rows}").values["power"] == [8, 9, *POWER]


@pytest.mark.parametrize("header", ["      damp power", "time damp power"])
def test_between_spaces_a_date_and_its_time_need_no_names(tmp_path, header):
    loaded = Loaded(tmp_path, table(header, TIMES, DAMP, POWER, separator="  "))
    assert loaded.values == {"damp": DAMP, "power": POWER}
    assert loaded.times[1] == "2026-03-01T01:00:00"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS + "\n" + table("time;a;b;c", *[TIMES * 3] + [POWER * 3] * 3, separator=";"), "26"),
        (table("time;power", TIMES[:4], POWER[:4], separator=";") + "\n" + ROWS, "6"),
    ],
)
def test_an_earlier_table_is_no_title(tmp_path, content, message):
    with pytest.raises(InputError, match=f"line {message}: begins a table with other columns"):
        Loaded(tmp_path, content)


@pytest.mark.parametrize(
    "second", ["datetime;float;float", "timeout;timeout;timeout", "---;---;---"]
)
def test_a_row_of_words_under_the_header_is_not_taken_for_it(tmp_path, second):
    content = table(f"t;damp;power\n{second}", TIMES, DAMP, POWER, separator=";")
    assert Loaded(tmp_path, content).values == {"damp": DAMP, "power": POWER}


@pytest.mark.parametrize("header", ["state_of_pump\n", ""])
def test_nor_are_the_first_words_of_a_single_column(tmp_path, header):
    cells = ["OFF"] * 30 + ["ON", "OFF"] * 5 + ["404"]
    (values,) = Loaded(tmp_path, header + "\n".join(cells)).values.values()
    assert values == cells


@pytest.mark.parametrize("is_short", [lambda n: n % 3, lambda n: n > 8])
def test_short_rows_must_fit_their_columns(tmp_path, is_short):
    cells = [f"{POWER[n]}" if is_short(n) else f"{DAMP[n]},{POWER[n]}" for n in range(24)]
    with pytest.raises(InputError, match="has 2 values, not 3"):
        Loaded(tmp_path, table("time,damp,power", TIMES, cells))


def test_between_spaces_a_time_of_day_is_no_reading(tmp_path):
    with pytest.raises(InputError, match="line 2: has 3 values, not 4"):
        Loaded(tmp_path, table("time damp power", TIMES, DAMP, separator=" "))


def test_a_workbook_pads_its_header_to_the_width_of_its_titles(tmp_path):
    titles = "Name;Long;Lat;Module;Kind\nhome;7.1;50.8;in;indoor\n"
    loaded = Loaded(tmp_path, titles + ROWS.replace("\n", ";;\n") + ";;")
    assert loaded.values == {"damp": DAMP, "power": POWER}


def test_decimal_commas_do_not_make_the_other_rows_short(tmp_path):
    with pytest.raises(InputError, match="values, not 3"):
        Loaded(tmp_path, table("time,temp,note", TIMES, ["20", "20,5", "21", "21,5"] * 6))


def test_among_like_sensors_a_short_row_could_lack_any(tmp_path):
    cells = [f"{POWER[n]}" + f",{POWER[-n]}" * bool(n % 3) for n in range(24)]
    with pytest.raises(InputError, match="has 2 values, not 3"):
        Loaded(tmp_path, table("time,left,right", TIMES, cells))


def test_a_row_of_types_is_no_header(tmp_path):
    content = table("stamp,power\ndatetime,float", TIMES, POWER)
    assert Loaded(tmp_path, content).values == {"power": POWER}


def test_files_of_one_column_may_be_joined(tmp_path):
    content = "\n".join([table("power", POWER)] * 3)
    assert Loaded(tmp_path, content).values == {"power": POWER * 3}


def test_parquet_with_columns_of_one_name_is_refused(tmp_path):
    parquet.write_table(pa.table([POWER, DAMP], names=["v", "v"]), tmp_path / "twins")
    with pytest.raises(InputError, match='several columns are named "v"'):
        Loaded(tmp_path, (tmp_path / "twins").read_bytes())


@pytest.mark.parametrize("first", ["{}", "2026-03-01 00:00:{:02}"])
@pytest.mark.parametrize("word", ["Total", '"Average:"'])
def test_a_row_of_totals_is_no_reading(tmp_path, first, word):
    rows = "".join(f"{first.format(n)},{n % 7}.5\n" for n in range(40))
    with pytest.raises(InputError, match="line 42: sums up the rows above it"):
        Loaded(tmp_path, f"n,power\n{rows}{word},5000.5\n")


def test_but_a_device_may_go_by_such_a_word(tmp_path):
    rows = "".join(f"{device},{n % 7}.5\n" for n in range(9) for device in ("7", "max"))
    assert list(Loaded(tmp_path, f"device,power\n{rows}").streams) == ["7", "max"]


def test_a_second_table_of_the_same_width_is_not_read_as_more_rows(tmp_path):
    rows = "".join(f"{n % 7}.5,{n % 5}.5\n" for n in range(40))
    with pytest.raises(InputError, match="line 43: begins a table with other columns"):
        Loaded(tmp_path, f"power,damp\n{rows}\nvolts,amps\n{rows}")


def test_a_title_between_tables_is_not_taken_for_a_short_row(tmp_path):
    rows = "time,Wh\n" + "".join(f"2026-03-01 00:{n:02},{n % 7}.5\n" for n in range(40))
    with pytest.raises(InputError, match="line 44: is a title between two tables"):
        Loaded(tmp_path, f"Phase A\n{rows}\nPhase B\n{rows}")


def test_a_meter_s_record_types_are_no_readings(tmp_path):
    with pytest.raises(InputError, match="is a NEM12 meter file"):
        Loaded(tmp_path, "100,NEM12,202311302114\n200,99,E1\n300,20230318,0\n900,,\n")


def test_columns_that_are_used_are_not_named_as_left_out(tmp_path):
    rows = (
        f"2026-03-01 00:{n:02},{k},{n % len(k)}.5\n" for n in range(20) for k in ("amps", "volts")
    )
    assert Loaded(tmp_path, "".join(rows), features_by=["x0"]).left_out == {}


@pytest.mark.parametrize("count", [3, 60])
def test_titles_may_stand_above_rows_with_no_header(tmp_path, count):
    titles = "".join(f"Gain {n},0.{n}\n" for n in range(count))
    rows = table("Zone,Europe/Oslo", TIMES, DAMP, POWER, DAMP[::-1], POWER[::-1])
    loaded = Loaded(tmp_path, titles + rows)
    assert (loaded.values["x1"], loaded.times[0]) == (POWER, "2026-02-28T23:00:00")


def test_or_beside_the_header(tmp_path):
    content = ROWS.replace("power", "power;;View:;24 hours;01.03.2026 12:00")
    assert Loaded(tmp_path, content).values == {"damp": DAMP, "power": POWER}


def test_rows_with_no_header_may_run_newest_first(cli, tmp_path):
    level_model().save(tmp_path / "m.json")
    seconds = range(1772323200, 1772323224)
    (tmp_path / "f").write_text(table("", seconds[::-1], POWER))
    assert "0,2026-03-01T00:00:00Z," in cli("decode", tmp_path / "m.json", tmp_path / "f")


def test_the_names_of_source_files_are_no_readings(tmp_path):
    names = [f"part-{n // 6}.dat" for n in range(120)]
    loaded = Loaded(tmp_path, table("source,power", names, POWER * 5))
    assert loaded.left_out == {"source": "none of its texts comes back"}


@pytest.mark.parametrize("notes", [[], ["Checked data", "From = 2026-03-01 (UTC)", "Not given"]])
def test_notes_may_stand_in_a_margin(tmp_path, notes):
    header, *rows = table("damp;power", DAMP * 3, POWER * 3, separator=";").split("\n")
    rows[: len(notes)] = [f"{row};;{note}" for row, note in zip(rows, notes, strict=False)]
    loaded = Loaded(tmp_path, "\n".join([f"{header};;Period:", *rows]))
    assert loaded.values == {"damp": DAMP * 3, "power": POWER * 3}
    assert list(loaded.left_out) == ["Period:"]


def test_a_cell_in_the_gap_before_a_margin_is_one_too_many(tmp_path):
    with pytest.raises(InputError, match="has 3 values, not 2"):
        Loaded(
            tmp_path, table("damp;power;;notes", DAMP * 3, POWER * 3, separator=";") + "\n50;20;5"
        )


def test_a_header_may_name_only_the_one_reading(tmp_path):
    content = table(" ;Roof [kW];", TIMES, POWER, [""] * len(POWER), separator=";")
    assert Loaded(tmp_path, content).values == {"Roof [kW]": POWER}


@pytest.mark.parametrize("line", ['tele/SENSOR,{{"power":{},"on":1}}', "home/hall/power,{}"])
def test_a_dump_of_topics_and_payloads_needs_none(tmp_path, line):
    (rows,) = Loaded(tmp_path, "\n".join(map(line.format, POWER))).streams.values()
    assert rows == {"power": POWER}


@pytest.mark.parametrize("head", ["My logger\ntime,power", "time,power,,notes"])
def test_whole_numbers_after_a_time_are_not_its_fractions(tmp_path, head):
    power = [56, 894, 57, 892, 61, 905, 890, 55]
    times = [f"2026-03-02 00:0{minute}:00" for minute in range(8)]
    assert list(Loaded(tmp_path, table(head, times, power)).values.values()) == [power]


def test_also_where_the_header_is_too_short(tmp_path):
    rows = [f"2026-03-02 00:0{minute}:00,{minute * 7 % 5}" for minute in range(8)]
    with pytest.raises(InputError, match="line 2: has 2 values, not 1"):
        Loaded(tmp_path, "\n".join(["My logger", *rows]))


def test_blank_rows_are_reported_once(tmp_path, caplog):
    Loaded(tmp_path, "a,b\n" + "".join(f"{n % 7}.5,{n % 5}.5\n,\n" for n in range(50)))
    assert caplog.text.count("blank rows") == 1


def test_two_tabs_in_a_row_are_an_empty_cell_if_the_header_allows(tmp_path):
    content = "a\tb\tc\n" + "1\t\t900\n" * 3 + "1\t2.5\n" * 2 + "1\t\t900\n" * 20
    with pytest.raises(InputError, match="line 5: has 2 values, not 3"):
        Loaded(tmp_path, content)
