"""Whether rows follow one another as one device's would, by what the model knows of its states.

Rows of several devices show as *visits*: a few rows in a state that is expected to last.
"""

from enum import Enum, auto

import numpy as np

from streamhmm.kernels.packing import Floats, Integers
from streamhmm.kernels.resample import ABSENT
from streamhmm.model.model import Model, per_model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND
from streamhmm.tables.keys import repeats

_LONGEST_VISIT = 3  # rows
_PATIENCE = 100  # rows with no new visit, so that one glitch does not stall a pipe for hours
_MANY = 15  # visits
_SOME = 3  # changes of state. A fleet that wakes makes one
_SHORT_RUN, _LONG_RUN = 8, 60  # rows. A fleet has a long run only if nearly all of it is alike
_CLEAR_ODDS, _SURE_ODDS = 3, 10_000  # against a state, in one row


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
        log_odds_against = _by_each_row_alone(model, values[self._rows])
        self._states = log_odds_against.argmin(axis=1)
        self._rules_out = log_odds_against > np.log(_CLEAR_ODDS)
        commonest = np.bincount(self._states, minlength=1).argmax()
        self._is_unusual = self._rules_out[:, commonest]
        self._is_surely_unusual = log_odds_against[:, commonest] > np.log(_SURE_ODDS)
        ends = np.flatnonzero(np.diff(self._is_unusual))  # the last row of each run that is over
        starts = np.append(0, ends + 1)[:-1]
        lengths = ends + 1 - starts
        steps: Floats | Integers = lengths
        if model.period and rows.times is not None:
            times = rows.times[self._rows]
            steps = np.maximum((times[ends + 1] - times[starts]) / (model.period * SECOND), 0)
        should_go_on = chance_to_stay(model)[self._states[ends]] ** steps > 0.5
        self._ends = ends[should_go_on & (lengths <= _LONGEST_VISIT)]

    def finding(self, cells: Integers) -> Finding:
        """`cells` are those of a column that could name each row's device."""
        cells = cells[self._rows]
        if self._states_outlast(cells) or self._cells_keep_no_state(cells):
            return Finding.ONE_DEVICE
        latest = self._ends[self._ends >= len(cells) - _PATIENCE]
        if any(self._could_be_by_another(end, cells) for end in latest):
            return Finding.MAY_BE_SEVERAL
        return Finding.NOTHING

    def _could_be_by_another(self, end: int, cells: Integers) -> bool:
        """Of a visit: it ends as the cell changes, and that cell has had no other state since."""
        is_same = cells[end + 1 :] == cells[end]
        is_over = self._rules_out[end + 1 :, self._states[end]] & is_same
        return not is_same[0] and not is_over.any()

    def _cells_keep_no_state(self, cells: Integers) -> bool:
        """Whether the cells of visits come again in usual rows, about as often as others do.

        A device would keep its state. Visits that may only be noise do not count.
        """
        earlier, later = repeats(cells)
        next_rows = later[np.isin(earlier, self._ends) & self._is_surely_unusual[earlier]]
        own = np.count_nonzero(~self._is_unusual[next_rows])
        others = np.count_nonzero(~self._is_unusual[next_rows - 1])
        return bool(own >= max(_MANY, others / 2))

    def _states_outlast(self, cells: Integers) -> bool:
        """Whether runs of usual and of unusual rows go on through many changes of the cell.

        One long run of each will do, or some changes straight from one shorter run to another.
        """
        has_ended = np.diff(self._is_unusual)
        runs = np.cumsum(has_ended)  # the two kinds alternate
        changes = np.bincount(runs[~has_ended & (np.diff(cells) != 0)], minlength=2)
        if min(changes[::2].max(), changes[1::2].max()) >= _LONG_RUN:
            return True
        do_last = changes >= _SHORT_RUN
        return bool(np.count_nonzero(do_last[:-1] & do_last[1:]) >= _SOME)


def _by_each_row_alone(model: Model, values: Floats) -> Floats:
    """[row, state]: the logarithm of the odds against it, beside the likeliest."""
    count = len(model.states)
    try:
        logs = [table[rows, :count] for _, table, rows in scorer_of(model).tables(values)]
    except Impossible:  # the decoder will say so
        logs = [np.zeros((len(values), count))]
    log_likelihoods = np.concatenate([np.zeros((0, count)), *logs])
    log_odds: Floats = log_likelihoods.max(axis=1, keepdims=True) - log_likelihoods
    return log_odds


@per_model
def chance_to_stay(model: Model) -> Floats:
    return np.array([row[n] for n, row in enumerate(model.transitions)])
