"""A stream's latest steps, kept in memory for people to look at."""

from array import array
from collections.abc import Sequence
from typing import Any

from streamhmm.inference.commits import Commit

STEPS = 120
FEATURES = 8


class History:
    """The times, values and states of a stream's last `STEPS` steps."""

    __slots__ = ("_first", "_numbers", "_states", "_width")

    def __init__(self, index: int, features: int) -> None:
        self._first, self._width = index, 1 + min(features, FEATURES)
        self._numbers = array("d")  # a time and the values, for each step
        self._states: list[str] = []

    def step(self, time: int, values: Sequence[float]) -> None:
        self._numbers.extend((time, *values[:FEATURES]))
        if len(self._numbers) > STEPS * self._width:
            del self._numbers[: self._width], self._states[:1]
            self._first += 1

    def commit(self, commit: Commit) -> None:
        if commit.index >= self._first:
            self._states.append(commit.state)

    def steps(self, provisional: Sequence[Commit]) -> list[dict[str, Any]]:
        states = self._states + [c.state for c in provisional if c.index >= self._first]
        rows = (self._numbers[n * self._width : (n + 1) * self._width] for n in range(len(states)))
        return [
            {
                "time": row[0] / 1000,
                "values": list(row[1:]),
                "state": state,
                "final": n < len(self._states),
            }
            for n, (row, state) in enumerate(zip(rows, states, strict=True))
        ]
