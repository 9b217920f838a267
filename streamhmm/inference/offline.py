"""Whole sequences at once. `lengths` says that the observations are several, end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamhmm.inference.passes import passes_of
from streamhmm.inference.sequences import beginnings, in_parallel, shares
from streamhmm.inference.trellis import Codes, Engine, Trellis, engine_of
from streamhmm.kernels.memory import FLUSH, STATE_MASK
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.model import Model
from streamhmm.model.scoring import Encoded, scorer_of


def viterbi(
    model: Model, observations: Any, lengths: Sequence[int] | None = None
) -> tuple[Codes, float]:
    """The most probable path, as positions in `model.states`, and its joint log-probability.

    With a classifier, the second is a score of the path, and no probability.
    """
    return path_through(engine_of(model), *prepare(model, observations, lengths))


def log_likelihood(model: Model, observations: Any, lengths: Sequence[int] | None = None) -> float:
    """The log-probability of the observations, summed over every path."""
    return total_likelihood(model, *prepare(model, observations, lengths))


def posteriors(model: Model, observations: Any, lengths: Sequence[int] | None = None) -> Floats:
    """[step, state]: each state's probability at each step, given the whole sequence."""
    return posteriors_of(model, *prepare(model, observations, lengths))


def filtered(model: Model, observations: Any, lengths: Sequence[int] | None = None) -> Floats:
    """[step, state]: each state's probability at each step, given the sequence up to it."""
    return filtered_of(model, *prepare(model, observations, lengths))


def prepare(
    model: Model, observations: Any, lengths: Sequence[int] | None
) -> tuple[Encoded, Flags]:
    encoded = scorer_of(model).encode(observations)
    return encoded, beginnings(len(encoded), lengths)


def path_through(engine: Engine, encoded: Encoded, begins: Flags) -> tuple[Codes, float]:
    path = np.empty(len(encoded), np.int32)

    def decode(share: slice) -> float:
        trellis = Trellis(engine, None)
        written = share.start
        flags = begins[share]
        for at, table, rows in engine.evidence().tables(encoded[share], share.start, flags):
            written += trellis.steps(table, rows, flags[at : at + len(rows)], path[written:])
        path[written : share.stop] = trellis.force(len(path), FLUSH)
        path[share] &= STATE_MASK
        return trellis.score

    return path, sum(in_parallel(decode, shares(begins, engine.states)))


def total_likelihood(model: Model, encoded: Encoded, begins: Flags) -> float:
    passes, scorer = passes_of(model), scorer_of(model)

    def score(share: slice) -> float:
        return passes.filter(scorer, encoded[share], begins[share].copy(), None, share.start)

    return sum(in_parallel(score, shares(begins, passes.states)))


def filtered_of(model: Model, encoded: Encoded, begins: Flags) -> Floats:
    passes = passes_of(model)
    result = passes.rows(len(encoded))
    passes.filter(engine_of(model).evidence(), encoded, begins.copy(), result)
    return passes.probabilities(result)


def posteriors_of(model: Model, encoded: Encoded, begins: Flags) -> Floats:
    passes, engine = passes_of(model), engine_of(model)
    result = passes.rows(len(encoded))

    def smooth(share: slice) -> None:
        flags = begins[share].copy()
        passes.filter(engine.evidence(), encoded[share], flags, result[share], share.start)
        passes.smooth(result[share], flags)

    in_parallel(smooth, shares(begins, passes.states))
    return result[:, : passes.states]
