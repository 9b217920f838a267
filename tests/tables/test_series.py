"""Several series in one file or frame are never overwritten or interleaved."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from streamhmm import Model, fit
from streamhmm.errors import InputError
from streamhmm.tables import text
from tests.support.files import Loaded, table
from tests.support.models import level_model

LOW, HIGH = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8], [70, 10, 80, 20, 80, 10, 80, 20, 80, 40, 50, 90]
SERIES = {"hall": LOW, "shed": HIGH}


def at(seconds):
    return f"2026-03-02T08:{seconds // 60:02}:{seconds % 60:02}Z"


ORDERS = {  # (time, name, value)
    "together": [(at(10 * n), name, v[n]) for n in range(12) for name, v in SERIES.items()],
    "one after another": [
        (at(10 * n), name, v[n]) for name, v in SERIES.items() for n in range(12)
    ],
    "in turn": [
        (at(10 * n + k), name, v[n])
        for n in range(12)
        for k, (name, v) in enumerate(SERIES.items())
    ],
}


def content(header, order="together"):
    return table(header, *zip(*ORDERS[order], strict=True))


def filled(columns):
    return {name: [v for v in values if v is not None] for name, values in columns.items()}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "names", ["metric,value", "_field,_value", "Name,Reading", "topic,value", "sensor_name,value"]
)
def test_names_of_sensors_become_features(tmp_path, names, order):
    assert filled(Loaded(tmp_path, content(f"time,{names}", order)).values) == SERIES


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", ["device_id", "host", "sensor", "id"])
def test_names_of_devices_become_streams(tmp_path, name, order):
    streams = Loaded(tmp_path, content(f"time,{name},power", order)).streams
    assert streams == {key: {"power": values} for key, values in SERIES.items()}


@pytest.mark.parametrize("order", ORDERS)
def test_any_other_name_is_asked_about(tmp_path, order):
    file = content("time,where,power", order)
    with pytest.raises(InputError, match=r'--streams-by "where" if .* --features-by "where"'):
        Loaded(tmp_path, file)
    assert Loaded(tmp_path, file, streams_by=["where"]).streams["shed"] == {"power": HIGH}
    assert filled(Loaded(tmp_path, file, features_by=["where"]).values)["shed.power"] == HIGH
    assert list(Loaded(tmp_path, file, streams_by=["none"]).values) == ["where", "power"]


def test_a_series_that_begins_late_in_a_file_is_found(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 256)
    rows = [(at(n), name, 0) for name in SERIES for n in range(200)]
    (tmp_path / "f.csv").write_text(table("time,where,power", *zip(*rows, strict=True)))
    level_model().save(tmp_path / "m.toml")
    with pytest.raises(InputError, match='"where" may tell several series apart'):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")
    states = cli("decode", tmp_path / "m.toml", tmp_path / "f.csv", "--streams-by", "where")
    assert states.count("shed,") == 200


def test_a_reading_in_words_is_no_series(tmp_path):
    modes = ["wash"] * 4 + ["spin"] * 4 + ["wash"] * 4
    loaded = Loaded(tmp_path, table("time,mode,power", [at(n // 2) for n in range(12)], modes, LOW))
    assert loaded.values == {"mode": modes, "power": LOW}


def test_influxs_tables_have_fields_and_hosts(tmp_path):
    lines = []
    for host in ("a", "b"):
        for field, values in SERIES.items():
            lines += [
                "#group,false,false,false,false,true,true",
                ",result,table,_time,_value,_field,host",
            ]
            lines += [
                f",,{len(lines)},{at(n)},{v},{field},{host}" for n, v in enumerate(values)
            ] + [""]
    assert Loaded(tmp_path, "\n".join(lines)).streams == {"a": SERIES, "b": SERIES}


def test_an_attribute_of_two_entities_is_two_features(tmp_path):
    rows = "".join(f"climate.{name},heat,{time},{v}\n" for time, name, v in ORDERS["together"])
    loaded = Loaded(tmp_path, f"entity_id,state,last_changed,current\n{rows}")
    assert loaded.values == {"climate.hall.current": LOW, "climate.shed.current": HIGH}


def test_a_long_tables_labels_are_those_of_all_its_series(tmp_path):
    rows = "".join(f"{t},{name},{v},{t < at(60)}\n" for t, name, v in ORDERS["together"])
    loaded = Loaded(tmp_path, f"time,sensor,value,early\n{rows}", label="early")
    assert (loaded.values, loaded.labels[0].tolist()) == (SERIES, [1] * 6 + [0] * 6)


def test_rtl_433s_devices_are_streams(tmp_path):
    lines = (
        json.dumps({"time": time, "model": "Nexus", "id": len(SERIES) * (name == "shed"), "c": v})
        for time, name, v in ORDERS["in turn"]
    )
    streams = Loaded(tmp_path, "\n".join(lines)).streams
    assert streams == {"Nexus/0": {"c": LOW}, "Nexus/2": {"c": HIGH}}


LOGS = {
    "-v": lambda time, topic, payload: f"{topic} {payload}",
    "-F '%I %t %p'": lambda time, topic, payload: f"{time} {topic} {payload}",
    "Zigbee2MQTT": lambda time, topic, payload: (
        f"[{time[:10]} {time[11:19]}] info: \tz2m:mqtt: MQTT publish: topic '{topic}',"
        f" payload '{payload}'"
    ),
    "-F %j": lambda time, topic, payload: json.dumps(
        {"tst": time, "topic": topic, "payloadlen": len(payload), "payload": payload}
    ),
    "-F %J": lambda time, topic, payload: json.dumps(
        {"tst": time, "topic": topic, "payload": json.loads(payload)}
    ),
}


@pytest.mark.parametrize("form", LOGS)
@pytest.mark.parametrize(
    ("topic", "payload", "expected"),
    [
        ("z/my {}", '{{"w": {}}}', {"z/my hall": {"w": LOW}, "z/my shed": {"w": HIGH}}),
        ("{}/power", "{}", {"hall": {"power": LOW}, "shed": {"power": HIGH}}),
        ("esp/sensor/{}/state", "{}", {"esp": SERIES}),
    ],
)
def test_logs_of_messages(tmp_path, form, topic, payload, expected):
    rows = ORDERS["in turn"]
    lines = (LOGS[form](time, topic.format(name), payload.format(v)) for time, name, v in rows)
    streams = Loaded(tmp_path, "\n".join(lines)).streams
    assert {name: filled(columns) for name, columns in streams.items()} == expected


def test_bare_values_are_the_only_feature_of_a_model_as_they_are_live(cli, tmp_path, caplog):
    (tmp_path / "log").write_text('t/a 0\nt/b 10\nt/a {"power"\nt/a 0\n')
    level_model().save(tmp_path / "m.toml")
    lines = cli("decode", tmp_path / "m.toml", tmp_path / "log").splitlines()
    assert sorted(line[:9] for line in lines[1:]) == ["t/a,0,off", "t/a,1,off", "t/b,0,on,"]
    assert "passed over 1 message, such as line 3" in caplog.text


def test_tasmotas_console(tmp_path):
    lines = (f'08:00:0{n % 9}.123 MQT: tele/p/SENSOR = {{"w":{v}}}' for n, v in enumerate(LOW))
    assert Loaded(tmp_path, "\n".join(lines)).streams == {"tele/p/SENSOR": {"w": LOW}}


def test_naming_the_streams_does_not_end_the_search_for_series(tmp_path):
    rows = "".join(f"{t},{room},{name},{v}\n" for t, name, v in ORDERS["together"] for room in "ab")
    loaded = Loaded(tmp_path, f"time,room,type,value\n{rows}", streams_by=["room"])
    assert loaded.streams == {"a": SERIES, "b": SERIES}


def test_places_that_report_in_no_order_are_asked_about(tmp_path):
    rooms = list("aababbbaabab" * 2)
    with pytest.raises(InputError, match='"room" may tell several series apart'):
        Loaded(tmp_path, table("time,room,power", map(at, range(24)), rooms, LOW + HIGH))


def test_a_model_remembers_which_column_named_its_features(cli, tmp_path):
    (path := tmp_path / "f.csv").write_text(content("time,where,power"))
    cli("fit", path, "--states", 2, "--features-by", "where", "-o", tmp_path / "m.toml")
    assert len(cli("decode", tmp_path / "m.toml", path).splitlines()) == 1 + len(LOW)


def test_lists_side_by_side_in_json_are_series(tmp_path):
    lists = {k: [{"ts": at(n), "value": v} for n, v in enumerate(own)] for k, own in SERIES.items()}
    assert Loaded(tmp_path, json.dumps(lists)).values == SERIES
    named = [{"name": name, "values": own} for name, own in lists.items()]
    assert Loaded(tmp_path, json.dumps(named)).values == SERIES
    batches = [{"sent": at(n), "values": own} for n, own in enumerate(lists.values())]
    with pytest.raises(InputError, match="a list of readings in each item"):
        Loaded(tmp_path, json.dumps(batches))


@pytest.mark.filterwarnings("ignore:.*is never left")
def test_frames_follow_the_same_rules():
    frame = pd.DataFrame(ORDERS["together"], columns=["time", "device", "power"])
    by_stream = fit(frame.rename(columns={"device": "stream"}), 2).model
    assert fit(frame, 2).model == by_stream
    for names in (["time", "where", "power"], ["time", "sensor", "value"]):
        with pytest.raises(InputError, match=f'"{names[1]}" may tell several series apart'):
            fit(frame.set_axis(names, axis=1), 2)


def test_every_column_that_is_left_out_is_named(tmp_path):
    times = [at(n) for n in range(12)]
    columns = range(12), times, times, ["08:00"] * 12, [7] * 12, ["unknown"] * 12, LOW
    assert Loaded(tmp_path, table(",time,sent,clock,volts,dead,power", *columns)).left_out == {
        "column 1": "it has no name",
        "sent": "it holds other times",
        "clock": "it holds times of day with no date",
        "volts": "it never changes",
        "dead": "it has no values",
    }


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",result,table,_time,_value,_field,ward", ",_result,0,{0},{2},temp,{1}"),
        ("time,value,metric,location", "{0},{2},temp,{1}"),
    ],
)
def test_a_long_tables_places_are_not_joined_end_to_end(tmp_path, header, row):
    rows = [(at(n), "hall" if n < 12 else "shed", value) for n, value in enumerate(LOW + HIGH)]
    lines = [row.format(*each) for each in rows]
    with pytest.raises(InputError, match=f'"{header.split(",")[-1]}" may tell several'):
        Loaded(tmp_path, "\n".join([header, *lines]))


def test_grafanas_undefined_is_no_value(tmp_path):
    cells = [value if n % 3 == 0 else "undefined" for n, value in enumerate(LOW)]
    assert Loaded(tmp_path, table("a,b", HIGH, cells)).values["b"][::3] == LOW[::3]


def test_a_column_that_all_series_share_counts_once(tmp_path):
    rows = [(*row, LOW[::-1][n // 2]) for n, row in enumerate(ORDERS["together"])]
    text = table("time,metric,value,outside", *zip(*rows, strict=True))
    assert Loaded(tmp_path, text).left_out == {"shed.outside": 'it is the same as "hall.outside"'}


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ([7] * 12, "never changes"),
        (range(12), "counts up"),
        ([*range(50, 90, 2), 0, *range(90, 130, 2)], "counts up"),
    ],
)
def test_a_file_with_no_usable_reading_is_refused_unless_its_column_is_named(tmp_path, values, why):
    with pytest.raises(InputError, match=why):
        Loaded(tmp_path, table("power", values))
    assert Loaded(tmp_path, table("power", values), features=["power"]).values


@pytest.mark.parametrize("respelled", ["Power", "power.", "\uff50ower"])
def test_a_series_that_is_spelled_two_ways_loses_no_row_in_silence(cli, tmp_path, respelled):
    names = ["power"] * 11 + [respelled]
    times = [at(n) for n in range(12)]
    (tmp_path / "f.csv").write_text(table("time,sensor,value", times, names, LOW))
    level_model().save(tmp_path / "m.toml")
    with pytest.raises(InputError, match="give it one spelling"):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")
    with pytest.raises(InputError, match="give it one spelling"):
        cli("fit", tmp_path / "f.csv", "--states", 2, "-o", tmp_path / "n.toml")


def test_but_two_such_series_may_both_be_asked_for(cli, tmp_path):
    rows = [(time, {"hall": "t", "shed": "T"}[name], v) for time, name, v in ORDERS["together"]]
    (tmp_path / "f.csv").write_text(table("time,sensor,value", *zip(*rows, strict=True)))
    cli("fit", tmp_path / "f.csv", "--states", 2, "--features", "t,T", "-o", tmp_path / "m.toml")
    assert len(cli("decode", tmp_path / "m.toml", tmp_path / "f.csv").splitlines()) == 13


@pytest.mark.parametrize("pair", [("PlugPower", "Plug Power"), ("power.W", "power.kW")])
def test_nor_does_one_whose_name_changes_in_spacing_or_unit(tmp_path, pair):
    names = [pair[0]] * 6 + [pair[1]] * 6
    with pytest.raises(InputError, match="one spelling and one unit"):
        Loaded(tmp_path, table("time,sensor,value", map(at, range(12)), names, LOW))


def test_a_value_with_no_series_is_not_dropped_in_silence(tmp_path):
    names = ["power", *[""] * 5, "heat", *[""] * 5]
    with pytest.raises(InputError, match="no series' name"):
        Loaded(tmp_path, table("time,sensor,value", map(at, range(12)), names, LOW))


def test_a_fleet_with_more_devices_than_the_first_rows_show_is_told_apart(tmp_path):
    rows = [f"{at(n)},plug{d},{(n * d) % 7}" for n in range(4) for d in range(400)]
    assert len(Loaded(tmp_path, "\n".join(["time,device,power", *rows])).streams) == 400


def test_a_column_of_zones_is_heeded_row_by_row(tmp_path):
    times = ["2026-03-01 10:00", "2026-03-01 11:01", "2026-03-01 09:02"]
    zones = ["Europe/Oslo", "+02:00", "UTC"]
    loaded = Loaded(tmp_path, table("time,tz,power", times, zones, [1, 5, 2]))
    assert loaded.times == [f"2026-03-01T09:0{minute}:00" for minute in range(3)]
    assert "zone" in loaded.left_out["tz"]


@pytest.mark.parametrize("wraps_at", [16, 256])
def test_an_id_that_counts_and_wraps_round_is_not_taken_for_devices(tmp_path, wraps_at):
    rows = [f"{1772357400 + n},{n % wraps_at},{n % 7}" for n in range(1000)]
    with pytest.raises(InputError, match='--streams-by "id"'):
        Loaded(tmp_path, "\n".join(["time,id,power", *rows]))


def test_ids_of_sensors_beside_their_values_are_streams_only_if_they_are_alike(tmp_path):
    with pytest.raises(InputError, match='--features-by "sensor_id"'):
        Loaded(tmp_path, content("time,sensor_id,value"))
    alike = content("time,sensor_id,value").replace("hall", "temp_1").replace("shed", "temp_2")
    assert list(Loaded(tmp_path, alike).streams) == ["temp_1", "temp_2"]


def test_devices_in_different_units_may_be_features(tmp_path):
    units = {"hall": "°C", "shed": "%"}
    rows = "".join(f"{t},{name},{v},{units[name]}\n" for t, name, v in ORDERS["together"])
    with pytest.raises(InputError, match='--features-by "node"'):
        Loaded(tmp_path, f"time,node,value,unit\n{rows}")
    assert Loaded(tmp_path, f"time,node,value,unit\n{rows}", features_by=["node"]).values == SERIES


@pytest.mark.parametrize("mark", ".,")
def test_a_typographic_minus_makes_no_text_of_a_number(tmp_path, mark):
    numbers = [n * 7 % 40 - 20.25 for n in range(40)]
    cells = [str(number).replace("-", "−").replace(".", mark) for number in numbers]
    loaded = Loaded(tmp_path, table("time;level", range(40), cells, separator=";"))
    assert loaded.values == {"level": numbers}


@pytest.mark.parametrize("order", ["together", "one after another"])
def test_so_may_a_depth_tell_series_apart(tmp_path, order):
    file = content("time,depth,power", order).replace("hall", "0.25").replace("shed", "1.5")
    with pytest.raises(InputError, match='"depth" may tell several series apart'):
        Loaded(tmp_path, file)
    assert Loaded(tmp_path, file, streams_by=["depth"]).streams["1.5"] == {"power": HIGH}
    with pytest.raises(InputError, match='"depth" may tell several series apart'):
        fit(pd.read_csv(tmp_path / "f"), 2)


def test_or_a_column_that_changes_only_where_time_starts_again(tmp_path):
    rows = [(at(10 * n), hole, LOW[n]) for hole in (18, 18, 44, 44) for n in range(12)]
    with pytest.raises(InputError, match='"hole" may tell several series apart'):
        Loaded(tmp_path, table("time,hole,power", *zip(*rows, strict=True)))


@pytest.mark.parametrize("order", ["together", "one after another"])
def test_years_may_be_all_that_a_panel_has_for_times(tmp_path, order):
    file = content("year,firm,power", order)
    for n in range(12):
        file = file.replace(at(10 * n), str(1990 + n))
    with pytest.raises(InputError, match='"firm" may tell several series apart'):
        Loaded(tmp_path, file)


def shelly_log():
    levels = {"relay/0/power": HIGH, "relay/0": ["on", "off"] * 6, "temperature": LOW}
    return "".join(f"shellies/a/{name} {v[n]}\n" for n in range(12) for name, v in levels.items())


@pytest.mark.parametrize("streams_by", [[], ["none"]])
def test_a_plug_s_topics_are_its_features(tmp_path, streams_by):
    (values,) = Loaded(tmp_path, shelly_log(), streams_by=streams_by).streams.values()
    assert filled(values) == {"power": HIGH, "relay": ["on", "off"] * 6, "temperature": LOW}


@pytest.mark.parametrize(
    "topics",
    [
        ("shellies/a/power", "shellies/a/relay/0/power"),
        ("hall/sensor/fan/state", "hall/switch/fan/state"),
        ("hall/fan", "hall/fan/value"),
    ],
)
def test_no_two_topics_are_shortened_to_one_feature(tmp_path, topics):
    pairs = zip(HIGH, LOW, strict=True)
    log = "".join(f"{topics[0]} {high}\n{topics[1]} {low}\n" for high, low in pairs)
    with pytest.raises(InputError, match="would be one feature; say --features-by topic"):
        Loaded(tmp_path, log)
    (values,) = Loaded(tmp_path, log, features_by=["topic"]).streams.values()
    assert filled(values) == dict(zip(topics, [HIGH, LOW], strict=True))


def test_so_are_a_victron_s_though_each_is_wrapped(tmp_path):
    levels = {"Power": HIGH, "Voltage": LOW}
    lines = (
        f"N/c0619ab44000/Battery/{name} {json.dumps({'value': values[n]})}\n"
        for n in range(12)
        for name, values in levels.items()
    )
    (values,) = Loaded(tmp_path, "".join(lines)).streams.values()
    assert filled(values) == levels


def test_sensors_that_report_by_turns_do_not_make_states_alternate(cli, tmp_path):
    chance = random.Random(0)
    lines = (
        f"plug/power {chance.gauss(800 if n // 15 % 2 else 20, 5):.1f}\n"
        f"plug/voltage {chance.gauss(230, 1):.1f}\n"
        for n in range(60)
    )
    (tmp_path / "f").write_text("".join(lines))
    cli("fit", tmp_path / "f", "--states", 2, "-o", tmp_path / "m.json")
    assert min(np.diag(Model.load(tmp_path / "m.json").transitions)) > 0.9


@pytest.mark.parametrize("order", ["together", "one after another"])
def test_series_that_overlap_may_be_numbered_0_and_1(tmp_path, order):
    file = content("time,location_id,power", order).replace("hall", "0").replace("shed", "1")
    with pytest.raises(InputError, match='"location_id" may tell several series apart'):
        Loaded(tmp_path, file)


def test_a_count_that_starts_again_with_the_uptime_is_no_reading(tmp_path):
    uptimes, counts = [*range(0, 600, 10)] * 2, ([1] * 20 + [2] * 20 + [3] * 20) * 2
    loaded = Loaded(tmp_path, table("UptimeSec,MqttCount,power", uptimes, counts, LOW * 10))
    assert list(loaded.values) == ["power"]
    assert loaded.left_out["MqttCount"] == 'it only counts up, and starts again with "UptimeSec"'


def test_a_flag_that_changes_as_the_clock_is_put_back_names_no_device(tmp_path):
    times = [at(10 * n) for n in [*range(60), *range(54, 114)]]
    content = table("time,dst,power", times, [1] * 60 + [0] * 60, LOW * 10)
    assert Loaded(tmp_path, content).values["power"] == LOW * 10


def test_a_board_s_relays_stay_together(tmp_path):
    lines = (f"board/relay/{k} {(n + k) // 3 % 2}\n" for n in range(12) for k in range(3))
    assert list(Loaded(tmp_path, "".join(lines)).streams["board/relay"]) == ["0", "1", "2"]


@pytest.mark.parametrize("moments", [2, 3])
def test_two_registers_show_in_a_few_rows(tmp_path, moments):
    times = [f"2026-03-02 00:0{n // 2}:00" for n in range(2 * moments)]
    volumes = [0.56, 0.05, 0.55, 0.02, 0.57, 0.03][: 2 * moments]
    with pytest.raises(InputError, match='"tariff" may tell several series apart'):
        Loaded(tmp_path, table("time,tariff,volume", times, ["taken", "fed"] * moments, volumes))
