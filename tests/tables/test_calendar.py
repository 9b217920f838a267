"""Columns for the parts of a date give the time, or else are left out. They are no readings."""

import numpy as np
import pandas as pd
import pytest

from streamhmm.errors import InputError
from streamhmm.tables.frames import Frame
from streamhmm.tables.training import load_training
from tests.support.files import Loaded, table


def readings(count):
    noise = np.random.default_rng(0).normal(0, 0.3, count)
    return (np.arange(count) // 7 % 2 * 7 + noise).round(2)


def spelled(times, form, header):
    return table(f"{header},temp", times.strftime(form), readings(len(times)))


def iso(times):
    return list(times.strftime("%Y-%m-%dT%H:%M:%S"))


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("header", "form", "step"),
    [
        ("year,month,day", "%Y,%m,%d", "1D"),
        ("year,month,day,hour", "%Y,%m,%d,%H", "1h"),
        ("day,month,year,hour,min,sec", "%d,%m,%Y,%H,%M,%S", "50s"),
        ("#YY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M", "30min"),
        ("Jahr,Monat,Tag,Stunde,Min.", "%Y,%m,%d,%H,%M", "10min"),
        ("jour,mois,annee,heure", "%d,%m,%Y,%H", "3h"),
        ("year,month,day,hour,minute,second", "%Y,%m,%d,%H,%M,%S", "90s"),
        ("Jahr,Monat,Tag,Stunde,Minute,Sekunde", "%Y,%m,%d,%H,%M,%S", "10s"),
        ("hours,day,month,year", "%H,%d,%m,%Y", "1h"),
        ("mes,dia,ano", "%m,%d,%Y", "1D"),
        ("Vuosi,Kk,Pv,Klo", "%Y,%m,%d,%H:%M", "1min"),
        ("Data,Hora UTC", "%Y/%m/%d,%H%M UTC", "1h"),
        ("date,heure", "%Y-%m-%d,%H", "1h"),
        ("aika", "%d.%m.%Y %H.%M", "1h"),
        ("MESS_DATUM", "%Y%m%d%H", "1h"),
    ],
)
def test_a_date_may_be_split_over_columns(tmp_path, header, form, step, order):
    times = pd.date_range("2025-12-30 05:00" if step != "1D" else "2025-12-30", None, 90, step)
    loaded = Loaded(tmp_path, spelled(times[::order], form, header))
    assert (loaded.times, list(loaded.values), loaded.left_out) == (iso(times), ["temp"], {})


def test_the_hours_of_one_day_are_no_elapsed_time(tmp_path):
    times = pd.date_range("2025-12-30", periods=20, freq="h")
    text = spelled(times, "%Y,%m,%d,%H", "year,month,day,hour")
    assert Loaded(tmp_path, text).times == iso(times)


def test_a_frames_date_may_be_split_too():
    times = pd.date_range("2025-12-30", periods=90, freq="h")
    parts = {name: getattr(times, name) for name in ["year", "month", "day", "hour"]}
    frame = Frame(pd.DataFrame(parts | {"temp": readings(90)}), [], None, "f")
    steps = load_training([frame], [], "1h", None).data.times
    assert iso(pd.to_datetime(steps, unit="us")) == iso(times)


@pytest.mark.parametrize("option", ["c,d,b,a", "b,d,c,a", "d,b,c,a"])
def test_its_columns_can_be_named(tmp_path, option):
    times = pd.date_range("2026-03-01", periods=90, freq="h")
    text = spelled(times, "%H,%d,%Y,%m", "a,b,c,d")
    assert Loaded(tmp_path, text, time=option).times == iso(times)


def test_the_numbers_of_devices_are_no_minutes(tmp_path):
    hours = pd.date_range("2025-12-30", periods=30, freq="h").repeat(3).strftime("%Y,%m,%d,%H")
    text = table("y,mo,d,h,station,temp", hours, [1, 2, 3] * 30, readings(90))
    assert list(Loaded(tmp_path, text).streams) == ["1", "2", "3"]


def test_nor_is_rain(tmp_path):
    times = pd.date_range("2025-12-30", periods=400, freq="h")
    columns = times.strftime("%Y,%m,%d,%H"), [0] * 350 + [4, 0] * 25, readings(400)
    assert Loaded(tmp_path, table("year,month,day,hour,mm,temp", *columns)).times == iso(times)


@pytest.mark.parametrize("form", ["%H00", "%I,%p"])
def test_a_date_whose_clock_is_not_understood_gives_no_times(tmp_path, form):
    times = pd.date_range("2025-12-30 13:00", periods=20, freq="h")
    header = "year,month,day,hour" + ",half" * ("," in form)
    text = spelled(times, f"%Y,%m,%d,{form}", header)
    assert Loaded(tmp_path, text, features=["temp"]).times == []


