"""Some loggers write no separators for the empty cells at the end of a row."""

from itertools import pairwise
from statistics import median_low

from streamhmm.tables import cells
from streamhmm.tables.evidence import number_in

_FEWEST_CHANGES = 5  # between short rows and whole ones
_LEAST_SHARE = 0.2


def lack_their_last_cells(rows: list[list[str]], width: int, separator: str) -> bool:
    """Whether short rows are a habit, and their cells fit their columns. Damage is neither."""
    short, whole = ([row for row in rows if (len(row) < width) == kind] for kind in (True, False))
    changes = sum((len(a) < width) != (len(b) < width) for a, b in pairwise(rows))
    if changes < _FEWEST_CHANGES or len(short) < _LEAST_SHARE * len(rows):
        return False
    if any(len(row) > width for row in whole):
        return False
    if separator == "," and all(map(_may_end_in_a_decimal_comma, whole)):
        return False
    if not all(_are_alike(_column(short, n), _column(whole, n)) for n in range(width - 1)):
        return False
    # Among like sensors, the cell that a row lacks could be any.
    last = min(map(len, short)) - 1
    return not _are_alike(_column(short, last), _column(whole, last + 1))


def _may_end_in_a_decimal_comma(row: list[str]) -> bool:
    return row[-1].isdecimal() and row[-2].lstrip("-").isdecimal()


def _column(rows: list[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and not cells.is_blank(row[column])]


def _are_alike(some: list[str], others: list[str]) -> bool:
    """Of one kind; and if they are numbers, the middle of each is within the other's range."""
    first, second = (
        [number_in(cell) for cell in each if cells.is_quantity(cell)] for each in (some, others)
    )
    if not first or not second:
        return not some or (bool(others) and not first and not second)
    return _is_among(first, second) and _is_among(second, first)


def _is_among(some: list[float], others: list[float]) -> bool:
    return min(others) <= median_low(some) <= max(others)
