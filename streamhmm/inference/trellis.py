"""One stream's δ and ψ, and the kernels that advance them. It deals in encoded steps and codes."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.kernels import decoding, deferring, recursion
from streamhmm.kernels import memory as slots
from streamhmm.kernels.memory import CAPACITY, CODES, MAX_LAG, OLDEST, PREDICTED, PSI, STEPS
from streamhmm.kernels.packing import Flags, Floats, Integers, aligned
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Scorer, scorer_of
from streamhmm.model.stream_scoring import Judge, StreamScorer, judge_of

Codes = NDArray[np.int32]
_NO_HISTORY = np.zeros(0)
_RUN = 512  # steps between tracebacks, where the lag leaves a choice


class Engine:
    """What all the streams of one model share."""

    def __init__(
        self, start: Floats, transitions: Floats, scorer: Scorer, judge: Judge | None = None
    ) -> None:
        self.scorer, self.judge = scorer, judge
        self.states = len(start)
        self.chain, self._shape = recursion.pack_chain(start, transitions)
        self.variant = decoding.variant(self.states, self._shape)
        self.row_bytes = (self.states + 1) * slots.entry_size(self.states)
        self.start = self.chain[self.chain[recursion.START] // 8 :][: self.states].tobytes()

    def evidence(self) -> Scorer | StreamScorer:
        """What scores a sequence for decoding. With a classifier, each caller needs its own."""
        return StreamScorer(self.scorer, self.judge) if self.judge else self.scorer

    def history(self) -> Floats:
        """Scratch for the kernel of many steps."""
        if self._shape != recursion.RESTLESS:
            return _NO_HISTORY
        return aligned(deferring.history_size(self.scorer.width))

    @functools.cached_property
    def whole(self) -> Any:
        return decoding.steps(*self.variant, False)

    @functools.cached_property
    def step(self) -> Any:
        return decoding.step(*self.variant)


@per_model
def engine_of(model: Model) -> Engine:
    return Engine(
        np.array(model.start), np.array(model.transitions), scorer_of(model), judge_of(model)
    )


class Trellis:
    """One stream's Viterbi scores and pending backpointers, in one packed buffer."""

    __slots__ = ("engine", "head", "memory")

    def __init__(self, engine: Engine, max_lag: int | None) -> None:
        self.engine = engine
        lag = slots.NO_LAG if max_lag is None else min(max_lag, slots.NO_LAG)
        self.lay_out([0, 0, 0, 0, -1, lag], engine.start, b"")

    def contents(self) -> tuple[list[int], bytes, bytes]:
        """All that the future depends on: header numbers, the prediction, and pending rows of ψ."""
        head = self.head
        data = head.cast("B")
        pending = b""
        if head[OLDEST] != head[STEPS]:
            row = self.engine.row_bytes
            first = head[PSI]
            capacity = head[CAPACITY]
            begin, end = head[OLDEST] % capacity * row, head[STEPS] % capacity * row
            ring = data[first : first + capacity * row]
            pending = (
                ring[begin:end].tobytes() if begin < end else b"".join((ring[begin:], ring[:end]))
            )
        at = head[PREDICTED]
        predicted = data[at : at + len(self.engine.start)].tobytes()
        return head[: slots.KEPT].tolist(), predicted, pending

    def lay_out(self, kept: list[int], predicted: bytes, pending: bytes, room: int = 1) -> None:
        """Take on `contents`, in a ring with room for that many more steps."""
        row = self.engine.row_bytes
        capacity = max(8, 1 << (len(pending) // row + room).bit_length())
        self.memory = slots.allocate(self.engine.states, capacity)
        self.head = head = self.memory.data.cast("B").cast("q")
        for slot, value in enumerate(kept):
            head[slot] = value
        data, first = head.cast("B"), head[PSI]
        data[head[PREDICTED] : head[PREDICTED] + len(predicted)] = predicted
        begin = head[OLDEST] % capacity * row
        tail, wrapped = pending[: capacity * row - begin], pending[capacity * row - begin :]
        data[first + begin : first + begin + len(tail)] = tail
        data[first : first + len(wrapped)] = wrapped

    def newest_pointers(self) -> list[int]:
        """The last step's row of ψ."""
        row = self.engine.row_bytes
        at = self.head[PSI] + (self.head[STEPS] - 1) % self.head[CAPACITY] * row
        return np.frombuffer(self.head.cast("B")[at : at + row], self.engine.variant[2]).tolist()  # type: ignore[no-any-return]

    def grow(self, room: int = 1) -> None:
        self.lay_out(*self.contents(), room)

    def codes(self, count: int) -> list[int]:
        """The commits that the last single step or `force` left."""
        at = self.head[CODES]
        return self.head.cast("B")[at : at + 4 * count].cast("i").tolist()

    def step(self, row: Floats) -> list[int]:
        return self.outcome(self.engine.step(self.engine.chain, self.memory, row), row)

    def outcome(self, result: int, row: Floats) -> list[int]:
        """The commits, from what the step kernel returned."""
        if result == decoding.FULL:
            self.grow()
            return self.step(row)
        if result >= 0:
            return [result]
        return self.codes(-1 - result) if result < -1 else []

    def steps(self, table: Floats, rows: Integers, begins: Flags, out: Codes) -> int:
        """Take many steps, writing commits to `out`. Returns how many there are."""
        first, kernel = self.head[OLDEST], decoding.steps(*self.engine.variant, True)
        chain, history = self.engine.chain, self.engine.history()
        while len(rows):
            pending = self.head[STEPS] - self.head[OLDEST]
            room = min(len(rows), _RUN, self.head[MAX_LAG] + 1 - pending)
            if self.head[CAPACITY] - 1 - pending < (room + 1) // 2:
                self.grow(room)
            written = self.head[OLDEST] - first
            taken = kernel(chain, self.memory, table, rows, begins, out[written:], history)
            rows, begins = rows[taken:], begins[taken:]
        return self.head[OLDEST] - first

    def force(self, through: int, reason: int) -> list[int]:
        first = self.head[OLDEST]
        decoding.force(self.engine.variant[2])(self.memory, through, reason)
        return self.codes(self.head[OLDEST] - first)

    def restart(self) -> None:
        """Begin a new sequence. Nothing may be pending."""
        self.head[slots.RESTART], self.head[slots.BEST] = 1, -1
        at = self.head[PREDICTED]
        self.head.cast("B")[at : at + len(self.engine.start)] = self.engine.start

    @property
    def score(self) -> float:
        return float(self.memory.view(np.float64)[slots.SCORE])
