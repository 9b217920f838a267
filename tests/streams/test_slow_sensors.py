"""Outages and bad clocks for sensors that report seldom, where one reading is a whole phase."""

import pytest

from tests.streams.test_time import SHARP, marked, stays
from tests.support.fleets import NOW, Bench, seconds_of
from tests.support.models import level_model

PLUG = level_model(period=5, gap=3600, **SHARP)


def send(bench, power, error=0, **how):
    return bench.send({"t": NOW + bench.clock + error, "power": power}, **how)


@pytest.mark.parametrize("quiet", [300, 870, 900, 950, 1200])
def test_a_clock_that_is_put_back_keeps_every_phase_however_long_it_was_quiet(quiet):
    bench = send(Bench.of(PLUG, time="t").wait(1), 0).wait(quiet)
    for power, seconds in ((10, 900), (0, 300), (10, 300), (0, 100)):
        send(bench, power, error=-900).wait(seconds)
    assert stays(bench)[:4] == [("off", quiet // 5), ("on", 180), ("off", 60), ("on", 60)]
    assert not any(message.get("restart") for message in bench.on())
    assert len(bench.problems) == 1 and len(marked(bench)) >= 319


@pytest.mark.parametrize(
    ("every", "back"), [(60, 90), (300, 100), (300, 310), (600, 120), (60, 15), (300, 45)]
)
def test_a_steady_sensor_loses_no_reading_when_its_clock_is_put_back(every, back):
    bench = Bench.of(PLUG, time="t").wait(1)
    for number in range(8):
        send(bench, 10 * (number == 4), error=-back * (number >= 4)).wait(every)
    early = back < 60  # at first that passes for delay, so the first open tick takes the reading
    assert stays(bench)[:2] == [("off", 4 * every // 5 - early), ("on", every // 5 + early)]
    assert set(range(4 * every + 5, 7 * every, 5)) <= set(marked(bench))


def test_a_short_delay_on_the_way_is_no_fault_and_restarts_nothing():
    bench = Bench.of(PLUG, time="t").wait(1)
    for _ in range(3):
        send(bench, 0).wait(100)
        send(send(bench, 10, error=-30), 10, error=-5).wait(100)
    assert not bench.problems and not any(message.get("restart") for message in bench.on())
    assert max(marked(bench), default=0) < 110


@pytest.mark.parametrize("stamp", [50, 50.25])
def test_other_values_under_one_stamp_in_a_slow_backlog_are_marked(stamp):
    bench = send(Bench.of(PLUG, time="t").wait(1), 0).wait(20).stop()
    for power in (10, 0):
        bench.wait(100).send({"t": NOW + stamp, "power": power})
    send(bench.wait(100), 10).wait(10).start().wait(30)
    assert set(range(55, 320, 5)) <= set(marked(bench))
    assert bench.ticks()[-1][1:] == ("on", False)
    assert len(stays(bench)) == (4 if stamp % 1 else 2)


def test_a_clock_that_is_behind_from_the_start_cuts_no_phase_short():
    bench = Bench.of(PLUG, time="t").wait(1)
    for power in (0, 10, 0, 10, 0):
        send(bench, power, error=-3600).wait(300)
    assert [length for _, length in stays(bench)[:4]] == pytest.approx([60] * 4, abs=1)


def test_changes_that_a_gateway_held_back_keep_their_times():
    bench = send(Bench.of(PLUG, time="t").wait(1), 0).wait(600)
    send(send(bench, 10, error=-500), 0, error=-300).wait(2000)
    assert [time for time, state, _ in bench.ticks() if state == "on"][-40:] == [
        *range(105, 305, 5)
    ]
    assert bench.problems == []


@pytest.mark.parametrize(("age", "after"), [(30, 2), (100, 2), (100, 200)])
def test_an_old_message_that_is_sent_again_overwrites_nothing(age, after):
    bench = send(Bench.of(PLUG, time="t").wait(1), 0).wait(age)
    send(bench, 10).wait(after).send({"t": NOW + 1, "power": 0}).wait(20)
    assert [state for state, _ in stays(bench)] == ["off", "on"]
    assert bench.ticks()[-1] == (pytest.approx(bench.clock, abs=8), "on", False)
    assert bench.problems == []


@pytest.mark.parametrize("outage", [600, 5000])
def test_a_retained_value_with_a_time_replaces_the_held_one_at_once(outage):
    bench = send(Bench.of(PLUG, time="t").wait(1), 10, qos=0, retain=True).wait(20).stop()
    send(bench.wait(5), 0, qos=0, retain=True).wait(outage).start().wait(10)
    assert bench.ticks()[-1] == (pytest.approx(bench.clock, abs=8), "off", False)
    assert send(bench, 10).wait(10).states()[-1] == "on"


@pytest.mark.parametrize("behind", [480, 500, 86400])
def test_a_host_that_starts_with_its_clock_behind_does_not_flatten_a_backlog(behind):
    bench = Bench.of(PLUG).wait(1)
    for second in range(0, 700, 5):
        if second == 100:
            bench.stop()
        if second == 600:
            bench.wall_error = -behind
            bench.start()
        bench.send({"power": 10 * (200 <= second < 400)}).wait(5)
    assert [length for state, length in stays(bench) if state == "on"] == [40]
    assert all(estimated for _, state, estimated in bench.ticks() if state == "on")
    assert len(bench.on()) < 145


def test_a_change_whose_time_is_a_guess_is_marked():
    bench = Bench.of(PLUG, publish="changes").wait(1).send({"power": 10}).wait(20).stop()
    bench.send({"power": 0}).wait(300).start().wait(100).send({"power": 10}).wait(10)
    assert [estimated for *_, estimated in bench.ticks()] == [False, True, False]


def test_off_a_grid_changes_in_a_backlog_are_spread_over_the_outage():
    bench = Bench.of(level_model(**SHARP), publish="changes").send({"power": 0}).stop()
    for power in (10, 0, 10):
        bench.wait(4).send({"power": power})
    assert [seconds_of(message) for message in bench.wait(4).start().on()] == [0, 4, 8, 12]


@pytest.mark.parametrize("useless", [{"power": "ERR"}, {"battery": 90}])
def test_a_message_that_gives_no_reading_was_not_lost(useless):
    bench = Bench.of(level_model(), sequence="n").send(useless | {"n": 0})
    assert not bench.stored
    bench.send({"n": 1, "power": 0}).send(useless | {"n": 2}).send({"n": 3, "power": 0})
    assert bench.out.refusals["gap"] == 0 and len(bench.on()) == 2


@pytest.mark.parametrize(("queued", "is_guess"), [(999, False), (1000, True)])
def test_held_values_are_a_guess_after_a_backlog_that_may_have_filled_the_brokers_queue(
    queued, is_guess
):
    bench = Bench.of(PLUG, input="in/{name}", output="out/{name}").wait(1)
    bench.send({"power": 10}, "in/quiet").send({"power": 10}, "in/busy").wait(20).stop()
    for _ in range(queued):
        bench.send({"power": 10}, "in/busy")
    bench.wait(100).start().wait(60)
    assert bench.ticks("out/quiet")[-1][2] == bench.ticks("out/busy")[-1][2] == is_guess
    assert not bench.send({"power": 0}, "in/quiet").wait(10).ticks("out/quiet")[-1][2]


def test_a_crash_part_way_through_a_backlog_does_not_hide_its_length():
    bench = Bench.of(PLUG, input="in/{name}", output="out/{name}").wait(1)
    bench.send({"power": 10}, "in/quiet").wait(20).stop()
    for _ in range(1000):
        bench.send({"power": 10}, "in/busy")
    bench.wait(100).start(crashes_after=600).wait(5).start().wait(60)
    assert bench.ticks("out/quiet")[-1][2]
