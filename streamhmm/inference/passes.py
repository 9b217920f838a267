"""The forward and backward passes, on whichever kernels are safe for a chain."""

import numpy as np

from streamhmm.kernels import logspace, scaled
from streamhmm.kernels.packing import Flags, Floats, aligned, lanes_for, width_for
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Encoded, Scorer
from streamhmm.model.stream_scoring import StreamScorer

_NO_MOVES = np.zeros(0)


class Passes:
    """Forward-backward for one chain: scaled, or in logarithms if a transition is near zero."""

    def __init__(self, start: Floats, transitions: Floats) -> None:
        self.states, self.width = len(start), width_for(len(start))
        self.start, self.transitions = start, transitions
        self.in_logs = transitions.min() < scaled.SMALLEST_TRANSITION
        kernels = logspace if self.in_logs else scaled
        self.chain = kernels.pack_chain(start, transitions)
        self.lanes = lanes_for(self.states)
        self.forward, self._backward = kernels.forward(self.lanes), kernels.backward(self.lanes)

    def carry(self) -> Floats:
        """What `forward` keeps between calls, and under it a row for the last step's α."""
        rows = self.rows(1 + (logspace.CARRY_ROWS if self.in_logs else 1))
        rows.fill(-np.inf if self.in_logs else 0.0)
        return rows

    def probabilities(self, filtered: Floats) -> Floats:
        """A row that `forward` wrote, or several, as distributions."""
        rows = filtered[..., : self.states]
        if self.in_logs:
            rows = np.exp(rows - rows.max(axis=-1, keepdims=True))
        return rows / rows.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]

    def filter(
        self,
        scorer: Scorer | StreamScorer,
        encoded: Encoded,
        begins: Flags,
        out: Floats | None = None,
        offset: int = 0,
    ) -> float:
        """The log-likelihood of whole sequences. `out` gets a row a step, for `smooth`."""
        carry, result = self.carry(), 0.0
        for first, table, rows in scorer.tables(encoded, offset, begins):
            span = slice(first, first + len(rows))
            filtered = carry[-1:] if out is None else out[span]
            result += self.forward(self.chain, carry, table, rows, begins[span], filtered)
        return result

    def smooth(self, filtered: Floats, begins: Flags) -> None:
        """Turn what `filter` wrote into posteriors, in place."""
        self._backward(self.chain, filtered, begins, _NO_MOVES, self._spare())

    def smooth_and_count(self, filtered: Floats, begins: Flags) -> Floats:
        """The same, and the expected number of each transition."""
        moves = aligned(self.width**2)
        self._backward(self.chain, filtered, begins, moves, self._spare())
        by_source = moves.reshape(-1, self.width, self.lanes).transpose(1, 0, 2)
        square = by_source.reshape(self.width, -1)
        return square[: self.states, : self.states]

    def _spare(self) -> Floats:
        return aligned(self.width * (1 + self.lanes))

    def rows(self, steps: int) -> Floats:
        return aligned(steps * self.width).reshape(steps, self.width)


@per_model
def passes_of(model: Model) -> Passes:
    return Passes(np.array(model.start), np.array(model.transitions))
