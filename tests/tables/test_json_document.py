"""One JSON value, in the shapes that programs and services give it."""

import json

import pandas as pd
import pytest

from streamhmm.errors import InputError
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from tests.support.files import Loaded
from tests.support.models import level_model

POWER = [3.5, 1, 4, 1, 5, 9, 2, 6] * 3
DAMP = [50.5, 52, 57, 51] * 6
VALUES = {"power": POWER, "damp": DAMP}
SECONDS = range(1772323200, 1772323200 + 24 * 3600, 3600)
FIRST_TIMES = ["2026-03-01T00:00:00", "2026-03-01T01:00:00"]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_as_pandas_writes_it(tmp_path, orient, indent):
    frame = pd.DataFrame(VALUES, pd.to_datetime(SECONDS, unit="s"))
    loaded = Loaded(tmp_path, frame.to_json(orient=orient, indent=indent, date_format="iso"))
    assert (loaded.values, loaded.times[:2]) == (VALUES, FIRST_TIMES)
    untimed = Loaded(tmp_path, pd.DataFrame(VALUES).to_json(orient=orient, indent=indent))
    assert (untimed.values, untimed.times) == (VALUES, [])


@pytest.mark.parametrize(
    "document",
    [
        {"body": {str(time): row for time, *row in zip(SECONDS, POWER, DAMP, strict=True)}},
        {"data": {"values": [list(SECONDS), POWER, DAMP]}},
    ],
    ids=["keyed by time", "a list for each column"],
)
def test_values_with_no_names_are_not_turned_on_their_side(tmp_path, document):
    loaded = Loaded(tmp_path, json.dumps(document))
    assert (loaded.values, loaded.times[:2]) == ({"x0": POWER, "x1": DAMP}, FIRST_TIMES)


def test_rows_take_the_names_beside_them(tmp_path):
    rows = list(zip(SECONDS, DAMP, POWER, strict=True))
    series = {"name": "room", "columns": ["time", "damp", "power"], "values": rows}
    loaded = Loaded(tmp_path, json.dumps({"results": [{"series": [series]}]}))
    assert (loaded.values, loaded.times[:2]) == (VALUES, FIRST_TIMES)


def test_lists_that_are_not_read_are_named(tmp_path):
    loaded = Loaded(tmp_path, json.dumps({"hourly": VALUES, "daily": {"rain": [0.2, 3.1]}}))
    assert loaded.values == VALUES
    assert loaded.left_out == {"daily.rain": "it is another list, apart from the rows"}


def test_an_offset_beside_a_zone_holds_all_year(tmp_path):
    times = [f"2026-03-29T{hour:02}:00" for hour in range(24)]
    zone = {"utc_offset_seconds": 7200, "timezone": "Europe/Berlin"}
    as_json = json.dumps(zone | {"hourly": {"time": times, **VALUES}})
    rows = pd.DataFrame({"time": times, **VALUES}).to_csv(index=False)
    for content in (as_json, f"utc_offset_seconds,timezone\n7200,Europe/Berlin\n\n{rows}"):
        found = Loaded(tmp_path, content).times
        assert (found[0], found[-1]) == ("2026-03-28T22:00:00", "2026-03-29T21:00:00")


@pytest.mark.parametrize("first", [101, 356938035643801])
def test_sensors_that_go_by_numbers_are_still_columns(tmp_path, first):
    columns = {str(first + n): [value + n for value in POWER] for n in range(10)}
    assert Loaded(tmp_path, json.dumps(columns)).values == columns


def keyed(values):
    return dict(zip(map(str, SECONDS), values, strict=True))


@pytest.mark.parametrize(
    "table_of",
    [
        lambda values: keyed({"power": value} for value in values),
        lambda values: {"time": list(SECONDS), "power": values},
    ],
)
def test_no_device_is_lost_beside_another(tmp_path, table_of):
    content = json.dumps({"hall": table_of(POWER), "shed": table_of(DAMP)})
    streams = Loaded(tmp_path, content, streams_by=["series"]).streams
    assert streams == {"hall": {"power": POWER}, "shed": {"power": DAMP}}


def test_nor_among_many_that_go_by_numbers(tmp_path):
    content = json.dumps({n: {"time": list(SECONDS), "power": POWER} for n in range(101, 113)})
    assert len(Loaded(tmp_path, content, streams_by=["series"]).streams) == 12


