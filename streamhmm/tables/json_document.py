"""A file that is one JSON value, such as an array of readings. It is read whole."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from streamhmm.errors import InputError
from streamhmm.readings.payloads import read_json
from streamhmm.tables import json_lines
from streamhmm.tables.contents import Chunk, Contents, counted_from
from streamhmm.tables.fields import names_in
from streamhmm.tables.json_rows import rows_in
from streamhmm.tables.json_tables import FEW
from streamhmm.tables.text import Text

MAX_SIZE = 100 << 20  # characters
_ROWS_AT_ONCE = 50_000


def is_one(head: str, whole: bool) -> bool:
    """It begins as an array does, or with an object that goes over lines or holds the rows."""
    if re.match(r"\[ *[\d.]+\] +\[?[^\W\d]", head):  # a line of a log
        return False
    if re.match(r'\s*\[\s*([\[{"\]]|(-?[\d.eE+-]+|null|true|false)\s*[,\]]|$)', head):
        return True
    first, _, rest = head.lstrip().partition("\n")
    if not first.startswith("{"):
        return False
    if not first.rstrip().endswith("}"):
        return not rest.startswith("{")  # otherwise it is a line that was cut short
    if not whole or rest.strip():
        return False
    has_row_keys = len(re.findall(r'"\d[^"]*"\s*:|"\s*:\s*\{', first[: 1 << 16])) > FEW
    return has_row_keys or bool(re.search(r"\[[^\]]*,.*,|\[\s*\{", first))


def contents(source: Text, features: Sequence[str]) -> Contents:
    document = _parsed(source)
    rows, left_out, units = rows_in(document, source.name, features)
    if rows and all(isinstance(row, dict) for row in rows):
        records: list[dict[Any, Any]] = list(map(json_lines.flattened, rows))
        names: list[Any] = names_in(source.name, records)
        is_named = True
    else:
        records = [dict(enumerate(row if isinstance(row, list) else [row])) for row in rows]
        names = list(range(max(map(len, records), default=0)))
        is_named = False

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        for start in range(0, len(records), _ROWS_AT_ONCE):
            some = records[start : start + _ROWS_AT_ONCE]
            cells = {c: json_lines.column_of(some, names[c]) for c in wanted}
            yield Chunk(cells, len(some), counted_from("item", start + 1))

    inner = document[0] if isinstance(document, list) and len(document) == 1 else document
    top = inner if isinstance(inner, dict) else {}
    return Contents(
        names if is_named else None,
        len(names),
        read,
        is_messages=is_named,
        units=[units.get(name, "") for name in names] if units else (),
        preamble=f"utc_offset_seconds {top.get('utc_offset_seconds')} {top.get('timezone')}",
        left_out=left_out,
    )


def _parsed(source: Text) -> Any:
    parts, size = [], 0
    for _, text in source.again():
        parts.append(text)
        size += len(text)
        if size > MAX_SIZE:
            raise InputError(
                f"{source.name}: is one JSON value of over {MAX_SIZE >> 20} MiB;"
                " write one object a line (JSON Lines), or CSV"
            )
    # `jq` and `mosquitto_sub --pretty` write one value after another.
    text, joins = re.subn(r"(?<=[}\]])[ \t]*\n(?=\n*[{\[])", ",\n", "".join(parts))
    try:
        return read_json((f"[{text}]" if joins else text).encode())
    except ValueError as error:
        raise InputError(f"{source.name}: is not valid JSON: {error}") from None
