"""Bad clocks and good ones, where a device sends its readings in batches."""

import random

import pytest

from streamhmm.readings.timeline import Timeline
from tests.support import batch_simulation
from tests.support.fleets import NOW, Bench
from tests.support.models import level_model
from tests.support.plugs import PLUG, SHARP, marked, report, stays


def send_batches(every, length, error_at, order=list, gap=900):
    """For 22 minutes, with the plug on for the first 60 seconds of every 120."""
    bench = Bench.of(level_model(period=5, gap=gap, **SHARP), time="t")
    for start in range(0, 1320, length):
        bench.wait(length)
        for time in order(range(start + every, start + length + 1, every)):
            bench.send({"t": NOW + time + error_at(time), "power": 10 * (time % 120 < 60)})
    return bench


def pausing(start, end):
    return lambda times: [time for time in times if not start < time <= end]


def false_ticks(bench, since):
    def truths(time):
        return {"on" if (time + step) % 120 < 60 else "off" for step in (-5, 0, 5)}

    believed = [(time, state) for time, state, estimated in bench.ticks() if not estimated]
    return [time for time, state in believed if time > since and state not in truths(time)]


@pytest.mark.parametrize(("every", "error"), [(1, -14), (1, -14.3), (5, -26), (5, -18), (30, -47)])
def test_a_clock_that_is_put_back_inside_a_batch_does_not_pass_for_disorder(every, error):
    bench = send_batches(every, 120, lambda time: error * (time > 530))
    assert false_ticks(bench, since=240) == []
    assert ["was put back" in problem.cause for problem in bench.problems] == [True]


@pytest.mark.parametrize("error", [0, -20.3, -45.3])
def test_nor_does_one_that_is_put_back_while_its_device_sends_nothing(error):
    bench = send_batches(2, 30, lambda time: error * (time > 500), pausing(480, 600))
    assert false_ticks(bench, since=600) == []
    assert len(bench.problems) == bool(error)
    assert bool(marked(bench)) == bool(error)


@pytest.mark.parametrize(("every", "length"), [(2, 30), (5, 60), (5, 120)])
@pytest.mark.parametrize("seed", [0, 11, 14, 20, 31])
def test_nor_one_that_is_put_back_in_a_pause_of_any_length_and_place(every, length, seed):
    chance = random.Random(seed)
    start = chance.uniform(300, 500)
    end = start + chance.uniform(100, 250)
    back = chance.uniform(every + 13, 70 if seed < 20 else 250)

    bench = send_batches(every, length, lambda time: -back * (time > start), pausing(start, end))
    assert false_ticks(bench, since=end) == []
    assert len(bench.problems) == 1


def test_a_sensor_that_pauses_before_its_batches_end_has_a_good_clock():
    def with_pauses(times):
        return [time for time in times if not (300 < time <= 480 and time % 60 not in range(1, 31))]

    bench = send_batches(5, 60, lambda _: 0, with_pauses)
    assert (bench.problems, [time for time in marked(bench) if time > 120]) == ([], [])


@pytest.mark.parametrize("delay", [12, 40])
def test_so_has_one_that_is_always_delayed_and_now_and_then_drops_out(delay):
    bench = Bench.of(PLUG, time="t")
    for _ in range(3):
        report(bench, 100, 0, error=-delay).wait(4)
    assert (bench.problems, marked(bench)) == ([], [])


def test_what_it_sends_under_times_that_it_has_used_is_not_flattened():
    bench = send_batches(1, 120, lambda time: -50.3 * (time > 520))
    assert all(abs(length - 12) <= 1 for _, length in stays(bench)[4:-1])


def swapped(times):
    return [time for pair in zip(times[1::2], times[::2], strict=True) for time in pair]


def shuffled(times):
    return random.Random(times[0]).sample(times, len(times))


@pytest.mark.parametrize("order", [swapped, shuffled, reversed])
@pytest.mark.parametrize("every", [1, 5, 15])
def test_disorder_inside_a_batch_is_no_fault_of_the_clock(every, order):
    bench = send_batches(every, 60, lambda _: 0, order)
    assert bench.problems == []
    assert {length for _, length in stays(bench)[4:-1]} == {12}


def test_a_reading_that_is_lost_before_a_pause_hides_no_step_back():
    def with_losses(times):
        return [time for time in times if time != 476 and not 478 < time <= 600]

    bench = send_batches(2, 30, lambda time: -45 * (time > 500), with_losses)
    assert false_ticks(bench, since=600) == []


def test_a_clock_that_is_put_right_does_not_vouch_for_what_it_said_before():
    bench = send_batches(2, 120, lambda time: -40 * (500 < time < 700), pausing(480, 600))
    assert false_ticks(bench, since=600) == []
    assert [time for time in marked(bench) if time > 900] == []


