"""Some rows are decoded as one device's, and again with a device for each of a column's cells.

If the first way has to overrule readings that the second explains, the user is asked.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.offline import path_through
from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.times import SECOND
from streamhmm.tables.continuity import chance_to_stay
from streamhmm.tables.devices import follows_a_reading
from streamhmm.tables.keys import FEW, Key

OpenKeys = list[tuple[Key, InputError]]  # columns that only a model can judge, and what to ask

_NOISE = 1.5  # log odds against a state, or against so short a stay, that count for nothing
# Many short sequences are easier to fit than one long one.
_HANDICAP, _FAINT_HANDICAP = 1.5, 2
_FAR_OFTENER = 4  # than the model's states change. A column of labels changes as often as they do
# A cell that comes just once fits any reading.
_MOST_LONE_ROWS, _FEW_LONE_ROWS = 0.25, 4  # a share of the rows, and a count


class Suspicion(NamedTuple):
    """That a column tells devices apart."""

    strength: float  # log odds, beyond those that chance would give
    question: InputError


def require_one_device(keys: OpenKeys, model: Model) -> None:
    """Raises the question about a column that would mend the states."""
    for suspicion in suspicions(keys, model):
        raise suspicion.question


def suspicions(keys: OpenKeys, model: Model) -> Iterator[Suspicion]:
    for first, question in keys:
        stays = _chances_to_stay_a_row(model, first)
        for key in _stretches(first):
            with contextlib.suppress(Impossible):  # the decoder will say so
                if (strength := _gain_from_devices(key, model, stays)) > 0:
                    yield Suspicion(strength, question)


def _stretches(first: Key) -> Iterator[Key]:
    yield first
    yield from first.later


def _chances_to_stay_a_row(model: Model, key: Key) -> Floats:
    """By state. With a period, rows may be any number of steps apart."""
    steps = 1.0
    if model.period and key.usual_interval:
        steps = key.usual_interval / (model.period * SECOND)
    return chance_to_stay(model) ** steps


def _gain_from_devices(key: Key, model: Model, stays: Floats) -> float:
    """How much better the states fit with a device for each cell, or 0 if that means nothing."""
    values = key.evidence.values_of(scorer_of(model).features)
    places = key.places_by_time(len(values))
    places = places[~np.isnan(values[key.rows[places]]).all(axis=1)]
    values, cells = values[key.rows[places]], key.which[places]
    series, devices = key.groups[places], key.devices[places]
    lone_rows = np.count_nonzero(np.unique(devices, return_counts=True)[1] == 1)
    if lone_rows == len(places) or lone_rows > max(_MOST_LONE_ROWS * len(places), _FEW_LONE_ROWS):
        return 0.0
    as_one = _rehearse(model, values, series, stays)
    expected_changes = np.sum(1 - stays[as_one.states])
    if np.count_nonzero(np.diff(cells)) <= _FAR_OFTENER * expected_changes:
        return 0.0
    as_several = _rehearse(model, values, devices, stays)
    differ = as_one.states != as_several.states
    # A grid may put the rows of several devices in one step, whatever each row says.
    if not differ.any() and not model.period:
        return 0.0
    # A few rows may speak clearly, or many faintly.
    clear_gain = as_one.misfit(differ, _NOISE) - _HANDICAP * as_several.misfit(differ, _NOISE)
    faint_gain = as_one.misfit(differ, 0) - _FAINT_HANDICAP * as_several.misfit(differ, 0)
    gain = max(clear_gain, faint_gain)
    gain -= 2 * max(math.log(len(places) / FEW), 0)  # the more rows, the more comes by chance
    return gain if gain > 0 and not follows_a_reading(key, places, values) else 0.0


class _Rehearsal(NamedTuple):
    states: Integers  # by row
    against_states: Floats  # log odds, by row
    against_stays: Floats  # log odds, for each stay in a state

    def misfit(self, rows: Flags, noise: float) -> float:
        """That of these rows' states, and of all the stays."""
        log_odds = np.concatenate([self.against_states[rows], self.against_stays])
        return float(np.maximum(log_odds - noise, 0).sum())


def _rehearse(model: Model, values: Floats, owners: Integers, stays: Floats) -> _Rehearsal:
    """Decodes the rows of each owner by themselves."""
    rows = np.argsort(owners, kind="stable")
    begins = np.diff(owners[rows], prepend=-1) != 0
    path = path_through(engine_of(model), values[rows], begins)[0].astype(np.int64)
    against_states = _log_odds_against_states(model, values[rows], begins, path)
    against_stays = _log_odds_against_stays(path, begins, rows, stays)
    back = np.argsort(rows)
    return _Rehearsal(path[back], against_states[back], against_stays)


def _log_odds_against_states(model: Model, values: Floats, begins: Flags, path: Integers) -> Floats:
    """By row: against its state on the path, beside the state that it would have by itself."""
    tables = engine_of(model).evidence().tables(values, 0, begins)
    logs = np.concatenate([table[rows, : len(model.states)] for _, table, rows in tables])
    log_odds: Floats = logs.max(axis=1) - logs[np.arange(len(path)), path]
    return log_odds


def _log_odds_against_stays(path: Integers, begins: Flags, rows: Integers, stays: Floats) -> Floats:
    """Against each ending so soon. Its length counts the `rows` of other owners too."""
    starts = np.flatnonzero(begins | (np.diff(path, prepend=-1) != 0))
    ends = np.append(starts[1:], len(path))
    is_the_owners_only_stay = begins[starts] & np.append(begins, True)[ends]
    lengths = rows[ends - 1] - rows[starts] + 1
    chances = 1 - stays[path[starts]] ** lengths
    # A state that is never left has not ended, and is no surprise.
    log_odds: Floats = -np.log(chances[~is_the_owners_only_stay & (chances > 0)])
    return log_odds
