"""Running statistics of a stream's signals, which are a classifier's inputs.

A signal is a feature's number, or 1 where it shows one symbol and 0 where it shows another. Its
inputs are its value, its change, and the steps since it last changed; and for each window, an
exponential mean and deviation, and the value's distance from that mean, from a decaying minimum
and from a decaying maximum. Until a window is full, its mean and deviation are those of all so far.

A gated signal sees only the values above its level. Through a quiet, its inputs stay as they were
at the last of those, and count the quiet's steps. A quiet longer than its pause makes it forget.
"""

from math import inf, isnan, nan, sqrt

from streamhmm.kernels.compiling import inline, kernel
from streamhmm.kernels.packing import Flags, Floats, Integers, Pointer, Singles, ahead, pointer

# A row of `signals`: the feature's column, and the symbol's position or -1 for a number.
COLUMN, SYMBOL = range(2)
LEVEL, PAUSE = range(2)  # a row of `gates`. The level is -inf for a signal with no gate
# A row of `memory`: these, and then those of each window. All zeros is a fresh start.
AGE, MISSED, LAST, CHANGE, UNCHANGED, SIGNAL_SLOTS = range(6)
MEAN, VARIANCE, LOW, HIGH, WINDOW_SLOTS = range(5)
SIGNAL_INPUTS, WINDOW_INPUTS = 3, 5

_BRIDGED = 16  # a signal keeps its value through this many missing ones, and then forgets
_LARGEST = 1e18  # so that each input fits in a float32
_LONGEST = 1e6


@inline
def _update(kept: Pointer, value: float, windows: Floats) -> None:
    if kept[AGE] == 0:
        kept[LAST], kept[UNCHANGED] = value, -1
    kept[AGE] = min(kept[AGE] + 1, _LONGEST)
    kept[UNCHANGED] = min(kept[UNCHANGED] + 1, _LONGEST) if value == kept[LAST] else 0
    kept[CHANGE] = value - kept[LAST]
    kept[LAST] = value
    for w in range(len(windows)):
        own = ahead(kept, SIGNAL_SLOTS + w * WINDOW_SLOTS)
        if kept[AGE] == 1:
            own[MEAN], own[VARIANCE], own[LOW], own[HIGH] = value, 0, value, value
        rate, distance = 1 / min(kept[AGE], windows[w]), value - own[MEAN]
        own[MEAN] += rate * distance
        own[VARIANCE] = (1 - rate) * (own[VARIANCE] + rate * distance * distance)
        own[LOW] = min(value, own[LOW] + (value - own[LOW]) / windows[w])
        own[HIGH] = max(value, own[HIGH] + (value - own[HIGH]) / windows[w])
        # What decays towards zero would spend hours as slow, subnormal numbers.
        for slot in range(WINDOW_SLOTS):
            own[slot] = own[slot] if abs(own[slot]) > 1e-100 else 0


@inline
def _write(kept: Pointer, steps: float, windows: int, out: Pointer) -> None:
    value = kept[LAST]
    out[0], out[1], out[2] = value, kept[CHANGE], steps
    for w in range(windows):
        own = ahead(kept, SIGNAL_SLOTS + w * WINDOW_SLOTS)
        inputs = ahead(out, SIGNAL_INPUTS + w * WINDOW_INPUTS)
        inputs[0], inputs[1], inputs[2] = own[MEAN], sqrt(own[VARIANCE]), value - own[MEAN]
        inputs[3], inputs[4] = value - own[LOW], own[HIGH] - value


@kernel
def summarise(
    signals: Integers,
    gates: Floats,
    windows: Floats,
    memory: Floats,
    x: Floats,
    begins: Flags,
    inputs: Singles,
    silent: Flags,
) -> None:
    """From x[step, feature] to inputs[step, input]. `silent` is set where no signal has a value."""
    each = SIGNAL_INPUTS + WINDOW_INPUTS * len(windows)
    for t in range(len(x)):
        silent[t] = True
        for s in range(len(signals)):
            kept = ahead(pointer(memory), s * memory.shape[1])
            out = ahead(pointer(inputs), t * inputs.shape[1] + s * each)
            value = x[t, signals[s, COLUMN]]
            if begins[t]:
                kept[AGE] = 0
            if not isnan(value):
                silent[t] = False
                if signals[s, SYMBOL] >= 0:
                    value = 1.0 if value == signals[s, SYMBOL] else 0.0
            is_gated = gates[s, LEVEL] > -inf
            if value > gates[s, LEVEL]:
                kept[MISSED] = 0
                _update(kept, max(-_LARGEST, min(value, _LARGEST)), windows)
            else:
                kept[MISSED] = min(kept[MISSED] + 1, _LONGEST)
                if kept[MISSED] > (gates[s, PAUSE] if is_gated else _BRIDGED):
                    kept[AGE] = 0
                elif kept[AGE] > 0 and not is_gated:
                    _update(kept, kept[LAST], windows)
            if kept[AGE] > 0:
                _write(kept, kept[MISSED] if is_gated else kept[UNCHANGED], len(windows), out)
            else:
                for n in range(each):
                    out[n] = nan