def test_several_series_with_no_names_are_refused(tmp_path):
    columns = [list(SECONDS), POWER, DAMP]
    with pytest.raises(InputError, match=r'has several series \("A", "B"\)'):
        Loaded(tmp_path, json.dumps({"A": {"values": columns}, "B": {"values": columns}}))


def test_but_times_with_one_value_each_are_features(tmp_path):
    result = [
        {
            "metric": {"__name__": name, "job": "x"},
            "values": list(zip(SECONDS, values, strict=True)),
        }
        for name, values in VALUES.items()
    ]
    loaded = Loaded(tmp_path, json.dumps({"status": "success", "data": {"result": result}}))
    assert (loaded.values, loaded.times[:2]) == (VALUES, FIRST_TIMES)


def test_series_in_a_list_go_by_their_tags(tmp_path):
    series = [
        {"name": "W", "tags": {"room": room}, "columns": ["time", "mean"], "values": rows}
        for room, values in [("hall", POWER), ("shed", DAMP)]
        for rows in [list(zip(SECONDS, values, strict=True))]
    ]
    content = json.dumps({"results": [{"series": series}]})
    streams = Loaded(tmp_path, content, streams_by=["series"]).streams
    assert streams == {"hall": {"mean": POWER}, "shed": {"mean": DAMP}}


def test_other_keys_may_stand_beside_the_columns(tmp_path):
    document = {"unit": "W", "power": keyed(POWER), "damp": keyed(DAMP)}
    assert Loaded(tmp_path, json.dumps(document)).values == VALUES


def test_a_calibration_is_not_the_rows(tmp_path):
    document = {"cal": {n: n / 3 for n in range(256)}, "data": [{"power": p} for p in POWER]}
    loaded = Loaded(tmp_path, json.dumps(document))
    assert (loaded.values, list(loaded.left_out)) == ({"power": POWER}, ["cal"])


def test_row_numbers_may_be_sorted_as_text(tmp_path):
    document = {"power": {str(n): value for n, value in enumerate(POWER)}}
    assert Loaded(tmp_path, json.dumps(document, sort_keys=True)).values == {"power": POWER}


def test_times_may_stand_beside_named_rows(tmp_path):
    document = {"columns": ["power"], "data": [[p] for p in POWER], "timestamps": list(SECONDS)}
    assert Loaded(tmp_path, json.dumps(document)).times[:2] == FIRST_TIMES


def test_an_index_may_name_devices_beside_the_times(tmp_path):
    index = pd.MultiIndex.from_product([["hall", "shed"], pd.to_datetime(SECONDS, unit="s")])
    content = pd.DataFrame({"power": POWER + DAMP}, index).to_json(
        orient="split", date_format="iso"
    )
    with pytest.raises(InputError, match="may tell several series apart"):
        Loaded(tmp_path, content)
    assert Loaded(tmp_path, content, streams_by=["level_0"]).streams["shed"] == {"power": DAMP}


def readings(values, time="time", **more):
    return [{time: at, "power": v, **more} for at, v in zip(SECONDS, values, strict=False)]


@pytest.mark.parametrize(
    "shed",
    [
        readings(DAMP[:12], battery=90),
        [{"power": row["power"], "time": row["time"]} for row in readings(DAMP[:12])],
        [{"time": SECONDS[0] - 1, "boot": "cold"}, *readings(DAMP[:12])],
        {"time": list(SECONDS[:12]), "power": DAMP[:12], "battery": [90] * 12},
    ],
    ids=["a key more", "another order", "an odd first row", "as columns"],
)
def test_nor_one_whose_keys_differ(tmp_path, shed):
    content = json.dumps({"hall": readings(POWER), "shed": shed})
    streams = Loaded(tmp_path, content, features=["power"], streams_by=["series"]).streams
    assert streams["hall"]["power"] == POWER
    assert streams["shed"]["power"][-12:] == DAMP[:12]


def test_a_list_of_the_devices_is_no_device(tmp_path):
    document = {"devices": [{"id": 1, "gain": 2}, {"id": 2}], "data": readings(POWER, id=1)}
    loaded = Loaded(tmp_path, json.dumps(document))
    assert (loaded.values, "devices" in loaded.left_out) == ({"power": POWER}, True)


