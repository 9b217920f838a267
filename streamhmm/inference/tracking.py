"""Filtered state probabilities and surprise, kept beside a decoder's trellis."""

from typing import Self

import numpy as np

from streamhmm.inference import snapshots
from streamhmm.inference.passes import Passes
from streamhmm.kernels.packing import Flags, Floats, Integers

_FIRST = np.zeros(1, np.int64)
_SET = np.ones(1, np.bool_)


class Tracker:
    """Runs the forward pass over one stream, keeping only its latest step."""

    __slots__ = ("_last", "_passes", "_state", "surprise")

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        self._state = passes.carry().copy()  # a copy drops the alignment padding, saving memory
        self._last = self._state[-1:]  # the latest filtered row
        self.surprise = 0.0

    def step(self, row: Floats, begins: bool) -> None:
        # A kernel sets the flag when no path survives, so a clear one cannot be shared.
        self._advance(row[None], _FIRST, _SET if begins else np.zeros(1, np.bool_))

    def steps(self, table: Floats, rows: Integers, begins: Flags, fresh: bool) -> None:
        begins = begins.copy()
        begins[0] |= fresh
        if len(rows) > 1:
            self._advance(table, rows[:-1], begins[:-1])
        self._advance(table, rows[-1:], begins[-1:])

    def _advance(self, table: Floats, rows: Integers, begins: Flags) -> None:
        self.surprise = -self._passes.advance(self._state, table, rows, begins, self._last)

    @property
    def probabilities(self) -> Floats:
        return self._passes.probabilities(self._last[0])

    def copy(self) -> Self:
        twin = type(self)(self._passes)
        twin.load(self.dump(), self.surprise)
        return twin

    def dump(self) -> bytes:
        return self._state[:, : self._passes.states].tobytes()

    def load(self, dumped: bytes, surprise: float) -> None:
        states = self._passes.states
        try:
            rows = self._passes.updated(np.frombuffer(dumped).reshape(-1, states))
            self._state[:, :states] = rows.reshape(len(self._state), states)
        except ValueError:
            raise snapshots.damaged() from None
        self.surprise = surprise


class PredictingTracker(Tracker):
    """Also keeps the step before its latest, for a surprise that is worked out on demand."""

    __slots__ = ("before",)

    def __init__(self, passes: Passes) -> None:
        super().__init__(passes)
        self.before = np.full(passes.states, np.nan)  # a filtered row; NaN at a sequence's start

    def _advance(self, table: Floats, rows: Integers, begins: Flags) -> None:
        self.before[:] = np.nan if begins[0] else self._last[0, : len(self.before)]
        super()._advance(table, rows, begins)

    def copy(self) -> Self:
        twin = super().copy()
        twin.before[:] = self.before
        return twin

    @property
    def predicted(self) -> Floats:
        """Each state's probability at the latest step, before its observation."""
        passes = self._passes
        if np.isnan(self.before[0]):
            return passes.start
        return passes.probabilities(self.before) @ passes.transitions
