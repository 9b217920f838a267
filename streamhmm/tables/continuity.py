"""Whether rows follow one another as one device's would, by what the model knows of its states."""

from collections.abc import Iterable

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND

_MOST_MEMORY = 0.9  # so that one glitch, or a model too sure of itself, does not decide
_NO_PAIRS = np.zeros(0)
_LEAST_ODDS = 2
_LEAST_ODDS_A_ROW = 1.25  # a model that only fits loosely does not come to this


def seem_unrelated(model: Model, streams: Iterable[Batch]) -> bool:
    """Whether each row's state is likelier to be drawn afresh than to follow from the last."""
    parts = [_log_odds_of_one_device(model, rows) for rows in streams]
    against = -np.concatenate([_NO_PAIRS, *parts])
    least = max(np.log(_LEAST_ODDS), len(against) * np.log(_LEAST_ODDS_A_ROW))
    return bool(against.sum() > least)


def _log_odds_of_one_device(model: Model, rows: Batch) -> Floats:
    """For each pair of neighbours. A state is kept by its memory, or else any is as likely."""
    values = np.where(rows.values == ABSENT, np.nan, rows.values)
    has_value = ~np.isnan(values).all(axis=1)
    if np.count_nonzero(has_value) < 2:
        return _NO_PAIRS
    try:
        chances = _chances(model, values[has_value])
    except Impossible:  # the decoder will say so
        return _NO_PAIRS
    memory = _memory(model)
    if model.period and rows.times is not None:
        ticks = np.diff(rows.times[has_value]) / (model.period * SECOND)
        memory = memory ** np.maximum(ticks, 1)[:, None]
    memory = np.minimum(memory, _MOST_MEMORY)
    if_kept = len(model.states) * chances[1:]
    odds = chances[:-1] * (memory * if_kept + 1 - memory)
    log_odds: Floats = np.log(odds.sum(axis=1))
    return log_odds


def _chances(model: Model, values: Floats) -> Floats:
    """[row, state], by each row alone."""
    tables = scorer_of(model).tables(values)
    logs = np.concatenate([table[rows, : len(model.states)] for _, table, rows in tables])
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances: Floats = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    return chances


@per_model
def _memory(model: Model) -> Floats:
    """By state, from 0 if it stays no more often than by chance, to 1 if it always does."""
    count = len(model.states)
    stays = np.array([row[n] for n, row in enumerate(model.transitions)])
    memory: Floats = np.maximum(count * stays - 1, 0) / max(count - 1, 1)
    return memory
