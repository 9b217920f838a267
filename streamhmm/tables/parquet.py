"""Parquet files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from streamhmm.errors import InputError, quote
from streamhmm.tables import arrow
from streamhmm.tables.contents import Chunk, Contents, counted_from


def contents(path: Path) -> Contents:
    def simple(column: Any) -> Any:
        if pa.types.is_floating(column.type) and not column.null_count:
            return column.cast(pa.float64())
        return column.cast(pa.string()).fill_null(arrow.text(""))

    def read(wanted: Sequence[int]) -> Iterator[Chunk]:
        done = 0
        try:
            with parquet.ParquetFile(path, buffer_size=1 << 20) as file:
                for chunk in file.iter_batches(
                    columns=list(dict.fromkeys(names[c] for c in wanted))
                ):
                    columns = {c: simple(chunk[names[c]]) for c in wanted}
                    yield Chunk(columns, len(chunk), counted_from("row", done + 1))
                    done += len(chunk)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path}: cannot be read as Parquet: {error}") from None

    try:
        schema = parquet.read_schema(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None
    if twins := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{path}: several columns are named {quote(twins[0])}; rename all but one")
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    names = [name for name in schema.names if name not in nested]
    left_out = dict.fromkeys(nested, "it holds lists or records")
    return Contents(names, len(names), read, left_out=left_out)
