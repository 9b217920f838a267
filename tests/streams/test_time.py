"""Outages, bad clocks and short events, on the layer that has no I/O."""

import random

import pytest

from streamhmm.readings.stepper import Stepper
from tests.support import simulation
from tests.support.classifiers import classified_level_model
from tests.support.fleets import NOW, Bench
from tests.support.models import level_model
from tests.support.plugs import PLUG, SHARP, marked, report, stays

SWITCH = {
    "kind": "categorical",
    "features": ["motion"],
    "symbols": ["off", "on"],
    "probabilities": [[0.99, 0.01], [0.01, 0.99]],
}
ROOM = level_model(emissions=[SWITCH], period=10, gap=300, **SHARP)


HARD_SEEDS = "349 483 671 688 757 1230 1401 1963 2213 2410 2950 3971 4004 4114 4157 4214 4346 5249"
HARD_SEEDS += " 6466 6573 6742 9205 11691 11859 20096 30085 30364 34556 70673 101445 601250"
HARD_SEEDS += " 700133 700270 820234"


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(int(n), marks=pytest.mark.long) for n in HARD_SEEDS.split())]
)
def test_true_phases_come_through_any_mix_of_faults(seed):
    assert simulation.check(seed) == []


def test_a_backlog_with_no_times_is_spread_over_the_outage_and_marked():
    bench = report(Bench.of(PLUG), 10, 0).stop()
    for power in [10] * 20 + [0] * 10:
        bench.wait(0.5).send(power)
    report(bench.start(), 10, 0)
    assert stays(bench)[:2] == [("off", 10), ("on", 10)]
    assert marked(bench) == list(range(11, 26))


def test_the_rest_of_a_backlog_is_marked_however_soon_it_follows_a_part():
    bench = Bench.of(level_model()).wait(1)
    bench.listening.interrupt()
    bench.reception.caught_up(has_more=True)
    bench.wait(0).send(0)
    assert bench.out.outcomes == {"estimated": 1}


def test_a_backlog_with_times_is_no_guess():
    bench = report(Bench.of(PLUG, time="t"), 10, 0, error=0)
    report(report(bench.stop(), 200, 10, error=0).start(), 10, 0, error=0)
    assert (stays(bench)[:2], marked(bench)) == ([("off", 10), ("on", 200)], [])


def test_a_slow_sensors_backlog_is_marked_since_its_clock_may_have_been_put_back():
    bench = Bench.of(level_model(period=1, gap=600, **SHARP), time="t")
    bench.send({"power": 0, "t": NOW}).wait(10).stop().wait(90)
    bench.send({"power": 10, "t": NOW + 100 - 70}).wait(20).start().wait(20)
    early = [estimated for time, _, estimated in bench.ticks() if 30 <= time < 100]
    assert len(early) == 70
    assert all(early)
    assert bench.ticks()[-1][1:] == (bench.ticks()[35][1], False)


def test_off_a_grid_a_backlog_is_marked_unless_it_has_times():
    for error, marks in ((None, [False, True, False]), (0, [False] * 3)):
        bench = Bench.of(level_model(), **({} if error is None else {"time": "t"}))
        report(report(report(bench, 1, 0, error).stop(), 1, 0, error).start(), 1, 0, error)
        assert [estimated for *_, estimated in bench.ticks()] == marks


@pytest.mark.parametrize("error", [None, 0])
def test_a_short_outage_is_filled_and_marked_and_a_long_one_ends_the_sequence(error):
    bench = Bench.of(PLUG, **({} if error is None else {"time": "t"}))
    report(bench, 10, 10, error).stop().wait(20.2).start().wait(9.8)
    assert marked(bench) == list(range(11, 31))
    report(bench, 5, 10, error).stop().wait(7200).start().wait(5)
    assert [time for time, *_ in bench.ticks()] == list(range(1, 46))
    assert bench.states("out/current")[-1] is None
    assert report(bench, 5, 0, error).on()[45]["restart"]


