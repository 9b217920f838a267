"""Files or frames as the sequences of steps that learning, evaluation and plots work on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.inference.sequences import beginnings
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Encoded, Impossible, Scorer, scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import rules_of, with_label
from streamhmm.readings.stepper import Stepper
from streamhmm.tables import cells, labels
from streamhmm.tables.frames import Frame
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.rehearsal import require_one_device
from streamhmm.tables.steps import Rows, blank_impossible

MAX_CELLS = 200_000_000  # steps × features on a grid, where a short period can ask for any number


@dataclass(frozen=True)
class Dataset:
    """Steps, with their sequences laid end to end."""

    values: Encoded
    begins: Flags
    times: Integers | None = None
    labels: tuple[Integers, list[str]] | None = None  # positions in the list, and -1 for none
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Streams:
    """The rows of each stream of each input. Any label is a row's last value."""

    batches: list[Batch]
    label: Feature | None
    warnings: list[str]


def load_for(model: Model, inputs: Sequence[Recorded]) -> Dataset:
    """The steps that `model` would take. Python's observations without times are steps already."""
    scorer = scorer_of(model)
    first = inputs[0]
    if isinstance(first, Frame) and first.is_array and not first.has_times and first.label is None:
        encoded = scorer.encode(first.observations)  # which need not copy an array
        return Dataset(encoded, beginnings(len(encoded), first.lengths))
    for each in inputs:
        require_one_device(each.open_keys(), model)
    are_steps = isinstance(first, Frame) and not any(each.has_times for each in inputs)
    rules = None if are_steps else rules_of(model)
    streams = read_streams(inputs, scorer.features, rules is not None, scorer)
    return as_dataset(streams, rules, scorer)


def read_streams(
    inputs: Sequence[Recorded],
    features: Sequence[Feature],
    timed: bool,
    scorer: Scorer | None = None,
) -> Streams:
    """Off a grid, `scorer` refuses a row whose values fit no state together."""
    label, warnings = _label_feature(inputs)
    batches = []
    for each in inputs:
        recordings, said = each.rows(features, label, timed)
        warnings += said
        for recording in recordings:
            parts = defaultdict(list)
            for rows in recording:
                if scorer and not timed:
                    _require_possible(scorer, rows)
                parts[rows.batch.stream].append(rows.batch)
            for stream in map(Batch.joined, parts.values()):
                batches.append(_settled(stream, each, timed) if label else stream)
    batches = [batch for batch in batches if len(batch)]
    if not batches:
        raise InputError(f"{inputs[0].name}: the features have no values")
    return Streams(batches, label, warnings)


def _label_feature(inputs: Sequence[Recorded]) -> tuple[Feature | None, list[str]]:
    """The labels as a feature, and a warning if some are words that mean no label."""
    name = inputs[0].label
    if name is None:
        return None, []
    words = sum((each.labels() for each in inputs), Counter[str]())
    label = Feature(name, cells.symbols_among(words))
    if not label.symbols:
        where = f"the column {quote(name)} holds" if name else "there are"
        raise InputError(f"{inputs[0].name}: {where} no labels")
    unknown = sorted(word for word in words if not cells.is_word(word))
    if not unknown:
        return label, []
    count = cells.plural(sum(words[word] for word in unknown), "row")
    return label, [f"{count} labelled {listing(unknown)} counted as having no label"]


def _require_possible(scorer: Scorer, rows: Rows) -> None:
    for steps in Stepper(None).take_rows(rows.batch):
        try:
            scorer.require_possible(np.ascontiguousarray(steps.values[:, : len(scorer.features)]))
        except Impossible as error:
            raise rows.refusal(error) from None


def _settled(rows: Batch, source: Recorded, timed: bool) -> Batch:
    """Beside readings, an empty label means none. A label that reports by itself is held."""
    values = rows.values
    blank = values[:, -1] == ABSENT
    read = (values[:, :-1] != ABSENT).any(axis=1)
    if not source.is_long and (read & ~blank).any():
        values[blank & read, -1] = np.nan
    elif not timed:  # on a grid, the grid holds it
        latest = np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))
        values[:, -1] = values[latest, -1]
    if timed or not source.is_messages:
        return rows
    times = None if rows.times is None else rows.times[read]
    return replace(rows, times=times, values=values[read], begins=rows.begins[read])


def _all_steps(rows: Batch, rules: Integers | None) -> Iterator[Batch]:
    stepper = Stepper(rules)
    yield from stepper.take_rows(rows)
    yield from stepper.finish()


def as_dataset(streams: Streams, rules: Integers | None, scorer: Scorer | None = None) -> Dataset:
    """On a grid, `scorer` finds the ticks whose values fit no state together."""
    if rules is not None and streams.label:
        rules = with_label(rules)
    parts = []
    size = 0
    for rows in streams.batches:
        for number, steps in enumerate(_all_steps(rows, rules)):
            steps.begins[0] |= number == 0
            parts.append(steps)
            size += steps.values.size
            if rules is not None and size > MAX_CELLS:
                raise InputError(
                    f"the period makes over {MAX_CELLS:,} values; use a longer one, or less data"
                )
    if not parts:
        raise InputError("the features have no values")
    whole = Batch.joined(parts)
    report = blank_impossible(scorer, whole) if scorer and rules is not None else None
    warnings = [*streams.warnings, report] if report else streams.warnings
    if not streams.label:
        return Dataset(whole.values, whole.begins, whole.times, None, warnings)
    known = labels.positions(whole.values[:, -1]), list(streams.label.symbols or ())
    values = np.ascontiguousarray(whole.values[:, :-1])
    return Dataset(values, whole.begins, whole.times, known, warnings)
