"""Dates and times of day as people's files spell them."""

import contextlib
import functools
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import Literal

from streamhmm.errors import InputError
from streamhmm.readings.times import microseconds, read_time, zone_named
from streamhmm.readings.values import Unreadable

Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = "dmy", "mdy", "ymd"
NUMERIC_DAY = r"(\d{4}|\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d?)"

# Hours ahead of UTC. CST, IST and BST each name several zones, and so are not here.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_OFFSET = r"(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"
_CLOCK = re.compile(
    rf"""(?: ^ | (?<=\d)[t:_-] | ,?\s+ (?:at\s+|-\s+)? )
    (?P<hour>\d\d?) : (?P<minute>\d\d|\d(?=:\d)) (?: : (?P<second>\d\d? (?:[.,]\d+|:\d{{3}})?) )?
    \s* (?: (?P<half>[ap]) (?:\.?m\.?|$) )?
    \s* (?P<zone> z | utc | (?!oct|sat|sept) [a-z]{{2,3}}t\b )?
    \s* (?: {_OFFSET} (?:\s+[a-z]+$|\s*\(.*\)|\s*\[.*\])? )?""",
    re.VERBOSE | re.ASCII,
)
ANY_CLOCK = re.compile(r" *\d\d?:\d\d?:\d\d? *")  # with or without its zeros
_SHORT_CLOCK = re.compile(r"\d:(\d:\d|\d\d:\d(?!\d))")
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t_ -]?(\d\d)(?::?(\d\d))?(?::?(\d\d(?:\.\d+)?))?)?(z?)"
)
_DOTTED_CLOCK = re.compile(rf"(?P<day>{NUMERIC_DAY}) (?P<clock>\d\d?\.\d\d(\.\d\d)?)")
# After the start of an interval, or after a date.
_DURATION_OR_WEEKDAY = re.compile(r"/pt?\d[\dymwdths]*$| \([a-z]+day\)")
_MONTH = re.compile(r"(?<![a-z_])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_PLACE = re.compile(r"\b[A-Z][a-z]{3,9}(?:/[A-Z][\w-]+){1,2}")
_LEAP = 5  # an order is wrong if time moves this many times as far or as unevenly under it


def expanded(text: str) -> str:
    """20260302T0800 in the usual form. Other text as it was."""
    compact = _COMPACT.fullmatch(text.lower())
    if not compact:
        return text
    year, month, day, hour, minute, second, zone = compact.groups()
    return f"{year}-{month}-{day} {hour or '00'}:{minute or '00'}:{second or '00'}{zone}"


def is_compact(text: str) -> bool:
    """As 2026030208 is."""
    return bool(_COMPACT.fullmatch(text.strip())) and time_parts(expanded(text.strip()))[0]


def _split(cell: str) -> tuple[str, re.Match[str] | None]:
    """The text of the day, and the time of day."""
    if len(cell) > 80:
        return "?", None
    text = _DURATION_OR_WEEKDAY.sub("", " ".join(cell.lower().split()))
    text = text if text.replace(".", "").isdecimal() else expanded(text)
    if dotted := _DOTTED_CLOCK.fullmatch(text):
        text = f"{dotted['day']} {dotted['clock'].replace('.', ':')}"
    clock = _CLOCK.search(text)
    day = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    return day.strip(" ,."), clock


def time_parts(cell: str) -> tuple[bool, bool]:
    """Whether a cell is a date, a time of day, or both."""
    day, clock = _split(cell)
    has_day = any(read_day(day, order) for order in ORDERS)
    return has_day, bool(clock and (has_day or not (day or lacks_a_zero(cell))))


def lacks_a_zero(cell: str) -> bool:
    """As `16:4:02` and `16:04:2` do. With no date beside it, that may be a name."""
    return bool(_SHORT_CLOCK.search(cell))


def is_dated(cell: str) -> bool:
    return any(time_parts(cell))


@functools.lru_cache(maxsize=4096)
def read_day(text: str, order: Order) -> date | None:
    """`order` counts only where no month is named, and no year of four digits comes first."""
    try:
        if numeric := re.fullmatch(NUMERIC_DAY, text, re.ASCII):
            parts = dict(
                zip("ymd" if len(numeric[1]) == 4 else order, numeric.groups(), strict=True)
            )
            if len(parts["y"]) == 1 or len(parts["d"]) > 2:
                return None
            century = 0 if len(parts["y"]) == 4 else 2000 if int(parts["y"]) < 69 else 1900
            return date(century + int(parts["y"]), int(parts["m"]), int(parts["d"]))
        return _named_day(text) if _MONTH.search(text) else None
    except (ValueError, OverflowError):
        return None


def _named_day(text: str) -> date | None:
    from dateutil.parser import parse

    # dateutil takes what the text lacks from a default, so two defaults show whether it did.
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
    days = {parse(text, default=each, dayfirst=True, ignoretz=True).date() for each in defaults}
    return days.pop() if len(days) == 1 else None


def possible_orders(days: Sequence[str]) -> list[Order]:
    """Those under which the most days exist. Of orders that agree on every day, only the first."""
    readings = {tuple(read_day(day, order) for day in days): order for order in ORDERS[::-1]}
    fewest = min(read.count(None) for read in readings)
    valid = {order: read for read, order in readings.items() if read.count(None) == fewest}
    next_year = date.today().year + 1
    past = [o for o, read in valid.items() if all(d.year <= next_year for d in read if d)]
    return sorted(past or valid)


def steadiest(days: Sequence[str], orders: list[Order], has_clocks: bool) -> list[Order]:
    """The orders under which time does not leap about. `days` are all different.

    Rows with times of day come from days that are near one another. Rows without may be monthly.
    """

    def leaps(order: Order) -> float:
        read = [day for text in days if (day := read_day(text, order))]
        gaps = [abs((after - before).days) for before, after in pairwise(read)] or [1]
        return sum(gaps) if has_clocks else max(gaps) / max(1, min(gaps))

    least = max(1, min(map(leaps, orders)))
    return [order for order in orders if leaps(order) < _LEAP * least]


def read_moment(cell: str, order: Order, zone: tzinfo) -> int:
    """`zone` is for a cell that names none, or one that only the user can settle."""
    text, clock = _split(cell)
    day = read_day(text, order)
    if day is None:
        return read_time(cell, zone)
    moment = datetime(day.year, day.month, day.day)
    if clock is None:
        return microseconds(moment, zone)
    hour, minute = int(clock["hour"]), int(clock["minute"])
    second = float(re.sub("[,:]", ".", clock["second"] or "0"))
    if hour > 24 or minute > 59 or second >= 61:
        raise Unreadable("is not a time of day")
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    own = _zone_of(clock)
    if own is None and clock["zone"] and zone == UTC:
        raise Unreadable("has a zone that may mean several; name it with --timezone")
    return microseconds(moment + timedelta(hours=hour, minutes=minute, seconds=second), own or zone)


def _zone_of(match: re.Match[str]) -> tzinfo | None:
    """An offset counts for more than a name: mosquitto writes local time with Z+0100."""
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        if offset.days:
            raise Unreadable("has no real offset from UTC")
        return timezone(offset if match["sign"] == "+" else -offset)
    return timezone(timedelta(hours=_ZONES[match["zone"]])) if match["zone"] in _ZONES else None


def zone_in(heading: str) -> tzinfo | None:
    """As in "Date Time, GMT-05:00" or "time (UTC)". A pair such as EST/EDT settles nothing."""
    names = "|".join(name for name in _ZONES if name != "z")
    named = rf"(?<![a-z/])(?P<zone>{names})(?![a-z/])\s*(?:{_OFFSET})?"
    match = re.search(named, heading.lower().replace("−", "-"))
    try:
        return place_in(heading) or (_zone_of(match) if match else None)
    except Unreadable:
        return None


def zone_above(titles: str) -> tzinfo | None:
    """The one place that they name. Open-Meteo gives an offset for it, which holds all year."""
    places = set(map(place_in, _PLACE.findall(titles))) - {None}
    if len(places) != 1:
        return None
    fixed = re.search(r"utc_offset_seconds.* (-?[0-7]?\d{1,4}) \w+/", titles)
    return timezone(timedelta(seconds=int(fixed[1]))) if fixed else places.pop()


def order_in(heading: str) -> Order | None:
    """As in "Time (DD/MM/YYYY)"."""
    match = re.search(r"\b([dmy])\1*[./-]([dm])\2*[./-]([dy])\3*\b", heading.lower())
    return next((order for order in ORDERS if match and order == "".join(match.groups())), None)


def zone_of_cell(cell: str) -> tzinfo | None:
    """In a column of zones, where an offset may stand alone."""
    cell = cell.strip()
    return zone_in(f"UTC{cell}" if cell.startswith(("+", "-")) else cell)


def place_in(text: str) -> tzinfo | None:
    """A zone such as Europe/Oslo."""
    for name in _PLACE.findall(text):
        with contextlib.suppress(InputError):
            return zone_named(name)
    return None


def read_serial(days: float, zone: tzinfo) -> int:
    """A spreadsheet's date: days since the end of 1899. Its digits may not reach a millisecond."""
    if not 0 < days < 1e6:
        raise Unreadable("is not a date")
    seconds = days * 86400
    since = round(seconds) if abs(seconds - round(seconds)) < 0.05 else round(seconds, 3)
    return microseconds(datetime(1899, 12, 30) + timedelta(seconds=since), zone)