@pytest.mark.parametrize("begins", [0, 490, 545])
@pytest.mark.parametrize("length", [60, 120])
def test_a_clock_that_is_ahead_by_less_than_a_batch_is_reported_and_marked(begins, length):
    bench = send_batches(2, length, lambda time: 30 * (begins < time < 800))
    assert false_ticks(bench, since=begins + 30 if begins else 2 * length) == []
    assert ["is ahead" in problem.cause for problem in bench.problems] == [True]
    assert [time for time in marked(bench) if time > 1100] == []


def test_a_clock_that_was_a_little_fast_and_is_put_right_is_believed():
    def with_a_hole(times):
        return [time for time in times if not (480 < time <= 600 or time % 30 in (26, 28, 0))]

    def order(times):
        return with_a_hole(times) if times[0] > 480 else list(times)

    bench = send_batches(2, 30, lambda time: 9 * (time < 500), order)
    assert (bench.problems, marked(bench)) == ([], [])


@pytest.mark.parametrize("speed", [1.5, 2, 4])
@pytest.mark.parametrize("every", [1, 5])
def test_a_queue_that_drains_slowly_is_no_clock_that_was_put_back(every, speed):
    bench = Bench.of(level_model(period=5, gap=900, **SHARP), time="t")
    for time in range(every, 600, every):
        is_held_up = time > 200
        bench.wait(max(time, is_held_up * (240 + (time - 200) / speed)) - bench.clock)
        bench.send({"t": NOW + time, "power": 10 * (time % 120 < 60)})
    assert (bench.problems, false_ticks(bench, since=240)) == ([], [])


def test_a_fresh_reading_vouches_for_a_field_that_it_does_not_carry():
    door = level_model().emissions[0].model_dump() | {"features": ["door"]}
    emissions = [*level_model().emissions, door]
    bench = Bench.of(level_model(emissions=emissions, period=5, gap=900), time="t")
    for start in range(0, 900, 60):
        bench.wait(60)
        for time in range(start + 2, start + 61, 2):
            if not 300 < time <= 420:
                bench.send({"t": NOW + time} | {"door" if time == 424 else "power": 0})
    assert marked(bench) == []


def test_a_long_backlog_does_not_pile_up_while_its_clock_is_under_suspicion(monkeypatch):
    bench = report(Bench.of(PLUG, time="t"), 20, 0, error=0).stop().wait(30)
    waiting, offer = [], Timeline.offer
    monkeypatch.setattr(
        Timeline, "offer", lambda t, *given: waiting.append(len(t.at.waiting)) or offer(t, *given)
    )
    report(bench, 5000, 10, error=0).start()
    assert max(waiting) < 1100
    assert stays(bench)[-1] == ("on", pytest.approx(5000, abs=3))


@pytest.mark.parametrize(
    ("every", "pauses", "wrong", "error"),
    [
        (2, [(319, 417), (614, 787), (834, 1056)], (0, 0), 0),
        (5, [(839, 1018)], (844, 1071), -31),
        (5, [(677, 907)], (757, 1026), -78),
    ],
)
def test_long_pauses_between_batches_leave_no_false_state(every, pauses, wrong, error):
    def with_pauses(times):
        times = [time - every + 1 for time in times]
        return [time for time in times if not any(a < time <= b for a, b in pauses)]

    bench = send_batches(every, 60, lambda time: error * (wrong[0] < time < wrong[1]), with_pauses)
    assert false_ticks(bench, since=pauses[-1][1] + 10) == []


def test_a_pause_as_long_as_the_step_back_does_not_hide_it():
    bench = send_batches(2, 120, lambda time: -44 * (time > 500), pausing(480, 524))
    assert false_ticks(bench, since=524) == []


def test_a_sensor_that_takes_to_pausing_before_each_batch_is_not_marked():
    bench = send_batches(2, 60, lambda _: 0, lambda times: times[: 30 if times[0] < 300 else 15])
    assert (bench.problems, marked(bench)) == ([], [])


def test_a_clock_that_seems_put_right_is_not_believed_until_a_batch_ends_fresh():
    def with_pauses(times):
        return [time - 1 for time in times if not (480 < time <= 510 or 518 < time <= 680)]

    bench = send_batches(2, 120, lambda time: 3 - 63 * (time > 485), with_pauses)
    assert false_ticks(bench, since=600) == []


def send_through_a_gateway(times, length, delay_of=lambda _: 0, fields=("power",)):
    """Each field has a topic of its own, and a right clock."""
    (power,) = level_model().emissions
    emissions = [power.model_dump() | {"features": [field]} for field in fields]
    bench = Bench.of(level_model(emissions=emissions, period=5, gap=900), time="t", input="in/#")
    for time in times:
        batch = time // length + 1
        bench.wait(max(0, batch * length + delay_of(batch) - bench.clock))
        for field in fields:
            bench.send({"t": NOW + time, field: 0}, topic=f"in/{field}")
    return bench


