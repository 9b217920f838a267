"""A table through decoders, in memory that does not grow with its length."""

from collections.abc import Iterator

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.commits import Commits
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Integers
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.grid import rules_of
from streamhmm.tables.steps import as_steps, read_rows
from streamhmm.tables.table import Table


def decode_table(
    model: Model, table: Table, max_lag: int
) -> Iterator[tuple[str | None, Commits, Integers | None]]:
    """Each stream's commits as they become final, with their times."""
    scorer, rules = scorer_of(model), rules_of(model)
    decoders: dict[str | None, Decoder] = {}
    pending: dict[str | None, Integers] = {}  # the times of the steps not yet committed
    rows = read_rows(table, scorer.features, rules is not None, scorer)
    for run in as_steps(rows, rules, table.name):
        if run.stream not in decoders:
            decoders[run.stream], pending[run.stream] = (
                Decoder(model, max_lag),
                np.zeros(0, np.int64),
            )
        decoder, times = decoders[run.stream], None
        try:
            commits = decoder.push_encoded(run.values, run.begins)
        except Impossible as error:
            raise InputError(
                f"{table.name}, step {decoder.steps + error.step}: {error.cause}"
            ) from None
        if run.times is not None:
            times, pending[run.stream] = np.split(
                np.concatenate([pending[run.stream], run.times]), [len(commits)]
            )
            pending[run.stream] = pending[run.stream].copy()
        yield run.stream, commits, times
    for stream, decoder in decoders.items():
        yield stream, decoder.flush_many(), pending[stream] if table.time_columns else None
