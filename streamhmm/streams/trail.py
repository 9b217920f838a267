"""What streams have done lately, until it is written to their history."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

from streamhmm.streams.plan import Name, Plan

# A *piece* is a run of committed steps that are alike in all of these but the last time.
SINCE, FIRST, LAST, STATE, GUESSED, RESTARTS = range(6)
PIECE = 6


class Trail:
    """One stream's. `steps` has a time and the values for each, and `pieces` their states."""

    __slots__ = ("_name", "_owner", "pieces", "plan", "steps")

    def __init__(self, owner: "Trails", plan: Plan, key: str) -> None:
        self._owner, self._name, self.plan = owner, (plan.name, key), plan
        self.steps, self.pieces = array("d"), array("d")

    def step(self, time: int, values: Sequence[float]) -> None:
        if not (self.steps or self.pieces):
            self._owner.unwritten[self._name].append(self)
        self.steps.append(time)
        self.steps.extend(values)
        self._owner.size += 1 + len(values)

    def stay(self, since: int, time: int, state: int, guessed: bool, restarts: bool) -> None:
        """A step is committed, in the stay that began at `since`."""
        pieces = self.pieces
        if not pieces:
            if not self.steps:
                self._owner.unwritten[self._name].append(self)
        elif (
            pieces[SINCE - PIECE] == since
            and pieces[STATE - PIECE] == state
            and pieces[GUESSED - PIECE] == guessed
        ):
            pieces[LAST - PIECE] = time
            return
        pieces.extend((since, time, time, state, guessed, restarts))


class Trails:
    """Those that hold anything. A stream that left memory and came back has more than one."""

    def __init__(self) -> None:
        self.unwritten: defaultdict[Name, list[Trail]] = defaultdict(list)
        self.size = 0  # how many numbers their steps hold
