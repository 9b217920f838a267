"""Observations as Python callers give them, turned into numbers.

Encoded, a step is a row of floats in the model's feature order: a symbol's position, a number, or
NaN for missing.
"""

import contextlib
import functools
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import inf, nan
from numbers import Real
from operator import iadd, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.errors import ObservationError, listing, quote
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.model.symbols import SymbolReader, has_codes

Column = NDArray[Any] | Sequence[Any]


def is_missing(value: object) -> bool:
    return (
        value is None
        or type(value).__name__ == "NAType"
        or (value != value) is True
        or (isinstance(value, np.floating) and bool(np.isnan(value)))
    )


@dataclass(frozen=True, slots=True)
class Domain:
    """The values of one feature that some state can produce. Checking it needs no scoring."""

    description: str = "a finite number"
    low: float = -1e300
    high: float = 1e300
    whole: bool = False
    unused_symbols: frozenset[int] = frozenset()  # positions of symbols that no state emits

    def excludes(self, numbers: Any) -> Any:
        """For one number, or for each in an array. NaN is no value, and is never excluded."""
        outside = (numbers < self.low) | (numbers > self.high)
        return outside | (numbers % 1 > 0) if self.whole else outside


_ANY_VALUE = Domain()


class Feature:
    """Encodes one feature's values. `symbols` is None for a number."""

    def __init__(
        self, name: str, symbols: Sequence[Any] | None, domain: Domain = _ANY_VALUE
    ) -> None:
        self.name = name
        self.symbols = symbols
        self.domain = domain
        self.unit = ""  # if its model names one
        self.positions = {symbol: position for position, symbol in enumerate(symbols or ())}

    @functools.cached_property
    def reader(self) -> SymbolReader:
        return SymbolReader(self.positions)

    def one(self, value: Any) -> float:
        if self.symbols is None:
            if type(value) is float:
                return value
            if isinstance(value, Real | np.bool_ | Decimal):
                return float(value) if not abs(value) > 1e308 else inf  # type: ignore[operator]
        elif isinstance(value, str | Real | np.bool_) and value in self.positions:
            return self.positions[value]
        if is_missing(value):
            return nan
        wanted = "a number" if self.symbols is None else f"one of {listing(self.symbols)}"
        raise ObservationError(f"feature {quote(self.name)}: {quote(value)} is not {wanted}")

    def decoded(self, encoded: float) -> Any:
        """The symbol or number that `one` encoded, or None for no value."""
        if encoded != encoded:
            return None
        return encoded if self.symbols is None else self.symbols[int(encoded)]

    def many(self, values: Column) -> Floats | Integers:
        """Symbols come back as integers where none is missing."""
        if self.symbols is None:
            numbers = _numeric(values)
            if numbers is not None:
                return numbers.astype(np.float64, copy=False)
        elif (positions := self.reader.read(values)) is not None:
            return positions
        encoded = np.empty(len(values))
        for step, value in enumerate(values):
            try:
                encoded[step] = self.one(value)
            except ObservationError as error:
                raise ObservationError(f"observation {step}: {error}") from None
        return encoded


def _numeric(values: Any) -> NDArray[Any] | None:
    try:
        if isinstance(values, list):  # several times quicker than numpy, and it refuses text
            return np.frombuffer(struct.pack(f"{len(values)}d", *values)).copy()
        array = np.asarray(values)
    except (ValueError, OverflowError, struct.error):
        return None
    return array if array.dtype.kind in "fiub" and array.ndim == 1 else None


def as_matrix(rows: list[Any], width: int) -> Any:
    """Rows as one array, if they are plain lists of that many numbers. Otherwise as they are."""
    if set(map(type, rows)) <= {list, tuple} and set(map(len, rows)) == {width}:
        flat = _numeric(functools.reduce(iadd, rows, []))
        return rows if flat is None else flat.reshape(-1, width)
    return rows


