"""Whole sequences at once. `lengths` says that the observations are several, end to end."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamhmm.inference.passes import passes_of
from streamhmm.inference.sequences import beginnings, in_parallel, shares
from streamhmm.inference.trellis import Codes, Engine, Trellis, engine_of
from streamhmm.kernels.memory import FLUSH, SCORE, STATE_MASK, allocate
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.model import Model
from streamhmm.model.scoring import Encoded, scorer_of

_read_float = struct.Struct("d").unpack_from
_FEW_STEPS = 256
_MOST_POINTERS = 1 << 25  # bytes of ψ that are worth keeping to the end


def viterbi(
    model: Model, observations: Any, lengths: Sequence[int] | None = None
) -> tuple[Codes, float]:
    """The most probable path, as positions in `model.states`, and its joint log-probability.

    With a classifier, the second is a score of the path, and no probability.
    """
    engine = engine_of(model)
    encoded = engine.scorer.encode(observations)
    return path_through(engine, encoded, beginnings(len(encoded), lengths))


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
    if len(path) <= _FEW_STEPS:
        return path, _trace_at_the_end(engine, encoded, begins, path, 0)
    return path, _trace_on_all_cores(engine, encoded, begins, path)


def _trace_on_all_cores(engine: Engine, encoded: Encoded, begins: Flags, path: Codes) -> float:
    def decode(share: slice) -> float:
        fits = len(path) * engine.row_bytes <= _MOST_POINTERS
        way = _trace_at_the_end if fits else _trace_as_paths_meet
        return way(engine, encoded[share], begins[share], path[share], share.start)

    return sum(in_parallel(decode, shares(begins, engine.states)))


def _trace_at_the_end(
    engine: Engine, encoded: Encoded, begins: Flags, path: Codes, offset: int
) -> float:
    """Fills in the path, and returns its score."""
    memory, history = allocate(engine.states, 1 << len(path).bit_length()), engine.history()
    for at, table, rows in engine.evidence().tables(encoded, offset, begins):
        flags = begins[at:] if at else begins
        engine.whole(engine.chain, memory, table, rows, flags, path, history)
    return _read_float(memory.data, 8 * SCORE)[0]  # type: ignore[no-any-return]


def _trace_as_paths_meet(
    engine: Engine, encoded: Encoded, begins: Flags, path: Codes, offset: int
) -> float:
    """The same, keeping the backpointers of the pending steps only."""
    trellis, written = Trellis(engine, None), 0
    for at, table, rows in engine.evidence().tables(encoded, offset, begins):
        written += trellis.steps(table, rows, begins[at : at + len(rows)], path[written:])
    path[written:] = trellis.force(len(path), FLUSH)
    path &= STATE_MASK
    return trellis.score


def total_likelihood(model: Model, encoded: Encoded, begins: Flags) -> float:
    passes, scorer = passes_of(model), scorer_of(model)

    def score(share: slice) -> float:
        return passes.log_likelihood(scorer, encoded[share], begins[share], share.start)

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
        passes.smooth(engine.evidence(), encoded[share], begins[share], result[share], share.start)

    in_parallel(smooth, shares(begins, passes.states))
    return result[:, : passes.states]
