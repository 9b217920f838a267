import contextlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamhmm.cli.options import (
    Dates,
    Decimal,
    FeaturesBy,
    ModelFile,
    StreamsBy,
    Time,
    Timezone,
    spelling,
)


class Format(StrEnum):
    """How states are written."""

    CSV = "csv"
    JSONL = "jsonl"


def decode(
    model: ModelFile,
    file: Annotated[
        Path, Argument(metavar="[FILE|-]", help="Readings. By default, standard input.")
    ] = Path("-"),
    max_lag: Annotated[
        int, Option(min=0, help="Commit a state after this many later steps at most.")
    ] = 256,
    output_format: Annotated[
        Format, Option("--format", help="How to write the states.")
    ] = Format.CSV,
    time: Time = None,
    dates: Dates = None,
    decimal: Decimal = None,
    streams_by: StreamsBy = None,
    features_by: FeaturesBy = None,
    timezone: Timezone = None,
) -> None:
    """Write the state of each step of a file or a pipe."""
    from streamhmm.model.model import Model
    from streamhmm.model.scoring import scorer_of
    from streamhmm.tables.decoding import decode_table
    from streamhmm.tables.states import StateWriter
    from streamhmm.tables.stopping import SIGNALS
    from streamhmm.tables.table import Table

    loaded = Model.load(model)
    with contextlib.nullcontext() if file.is_file() else SIGNALS.put_off():
        table = Table(
            file,
            spelling(time, dates, decimal, timezone, streams_by, features_by),
            scorer_of(loaded).features,
        )
        writer = StateWriter(
            sys.stdout.buffer,
            loaded.states,
            as_json=output_format == Format.JSONL,
            timed=bool(table.time_columns),
            elapsed=table.is_elapsed,
            streams=table.stream_column is not None,
        )
        for stream, commits, times in decode_table(loaded, table, max_lag):
            writer.write(stream, commits, times)
