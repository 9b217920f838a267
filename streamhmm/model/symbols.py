"""Many values of a symbolic feature as positions, by the quickest way for each kind of column."""

from collections.abc import Mapping, Sequence
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from streamhmm.kernels import symbols as kernels
from streamhmm.kernels.packing import Floats, Integers

_WIDEST = 1 << 16  # range of whole symbols that is worth a table
_PART = 4096  # items that are looked up in one call
_INT64 = np.dtype(np.int64)


def has_codes(column: Any) -> bool:
    """Whether it is a column of pandas that can name its distinct values without making each."""
    kind = getattr(getattr(column, "dtype", None), "name", "")
    return hasattr(column, "factorize") and kind in ("category", "str", "string")


class SymbolReader:
    """`read` gives integers where no value is missing, or else floats with NaN."""

    def __init__(self, positions: Mapping[Any, int]) -> None:
        self._count = len(positions)
        self._codes = {**positions, None: self._count, nan: self._count, np.nan: self._count}
        self._are_positions = list(positions) == list(range(self._count))
        whole = [symbol for symbol in positions if isinstance(symbol, int)]
        self._lowest = min(whole, default=0)
        span = max(whole, default=-1) + 1 - self._lowest
        self._known = np.full(span if span <= _WIDEST and abs(self._lowest) < 1e15 else 0, nan)
        for symbol in whole if len(self._known) else ():
            self._known[symbol - self._lowest] = positions[symbol]

    def read(self, column: Any) -> Floats | Integers | None:
        """None for anything but a flat column of symbols and the usual missing values."""
        try:
            if type(column) is np.ndarray:
                return self._from_array(column)
            if type(column) in (list, tuple):
                return self._with_nan(self._coded(column))
            if has_codes(column):
                which, distinct = column.factorize()
                return self._with_nan(self._coded([*distinct, None])[which])
        except (KeyError, TypeError):
            pass
        return None

    def _from_array(self, array: Any) -> Floats | Integers | None:
        if array.ndim != 1 and array.shape[1:] != (1,):
            return None
        array, kind = array.ravel(), array.dtype.kind
        if self._are_positions and kind in "iub":
            whole = _as_kernels_take(array, _INT64)
            return whole if kernels.are_positions(whole, self._count) else None
        if kind not in "iubf" or not len(self._known):
            return self._with_nan(self._coded(array.tolist()))
        found = np.empty(len(array))
        if not kernels.look_up(
            _as_kernels_take(array, found.dtype), self._lowest, self._known, found
        ):
            return None
        return found if kind == "f" else found.astype(np.int64)

    def _coded(self, items: Sequence[Any]) -> Integers:
        """A missing value's code follows the symbols'."""
        codes = np.empty(len(items), np.int64)
        for first in range(0, len(items), _PART):
            part = items[first : first + _PART]
            found = itemgetter(None, *part)(self._codes)  # one item alone would give no tuple
            if self._count < 256:
                found = np.frombuffer(bytes(found), np.uint8)
            codes[first : first + _PART] = found[1:]
        return codes

    def _with_nan(self, codes: Integers) -> Floats | Integers:
        if kernels.are_positions(codes, self._count):
            return codes
        return np.append(np.arange(self._count), nan).take(codes)


def _as_kernels_take(array: Any, dtype: Any) -> Any:
    return array if array.dtype is dtype and array.flags.carray else np.array(array, dtype)
