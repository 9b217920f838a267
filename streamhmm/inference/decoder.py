"""The incremental Viterbi decoder.

Each step is committed once, in order: as soon as every path that could still win agrees on it, or
when `max_lag` later steps have come. A forced commit prunes no path, so later converged states are
still those of the offline path. Output depends on the observations alone, not on how they are cut.
"""

import functools
from array import array
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np

from streamhmm.errors import InputError, ObservationError, quote
from streamhmm.inference import snapshots
from streamhmm.inference.commits import Commit, Commits, Reason, unpack
from streamhmm.inference.passes import passes_of
from streamhmm.inference.tracking import PredictingTracker, Tracker
from streamhmm.inference.trellis import Trellis, engine_of
from streamhmm.kernels.memory import (
    BEST,
    FLUSH,
    LAG,
    MAX_LAG,
    NO_LAG,
    OLDEST,
    STATE_MASK,
    STEPS,
)
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.model import Model, fingerprint
from streamhmm.model.scoring import Encoded
from streamhmm.model.stream_scoring import StreamScorer

_CONVERGED = Reason.CONVERGED
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _alone(method: _Method) -> _Method:
    """Kernels run without the GIL and check no bounds, so a second thread must be kept out."""

    @functools.wraps(method)
    def guarded(self: "Decoder", *arguments: Any, **named: Any) -> Any:
        try:
            turn = self._turn.pop()
        except IndexError:
            raise _in_use() from None
        try:
            return method(self, *arguments, **named)
        finally:
            self._turn.append(turn)

    return cast(_Method, guarded)


def _in_use() -> RuntimeError:
    return RuntimeError("another thread is using this Decoder; give each its own, or take a lock")


