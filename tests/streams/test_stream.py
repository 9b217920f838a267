import json

import numpy as np
import pytest

from streamhmm.readings.times import read_time, zone_named
from tests.support.fleets import NOW, Bench, seconds_of
from tests.support.models import level_model

# "off" fits a missing value best, so "on" shows that a value of 10 was held.
TICKING = level_model(
    transitions=[[0.6, 0.4]] * 2, start=(0.6, 0.4), period=10, gap=100, stale_after={"power": 30}
)
LONG_AGO = 10**6


def timed(**settings):
    """A device whose readings come as a backlog does, long after their times."""
    bench = Bench.of(TICKING, time="t", **settings)
    bench.read = lambda t, power: bench.send({"t": NOW - LONG_AGO + t, "power": power})
    bench.ticks = lambda: [(seconds_of(m) + LONG_AGO, m["state"]) for m in bench.on()]
    return bench


def test_silence_ticks_holds_goes_stale_and_ends_the_sequence():
    bench = Bench.of(TICKING).wait(3).send(10).wait(6.9)
    assert bench.states() == []
    assert bench.wait(0.2).states() == ["on"]
    assert bench.on()[0]["time"] == "2026-03-01T09:30:10Z"
    assert bench.wait(1000).states() == ["on"] * 3 + ["off"] * 7
    assert bench.states("out/current")[-1] is None
    assert bench.fleet.due() is None
    assert bench.send(10).wait(10).on()[10].items() >= {"index": 10, "restart": True}.items()


def test_a_tick_waits_for_its_allowance_and_takes_the_latest_value():
    bench = timed()
    for t, power in ((4, 10), (11, 10), (9, 0), (12, 10)):
        assert bench.read(t, power).ticks() == []
    assert bench.read(12.1, 10).ticks() == [(10, "off")]


def test_no_value_clears_a_held_one():
    bench = timed()
    for t, power in ((10, 10), (15, None), (23, 10)):
        bench.read(t, power)
    assert bench.ticks() == [(10, "on"), (20, "off")]


def test_a_late_reading_is_counted_and_changes_no_closed_tick():
    bench = timed()
    for t, power in ((5, 0), (5, 10), (13, 10), (24, None), (19, 10), (6, 0)):
        bench.read(t, power)
    assert bench.out.outcomes == {"on_time": 4, "late": 2}
    assert bench.ticks() == [(10, "on"), (20, "on")]


def test_a_late_value_is_held_for_the_ticks_after_it():
    bench = timed()
    bench.read(5, 0).wait(20)
    bench.read(8, 10).wait(60)
    assert bench.ticks()[:3] == [(10, "off"), (20, "off"), (30, "on")]


def test_a_retained_message_seeds_an_empty_value_and_is_no_step():
    door = {
        "kind": "categorical",
        "features": ["door"],
        "symbols": ["shut"],
        "probabilities": [[1], [1]],
    }
    model = level_model(**TICKING.model_dump() | {"emissions": [*TICKING.emissions, door]})
    bench = (
        Bench.of(model, input="in/{feature}")
        .stop()
        .send(10, "in/power", retain=True, qos=0)
        .start()
    )
    assert bench.wait(11).states() == []
    assert bench.send(b"shut", "in/door").wait(10).states() == ["on"]


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffled_live_stream_commits_what_the_sorted_file_does(seed, tmp_path, cli):
    random = np.random.default_rng(seed)
    model = level_model(means=(0, 1), period=2, gap=20, stale_after={"power": 5})
    times = (
        NOW
        - LONG_AGO
        + np.cumsum(
            random.choice(
                [0.3, 1, 2, 7, 19.5, 22, 200], 300, p=[0.3, 0.3, 0.25, 0.05, 0.04, 0.03, 0.03]
            )
        )
    )
    rows = [
        {"t": round(t, 1), "power": None if random.random() < 0.1 else random.normal(0.5)}
        for t in times.tolist()
    ]
    model.save(tmp_path / "m.json")
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
    lines = cli(
        "decode", tmp_path / "m.json", tmp_path / "rows", "--format", "jsonl", "--max-lag", 4
    ).splitlines()
    bench = Bench.of(model, time="t", max_lag=4, allowance=3)
    for row in sorted(rows, key=lambda row: row["t"] + random.uniform(0, 3)):
        bench.send(row)
    expected = [json.loads(line) for line in lines][:-4]
    live = [
        {key: message[key] for key in want}
        for message, want in zip(bench.wait(99).on(), expected, strict=False)
    ]
    assert live == expected


