"""Files that no model describes yet: their features and their time grid come from the files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.model.documents import seconds
from streamhmm.model.model import MAX_GAP_TICKS
from streamhmm.model.observations import Feature
from streamhmm.readings.grid import rules_for
from streamhmm.tables import dataset, infer_period
from streamhmm.tables.survey import choose_features, is_counter
from streamhmm.tables.table import ReadOptions


@dataclass(frozen=True)
class Training:
    features: list[Feature]
    left_out: dict[str, str]  # why, by column
    data: dataset.Dataset
    timing: dict[str, Any]  # the model's period, gap and stale_after, if it has a period
    proposal: float | None  # a period, if it has none and should


def load_training(
    paths: Sequence[Path],
    spelling: ReadOptions,
    chosen: Sequence[str],
    labels: str | None,
    period: str | None,
    gap: str | None,
) -> Training:
    pace: Any = seconds(period)
    if pace is not None and not 0.001 <= pace <= 1e8:
        raise InputError(f"a period of {period} is out of range; use 1ms to 1000d")
    patience: Any = seconds(gap)
    if gap is not None and not (pace and 1 <= patience / pace <= MAX_GAP_TICKS):
        raise InputError(f"--gap needs a --period, and is 1 to {MAX_GAP_TICKS:,} times as long")
    tables = dataset.open_whole(paths, spelling, [Feature(name, None) for name in chosen], [labels])
    features, left_out = choose_features(tables, chosen, labels)
    label = dataset.label_feature(tables, labels)
    runs = dataset.read_runs(tables, features, label, timed=pace is not None)
    counters = [
        n
        for n, feature in enumerate(features)
        if not (chosen or feature.symbols) and is_counter([run.values[:, n] for run in runs])
    ]
    if 0 < len(counters) < len(features):
        left_out |= {features[n].name: "it only counts up" for n in counters}
        features = [feature for feature in features if feature.name not in left_out]
        runs = [replace(run, values=np.delete(run.values, counters, axis=1)) for run in runs]
    if pace is None:
        return Training(
            features,
            left_out,
            dataset.as_dataset(runs, None, label),
            {},
            infer_period.proposed_period(runs, len(features)),
        )
    timing = infer_period.timing_for(runs, [feature.name for feature in features], pace)
    if gap is not None:
        timing |= {"gap": patience, "stale_after": dict.fromkeys(timing["stale_after"], patience)}
    rules = rules_for(pace, timing["gap"], list(timing["stale_after"].values()))
    return Training(features, left_out, dataset.as_dataset(runs, rules, label), timing, None)
