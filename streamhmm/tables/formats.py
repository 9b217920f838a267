"""Delimited text, JSON Lines and Parquet, each as batches of columns."""

import contextlib
import csv
import io
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pydantic_core import from_json

from streamhmm.errors import InputError
from streamhmm.streams.payloads import leaves
from streamhmm.tables import layout as layouts
from streamhmm.tables.text import blocks

PIPE = Path("-")
NO_VALUE = "unavailable"  # a sensor said that it has none, whereas an empty cell says nothing
_FOREIGN = {b"PK\x03\x04": "a workbook or a zip file", b"\xd0\xcf\x11\xe0": "a workbook"}
_log = logging.getLogger("streamhmm")


@dataclass(frozen=True)
class Batch:
    columns: dict[int, Any]  # Arrow arrays of text, or of numbers, by position in the file
    size: int
    place: Callable[[int], str]  # where a row stands in the file, for an error


@dataclass(frozen=True)
class Contents:
    names: list[str] | None
    width: int
    read: Callable[[Sequence[int]], Iterator[Batch]]  # for a pipe, it goes on from where it was


def from_rows(rows: Sequence[Sequence[str]], wanted: Sequence[int], places: Sequence[str]) -> Batch:
    """`rows` have a cell for each of `wanted`."""
    columns = {c: pa.array([row[n] for row in rows], pa.string()) for n, c in enumerate(wanted)}
    return Batch(columns, len(rows), places.__getitem__)


def open_contents(
    path: Path,
    name: str,
    wanted: Sequence[str],
    is_name: Callable[[str], bool],
    is_symbol: Callable[[str], bool],
) -> Contents:
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return _parquet(path)
        if magic in _FOREIGN or magic[:2] == b"\x1f\x8b":
            raise InputError(
                f"{name}: is {_FOREIGN.get(magic, 'compressed')}; save it as plain CSV"
            )
    source = _Text(path, name)
    while True:
        head, whole = source.more()
        if head.lstrip()[:1] == "{":
            return _json_lines(source, head, wanted)
        if head.lstrip()[:1] == "[":
            raise InputError(
                f"{name}: is a JSON array; write one object a line (JSON Lines), or CSV"
            )
        layout = layouts.find_layout(head, name, is_name, is_symbol, whole and not source.is_pipe)
        # On a pipe, what looks like a header is not settled until a row stands under it.
        if layout and (whole or head.split("\n", layout.skip)[-1].strip()):
            return _delimited(source, layout)
        if whole or len(head) > 1 << 22:
            raise InputError(f"{name}: has no rows")


