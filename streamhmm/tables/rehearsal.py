"""Some rows are decoded as one device's, and again with a device for each of a column's cells.

If the first way has to overrule readings that the second explains, the user is asked.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamhmm.errors import InputError
from streamhmm.inference.offline import path_through, total_likelihood
from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.times import SECOND
from streamhmm.tables.continuity import chance_to_stay
from streamhmm.tables.devices import follows_a_reading
from streamhmm.tables.keys import FEW, Key

_NOISE = 1.5  # log odds against a state, or against so short a stay, that count for nothing
# Many short sequences are easier to fit than one long one.
_HANDICAP, _FAINT_HANDICAP = 1.5, 2
_FAR_OFTENER = 4  # than the model's states change. A column of labels changes as often as they do
# A cell that comes just once fits any reading.
_MOST_LONE_ROWS, _FEW_LONE_ROWS = 0.25, 4  # a share of the rows, and a count
_LASTING = 0.99  # the chance that a state goes on for another row


class OpenKey(NamedTuple):
    """A column that only a model can judge."""

    name: str
    key: Key
    question: InputError


OpenKeys = list[OpenKey]


class Suspicion(NamedTuple):
    """That a column tells devices apart."""

    strength: float  # log odds, beyond those that chance would give
    question: InputError


def require_one_device(keys: OpenKeys, model: Model) -> None:
    """Raises the question about a column that would mend the states, or make the rows likelier."""
    for suspicion in suspicions(keys, model, also_if_likelier=True):
        raise suspicion.question


def require_fit_to_one_device(keys: OpenKeys, fitted: Model) -> None:
    """The same for a new model, which may have learned the devices' turns as brief states.

    So it is tried with states that last. Brief ones may be true, though, and then fit better.
    """
    with_least_stay = functools.cache(functools.partial(_with_lasting_states, fitted))
    for each in keys:
        lasting = with_least_stay(_LASTING ** (1 / _steps_a_row(fitted, each.key)))
        for rows in _stretches(each, fitted):
            with contextlib.suppress(Impossible):
                if not _gain_from_devices(rows, lasting, also_if_likelier=True):
                    continue
                as_one = _likelihood(fitted, rows, rows.series)
                if _likelihood(lasting, rows, rows.devices) > as_one:
                    raise each.question


def suspicions(keys: OpenKeys, model: Model, also_if_likelier: bool = False) -> Iterator[Suspicion]:
    """A pipe is judged so often that merely likelier devices would stop it by chance."""
    for each in keys:
        for rows in _stretches(each, model):
            with contextlib.suppress(Impossible):  # the decoder will say so
                if strength := _gain_from_devices(rows, model, also_if_likelier):
                    yield Suspicion(strength, each.question)


class _Stretch:
    """Those of a key's rows that have `values`, by series and then by time."""

    def __init__(self, key: Key, values: Floats, steps_a_row: float) -> None:
        places = key.places_by_time(len(values))
        places = places[~np.isnan(values[key.rows[places]]).all(axis=1)]
        self.key, self.places, self.steps_a_row = key, places, steps_a_row
        self.values, self.cells = values[key.rows[places]], key.which[places]
        self.series, self.devices = key.groups[places], key.devices[places]

    def has_many_lone_rows(self) -> bool:
        size = len(self.places)
        lone_rows = np.count_nonzero(np.unique(self.devices, return_counts=True)[1] == 1)
        return bool(lone_rows == size or lone_rows > max(_MOST_LONE_ROWS * size, _FEW_LONE_ROWS))


def _stretches(column: OpenKey, model: Model) -> Iterator[_Stretch]:
    """A new model may have the column itself as a feature, which is then passed over."""
    features = tuple(scorer_of(model).features)
    is_the_key = np.array([feature.name == column.name for feature in features])
    steps_a_row = _steps_a_row(model, column.key)

    def stretch(key: Key) -> _Stretch:
        values = np.where(is_the_key, np.nan, key.evidence.values_of(features))
        return _Stretch(key, values, steps_a_row)

    yield stretch(column.key)
    yield from map(stretch, column.key.later)