def test_one_topics_batch_waits_for_anothers_to_end():
    bench = send_through_a_gateway(range(1, 900, 5), 60, fields=("power", "door"))
    assert (len(bench.on()) > 150, marked(bench)) == (True, [])


@pytest.mark.parametrize(
    "delay_of", [lambda batch: 15 * (8 < batch < 12), lambda batch: min(20, batch / 2)]
)
def test_a_gateway_that_is_slow_for_a_while_or_by_degrees_is_no_bad_clock(delay_of):
    bench = send_through_a_gateway(range(1, 1800, 2), 30, delay_of)
    assert (bench.problems, [time for time in marked(bench) if time > 450]) == ([], [])


def test_the_value_that_a_batch_ends_on_is_no_guess_once_it_has_arrived():
    bench = send_through_a_gateway(range(1, 385, 5), 60).wait(600)
    assert bench.ticks()[-1][0] > 800
    assert [time for time in marked(bench) if time > 420] == []


def test_a_batch_of_many_readings_waits_for_its_end():
    bench = send_through_a_gateway([n / 10 for n in range(1, 3600)], 120)
    assert [time for time in marked(bench) if time > 120] == []


def test_batches_are_waited_for_even_if_they_are_longer_than_the_gap():
    bench = send_batches(5, 120, lambda _: 0, lambda times: [time - 4 for time in times], gap=60)
    assert false_ticks(bench, since=240) == []


def test_a_clock_that_is_put_right_inside_a_batch_does_not_vouch_for_its_start():
    bench = send_batches(5, 120, lambda time: -30 * (500 < time < 700), pausing(480, 630))
    assert false_ticks(bench, since=600) == []


def test_one_reading_out_of_order_does_not_stop_later_batches_from_being_checked():
    def with_pauses(times):
        return [time for time in times if not (547 < time < 599 or 600 < time <= 745)]

    bench = send_batches(1, 60, lambda time: -33 * (time > 599), with_pauses)
    assert false_ticks(bench, since=700) == []


HARD_SEEDS = "1774 4502 5204 5261 5426 5516 7012 7057 7238 9112 10513 11100 13800 16911 31409"


@pytest.mark.parametrize("seed", [0, 1, *map(int, HARD_SEEDS.split())])
def test_no_mix_of_pauses_losses_and_a_bad_clock_leaves_a_false_state(seed):
    device = batch_simulation.draw(seed, has_bad_clock=True)
    assert batch_simulation.false_ticks(device, batch_simulation.play(device)) == []


def test_a_sensor_that_takes_to_pausing_after_each_batch_is_believed_again():
    bench = send_batches(2, 60, lambda _: 0, lambda times: times[0 if times[0] < 300 else 15 :])
    assert (bench.problems, [time for time in marked(bench) if time > 600]) == ([], [])


def test_batches_that_come_newest_first_leave_no_doubt_behind():
    bench = send_batches(5, 60, lambda _: 0, reversed).wait(600)
    assert [time for time in marked(bench) if time > 120] == []


def test_one_lost_reading_of_a_slow_sensor_is_no_pause():
    bench = send_batches(20, 80, lambda _: 0, pausing(480, 500))
    assert [time for time in marked(bench) if time > 240] == []


def test_the_doubt_that_a_straggler_casts_on_a_rare_field_ends_with_the_proof():
    door = level_model().emissions[0].model_dump() | {"features": ["door"]}
    emissions = [*level_model().emissions, door]
    bench = Bench.of(level_model(emissions=emissions, period=5, gap=3600), time="t")
    for end in [*range(60, 361, 60), *range(660, 1500, 60)]:
        bench.wait(end - bench.clock)
        for time in range(end - 55, end + 1, 5):
            bench.send({"t": NOW + time, "power": 0} | ({"door": 0} if time == 5 else {}))
        if end == 360:
            bench.send({"t": NOW + 343, "door": 10})
    assert bench.ticks()[-1][0] > 1200
    assert [time for time in marked(bench) if time > 720] == []


def test_one_reading_that_is_overtaken_is_no_clock_that_was_put_back():
    bench = Bench.of(level_model(period=5, gap=900), time="t")
    arrivals = [(time + (21 if time == 75 else 0.1), time) for time in range(0, 900, 15)]
    for arrival, time in sorted(arrivals):
        bench.wait(arrival - bench.clock).send({"t": NOW + time, "power": 0})
    assert [time for time in marked(bench) if time > 180] == []
