"""Rows that are not in order of time, where no period has them sorted."""

import random
import warnings
from itertools import accumulate

import pandas as pd
import pytest

from streamhmm import fit
from streamhmm.errors import InputError
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from streamhmm.tools.labelling import Labelling
from tests.support.files import Loaded, states_in, table
from tests.support.fleets import NOW

POWER = [n // 20 % 2 * 30 + n * 37 % 121 / 100 for n in range(120)]
TIMES = [NOW + 300 * n for n in range(120)]
SHUFFLED = random.Random(1).sample(range(120), 120)
NEARLY_NEWEST_FIRST = [*range(119, 61, -1), 60, 61, *range(59, -1, -1)]


def in_order(rows, header="time,power", columns=(TIMES, POWER)):
    return table(header, *([column[n] for n in rows] for column in columns))


@pytest.mark.parametrize("rows", [SHUFFLED, NEARLY_NEWEST_FIRST])
def test_rows_in_no_order_are_sorted(tmp_path, rows):
    loaded = Loaded(tmp_path, in_order(rows))
    assert loaded.values == {"power": POWER}
    assert "say --time none" in loaded.warnings[0]
    assert Loaded(tmp_path, in_order(rows), time="none", features=["power"]).values == {
        "power": [POWER[n] for n in rows]
    }


def test_even_if_they_are_few(tmp_path):
    rows = random.Random(2).sample(range(10, 34), 24)
    assert Loaded(tmp_path, in_order(rows)).values == {"power": POWER[10:34]}


def test_so_are_those_of_a_frame():
    frame = pd.DataFrame({"time": pd.to_datetime(TIMES, unit="s"), "power": POWER})
    with pytest.warns(UserWarning, match="were sorted"):
        shuffled = fit(frame.iloc[SHUFFLED], states=2)
    assert shuffled.model == fit(frame, states=2).model


def test_an_id_that_counts_them_is_no_device(tmp_path):
    content = in_order(SHUFFLED, "id,time,power", (range(7, 367, 3), TIMES, POWER))
    assert Loaded(tmp_path, content).values == {"power": POWER}


@pytest.mark.parametrize(
    "is_wrong",
    [lambda n: n >= 70, lambda n: n % 2, lambda n: n % 3 == 0, lambda n: n in SHUFFLED[:50]],
)
def test_but_a_wrong_clock_moves_no_row(tmp_path, is_wrong):
    times = [time - 86_400 * is_wrong(n) for n, time in enumerate(TIMES)]
    loaded = Loaded(tmp_path, table("time,power", times, POWER))
    assert loaded.values == {"power": POWER}
    assert "the time goes back" in loaded.warnings[0]


def test_rows_in_order_get_no_warning(tmp_path):
    assert not Loaded(tmp_path, in_order(range(120))).warnings
    assert not Loaded(tmp_path, in_order(range(119, -1, -1))).warnings


def test_the_longest_stream_shows_the_order(tmp_path):
    content = table(
        "stream,time,power", ["b"] + ["a"] * 120, [NOW, *TIMES[::-1]], [5, *POWER[::-1]]
    )
    assert Loaded(tmp_path, content).streams["a"] == {"power": POWER}


def test_also_in_a_frame():
    frame = pd.DataFrame({"time": pd.to_datetime(TIMES, unit="s"), "power": POWER})
    fleet = [frame.assign(stream=name) for name in "ab"]
    newest_first = pd.concat([each[::-1] for each in fleet])
    assert fit(newest_first, states=2).model == fit(pd.concat(fleet), states=2).model


def test_elapsed_times_that_start_again_stay_as_they_are(tmp_path):
    seconds = [*range(60), *range(60)]
    loaded = Loaded(tmp_path, table("time (s),power", seconds[::-1], POWER))
    assert (loaded.values, loaded.warnings) == ({"power": POWER}, [])
    with warnings.catch_warnings(action="error"):
        fit(pd.DataFrame({"time (s)": seconds, "power": POWER}), states=2)


def test_an_autumn_hour_is_not_sorted_away_where_the_newest_row_is_first(tmp_path):
    times = pd.date_range("2026-10-24 20:00", periods=120, freq="5min", tz="UTC")
    local = times.tz_convert("Europe/Oslo").tz_localize(None)
    with pytest.raises(InputError, match="give its zone with --timezone"):
        Loaded(tmp_path, table("time,power", local[::-1], POWER[::-1]))


def test_label_keeps_the_order_that_fit_would(tmp_path):
    (path := tmp_path / "f.csv").write_text(table("time,power", TIMES[:60] * 2, POWER))
    Labelling(path, ReadOptions(), None, None, copy := tmp_path / "copy.csv").save()
    assert pd.read_csv(copy)["power"].tolist() == pytest.approx(POWER)


def test_dates_that_may_not_be_the_rows_own_are_asked_about(tmp_path):
    dates = pd.to_datetime(TIMES, unit="s")[SHUFFLED]
    content = table("last_service,power", dates, POWER)
    with pytest.raises(InputError, match='in no order of "last_service"'):
        Loaded(tmp_path, content)
    assert Loaded(tmp_path, content, time="none").values == {"power": POWER}
    assert Loaded(tmp_path, content, time="last_service").times == sorted(dates.strftime("%FT%T"))
    with pytest.raises(InputError, match='in no order of "last_service"'):
        fit(pd.DataFrame({"last_service": dates, "power": POWER}), states=2)


def test_a_row_with_no_values_needs_no_time(tmp_path):
    content = in_order(SHUFFLED).replace("power", "power\n,-")
    assert Loaded(tmp_path, content).values == {"power": POWER}


def test_two_rows_that_go_back_sort_no_other_stream(tmp_path):
    times = [NOW + 5, NOW, *TIMES[:60] * 2]
    content = table("stream,time,power", ["b"] * 2 + ["a"] * 120, times, [5, 6, *POWER])
    assert Loaded(tmp_path, content).streams["a"] == {"power": POWER}


EVENTS = list(accumulate(random.Random(3).choices([1, 7, 40, 200, 900], k=120), initial=NOW))[1:]
BY_LEVEL = sorted(range(120), key=lambda n: POWER[n] > 10)
SPLIT = [*sorted(SHUFFLED[:96]), *sorted(SHUFFLED[96:])]
SENT_LATER = [*range(20), *range(26, 70), *range(20, 26), *range(70, 120)]


@pytest.mark.parametrize(
    ("times", "rows"), [(TIMES, BY_LEVEL), (TIMES, SPLIT), (TIMES, SENT_LATER), (EVENTS, BY_LEVEL)]
)
def test_rows_that_fill_the_gaps_among_others_are_sorted(tmp_path, times, rows):
    loaded = Loaded(tmp_path, in_order(rows, columns=(times, POWER)))
    assert loaded.values == {"power": POWER}
    assert "were sorted" in loaded.warnings[0]
    frame = pd.DataFrame({"time": pd.to_datetime(times, unit="s"), "power": POWER})
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert fit(frame.iloc[rows], states=2).model == fit(frame, states=2).model
    assert any("were sorted" in str(each.message) for each in caught)


def test_also_where_a_large_file_shows_them_late(tmp_path):
    rows = pd.DataFrame({"time": NOW + pd.RangeIndex(600_000), "power": POWER * 5000})
    rows.to_csv(plain := tmp_path / "plain.csv", index=False)
    by_level = rows.sort_values("power", key=lambda power: power > 10, kind="stable")
    by_level.to_csv(sorted_otherwise := tmp_path / "by_level.csv", index=False)
    is_the_same = states_in(sorted_otherwise) == states_in(plain)
    assert is_the_same


def test_a_few_shuffled_rows_show_their_order_by_even_steps(tmp_path):
    rows = [23, 17, 19, 20, 15, 22, 24, 16, 18, 21]
    assert Loaded(tmp_path, in_order(rows)).values == {"power": POWER[15:25]}


@pytest.mark.parametrize(
    "times",
    [
        [*TIMES[:60], *(time + 150 for time in TIMES[:60])],
        [*EVENTS[:60], *(time - EVENTS[60] + NOW for time in EVENTS[60:])],
        [*EVENTS[:60], *(time - 3600 for time in EVENTS[60:])],
        [time - 10**8 * (n % 40 > 34) for n, time in enumerate(EVENTS)],
        [time - 12_000 * (n % 40 == 0) for n, time in enumerate(TIMES)],  # a date that turns late
    ],
)
def test_rows_that_fall_among_others_by_chance_are_not(tmp_path, times):
    assert Loaded(tmp_path, table("time,power", times, POWER)).values == {"power": POWER}


def test_nor_are_bursts_under_a_clock_that_starts_again(tmp_path):
    starts = [0, 2000, 4000, 6000, 8000, 10_000, 1000, 3000, 5000, 7000, 9000, 11_000]
    times = [NOW + start + n for start in starts for n in range(0, 50, 5)]
    assert Loaded(tmp_path, table("time,power", times, POWER)).values == {"power": POWER}


@pytest.mark.parametrize("offset", [0, 7])
def test_devices_show_among_shuffled_rows(tmp_path, offset):
    times = [TIMES[n] + late for late in (0, offset) for n in SHUFFLED]
    power = [POWER[n] + more for more in (0, 100) for n in SHUFFLED]
    names = ["north"] * 120 + ["south"] * 120
    with pytest.raises(InputError, match='"job" may tell'):
        Loaded(tmp_path, table("job,time,power", names, times, power))
    frame = pd.DataFrame({"job": names, "time": pd.to_datetime(times, unit="s"), "power": power})
    with pytest.raises(InputError, match='"job" may tell'):
        fit(frame, states=2)


@pytest.mark.parametrize("rows", [120, 1200])
def test_one_stream_s_disorder_does_not_sort_another_s_wrong_clock(tmp_path, rows):
    by_level = sorted(range(rows), key=lambda n: n // 20 % 2)
    times = [*(NOW + n for n in by_level), *TIMES[:70], *TIMES[58:108]]
    streams = ["a"] * rows + ["b"] * 120
    content = table("stream,time,power", streams, times, POWER * (1 + rows // 120))
    assert Loaded(tmp_path, content).streams["b"] == {"power": POWER}


def test_a_frame_s_row_with_no_time_cannot_be_sorted():
    frame = pd.DataFrame({"time": pd.to_datetime(TIMES, unit="s"), "power": POWER})
    frame.loc[80, "time"] = pd.NaT
    with pytest.raises(InputError, match="has no time"):
        fit(frame.iloc[SHUFFLED], states=2)


def test_nor_does_one_late_row_move_those_of_a_wrong_clock(tmp_path):
    times = [time - 10**8 * (n in (80, 81)) for n, time in enumerate(TIMES)]
    times[20:22] = times[21], times[20]
    times[40:42] = times[41], times[40]
    assert Loaded(tmp_path, table("time,power", times, POWER)).values == {"power": POWER}


def test_a_step_back_among_rows_that_are_not_judged_sorts_nothing(tmp_path, caplog):
    seconds = [*sorted(range(100_000), key=lambda n: n // 20 % 2), *range(100_000, 110_000)]
    times = [NOW + n for n in (*seconds, *range(109_000, 119_000))]
    (path := tmp_path / "f.csv").write_text(table("time,power", times, POWER * 1000))
    states_in(path)
    assert "the time goes back" in caplog.text


def test_looking_ahead_costs_no_states_before_a_bad_line(tmp_path):
    times = [NOW + n + n // 1000 * 50 for n in range(240_000)]
    (path := tmp_path / "f.csv").write_text(table("time,power", times, POWER * 2000) + "\n17")
    rows = Table(path, ReadOptions())
    assert next(rows.chunks([rows.column("power")]))[0].size > 0
