"""Whole files in memory, as the sequences that learning, evaluation and plots work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Scorer, scorer_of
from streamhmm.readings.grid import rules_of
from streamhmm.tables import steps
from streamhmm.tables.steps import Run
from streamhmm.tables.survey import LABEL_NAMES, symbols_in
from streamhmm.tables.table import ReadOptions, Table, loose

MAX_CELLS = 200_000_000  # steps × features on a grid, where a short period can ask for any number


@dataclass(frozen=True)
class Dataset:
    values: Floats
    begins: Flags
    times: Integers | None
    labels: Integers | None  # positions in `label_names`, and -1 for none
    label_names: list[str]


def open_whole(
    paths: Sequence[Path],
    spelling: ReadOptions,
    features: Sequence[Feature],
    others: Sequence[str | None],
) -> list[Table]:
    for path in paths:
        if not path.is_file() and (path.exists() or str(path) == "-"):
            raise InputError(
                f"{path}: is not a plain file, and this command reads its input more than once"
            )
    return [Table(path, spelling, features, [name for name in others if name]) for path in paths]


def label_feature(tables: Sequence[Table], name: str | None) -> Feature | None:
    label = None if name is None else symbols_in(tables, name)
    if label and not label.symbols:
        raise InputError(f"{tables[0].name}: the column {quote(name)} holds no labels")
    return label


def read_runs(
    tables: Sequence[Table],
    features: Sequence[Feature],
    label: Feature | None,
    timed: bool,
    scorer: Scorer | None = None,
) -> list[Run]:
    """Each stream of each file, with the labels as a last feature."""
    runs, wanted = [], [*features, *filter(None, [label])]
    for table in tables:
        for run in steps.gathered(steps.read_rows(table, wanted, timed, scorer)):
            if label:
                _settle_blank_labels(run.values, table.is_long, timed)
            runs.append(run)
    return runs


def _settle_blank_labels(values: Floats, is_long: bool, timed: bool) -> None:
    """Beside readings, an empty label means none. A label that reports by itself is held."""
    blank, read = values[:, -1] == ABSENT, (values[:, :-1] != ABSENT).any(axis=1)
    if not is_long and (read & ~blank).any():
        values[blank, -1] = np.nan
    elif not timed:  # on a grid, the grid holds it
        latest = np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))
        values[:, -1] = values[latest, -1]


def as_dataset(runs: Sequence[Run], rules: Integers | None, label: Feature | None) -> Dataset:
    if rules is not None and label:
        rules = np.append(rules, 1 << 60)
    parts, cells = [], 0
    for run in runs:
        for number, part in enumerate(steps.as_steps([run], rules, "the file")):
            part.begins[0] |= number == 0
            parts.append(part)
            if rules is not None and (cells := cells + part.values.size) > MAX_CELLS:
                raise InputError(
                    f"the period makes over {MAX_CELLS:,} values; use a longer one, or less data"
                )
    if not parts:
        raise InputError("the files hold no readings of the features")
    whole = steps.joined(parts)
    if not label:
        return Dataset(whole.values, whole.begins, whole.times, None, [])
    labels = np.nan_to_num(whole.values[:, -1], nan=-1).astype(np.int64)
    values = np.ascontiguousarray(whole.values[:, :-1])
    return Dataset(values, whole.begins, whole.times, labels, list(label.symbols or ()))


def load_for(
    model: Model,
    paths: Sequence[Path],
    spelling: ReadOptions,
    labels: str | None,
    guess_labels: bool = False,
) -> Dataset:
    """Files as the steps that `model` would take. A column's name may say that it holds labels."""
    scorer, rules = scorer_of(model), rules_of(model)
    tables = open_whole(paths, spelling, scorer.features, [labels])
    if labels is None and guess_labels:
        unused = (name for name in tables[0].names if loose(name) not in map(loose, scorer.names))
        labels = next((name for name in unused if loose(name) in LABEL_NAMES), None)
    label = label_feature(tables, labels)
    return as_dataset(
        read_runs(tables, scorer.features, label, rules is not None, scorer), rules, label
    )
