"""Checks on a model's tables, which have one row a state. Errors name the row by its state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamhmm.errors import quote
from streamhmm.kernels.packing import Floats

_EXACT = 1e-12
Axis = tuple[int, str]  # a length, and what each entry stands for


def table(name: str, rows: Sequence[Any], states: Sequence[str], *axes: Axis) -> Floats:
    """The rows as an array, once they have the given shape."""
    _require_shape(name, rows, [(len(states), "state")])
    if axes:
        for state, row in zip(states, rows, strict=True):
            _require_shape(f"{name} row {quote(state)}", row, axes)
    return np.array(rows, np.float64)


def _require_shape(place: str, values: Sequence[Any], axes: Sequence[Axis]) -> None:
    (length, each), *inner = axes
    if len(values) != length:
        raise ValueError(
            f"{place} has {len(values)} entries, not {length}; give one for each {each}"
        )
    for value in values if inner else ():
        _require_shape(f"{place}: an inner list", value, inner)


def require(name: str, values: Floats, states: Sequence[str], fine: Any, rule: str) -> None:
    """Refuse the first of `values` where `fine` is false."""
    if not np.all(fine):
        at = tuple(np.argwhere(~fine)[0])
        raise ValueError(f"{name} row {quote(states[at[0]])} holds {values[at]:g}; {rule}")


def require_spread(name: str, values: Floats, states: Sequence[str]) -> None:
    fine = (values >= 1e-300) & (values <= 1e300)
    require(name, values, states, fine, "each must be above 0")


def is_positive_definite(matrix: Floats) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def distribution(place: str, row: Floats) -> list[float]:
    """Probabilities that sum to 1. A row rounded to two decimals is rescaled.

    One that is already within 1e-12 stays as it is, so that reloading a model changes nothing.
    """
    if row.min() < 0:
        raise ValueError(f"{place} holds {row.min():g}; a probability cannot be negative")
    total = row.sum()
    if not abs(total - 1) <= min(0.005 * len(row), 0.05) + 1e-9:
        raise ValueError(f"{place} sums to {total:.6g}, not 1; make its entries add up to 1")
    return (row if abs(total - 1) <= _EXACT else row / total).tolist()  # type: ignore[no-any-return]


def distributions(
    name: str, rows: Sequence[Any], states: Sequence[str], axis: Axis
) -> list[list[float]]:
    """`distribution` for each row."""
    values = table(name, rows, states, axis)
    inexact = (values.min(axis=1) < 0) | (np.abs(values.sum(axis=1) - 1) > _EXACT)
    result = list(rows)
    for n in np.flatnonzero(inexact).tolist():
        result[n] = distribution(f"{name} row {quote(states[n])}", values[n])
    return result
