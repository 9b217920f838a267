"""A reading's name on a line that a device prints otherwise than as `name: value`."""

import io
import random
import sys

import pytest

from streamhmm.errors import InputError
from streamhmm.tables.text import PIPE
from tests.support.files import Loaded, Pipe, states_in

POWER = [20.5, 19.25, 21.0, 28.5, 27.75, 19.5, 30.25, 20.0] * 20
DAMP = [50.5, 52.25, 57.0, 51.5, 50.0] * 32
VALUES = {"power": POWER, "damp": DAMP}
USUAL = "power: {}, damp: {}"
ALARMS = ["ALARM! ", "!!! ", "[WARN] ", "Warning! ", "*** "]


def log(row, odd_row=None, odd=(5, 130)):
    rows = [odd_row if odd_row and n in odd else row for n in range(len(POWER))]
    return "".join(f"{row}\n".format(*each) for row, *each in zip(rows, POWER, DAMP, strict=True))


def filled(loaded):
    return {name: [v for v in column if v is not None] for name, column in loaded.values.items()}


@pytest.mark.parametrize("time", ["", "10:00:00.123 -> "])
@pytest.mark.parametrize(
    "row",
    [
        "damp: {1}% power {0} W",
        "power {0} W damp: {1}%",
        "damp: {1}, Status: OK, power {0}",
        "damp: {1}, all well, power {0}",
        "damp: {1}\npower {0} W",
    ],
)
def test_a_name_in_each_round_needs_no_colon(tmp_path, time, row):
    row = time + row.replace("\n", f"\n{time}")
    assert filled(Loaded(tmp_path, log(row))) == VALUES


def test_also_before_several_numbers(tmp_path):
    values = Loaded(tmp_path, log("damp: {1}% Air temp {0} C {1} F")).values
    assert values == {"damp": DAMP, "Air temp.0": POWER, "Air temp.1": DAMP}


def test_whole_numbers_on_a_line_of_their_own_must_vary(tmp_path):
    light = random.Random(1).choices(range(300, 900), k=len(POWER))
    content = "".join(map("power: {}\nLight {}\n".format, POWER, light))
    assert filled(Loaded(tmp_path, content)) == {"power": POWER, "Light": light}


@pytest.mark.parametrize("probes", [2, 16])
def test_those_that_go_round_may_be_devices(tmp_path, probes):
    content = "".join(f"Probe {n % probes}\npower: {power}\n" for n, power in enumerate(POWER))
    with pytest.raises(InputError, match="may tell devices apart"):
        Loaded(tmp_path, content)


@pytest.mark.parametrize(
    "title", ["ROM = 28 FF {}C 60", "From: A4:CF:12:9B:01:F{}", "From: 10.0.0.{}", "Node 1.{}"]
)
def test_so_may_an_address(tmp_path, title):
    row = "\n".join(f"{title.format(device)}\npower: {{}}" for device in (1, 2))
    with pytest.raises(InputError, match="may tell devices apart"):
        Loaded(tmp_path, log(row))


def test_a_title_does_not_make_names_of_a_table_s_cells(tmp_path):
    loaded = Loaded(tmp_path, "Serial: 123\nroom,power,damp\n" + log("Room 1,{},{}"))
    assert loaded.values == VALUES


@pytest.mark.parametrize(
    "odd_row",
    [
        *(alarm + USUAL for alarm in ALARMS),
        "power: {} !!!, damp: {}",
    ],
)
def test_a_rare_line_keeps_its_readings(tmp_path, odd_row):
    assert Loaded(tmp_path, log(USUAL, odd_row)).values == VALUES