class _Text:
    """Blocks of text, of which those read to find the layout can be read again."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self.is_pipe, self._path = name, not path.is_file(), path
        self._rest = self._open()
        self._head = ""

    def _open(self) -> Iterator[tuple[int, str]]:
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if self._path == PIPE
            else self._path.open("rb") as file
        ):
            yield from blocks(file, self.name)  # type: ignore[arg-type]

    def more(self) -> tuple[str, bool]:
        """The text so far with one more block, and whether that is all."""
        text = next(self._rest, (0, ""))[1]
        self._head += text
        if text and not self.is_pipe:
            following = next(self._rest, (0, ""))[1]
            if not following or not self._head.endswith("\n") or len(self._head) < 1 << 16:
                self._head += following
            return self._head, not following
        return self._head, not text

    def again(self) -> Iterator[tuple[int, str]]:
        # Not `yield from`, which would close a pipe when a reader stops early.
        return chain([(1, self._head)], self._rest) if self.is_pipe else self._open()


def _delimited(source: _Text, layout: layouts.Layout) -> Contents:
    def read(wanted: Sequence[int]) -> Iterator[Batch]:
        for line, text in source.again():
            if line <= layout.skip:
                line, text = (
                    layout.skip + 1,
                    "".join(text.split("\n", layout.skip + 1 - line)[layout.skip + 1 - line :]),
                )
            if (
                text
                and not text.isspace()
                and (batch := _parse(source.name, layout, line, text, wanted)).size
            ):
                yield batch

    return Contents(layout.names, layout.width, read)


def _parse(name: str, layout: layouts.Layout, line: int, text: str, wanted: Sequence[int]) -> Batch:
    text, separator = layout.delimited(text)
    names = [str(column) for column in range(layout.width)]
    with contextlib.suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(data := text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        lines = text.count("\n") + (not text.endswith("\n"))
        columns = [column.combine_chunks() for column in table.columns]
        # Every line a row, and none of them blank: the usual case, and the only quick one.
        plain = f'{separator} "' not in text and layout.separator != layouts.LIST
        if plain and len(table) == lines and any(_never_blank(column) for column in columns):
            return Batch({c: columns[c] for c in wanted}, lines, lambda row: f"line {line + row}")
    rows, places = [], []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=False)
    csv.field_size_limit(1 << 30)
    before = 0
    for row in reader:
        here, before = line + before, reader.line_num
        if sum(cell.count("\n") for cell in row) > 100 or (
            row and row[-1].endswith("\n") and before == text.count("\n")
        ):
            raise InputError(f"{name}, line {here}: opens a quote that is not closed")
        if any(cell.strip() for cell in row) or (
            row == [""] and '""' in text and layout.width == 1
        ):
            if len(row) < layout.width or any(cell.strip() for cell in row[layout.width :]):
                raise layouts.miscounted(name, here, len(row), layout.width, separator)
            rows.append([row[c] for c in wanted])
            places.append(
                f"value {len(rows)} from line {line}"
                if layout.separator == layouts.LIST
                else f"line {here}"
            )
        elif len(row) == layout.width > 1 and len(wanted) == layout.width:
            _log.warning(
                "%s, line %d: passed over as blank; write NaN for a step with no values", name, here
            )
    return from_rows(rows, wanted, places)


def _never_blank(column: Any) -> bool:
    return (
        bool(pc.min(pc.binary_length(column)).as_py())
        and not pc.any(pc.ascii_is_space(column)).as_py()
    )


def _json_lines(source: _Text, head: str, expected: Sequence[str]) -> Contents:
    def records(
        text_blocks: Iterator[tuple[int, str]],
    ) -> Iterator[list[tuple[int, dict[str, Any]]]]:
        for first, text in text_blocks:
            found = []
            for line, row in enumerate(text.split("\n"), first):
                try:
                    if row.strip():
                        record = from_json(row)
                        flat = not any(isinstance(value, dict | list) for value in record.values())
                        found.append((line, record if flat else dict(leaves(record))))
                except (ValueError, AttributeError) as error:
                    why = error if isinstance(error, ValueError) else "it is not an object"
                    raise InputError(
                        f"{source.name}, line {line}: is not a JSON object on one line: {why}"
                    ) from None
            yield found

    # A recording may first show a feature on any line. On a pipe, a later line is not yet known.
    survey = iter([(1, head)]) if source.is_pipe else source.again()
    keys = dict.fromkeys(key for found in records(survey) for _, record in found for key in record)
    if source.is_pipe and not keys.keys().isdisjoint(expected):
        keys |= dict.fromkeys(expected)
    names = list(keys)

    def read(wanted: Sequence[int]) -> Iterator[Batch]:
        for found in filter(None, records(source.again())):
            rows = [[as_cell(record.get(names[c], "")) for c in wanted] for _, record in found]
            yield from_rows(rows, wanted, [f"line {line}" for line, _ in found])

    return Contents(names, len(names), read)


def as_cell(value: object) -> str:
    return (
        NO_VALUE if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def _parquet(path: Path) -> Contents:
    from pyarrow import parquet

    def simple(column: Any) -> Any:
        if pa.types.is_floating(column.type) and not column.null_count:
            return column.cast(pa.float64())
        return column.cast(pa.string()).fill_null("")

    def read(wanted: Sequence[int]) -> Iterator[Batch]:
        done = 0
        try:
            with parquet.ParquetFile(path, buffer_size=1 << 20) as file:
                for batch in file.iter_batches(
                    columns=list(dict.fromkeys(names[c] for c in wanted))
                ):
                    columns = {c: simple(batch[names[c]]) for c in wanted}
                    yield Batch(columns, len(batch), lambda row, at=done: f"row {at + row + 1}")  # type: ignore[misc]
                    done += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path}: cannot be read as Parquet: {error}") from None

    try:
        names = [
            field.name for field in parquet.read_schema(path) if not pa.types.is_nested(field.type)
        ]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None
    return Contents(names, len(names), read)
