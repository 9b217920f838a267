"""What `current` says of the settled state: which it is, since when, and its likely end."""

import pytest

from streamhmm.streams.stream import Stream
from tests.support.classifiers import classified_level_model
from tests.support.fleets import NOW, Bench, seconds_of
from tests.support.models import level_model


def latest(bench):
    """(settled, since, expected_end), with times in seconds from NOW."""
    message = bench.on("out/current")[-1]
    times = (
        message[key] and seconds_of({"time": message[key]}) for key in ("since", "expected_end")
    )
    return message["settled"], *times


def hold(bench, power, ticks):
    for _ in range(ticks):
        bench.wait(5).send(power).wait(5)
    return bench


def ticking(max_lag=0, **more):
    """Ticks fall at 10 s, 20 s and so on, and each `hold` ends a second after one."""
    return Bench.of(level_model(period=10, **more), max_lag=max_lag).wait(1)


def test_nothing_is_settled_before_the_first_commit():
    bench = Bench.of(level_model(stays={"off": 5, "on": 5}), max_lag=9).send(5)
    assert bench.states("out/current") == ["off"]
    assert latest(bench) == (None, None, None)


def test_a_state_that_settles_is_shown_at_once_with_the_time_of_its_first_step():
    bench = Bench.of(level_model(), max_lag=9).send(0).wait(1).send(5.3)
    assert (bench.states("out/current")[-1], *latest(bench)) == ("on", "off", 0, None)
    assert latest(bench.wait(1).send(10)) == ("on", 1, None)


def test_the_expected_end_is_the_median_of_the_stays_not_yet_outlasted():
    bench = hold(ticking(stays={"on": [100, 30, 60]}), 0, 2)
    assert latest(bench) == ("off", 10, None)
    found = [latest(hold(bench, 10, 1).stop().start()) for _ in range(11)]
    ends = [30 + 60] * 3 + [30 + 80] * 3 + [30 + 100] * 4 + [None]
    assert found == [("on", 30, end) for end in ends]


def test_a_stay_by_hand_gives_an_expected_end():
    assert latest(hold(ticking(stays={"on": "20min"}), 10, 3)) == ("on", 10, 1210)


def test_a_new_sequence_expects_nothing_of_the_old_ones_state():
    bench = hold(ticking(max_lag=9, gap=30, stays={"on": "1h"}), 10, 2).wait(100)
    assert (bench.states("out/current")[-1], *latest(bench)) == (None, None, None, None)
    assert latest(hold(bench, 5, 1)) == (None, None, None)
    assert latest(hold(bench, 10, 1)) == ("on", 130, 3730)


def test_with_no_period_the_pace_of_the_readings_turns_steps_into_time():
    bench = Bench.of(level_model(stays={"on": 10})).send(10)
    assert latest(bench) == ("on", 0, None)
    assert latest(bench.wait(6).send(10).wait(8).send(10)) == ("on", 0, 70)


@pytest.mark.parametrize(
    "times",
    [(NOW, NOW), (NOW, 0), (0, NOW), ("9999-12-01T00:00:00Z", "9999-12-02T00:00:00Z")],
    ids=["stopped", "backwards", "a leap", "the end of the calendar"],
)
def test_senseless_times_in_a_replay_give_no_expected_end(times):
    bench = Bench.of(level_model(stays={"on": 1000}), time="t")
    for time in times:
        bench.wait(6).send({"t": time, "power": 10}, replay_speed=100)
    assert [message["expected_end"] for message in bench.on("out/current")] == [None, None]


def test_a_device_that_has_never_had_a_value_is_in_no_state():
    bench = Bench.of(level_model(), max_lag=0).send("unavailable").wait(6).send("unavailable")
    assert (bench.states("out/current"), latest(bench)[0]) == ([None, None], None)
    assert latest(bench.send(0))[0] == "off"


@pytest.mark.parametrize("period", [None, 10])
@pytest.mark.parametrize("word", [b"Offline", {"state": "offline"}, b"false"])
def test_a_device_that_goes_offline_is_in_no_state_until_it_reports_again(period, word):
    bench = hold(Bench.of(level_model(period=period), availability="lwt").wait(1), 10, 3)
    assert latest(bench.send(b"Online", "lwt"))[0] == "on"
    assert latest(bench.send(word, "lwt"))[0] is None
    steps = len(bench.on())
    assert len(bench.wait(40).send(word, "lwt").on()) == steps
    assert latest(hold(bench, 0, 2))[0] == "off"
    assert bench.on()[steps]["restart"]


def test_an_offline_that_was_missed_is_found_by_its_retained_copy():
    bench = Bench.of(level_model(), availability="lwt").send(10).stop()
    assert latest(bench.wait(5).send(b"offline", "lwt", retain=True, qos=0).start())[0] is None


def test_a_model_that_was_fitted_again_takes_over_a_held_value():
    bench = ticking(gap=600).send(10).wait(30)
    bench.edit(level_model(means=(0, 9), period=10, gap=600), max_lag=0).wait(30)
    assert set(bench.states("out/current")) == {"on"}
    assert (len(bench.on()), sum("restart" in state for state in bench.on())) == (6, 1)


def test_it_takes_over_a_classifiers_windows_too():
    old, new = (classified_level_model(start=start) for start in ((0.5, 0.5), (0.4, 0.6)))
    kept, moved = Bench.of(old), Bench.of(old)
    for bench in (kept, moved):
        for power in (0, 3, 1, 4):
            bench.send(power)
    benches = kept, moved.edit(new)
    streams = (Stream.load(b.fleet.plans["d"], "d", b.stored["d", "d"]) for b in benches)
    before, after = (stream.decoder._remembering.memory for stream in streams)
    assert before.any() and (before == after).all()
