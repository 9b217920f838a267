"""The time grid: readings at any times in, one step a period out. Times are microseconds.

Tick k falls at k × period. It takes each feature's latest value from at or before that time,
unless the value is older than the feature's limit. A sequence begins at the first tick that a
reading reaches, and ends at the first tick that is more than the gap after every reading.
"""

from math import inf, nan

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Flags, Floats, Integers

ABSENT = inf  # the reading says nothing of this feature, whereas NaN says that it has no value
NEVER = -(1 << 62)

# `rules`: PERIOD, GAP, then each feature's limit. `clock`: these, then each held value's time.
PERIOD, GAP, LIMITS = range(3)
NEXT_TICK, LAST_READING, RUNNING, BEGINS, TIMES = range(5)


@kernel
def tick(
    rules: Integers,
    clock: Integers,
    held: Floats,
    times: Integers,
    readings: Floats,
    until: int,
    step_times: Integers,
    steps: Floats,
    begins: Flags,
) -> tuple[int, int]:
    """Take readings in time order, closing the ticks before each, and then those before `until`.

    Returns how many readings were taken and steps made. Call again if `steps` came back full.
    """
    period, made = rules[PERIOD], 0
    for n in range(len(times) + 1):
        now = times[n] if n < len(times) else until
        while clock[RUNNING] and clock[NEXT_TICK] < now:
            if clock[NEXT_TICK] - clock[LAST_READING] > rules[GAP]:
                clock[RUNNING] = 0
                break
            if made == len(steps):
                return n, made
            for d in range(len(held)):
                age = clock[NEXT_TICK] - clock[TIMES + d]
                steps[made, d] = held[d] if 0 <= age <= rules[LIMITS + d] else nan
            step_times[made], begins[made] = clock[NEXT_TICK], clock[BEGINS]
            clock[NEXT_TICK] += period
            clock[BEGINS] = 0
            made += 1
        if n < len(times):
            if not clock[RUNNING]:
                clock[RUNNING] = clock[BEGINS] = 1
                clock[NEXT_TICK], clock[LAST_READING] = -(-now // period) * period, now
            clock[LAST_READING] = max(clock[LAST_READING], now)
            for d in range(len(held)):
                if readings[n, d] != ABSENT:
                    held[d], clock[TIMES + d] = readings[n, d], now
    return len(times), made