def test_but_an_alarm_that_lacks_its_device_makes_no_stream(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        Loaded(tmp_path, log("node: 1, power: {}", "Alert! power: {}5"))


def test_a_log_may_begin_with_alarms(tmp_path):
    assert Loaded(tmp_path, log(USUAL, f"Alarm! {USUAL}", range(120))).values == VALUES


def test_an_empty_value_costs_no_other(tmp_path):
    values = filled(Loaded(tmp_path, log(USUAL, "power: damp: {1}", [130])))
    assert values["damp"] == DAMP
    assert list(values) == ["power", "damp"]


def test_nor_does_an_overflow_in_a_list(tmp_path):
    content = log("acc: {}, {}, 7", "acc: {}, {}, ovf", [130])
    assert Loaded(tmp_path, content, features=["acc.0"]).values == {"acc.0": POWER}


@pytest.mark.parametrize("banner", ["Calibrating... power: 0.00", "ALARM power: 80.0"])
def test_a_banner_is_no_reading(tmp_path, banner):
    assert Loaded(tmp_path, f"{banner}\n" + log("power: {}")).values == {"power": POWER}


def test_a_setting_is_no_alarm(tmp_path):
    loaded = Loaded(tmp_path, log("power: {}\nALARM power: 25"))
    assert (loaded.values, list(loaded.left_out)) == ({"power": POWER}, ["ALARM power"])


@pytest.mark.parametrize(
    "odd_row",
    [
        "(3) mains: power: {}5",
        "Too hot, power: {}5",
        "Overheat: power={}5 damp={}",
        "ALARM power: {}5",
        "Garage! power: {}5, damp: {}",
        "Over target! power: {}5",
        "Target reached, power: {}5",
        "Above average, power: {}5",
    ],
)
def test_one_that_cannot_be_read_stops_the_command(tmp_path, odd_row):
    with pytest.raises(InputError, match='hold "power", but cannot be read'):
        Loaded(tmp_path, log(USUAL, odd_row, [130]))


@pytest.mark.parametrize(
    "odd_row",
    [
        "power: {}, damp:",
        "power: {}, dam:: 5",
        "power: {}, dump : : 5",
        "Error: code=5",
        "power: 2ets Jun  8 2016 00:22:57",
        "ower: damp: {}",
    ],
)
def test_but_a_damaged_one_is_counted(tmp_path, caplog, odd_row):
    loaded = Loaded(tmp_path, log(USUAL, odd_row, [130]))
    assert loaded.values == {name: each[:130] + each[131:] for name, each in VALUES.items()}
    assert "passed over 1 line of other text" in caplog.text


@pytest.mark.parametrize("message", ["Warning! power: {0} is over 9", "Published: power={0:.0f}"])
def test_so_is_one_that_quotes_a_reading(tmp_path, message):
    odd_row = "power: {0}, damp: {1}\n" + message
    assert Loaded(tmp_path, log(USUAL, odd_row)).values == VALUES


def test_an_alarm_on_the_first_line_excuses_no_other(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        Loaded(tmp_path, log(USUAL, "(3) mains: power: {}5", [0, 130]))


def test_but_a_title_may_come_at_each_start(tmp_path):
    content = "Sketch 2, highest (W) is, power: 25\n" + log(USUAL)
    assert Loaded(tmp_path, content * 2).values["power"] == POWER * 2


@pytest.mark.parametrize(
    ("row", "names"),
    [
        ("hall: power={} damp={}", ["hall power", "hall damp"]),
        ("hall: power={}\nshed: power={}", ["hall power", "shed power"]),
        ("Target: x={}\nError: x={}", ["Target x", "Error x"]),
        ("x={}\nError: x={}", ["x", "Error x"]),
        ("speed: {}\nERROR speed: {}", ["speed", "ERROR speed"]),
        ("Accel: x={} Temp: {}", ["Accel x", "Temp"]),
        ("Accel: x: {} Gyro: x: {}", ["Accel x", "Gyro x"]),
        ("INFO:root:power={} damp={}", ["power", "damp"]),
        ("mac: A4:C1:38:2B:11:0F power: {} damp: {}", ["power", "damp"]),
    ],
)
def test_a_label_is_part_of_the_names_after_it(tmp_path, row, names):
    assert filled(Loaded(tmp_path, log(row))) == dict(zip(names, [POWER, DAMP], strict=True))


def test_addresses_tell_devices_apart(tmp_path):
    content = log("mac: A4:C1:38:2B:11:0F power: {}\nmac: 24:0A:C4:2B:11:10 power: {}")
    streams = Loaded(tmp_path, content).streams
    assert streams == {"A4:C1:38:2B:11:0F": {"power": POWER}, "24:0A:C4:2B:11:10": {"power": DAMP}}


@pytest.mark.parametrize("name", ["Overheat power", "Mean power"])
def test_decode_names_a_longer_name_that_it_does_not_read(tmp_path, caplog, name):
    (path := tmp_path / "log").write_text(log("power: {}", name + ": {}"))
    assert len(states_in(path)) == len(POWER) - 2
    assert caplog.text.count(f'reading "power", and not "{name}"') == 1


@pytest.mark.parametrize("row", ["damp: {1}% power {0} W", "damp: {1}\npower {0}", USUAL])
def test_a_pipe_reads_them_as_the_file_does(tmp_path, monkeypatch, row):
    content = log(row, f"ALARM! {row}").encode()
    (path := tmp_path / "log").write_bytes(content)
    pipe = io.TextIOWrapper(io.BufferedReader(Pipe(*content.splitlines(keepends=True))))
    monkeypatch.setattr(sys, "stdin", pipe)
    assert len(states_in(PIPE)) == len(states_in(path)) == len(POWER)


@pytest.mark.parametrize(
    "line",
    ["Hourly average: power=3 damp=4", "Setpoint changed! power: 25", "Mean over 60 s, power: 25"],
)
def test_a_summary_or_a_setting_is_passed_over(tmp_path, line):
    assert Loaded(tmp_path, log(USUAL) + line).values == VALUES


def test_a_label_that_holds_may_be_a_state(tmp_path):
    with pytest.raises(InputError, match="may be one reading in two states"):
        Loaded(tmp_path, log("Idle: power={}", "Heating: power={}", range(80, 160)))


def test_one_star_may_mark_another_probe(tmp_path):
    with pytest.raises(InputError, match="may tell devices apart"):
        Loaded(tmp_path, log("power: {}\n* power: {}"))


@pytest.mark.parametrize("odd_row", ["power {}, damp: {}", "power: {}, damp {}"])
def test_a_usual_name_may_lack_its_colon(tmp_path, odd_row):
    assert Loaded(tmp_path, log(USUAL, odd_row, [0, 5, 130])).values == VALUES


@pytest.mark.parametrize(
    ("row", "odd_row", "name"),
    [
        ("power: {}", "ower: {}", "ower"),
        ("power: {}", "p\ufffdwer: {}", "p\ufffdwer"),
        ("power: {}", "powpower: {}", "powpower"),
        (USUAL, "power: {}, dap: {}", "dap"),
    ],
)
def test_a_damaged_name_is_no_feature(tmp_path, row, odd_row, name):
    loaded = Loaded(tmp_path, log(row, odd_row, [0, 5, 130]))
    assert name not in loaded.values
    assert "damaged" in loaded.left_out[name]


@pytest.mark.parametrize(("usual", "rare"), [("PM10", "PM1"), ("cpu temp", "temp"), ("temp", "p")])
def test_but_a_slow_sensor_s_is(tmp_path, usual, rare):
    assert rare in Loaded(tmp_path, log(usual + ": {}", rare + ": {}")).values


def test_a_capture_may_begin_inside_a_name(tmp_path):
    content = log("Mains power: {}, damp: {}").removeprefix("Main")
    assert Loaded(tmp_path, content).values["damp"] == DAMP


def test_but_a_shorter_name_that_comes_as_often_is_another_device_s(tmp_path):
    with pytest.raises(InputError, match="as if of two devices"):
        Loaded(tmp_path, log("room power: {0}, damp: {1}\nbedroom power: {0}, damp: {1}"))


@pytest.mark.parametrize("message", ["Motor 2", "Motor 2 started", "Motor 20%"])
def test_a_message_has_lost_no_colon(tmp_path, message):
    assert Loaded(tmp_path, f"{message}\n".join([log("Motor: {}")] * 2)).values == {
        "Motor": POWER * 2
    }


def test_a_rare_name_with_other_values_is_not_damaged(tmp_path):
    assert "kW" in Loaded(tmp_path, log("kWh: 10{}", "kW: {}")).values


def test_nor_is_one_in_json_lines(tmp_path):
    assert "VOC" in Loaded(tmp_path, log('{{"TVOC": {}}}', '{{"VOC": {}}}')).values