def _is_row(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def values_of(observation: Any, names: Sequence[str]) -> Sequence[Any]:
    """One observation's values, in the order of `names`."""
    if hasattr(observation, "keys"):
        try:
            return [observation[name] for name in names]
        except KeyError:
            raise _absent(names, observation.keys()) from None
    fields = getattr(observation, "_fields", None)
    if fields and (positions := _positions_by_name(fields, tuple(names))):
        return [observation[position] for position in positions]
    if observation is None:
        return [None] * len(names)
    values = observation if _is_row(observation) else [observation]
    values = values.tolist() if type(values) is np.ndarray else values
    if len(values) != len(names):
        raise _miscounted(names, len(values))
    return values


@functools.lru_cache(maxsize=64)
def _positions_by_name(fields: tuple[str, ...], names: tuple[str, ...]) -> list[int] | None:
    """Where a named tuple has each feature. None if it is to be read by position."""
    if {name.casefold() for name in names}.isdisjoint(map(str.casefold, fields)):
        return None
    # pandas numbers a field whose name is no identifier.
    pairs = zip(fields, names, strict=False)
    if len(fields) == len(names) and all(f == name or f.startswith("_") for f, name in pairs):
        return None
    if not set(names) <= set(fields):
        raise _absent(names, fields)
    return [fields.index(name) for name in names]


def names_in(observations: Any) -> list[Any] | None:
    """The names that many observations give their features, if they do."""
    if isinstance(observations, Mapping):
        return list(observations)
    if hasattr(observations, "column_names"):  # Arrow's `columns` are the arrays themselves
        return list(observations.column_names)
    if hasattr(observations, "columns"):
        return list(observations.columns)
    if isinstance(observations, np.ndarray) and observations.dtype.names:
        return list(observations.dtype.names)
    return None


def columns_of(observations: Any, names: Sequence[str], keeps_codes: bool = False) -> list[Column]:
    """Many observations as a column for each of `names`. It may keep one that `has_codes`."""
    if (found := names_in(observations)) is not None:
        by_text = {str(name): name for name in found}
        if not by_text.keys() >= set(names):
            raise _absent(names, found)
        given = [observations[by_text[name]] for name in names]
        columns = [c if keeps_codes and has_codes(c) else as_column(c) for c in given]
        if len({len(column) for column in columns}) > 1:
            raise ObservationError(f"the columns differ in length: {listing(map(len, columns))}")
        return columns
    rows = as_column(observations)
    if not len(rows):
        return [[] for _ in names]
    if isinstance(rows, np.ndarray) and rows.ndim > 1:
        if rows.shape[1:] != (len(names),):
            raise _miscounted(names, " × ".join(map(str, rows.shape[1:])))
        return list(rows.T)
    if len(names) == 1 and not _has_rows(rows):
        return [rows]
    kinds = set(map(type, rows))
    with contextlib.suppress(KeyError):  # `values_of`, below, gives the better error
        if kinds == {dict}:
            return [list(map(itemgetter(name), rows)) for name in names]
    if kinds <= {list, tuple} and set(map(len, rows)) == {len(names)}:
        return [list(map(itemgetter(n), rows)) for n in range(len(names))]
    return list(zip(*(values_of(row, names) for row in rows), strict=True))


def _has_rows(items: Column) -> bool:
    if isinstance(items, np.ndarray) and items.dtype != object:
        return False
    kinds = set(map(type, items))
    return any(issubclass(k, list | tuple | np.ndarray) or hasattr(k, "keys") for k in kinds)


def as_column(values: Any) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    if getattr(values, "null_count", 0) and hasattr(values, "to_pylist"):  # numpy loses Arrow's
        return values.to_pylist()  # type: ignore[no-any-return]
    if hasattr(values, "__array__") and np.ndim(values):
        return np.asarray(values)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ObservationError(f"{quote(values)} is one value; give a list or an array of them")
    return values if isinstance(values, list | tuple) else list(values)


def _absent(names: Sequence[str], found: Iterable[Any]) -> ObservationError:
    present = list(found)
    lacking = listing(name for name in names if name not in present)
    return ObservationError(f"no feature {lacking}; found {listing(present)}")


def _miscounted(names: Sequence[str], count: object) -> ObservationError:
    return ObservationError(
        f"an observation has {count} values; give one for each of {listing(names)}"
    )