def test_am_and_pm_can_be_named_too(tmp_path):
    times = pd.date_range("2025-12-30", periods=40, freq="h")
    text = spelled(times, "%Y,%m,%d,%I,%p", "y,m,d,h,half")
    assert Loaded(tmp_path, text, time="y,m,d,h,half").times == iso(times)


def test_a_frame_whose_hour_is_a_feature_is_not_put_on_its_midnights():
    times = pd.date_range("2025-12-30", periods=90, freq="h")
    parts = {name: getattr(times, name) for name in ["year", "month", "day", "hour"]}
    assert not Frame(pd.DataFrame(parts), ["hour"], None, "f").has_times


def test_a_reading_that_is_taken_once_a_day_stays(tmp_path):
    times = pd.date_range("2026-03-02", periods=30 * 24, freq="h")
    daily = {"snow": readings(30), "occupied": np.random.default_rng(0).integers(0, 2, 30)}
    columns = {name: values.repeat(24) for name, values in daily.items()}
    frame = pd.DataFrame({"time": times, **columns, "temp": readings(len(times))})
    assert not Loaded(tmp_path, frame.to_csv(index=False)).left_out


def test_readings_that_could_be_a_date_are_not(tmp_path):
    rng = np.random.default_rng(0)
    columns = [rng.integers(*span, 90) for span in [(1990, 2010), (1, 4), (5, 20)]]
    loaded = Loaded(tmp_path, table("power,speed,amps", *columns))
    assert (loaded.times, list(loaded.values)) == ([], ["power", "speed", "amps"])


@pytest.mark.parametrize("name", ["weekday", "Day of week", "hour", "month_name", "is_weekend"])
def test_states_are_not_learned_from_a_column_named_for_the_calendar(tmp_path, name):
    text = table(f"{name},temp", [1] * 6 + [2] * 6, readings(12))
    assert "follows the date" in Loaded(tmp_path, text).left_out[name]
    assert not Loaded(tmp_path, text, features=[name, "temp"]).left_out
    with pytest.raises(InputError, match="no column holds readings"):
        Loaded(tmp_path, table(f"{name},temp", [1] * 6 + [2] * 6, [3] * 12))


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "America/Denver"])
def test_nor_from_one_that_follows_it_in_any_language(tmp_path, zone):
    times = pd.date_range("2025-12-01", periods=130 * 24, freq="h", tz=zone)
    columns = {
        "mois": times.month,
        "jour": times.day_name(),
        "repos": (times.day_of_week > 4) * 1,
        "onde": np.sin(times.hour / 24 * 2 * np.pi).round(3),
    }
    if zone == "UTC":
        columns["annee"] = times.year
    else:
        del columns["onde"]  # summer time shifts it
    frame = pd.DataFrame({"time": times, **columns, "temp": readings(len(times))})
    assert list(Loaded(tmp_path, frame.to_csv(index=False)).values) == ["temp"]


def test_readings_that_keep_to_a_timer_stay(tmp_path):
    times = pd.date_range("2026-03-02", periods=20 * 24, freq="h")
    columns = {"heating": times.hour.isin(range(6, 22)) * 1, "day": readings(len(times))}
    frame = pd.DataFrame({"time": times, **columns})
    assert list(Loaded(tmp_path, frame.to_csv(index=False)).values) == ["heating", "day"]
    frame = pd.DataFrame({"time": times, "pump": times.day % 2 * 500})
    assert list(Loaded(tmp_path, frame.to_csv(index=False)).values) == ["pump"]


def test_a_missing_hour_is_not_midnight(tmp_path):
    times = pd.date_range("2025-12-30", periods=400, freq="h")
    text = spelled(times, "%Y,%m,%d,%H", "year,month,day,hour")
    text = text.replace("2026,01,15,05", "2026,01,15,")
    with pytest.raises(InputError, match=r"line 391.* is not a time"):
        Loaded(tmp_path, text)
    assert len(Loaded(tmp_path, text, time="none").values["temp"]) == 400


def test_a_row_with_no_date_at_all_is_one_with_no_time(tmp_path):
    times = pd.date_range("2025-12-30", periods=400, freq="h")
    text = spelled(times, "%Y,%m,%d,%H", "year,month,day,hour").replace("2026,01,15,05", ",,,")
    assert len(Loaded(tmp_path, text).values["temp"]) == 400


def test_rows_that_share_a_date_are_refused_even_if_the_first_has_none(cli, tmp_path):
    days = ["", *["2026-03-02"] * 20, *["2026-03-03"] * 20]
    (tmp_path / "f.csv").write_text(table("date,temp", days, ["NaN", *readings(40)]))
    with pytest.raises(InputError, match="rows share a date"):
        cli("fit", tmp_path / "f.csv", "--states", 2, "--period", "1h", "-o", tmp_path / "m.toml")
