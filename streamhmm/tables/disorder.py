"""Whether times that go back show rows out of order, or a clock that was wrong.

Rows that are out of order fill the gaps among the others. A wrong clock's fall anywhere.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import write_time

_MOST_CLOCKS = 4  # that may disagree in one stream
_JUDGED_STREAMS = 10
_SAMPLE = 2000  # rows
_EARLIEST = 100_000  # rows
_MOST_SHORT_STEPS = 0.05  # among times that come at a steady pace
_MANY = 0.25  # of the rows
_LONG_TURN = 4  # rows
_FEWEST_HANDOVERS = 2


def of_the_longest(times: Integers, streams: Integers) -> list[Integers]:
    """The times of a few streams, by which to judge the order. `streams` has each row's number."""
    sizes = np.bincount(streams)
    longest = np.argsort(-sizes, kind="stable")[:_JUDGED_STREAMS]
    is_known = times != NEVER
    return [times[is_known & (streams == n)] for n in longest if 4 * sizes[n] >= sizes[longest[0]]]


def earliest(parts: Iterable[tuple[Integers, Integers]]) -> tuple[Integers, Integers]:
    """The times and streams of a large file's earliest rows, wherever they stand, in its order.

    There are none if a time goes back to a later one, since they could not explain that.
    """
    times = streams = np.zeros(0, np.int64)
    last = np.iinfo(np.int64).max
    latest_gone_back_to = NEVER
    for more_times, more_streams in parts:
        gone_back_to = more_times[_rows_that_go_back(more_times, more_streams)]
        latest_gone_back_to = gone_back_to.max(initial=latest_gone_back_to)
        is_early = (more_times < last) & (more_times != NEVER)
        times = np.concatenate([times, more_times[is_early]])
        streams = np.concatenate([streams, more_streams[is_early]])
        if len(times) > _EARLIEST:
            last = np.partition(times, _EARLIEST)[_EARLIEST]
            times, streams = times[times < last], streams[times < last]
    return (times, streams) if latest_gone_back_to < last else (times[:0], streams[:0])


def is_newest_first(times: Integers) -> bool:
    changes = np.diff(times[times != NEVER])
    return bool((changes < 0).any() and not (changes > 0).any())


def are_in_no_order(times: Integers) -> bool:
    """Whether over a third of them go back, in a way that a few wrong clocks would not explain."""
    known = times[times != NEVER]
    changes = np.diff(known)
    if is_newest_first(known) or 3 * np.count_nonzero(changes < 0) <= np.count_nonzero(changes):
        return False
    return _clocks_needed(known[:_SAMPLE].tolist()) > _MOST_CLOCKS


def going_back(times: Integers, streams: Integers) -> list[Integers]:
    """The times of each stream in which some go back."""
    is_known = times != NEVER
    times, streams = times[is_known], streams[is_known]
    rows = np.flatnonzero(np.isin(streams, streams[_rows_that_go_back(times, streams)]))
    rows = rows[np.argsort(streams[rows], kind="stable")]
    return np.split(times[rows], np.flatnonzero(np.diff(streams[rows])) + 1) if len(rows) else []


def fill_gaps(streams: Sequence[Integers]) -> bool:
    """Of those that go back. Each must, as where the rows were sorted by another column.

    One row that is out of place may as well have a wrong time.
    """
    do_fit = all(_become_even(times) or _take_long_turns(times) for times in streams)
    return do_fit and any(map(_would_many_move, streams))


def are_many_late(times: Integers) -> bool:
    return bool(np.count_nonzero(times < np.maximum.accumulate(times)) > _MANY * len(times))


def have_gaps(times: Integers) -> bool:
    return _short_and_long_steps(times)[1] > 0


def note_of_sorting(name: str, remedy: str) -> str:
    return f"{name}: the rows were sorted by time; {remedy} to keep their order"


def note_of_going_back(name: str, times: Integers | None) -> str | None:
    """On one stream's rows that were left in their order."""
    known = np.zeros(0, np.int64) if times is None else times[times != NEVER]
    back = np.flatnonzero(known[1:] < known[:-1])
    if not len(back):
        return None
    return (
        f"{name}: the time goes back to {write_time(int(known[back[0] + 1]))}; the rows are taken"
        " as they come, which is right if a clock was put back"
    )


def _rows_that_go_back(times: Integers, streams: Integers) -> Integers:
    order = np.argsort(streams, kind="stable")
    by_stream = times[order]
    goes_back = (by_stream[1:] < by_stream[:-1]) & (np.diff(streams[order]) == 0)
    return order[np.flatnonzero(goes_back) + 1]


def _clocks_needed(times: list[int]) -> int:
    """How many could have written these times, if none ever goes back."""
    clocks: list[int] = []  # the last time of each, in order
    for time in times:
        # It goes to the clock that is nearest below it.
        if below := bisect_right(clocks, time):
            clocks[below - 1] = time
        else:
            clocks.insert(0, time)
    return len(clocks)


def _short_and_long_steps(times: Integers) -> tuple[int, int]:
    """Of the steps that do not go back, how many are far below the usual one, and far above."""
    steps = np.diff(times)
    steps = steps[steps >= 0]
    usual = np.quantile(steps, 0.5, method="lower") if len(steps) else 0
    return int(np.count_nonzero(steps <= usual / 2)), int(np.count_nonzero(steps > usual * 1.5))


def _become_even(times: Integers) -> bool:
    """Whether sorting closes gaps in a steady pace, and crowds no rows together."""
    short, long = _short_and_long_steps(times)
    short_if_sorted, long_if_sorted = _short_and_long_steps(np.sort(times))
    return long_if_sorted < long and short_if_sorted <= min(short, _MOST_SHORT_STEPS * len(times))


def _take_long_turns(times: Integers) -> bool:
    """Whether runs of rows hand over to each other: one pauses, and another goes on at once."""
    run = np.cumsum(np.diff(times, prepend=times[0]) < 0)
    order = np.argsort(times, kind="stable")
    steps = np.diff(times[order])
    changes = np.flatnonzero(np.diff(run[order]))
    is_long = np.diff(changes, prepend=-1, append=len(steps)) >= _LONG_TURN
    is_prompt = steps[changes] <= np.quantile(steps, 0.9)
    is_first = np.diff(run, prepend=-1) > 0
    is_last = np.roll(is_first, -1)
    both_go_on = ~is_last[order[changes]] & ~is_first[order[changes + 1]]
    handovers = np.count_nonzero(is_long[:-1] & is_long[1:] & is_prompt & both_go_on)
    return bool(handovers >= max(_FEWEST_HANDOVERS, len(changes) / 3))


def _would_many_move(times: Integers) -> bool:
    """By over one place. A wild time would shift all that it passes, so it does not count."""
    low, high = np.quantile(times, [0.25, 0.75], method="lower")
    times = times[(low - (high - low) <= times) & (times <= high + (high - low))]
    places = np.abs(np.argsort(times, kind="stable") - np.arange(len(times)))
    return bool(np.count_nonzero(places > 1) > _MANY * len(times))
