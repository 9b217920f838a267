"""CSV and its kin. Arrow parses a regular block, and Python's reader any other."""

import contextlib
import csv
import io
import logging
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice, takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from streamhmm.errors import InputError
from streamhmm.tables import headers
from streamhmm.tables import layout as layouts
from streamhmm.tables.contents import Chunk, Contents, counted_from, from_rows
from streamhmm.tables.text import Lines, count_lines

_TOTAL = re.compile(r"(?i)(totals?|sum|average|avg|mean|(min|max)(imum)?):?")
_LAST_LINES = 12
_log = logging.getLogger("streamhmm")
_Block = tuple[int, str]  # some lines, after the number of the first


def contents(source: Lines, layout: layouts.TextLayout) -> Contents:
    def blocks() -> Iterator[_Block]:
        for line, text in source.again():
            if (above := layout.skip + 1 - line) > 0:
                text = "".join(text.split("\n", above)[above:])
                line += above
            if text and not text.isspace():
                yield line, text

    has_reported = False

    def report_blank(line: int) -> None:
        nonlocal has_reported
        if not has_reported:
            has_reported = True
            _log.warning(
                "%s: passed over blank rows, such as line %d; write NaN for a step with no values",
                source.name,
                line,
            )

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        def parse(block: _Block) -> Chunk:
            return _parse(source.name, layout, *block, wanted, report_blank)

        chunks = map(parse, blocks()) if source.is_pipe else _on_two_threads(parse, blocks())
        return (chunk for chunk in chunks if chunk.size)

    may_group = layout.separator in ";\t|"
    return Contents(
        layout.names,
        layout.width,
        read,
        source.is_pipe,
        units=layout.units,
        preamble=layout.preamble,
        left_out=dict.fromkeys(layout.margin, "it stands in a margin, beside the table"),
        may_group_with_points=may_group,
    )


def _on_two_threads(parse: Callable[[_Block], Chunk], blocks: Iterator[_Block]) -> Iterator[Chunk]:
    """Arrow lets go of the GIL. The first block comes alone, since many readers want no other."""
    yield from map(parse, islice(blocks, 1))
    threads = ThreadPoolExecutor(2)
    coming = deque[Future[Chunk]]()
    try:
        for block in blocks:
            coming.append(threads.submit(parse, block))
            if len(coming) > 2:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _parse(
    name: str,
    layout: layouts.TextLayout,
    line: int,
    text: str,
    wanted: Sequence[int],
    report_blank: Callable[[int], None],
) -> Chunk:
    text, separator = layout.delimited(text)
    _require_no_totals(name, line, text, separator)
    names = [str(column) for column in range(layout.width)]
    telltale = _header_column(layout)
    needed = list(dict.fromkeys([*wanted, 0, telltale]))
    with contextlib.suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(data := text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                include_columns=[names[column] for column in needed],
            ),
        )
        lines = count_lines(data) + (not text.endswith("\n"))
        columns = {
            c: cells.combine_chunks() for c, cells in zip(needed, table.columns, strict=True)
        }
        # Every line a row, and none of them blank: the usual case, and the only quick one.
        has_spaced_quotes = '"' in text and f'{separator} "' in text
        plain = not has_spaced_quotes and layout.separator != layouts.LIST
        plain = plain and not _may_repeat_header(layout, telltale, columns[telltale])
        if plain and len(table) == lines and any(map(_never_blank, columns.values())):
            return Chunk({c: columns[c] for c in wanted}, lines, counted_from("line", line))
    rows, places = [], []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=False)
    csv.field_size_limit(1 << 30)
    before = 0
    is_after_a_gap = False
    last_row: list[str] = []
    for row in reader:
        here = line + before
        before = reader.line_num
        if sum(cell.count("\n") for cell in row) > 100 or (
            row and row[-1].endswith("\n") and before == text.count("\n")
        ):
            raise InputError(f"{name}, line {here}: opens a quote that is not closed")
        if layout.margin and row[layout.width : layout.width + 1] == [""]:
            del row[layout.width :]
        if row and (row[0] in layouts.ANNOTATIONS or _is_header(layout, row)):
            continue
        if row[1:3] == layouts.INFLUX:
            raise InputError(
                f"{name}, line {here}: begins a table with other columns; export one measurement"
                " at a time"
            )
        if is_after_a_gap and headers.is_another_header(row, last_row):
            raise headers.second_table(name, here)
        is_after_a_gap = not any(cell.strip() for cell in row)
        if not is_after_a_gap or (row == [""] and '""' in text and layout.width == 1):
            if len(row) >= (layout.fewest or layout.width):
                row += [""] * (layout.width - len(row))
            if len(row) < layout.width or any(cell.strip() for cell in row[layout.width :]):
                if row[0][:1].isalpha() and _is_header(layout, next(filter(None, reader), row)):
                    raise InputError(
                        f"{name}, line {here}: is a title between two tables; save each as a file"
                        " of its own, or remove it if they are one series"
                    )
                raise layouts.miscounted(name, here, len(row), layout.width, separator)
            rows.append([row[c] for c in wanted])
            last_row = row
            places.append(
                f"value {len(rows)} from line {line}"
                if layout.separator == layouts.LIST
                else f"line {here}"
            )
        elif len(row) == layout.width > 1:
            report_blank(here)
    return from_rows(rows, wanted, places)


def _require_no_totals(name: str, line: int, text: str, separator: str) -> None:
    """At the foot of rows that begin with their number or their time."""
    last_lines = text[-(1 << 14) :].rstrip().split("\n")[-_LAST_LINES:]
    firsts = [each.partition(separator)[0].strip('" ') for each in last_lines]
    totals = len(list(takewhile(_TOTAL.fullmatch, reversed(firsts))))
    if not totals:
        return
    above = [cell for cell in firsts[:-totals] if cell]
    if len(set(above)) > _LAST_LINES // 2 and all(cell[0].isdecimal() for cell in above):
        first = line + text.rstrip().count("\n") + 1 - totals
        raise InputError(f"{name}, line {first}: sums up the rows above it; remove it")


def _is_header(layout: layouts.TextLayout, row: list[str]) -> bool:
    """It comes again where files were joined, or a logger started anew."""
    names = layout.names or [""]
    return row[0].strip() == names[0] and [cell.strip() for cell in row] == names


def _header_column(layout: layouts.TextLayout) -> int:
    """Where to look for another header. InfluxDB's begin alike, and may end otherwise."""
    names = layout.names or []
    named = [column for column, name in enumerate(names[: layout.width]) if name]
    if not named:
        return 0
    return named[0] if names[named[0]] == layouts.INFLUX[0] else named[-1]


def _may_repeat_header(layout: layouts.TextLayout, column: int, cells: Any) -> bool:
    name = layout.names[column] if layout.names else ""
    return bool(name) and name.encode() in bytes(cells.buffers()[2] or b"")


def _never_blank(column: Any) -> bool:
    return (
        bool(pc.min(pc.binary_length(column)).as_py())
        and not pc.any(pc.ascii_is_space(column)).as_py()
    )
