"""Which row of delimited text is the header, and what else stands round it."""

import re
from collections.abc import Callable
from itertools import pairwise

from streamhmm.tables import cells, dates

MOST_UNIT_ROWS, _MOST_ROWS_ABOUT_SENSORS = 3, 8
_MOST_WORDY_TITLES = 20  # above a table that has no numbers or times to show where it begins
_NAMES_A_TIME = re.compile(r"(?i)(time|date|datum|zeit|fecha|tijd|\bts\b)(?!.*(zone|format))")
Row = tuple[int, list[str]]  # the number of lines before it, and its cells


def find_header(
    rows: list[Row], width: int, is_name: Callable[[str], bool], is_value: Callable[[str], bool]
) -> int | None:
    """The row that names the most wanted columns, or else the fullest of text above the data."""

    # A title such as "Serial,123" begins with a word where the rows do not.
    begin_with_values = 2 * sum(is_value(row[0]) for _, row in rows[-20:]) > len(rows[-20:])

    def is_data(row: list[str]) -> bool:
        if begin_with_values and not (is_value(row[0]) or cells.is_blank(row[0])):
            return False
        return len(row) == width and any(map(is_value, row)) and sum(map(bool, row)) > width / 2

    data = next((n for n, (_, row) in enumerate(rows) if is_data(row)), None)
    titles = rows[: _MOST_WORDY_TITLES if data is None else data]
    above = [[cell.strip().removeprefix("# ") for cell in row] for _, row in titles]
    wanted = [sum(map(is_name, row)) for row in above]
    if any(wanted):
        return wanted.index(max(wanted))
    filled = [
        0 if any(map(is_value, row)) else sum(not cells.is_blank(c) for c in row) for row in above
    ]
    if not any(filled) or 2 * max(filled) < width:
        # Sensors may be headed with numbers, such as their depths.
        is_headed = data and len(above[-1]) == width and _NAMES_A_TIME.search(above[-1][0])
        return len(above) - 1 if is_headed and not any(map(dates.is_dated, above[-1])) else None
    if width == 1 and data is not None:
        return max(n for n, count in enumerate(filled) if count)

    def merit(n: int) -> tuple[bool, bool, bool]:
        """Among titles, there may be a table about the device."""
        next_rows = rows[n + 1 : n + 2 + MOST_UNIT_ROWS]
        is_near = any(is_value(cell) for _, row in next_rows for cell in row)
        has_time = any(map(_NAMES_A_TIME.search, above[n]))
        return is_near, has_time and not any(map(cells.is_unit, above[n])), filled[n] <= width

    full = [n for n, count in enumerate(filled) if count >= min(max(filled), width)]
    header = full[0] if data is None else max(full, key=merit)
    below = [row for _, row in rows[header + 1 :] if len(row) == len(above[header])]
    # In a table of words alone, a header's words do not come again below it.
    if data is None and any(
        row[n].strip() == cell for row in below for n, cell in enumerate(above[header])
    ):
        return None
    return header


def count_unit_rows(below: list[list[str]], is_value: Callable[[str], bool]) -> int:
    """The rows under a header that have words where the next has numbers or times."""
    for count, row in enumerate(below[: MOST_UNIT_ROWS + 1]):
        if any(map(is_value, row)):
            typed = [
                n for n, cell in enumerate(row) if cells.is_quantity(cell) or dates.is_dated(cell)
            ]
            worded = (
                any(n < len(above) and not cells.is_blank(above[n]) for n in typed)
                for above in below[:count]
            )
            return count if any(worded) else 0
    return 0


def count_rows_about_sensors(
    names: list[str], below: list[list[str]], is_value: Callable[[str], bool]
) -> int:
    """Rows under a header that have no time, if several of their cells are words above numbers."""
    time = next((n for n, name in enumerate(names) if _NAMES_A_TIME.search(name)), None)
    if time is None:
        return 0
    for count, row in enumerate(below[: _MOST_ROWS_ABOUT_SENSORS + 1]):
        if any(map(is_value, row[time : time + 1])):
            pairs = (pair for above in below[:count] for pair in zip(above, row, strict=False))
            over_numbers = [cell for cell, under in pairs if cells.is_number(under)]
            words = [cell for cell in over_numbers if not (cells.is_blank(cell) or is_value(cell))]
            return count if len(words) > 1 else 0
    return 0


def begins_with_unnamed_times(row: list[str], names: list[str]) -> bool:
    """A space parts a date from its time of day. The header may name one of them, or neither."""
    unnamed = len(row) - len(names)
    times = unnamed + bool(_NAMES_A_TIME.search(names[0]))
    return unnamed > 0 and all(map(dates.is_dated, row[:times]))


def are_row_names(first: list[str], line: str) -> bool:
    """R leaves them out of the header, and either quotes them or counts."""
    counted = all(cell.isdecimal() for cell in first) and all(
        int(a) < int(b) for a, b in pairwise(first)
    )
    return (
        len(set(first)) == len(first)
        and (counted or line.startswith('"'))
        and not dates.is_dated(first[0])
    )
