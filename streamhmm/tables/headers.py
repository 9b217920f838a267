"""Which row of delimited text is the header, and what else stands round it."""

import re
from collections.abc import Callable
from itertools import groupby, pairwise

from streamhmm.errors import InputError
from streamhmm.tables import cells, dates

MOST_UNIT_ROWS, _MOST_ROWS_ABOUT_SENSORS = 3, 8
_FEW_TITLES = 20  # lines
_MOST_BARE_TITLES = 40  # such as a calibration's numbers
_SOME_ROWS = 10
_MAY_HOLD_READINGS = re.compile(r'["\s+-]*\d|.*\d:\d\d')  # a line, whatever its separator
_BANNER = re.compile(r"=~=~|--- [A-Z]")  # as PuTTY and PlatformIO begin their logs
_TIMES = {"time", "timestamp", "date", "datetime", "ts", "datum", "zeit", "uhrzeit", "zeitstempel"}
_TIMES |= {"fecha", "hora", "heure", "horodate", "horodatage", "tijd", "when", "dt", "created"}
_TYPES = {"float", "double", "int", "integer", "long", "number", "string", "boolean"}
Row = tuple[int, list[str]]  # the number of lines before it, and its cells


def count_many_titles(lines: list[str]) -> int:
    """About how many lines come before the table. A few do not mislead, and count as none."""
    start = 0
    for may_be_readings, run in groupby(bool(_MAY_HOLD_READINGS.match(line)) for line in lines):
        length = len(list(run))
        if may_be_readings and length >= _SOME_ROWS:
            return start - 1 if start > _FEW_TITLES else 0
        start += length
    return 0


def are_readings(titles: list[Row]) -> bool:
    """Whether what stands above a header is an earlier table. A title begins with its own word."""
    firsts = [row[0] for _, row in titles if any(map(cells.is_quantity, row))]
    own_words = {cell for cell in firsts if not cells.is_quantity(cell)}
    many_lack_one = len(firsts) - len(own_words) > _MOST_BARE_TITLES
    return many_lack_one or sum(map(dates.is_dated, firsts)) > 2


def is_another_header(row: list[str], above: list[str]) -> bool:
    """Whether a row has a word of its own for each of several cells that held numbers or times."""
    are_values = (cells.is_quantity(cell) or dates.is_dated(cell) for cell in above)
    under = [cell for cell, is_value in zip(row, are_values, strict=False) if is_value]
    are_names = all(cells.is_word(cell) and cell.strip()[0].isalpha() for cell in under)
    return len(set(under)) == len(under) > 1 and are_names and not any(map(dates.is_dated, under))


def second_table(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: begins a table with other columns; save each as a file of its own"
    )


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
    titles = rows[: _FEW_TITLES if data is None else data]
    above = [[cell.strip().removeprefix("# ") for cell in row] for _, row in titles]
    wanted = [sum(map(is_name, row)) for row in above]
    if any(wanted):
        return wanted.index(max(wanted))
    filled = [
        0 if any(map(is_value, row)) or _BANNER.match(row[0]) else _count_filled(row)
        for row in above
    ]
    if data is not None and (header := _first_to_head_times(rows, filled, data)) >= 0:
        return header
    if not any(filled) or 2 * max(filled) < width:
        if data and filled[-1] and _heads_each_number(above[-1], rows[data][1]):
            return data - 1
        # Sensors may be headed with numbers, such as their depths.
        is_headed = data and len(above[-1]) == width
        is_headed = is_headed and not _TIMES.isdisjoint(cells.words_of(above[-1][0])[:1])
        return len(above) - 1 if is_headed and not any(map(dates.is_dated, above[-1])) else None
    if width == 1 and data is not None:
        return _above_one_column([row[0].strip() for _, row in rows], filled)
    full = [n for n, count in enumerate(filled) if count >= min(max(filled), width)]
    header = next((n for n in full if filled[n] <= width), full[0])
    below = [row for _, row in rows[header + 1 :] if len(row) == len(above[header])]
    # In a table of words alone, a header's words do not come again below it.
    if data is None and any(
        row[n].strip() == cell for row in below for n, cell in enumerate(above[header])
    ):
        return None
    return header


def _heads_each_number(names: list[str], row: list[str]) -> bool:
    """Though the times have no name, and a separator ends each line."""
    over_numbers = [name for name, cell in zip(names, row, strict=False) if cells.is_quantity(cell)]
    return len(names) == len(row) and not names[0] and bool(over_numbers) and all(over_numbers)


def _count_filled(row: list[str]) -> int:
    return sum(not cells.is_blank(cell) for cell in row)


def _first_to_head_times(rows: list[Row], filled: list[int], data: int) -> int:
    """Or -1. A table about the device may come before it, and be as wide or wider."""
    first = rows[data][1]
    least = max(_count_filled(first), 2)
    timed = [n for n, cell in enumerate(first) if dates.is_dated(cell) or cells.is_number(cell)]
    for number, ((line, row), (next_line, _)) in enumerate(pairwise(rows[: data + 1])):
        if filled[number] < least or next_line > line + 1:  # a blank line ends the titles
            continue
        if any(names_a_time(row[n]) for n in timed if n < len(row)):
            # But a row of units, of types or of what several sensors measure may say "time" too.
            describes = any(cells.is_unit(cell) or cell.lower() in _TYPES for cell in row)
            has_twins = len(set(filter(None, row))) < filled[number]
            return -1 if describes or has_twins else number
    return -1


def names_a_time(name: str) -> bool:
    words = set(cells.words_of(name))
    return words == {"t"} or bool(words & _TIMES and not words & {"zone", "format"})


def _above_one_column(column: list[str], filled: list[int]) -> int | None:
    """The last text before the values. A word that comes again, such as OFF, is one of them."""
    header = None
    for number, count in enumerate(filled):
        times = column.count(column[number]) if column[number].isalnum() else 0
        # So does the header where files were joined, but seldom, and over a value.
        if times > 2 and (len(filled) > MOST_UNIT_ROWS or times > len(column) / 20):
            break
        header = number if count else header
    return header


def count_unit_rows(below: list[list[str]], is_value: Callable[[str], bool]) -> int:
    """The rows under a header that have words where the next has numbers or times."""
    for count, row in enumerate(below[: MOST_UNIT_ROWS + 1]):
        if any(map(is_value, row)):
            typed = [
                n for n, cell in enumerate(row) if cells.is_quantity(cell) or dates.is_dated(cell)
            ]
            over = [above[n] for above in below[:count] for n in typed if n < len(above)]
            return count if any(map(cells.is_word, over)) else 0
    return 0


def count_rows_about_sensors(
    names: list[str], below: list[list[str]], is_value: Callable[[str], bool]
) -> int:
    """Rows under a header that have no time, if several of their cells are words above numbers."""
    time = next((n for n, name in enumerate(names) if names_a_time(name)), None)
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
    times = unnamed + names_a_time(names[0])
    has_loose_units = any(name.startswith(("(", "[")) for name in names)
    return unnamed > 0 and all(map(dates.is_dated, row[:times])) and not has_loose_units


def heads_a_clock_with_a_reading(row: list[str], names: list[str]) -> bool:
    """Between spaces, `time power` over a date and its time of day."""
    are_halves = [dates.time_parts(cell) for cell in row[:2]] == [(True, False), (False, True)]
    return are_halves and names[0].lower().startswith("time") and not names_a_time(names[1])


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
