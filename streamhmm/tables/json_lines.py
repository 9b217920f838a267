"""JSON Lines. Arrow parses a block whose lines all have the same keys, and Python any other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import json as arrow_json
from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.readings.payloads import NOT_THERE, leaves, read_json
from streamhmm.tables import arrow
from streamhmm.tables.cells import NULL, STREAM, as_cell, loose
from streamhmm.tables.contents import Chunk, Contents, counted_from, picked_from
from streamhmm.tables.fields import Fields
from streamhmm.tables.headings import DEVICES
from streamhmm.tables.request import Wanted
from streamhmm.tables.text import Lines


def contents(source: Lines, head: str, asked: Wanted) -> Contents:
    # A recording may first show a feature on any line. On a pipe, a later line is not yet known.
    fields = Fields(source.name, asked, source.is_pipe)
    for line, text in [(1, head)] if source.is_pipe else source.again():
        fields.add(_keys_in(source.name, line, text))
    names = fields.names

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        for line, text in source.again():
            table = _regular(source.name, line, text)
            if table is not None and all(_is_filled(table, names[c]) for c in wanted):
                columns = {c: table[names[c]].combine_chunks() for c in wanted}
                yield Chunk(columns, len(table), _places(line, text))
            elif found := list(_records(source.name, line, text)):
                records = [record for _, record in found]
                places = [f"line {number}" for number, _ in found]
                columns = {c: column_of(records, names[c]) for c in wanted}
                yield Chunk(columns, len(records), places.__getitem__)

    found = Contents(names, len(names), read, source.is_pipe, is_messages=True)
    return fields.without_others(found)


def _places(first: int, text: str) -> Callable[[int], str]:
    place = counted_from("line", first)
    has_gaps = text.startswith("\n") or "\n\n" in text
    return picked_from(place, _filled_lines(text).tolist()) if has_gaps else place


def _filled_lines(text: str) -> NDArray[np.intp]:
    """Which of the lines that end are not empty, from 0."""
    ends = np.flatnonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
    return np.flatnonzero(np.diff(ends, prepend=-1) > 1)


def _keys_in(name: str, line: int, text: str) -> Iterable[Iterable[str]]:
    if (table := _regular(name, line, text)) is not None:
        return [table.column_names]
    return (record for _, record in _records(name, line, text))


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Values by their paths. The payload in a log of messages stays whole, for `messages.py`."""
    if {dict, list}.isdisjoint(map(type, record.values())):
        return record
    if "topic" in record and isinstance(record.get("payload"), dict | list):
        record = record | {"payload": to_json(record["payload"]).decode()}
    return dict(leaves(record))


def column_of(records: Sequence[dict[Any, Any]], key: Any) -> Any:
    """Only a key that is left out gives an empty cell. Empty text is no value, as it is live."""
    empty = "" if key == STREAM else NULL
    values = [record.get(key, NOT_THERE) for record in records]
    return arrow.texts(
        [
            "" if value is NOT_THERE else (value if type(value) is str else as_cell(value)) or empty
            for value in values
        ]
    )


def _is_filled(table: Any, key: str) -> bool:
    if key not in table.column_names:
        return False
    return table[key].type != pa.string() or bool(pc.min(pc.binary_length(table[key])).as_py())


def _records(name: str, first: int, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, row in enumerate(text.split("\n"), first):
        try:
            if row.strip():
                yield line, flattened(read_json(row.encode()))
        except (ValueError, AttributeError) as error:
            why = error if isinstance(error, ValueError) else "it is not an object"
            raise InputError(
                f"{name}, line {line}: is not a JSON object on one line: {why}"
            ) from None


def _regular(name: str, line: int, text: str) -> Any:
    """None if a value is null or left out, because Arrow cannot tell those apart."""
    end = text.find("\n", len(text) - len(text.lstrip("\n")))
    _, first = next(_records(name, line, text[: end + 1]), (0, {}))
    kinds = {str: pa.string(), float: pa.float64(), int: pa.float64()}
    if not first or not kinds.keys() >= set(map(type, first.values())):
        return None
    # A device's number is its name, which as a float would be spelt otherwise.
    if any(type(value) is not str for k, value in first.items() if loose(k) in {STREAM, *DEVICES}):
        return None
    schema = pa.schema({key: kinds[type(value)] for key, value in first.items()})
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data := text.encode()),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowInvalid:
        return None
    whole = len(table) == len(_filled_lines(text)) and not any(
        column.null_count for column in table.columns
    )
    return table if whole else None
