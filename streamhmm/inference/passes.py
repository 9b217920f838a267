"""The forward and backward passes, on the quickest kernels that are exact for a chain."""

import functools
from abc import ABC, abstractmethod
from math import isnan, log

import numpy as np

from streamhmm.kernels import extended, scaled
from streamhmm.kernels.packing import (
    MAX_LANES,
    Flags,
    Floats,
    Integers,
    aligned,
    lanes_for,
    width_for,
)
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Encoded, Scorer
from streamhmm.model.stream_scoring import StreamScorer

_NONE = np.zeros((0, 0))
_BLOCK_CELLS = 1 << 15  # of the backward pass, so that they are counted while in the cache
# Of a slot in the lists, in rows of a dense matrix: on a diagonal, and scattered.
_SLOT_COST, _SCATTERED_SLOT_COST = 8, 16
Evidence = Scorer | StreamScorer


class Passes(ABC):
    """Forward-backward for one chain. `offset` numbers the steps in an error."""

    def __init__(self, start: Floats, transitions: Floats) -> None:
        self.start, self.transitions = start, transitions
        self.states = len(start)
        self.width, self.lanes = width_for(self.states), lanes_for(self.states)

    @abstractmethod
    def carry(self) -> Floats:
        """What `advance` keeps between calls, and under it a row for the last step's α."""

    @abstractmethod
    def advance(
        self,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
        predictions: Floats = _NONE,
    ) -> float:
        """Some steps' log-likelihood. `filtered` gets each α, or if it has one row, the last.

        A scaled pass writes each α A to any `predictions`.
        """

    @abstractmethod
    def smooth(
        self,
        scorer: Evidence,
        encoded: Encoded,
        begins: Flags,
        out: Floats,
        offset: int = 0,
        moves: Floats | None = None,
    ) -> float:
        """`filter`, with posteriors in `out`. Adds each transition's expected count to `moves`."""

    def probabilities(self, filtered: Floats) -> Floats:
        """A row that `advance` wrote, or several, as distributions."""
        rows = filtered[..., : self.states]
        return rows / rows.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]

    def log_likelihood(
        self, scorer: Evidence, encoded: Encoded, begins: Flags, offset: int = 0
    ) -> float:
        return self.filter(scorer, encoded, begins.copy(), None, offset)

    def filter(
        self,
        scorer: Evidence,
        encoded: Encoded,
        begins: Flags,
        out: Floats | None,
        offset: int = 0,
        predictions: Floats = _NONE,
    ) -> float:
        """The log-likelihood of whole sequences. It sets `begins` where no path goes on."""
        carry, result = self.carry(), 0.0
        for first, table, rows in scorer.tables(encoded, offset, begins):
            span = slice(first, first + len(rows))
            filtered = carry[-1:] if out is None else out[span]
            result += self.advance(carry, table, rows, begins[span], filtered, predictions[span])
            if isnan(result):
                break
        return result

    def updated(self, carry: Floats) -> Floats:
        """A `carry` from a snapshot, in today's form."""
        return carry

    def rows(self, steps: int) -> Floats:
        return aligned(steps * self.width).reshape(steps, self.width)


