"""What a decoder returns: states that will not change."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import overload

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels.memory import REASON_SHIFT, RESTARTS, STATE_MASK
from streamhmm.kernels.packing import Flags


class Reason(StrEnum):
    """Why a step's state became final."""

    CONVERGED = "converged"  # equal to the offline Viterbi path, whatever follows
    LAG = "lag"  # forced by a bound
    FLUSH = "flush"  # the best path so far


REASONS = tuple(Reason)


class Commit(msgspec.Struct, frozen=True, gc=False):
    """The final state of one step."""

    index: int
    state: str
    reason: Reason
    restart: bool = False


# pandas makes a column of each field only of what says that it is a dataclass.
_AS_DATACLASS = dataclasses.make_dataclass("Commit", Commit.__struct_fields__)
Commit.__dataclass_fields__ = _AS_DATACLASS.__dataclass_fields__  # type: ignore[attr-defined]


def unpack(names: Sequence[str], first: int, codes: Iterable[int]) -> list[Commit]:
    return [
        Commit(index, names[code & STATE_MASK], REASONS[code >> REASON_SHIFT & 3], code >= RESTARTS)
        for index, code in enumerate(codes, first)
    ]


class Commits(Sequence[Commit]):
    """Consecutive commits from index `first`, held as one array until they are asked for."""

    def __init__(self, names: Sequence[str], first: int, codes: NDArray[np.int32]) -> None:
        self._names = names
        self.first = first
        self._codes = codes

    @property
    def states(self) -> NDArray[np.int32]:
        """Positions in `model.states`."""
        return self._codes & STATE_MASK

    @property
    def reasons(self) -> NDArray[np.int32]:
        """Positions in `list(Reason)`."""
        return self._codes >> REASON_SHIFT & 3

    @property
    def restarts(self) -> Flags:
        return self._codes >= RESTARTS

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[Commit]:
        for at in range(0, len(self), 4096):
            yield from unpack(self._names, self.first + at, self._codes[at : at + 4096].tolist())

    @overload
    def __getitem__(self, at: int) -> Commit: ...
    @overload
    def __getitem__(self, at: slice) -> list[Commit]: ...
    def __getitem__(self, at: int | slice) -> Commit | list[Commit]:
        places = range(len(self))[at]
        if isinstance(places, range):
            return [self[place] for place in places]
        return unpack(self._names, self.first + places, [self._codes.item(places)])[0]

    def __add__(self, other: Iterable[Commit]) -> list[Commit]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Commit]) -> list[Commit]:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} commits from index {self.first}>"
