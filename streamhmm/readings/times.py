"""Times as whole microseconds since 1970, UTC."""

import functools
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from streamhmm.errors import InputError, quote
from streamhmm.readings.values import NUMBER, Unreadable

SECOND = 1_000_000
LONGEST_ELAPSED = 10**8 * SECOND  # three years. A file's times below it count from its own start
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_EARLIEST, _LATEST = -30_610_224_000 * SECOND, 253_402_214_400 * SECOND  # years 1000 and 9999
_UNITS = (1e11, SECOND), (1e14, 1000), (1e17, 1), (1e20, 0.001)  # by a count's size
_OFFSET = re.compile(r"(?i)(UTC|GMT) ?(?P<sign>[+−-])(?P<hours>[01]?\d)(:?(?P<minutes>[0-5]\d))?")
_WANTED = "is not a time: use ISO 8601, or seconds or milliseconds since 1970"


def zone_named(name: str) -> tzinfo:
    """Such as Europe/Oslo, or UTC-6 for one that is never put forward."""
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(span if offset["sign"] == "+" else -span)
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f'{quote(name)} is no time zone; use a name like "Europe/Oslo"') from None


def microseconds(moment: datetime, zone: tzinfo) -> int:
    result = ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND
    if not _EARLIEST <= result < _LATEST:
        raise Unreadable(_WANTED)
    return result


def read_time(value: Any, zone: tzinfo, near: int | None = None) -> int:
    """ISO 8601, or a count since 1970 whose size tells its unit, from seconds to nanoseconds.

    A local time that comes twice in autumn is the one nearer to `near`, or else the first.
    """
    if type(value) is str:
        text = value.strip()
        if not NUMBER.fullmatch(text):
            try:
                moment = datetime.fromisoformat(text)
                if near is None or moment.tzinfo or zone is UTC:
                    return microseconds(moment, zone)
                both = (microseconds(moment.replace(fold=fold), zone) for fold in (0, 1))
                return min(both, key=lambda time: abs(time - near))
            except ValueError:
                raise Unreadable(_WANTED) from None
        value = float(text)
    if type(value) in (int, float):
        return round(value * unit_of(value))  # type: ignore[no-any-return]
    raise Unreadable(_WANTED)


def unit_of(count: float) -> float:
    """The microseconds in each unit of a count since 1970."""
    for below, unit in _UNITS:
        if 0 <= count < below:
            return unit
    raise Unreadable(_WANTED)


@functools.lru_cache(maxsize=64)
def _minute(minute: int) -> str:
    return (_EPOCH + timedelta(minutes=minute)).isoformat()[:17]


@functools.lru_cache(maxsize=64)
def write_time(time: int) -> str:
    """ISO 8601 in UTC, with as many groups of three decimals as it needs."""
    minute, rest = divmod(time, 60 * SECOND)
    second, fraction = divmod(rest, SECOND)
    decimals = f".{fraction:06}".removesuffix("000") if fraction else ""
    return f"{_minute(minute)}{second:02}{decimals}Z"
