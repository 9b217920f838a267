"""How delimited text is laid out: its separator, its header, and where its rows begin."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, dates, headers
from streamhmm.tables.headers import Row
from streamhmm.tables.request import Wanted
from streamhmm.tables.short_rows import lack_their_last_cells
from streamhmm.tables.time_columns import SAMPLE

# Separators that are not one character in the text.
WORDS = " "
LIST = "list"
WHOLE_LINE = "\x1f"
ANNOTATIONS = "#group", "#datatype", "#default"  # InfluxDB's rows above each of its headers
INFLUX = ["result", "table"]  # in each of those headers, after an empty cell
_HISTORY = ["entity_id", "state", "last_changed"]  # Home Assistant adds to these for some entities


@dataclass(frozen=True)
class TextLayout:
    """How to cut a file's text into rows and cells."""

    separator: str
    names: list[str] | None  # None if there is no header
    width: int
    skip: int  # lines before the first row of data
    units: Sequence[str] = ()  # from a row under the header
    preamble: str = ""
    fewest: int | None = None  # cells in a row, if it may have fewer than the header
    margin: Sequence[str] = ()  # headings past a gap in the header, at which most rows end

    def delimited(self, text: str) -> tuple[str, str]:
        """The text with one separating character, and that character."""
        if self.separator == LIST:
            return re.sub(r"[ \t,;]+", "\n", text), WHOLE_LINE
        if self.separator == WORDS:
            return re.sub(r"(?m)^ +| +$", "", re.sub("[ \t]+", " ", text)), WORDS
        return text, self.separator