def test_decode_names_a_list_of_other_readings(cli, tmp_path, caplog):
    level_model().save(tmp_path / "m.json")
    document = {"daily": readings(DAMP[:3], time="date"), "hourly": readings(POWER)}
    (tmp_path / "f").write_text(json.dumps(document))
    cli("decode", tmp_path / "m.json", tmp_path / "f")
    assert 'reading the list "hourly", and not "daily"' in caplog.text


def test_the_list_with_the_model_s_features_is_read(cli, tmp_path, caplog):
    level_model().save(tmp_path / "m.json")
    document = {"rain": [{"time": at, "mm": 0} for at in SECONDS], "plug": readings(POWER[:12])}
    (tmp_path / "f").write_text(json.dumps(document))
    states = cli("decode", tmp_path / "m.json", tmp_path / "f")
    assert (states.count("\n"), caplog.text) == (13, "")


def test_a_start_and_a_step_are_named_since_they_are_not_used(tmp_path):
    body = {"beg_time": SECONDS[0], "step_time": 300, "value": [[power] for power in POWER]}
    loaded = Loaded(tmp_path, json.dumps({"body": [body], "status": "ok"}))
    assert loaded.left_out == {"body.beg_time": "it is one time, and each row needs its own"}


def test_lists_with_no_times_are_not_joined_end_to_end(tmp_path):
    document = {"hall": {"power": POWER}, "shed": {"power": DAMP}}
    with pytest.raises(InputError, match='"series" may tell several series apart'):
        Loaded(tmp_path, json.dumps(document))


@pytest.mark.parametrize(
    "side",
    [
        readings(DAMP[:3], level="high"),
        [{"time": at, "id": 1, "kind": "boot"} for at in SECONDS[:12]],
    ],
    ids=["a few alarms", "events with no reading"],
)
def test_a_side_list_is_no_device(tmp_path, side):
    loaded = Loaded(tmp_path, json.dumps({"data": readings(POWER, id=1), "side": side}))
    assert (loaded.values, "side" in loaded.left_out) == ({"power": POWER}, True)


def test_a_series_goes_by_its_name_and_not_by_its_latest_values(tmp_path):
    devices = [
        {"battery": 3.7 + n / 100, "id": n, "firmware": f"v{n}", "data": readings(values)}
        for n, values in enumerate([POWER, DAMP])
    ]
    streams = Loaded(tmp_path, json.dumps(devices), streams_by=["series"]).streams
    assert streams == {"0": {"power": POWER}, "1": {"power": DAMP}}


def test_a_short_series_of_pairs_is_kept(tmp_path):
    pairs = list(zip(SECONDS, POWER, strict=True))
    content = json.dumps({"hall": pairs, "shed": pairs[:3]})
    streams = Loaded(tmp_path, content, streams_by=["series"]).streams
    assert streams == {"hall": {"value": POWER}, "shed": {"value": POWER[:3]}}


def test_nor_is_a_device_lost_whose_first_readings_are_missing(cli, tmp_path):
    level_model().save(tmp_path / "m.json")
    document = {"hall": readings(POWER), "shed": readings([None] * 21 + [3], battery=90)}
    (tmp_path / "f").write_text(json.dumps(document))
    assert "shed,21," in cli(
        "decode", tmp_path / "m.json", tmp_path / "f", "--streams-by", "series"
    )


DEEP = {
    "columns": lambda values: {"hourly": {"time": list(SECONDS), "power": values}},
    "rows": lambda values: {"consumption": {"nodes": readings(values)}},
    "keyed by time": lambda values: {"power": keyed(values)},
}


@pytest.mark.parametrize("form", DEEP)
def test_a_series_is_not_one_row_however_deep_its_rows_lie(tmp_path, form):
    items = [DEEP[form](values) for values in (POWER, DAMP)]
    with pytest.raises(InputError, match='"series" may tell several series apart'):
        Loaded(tmp_path, json.dumps(items))
    streams = Loaded(tmp_path, json.dumps(items), streams_by=["series"]).streams
    assert streams == {"1": {"power": POWER}, "2": {"power": DAMP}}
    named = [{"tags": {"host": host}} | item for host, item in zip("ab", items, strict=True)]
    streams = Loaded(tmp_path, json.dumps(named), streams_by=["series"]).streams
    assert streams == {"a": {"power": POWER}, "b": {"power": DAMP}}


