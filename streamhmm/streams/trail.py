"""What streams have done lately, until it is written to their history."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.streams.plan import Name, Plan

# A *piece* is a run of committed steps that are alike in all of these but the last time.
SINCE, FIRST, LAST, STATE, GUESSED, RESTARTS = range(6)
PIECE = 6


class Trail:
    """One stream's. `steps` has a time and the values for each, and `pieces` their states."""

    __slots__ = ("_given", "_is_touched", "_owner", "name", "pieces", "plan", "steps")

    def __init__(self, owner: "Trails", plan: Plan, key: str) -> None:
        self._owner, self.name, self.plan = owner, (plan.name, key), plan
        self.steps, self.pieces = array("d"), array("d")
        self._is_touched = False
        self._given = 0, 0  # how much of each `news` has given

    def step(self, time: int, values: Sequence[float]) -> None:
        if not self._is_touched:
            self._touch()
        self.steps.append(time)
        self.steps.extend(values)
        self._owner.size += 1 + len(values)

    def steps_of(self, times: Integers, values: Floats) -> None:
        """Many at once."""
        if not self._is_touched:
            self._touch()
        self.steps.frombytes(np.column_stack([times, values]).tobytes())
        self._owner.size += times.size + values.size

    def stay(self, since: int, time: int, state: int, guessed: bool, restarts: bool) -> None:
        """A step is committed, in the stay that began at `since`."""
        pieces = self.pieces
        if not self._is_touched:
            self._touch()
        if pieces and (
            pieces[SINCE - PIECE] == since
            and pieces[STATE - PIECE] == state
            and pieces[GUESSED - PIECE] == guessed
        ):
            pieces[LAST - PIECE] = time
            return
        pieces.extend((since, time, time, state, guessed, restarts))

    def news(self) -> tuple[bytes, bytes]:
        """The steps and pieces since the last call. The last piece comes again, as it may grow."""
        steps, pieces = self._given
        self._given = len(self.steps), max(0, len(self.pieces) - PIECE)
        self._is_touched = False
        return self.steps[steps:].tobytes(), self.pieces[pieces:].tobytes()

    def take(self) -> tuple[bytes, bytes]:
        """All the steps and pieces."""
        taken = self.steps.tobytes(), self.pieces.tobytes()
        del self.steps[:], self.pieces[:]
        self._given, self._is_touched = (0, 0), False
        return taken

    def _touch(self) -> None:
        self._is_touched = True
        self._owner.touched.append(self)
        if not (self.steps or self.pieces):
            self._owner.unwritten[self.name].append(self)


class Trails:
    """Those that hold anything. A stream that left memory and came back has more than one."""

    def __init__(self) -> None:
        self.unwritten: defaultdict[Name, list[Trail]] = defaultdict(list)
        self.touched: list[Trail] = []  # those that have news
        self.size = 0  # how many numbers their steps hold
