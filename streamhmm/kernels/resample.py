"""The time grid: readings at any times in, one step a period out. Times are microseconds.

Tick k falls at k × period. It takes each feature's latest value from at or before that time,
unless the value is older than the feature's limit. But a symbol that came and went since the tick
before, a pulse, is shown in its place. A sequence begins at the first tick that a reading reaches,
and ends at the first tick that is more than the gap after every reading.
"""

from math import inf, isnan, nan

from streamhmm.kernels.compiling import inline, kernel
from streamhmm.kernels.packing import Flags, Floats, Integers

ABSENT = inf  # the reading says nothing of this feature, whereas NaN says that it has no value
NEVER = -(1 << 62)
FOR_EVER = 1 << 61

# `rules`: PERIOD, GAP, then for each feature its limit and whether it can pulse.
PERIOD, GAP, FEATURE_RULES = range(3)
# `clock`: these, then each held value's time.
NEXT_TICK, LAST_READING, RUNNING, BEGINS, TIMES = range(5)
# Rows of `held`: the latest value, a pulse that waits to be shown, and the last value shown.
LATEST, PULSE, SHOWN = range(3)


@inline
def _hold(held: Floats, d: int, value: float, can_pulse: bool) -> None:
    going = held[LATEST, d]
    if can_pulse and isnan(held[PULSE, d]) and going != value and going != held[SHOWN, d]:
        held[PULSE, d] = going
    held[LATEST, d] = value


@inline
def _show(held: Floats, d: int) -> float:
    latest, pulse = held[LATEST, d], held[PULSE, d]
    # A pulse hides the latest value. If no tick has shown that one, it may be the next pulse.
    if isnan(pulse) or latest != held[SHOWN, d]:
        held[SHOWN, d] = latest if isnan(pulse) else pulse
    held[PULSE, d] = nan
    return latest if isnan(pulse) else pulse  # type: ignore[no-any-return]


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
    period, features, made = rules[PERIOD], held.shape[1], 0
    for n in range(len(times) + 1):
        now = times[n] if n < len(times) else until
        while clock[RUNNING] and clock[NEXT_TICK] < now:
            if clock[NEXT_TICK] - clock[LAST_READING] > rules[GAP]:
                clock[RUNNING] = 0
                break
            if made == len(steps):
                return n, made
            for d in range(features):
                value, age = _show(held, d), clock[NEXT_TICK] - clock[TIMES + d]
                steps[made, d] = value if age <= rules[FEATURE_RULES + 2 * d] else nan
            step_times[made], begins[made] = clock[NEXT_TICK], clock[BEGINS]
            clock[NEXT_TICK] += period
            clock[BEGINS] = 0
            made += 1
        if n < len(times):
            if not clock[RUNNING]:
                clock[RUNNING] = clock[BEGINS] = 1
                clock[NEXT_TICK], clock[LAST_READING] = -(-now // period) * period, now
            clock[LAST_READING] = max(clock[LAST_READING], now)
            for d in range(features):
                if readings[n, d] != ABSENT:
                    _hold(held, d, readings[n, d], rules[FEATURE_RULES + 2 * d + 1] != 0)
                    clock[TIMES + d] = now
    return len(times), made
