"""Numbers and dates as spreadsheets spell them. What a sample leaves open is asked, not guessed."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from typing import Literal

from streamhmm.errors import InputError, quote
from streamhmm.readings.times import microseconds, read_time
from streamhmm.readings.values import NO_VALUE, NUMBER, Unreadable, fold

Order = Literal["dmy", "mdy"]
STREAM = "stream"  # the column that says whose a row is
NULL = "NaN"  # a sensor said that it has no value; an empty cell says nothing

_SPACES = " \u00a0\u202f'’"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ZONE = r"z|utc|gmt|[+-]\d\d(?::?\d\d)?"
_CLOCK = rf"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]\.?m\.?)?\s*({_ZONE})?"
_DAY_AND_CLOCK = re.compile(rf"(.*?)(?:(?:^|t|,?\s+){_CLOCK})?")
_NUMERIC_DAY = re.compile(r"(\d{4}|\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAMED_DAY = re.compile(
    r"(?:[a-z]+,? +)??(?:(\d\d?)[ .-]+([a-z]{3,9})\.?|([a-z]{3,9})\.? +(\d\d?))[ ,-]+(\d{4}|\d\d)"
)


def loose(name: str) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def as_cell(value: object) -> str:
    if value is None:
        return NULL
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_word(cell: str) -> bool:
    """Whether a cell can be a symbol or a label. "none" can, though it is no number."""
    return not is_blank(cell) or cell.strip().casefold() == "none"


def symbols_among(words: Counter[str]) -> list[str]:
    """The commonest spelling of each word."""
    spellings: dict[object, str] = {}
    for word in sorted(filter(is_word, words), key=lambda word: (-words[word], word)):
        form = fold(word)
        spellings.setdefault(form, f"{form:.15g}" if isinstance(form, float) else word)
    return sorted(spellings.values())


def is_stray(cell: str) -> bool:
    """Whether text is plainly no number, in any spelling or with any unit."""
    return not re.search(r"(^|\s)\W*\d|^\W*inf(inity)?\s*$", cell.casefold())


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in NO_VALUE


def plain_number(cell: str, decimal: str) -> str:
    """The cell with a decimal point and no grouping, if it is a number. Otherwise as it was."""
    text = cell.strip()
    if _grouped(decimal).fullmatch(text):
        text = re.sub(f"[{_SPACES}{',' if decimal == '.' else '.'}]", "", text)
    text = text.replace(decimal, ".")
    return text if NUMBER.fullmatch(text.lower().replace("−", "-")) else cell


@functools.cache
def _grouped(decimal: str) -> re.Pattern[str]:
    marks = _SPACES + ("," if decimal == "." else ".")
    return re.compile(rf"[+−-]?[1-9]\d{{0,2}}([{marks}])\d{{3}}(\1\d{{3}})*([{decimal}]\d*)?")


def is_number(cell: str, decimals: str = ".,") -> bool:
    return any(NUMBER.fullmatch(plain_number(cell, mark).lower()) for mark in decimals)


def decimal_mark(sample: Iterable[str], name: str) -> str:
    """1,234 could be either, so another cell has to show which."""
    marked = {cell for cell in sample if "," in cell or "." in cell}
    points, commas = ({c for c in marked if is_number(c, mark)} for mark in ".,")
    if any("," in cell for cell in commas - points):
        return ","
    doubtful = sorted(cell for cell in points & commas if "," in cell)
    if doubtful and not any("." in cell for cell in points) and not points - commas:
        raise InputError(
            f"{name}: the comma in {quote(doubtful[0])} may mark decimals or thousands;"
            " give the decimal mark with --decimal , or --decimal ."
        )
    return "."


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not NUMBER.fullmatch(cell.lower()) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _split(cell: str) -> re.Match[str] | None:
    return _DAY_AND_CLOCK.fullmatch(cell.strip().lower()) if len(cell) < 64 else None


def time_parts(cell: str) -> tuple[bool, bool]:
    """Whether a cell is a date, a time of day, or both."""
    match = _split(cell)
    has_day = bool(match and (_day(match[1], "dmy") or _day(match[1], "mdy")))
    return has_day, bool(match and match[2] and (has_day or not match[1]))


def readings_of_day(cell: str) -> tuple[date | None, date | None]:
    """A cell's date if the day comes first, and if the month does."""
    match = _split(cell)
    return (_day(match[1], "dmy"), _day(match[1], "mdy")) if match else (None, None)


@functools.lru_cache(maxsize=4096)
def _day(text: str, order: Order) -> date | None:
    try:
        if numeric := _NUMERIC_DAY.fullmatch(text):
            first, mark, second, third = numeric.groups()
            if len(first) == 4:
                return date(int(first), int(second), int(third))
            day, month = (first, second) if order == "dmy" or mark == "." else (second, first)
            return date(_year(third), int(month), int(day))
        if named := _NAMED_DAY.fullmatch(text):
            number = _MONTHS.index((named[2] or named[3])[:3]) + 1
            return date(_year(named[5]), number, int(named[1] or named[4]))
    except ValueError:
        pass
    return None


def _year(text: str) -> int:
    if len(text) == 1:
        raise ValueError(text)
    if len(text) == 4:
        return int(text)
    return int(text) + (2000 if int(text) < 69 else 1900)


def read_moment(cell: str, order: Order, zone: tzinfo) -> int:
    match = _split(cell)
    day = match and _day(match[1], order)
    if not match or not day:
        return read_time(cell, zone)
    hour, minute, second, fraction, half, offset = match.groups()[1:]
    hours = int(hour or 0) % 12 + 12 * (half[0] == "p") if half else int(hour or 0)
    clock = f"{hours:02}:{minute or '00'}:{second or '00'}.{fraction or 0}"
    return read_time(f"{day}T{clock}{'Z' if offset in ('z', 'utc', 'gmt') else offset or ''}", zone)


def read_serial(days: float, zone: tzinfo) -> int:
    """A spreadsheet's date: days since the end of 1899."""
    if not 0 < days < 1e6:
        raise Unreadable("is not a date")
    return microseconds(datetime(1899, 12, 30) + timedelta(seconds=round(days * 86400)), zone)
