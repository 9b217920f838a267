"""A device goes through known phases, and its readings meet outages, bad clocks and retries.

    python -m tests.support.simulation 5000

tries that many seeds, and prints those on which the published states are wrong.
"""

import random
import sys
from bisect import bisect_right
from dataclasses import dataclass
from itertools import groupby

from streamhmm import Model
from tests.support.fleets import NOW, Bench

PERIOD, GAP, LENGTH = 5, 600, 2400
TRANSIT = 0.05  # seconds from a device to the broker
LEVELS = {"idle": 0, "washing": 100, "heating": 2000}
MODEL = Model(
    states=list(LEVELS),
    start=[1 / 3] * 3,
    transitions=[[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]],
    period=PERIOD,
    gap=GAP,
    emissions=[
        {
            "kind": "gaussian",
            "features": ["power"],
            "means": [[level] for level in LEVELS.values()],
            "variances": [[25]] * 3,
        }
    ],
)
CLOCK_FAULTS = ["put back", "put forward", "1970", "stuck", "hours ahead", "hours behind", "nudged"]


@dataclass
class Scenario:
    phases: list  # (start, state)
    interval: float | None  # between reports; None if it reports on change
    timed: bool
    batch: float | None  # between batches
    counted: int | None  # where its count wraps round
    fault: tuple | None  # (kind, start, end)
    outages: list  # (start, end, whether the broker keeps a backlog)
    host_fault: tuple | None  # (start, seconds, error)

    def truth(self, time):
        return self.phases[max(0, bisect_right([start for start, _ in self.phases], time) - 1)][1]


def draw(chance):
    phases, start, state = [], 0.0, None
    while start < LENGTH:
        state = chance.choice([other for other in LEVELS if other != state])
        phases.append((start, state))
        start += chance.uniform(40, 300)
    timed = chance.random() < 0.7
    interval = chance.choice([1, 2, 5, None])
    batch = chance.choice([None, None, 13, 31]) if timed and interval else None
    fault = None
    if timed and chance.random() < 0.7:
        # A clock that sticks gives no times, and so its batches cannot be spread.
        kind = chance.choice([kind for kind in CLOCK_FAULTS if not (batch and kind == "stuck")])
        begins = 0 if kind.startswith("hours") else chance.choice([0, chance.uniform(200, 1500)])
        fault = kind, begins, chance.choice([2 * LENGTH, begins + chance.uniform(200, 800)])
    outages, start = [], 0
    while (start := start + chance.uniform(150, 1500)) < LENGTH - 300:
        end = min(start + chance.choice([3, 15, 60, 200, 800]), LENGTH - 100)
        outages.append((start, end, chance.random() < 0.7))
        start = end
    host_fault = None
    if chance.random() < 0.3:
        host_fault = chance.uniform(100, LENGTH - 100), 4, chance.choice([86400, -86400, 900])
        if any(start - 40 < host_fault[0] < end + 40 for start, end, _ in outages):
            host_fault = None  # a service that starts under a wrong clock cannot know it
    counted = chance.choice([None, 16, 1 << 16])
    return Scenario(phases, interval, timed, batch, counted, fault, outages, host_fault)


def stamp(scenario, time):
    """What the device's clock says."""
    kind, begins, ends = scenario.fault or (None, 0, 0)
    if not begins <= time < ends:
        return NOW + time
    errors = {
        "nudged": -150 if int(begins) % 3 != 1 else -20 - begins % 40,
        "put back": -900,
        "put forward": 7200,
        "hours ahead": 3600,
        "hours behind": -5 * 3600,
    }
    if kind == "1970":
        return 3 + time - begins
    return NOW + begins if kind == "stuck" else NOW + time + errors[kind]


def messages(scenario, chance):
    """(arrival, payload), in order."""
    if scenario.interval:
        times = [0.4 + n * scenario.interval for n in range(int(LENGTH / scenario.interval))]
    else:
        times = [start for start, _ in scenario.phases]
    sent = []
    for number, time in enumerate(times):
        payload = {"power": LEVELS[scenario.truth(time)]}
        if scenario.timed:
            payload["t"] = round(stamp(scenario, time), 3)
        if scenario.counted:
            payload["n"] = (100 + number) % scenario.counted
        arrival = time + (-time % scenario.batch if scenario.batch else 0) + TRANSIT
        sent.append((arrival, payload))
        if scenario.counted and chance.random() < 0.02:
            again = 3 if scenario.counted > 16 and scenario.interval else 1
            sent += [(arrival, payload) for _, payload in sent[-again:]]
    return sent