@pytest.mark.parametrize("sizes", [(4, 20), (3, 5, 8, 2, 6)])
def test_nor_is_a_batch(tmp_path, sizes):
    batches = [{"ts": SECONDS[n], "values": [[p] for p in POWER[:n]]} for n in sizes]
    with pytest.raises(InputError, match="a list of readings in each item"):
        Loaded(tmp_path, json.dumps({"keys": ["power"], "data": batches}))


def test_but_a_spectrum_is_part_of_its_row(tmp_path):
    rows = [{"time": SECONDS[n], "bins": POWER[n : n + 12]} for n in range(5)]
    assert Loaded(tmp_path, json.dumps(rows)).values["bins.0"] == POWER[:5]


def test_t_may_be_a_time_that_several_series_share(tmp_path):
    rows = [{"n": f"L{n}", "t": at, "v": 230.5} for at in SECONDS for n in (1, 2, 3)]
    with pytest.raises(InputError, match='"n" may tell several series apart'):
        Loaded(tmp_path, json.dumps(rows))


def test_nor_is_a_page_on_a_line_of_its_own(tmp_path):
    lines = "\n".join(json.dumps({"count": n, "results": readings(POWER)}) for n in (1, 2))
    with pytest.raises(InputError, match='a list of readings in each item, under "results"'):
        Loaded(tmp_path, lines)


def test_the_zones_of_several_places_are_not_dropped(tmp_path):
    places = [{"timezone": zone} | DEEP["columns"](POWER) for zone in ("Asia/Tokyo", "Europe/Oslo")]
    with pytest.raises(InputError, match="a list of readings in each item"):
        Loaded(tmp_path, json.dumps(places))


def test_rows_at_the_foot_of_a_deep_tree_are_found(tmp_path):
    tree = {"name": "plug", "data": readings(POWER)}
    for _ in range(40):
        tree = {"name": "group", "children": [tree, {"name": "spare"}]}
    assert Loaded(tmp_path, json.dumps(tree)).values == {"power": POWER}


@pytest.mark.parametrize("scale", [1, 1e7, 1e10])
@pytest.mark.parametrize("count", [1, 2])
def test_a_value_may_come_before_its_time_and_be_as_large(tmp_path, scale, count):
    values = [(160 + power) * scale for power in POWER]
    pairs = list(zip(values, SECONDS, strict=True))
    loaded = Loaded(
        tmp_path, json.dumps([{"target": n, "datapoints": pairs} for n in "ab"[:count]])
    )
    assert (list(loaded.values.values()), loaded.times[:2]) == ([values] * count, FIRST_TIMES)


@pytest.mark.parametrize("header", ["labels", "fields"])
def test_names_may_go_by_other_keys(tmp_path, header):
    rows = list(zip(SECONDS, POWER, DAMP, strict=True))[::-1]
    loaded = Loaded(tmp_path, json.dumps({header: ["time", "power", "damp"], "data": rows}))
    assert (loaded.values, loaded.times[:2]) == (VALUES, FIRST_TIMES)


@pytest.mark.parametrize("name", ["clock", "end_at", "lu", "start", "datetimeEpoch"])
def test_times_that_run_backwards_are_found_under_a_vague_name(tmp_path, name):
    loaded = Loaded(tmp_path, json.dumps(readings(POWER, time=name)[::-1]))
    assert (loaded.values, loaded.times[:2]) == ({"power": POWER}, FIRST_TIMES)


def test_under_any_other_they_are_no_readings(tmp_path):
    loaded = Loaded(tmp_path, json.dumps(readings(POWER, time="wann")[::-1]))
    assert (list(loaded.values), loaded.times) == (["power"], [])
    assert "as times do" in loaded.left_out["wann"]


def test_a_vague_name_counts_for_less(tmp_path):
    rows = [{"sent_at": 1800000000 + n} | row for n, row in enumerate(readings(POWER, "my_time"))]
    assert Loaded(tmp_path, json.dumps(rows)).times[:2] == FIRST_TIMES


def test_compact_dates_may_be_keys(tmp_path):
    by_day = {f"202603{day:02}": value for day, value in enumerate(POWER, 1)}
    for document in (by_day, {"power": by_day}):
        loaded = Loaded(tmp_path, json.dumps(document))
        assert (list(loaded.values.values()), loaded.times[1]) == ([POWER], "2026-03-02T00:00:00")