def rows_of(text: str, separator: str, most: int | None = None) -> list[Row]:
    """The rows that are not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    before = 0
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                rows.append((before, row))
            before = reader.line_num
            if len(rows) == most:
                break
    except csv.Error:
        pass  # a cell too long for this reader: the rows before it have to do
    return rows


def find_layout(text: str, name: str, wanted: Wanted, whole: bool) -> TextLayout | None:
    """None if there are no rows."""
    is_name, is_symbol = wanted.is_name, wanted.is_symbol
    is_value = functools.partial(_is_value, wanted)
    lines = [line for line in text[: 1 << 18].split("\n")[:SAMPLE] if line.strip()]
    if not lines:
        return None
    words = [re.split(r"[ \t,;]+", line.strip(" \t,;")) for line in lines]
    lone = len(lines) == 1 and whole
    ragged = len({len(line) for line in words}) > 1
    if (lone or (ragged and not re.search("[,;\t]", text))) and max(map(len, words)) > 1:
        listed = [word for line in words for word in line[:SAMPLE]]
        repeats = lone and len(set(listed)) < len(listed)  # so it is no header
        if repeats or all(
            cells.is_number(w, ".") or is_symbol(w) or cells.is_blank(w) for w in listed
        ):
            return TextLayout(LIST, None, 1, 0)
    titles = headers.count_many_titles(text[: 1 << 18].split("\n")[:SAMPLE])
    separator = _separator(text.split("\n", titles)[-1], is_name, is_value)
    rows = rows_of(*TextLayout(separator, None, 0, 0).delimited(text[: 1 << 20]), SAMPLE)
    rows = [(before, row) for before, row in rows if row[0] not in ANNOTATIONS]
    if not rows:
        return None
    before, top = rows[0]
    if top[:3] == _HISTORY:
        return TextLayout(separator, top, len(top), before + 1, fewest=len(_HISTORY))
    if top[1:3] == INFLUX:  # its later tables may be of other widths
        return TextLayout(separator, top, len(top), before + 1)
    width = _usual_width([row for row in rows if row[0] >= titles] or rows)
    _refuse_times_across(rows, name)
    rows[:2] = [(before, _without_side_titles(row, width, is_value)) for before, row in rows[:2]]
    header = headers.find_header(rows, width, is_name, is_value)
    if header is None:
        first = _first_of_values(rows, width, is_value)
        return TextLayout(separator, None, width, rows[first][0], preamble=_text_of(rows[:first]))
    if headers.are_readings(rows[:header]):
        raise headers.second_table(name, rows[header][0] + 1)
    return _under_header(rows, header, width, separator, name, is_value, lines[-1])


def _without_side_titles(row: list[str], width: int, is_value: Callable[[str], bool]) -> list[str]:
    """They stand to the right of a header, past an empty cell."""
    names, rest = row[:width], row[width:]
    has_some = any(rest) and not rest[0] and all(names) and not any(map(is_value, names))
    return names if has_some and any(map(is_value, rest)) else row


def _text_of(titles: list[Row]) -> str:
    return " ".join(cell for _, row in titles for cell in row)


def _first_of_values(rows: list[Row], width: int, is_value: Callable[[str], bool]) -> int:
    """Where there is no header. Rows that are blank, or come again, are no titles."""
    every = [row for _, row in rows]

    def is_a_title(row: list[str]) -> bool:
        """Such as `Serial,123` above wider rows that begin with their times."""
        has_own_word = row[0].strip()[:1].isalpha() and not (
            is_value(row[0]) or cells.is_blank(row[0])
        )
        is_a_pair = len(row) < width and has_own_word and is_value(every[-1][0])
        return is_a_pair or not any(map(is_value, row))

    first = next((n for n, row in enumerate(every) if not is_a_title(row)), 0)
    for row in reversed(every[:first]):
        if len(row) != width or not (all(map(cells.is_blank, row)) or every.count(row) > 2):
            break
        first -= 1
    return first


def _under_header(
    rows: list[Row],
    header: int,
    width: int,
    separator: str,
    name: str,
    is_value: Callable[[str], bool],
    last_line: str,
) -> TextLayout:
    names = [cell.strip() for cell in rows[header][1]]
    names[0] = names[0].removeprefix("# ")
    below = [row for _, row in rows[header + 1 :]]
    unit_rows = headers.count_unit_rows(below, is_value)
    last = header + max(unit_rows, headers.count_rows_about_sensors(names, below, is_value))
    units = max(below[:unit_rows], key=lambda row: sum(map(cells.is_unit, row)), default=[])
    units = units and units + [""] * max(width, len(names))
    body = [row for _, row in rows[last + 1 :] if len(row) == width]
    skip = rows[last][0] + 1 + "".join(rows[last][1]).count("\n")
    preamble = _text_of(rows[:header])
    readings = [row for _, row in rows[last + 1 :]]
    if separator != WORDS and body and any(names[width:]) and not names[width]:
        names, margin = names[:width], list(filter(None, names[width:]))
        return TextLayout(separator, names, width, skip, units[:width], preamble, margin=margin)
    if separator != WORDS and lack_their_last_cells(readings, len(names), separator):
        width, fewest = len(names), min(map(len, readings))
        return TextLayout(separator, names, width, skip, units[:width], preamble, fewest)
    if not body:
        return TextLayout(separator, names, len(names), skip)
    while len(names) > width and not names[-1]:
        names.pop()
    # If the header ends in a separator too, that does not explain why the rows are longer.
    if (
        names[-1]
        and len(names) < width
        and not any(cell.strip() for row in body for cell in row[len(names) :])
    ):
        names += [""] * (width - len(names))
    elif len(names) == width - 1 and headers.are_row_names([row[0] for row in body], last_line):
        names.insert(0, "")
    elif separator == WORDS and headers.begins_with_unnamed_times(body[0], names):
        names = [""] * (width - len(names)) + names
    elif (
        separator == WORDS
        and len(names) == width
        and headers.heads_a_clock_with_a_reading(body[0], names)
    ):
        names.insert(0, "")  # and so the rows lack a cell
    if len(names) != width:
        line = next(before for before, row in rows[last + 1 :] if len(row) == width) + 1
        error = miscounted(name, line, width, len(names), separator)
        raise InputError(f"{error}, or mend the header")
    return TextLayout(separator, names, width, skip, units[:width], preamble)


def is_settled(layout: TextLayout, text: str, wanted: Wanted) -> bool:
    """Whether a row of readings has come, which can be neither a title nor one of units."""
    below = rows_of(
        *layout.delimited(text.split("\n", layout.skip)[-1]), headers.MOST_UNIT_ROWS + 1
    )
    for _, row in below:
        are_values = [_is_value(wanted, cell) for cell in row if not cells.is_blank(cell)]
        if all(are_values) or (layout.names and any(are_values)):
            return True
    return len(below) > headers.MOST_UNIT_ROWS


def _is_value(wanted: Wanted, cell: str) -> bool:
    if wanted.is_name(cell):
        return False
    return cells.is_quantity(cell) or dates.is_dated(cell) or wanted.is_symbol(cell)


def _refuse_times_across(rows: list[Row], name: str) -> None:
    for (before, row), (_, below) in pairwise(rows[:6]):
        times, times_below = (sum(map(dates.is_dated, each[:20])) for each in (row, below))
        if times > 2 and dates.is_dated(row[min(len(row), 20) - 1]) and not times_below:
            raise InputError(
                f"{name}, line {before + 1}: its times run across the header; turn it, so that each"
                " time is a row and each sensor a column"
            )


def miscounted(name: str, line: int, found: int, expected: int, separator: str) -> InputError:
    remedy = (
        f"put quotes round a value that holds {quote(separator)}"
        if found > expected
        else "complete or remove it"
    )
    return InputError(f"{name}, line {line}: has {found} values, not {expected}; {remedy}")


def _usual_width(rows: list[Row]) -> int:
    """Later rows count for more, because titles come first."""
    votes: Counter[int] = Counter()
    for place, (_, row) in enumerate(rows):
        votes[len(row)] += min(place + 1, 8)
    return votes.most_common(1)[0][0]


def _separator(text: str, is_name: Callable[[str], bool], is_value: Callable[[str], bool]) -> str:
    """The one under which most of the text reads as values and wanted names, in even rows."""

    def merit(separator: str) -> tuple[float, float]:
        rows = rows_of(*TextLayout(separator, None, 0, 0).delimited(text[: 1 << 16]), 60)
        width = _usual_width(rows) if rows else 0
        if not rows or (width == 1) != (separator == WHOLE_LINE):
            return -1, 0
        even = [row for _, row in rows if len(row) == width]
        known = [cell for row in even for cell in row[:40] if is_value(cell) or is_name(cell)]
        if separator == WHOLE_LINE:  # what follows `10:00:00,` is then a reading, and no fraction
            known = [cell for cell in known if not ("," in cell and dates.is_dated(cell))]
        named = any(is_name(cell) for _, row in rows[:10] for cell in row)
        if separator == WORDS and len(known) < 0.5 * len(even) * min(width, 40):
            return -1, 0
        if separator == WORDS and all(map(_has_several_cells_in_a_word, even[-3:])):
            return -1, 0
        if separator == WORDS and _has_empty_cells_between_tabs(text[: 1 << 16]):
            return -1, 0
        if separator == WHOLE_LINE and not named and 2 * len(known) < len(even):
            return 0, 0
        # A lone name over "21,5" is one column with decimal commas.
        lone = separator == "," and width == 2 and len(rows[0][1]) == 1 and '"' not in text
        if lone and all(cells.is_number(",".join(row), ",") for _, row in rows[1:]):
            return -1, 0
        return named + bool(known) + len(even) / len(rows), bool(known)

    return max(["\t", ";", "|", ",", WHOLE_LINE, WORDS], key=merit)


def _has_several_cells_in_a_word(row: list[str]) -> bool:
    """As where the only space is that between a date and its time."""
    is_parted = len(row) == 2 and dates.is_dated(row[0])
    return is_parted and bool(re.search(r":\d\d[,;|]", row[1]))


def _has_empty_cells_between_tabs(text: str) -> bool:
    """If tabs were doubled to line the columns up, rows would have more cells than the header."""
    rows = [row for _, row in rows_of(text, "\t", 60)] if "\t\t" in text else []
    return bool(rows) and all(rows[0]) and len(rows[0]) == max(map(len, rows))
