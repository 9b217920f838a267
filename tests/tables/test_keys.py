"""Whatever a column is called, devices are not mixed, and one device is not split."""

import random
import uuid

import numpy as np
import pandas as pd
import pytest

from streamhmm import fit
from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import text
from streamhmm.tables.frames import Frame
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from tests.support.device_columns import ASKED, count_streams, no_roll_call
from tests.support.models import level_model

START = 1772357400
FEATURES = scorer_of(level_model()).features


def named(kind, count):
    rng = random.Random(count)
    make = {
        "count": lambda n: n + 1,
        "number": lambda n: rng.randrange(10**9),
        "word": lambda n: "".join(rng.choices("abcdefghijk", k=9)),
        "plug": lambda n: f"plug{n}",
        "message": lambda n: f"msg-{n}",
        "uuid": lambda n: str(uuid.UUID(int=rng.getrandbits(128))),
    }[kind]
    return list(map(make, range(count)))


def fleet(column, names, rounds, order):
    """Each device has a level of its own."""
    rng = random.Random(0)
    levels = {name: 7 * n % 3 * 100 for n, name in enumerate(names)}
    rows = [(60 * turn, name) for turn in range(rounds) for name in names]
    if order == "one after another":
        rows.sort(key=lambda row: str(row[1]))
    if order == "at random":
        rng.shuffle(rows)
    times, cells = zip(*rows, strict=True)
    if order in ("in turn", "at random"):
        times = range(len(rows))
    columns = {"time": [START + time for time in times], column: cells}
    columns["power"] = [levels[name] + round(rng.random(), 2) for name in cells]
    return pd.DataFrame(columns).drop(columns=["time"] if order == "no times" else [])


