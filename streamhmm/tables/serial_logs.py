"""A device's printed lines, as a serial monitor saves them.

Each may have a time before it. The rest is delimited text, JSON, or pairs such as `temp:20.5`.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, dates, delimited, headers, json_lines, stamps
from streamhmm.tables import layout as layouts
from streamhmm.tables.contents import Contents
from streamhmm.tables.request import Wanted
from streamhmm.tables.text import Text

_Line = re.Match[str]
_ANY_LINE = re.compile(
    rf"^ (?: {stamps.STAMP} (?:\ +|$) )? (?P<rest>.*)", re.VERBOSE | re.MULTILINE
)
_NAME = r"[^\W\d]\w*"
_UNIT = r" [^\s\d,;:=]{1,4}+(?! ?[:=])"
_PAIR = re.compile(rf"({_NAME}) ?[:=] *(-?\d[^\s,;:=]*+(?:{_UNIT})?|nan)(?:[\s,;]++|$)")
_PAIRS = re.compile(f"(?:{_PAIR.pattern})++")
_SEPARATOR = re.compile(r"[,;\t|]")
_YEAR_OR_OFFSET = re.compile(r"(19|20)\d\d|[+-]\d\d")


def is_one(head: str, wanted: Wanted) -> bool:
    """And no table that has its times, or symbols such as `zone:1`, in a column of their own."""
    lines = _first_lines(head)
    titles, are_stamped = _titles_and_verdict(lines, _has_time_before)
    if are_stamped:
        return not any(map(_heads_times, titles))
    titles, are_pairs = _titles_and_verdict(lines, lambda line: _names_readings(line, wanted))
    return are_pairs and not any(_heads_cells(title, lines[len(titles)]) for title in titles[-1:])


def _titles_and_verdict(
    lines: list[_Line], is_such: Callable[[_Line], bool]
) -> tuple[list[_Line], bool]:
    """The lines before the first such line, and whether most lines from there on are such."""
    verdicts = list(map(is_such, lines))
    first = verdicts.index(True) if any(verdicts) else len(lines)
    return lines[:first], 2 * sum(verdicts) > len(lines) - first


def _names_readings(line: _Line, wanted: Wanted) -> bool:
    if not _PAIRS.fullmatch(rest := line["rest"]):
        return False
    is_no_symbol = "." in rest or len(_PAIR.findall(rest)) > 1
    return is_no_symbol and not any(map(wanted.is_symbol, _cells_of(line)))


def _heads_cells(title: _Line, row: _Line) -> bool:
    return len(_cells_of(title)) == len(_cells_of(row)) > 1


def _cells_of(line: _Line) -> list[str]:
    return [cell.strip() for cell in _SEPARATOR.split(line["rest"])]


def _first_lines(head: str) -> list[_Line]:
    return [line for line in _ANY_LINE.finditer(_beginning_of(head)) if line["rest"].strip()]


def _beginning_of(head: str) -> str:
    return "\n".join(head[: 1 << 16].split("\n")[:100])


def _heads_times(line: _Line) -> bool:
    names = re.split(r"[,;\t| ]+", line["rest"].strip())
    is_a_header = not line["time"] and not any(map(dates.is_dated, names))
    return is_a_header and headers.names_a_time(names[0])


def _has_time_before(line: _Line) -> bool:
    """Otherwise a time there is a cell between spaces, or the beginning of a longer cell."""
    if not line["time"] or _SEPARATOR.match(line["rest"]):
        return False
    if line["mark"] or line["rest"].startswith("{"):
        return True
    first, *others = _cells_of(line)
    if not others:
        could_be_cells = all(map(dates.is_dated, line["time"].split()[:1]))
        return "," in line["time"][-4:] or not (could_be_cells or _counts_seconds(line["time"]))
    if cells.is_number(first) and not _YEAR_OR_OFFSET.fullmatch(first):
        return True
    return not (cells.is_unit(first) or dates.is_dated(f"{line['time']} {first}"))


def _counts_seconds(time: str) -> bool:
    return time[:10].isdecimal()


def contents(source: Text, head: str, whole: bool, wanted: Wanted) -> Contents | None:
    """None if more text is needed."""
    lines = _first_lines(head)
    time = next((line["time"] for line in reversed(lines) if line["time"]), "")
    is_dated = _counts_seconds(time) or dates.time_parts(time)[0]
    titles, are_records = _titles_and_verdict(lines, _is_a_record)
    if are_records:
        as_json = _rewriter(_json_writer(source.name, is_dated), set(map(_without_time, titles)))
        found = json_lines.contents(source.rewritten(as_json), as_json(head), wanted)
    else:
        bare = _rewriter(_without_time, set())(head)
        layout = layouts.find_layout(bare, source.name, wanted, whole=False)
        if not layout or not (whole or layouts.is_settled(layout, bare, wanted)):
            return None
        if layout.separator == layouts.LIST:
            raise InputError(f"{source.name}: its lines have different numbers of values")
        if not any(line["mark"] for line in lines):
            layout = _with_commas_settled(layout, lines, source.name, wanted.options.decimal)
        found = _delimited(source, layout, set(bare.split("\n")[: layout.skip]), is_dated)
    if time and not is_dated:
        reason = f"it holds times with no year, such as {quote(time)}"
        return replace(found, left_out=found.left_out | {stamps.TIME: reason})
    return found


def _with_commas_settled(
    layout: layouts.TextLayout, lines: Sequence[_Line], name: str, decimal: str | None
) -> layouts.TextLayout:
    """After a time and a space, `20,5` may be one value or two."""
    if layout.names or decimal == "." or (layout.separator, layout.width) != (",", 2):
        return layout
    doubtful = [line["rest"] for line in lines if re.fullmatch(r"-?\d+,\d+", line["rest"].strip())]
    if 2 * len(doubtful) <= len(lines):
        return layout
    if decimal == ",":
        return replace(layout, separator=layouts.WHOLE_LINE, width=1)
    raise InputError(
        f"{name}: {quote(doubtful[0])} may be one value or two; say --decimal , for one, or"
        " --decimal . for two"
    )


def _delimited(
    source: Text, layout: layouts.TextLayout, titles: set[str], is_dated: bool
) -> Contents:
    """Times with dates become the first column."""
    if not is_dated:
        return delimited.contents(source.rewritten(_rewriter(_without_time, titles)), layout)

    def with_cell(line: _Line) -> str:
        return f'"{line["time"] or ""}"{layout.separator}{line["rest"]}'

    wider = replace(
        layout,
        names=layout.names and [stamps.TIME, *layout.names],
        width=layout.width + 1,
        units=layout.units and ["", *layout.units],
        fewest=layout.fewest and layout.fewest + 1,
    )
    return delimited.contents(source.rewritten(_rewriter(with_cell, titles)), wider)


def _is_a_record(line: _Line) -> bool:
    return bool(re.match(r'\{\s*"', line["rest"]) or _PAIRS.fullmatch(line["rest"]))


def _json_writer(name: str, is_dated: bool) -> Callable[[_Line], str]:
    def write(line: _Line) -> str:
        record = line["rest"]
        if not record.startswith("{"):
            pairs = _PAIR.findall(record)
            if not _is_a_record(line) or len(dict(pairs)) < len(pairs):
                raise InputError(f"{name}: {quote(record)} does not give each value its own name")
            record = json.dumps(dict(pairs))
        if is_dated and line["time"] and _is_a_record(line):
            return f'{{"{stamps.TIME}":"{line["time"]}",{record[1:]}'
        return record

    return write


def _without_time(line: _Line) -> str:
    return line["rest"]


def _rewriter(write: Callable[[_Line], str], titles: set[str]) -> Callable[[str], str]:
    """Titles become blank lines wherever they stand, since a device prints them at each start."""

    def written(line: _Line) -> str:
        return "" if line["rest"] in titles or not line["rest"].strip() else write(line)

    return lambda text: _ANY_LINE.sub(written, text)
