"""How well a model does on a recording, and what deciding sooner would cost."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.decoder import Decoder
from streamhmm.inference.offline import path_through, total_likelihood
from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Encoded, scorer_of
from streamhmm.readings.values import Unreadable, reader_for
from streamhmm.tables.dataset import Dataset, load_for
from streamhmm.tables.frames import frames_of

LAGS = (0, 1, 2, 4, 8, 16, 64, 256)
_TIMED_STEPS = 200_000  # delays need a step at a time, so they come from the first this many


def evaluate(
    model: Model, observations: Any, labels: Any = None, lengths: Sequence[int] | None = None
) -> dict[str, Any]:
    """What `streamhmm evaluate --json` prints, for observations and labels as `fit` takes them."""
    data = load_for(model, frames_of(observations, scorer_of(model).names, labels, lengths))
    for text in data.warnings:
        warnings.warn(text, stacklevel=2)
    return judge(model, data)


def judge(model: Model, data: Dataset) -> dict[str, Any]:
    values = data.values
    begins = data.begins
    if not len(begins):
        raise InputError("there are no observations to evaluate")
    path = path_through(engine_of(model), values, begins)[0]
    shares = np.bincount(path, minlength=len(model.states)) / len(path)
    delays = final_at(model, values[:_TIMED_STEPS], begins, LAGS[-1]) - np.arange(
        min(len(path), _TIMED_STEPS)
    )
    report: dict[str, Any] = {
        "steps": len(path),
        "sequences": int(begins.sum()),
        "log_likelihood": total_likelihood(model, values, begins),
        "flips": flips(path, begins),
        "time_in_state": dict(zip(model.states, shares.tolist(), strict=True)),
        "lags": [],
    }
    for lag in LAGS:
        decoder = Decoder(model, lag)
        live = np.concatenate(
            [decoder.push_encoded(values, begins).states, decoder.flush_many().states]
        )
        costs = {
            "mean_delay": float(np.minimum(delays, lag).mean()),
            "disagreement": float((live != path).mean()),
        }
        report["lags"].append({"max_lag": lag, "flips": flips(live, begins)} | costs)
    if data.labels is None:
        return report
    labels, label_names = data.labels
    meant, by_name = match_labels(model, path, labels, label_names)
    truth = np.append(meant, -1)[labels]
    known = labels >= 0
    if not known.any():
        raise InputError("no step has a label")
    guesses = _memoryless(model, values, shares)
    table = _confusion(labels, path, len(label_names), len(model.states)).tolist()
    return report | {
        "labelled_steps": int(known.sum()),
        "accuracy": float((path == truth)[known].mean()),
        "label_flips": flips(labels[known], np.diff(np.cumsum(begins)[known], prepend=0) > 0),
        "labels": {
            name: model.states[s] if s >= 0 else None
            for name, s in zip(label_names, meant, strict=True)
        },
        "labels_matched_by": "name" if by_name else "agreement",
        "confusion": {
            name: dict(zip(model.states, row, strict=True))
            for name, row in zip(label_names, table, strict=True)
        },
        "baseline": {
            "accuracy": float((guesses == truth)[known].mean()),
            "flips": flips(guesses, begins),
        },
    }


def flips(path: Any, begins: Flags) -> int:
    return int(np.count_nonzero((path[1:] != path[:-1]) & ~begins[1:]))


def final_at(model: Model, values: Encoded, begins: Flags, max_lag: int | None) -> Integers:
    """For each step, the step at which a live decoder commits it."""
    decoder = Decoder(model, max_lag)
    done = np.empty(len(values), np.int64)
    for first, table, rows in scorer_of(model).tables(values):
        for step, row in enumerate(rows.tolist(), first):
            if begins[step] and step:
                decoder.reset()
                done[step - 1] = step
            decoder.push_row(table[row])
            done[step] = step + 1 - decoder.pending
    done[-1] = len(values)
    return np.searchsorted(done, np.arange(len(values)), side="right")


def _memoryless(model: Model, values: Encoded, shares: Floats) -> Integers:
    """Each step's best state on its own evidence, given only how common each state is."""
    prior = np.log(shares + 1 / len(values))
    best = [
        (table[:, : len(prior)] + prior).argmax(axis=1)[rows]
        for _, table, rows in scorer_of(model).tables(values)
    ]
    return np.concatenate(best)


def _confusion(labels: Integers, path: Any, rows: int, columns: int) -> Integers:
    known = labels >= 0
    return np.bincount(labels[known] * columns + path[known], minlength=rows * columns).reshape(
        rows, columns
    )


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

    agreement = _confusion(labels, path, len(names), len(model.states))
    paired, states = linear_sum_assignment(agreement, maximize=True)
    meant[paired] = states
    return meant, False
