"""Whether rows follow one another as one device's would, by what the model knows of its states.

Rows of several devices show as *visits*: a few rows in a state that is expected to last.
"""

from enum import Enum, auto

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND
from streamhmm.tables import levels
from streamhmm.tables.keys import repeats

_LONGEST_VISIT = 3  # rows
_MANY = 15  # rows. Of so many, a fleet would have some from a device that came before
_PATIENCE = 100  # rows, for the cell of a visit to come again
_CLEAR_ODDS = 10  # against a state, in one row
_CONCLUSIVE_ODDS = 10_000


class Finding(Enum):
    """What one stream's rows show."""

    NOTHING = auto()
    ONE_DEVICE = auto()
    MAY_BE_SEVERAL = auto()


class Visits:
    """Those in one stream's rows. A row is *unusual* if it rules out the commonest state."""

    def __init__(self, model: Model, rows: Batch) -> None:
        values = np.where(rows.values == ABSENT, np.nan, rows.values)
        self._rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        self._states, self._rules_out = _by_each_row_alone(model, values[self._rows])
        commonest = np.bincount(self._states, minlength=1).argmax()
        self._is_unusual = self._rules_out[:, commonest]
        ends = np.flatnonzero(np.diff(self._is_unusual))  # the last row of each run that is over
        starts = np.append(0, ends + 1)[:-1]
        lengths = ends + 1 - starts
        steps: Floats | Integers = lengths
        if model.period and rows.times is not None:
            times = rows.times[self._rows]
            steps = np.maximum((times[ends + 1] - times[starts]) / (model.period * SECOND), 0)
        should_go_on = _chance_to_stay(model)[self._states[ends]] ** steps > 0.5
        self._ends = ends[should_go_on & (lengths <= _LONGEST_VISIT)]

    def finding(self, cells: Integers) -> Finding:
        """`cells` are those of a column that could name each row's device."""
        cells = cells[self._rows]
        if len(np.unique(cells)) < 2:
            return Finding.NOTHING
        if self._states_outlast(cells):
            return Finding.ONE_DEVICE
        is_possible = self._could_be_by_others(cells)
        are_many = 3 * np.count_nonzero(is_possible) > 2 * len(is_possible)
        return Finding.MAY_BE_SEVERAL if are_many else Finding.NOTHING

    def _could_be_by_others(self, cells: Integers) -> Flags:
        """By visit: it ends as the cell changes, and that cell's next row may be in its state.

        An old visit whose cell has not come again is left out, since a counter's never does.
        """
        earlier, later = repeats(cells)
        ends = self._ends[np.isin(self._ends, earlier) | (self._ends >= len(cells) - _PATIENCE)]
        are_over = earlier[self._rules_out[later, self._states[earlier]]]
        ends_with_its_cell: Flags = cells[ends] != cells[ends + 1]
        return ends_with_its_cell & ~np.isin(ends, are_over)

    def _states_outlast(self, cells: Integers) -> bool:
        """Whether usual and unusual rows both go on where the cell changes."""
        changes = np.flatnonzero(np.diff(cells))
        has_leapt = self._is_unusual != self._is_unusual[0]
        first_leap = np.argmax(has_leapt)
        # A whole fleet may have rested till then, unless many rows have brought only new cells.
        were_there = np.isin(cells[has_leapt], cells[:first_leap])
        if were_there.any() or len(were_there) < _MANY:
            changes = changes[changes >= first_leap]
        sides = self._is_unusual.astype(np.int64)[:, None]
        pairs = levels.Pairs.of(sides[changes], sides[changes + 1])
        return bool((pairs.entropy() - pairs.entropy_left()).max() > np.log(_CONCLUSIVE_ODDS))


def _by_each_row_alone(model: Model, values: Floats) -> tuple[Integers, Flags]:
    """Its likeliest state, and [row, state] whether it clearly is not in that one."""
    count = len(model.states)
    try:
        logs = [table[rows, :count] for _, table, rows in scorer_of(model).tables(values)]
    except Impossible:  # the decoder will say so
        logs = [np.zeros((len(values), count))]
    log_likelihoods = np.concatenate([np.zeros((0, count)), *logs])
    least = log_likelihoods.max(axis=1, keepdims=True) - np.log(_CLEAR_ODDS)
    return log_likelihoods.argmax(axis=1), log_likelihoods < least


@per_model
def _chance_to_stay(model: Model) -> Floats:
    return np.array([row[n] for n, row in enumerate(model.transitions)])
