"""How well a model does on a recording, and what deciding sooner would cost."""

import warnings
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.decoder import Decoder
from streamhmm.inference.offline import path_through, total_likelihood
from streamhmm.inference.trellis import Engine, Trellis, engine_of
from streamhmm.kernels.memory import FLUSH, OLDEST
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.learning import metrics
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Tables, scorer_of
from streamhmm.readings.values import Unreadable, reader_for
from streamhmm.tables.dataset import Dataset, load_for
from streamhmm.tables.frames import frames_of

LIVE_LAG = 256  # the default `max_lag`
LAGS = (0, 1, 2, 4, 8, 16, 64, LIVE_LAG)
_TIMED_STEPS = 200_000  # delays need a step at a time, so without labels only this many are timed


def evaluate(
    model: Model, observations: Any, labels: Any = None, lengths: Sequence[int] | None = None
) -> dict[str, Any]:
    """What `streamhmm evaluate --json` prints, for observations and labels as `fit` takes them."""
    data = load_for(model, frames_of(observations, scorer_of(model).names, labels, lengths))
    for text in data.warnings:
        warnings.warn(text, stacklevel=2)
    return judge(model, data)


def judge(model: Model, data: Dataset) -> dict[str, Any]:
    values, begins, engine = data.values, data.begins, engine_of(model)
    if not len(begins):
        raise InputError("there are no observations to evaluate")
    # Labels cannot flip where there are none, so with labels no flip counts there.
    counted = None if data.labels is None else data.labels[0] >= 0
    path = path_through(engine, values, begins)[0].astype(np.int64)
    shares = np.bincount(path, minlength=len(model.states)) / len(path)
    timed = slice(_TIMED_STEPS if data.labels is None else None)
    tables = engine.evidence().tables(values[timed], 0, begins[timed])
    times = committed_at(engine, tables, begins[timed])
    report: dict[str, Any] = {
        "steps": len(path),
        "sequences": int(begins.sum()),
        "log_likelihood": total_likelihood(model, values, begins),
        "flips": metrics.flips(path, begins, counted),
        "time_in_state": dict(zip(model.states, shares.tolist(), strict=True)),
        "lags": [],
    }
    for lag in LAGS:
        decoder = Decoder(model, lag)
        pushed = decoder.push_encoded(values, begins)
        live = np.concatenate([pushed.states, decoder.flush_many().states], dtype=np.int64)
        costs = {
            "max_lag": lag,
            "flips": metrics.flips(live, begins, counted),
            "mean_delay": float(np.minimum(times - np.arange(len(times)), lag).mean()),
            "disagreement": float((live != path).mean()),
        }
        report["lags"].append(costs)
    if data.labels is None:
        return report
    guesses = memoryless(engine.evidence().tables(values, 0, begins), shares, model)
    return report | _against_labels(model, data.labels, begins, path, guesses, live, times)


def _against_labels(
    model: Model,
    labelled: tuple[Integers, list[str]],
    begins: Flags,
    path: Integers,
    guesses: Integers,
    live: Integers,
    times: Integers,
) -> dict[str, Any]:
    labels, names = labelled
    known = labels >= 0
    if not known.any():
        raise InputError("no step has a label")
    states = len(model.states)
    meant, by_name = match_labels(model, path, labels, names)
    # A label with no state is a class of its own, which is never decoded.
    classes = np.where(meant >= 0, meant, states + np.arange(len(names)))
    truth = np.append(classes, -1)[labels]
    size = states + len(names)
    square = metrics.confusion(truth, path, size, size)
    totals = square.sum(axis=1)
    table = metrics.confusion(labels, path, len(names), states).tolist()
    entries = metrics.entries(truth, live, begins, times, size)
    return {
        "labelled_steps": int(known.sum()),
        "accuracy": float((path == truth)[known].mean()),
        "macro_f1": metrics.macro_f1(square),
        "recall": {
            state: float(square[n, n] / totals[n]) if totals[n] else None
            for n, state in enumerate(model.states)
        },
        "majority": float(totals.max() / totals.sum()),
        "changes": {state: _changes(entries[n], model) for n, state in enumerate(model.states)},
        "label_flips": metrics.flips(labels, begins, known),
        "labels": {
            name: model.states[s] if s >= 0 else None for name, s in zip(names, meant, strict=True)
        },
        "labels_matched_by": "name" if by_name else "agreement",
        "confusion": {
            name: dict(zip(model.states, row, strict=True))
            for name, row in zip(names, table, strict=True)
        },
        "baseline": {
            "accuracy": float((guesses == truth)[known].mean()),
            "macro_f1": metrics.macro_f1(metrics.confusion(truth, guesses, size, size)),
            "flips": metrics.flips(guesses, begins, known),
        },
    }


def _changes(entries: metrics.Entries, model: Model) -> dict[str, Any]:
    delay = float(median(entries.delays)) if entries.delays else None
    return {
        "entries": entries.true,
        "missed": entries.missed,
        "false": entries.false,
        "median_delay": delay,
        "median_delay_seconds": None if delay is None or not model.period else delay * model.period,
    }


def committed_at(engine: Engine, tables: Tables, begins: Flags) -> Integers:
    """For each step, the step at which a live decoder commits it."""
    trellis = Trellis(engine, LIVE_LAG)
    done = np.empty(len(begins), np.int64)  # how many are committed after each step
    starts = set(np.flatnonzero(begins[1:]) + 1)
    for first, table, rows in tables:
        for step, row in enumerate(rows.tolist(), first):
            if step in starts:
                trellis.force(step, FLUSH)
                trellis.restart()
                done[step - 1] = step
            trellis.step(table[row])
            done[step] = trellis.head[OLDEST]
    done[-1] = len(begins)
    return np.searchsorted(done, np.arange(len(begins)), side="right")


def memoryless(tables: Tables, shares: Floats, model: Model) -> Integers:
    """Each step's best state on its own evidence, given only how common each state is."""
    prior = np.log(shares + 1e-9)
    if model.classifier:  # its trees know that already, so only take the offsets out again
        prior = -model.classifier.weight * np.array(model.classifier.offsets)
    best = [(table[:, : len(prior)] + prior).argmax(axis=1)[rows] for _, table, rows in tables]
    return np.concatenate(best)


def match_labels(
    model: Model, path: Any, labels: Integers, names: Sequence[str]
) -> tuple[Integers, bool]:
    """Each label's state or -1, and whether names settled that.

    Where no label is a state's name, they are paired one to one so as to agree the most.
    """
    read = reader_for(Feature("label", model.states))
    meant = np.full(len(names), -1)
    for n, name in enumerate(names):
        try:
            meant[n] = np.nan_to_num(read(name), nan=-1)
        except Unreadable:
            continue
    if (meant >= 0).any():
        return meant, True
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    agreement = metrics.confusion(labels, path, len(names), len(model.states))
    paired, states = linear_sum_assignment(agreement, maximize=True)
    meant[paired] = states
    return meant, False