def test_so_may_the_ids_of_records(tmp_path):
    document = {f"-Nq{n:03}xYzAbCdEfGhIj": row for n, row in enumerate(readings(POWER))}
    loaded = Loaded(tmp_path, json.dumps({"readings": document}))
    assert (loaded.values, loaded.times[:2]) == ({"power": POWER}, FIRST_TIMES)


@pytest.mark.parametrize(
    "tags",
    [
        lambda n: {},
        lambda n: {"page": str(n), "next": f"cursor-{n}"},
        lambda n: {"date": f"2026-03-0{n + 1}", "conditions": ["Clear", "Rain"][n]},
    ],
    ids=["bare", "numbered", "days"],
)
@pytest.mark.parametrize("as_pairs", [False, True])
def test_pages_are_one_series(tmp_path, tags, as_pairs):
    rows = [list(row.values()) if as_pairs else row for row in readings(POWER)]
    pages = [tags(n) | {"data": rows[12 * n : 12 * n + 12]} for n in range(2)]
    loaded = Loaded(tmp_path, json.dumps(pages))
    assert (list(loaded.values.values()), loaded.times[:2]) == ([POWER], FIRST_TIMES)


@pytest.mark.parametrize("way", [1, -1])
def test_in_whichever_order_they_come(tmp_path, way):
    rows = readings(POWER)[::way]
    content = json.dumps([{"data": rows[12:]}, {"data": rows[:12]}])
    assert Loaded(tmp_path, content).values == {"power": POWER}


def test_but_batches_keep_their_devices(tmp_path):
    halves = readings(POWER)[:12], readings(POWER)[12:]
    batches = [{"device": name, "data": half} for half in halves for name in ("hall", "shed")]
    streams = Loaded(tmp_path, json.dumps(batches), streams_by=["series"]).streams
    assert streams == {"hall": {"power": POWER}, "shed": {"power": POWER}}


def test_series_may_go_by_numbers(tmp_path):
    feeds = [
        {"feedid": name, "data": list(zip(SECONDS, values, strict=True))}
        for name, values in [("17", POWER), ("4", DAMP)]
    ]
    assert Loaded(tmp_path, json.dumps(feeds)).values == {"17": POWER, "4": DAMP}


def test_items_are_the_rows_if_they_alone_have_the_features(cli, tmp_path):
    level_model().save(tmp_path / "m.json")
    days = [row | {"parts": [{"name": f"p{n}"} for n in range(12)]} for row in readings(POWER)]
    (tmp_path / "f").write_text(json.dumps(days))
    assert cli("decode", tmp_path / "m.json", tmp_path / "f").count("\n") == 1 + len(POWER)


def test_a_result_may_be_the_reading(tmp_path):
    series = [
        {
            "name": name,
            "data": [{"time": at, "result": v} for at, v in zip(SECONDS, values, strict=True)],
        }
        for name, values in VALUES.items()
    ]
    loaded = Loaded(tmp_path, json.dumps(series), features_by=["series"])
    assert loaded.values == {"power.result": POWER, "damp.result": DAMP}


def test_an_interval_goes_by_its_start(tmp_path):
    rows = [{"valid": f"2026-03-01T{n:02}:00:00+00:00/PT1H", "power": POWER[n]} for n in range(24)]
    assert Loaded(tmp_path, json.dumps(rows)).times[:2] == FIRST_TIMES


def test_but_a_period_is_not_the_time_of_its_rows(tmp_path):
    rows = readings(POWER, valid="2026-01-01T00:00:00Z/P90D")
    assert Loaded(tmp_path, json.dumps(rows)).times[:2] == FIRST_TIMES


def test_series_with_names_are_no_pages(tmp_path):
    halves = {"hall": readings(POWER)[:12], "shed": readings(POWER)[12:]}
    content = json.dumps([{"label": name, "data": rows} for name, rows in halves.items()])
    assert list(Loaded(tmp_path, content, streams_by=["series"]).streams) == ["hall", "shed"]


def test_nor_are_any_that_overlap_in_one_of_their_times(tmp_path):
    items = [{"data": readings(POWER, created=f"2026-04-0{n}")} for n in (1, 2)]
    with pytest.raises(InputError, match='"series" may tell several series apart'):
        Loaded(tmp_path, json.dumps(items))


