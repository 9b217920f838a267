"""Units that differ only in their prefix, as where Grafana writes `950 W` and then `1.20 kW`."""

import re
from collections.abc import Iterable
from decimal import Decimal

_POWERS_OF_TEN = {"n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9}
_SCALES = {prefix: Decimal(10) ** power for prefix, power in _POWERS_OF_TEN.items()}
_SCALES |= {prefix: Decimal(1024) ** n for n, prefix in enumerate(["Ki", "Mi", "Gi", "Ti"], 1)}
_UNIT = re.compile(
    f"(?P<prefix>{'|'.join(_SCALES)})(?P<base>(Wh?|VA?|VAr|var|Ah?|Hz|J|Pa|[Bb])(/s)?|s)"
)


def shared_base(units: Iterable[str]) -> str:
    """That of several which differ only in their prefix, or else nothing."""
    found = [_UNIT.fullmatch(unit) for unit in set(units)]
    bases = {each["base"] if each else "" for each in found}
    return bases.pop() if len(found) > 1 and len(bases) == 1 else ""


def converted(number: str, unit: str, wanted: str) -> str | None:
    """A plain number in the wanted unit. None unless the units differ only in their prefix."""
    given, other = _UNIT.fullmatch(unit), _UNIT.fullmatch(wanted)
    if not (given and other and given["base"] == other["base"]):
        return None
    if not re.fullmatch(r"[+-]?\d*\.?\d+", number):
        return None
    return str(Decimal(number) * _SCALES[given["prefix"]] / _SCALES[other["prefix"]])