def test_changes_say_how_long_the_last_state_lasted():
    bench = Bench.of(level_model(), publish="changes")
    for power in (0, 0, 0, 10, 10, 0):
        bench.send(power).wait(2)
    summary = [
        (m["index"], m["state"], m.get("previous"), m.get("previous_duration")) for m in bench.on()
    ]
    assert summary == [(0, "off", None, None), (3, "on", "off", 6), (5, "off", "on", 4)]


def test_current_is_sent_on_a_change_and_otherwise_every_few_seconds():
    bench = Bench.of(level_model())
    for power in [0] * 7 + [10]:
        bench.send(power).wait(1)
    assert [m["index"] for m in bench.on("out/current")] == [0, 5, 7]


def test_max_delay_commits_only_what_has_waited():
    bench = Bench.of(level_model(), max_lag=256, max_delay=10).send(5).wait(6).send(5).wait(3.9)
    assert bench.on() == []
    assert [(m["index"], m["reason"], m["lag"]) for m in bench.wait(0.2).on()] == [(0, "lag", 1)]
    assert len(bench.wait(6).on()) == 2


@pytest.mark.parametrize(
    ("numbers", "steps", "gaps"),
    [
        ([7, 8, 12], 3, 1),
        ([41, 42, 44, 43, 44, 45], 5, 1),
        ([*range(50), *range(50)], 100, 0),
    ],
)
def test_a_sequence_field_reports_gaps(numbers, steps, gaps):
    bench = Bench.of(level_model(), sequence="n")
    for number in numbers:
        bench.send({"n": number, "power": 0})
    assert (len(bench.on()), bench.out.refusals["gap"]) == (steps, gaps)


def test_a_count_that_restarts_early_is_known_by_its_new_values():
    bench = Bench.of(level_model(), sequence="n")
    for number, power in ((1, 0), (2, 0), (1, 10), (2, 0)):
        bench.send({"n": number, "power": power})
    assert bench.states() == ["off", "off", "on", "off"]


def test_names_stay_text_in_messages():
    states = ['a"%s{0}', "b\\"]
    bench = Bench.of(level_model(states=states), input="in/{id}", output="out/{id}").send(
        0, 'in/"}{ %d'
    )
    assert bench.on('out/"}{ %d')[0].items() >= {"stream": '"}{ %d', "state": states[0]}.items()
    assert list(bench.on('out/"}{ %d/current')[0]["probabilities"]) == states


@pytest.mark.parametrize("stray", [0, 5])
def test_one_time_a_little_ahead_neither_floods_nor_stalls(stray):
    bench = Bench.of(TICKING, time="t")
    for n in range(12):
        bench.send({"t": NOW + 10 * n + 80 * (n == stray), "power": 10}).wait(10)
    assert 9 <= len(bench.on()) <= 12
    assert set(bench.states()) == {"on"}
    assert bench.on()[-1]["time"] == "2026-03-01T09:31:50Z"


def test_the_repeated_hour_is_the_one_nearer_to_arrival():
    first = read_time("2026-10-25 02:30", oslo := zone_named("Europe/Oslo"))
    assert read_time("2026-10-25 02:30", oslo, near=first + 3601 * 10**6) == first + 3600 * 10**6


def test_a_count_that_restarts_far_back_is_no_message_out_of_order():
    bench = Bench.of(level_model(), sequence="n")
    for number in (500, 501, 7, 8, 12):
        bench.send({"n": number, "power": 0})
    assert [problem.cause[:7] for problem in bench.problems] == ["skips 3"]


def test_a_value_is_held_for_exactly_its_limit():
    bench = timed()
    bench.read(10, 10).wait(50)
    assert bench.ticks() == [(10, "on"), (20, "on"), (30, "on"), (40, "on"), (50, "off")]


def test_a_state_before_a_gap_lasted_only_until_its_last_step():
    bench = timed(publish="changes")
    for t in (10, 20, 2000, 2020):
        bench.read(t, 0)
    assert bench.on()[1].items() >= {"restart": True, "previous_duration": 110}.items()


def test_held_values_that_fit_no_state_together_still_make_a_tick():
    def switch(name, table):
        return {
            "kind": "categorical",
            "features": [name],
            "symbols": [0, 1],
            "probabilities": table,
        }

    emissions = [switch("a", [[1, 0], [0, 1]]), switch("b", [[1, 0], [0, 1]])]
    bench = Bench.of(level_model(emissions=emissions, period=10)).wait(1).send({"a": 0, "b": 1})
    assert (len(bench.wait(10).on()), bench.out.refusals) == (1, {"value": 1})