def play(scenario, chance):
    settings = {"time": "t"} if scenario.timed else {}
    settings |= {"sequence": "n"} if scenario.counted else {}
    bench = Bench.of(MODEL, **settings)
    events = [
        (time, lambda p=payload: bench.send(p)) for time, payload in messages(scenario, chance)
    ]
    for start, end, kept in scenario.outages:
        events.append((start, bench.stop))
        events.append((end, lambda kept=kept: bench.start(lost_session=not kept)))
    if scenario.host_fault:
        start, seconds, error = scenario.host_fault
        events.append((start, lambda: setattr(bench, "wall_error", error)))
        events.append((start + seconds, lambda: setattr(bench, "wall_error", 0)))
    for time, happen in sorted(events, key=lambda event: event[0]):
        bench.wait(time - bench.clock)
        happen()
    return bench.wait(max(0, LENGTH - bench.clock))


def faults_in(scenario, bench):
    """How the published states differ from the truth, beyond what could not be known."""
    ticks = bench.ticks()
    first_late_batch = 2 * (scenario.batch or 0)
    for time, state, estimated in ticks:
        near = {scenario.truth(time + step) for step in (-PERIOD, 0, PERIOD)}
        is_true = -PERIOD <= time <= LENGTH + PERIOD and state in near
        if not (estimated or is_true or 0 <= time <= first_late_batch):
            yield f"{state} at {time} is false, and has no mark"
    if sum(problem.field == "t" for problem in bench.problems) > bool(scenario.fault):
        yield "a clock is reported more than once, or for no fault"
    stays = [(state, PERIOD * len(list(run))) for state, run in groupby(t[1] for t in ticks)]
    yield from _missing_phases(scenario, stays, first_late_batch)


def _missing_phases(scenario, stays, first_late_batch):
    """Each phase whose readings arrived must come out, in order and with about its length."""
    ends = [start for start, _ in scenario.phases[1:]]
    remaining = iter(stays)
    for (start, state), end in zip(scenario.phases, ends, strict=False):
        if end > LENGTH - 100 or start < first_late_batch:
            continue
        margin = PERIOD + (scenario.batch or 0)
        met = [o for o in scenario.outages if o[0] - margin < end and start < o[1] + margin]
        if any(not kept for _, _, kept in met) or _follows_a_loss(scenario, start):
            continue
        is_dated = scenario.timed and not (scenario.fault and met)
        has_length = not met or is_dated or scenario.interval
        slack = 2 * PERIOD + (scenario.interval or 0)
        if scenario.fault:  # where a clock jumps between batches, their delay is unknown
            slack += scenario.batch or 0
        if met and not is_dated:  # retries take their share of the outage
            slack += 0.1 * (end - start)
        if not any(
            found == state and (not has_length or abs(length - (end - start)) <= slack)
            for found, length in remaining
        ):
            yield f"{state} from {start:.0f} to {end:.0f} is missing, or has another length"
            return


def _follows_a_loss(scenario, start):
    """A sensor that reports on change may have lost the phase before, so that two become one."""
    before = max((begin for begin, _ in scenario.phases if begin < start), default=0)
    lost = ((begin, end) for begin, end, kept in scenario.outages if not kept)
    return not scenario.interval and any(begin < before + TRANSIT < end for begin, end in lost)


def check(seed):
    chance = random.Random(seed)
    scenario = draw(chance)
    return list(faults_in(scenario, play(scenario, chance)))


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    failed = 0
    for seed in seeds:
        if faults := check(seed):
            failed += 1
            print(f"seed {seed}: {faults[0]}, and {len(faults) - 1} more", flush=True)
    print(f"{len(seeds) - failed} of {len(seeds)} seeds are right")
    sys.exit(bool(failed))
