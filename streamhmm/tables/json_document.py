"""A file that is one JSON value, such as an array of readings. It is read whole."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from streamhmm.errors import InputError
from streamhmm.readings.payloads import read_json
from streamhmm.tables import json_lines
from streamhmm.tables.contents import Chunk, Contents, counted_from
from streamhmm.tables.fields import names_in
from streamhmm.tables.text import Text

MAX_SIZE = 100 << 20  # characters
_SERIES = "series"  # the column for the keys of lists that stand side by side
_ROWS_AT_ONCE = 50_000


def is_one(head: str, whole: bool) -> bool:
    """It begins as an array does, or with an object that goes over lines or holds the rows."""
    if re.match(r'\s*\[\s*([\[{"\]]|(-?[\d.eE+-]+|null|true|false)\s*[,\]]|$)', head):
        return True
    first, _, rest = head.lstrip().partition("\n")
    if not first.startswith("{"):
        return False
    if not first.rstrip().endswith("}"):
        return not rest.startswith("{")  # otherwise it is a line that was cut short
    return whole and not rest.strip() and bool(re.search(r"\[[^\]]*,.*,|\[\s*\{", first))


def contents(source: Text) -> Contents:
    document = _parsed(source)
    rows = _rows_in(document)
    if any(
        _holds_rows(item) for row in rows[:100] if isinstance(row, dict) for item in row.values()
    ):
        raise InputError(f"{source.name}: has a list of readings in each item; export it as CSV")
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

    top = document if isinstance(document, dict) else {}
    others = [key for key, item in top.items() if _holds_rows(item) and item is not rows]
    return Contents(
        names if is_named else None,
        len(names),
        read,
        is_messages=is_named,
        preamble=str(top.get("timezone", "")),
        left_out={} if _SERIES in names else dict.fromkeys(others, "it is another list of rows"),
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


def _rows_in(value: Any) -> list[Any]:
    """The longest list in it. Lists of one length, side by side in an object, are its columns."""
    if isinstance(value, list):
        if value and all(isinstance(item, list) for item in value) and _holds_objects(value):
            # As Home Assistant's history, in which only a list's first row may name its entity.
            return [_entity_of(item[0]) | row for item in value for row in item]
        if len(value) == 1 and isinstance(value[0], dict):
            return _rows_in(value[0])
        return value
    if not isinstance(value, dict):
        return []
    lists = {key: item for key, item in value.items() if isinstance(item, list)}
    are_rows = len(lists) > 1 and all(lists.values()) and _holds_objects(list(lists.values()))
    if are_rows and len({tuple(item[0]) for item in lists.values()}) == 1:
        return [{_SERIES: key} | row for key, item in lists.items() for row in item]
    length = max(map(len, lists.values()), default=0)
    plain = {k: item for k, item in lists.items() if len(item) == length and _is_plain(item)}
    as_columns = [dict(zip(plain, row, strict=True)) for row in zip(*plain.values(), strict=True)]
    return max([as_columns, *map(_rows_in, value.values())], key=len) or [value]


def _entity_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key == "entity_id"}


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 8 and not _is_plain(value)


def _holds_objects(lists: list[list[Any]]) -> bool:
    return all(isinstance(row, dict) for item in lists for row in item)


def _is_plain(items: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)