class Decoder:
    """Decodes one stream. A call while another thread is in one raises RuntimeError.

    `max_lag` bounds how many steps a state may stay pending: 0 commits at once, None never forces.
    With `track`, it also keeps `probabilities` and `surprise`.
    """

    __slots__ = ("_names", "_remembering", "_score", "_tracker", "_trellis", "_turn", "model")

    def __init__(self, model: Model, max_lag: int | None = 256, *, track: bool = False) -> None:
        if max_lag is not None and (not isinstance(max_lag, Integral) or max_lag < 0):
            raise InputError(f"max_lag is {quote(max_lag)}; give a whole number from 0 up, or None")
        engine = engine_of(model)
        self.model, self._names = model, model.states
        self._trellis = Trellis(engine, None if max_lag is None else int(max_lag))
        self._turn = [None]  # empty during a call. Popping is atomic, and quicker than a lock
        self._remembering: StreamScorer | None = None
        self._tracker: Tracker | None = None
        # A classifier's evidence is no likelihood, and nor is one with a floor. For those, the
        # surprise is worked out apart, from the last observation.
        if engine.judge or (track and any(e.heavy_tailed for e in model.emissions)):
            self._remembering = StreamScorer(engine.scorer, engine.judge)
        if track:
            self._tracker = (PredictingTracker if self._remembering else Tracker)(passes_of(model))
        self._score: Callable[[Any], Floats] = (
            self._remembering.row if self._remembering else engine.scorer.quick_row
        )

    def __repr__(self) -> str:
        progress = f"{self.steps:,} steps, {self.pending:,} pending"
        best = "" if self.current is None else f", now {quote(self.current)}"
        return f"<Decoder of {len(self._names):,} states: {progress}{best}>"

    def push(self, observation: Any) -> list[Commit]:
        """Take one observation, and return what became final, oldest first."""
        try:  # as `_alone`, which would add a fifth to the time
            turn = self._turn.pop()
        except IndexError:
            raise _in_use() from None
        try:
            try:
                row = self._score(observation)
            except (KeyError, TypeError):
                row = (self._remembering or self._trellis.engine.scorer).row(observation)
            return self._push_row(row)
        finally:
            self._turn.append(turn)

    def push_many(self, observations: Any) -> Commits:
        """The same as pushing each in turn, but if one is refused, none is taken."""
        return self.push_encoded(self._trellis.engine.scorer.encode(observations))

    @_alone
    def flush(self, through: int | None = None) -> list[Commit]:
        """Commit the best path so far, all of it or up to an index. The stream may go on."""
        return self._force(self.steps if through is None else through, FLUSH)

    @_alone
    def reset(self) -> list[Commit]:
        """Flush, and begin a new sequence from the model's `start`. The index goes on."""
        commits = self._force(self.steps, FLUSH)
        self._trellis.restart()
        if self._remembering:
            self._remembering.restart()
        return commits

    @property
    def current(self) -> str | None:
        """The best state now, which later observations may overturn. None before any step."""
        best = self._trellis.head[BEST]
        return self._names[best] if best >= 0 else None

    @property
    def steps(self) -> int:
        """How many observations have been taken, which is the index of the next."""
        return self._trellis.head[STEPS]

    @property
    def pending(self) -> int:
        """How many steps are not yet committed."""
        return self._trellis.head[STEPS] - self._trellis.head[OLDEST]

    @property
    def max_lag(self) -> int | None:
        lag = self._trellis.head[MAX_LAG]
        return None if lag == NO_LAG else lag

    @property
    def probabilities(self) -> Floats | None:
        """Each state's probability, given the sequence so far. None before any step."""
        tracker = self._tracked()
        return None if self.current is None else tracker.probabilities

    @property
    def surprise(self) -> float | None:
        """The last observation's negative log-likelihood given the past, in nats."""
        tracker = self._tracked()
        if self.current is None:
            return None
        remembering = self._remembering
        if remembering and remembering.last and isinstance(tracker, PredictingTracker):
            return remembering.surprise(tracker.predicted)
        return tracker.surprise

    def forecast(self, steps: int) -> Floats:
        """Each state's probability that many steps after the last observation.

        Before a sequence's first observation, one step ahead is the model's `start`.
        """
        now = self.probabilities
        least = 1 if now is None else 0
        if not isinstance(steps, Integral) or steps < least:
            raise InputError(
                f"cannot forecast {quote(steps)} steps ahead; give a whole number from {least} up"
            )
        passes = passes_of(self.model)
        if now is None:
            now, steps = passes.start, steps - 1
        if steps <= passes.states:  # then this is less work than squaring the matrix
            for _ in range(steps):
                now = now @ passes.transitions
        else:
            now = now @ np.linalg.matrix_power(passes.transitions, min(int(steps), 1 << 40))
        return now / now.sum()

    @_alone
    def snapshot(self) -> bytes:
        """Everything that `restore` needs besides the model."""
        tracker, remembering = self._tracker, self._remembering
        fields: list[object] = [fingerprint(self.model), *self._trellis.contents()]
        fields += [tracker.dump(), tracker.surprise] if tracker else [None, 0.0]
        if remembering:
            fields.append(remembering.memory.tobytes())
            if remembering.last and isinstance(tracker, PredictingTracker):
                fields.append(array("d", remembering.last).tobytes() + tracker.before.tobytes())
        return snapshots.write(*fields)

    @classmethod
    def restore(cls, model: Model, snapshot: bytes) -> Self:
        """The decoder that made the snapshot. Raises ModelError if the model is another."""
        saved = snapshots.read(snapshot, fingerprint(model), engine_of(model))
        decoder = cls(model, track=saved.tracked is not None)
        decoder._trellis.lay_out(list(saved.kept), saved.predicted, saved.pending)
        if decoder._tracker and saved.tracked is not None:
            decoder._tracker.load(saved.tracked, saved.surprise)
        if decoder._remembering:
            decoder._restore_memory(decoder._remembering, saved)
        return decoder

    def _restore_memory(self, remembering: StreamScorer, saved: snapshots.Snapshot) -> None:
        scorer = self._trellis.engine.scorer
        memory = remembering.memory
        memory[:] = snapshots.numbers(saved.windows, memory.size).reshape(memory.shape)
        if not (np.abs(memory) < 1e40).all():
            raise snapshots.damaged()
        if saved.last and isinstance(self._tracker, PredictingTracker):
            numbers = snapshots.numbers(saved.last, len(scorer.features) + scorer.states)
            remembering.last = numbers[: -scorer.states].tolist()
            self._tracker.before[:] = numbers[-scorer.states :]
            for feature, value in zip(scorer.features, remembering.last, strict=True):
                if feature.symbols and (value < 0 or value >= len(feature.symbols)):
                    raise snapshots.damaged()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.model, self.snapshot())

    # The rest serves streamhmm's own streams and files, which encode for themselves.

    def push_values(self, values: Sequence[float]) -> list[Commit]:
        """`push`, for one encoded observation."""
        scorer = self._remembering or self._trellis.engine.scorer
        return self._push_row(scorer.encoded_row(values))

    @_alone
    def push_encoded(self, encoded: Encoded, begins: Flags | None = None) -> Commits:
        """`push_many`, with a `reset` before each step where `begins` is set."""
        trellis, tracker = self._trellis, self._tracker
        scorer = trellis.engine.scorer
        first = trellis.head[OLDEST]
        written = 0
        codes = np.empty(self.pending + len(encoded), np.int32)
        begins = np.zeros(len(encoded), np.bool_) if begins is None else begins
        # Each table is checked before use, so a rollback is needed only if there are several.
        before = None if scorer.is_one_table(encoded) else trellis.contents()
        tracked = tracker.copy() if tracker and before else None
        try:
            for at, table, rows in (self._remembering or scorer).tables(encoded, 0, begins):
                flags = begins[at : at + len(rows)]
                if tracker and len(rows):
                    tracker.steps(table, rows, flags, trellis.head[BEST] < 0)
                written += trellis.steps(table, rows, flags, codes[written:])
        except ObservationError:
            if before:
                trellis.lay_out(*before)
                self._tracker = tracked
            raise
        return Commits(self._names, first, codes[:written])

    @_alone
    def flush_many(self) -> Commits:
        """`flush`, in the form that `push_many` returns."""
        first = self._trellis.head[OLDEST]
        return Commits(
            self._names, first, np.array(self._trellis.force(self.steps, FLUSH), np.int32)
        )

    def expire(self, through: int) -> list[Commit]:
        """`flush` up to an index, with the reason `lag`."""
        return self._force(through, LAG)

    def set_max_lag(self, max_lag: int) -> list[Commit]:
        """Returns what a shorter lag forces."""
        commits = self.expire(self.steps - 1 - max_lag)
        self._trellis.head[MAX_LAG] = max_lag
        return commits

    def provisional(self) -> list[Commit]:
        """What `flush` would commit, without committing it."""
        twin = Trellis(self._trellis.engine, None)
        twin.lay_out(*self._trellis.contents())
        return unpack(self._names, twin.head[OLDEST], twin.force(self.steps, FLUSH))

    def resume_at(self, index: int) -> None:
        """Make a new decoder take over a stream's count from another."""
        self._trellis.head[STEPS] = self._trellis.head[OLDEST] = index
        self._trellis.restart()

    def take_windows_of(self, other: "Decoder") -> None:
        """If both have classifiers that watch the same things."""
        mine, theirs = self.model.classifier, other.model.classifier
        if mine and theirs and mine.watched == theirs.watched:
            assert self._remembering and other._remembering
            self._remembering.memory[:] = other._remembering.memory

    def _push_row(self, row: Floats) -> list[Commit]:
        trellis = self._trellis
        engine = trellis.engine
        if self._tracker:
            self._tracker.step(row, trellis.head[BEST] < 0)
        first = trellis.head[OLDEST]
        result = engine.step(engine.chain, trellis.memory, row)
        if 0 <= result <= STATE_MASK:
            return [Commit(first, self._names[result], _CONVERGED, False)]
        return [] if result == -1 else unpack(self._names, first, trellis.outcome(result, row))

    def _force(self, through: int, reason: int) -> list[Commit]:
        first = self._trellis.head[OLDEST]
        through = max(-1, min(int(through), self.steps))
        return unpack(self._names, first, self._trellis.force(through, reason))

    def _tracked(self) -> Tracker:
        if self._tracker is None:
            raise InputError(
                "probabilities, surprise and forecasts need Decoder(model, track=True)"
            )
        return self._tracker