def test_the_first_message_after_a_long_outage_invents_nothing():
    bench = report(Bench.of(level_model(period=1, gap=3600)), 5, 10).stop().wait(7200).start()
    assert len(report(bench, 3, 0).on()) < 10


def test_a_value_that_may_have_been_lost_stays_a_guess_until_it_is_heard_again():
    bench = Bench.of(ROOM).wait(1).send(b"on", qos=0).wait(24).stop().wait(10).start().wait(30)
    bench.send(b"on", qos=0).wait(20)
    assert marked(bench) == [30, 40, 50, 60]


@pytest.mark.parametrize("make", [level_model, classified_level_model])
@pytest.mark.parametrize("max_lag", [0, 3, 256])
def test_long_silences_give_what_their_ticks_would_one_by_one(make, max_lag, monkeypatch):
    def published():
        model = make(means=(0, 1), period=1, gap=3000, stale_after={"power": 400})
        bench = Bench.of(model, time="t", publish="changes", max_lag=max_lag)
        chance, time = random.Random(max_lag), NOW - 10**6
        for _ in range(12):
            time += chance.choice([1, 40, 300, 2500, 4000])
            bench.send({"power": chance.choice([0, 0.49, 0.52, 1]), "t": time})
        bench.stop().wait(100).start()
        bench.send({"power": 0, "t": NOW + 100}).stop().wait(500).start()
        return bench.on("out"), bench.stored, sum(bench.out.lags)

    lulls, next_lull = [], Stepper.next_lull
    monkeypatch.setattr(Stepper, "next_lull", lambda s: lulls.append(next_lull(s)) or lulls[-1])
    at_once = published()
    assert sum(lull is not None for lull in lulls) > 10
    monkeypatch.setattr(Stepper, "next_lull", lambda _: None)
    assert at_once == published()


def test_ticks_wait_for_room_in_the_output():
    bench = Bench.of(level_model(period=1, gap=100_000), time="t")
    bench.send({"t": NOW - 10**6, "power": 0})
    bench.out.room = 100
    bench.send({"t": NOW - 10**6 + 98_000, "power": 0})
    assert 90 < len(bench.on()) <= 100 and not bench.reception.is_open
    bench.out.room = 10**6
    assert len(bench.wait(0).on()) == 97_998


def test_a_retained_value_that_changed_in_an_outage_replaces_the_held_one():
    bench = Bench.of(ROOM).send(b"off", retain=True, qos=0).stop().start()
    bench.wait(1).send(b"on", retain=True, qos=0).wait(24).stop()
    bench.send(b"off", retain=True, qos=0).wait(10).start().wait(30)
    assert bench.ticks()[-3:] == [(40, "off", False), (50, "off", False), (60, "off", False)]


def test_a_stale_retained_value_overwrites_nothing():
    bench = Bench.of(ROOM).stop().send(b"off", retain=True, qos=0).start()
    bench.wait(1).send(b"on").wait(24).stop().wait(10).start().wait(30)
    assert set(bench.states()) == {"on"}


def test_a_retained_value_does_not_overwrite_a_backlog():
    bench = Bench.of(ROOM).wait(1).send(b"on").wait(24).stop()
    bench.send(b"off", retain=True).wait(10).send(b"on").start().wait(30)
    assert bench.states()[-2:] == ["on", "on"]


@pytest.mark.parametrize("period", [1, None])
@pytest.mark.parametrize("error", [-900, -30, 3600, -5 * 3600, 5 - NOW, 120])
def test_a_clock_that_jumps_is_reported_once_and_decoding_goes_on(error, period):
    bench = Bench.of(PLUG if period else level_model(**SHARP), time="t")
    report(report(report(bench, 100, 0, 0), 900, 10, error), 100, 0, 0)
    (_, before), (_, during), _ = stays(bench)
    assert abs(before - 100) <= 3 and abs(during - 900) <= 3
    assert all(-30 < time <= 1100 for time, *_ in bench.ticks())
    assert 890 < len(marked(bench)) < 905
    (problem,) = bench.problems
    assert problem.field == "t" and 'stream "d"' in problem.cause and "`timezone`" in problem.cause


