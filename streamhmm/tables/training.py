"""Readings that no model describes yet: their features and their time grid come from them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.model.documents import seconds
from streamhmm.model.families import BY_KIND
from streamhmm.model.model import MAX_GAP_TICKS
from streamhmm.model.observations import Feature
from streamhmm.readings.batch import Batch
from streamhmm.readings.grid import rules_for
from streamhmm.tables import cells, infer_period, survey, turns
from streamhmm.tables.dataset import Dataset, as_dataset, read_streams
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.useless import useless_columns

Span = str | float | timedelta  # "5s", or seconds


@dataclass(frozen=True)
class Training:
    """The steps to learn from, and what was decided in making them."""

    features: list[Feature]
    data: Dataset
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column
    timing: dict[str, Any] = field(default_factory=dict)  # a new period, gap and stale_after
    proposal: float | None = None  # a period, if it has none and should


def load_training(
    inputs: Sequence[Recorded],
    chosen: Sequence[str],
    period: Span | None,
    gap: Span | None,
    kind_of: Callable[[Feature], str | None] = lambda _: None,
) -> Training:
    """`kind_of` gives the family that the user asked for, since a grid treats symbols apart."""
    pace = as_seconds(period)
    patience = as_seconds(gap)
    if pace is not None and not 0.001 <= pace <= 1e8:
        raise InputError(f"a period of {period} is out of range; use 1ms to 1000d")
    if patience is not None and not (pace and 1 <= patience / pace <= MAX_GAP_TICKS):
        raise InputError(f"a gap needs a period, and is 1 to {MAX_GAP_TICKS:,} times as long")
    if inputs[0].is_array:
        chosen = chosen or inputs[0].candidates()
    left_out: dict[str, str] = {}
    if chosen:
        features = survey.named_features(inputs, chosen)
    else:
        features, left_out = survey.choose_features(inputs)
    streams = read_streams(inputs, features, timed=pace is not None)
    if not chosen and [(each.name, each.symbols) for each in features] == [("x0", None)]:
        turns.require_one_reading(inputs[0].name, streams.batches[0])
    useless = {} if chosen else useless_columns(inputs[0], features, streams.batches)
    if useless:
        left_out |= useless
        features = [feature for feature in features if feature.name not in useless]
        survey.require_some(inputs, features, left_out)
        # Which rows are steps depends on which columns are features.
        streams = read_streams(inputs, features, timed=pace is not None)
    if pace is None:
        proposal = infer_period.proposed_period(streams.batches, len(features))
        return Training(features, as_dataset(streams, None), left_out, proposal=proposal)
    symbolic = {
        feature.name: _is_symbolic(feature, kind_of(feature), streams.batches, n)
        for n, feature in enumerate(features)
    }
    timing = infer_period.timing_for(streams.batches, symbolic, pace, patience)
    rules = rules_for(pace, timing["gap"], timing["stale_after"] or {}, symbolic)
    return Training(features, as_dataset(streams, rules), left_out, timing)


def load_activity(
    inputs: Sequence[Recorded],
    chosen: Sequence[str],
    period: Span | None,
    gap: Span | None,
    kind_of: Callable[[Feature], str | None],
) -> Training:
    """For finding cycles, in the first feature. It is the only one, unless others are chosen."""
    if not all(each.has_times for each in inputs):
        raise InputError(f"{inputs[0].name}: cycles need each row's time; name its column")
    left_out: dict[str, str] = {}
    if not chosen:
        features, left_out = survey.choose_features(inputs)
        numeric = [feature.name for feature in features if feature.symbols is None]
        named = [name for name in numeric if re.search("(power|watts?)$", cells.loose(name))]
        chosen = named if len(named) == 1 else numeric
        if len(chosen) != 1:
            raise InputError(
                f"{inputs[0].name}: name the column that shows the machine's activity as the"
                f" feature; found {listing(numeric)}"
            )
        unused = [feature.name for feature in features if feature.name not in chosen]
        left_out |= dict.fromkeys(unused, f"cycles are found in {quote(chosen[0])}")
    first = survey.named_features(inputs, chosen[:1])
    if period is None:
        period = infer_period.busy_period(read_streams(inputs, first, timed=True).batches)
    training = load_training(
        inputs, chosen, period, gap, lambda f: "gaussian" if f.name == first[0].name else kind_of(f)
    )
    if training.features[0].symbols is not None:
        raise InputError(f"cycles are found in numbers, and {quote(chosen[0])} holds text")
    return replace(training, left_out=left_out)


def _is_symbolic(feature: Feature, kind: str | None, streams: Sequence[Batch], column: int) -> bool:
    if feature.symbols is not None:
        return True
    if kind is not None:
        return kind in BY_KIND and BY_KIND[kind].symbolic
    return survey.is_switch(np.concatenate([rows.values[:, column] for rows in streams]))


def as_seconds(span: Span | None) -> float | None:
    if span is None:
        return None
    found = span.total_seconds() if isinstance(span, timedelta) else seconds(span)
    if not isinstance(found, Real):
        raise InputError(f'{quote(span)} is no duration; give seconds, or text such as "5s"')
    return float(found)