class Scaled(Passes):
    """On plain probabilities. If the chain has zeros, a result is NaN where it may be inexact."""

    def __init__(self, start: Floats, transitions: Floats, has_zeros: bool = False) -> None:
        super().__init__(start, transitions)
        self._chain = scaled.pack_chain(start, transitions)
        self._forward = scaled.forward(self.lanes, has_zeros)

    def carry(self) -> Floats:
        return self.rows(2)

    def advance(
        self,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
        predictions: Floats = _NONE,
    ) -> float:
        spare = np.empty(table.size + len(table))
        return self._forward(self._chain, carry, table, rows, begins, filtered, predictions, spare)  # type: ignore[no-any-return]

    def smooth(
        self,
        scorer: Evidence,
        encoded: Encoded,
        begins: Flags,
        out: Floats,
        offset: int = 0,
        moves: Floats | None = None,
    ) -> float:
        is_wide = self.states > MAX_LANES  # then keeping α A is quicker than working it out again
        predictions = self.rows(len(out)) if is_wide else _NONE
        result = self.filter(scorer, encoded, begins, out, offset, predictions)
        if isnan(result):
            return result
        backward, spare = scaled.backward(self.lanes, is_wide), self.rows(1)
        size = max(128, _BLOCK_CELLS // self.width)
        buffer = _NONE if is_wide else self.rows(min(size, len(out)))
        counts = _NONE if moves is None else np.zeros((self.width, self.width))
        for end in range(len(out) - 1, 0, -size):
            first = max(0, end - size)
            ratios = predictions[first:end] if is_wide else buffer[: end - first]
            alphas = _NONE if moves is None else out[first:end].copy()
            backward(self._chain, out[first : end + 1], begins[first : end + 1], ratios, spare)
            if moves is not None:
                counts += alphas.T @ ratios
        if moves is not None:
            moves += counts[: self.states, : self.states] * self.transitions
        return result


class Extended(Passes):
    """For a chain with zeros. Where it is the quicker, a scaled pass is tried first."""

    def __init__(self, start: Floats, transitions: Floats) -> None:
        super().__init__(start, transitions)
        into, self._out_of = extended.lists_of(transitions), extended.lists_of(transitions.T)
        self._chain = extended.pack_chain(start, into, self._out_of)
        self._spare_size = extended.spare_size(self.width, into[0])
        self._forward = extended.forward(self.lanes)
        lists, is_by_diagonals = into
        slot_cost = _SLOT_COST if is_by_diagonals else _SCATTERED_SLOT_COST
        is_dense = slot_cost * lists.depths.mean() >= self.width
        self._may_scale = (
            is_dense and transitions[transitions > 0].min() >= scaled.SMALLEST_TRANSITION
        )

    @functools.cached_property
    def _scaled(self) -> Scaled:
        return Scaled(self.start, self.transitions, has_zeros=True)

    def carry(self) -> Floats:
        rows = self.rows(extended.CARRY_ROWS + 1)
        rows[:] = [[-np.inf], [1.0], [-np.inf]]
        return rows

    def advance(
        self,
        carry: Floats,
        table: Floats,
        rows: Integers,
        begins: Flags,
        filtered: Floats,
        predictions: Floats = _NONE,
    ) -> float:
        spare = np.empty(self._spare_size + 2 * table.size)
        spare[: self._spare_size] = 0
        return self._forward(self._chain, carry, table, rows, begins, filtered, spare)  # type: ignore[no-any-return]

    def probabilities(self, filtered: Floats) -> Floats:
        return super().probabilities(extended.unfolded(filtered[..., : self.states]))

    def log_likelihood(
        self, scorer: Evidence, encoded: Encoded, begins: Flags, offset: int = 0
    ) -> float:
        if self._may_scale:
            result = self._scaled.log_likelihood(scorer, encoded, begins, offset)
            if not isnan(result):
                return result
        return super().log_likelihood(scorer, encoded, begins, offset)

    def smooth(
        self,
        scorer: Evidence,
        encoded: Encoded,
        begins: Flags,
        out: Floats,
        offset: int = 0,
        moves: Floats | None = None,
    ) -> float:
        if self._may_scale:
            result = self._scaled.smooth(scorer, encoded, begins, out, offset, moves)
            if not isnan(result):
                return result
        begins, lists = begins.copy(), self._out_of[0]
        result = self.filter(scorer, encoded, begins, out, offset)
        flows = aligned(0 if moves is None else lists.entries.size)
        extended.backward(self.lanes)(self._chain, out, begins, flows, aligned(self._spare_size))
        if moves is not None:
            slots, lanes = np.nonzero(lists.entries)
            tiles = np.repeat(np.arange(len(lists.depths)), lists.depths)
            sources, targets = tiles[slots] * self.lanes + lanes, lists.rows[slots, lanes]
            moves[sources, targets] += flows[slots * self.lanes + lanes]
        return result

    def updated(self, carry: Floats) -> Floats:
        """Format 1 had a prediction of mass × exp(level), two rows of scratch, and ln α."""
        if len(carry) == extended.CARRY_ROWS + 1:
            return carry
        level, mass, _, _, last = carry
        bits = np.stack([level + np.log(np.maximum(mass, 1)), last]) / log(2)
        exponents = np.floor(bits)
        mantissas = np.exp2(np.where(np.isfinite(bits), bits, 0) % 1)
        return np.stack([exponents[0], mantissas[0], exponents[1] + mantissas[1] - 1])


def passes_for(start: Floats, transitions: Floats) -> Passes:
    has_zeros = transitions.min() < scaled.SMALLEST_TRANSITION
    return Extended(start, transitions) if has_zeros else Scaled(start, transitions)


@per_model
def passes_of(model: Model) -> Passes:
    return passes_for(np.array(model.start), np.array(model.transitions))
