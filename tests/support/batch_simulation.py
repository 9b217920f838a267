"""A device that sends in batches, loses readings and pauses, with a good clock or a bad one.

python -m tests.support.batch_simulation [FROM] TO
"""

import random
import sys
from bisect import bisect_right
from dataclasses import dataclass
from math import inf

from tests.support.fleets import NOW, Bench
from tests.support.models import level_model
from tests.support.plugs import SHARP


@dataclass
class Device:
    times: list  # at which it really took its readings
    batch: int  # seconds
    skew: int  # a harmless error that its clock always has
    error: float  # a further one, between the next two times
    wrong_from: float
    wrong_until: float

    def stamp(self, time):
        return time + self.skew + self.error * (self.wrong_from < time < self.wrong_until)

    def held(self, time):
        return state_at(self.times[max(0, bisect_right(self.times, time) - 1)])


def state_at(time):
    return "on" if time % 120 < 60 else "off"


def draw(seed, has_bad_clock):
    chance = random.Random(seed)
    every = chance.choice([1, 2, 5])
    batch = chance.choice([13, 30, 60, 120])
    loss = chance.choice([0, 0, 0.03, 0.1])
    pauses = []
    for _ in range(chance.choice([0, 1, 1, 2, 4])):
        start = chance.uniform(300, 900)
        pauses.append((start, start + chance.uniform(20, 200)))
    wrong_from = chance.choice([pauses[0][0] + 5 if pauses else 400, chance.uniform(300, 900)])
    wrong_until = chance.choice([inf, wrong_from + chance.uniform(100, 400)])
    error = chance.choice([-1, -1, 1]) * chance.uniform(2 * every + 14, 100) if has_bad_clock else 0
    skew = chance.choice([0, 0, -3, 3])
    kept = [time for time in range(1, 1600, every) if chance.random() >= loss]
    times = [time for time in kept if not any(start < time <= end for start, end in pauses)]
    return Device(times, batch, skew, error, wrong_from, wrong_until)


def play(device):
    bench = Bench.of(level_model(period=5, gap=900, **SHARP), time="t")
    for time in device.times:
        arrival = time + -time % device.batch + 0.05
        bench.wait(arrival - bench.clock)
        bench.send({"t": NOW + device.stamp(time), "power": 10 * (state_at(time) == "on")})
    return bench


def false_ticks(device, bench):
    """Those without the mark that are neither true, nor what the device last said."""

    def is_right(time, state):
        held = {device.held(time - device.skew + step) for step in (-10, -5, 0, 5)}
        return state == state_at(time) or state in held

    first_batches = 2 * device.batch + 20
    believed = [(time, state) for time, state, estimated in bench.ticks() if not estimated]
    return [time for time, state in believed if time > first_batches and not is_right(time, state)]


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    failed = 0
    for has_bad_clock, clock in ((False, "good"), (True, "bad")):
        marked = ticks = 0
        for seed in seeds:
            device = draw(seed, has_bad_clock)
            bench = play(device)
            marks = [mark for time, _, mark in bench.ticks() if time > 2 * device.batch]
            marked, ticks = marked + sum(marks), ticks + len(marks)
            if found := false_ticks(device, bench):
                failed += 1
                print(f"seed {seed}, {clock} clock: false at {found}", flush=True)
        print(f"{clock} clocks: {marked / ticks:.1%} of ticks are estimated")
    print(f"{2 * len(seeds) - failed} of {2 * len(seeds)} runs are right")
    sys.exit(bool(failed))