def one_device(rows, per_second=1, **columns):
    rng = random.Random(0)
    times = [START + n // per_second for n in range(rows)]
    power = [n // 10 % 2 * 100 + round(rng.random(), 2) for n in range(rows)]
    return pd.DataFrame({"time": times, "power": power, **columns})


@pytest.fixture(params=["file", "frame"])
def streams(request, tmp_path):
    """How many there are, or ASKED. A question must not rest on the roll call alone."""

    def streams(frame):
        with no_roll_call():
            count = count_streams(frame, tmp_path, request.param)
        assert count == ASKED or count_streams(frame, tmp_path, request.param) == count
        return count

    return streams


@pytest.mark.parametrize("order", ["together", "one after another", "in turn", "no times"])
@pytest.mark.parametrize("kind", ["count", "number", "uuid"])
@pytest.mark.parametrize(("size", "rounds"), [(3, 4), (30, 5), (400, 3)])
def test_devices_are_never_mixed(streams, kind, size, rounds, order):
    for column in ["id", "meter", "room", "pump_id", "which"]:
        assert streams(fleet(column, named(kind, size), rounds, order)) in (size, ASKED), column


@pytest.mark.parametrize("column", ["id", "room", "which"])
@pytest.mark.parametrize("size", [2, 3, 30])
def test_nor_are_those_that_report_at_random(streams, column, size):
    assert streams(fleet(column, named("word", size), 30, "at random")) in (size, ASKED)


@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize("size", [5, 12, 40])
def test_nor_are_noisy_devices_of_which_few_are_busy(streams, size, order):
    rng = random.Random(size)
    frame = fleet("which", named("count", size), 30, order)
    frame["power"] = [round(rng.gauss(10 * (n % 5 == 3), 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


@pytest.mark.parametrize("order", ["in turn", "at random"])
def test_nor_is_one_busy_device_among_thirty(streams, order):
    rng = random.Random(0)
    frame = fleet("which", named("count", 30), 10, order)
    frame["power"] = [round(rng.gauss(15 * (n == 9), 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize(("size", "rounds"), [(2, 200), (3, 40), (12, 12), (40, 8)])
@pytest.mark.parametrize("gap", [4, 5])
def test_nor_are_devices_whose_levels_are_close(streams, gap, size, rounds, order):
    rng = random.Random(0)
    frame = fleet("which", named("count", size), rounds, order)
    frame["power"] = [round(rng.gauss(gap * (n % 20 == 1), 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


@pytest.mark.parametrize("busy_from", [700, 7000])
@pytest.mark.parametrize("kind", ["count", "word"])
@pytest.mark.parametrize("shares", [[1, 1], [2, 1], [1, 9], [1] * 20], ids=str)
def test_nor_are_those_that_rest_most_of_the_time(streams, monkeypatch, shares, kind, busy_from):
    monkeypatch.setattr(text, "BLOCK", 1 << 17)
    rng = random.Random(0)
    names = named(kind, len(shares))
    frame = one_device(8000, which=rng.choices(names, shares, k=8000))
    is_busy = (frame["which"] == names[0]) & frame.index.isin(range(busy_from, busy_from + 300))
    frame["power"] = [round(rng.gauss(6 * busy, 1), 2) for busy in is_busy]
    assert streams(frame) == ASKED


@pytest.mark.parametrize("cells", [("Good", "Bad"), (192, 0)])
@pytest.mark.parametrize(("column", "verdict"), [("quality", 1), ("which", ASKED)])
def test_only_its_heading_tells_a_flag_from_a_quiet_device(streams, cells, column, verdict):
    rng = random.Random(0)
    are_rare = [rng.random() < 0.05 for _ in range(4000)]
    frame = one_device(4000, **{column: [cells[is_rare] for is_rare in are_rare]})
    frame["power"] = [round(rng.gauss(0 if is_rare else 50, 1), 1) for is_rare in are_rare]
    assert streams(frame) == verdict


@pytest.mark.parametrize(("share", "verdict"), [(0.03, 1), (0.2, ASKED), (0.5, ASKED)])
def test_0_and_1_are_a_switch_only_if_one_is_rare(streams, share, verdict):
    rng = random.Random(0)
    frame = one_device(600, which=[int(rng.random() < share) for _ in range(600)])
    frame["power"] = frame["power"] % 1 + 10 * frame["which"]
    assert streams(frame) == verdict


@pytest.mark.parametrize(("longest", "verdict"), [(2, ASKED), (5, 1)])
def test_a_word_that_lasts_is_a_state(streams, longest, verdict):
    rng = random.Random(0)
    stays = [[["sunny", "cloudy"][n % 2]] * rng.randint(1, longest) for n in range(300)]
    sky = [word for stay in stays for word in stay]
    sun = [round(rng.gauss(600 if word == "sunny" else 99, 30)) + 0.5 for word in sky]
    assert streams(one_device(len(sky), power=sun, sky=sky)) == verdict


@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize("size", [3, 6])
def test_devices_that_keep_the_same_hours_are_not_mixed(streams, size, order):
    rng = random.Random(0)
    frame = fleet("which", named("count", size), 1500 // size, order)
    delays = {n + 1: rng.randrange(60) for n in range(size)}
    are_busy = (frame.index + frame["which"].map(delays)) // 250 % 2
    frame["power"] = [round(rng.gauss(4 * is_busy, 1), 2) for is_busy in are_busy]
    assert streams(frame) == ASKED


@pytest.mark.parametrize("order", ["in turn", "at random"])
def test_nor_are_those_of_which_one_stays_off_for_a_shift(streams, order):
    rng = random.Random(0)
    frame = fleet("which", named("number", 12), 240, order)
    are_busy = frame.index // 200 % 2 == 1
    are_busy &= ~((frame["which"] == frame["which"][0]) & (frame.index // 200 == 7))
    frame["power"] = [round(rng.gauss(5 * is_busy, 1), 2) for is_busy in are_busy]
    assert streams(frame) == ASKED


def test_nor_are_many_that_report_only_a_few_times(streams):
    rng = random.Random(0)
    frame = fleet("which", named("count", 40), 3, "at random")
    frame["power"] = [round(rng.gauss(4 * (n % 2), 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


def test_a_counter_that_wraps_round_and_an_even_jitter_are_readings_if_they_have_many_values(
    streams,
):
    jitter = random.Random(0).choices(range(130), k=1500)
    assert streams(one_device(1500, heartbeat=[n % 256 for n in range(1500)], cpu=jitter)) == 1


def test_the_low_numbers_of_many_devices_may_be_the_busy_ones(streams):
    rng = random.Random(0)
    frame = fleet("which", named("count", 40), 25, "at random")
    frame["power"] = [round(rng.gauss(4 * (n <= 9), 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


def test_a_few_devices_levels_may_follow_their_numbers(streams):
    rng = random.Random(0)
    frame = fleet("which", [1, 2, 3], 100, "at random")
    frame["power"] = [round(rng.gauss(3.4 * n, 1), 2) for n in frame["which"]]
    assert streams(frame) == ASKED


@pytest.mark.filterwarnings("error")
def test_whole_numbers_may_have_text_in_every_other_row(streams):
    rng = random.Random(0)
    cells = [["ERR", round(rng.gauss(9, 2))][n % 2] for n in range(200)]
    assert streams(one_device(200, aux=cells)) == 1


@pytest.mark.parametrize("spread", [1, 5, 40])
def test_a_noisy_whole_number_is_a_reading(streams, spread):
    rng = random.Random(0)
    frame = one_device(2000, aux=[round(rng.gauss(500, spread)) for _ in range(2000)])
    frame["power"] = [round(rng.gauss(0, 1), 2) for _ in range(2000)]
    assert streams(frame) == 1


@pytest.mark.parametrize("column", ["mA", "load (kW)", "flow_l/min", "LE_qc"])
def test_so_is_one_whose_heading_names_a_unit_or_a_check(streams, column):
    assert streams(fleet(column, [0, 28, 29], 30, "at random")) == 1


def test_so_is_a_word_that_goes_with_the_state_in_shuffled_rows(streams):
    rng = random.Random(0)
    are_on = [n // 30 % 2 for n in range(900)]
    doors = ["ajar" if is_on == (rng.random() < 0.95) else "shut" for is_on in are_on]
    frame = one_device(900, door=doors)
    frame["power"] = [round(rng.gauss(4 * is_on, 1), 2) for is_on in are_on]
    assert streams(frame.sample(frac=1, random_state=0)) == 1


def test_a_whole_number_of_no_meaning_does_not_split_a_long_recording(streams, caplog):
    rng = random.Random(1)  # not the seed of the power
    frame = one_device(8000, aux=rng.choices([511, 512, 513], k=8000))
    frame.loc[:6000, "power"] %= 1
    assert streams(frame) == 1
    assert not caplog.text


def test_nor_does_the_second_of_the_day_split_one_that_keeps_a_schedule(streams):
    rng = random.Random(0)
    quarters = [n % 96 for n in range(2000)]
    power = [round(rng.gauss(80 * (32 < quarter < 70), 5), 1) for quarter in quarters]
    frame = one_device(2000, power=power, nsm=[900 * n for n in quarters])
    assert streams(frame.assign(time=START + 900 * frame.index)) == 1


def test_one_garbled_row_shows_no_second_device(streams):
    rng = random.Random(0)
    frame = one_device(300, lux=[rng.randrange(100, 120) for _ in range(300)])
    frame["power"] %= 1
    frame.loc[150, ["power", "lux"]] = 65535, 7
    assert streams(frame) == 1


@pytest.mark.parametrize("spread", [2, 30])
def test_a_whole_number_that_follows_a_noisy_reading_is_a_reading(streams, spread):
    rng = random.Random(0)
    power = [round(rng.gauss(200, spread), 1) for _ in range(500)]
    apparent = [round(1.1 * watts + rng.gauss(0, 0.5)) for watts in power]
    assert streams(one_device(500, power=power, apparent=apparent)) == 1


def test_so_is_a_word_that_grades_one(streams):
    rng = random.Random(0)
    level = [round(rng.gauss(60, 4)) for _ in range(500)]
    grade = [["weak", "fair", "good"][(n > 57) + (n > 62)] for n in level]
    assert streams(one_device(500, level=level, signal=grade)) == 1


@pytest.mark.parametrize(
    ("column", "order"), [("relay", "together"), ("relay", "in turn"), ("index", "together")]
)
def test_two_relays_are_no_switch(streams, column, order):
    assert streams(fleet(column, [0, 1], 40, order)) == ASKED


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("alone", [330, 9000])
def test_a_device_that_joins_late_is_noticed_under_any_heading(
    streams, monkeypatch, alone, has_times
):
    monkeypatch.setattr(text, "BLOCK", 1 << 15)
    frame = one_device(alone + 70, src=[1] * alone + [1, 2] * 35)
    frame["power"] = frame["power"] % 1 + 80 * frame["src"]
    assert streams(frame if has_times else frame.drop(columns="time")) == ASKED


@pytest.mark.parametrize("column", ["id", "meter", "node"])
def test_a_large_fleet_that_is_read_together_needs_no_option(streams, column):
    assert streams(fleet(column, named("count", 400), 3, "together")) == 400


@pytest.mark.parametrize(
    ("column", "kind", "order"),
    [
        *(("id", kind, "in turn") for kind in ["word", "plug", "number"]),
        *(("id", kind, "together") for kind in ["count", "uuid"]),
        ("room", "word", "in turn"),
        ("which", "word", "together"),
    ],
)
def test_devices_that_each_come_once_are_asked_about(streams, column, kind, order):
    assert streams(fleet(column, named(kind, 5), 1, order)) == ASKED


@pytest.mark.parametrize(
    ("column", "size", "rounds", "order"),
    [("id", 500, 2, "in turn"), ("which", 3, 700, "one after another")],
)
def test_the_evidence_may_lie_far_into_a_file(streams, monkeypatch, column, size, rounds, order):
    monkeypatch.setattr(text, "BLOCK", 1024)
    assert streams(fleet(column, named("count", size), rounds, order)) in (size, ASKED)


@pytest.mark.parametrize("per_second", [1, 10])
@pytest.mark.parametrize("rows", [12, 1000])
@pytest.mark.parametrize("kind", ["count", "message", "uuid"])
def test_the_ids_of_messages_are_no_devices(streams, kind, rows, per_second):
    ids = named(kind, rows)
    assert streams(one_device(rows, per_second, id=ids, trace=ids)) == 1
    assert streams(one_device(rows, per_second, id=ids)[::-1]) == 1


def test_nor_is_a_count_that_each_device_keeps(streams):
    frame = fleet("device", "abc", 40, "together")
    assert streams(frame.assign(id=frame.groupby("device").cumcount())) == 3


@pytest.mark.parametrize("per_second", [1, 100])
def test_readings_do_not_split_a_device(streams, per_second):
    rng = random.Random(0)
    noise = [round(rng.gauss(500, 30)) for _ in range(1000)]
    frame = one_device(
        1000,
        per_second,
        sensor=[round(rng.gauss(21, 1), 1) for _ in noise],
        meter=[1000 + 3 * n for n in range(1000)],
        model=[rng.random() for _ in noise],
        crc=[f"{rng.randrange(256):02x}" for _ in noise],
        sample=[n % 100 for n in range(1000)],
        raw=noise,
        scaled=[value / 4 for value in noise],
        toss=rng.choices([0, 1], k=1000),
    )
    assert streams(frame) == 1


def test_nor_does_a_calendar(streams):
    hours = [n % 24 for n in range(1000)]
    assert streams(one_device(1000, hour=hours, sun=[abs(hour - 12.5) for hour in hours])) == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"sensor": random.Random(0).choices(range(490, 510), k=600)},
        {"sensor": [512, 510, 513, 512, 509, 511, 510, 514, 508, 515, 511, 507]},
        {"sensor": random.Random(0).choices([1.1, 1.2, 2.1], k=600)},
        {"meter": [5001 + n // 20 for n in range(600)]},
        {"id": [int(1.2 * n) % 256 for n in range(600)]},
        {"id": [n // 2 % 64 for n in range(600)]},
    ],
    ids=["noise", "a little", "points", "blocks", "a count with losses", "a count with copies"],
)
def test_numbers_that_could_be_either_are_asked_about(streams, columns):
    assert streams(one_device(len(*columns.values()), **columns)) == ASKED


@pytest.mark.parametrize("order", ["together", "in turn"])
@pytest.mark.parametrize("names", [[1.01, 1.02, 2.14], [-1, -2]])
@pytest.mark.parametrize("column", ["room", "station", "sensor"])
def test_a_name_may_have_a_point_or_a_sign(streams, column, names, order):
    assert streams(fleet(column, names, 30, order)) in (len(names), ASKED)


@pytest.mark.parametrize(
    ("column", "names"), [("which", [101, 102, 103]), ("channel", [0, 1]), ("slave_id", [1, 2])]
)
def test_a_few_numbered_devices_may_report_at_random(streams, column, names):
    assert streams(fleet(column, names, 60, "at random")) in (len(names), ASKED)


def test_a_heading_that_hints_at_devices_needs_no_difference_in_their_readings(streams):
    assert streams(one_device(90, pumpId=[1, 2, 3] * 30)) == ASKED


def test_a_quiet_device_is_not_lost_among_a_busy_ones_rows(streams):
    assert streams(one_device(200, room=(["hall"] * 19 + ["shed"]) * 10)) == ASKED


def test_devices_that_send_in_bursts_are_told_from_a_person_who_moves_about(streams):
    rng = random.Random(0)
    stays = [stay for stay in range(20) for _ in range(rng.randint(3, 30))]
    moving = one_device(len(stays), room=[["hall", "shed"][stay % 2] for stay in stays])
    assert streams(moving) == 1
    assert streams(moving.assign(time=moving.time + 60 * pd.Series(stays))) == ASKED
    assert streams(one_device(200, room=(["hall"] * 10 + ["shed"] * 10) * 10)) == ASKED


@pytest.mark.parametrize("column", ["sensor", "machine"])
def test_on_and_off_are_no_devices(streams, column):
    assert streams(one_device(200, **{column: (["ON"] * 10 + ["OFF"] * 10) * 10})) == 1


def test_a_state_may_change_in_any_row(streams):
    assert streams(fleet("hvac_mode", ["idle", "heat"], 60, "at random")) == 1


def test_a_long_frame_may_have_a_device_for_each_row():
    ids = named("plug", 50_001)
    frame = one_device(len(ids), serial=ids, site=["a"] * 50_000 + ["b"])
    assert Frame(frame, ["power"], None, "f").candidates() == ["power", "site"]


def test_the_remedies_keep_the_streams_that_are_known(tmp_path):
    frame = pd.concat(fleet("which", "ab", 12, "together").assign(host=host) for host in "xy")
    frame.to_csv(tmp_path / "f.csv", index=False)
    with pytest.raises(InputError, match=r'--streams-by "host,which" .* --streams-by "host,none"'):
        Table(tmp_path / "f.csv", ReadOptions(), FEATURES)
    table = Table(tmp_path / "f.csv", ReadOptions(streams_by=["host", "none"]), FEATURES)
    assert table.keys == ["host"]


@pytest.mark.filterwarnings("ignore:.*alone decides the states")
@pytest.mark.parametrize(("rates", "stay"), [((0.2, 3), 10), ((5, 8), 200)])
def test_counts_that_follow_the_same_states_are_readings(rates, stay):
    chance = np.random.default_rng(0)
    means = np.take(rates, np.arange(4000) // stay % 2)
    frame = {f"c{n}": chance.poisson(means) for n in range(20)}
    assert fit(frame, 2).model.features == list(frame)


def test_two_rounds_of_three_depths_are_enough(streams):
    frame = one_device(6, per_second=3, depth=[1, 2, 4] * 2)
    assert streams(frame) == ASKED
