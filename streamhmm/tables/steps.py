"""Rules that files and data frames share, on the way from their rows to a model's steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.model.scoring import Impossible, Scorer
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import write_time

Coded = tuple[Sequence[str], NDArray[Any]]  # a column's different cells, and which each row has
_WINDOW = 1024  # steps that are scored again after each impossible one


@dataclass(frozen=True)
class Rows:
    """Some rows of one stream, which still know where they came from."""

    batch: Batch
    positions: Integers
    place: Callable[[int], str]  # names a position, for an error

    def refusal(self, error: Impossible) -> InputError:
        return InputError(f"{self.place(int(self.positions[error.step]))}: {error.cause}")


def by_stream(
    times: Integers | None,
    values: Floats,
    streams: Coded | None,
    kept: Flags,
    place: Callable[[int], str],
    timed: bool,
) -> Iterator[Rows]:
    """The kept rows of each stream. If `timed`, every row with a value must have a time."""
    if times is not None and (undated := times == NEVER).any():
        # A row with neither a time nor a value, such as one of units, is no step.
        kept = kept & (~undated | np.isfinite(values).any(axis=1))
        if timed and (kept & undated).any():
            raise no_time(place(int((kept & undated).argmax())))
    positions = np.flatnonzero(kept)
    if not len(positions):
        return
    groups = [positions]
    if streams:
        positions = positions[np.argsort(streams[1][positions], kind="stable")]
        groups = np.split(positions, np.flatnonzero(np.diff(streams[1][positions])) + 1)
    for group in sorted(groups, key=lambda group: group[0]):
        own = slice(None) if len(group) == len(values) else group
        stream = streams[0][streams[1][group[0]]] if streams else None
        moments = None if times is None else times[own]
        yield Rows(
            Batch(moments, values[own], np.zeros(len(group), np.bool_), stream), group, place
        )


def no_time(place: str) -> InputError:
    return InputError(f"{place}: has no time; fill it in or remove the row")


def blank_impossible(scorer: Scorer, ticks: Batch) -> str | None:
    """Take the values from each tick at which they fit no state together, and name the first."""
    assert ticks.times is not None
    report = None
    start = 0
    while start < len(ticks):
        window = ticks.values[start : start + _WINDOW, : len(scorer.features)]
        try:
            scorer.require_possible(np.ascontiguousarray(window))
            start += _WINDOW
        except Impossible as error:
            start += error.step
            report = report or (
                f"the values held at {write_time(int(ticks.times[start]))} fit no state together;"
                " every such tick is a step with no evidence"
            )
            same = np.isclose(window, window[error.step], rtol=0, atol=0, equal_nan=True)
            window[same.all(axis=1)] = np.nan
    return report
