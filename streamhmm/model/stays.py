"""How long each state lasts: one usual length, or a sample of lengths.

They are seconds in a model that has a period, and steps in one that has none.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from statistics import mean, median

import numpy as np

from streamhmm.errors import listing, quote

Stays = Mapping[str, float | list[float]]


def check(stays: Stays, states: Sequence[str], step: float) -> None:
    for state, lengths in stays.items():
        if state not in states:
            raise ValueError(f"stays names {quote(state)}; use {listing(states)}")
        if lengths == []:
            raise ValueError(f"stays gives {quote(state)} no length; give one, or leave it out")
        if min(lengths_of(lengths)) < step * 0.999:
            raise ValueError(f"stays gives {quote(state)} less than one step")


def chain_for(stays: Stays, states: Sequence[str], step: float) -> dict[str, list[object]]:
    """The `start` and `transitions` with those mean stays, where any other state may come next."""
    if lacking := [state for state in states if state not in stays]:
        raise ValueError(f'stays lacks {listing(lacking)}; add it, or give "transitions"')
    steps = np.array([max(1.0, mean(lengths_of(stays[state])) / step) for state in states])
    leaving = 1 / steps if len(states) > 1 else np.zeros(1)
    transitions = np.repeat(leaving[:, None] / max(1, len(states) - 1), len(states), axis=1)
    np.fill_diagonal(transitions, 1 - leaving)
    return {"start": (steps / steps.sum()).tolist(), "transitions": transitions.tolist()}


def lengths_of(lengths: float | list[float]) -> list[float]:
    return sorted(lengths) if isinstance(lengths, list) else [lengths]


def likely_length(lengths: list[float], so_far: float) -> float | None:
    """The median of the sorted lengths that are longer, or None if it has outlasted them all."""
    longer = lengths[bisect_right(lengths, so_far) :]
    return median(longer) if longer else None
