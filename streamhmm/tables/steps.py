"""A table's rows as a model's steps: encoded, split by stream, and put on the time grid."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import ABSENT, LAST_READING, NEVER
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Impossible, Scorer
from streamhmm.readings.grid import Grid
from streamhmm.readings.times import write_time
from streamhmm.tables import cells, columns
from streamhmm.tables.ordering import require_times
from streamhmm.tables.table import Table


@dataclass(frozen=True)
class Run:
    """Consecutive rows or steps of one stream."""

    stream: str | None
    times: Integers | None
    values: Floats
    begins: Flags  # where a sequence begins, after the stream's first


def read_rows(
    table: Table, features: Sequence[Feature], timed: bool, scorer: Scorer | None = None
) -> Iterator[Run]:
    """An empty cell is ABSENT. `scorer`, whose features come first, refuses impossible rows."""
    if timed and not table.time_columns:
        raise InputError(
            f"{table.name}: a period needs each row's time; name its column with --time"
        )
    wanted = [table.column(feature.name) for feature in features]
    converters = [columns.converter(feature, table.decimal) for feature in features]
    for batch, times in table.batches(wanted, by_time=timed):
        values = np.empty((batch.size, len(wanted)))
        for n, (column, convert) in enumerate(zip(wanted, converters, strict=True)):
            with table.blaming(batch, column):
                values[:, n] = convert(batch.columns[column])
        # A row with neither a time nor a value, such as one of units, is no step.
        real = None
        if times is not None and times.min() == NEVER:
            real = (times != NEVER) | np.isfinite(values).any(axis=1)
            if timed:
                require_times(batch, np.where(real, times, 0), table.name)
        try:
            if scorer:
                scorer.require_possible(without_absent(values[:, : len(scorer.names)]))
        except Impossible as error:
            raise InputError(f"{table.name}, {batch.place(error.step)}: {error.cause}") from None
        groups: dict[str | None, Any] = {None: slice(None) if real is None else real}
        if table.stream_column is not None:
            streams, which = columns.distinct(batch.columns[table.stream_column])
            places = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
            kept = places if real is None else [rows[real[rows]] for rows in places]
            groups = dict(zip(streams, kept, strict=True))
        for stream, rows in groups.items():
            if len(own := values[rows]):
                moments = None if times is None else times[rows]
                yield Run(
                    stream and cells.unguarded(stream), moments, own, np.zeros(len(own), np.bool_)
                )


def without_absent(values: Floats) -> Floats:
    absent = values == ABSENT
    return np.where(absent, np.nan, values) if absent.any() else np.ascontiguousarray(values)


def as_steps(runs: Iterable[Run], rules: Integers | None, name: str) -> Iterator[Run]:
    """Without a grid's rules, a row is a step."""
    if rules is None:
        yield from (
            Run(run.stream, run.times, without_absent(run.values), run.begins) for run in runs
        )
        return
    grids: defaultdict[str | None, Grid] = defaultdict(lambda: Grid(rules))
    begun: set[str | None] = set()

    def marked(stream: str | None, times: Integers, values: Floats, begins: Flags) -> Run:
        begins[0] &= stream in begun
        begun.add(stream)
        return Run(stream, times, values, begins)

    for run in runs:
        assert run.times is not None
        grid, said = grids[run.stream], (run.values != ABSENT).any(axis=1)
        times = run.times[said]
        if (back := np.diff(times, prepend=grid.clock[LAST_READING]) < 0).any():
            moment = write_time(int(times[back.argmax()]))
            raise InputError(
                f"{name}: the time goes back to {moment}; sort the rows, or give them as a file"
            )
        for steps in grid.advance(times, run.values[said], int(times[-1])) if len(times) else ():
            yield marked(run.stream, *steps)
    for stream, grid in grids.items():
        yield from (marked(stream, *steps) for steps in grid.finish())


def gathered(runs: Iterable[Run]) -> list[Run]:
    """Each stream whole, in memory."""
    streams = defaultdict(list)
    for run in runs:
        streams[run.stream].append(run)
    return [joined(parts) for parts in streams.values()]


def joined(parts: Sequence[Run]) -> Run:
    times = [part.times for part in parts if part.times is not None]
    values, begins = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("values", "begins")
    )
    return Run(
        parts[0].stream, np.concatenate(times) if len(times) == len(parts) else None, values, begins
    )