def _steps_a_row(model: Model, key: Key) -> float:
    """With a period, rows may be any number of steps apart."""
    if model.period and key.usual_interval:
        return key.usual_interval / (model.period * SECOND)
    return 1.0


def _with_lasting_states(model: Model, least_stay: float) -> Model:
    transitions = np.array(model.transitions)
    np.fill_diagonal(transitions, 0)
    most_leaving = 1 - least_stay
    leaving = transitions.sum(axis=1, keepdims=True)
    transitions *= most_leaving / np.maximum(leaving, most_leaving)
    np.fill_diagonal(transitions, 1 - transitions.sum(axis=1))
    start = [1 / len(model.states)] * len(model.states)
    chain = {"start": start, "transitions": transitions.tolist(), "classifier": None}
    return Model.build(**dict(model) | chain)


def _gain_from_devices(rows: _Stretch, model: Model, also_if_likelier: bool = False) -> float:
    """How much better the states fit with a device for each cell, or 0 if that means nothing."""
    if rows.has_many_lone_rows():
        return 0.0
    as_one = _rehearse(model, rows, rows.series)
    if np.count_nonzero(np.diff(rows.cells)) <= _FAR_OFTENER * as_one.expected_changes:
        return 0.0
    as_several = _rehearse(model, rows, rows.devices)
    differ = as_one.states != as_several.states
    # A grid may put the rows of several devices in one step, whatever each row says.
    if not differ.any() and not model.period:
        return 0.0
    # A few rows may speak clearly, or many faintly.
    clear_gain = as_one.misfit(differ, _NOISE) - _HANDICAP * as_several.misfit(differ, _NOISE)
    faint_gain = as_one.misfit(differ, 0) - _FAINT_HANDICAP * as_several.misfit(differ, 0)
    gain = max(clear_gain, faint_gain)
    gain -= 2 * max(math.log(len(differ) / FEW), 0)  # the more rows, the more comes by chance
    if also_if_likelier and gain <= 0 and differ.any():
        gain = _likelihood(model, rows, rows.devices) - _likelihood(model, rows, rows.series)
    return gain if gain > 0 and not follows_a_reading(rows.key, rows.places, rows.values) else 0.0


class _Rehearsal(NamedTuple):
    states: Integers  # by row
    expected_changes: float  # of state
    against_states: Floats  # log odds, by row
    against_stays: Floats  # log odds, for each stay in a state

    def misfit(self, rows: Flags, noise: float) -> float:
        """That of these rows' states, and of all the stays."""
        log_odds = np.concatenate([self.against_states[rows], self.against_stays])
        return float(np.maximum(log_odds - noise, 0).sum())


def _by_owner(owners: Integers) -> tuple[Integers, Flags]:
    """The rows of one owner after another, and where each one's begin."""
    rows = np.argsort(owners, kind="stable")
    return rows, np.diff(owners[rows], prepend=-1) != 0


def _likelihood(model: Model, stretch: _Stretch, owners: Integers) -> float:
    rows, begins = _by_owner(owners)
    return total_likelihood(model, stretch.values[rows], begins)


def _rehearse(model: Model, stretch: _Stretch, owners: Integers) -> _Rehearsal:
    """Decodes the rows of each owner by themselves."""
    rows, begins = _by_owner(owners)
    values = stretch.values[rows]
    path = path_through(engine_of(model), values, begins)[0].astype(np.int64)
    stays = chance_to_stay(model) ** stretch.steps_a_row
    against_states = _log_odds_against_states(model, values, begins, path)
    against_stays = _log_odds_against_stays(path, begins, rows, stays)
    back = np.argsort(rows)
    expected_changes = float(np.sum(1 - stays[path]))
    return _Rehearsal(path[back], expected_changes, against_states[back], against_stays)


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