@pytest.mark.parametrize("error", [3600, -5 * 3600, 5 - NOW])
def test_a_clock_that_is_wrong_from_the_start_is_never_believed_without_a_mark(error):
    bench = report(report(Bench.of(PLUG, time="t"), 60, 0, error), 100, 10, error)
    report(bench, 10, 0, error)
    assert stays(bench)[1] == ("on", 100)
    assert len(marked(bench)) == len(bench.on()) and len(bench.problems) == 1
    assert all(0 <= time <= 170 for time, *_ in bench.ticks()[12:])


def test_a_clock_that_sticks():
    bench = report(Bench.of(PLUG, time="t"), 10, 0, 0)
    for power in [0] * 20 + [10] * 100 + [0] * 10:
        bench.wait(0.5).send({"t": NOW + 10.5, "power": power}).wait(0.5)
    assert stays(bench)[:2] == [("off", 30), ("on", 100)]
    assert ["stands still" in problem.cause for problem in bench.problems] == [True]


def test_the_wait_follows_how_late_readings_usually_are():
    bench = Bench.of(PLUG, time="t")
    for batch in range(8):
        bench.wait(13)
        for second in range(13):
            power = 10 * (batch % 2 and 2 <= second < 9)
            bench.send({"t": NOW + 13 * batch + second + 0.5, "power": power})
    assert [length for state, length in stays(bench) if state == "on"][-3:] == [7, 7, 7]
    report(bench, 200, 0, error=0).wait(3)
    assert bench.ticks()[-1][0] >= bench.clock - 3
    assert (marked(bench), bench.problems) == ([], [])


def test_readings_held_up_for_long_before_the_broker_are_still_decoded():
    bench = report(Bench.of(level_model(period=1, gap=3600), time="t"), 10, 0, 0).wait(600)
    for second in range(10, 610):
        bench.send({"t": NOW + second + 0.5, "power": 10 * (100 <= second < 300)})
    assert ("on", 200) in stays(bench)


@pytest.mark.parametrize("error", [None, 0])
def test_a_host_clock_that_is_wrong_for_a_moment_dates_nothing(error):
    bench = report(Bench.of(PLUG, **({} if error is None else {"time": "t"})), 40, 0, error)
    bench.wall_error = 86400
    report(bench, 4, 10, error).wall_error = 0
    report(bench, 10, 0, error)
    assert [time for time, *_ in bench.ticks()] == list(range(1, len(bench.on()) + 1))
    assert (stays(bench)[1], bench.problems) == (("on", 4), [])


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("error", [None, 0])
def test_times_come_back_after_a_host_clock_that_was_wrong_for_long(error, restarts):
    bench = report(Bench.of(PLUG, **({} if error is None else {"time": "t"})), 40, 0, error)
    bench.wall_error = 86400
    assert report(bench, 100, 0, error).ticks()[-1][0] > 86400
    bench.wall_error = 0
    if restarts:
        bench.stop().wait(3).start()
    report(bench, 60, 10, error)
    assert bench.ticks()[-1] == (pytest.approx(bench.clock, abs=3), "on", False)
    assert stays(bench)[-1][1] >= 57 and len(bench.on()) < 210


def test_a_pulse_between_two_ticks_shows_in_one():
    bench = Bench.of(ROOM).wait(1).send(b"off").wait(11).send(b"on").wait(2).send(b"off").wait(20)
    assert bench.states() == ["off", "on", "off"]


def test_a_symbol_that_a_pulse_hides_shows_in_the_next_tick():
    table = [[0.98, 0.01, 0.01], [0.01, 0.98, 0.01], [0.01, 0.01, 0.98]]
    mode = SWITCH | {"symbols": list("abc"), "probabilities": table}
    even = {"states": list("abc"), "start": [1 / 3] * 3, "transitions": [[1 / 3] * 3] * 3}
    bench = Bench.of(level_model(emissions=[mode], period=10, **even)).wait(1).send(b"a").wait(11)
    bench.send(b"b").wait(1).send(b"c").wait(8).send(b"a").wait(20)
    assert bench.states() == list("abca")


