"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from streamhmm.errors import InputError
from streamhmm.tables.batches import Batch, Contents


def contents(path: Path) -> Contents:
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
