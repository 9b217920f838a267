"""Values as devices and files spell them, read as people mean them."""

import re
import unicodedata
from collections.abc import Callable
from math import inf, nan
from typing import Any

from streamhmm.errors import listing
from streamhmm.model.observations import Feature

DASHES = {"--", "---", "--.-", "\N{EN DASH}", "\N{EM DASH}"}
NO_VALUE = {"", "unavailable", "unknown", "undefined", "none", "null"}
NO_VALUE |= {"nan", "n/a", "na", "#n/a", "-", "?", *DASHES}
TRUTH = {"true": 1, "on": 1, "yes": 1, "false": 0, "off": 0, "no": 0}
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)

Reader = Callable[[Any], float]


class Unreadable(Exception):
    """Says what was wanted, and never what was found: that may be private."""


def fold(value: object) -> object:
    """A form that is equal for spellings of one value: any case, any spacing, 1, 1.0 and "1"."""
    if isinstance(value, bool | str):
        text = unicodedata.normalize("NFC", str(value)).strip().casefold()
        return float(text) if len(text) < 16 and NUMBER.fullmatch(text) else text
    return value


def read_number(value: Any) -> float:
    if type(value) is str:
        text = value.strip().casefold().replace("−", "-")
        if text in NO_VALUE:
            return nan
        value = float(text) if NUMBER.fullmatch(text) else TRUTH.get(text, value)
    if isinstance(value, float | int):
        if not abs(value) > 1e300:
            return float(value)
    elif value is None:
        return nan
    raise Unreadable("is not a finite number")


def reader_for(feature: Feature) -> Reader:
    """Reads a value as a number, a symbol's position, or NaN for none.

    It raises Unreadable for a value that no state can produce.
    """
    return _number_reader(feature) if feature.symbols is None else _symbol_reader(feature)


def outside_domain(feature: Feature) -> Unreadable:
    return Unreadable(f"fits no state: expected {feature.domain.description}")


def _number_reader(feature: Feature) -> Reader:
    low, high, whole = feature.domain.low, feature.domain.high, feature.domain.whole

    def read(value: Any) -> float:
        if type(value) is float and low <= value <= high and not whole:
            return value
        number = read_number(value)
        if feature.domain.excludes(number):
            raise outside_domain(feature)
        return number

    return read


def _symbol_reader(feature: Feature) -> Reader:
    exact = {symbol: float(position) for symbol, position in feature.positions.items()}
    spelled = _unambiguous({symbol: fold(symbol) for symbol in exact}, exact)
    meant = _unambiguous({symbol: _meaning(fold(symbol)) for symbol in exact}, exact)
    wanted = f"is not one of {listing(exact)}"

    def read(value: Any) -> float:
        if isinstance(value, dict | list):
            raise Unreadable(wanted)
        position = exact.get(value, inf)
        if position == inf:
            folded = fold(value)
            position = spelled.get(folded, meant.get(_meaning(folded), inf))
            if position == inf and (value is None or value != value or folded in NO_VALUE):
                return nan
        if position == inf:
            raise Unreadable(wanted)
        if position in feature.domain.unused_symbols:
            raise outside_domain(feature)
        return position

    return read


def _meaning(folded: Any) -> object:
    return TRUTH.get(folded, folded)


def _unambiguous(forms: dict[Any, object], positions: dict[Any, float]) -> dict[object, float]:
    """Positions by form. A form that two symbols share maps to infinity."""
    found: dict[object, float] = {}
    for symbol, form in forms.items():
        found[form] = inf if form in found else positions[symbol]
    return found
