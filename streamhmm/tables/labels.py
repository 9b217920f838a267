"""What counts as a label, in a file and in Python alike."""

from collections import Counter
from numbers import Real
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.observations import Feature, as_column, is_missing
from streamhmm.readings.values import reader_for
from streamhmm.tables import cells
from streamhmm.tables.steps import Coded


def coded(values: Any) -> Coded:
    """Python's values as the cells that a file would have for them."""
    column = as_column(values)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        numbers, which = np.unique(np.ravel(column), return_inverse=True)
        return list(map(str, numbers.tolist())), which
    items = np.ravel(column).tolist() if isinstance(column, np.ndarray) else column
    try:
        spelled = {item: _spell(item) for item in dict.fromkeys(items)}
    except TypeError:
        raise InputError("give one label for each observation, in one flat list") from None
    places = {word: place for place, word in enumerate(dict.fromkeys(spelled.values()))}
    codes = {item: places[word] for item, word in spelled.items()}
    return list(places), np.array([codes[item] for item in items], np.int64)


def _spell(value: Any) -> str:
    if is_missing(value):
        return ""
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return str(int(value) if is_whole else value).strip()


def counted(column: Coded) -> Counter[str]:
    """How often each cell occurs, but for the empty one."""
    words, which = column
    counts = zip(words, np.bincount(which, minlength=len(words)).tolist(), strict=True)
    return Counter({word: count for word, count in counts if word and count})


def encoded(column: Coded, label: Feature) -> Floats:
    """Each label's position; ABSENT for an empty one, and NaN for a word such as "unknown"."""
    words, which = column
    read = reader_for(label)
    return np.array([read(word) if word else ABSENT for word in words])[which]


def positions(values: Floats) -> Integers:
    return np.where(np.isfinite(values), values, -1).astype(np.int64)


def require_one_each(column: Coded, steps: int) -> None:
    if len(column[1]) != steps:
        raise InputError(f"there are {len(column[1])} labels for {steps} observations")


def read_labels(labels: Any, steps: int) -> tuple[Integers, list[str]]:
    """Each step's position in the list of names, or -1 for no label; and that list."""
    column = coded(labels)
    require_one_each(column, steps)
    names = cells.symbols_among(counted(column))
    return positions(encoded(column, Feature("label", names))), names