@pytest.mark.parametrize(("limits", "held"), [({}, "on"), ({"motion": 100}, "off")])
def test_a_symbol_is_held_into_the_next_sequence_unless_it_has_a_limit(limits, held):
    emissions = [SWITCH, *level_model(means=(0, 0)).emissions]
    chain = {"start": (0.6, 0.4), "transitions": [[0.6, 0.4]] * 2}
    model = level_model(emissions=emissions, period=10, gap=30, stale_after=limits, **chain)
    bench = Bench.of(model).wait(1).send({"motion": "on"}).wait(500).send({"power": 0}).wait(10)
    assert bench.on()[-1].items() >= {"restart": True, "state": held}.items()


@pytest.mark.parametrize(
    ("numbers", "dropped_if_steady", "dropped_if_varied"),
    [
        ([n % 16 for n in range(1000)], 0, 0),
        ([*range(1, 101), *range(2, 101)], 0, 0),
        ([*range(65500, 65536), 0, 1], 0, 0),
        ([1, 2, 2, 3], 1, 1),
        ([500, 501, 502, 501, 502, 503], 2, 2),
    ],
)
def test_only_retries_are_dropped(numbers, dropped_if_steady, dropped_if_varied):
    for varies, dropped in ((False, dropped_if_steady), (True, dropped_if_varied)):
        bench = Bench.of(level_model(), sequence="n")
        for position, number in enumerate(numbers):
            own = number if dropped else position
            bench.send({"n": number, "power": own / 7 if varies else 0})
        assert (bench.out.outcomes["retry"], bench.problems) == (dropped, [])


def test_a_retry_with_a_small_count_is_known_by_its_time():
    bench = Bench.of(level_model(), sequence="n", time="t")
    for number in (14, 15, 16, 17, 15, 16, 17, 18):
        bench.send({"n": number % 16, "power": 0, "t": NOW - 20 + number})
    assert len(bench.on()) == 5


@pytest.mark.parametrize("edit", [{"max_delay": 99}, {"output": "new"}, {"max_lag": 1}])
def test_only_another_model_or_grid_restarts_a_sequence(edit):
    model = level_model(period=1)
    bench = report(Bench.of(model, max_lag=9), 5, 5).edit(model, **{"max_lag": 9} | edit)
    report(bench, 5, 10)
    commits = bench.on() + bench.on("new")
    assert [commit["index"] for commit in commits] == list(range(9))
    assert not any(commit.get("restart") or commit["reason"] == "flush" for commit in commits)
    assert None not in bench.states("out/current")
    report(bench.edit(level_model(period=2)), 5, 10)
    assert any(commit.get("restart") for commit in bench.on())


@pytest.mark.parametrize("speed", [0.1, 1, 60])
def test_a_replay_keeps_its_own_times_at_any_speed(speed):
    bench = Bench.of(PLUG, time="t")
    for _ in range(2):
        for second in range(0, 60, 3):
            payload = {"t": NOW - 3600 + second, "power": 10 * (second % 2)}
            bench.send(payload, replay_speed=speed).wait(3 / speed)
    expected = [(second - 3600, "on" if second // 3 % 2 else "off", False) for second in range(58)]
    second_time = bench.ticks().index(expected[0], 1)
    assert bench.ticks()[:58] == expected
    assert bench.ticks()[second_time : second_time + 50] == expected[:50]
    assert bench.problems == []


def test_a_message_that_its_count_shows_to_be_older_does_not_replace_the_newer():
    bench = Bench.of(PLUG, sequence="n")
    for number, power in [(100, 0), (101, 0), (104, 10)]:
        bench.wait(0.5).send({"n": number, "power": power}).wait(0.2)
    bench.send({"n": 102, "power": 0}).wait(2).send({"n": 103, "power": 0}).wait(10)
    assert [state for state, _ in stays(bench)] == ["off", "on"]
    bench.send({"n": 105, "power": 0}).wait(10)
    assert stays(bench)[-1][0] == "off"
