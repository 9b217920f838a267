"""Small files in the shape of real exports, with invented values, through `fit` and `decode`."""

import json
from pathlib import Path

import numpy as np
import pytest

from streamhmm import Model
from streamhmm.errors import InputError
from tests.support.brokers import running, watching, write_config

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def fitted(cli, tmp_path):
    """Gives the model, what `fit` printed, and the decoded steps."""

    def fit(name, *options):
        states = [] if "--labels" in options else ["--states", 2]
        said = cli("fit", CASES / name, *states, *options, "-o", tmp_path / "m.toml")
        lines = cli("decode", tmp_path / "m.toml", CASES / name, "--format", "jsonl").splitlines()
        return Model.load(tmp_path / "m.toml"), said, list(map(json.loads, lines))

    return fit


def levels(model, feature):
    (emission,) = (each for each in model.emissions if feature in each.features)
    return sorted(emission.levels()[:, emission.features.index(feature)])


START, MINUTE, WATTS, WARMTH = "2026-03-02T08:00:00Z", ("--period", "1min"), (2, 400), (19, 22)
READ = [  # the file, options, the features with any levels, the first time, and how many steps
    ("decimal_in_other_column.csv", (), {"power": (1.2, 9)}, None, 40),
    ("spreadsheet_serial_dates.csv", (), {"power": WATTS}, "2026-03-14T09:00:00Z", 40),
    ("hobo_ymd.csv", (), {"Temp, °C": WARMTH}, "2025-06-26T00:00:00Z", 40),
    ("hobo_zone_events.csv", (), {"Temp, °C": WARMTH}, "2026-03-20T13:00:00Z", 46),
    ("grafana_long.csv", MINUTE, {"boiler": WATTS, "hall": None}, "2026-03-02T07:00:00Z", 40),
    ("influx_annotated.csv", MINUTE, {"power": WATTS, "temp": WARMTH}, START, 40),
    ("ha_climate.csv", (), {"current_temperature": WARMTH, "hvac_action": None}, START, 40),
    ("ha_climate.csv", ("--labels", "hvac_action"), {"current_temperature": WARMTH}, START, 40),
    ("ha_climate.csv", ("--features", "hvac_action"), {"hvac_action": None}, START, 40),
    (
        "ha_climate_mixed.csv",
        ("--period", "5min"),
        {"sensor.boiler_power": WATTS, "current_temperature": WARMTH, "hvac_action": None},
        START,
        41,
    ),
    ("toa5.dat", (), {"AirT": WARMTH}, START, 40),
    ("phyphox.csv", ("--period", "100ms"), {"Acceleration x (m/s^2)": None}, 0.1, 20),
    ("grafana_units.csv", (), {"Temperature": WARMTH}, START, 40),
    ("pretty.json", (), {"power": None}, START, 4),
    ("tasmota_nan.jsonl", (), {"DHT11.Temperature": WARMTH, "ENERGY.Power": WATTS}, START, 40),
    ("mosquitto_v.log", (), {"ENERGY.Power": WATTS}, START, 40),
    ("mosquitto_J_tst.jsonl", (), {"power": WATTS}, "2026-03-02T08:00:00.120Z", 40),
    ("ds18b20_85.csv", (), {"temp": (20, 23)}, None, 200),
]


@pytest.mark.parametrize(("name", "options", "features", "first", "count"), READ)
def test_it_is_read_rightly(fitted, name, options, features, first, count):
    model, _, steps = fitted(name, *options)
    assert sorted(model.features) == sorted(features)
    for feature, expected in features.items():
        assert expected is None or levels(model, feature) == pytest.approx(expected, rel=0.07)
    assert (steps[0].get("time"), len(steps)) == (first, count)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lineprotocol.lp", "line protocol"),
        ("ha_energy_wide.csv", "times run across the header"),
        ("meter_only.csv", '"Import kWh": it only counts up; "Export kWh": it only counts up'),
    ],
)
def test_it_is_refused_with_its_cause(fitted, name, cause):
    with pytest.raises(InputError, match=cause):
        fitted(name)


def test_a_loggers_events_do_not_set_the_period(fitted):
    assert "--period 5min" in fitted("hobo_zone_events.csv")[1]


@pytest.mark.parametrize(
    ("name", "topic"),
    [("mosquitto_v.log", "tele/plug/SENSOR"), ("mosquitto_J_tst.jsonl", "t/plug")],
)
def test_topics_are_streams(fitted, name, topic):
    assert {step["stream"] for step in fitted(name)[2]} == {topic}


def test_a_quiet_state_keeps_its_small_deviation(fitted):
    (emission,) = fitted("quiet_idle.csv")[0].emissions
    assert 0.3 < np.sqrt(emission.spreads().min()) < 1.2


async def test_a_bare_nan_is_no_value_live_too(fitted, broker, tmp_path):
    _, _, steps = fitted("tasmota_nan.jsonl")
    async with watching(broker) as seen, running(write_config(tmp_path, broker, model="m.toml")):
        await seen.send("in/a", *(CASES / "tasmota_nan.jsonl").read_text().splitlines())
        commits = await seen.wait("out/a", 40)
    assert [commit["state"] for commit in commits] == [step["state"] for step in steps]
