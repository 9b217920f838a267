"""The one way from readings to steps, for live streams, recordings, files and data frames."""

from collections.abc import Iterator

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import ABSENT, LAST_READING
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import Grid


class OutOfOrder(Exception):
    """A row is older than the one before it. `time` is its own."""

    def __init__(self, time: int) -> None:
        self.time = time


class Stepper:
    """Turns one stream's readings into steps: on the grid that `rules` gives, or one for each."""

    def __init__(self, rules: Integers | None) -> None:
        self._grid = None if rules is None else Grid(rules)
        self._begun = False

    def take_rows(self, rows: Batch) -> Iterator[Batch]:
        """The steps that these rows complete. On a grid, they need times, in rising order.

        Without a grid each row is a step, so a step's place in its batch is its row's.
        """
        absent = rows.values == ABSENT
        if self._grid is None:
            values = np.where(absent, np.nan, rows.values) if absent.any() else rows.values
            yield Batch(rows.times, np.ascontiguousarray(values), rows.begins, rows.stream)
            return
        assert rows.times is not None
        said = ~absent.all(axis=1)
        times = rows.times[said]
        back = np.diff(times, prepend=self._grid.clock[LAST_READING]) < 0
        if back.any():
            raise OutOfOrder(int(times[back.argmax()]))
        if len(times):
            for steps in self._grid.advance(times, rows.values[said], int(times[-1])):
                yield self._batch(steps, rows.stream)

    def finish(self, stream: str | None = None) -> Iterator[Batch]:
        """The steps that are still open at the end of the input."""
        for steps in self._grid.finish() if self._grid else ():
            yield self._batch(steps, stream)

    def _batch(self, steps, stream):  # type: ignore[no-untyped-def]
        times, values, begins = steps
        begins[0] &= self._begun
        self._begun = True
        return Batch(times, values, begins, stream)
