"""A track from the blocks of a stream's history, which may come from several models."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from streamhmm.kernels.packing import Floats
from streamhmm.model.observations import Feature
from streamhmm.readings.times import SECOND
from streamhmm.state.archive import Block, Layout
from streamhmm.streams import trail
from streamhmm.streams.plan import Plan
from streamhmm.web.track import Stays, Track, runs_in, stays_from, usual_gap


def track_of(blocks: Sequence[Block], plan: Plan, provisional: Sequence[tuple[int, str]]) -> Track:
    """It has the features of today's model, and its states before any of an older one."""
    features = plan.scorer.features
    layouts = [layout for layout, _ in groupby(block.layout for block in blocks)]
    older = (state for layout in layouts for state in layout.states)
    states = list(dict.fromkeys([*plan.model.states, *older]))
    parts, runs = [np.zeros((0, 1 + len(features)))], [np.zeros((0, trail.PIECE))]
    for layout, alike in groupby(blocks, lambda block: block.layout):
        _, steps, pieces = zip(*alike, strict=True)
        parts.append(_as_features(np.frombuffer(b"".join(steps)), layout, features))
        run = np.frombuffer(b"".join(pieces)).reshape(-1, trail.PIECE).copy()
        positions = np.array([states.index(state) for state in layout.states])
        run[:, trail.STATE] = positions[run[:, trail.STATE].astype(int)]
        runs.append(run)
    rows = np.concatenate(parts)
    if (np.diff(rows[:, 0]) < 0).any():
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
    times = rows[:, 0].astype(np.int64)
    step = round((plan.model.period or 0) * SECOND) or 1
    gap = 2.5 * step if plan.model.period else usual_gap(times)
    track = Track(times, rows[:, 1:], features, states, gap)
    track.stays, track.estimated = _stays(np.concatenate(runs).astype(np.int64), step)
    if provisional:
        pending, best = zip(*sorted(provisional), strict=True)
        positions = np.array([plan.positions[state] for state in best])
        track.provisional = runs_in(np.array(pending), positions, np.zeros(len(best), bool), step)
    return track


def _as_features(numbers: Floats, layout: Layout, features: Sequence[Feature]) -> Floats:
    stored = numbers.reshape(-1, 1 + len(layout.features))
    rows = np.full((len(stored), 1 + len(features)), np.nan)
    rows[:, 0] = stored[:, 0]
    columns = {name: (n, symbols) for n, (name, symbols) in enumerate(layout.features, 1)}
    for n, feature in enumerate(features, 1):
        column, symbols = columns.get(feature.name, (None, None))
        if column is None or (symbols is None) != (feature.symbols is None):
            continue
        rows[:, n] = stored[:, column]
        if symbols:
            today = np.array([*(feature.positions.get(s, np.nan) for s in symbols), np.nan])
            rows[:, n] = today[np.nan_to_num(stored[:, column], nan=-1).astype(int)]
    return rows


def _stays(pieces: np.ndarray, step: int) -> tuple[Stays, Stays]:
    """The stays, and the parts of them that are estimated."""
    pieces = pieces[np.lexsort((pieces[:, trail.FIRST], pieces[:, trail.SINCE]))]
    since, first, last, state, guessed, restarts = pieces.T
    starts = np.flatnonzero((np.diff(since, prepend=-1) != 0) | (np.diff(state, prepend=-1) != 0))
    ends = np.append(starts[1:], len(pieces))[: len(starts)] - 1
    # A stay whose first piece is missing may have followed anything.
    is_apart = (restarts[starts] != 0) | (first[starts] != since[starts])
    stays = stays_from(since[starts], last[ends], state[starts], is_apart, step)
    marked = guessed != 0
    return stays, Stays(first[marked], last[marked] + step, state[marked])
