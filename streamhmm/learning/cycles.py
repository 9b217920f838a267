"""A machine's cycles, found in hindsight: activity above a level, joined across pauses."""

from dataclasses import dataclass

import numpy as np

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.learning import metrics
from streamhmm.tables.survey import is_switch

STATES = ["idle", "running"]
IDLE, RUNNING = range(2)
_SHORTEST_PAUSE = 120  # seconds
_STANDBY_WATTS = 10
_QUICK_RESTART = 900  # seconds: people seldom start most of their cycles this soon after another
_SMALL = 0.25  # of a usual cycle's length: what is shorter is no cycle by itself
_TINY = 0.1  # of it: a quiet this short is a pause, and activity this short, alone, is a blip


@dataclass(frozen=True)
class Cycles:
    """Each cycle's first step and the step after its last, and what defined them."""

    level: float
    pause: int  # in steps: the longest quiet within a cycle
    starts: Integers
    ends: Integers


def find_cycles(
    values: Floats, begins: Flags, period: float, level: float | None, pause: float | None
) -> Cycles:
    if level is None:
        level = _level(values)
        _refuse_standby(values, level)
    if not (values > level).any():
        raise InputError(f"no reading is above {level:g}, so there is no cycle to learn from")
    sequences = np.cumsum(begins, dtype=np.int64)
    active = np.flatnonzero(values > level)
    steps = _pause(active, sequences, period) if pause is None else int(pause / period)
    starts, ends = _joined(active, sequences, steps)
    lengths = ends - starts
    peaks = np.fmax.reduceat(values, starts) - level
    # A display or an anti-crease tumble also draws power, but briefly or little.
    real = (lengths >= _TINY * _usual(lengths)) & (
        peaks >= 0.02 * np.average(peaks, weights=lengths)
    )
    return Cycles(level, steps, starts[real], ends[real])


def labels_for(cycles: Cycles, values: Floats, begins: Flags) -> Integers:
    labels = np.full(len(values), IDLE)
    longest = 0  # of the pauses within them
    for start, end in zip(cycles.starts, cycles.ends, strict=True):
        labels[start:end] = RUNNING
        active = np.flatnonzero(values[start:end] > cycles.level)
        longest = max(longest, int(np.diff(active).max(initial=1)) - 1)
    # Where the recording stops or starts during a short quiet, that may have been a pause.
    for start, end in zip(*metrics.stays(labels, begins), strict=True):
        at_edge = begins[start] or end == len(begins) or begins[end]
        if labels[start] == IDLE and at_edge and end - start <= longest:
            labels[start:end] = -1
    return labels


def folds_by_cycle(cycles: Cycles, labels: Integers, most: int) -> Integers:
    """Whole cycles are held out, each with half of the quiet on either side."""
    count = len(cycles.starts)
    if count < 2:
        return np.full(len(labels), -1)
    cuts = (cycles.ends[:-1] + cycles.starts[1:]) // 2
    nearest = np.searchsorted(cuts, np.arange(len(labels)), "right")
    return np.where(labels >= 0, nearest % min(count, most), -1)


def by_rule(values: Floats, begins: Flags, level: float, wait: int) -> Integers:
    """The plain rule: running from a reading above the level, until `wait` steps are below."""
    steps = np.arange(len(values))
    last_active = np.maximum.accumulate(np.where(values > level, steps, -1))
    began = np.maximum.accumulate(np.where(begins, steps, 0))
    return ((last_active >= began) & (steps - last_active <= wait)).astype(np.int64)


def _level(values: Floats) -> float:
    """Between the highest standby reading and the split of the readings' logarithms in two."""
    seen = values[~np.isnan(values)]
    base = min(0.0, float(seen.min()))
    floor = (np.quantile(seen, 0.9995) - base) / 2000 or (seen.max() - base) / 2000 or 1.0
    logs = np.sort(np.log(seen - base + floor))
    below = np.arange(1, len(logs))
    low_means = np.cumsum(logs)[:-1] / below
    high_means = (logs.sum() - np.cumsum(logs)[:-1]) / below[::-1]
    if not len(below) or logs[0] == logs[-1]:
        raise InputError("the readings never change, so there is no cycle to learn from")
    cut = int((below * below[::-1] * (high_means - low_means) ** 2).argmax())  # Otsu's method
    split = (low_means[cut] + high_means[cut]) / 2
    standby = np.quantile(logs[: cut + 1], 0.995)
    return float(f"{np.exp((standby + split) / 2) + base - floor:.2g}")


def _refuse_standby(values: Floats, level: float) -> None:
    """A machine that runs shows many watts, or in a larger unit, a wide range in fine steps."""
    distinct = np.unique(values[~np.isnan(values)])
    steps = (distinct[-1] - distinct[0]) / np.diff(distinct).min()
    is_wide = steps >= 50 and distinct[-1] >= 10 * level
    if distinct[-1] < _STANDBY_WATTS and not is_wide and not is_switch(distinct):
        raise InputError(
            f"the readings never pass {distinct[-1]:g}, which looks like standby alone; record a"
            f" whole cycle, or if the machine did run, give the level, such as {level:g}"
        )


def _pause(active: Integers, sequences: Integers, period: float) -> int:
    """Long enough to join each piece that is too short to be a cycle to the cycle beside it.

    Where most of the quiets are brief, those are pauses too, however long the pieces are.
    """
    pause = max(3, round(_SHORTEST_PAUSE / period))
    while True:
        starts, ends = _joined(active, sequences, pause)
        lengths = ends - starts
        usual = _usual(lengths)
        quiets = starts[1:] - ends[:-1]
        is_small = lengths < _SMALL * usual
        is_pause = (is_small[1:] != is_small[:-1]) & (quiets < usual / 2)
        is_brief = quiets <= min(usual / 2, _QUICK_RESTART / period)
        if 2 * is_brief.sum() > len(quiets) > 2:
            is_pause |= is_brief
        is_pause &= sequences[starts[1:]] == sequences[starts[:-1]]
        needed = max(int(quiets[is_pause].max(initial=0)), int(_TINY * usual))
        if needed <= pause:
            next_longer = quiets[quiets > pause].min(initial=2 * pause)
            return int(min(1.2 * pause, (pause + next_longer) / 2))
        pause = needed


def _joined(active: Integers, sequences: Integers, pause: int) -> tuple[Integers, Integers]:
    apart = (np.diff(active) > pause + 1) | (np.diff(sequences[active]) > 0)
    return active[np.append(True, apart)], active[np.append(apart, True)] + 1


def _usual(lengths: Integers) -> int:
    """The length of the piece that the middle active step is in, which blips cannot move."""
    ordered = np.sort(lengths)
    return int(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])