def test_a_reading_beside_the_pages_is_named(tmp_path):
    pages = [{"peak": n + 0.5, "data": readings(POWER)[12 * n : 12 * n + 12]} for n in range(2)]
    assert list(Loaded(tmp_path, json.dumps(pages)).left_out) == ["peak"]


def test_records_by_id_give_way_to_a_list(tmp_path):
    alarms = {f"a{n}": row for n, row in enumerate(readings(DAMP))}
    content = json.dumps({"alarms": alarms, "history": readings(POWER[:12])})
    assert Loaded(tmp_path, content).values == {"power": POWER[:12]}


def test_a_large_reading_is_no_time(tmp_path):
    free = [5e9 + damp * 1e6 for damp in DAMP]
    pairs = list(zip(POWER, free, strict=True))
    assert Loaded(tmp_path, json.dumps(pairs)).values == {"x0": POWER, "x1": free}


def test_a_chart_is_not_turned_on_its_side(tmp_path):
    labels = [f"week {n}" for n in range(24)]
    with pytest.raises(InputError, match='"labels": it holds too many different texts'):
        Loaded(tmp_path, json.dumps({"labels": labels, "data": [POWER, DAMP]}))


def test_no_device_is_lost_that_has_few_records(tmp_path):
    records = [(f"-Nq{n:03}xYzAbCdEfGhIjK", row) for n, row in enumerate(readings(POWER))]
    content = json.dumps({"hall": dict(records), "shed": dict(records[:3])})
    streams = Loaded(tmp_path, content, streams_by=["series"]).streams
    assert streams == {"hall": {"power": POWER}, "shed": {"power": POWER[:3]}}


def test_the_time_of_an_upload_does_not_displace_that_of_a_reading(tmp_path):
    rows = [
        {"time": time, "device": name, "power": power, "ingest_ts": 1800000000 + 3 * n + place}
        for n, power in enumerate(POWER)
        for time in [f"2026-03-01T{n:02}:00:00"]
        for place, name in enumerate("abc")
    ]
    assert Loaded(tmp_path, json.dumps(rows)).times[:2] == FIRST_TIMES


def test_nor_is_the_start_of_a_session_the_time_of_its_rows(tmp_path):
    rows = [{"run_start": SECONDS[n // 8], "power": power} for n, power in enumerate(POWER)]
    assert Loaded(tmp_path, json.dumps(rows)).times == []


@pytest.mark.parametrize(
    "document",
    [
        lambda rows: {"energy": {"unit": "kW", "values": rows}},
        lambda rows: {"units": {"time": "iso8601", "power": "kW"}, "data": rows},
        lambda rows: {
            "columns": ["time", "power"],
            "units": ["", "kW"],
            "data": [list(row.values()) for row in rows],
        },
        lambda rows: {"hourly_units": {"power": "kW"}, "hourly": rows},
    ],
)
def test_a_unit_beside_the_rows_is_theirs(tmp_path, document):
    rows = [{"time": f"2026-03-01T00:{n:02}", "power": n % 7 + 0.5} for n in range(30)]
    (path := tmp_path / "f").write_text(json.dumps(document(rows)))
    file = Table(path, ReadOptions())
    assert file.unit(file.column("power")) == "kW"


@pytest.mark.parametrize("beside", [{"height": {"unit": "m"}}, {"price": 0.3, "unit": "kWh"}])
def test_but_not_that_of_something_else(tmp_path, beside):
    rows = [{"time": f"2026-03-01T00:{n:02}", "power": n % 7 + 0.5} for n in range(30)]
    (path := tmp_path / "f").write_text(json.dumps(beside | {"data": rows}))
    file = Table(path, ReadOptions())
    assert not file.unit(file.column("power"))


def test_a_row_s_own_unit_comes_first(tmp_path):
    rows = [{"power": power, "unit": "W"} for power in POWER]
    (path := tmp_path / "f").write_text(json.dumps({"unit": "kW", "data": rows}))
    file = Table(path, ReadOptions())
    assert file.unit(file.column("power")) == "W"


@pytest.mark.parametrize("rows", [POWER, list(zip(SECONDS, POWER, strict=True))])
def test_rows_with_no_names_have_the_unit_beside_them_too(tmp_path, rows):
    (path := tmp_path / "f").write_text(json.dumps({"unit": "kW", "data": rows}))
    file = Table(path, ReadOptions())
    assert file.unit(file.candidates()[0]) == "kW"
