"""Readings such as x, y and z that have a line each and no names, and so look like one series."""

import numpy as np

from streamhmm.errors import InputError
from streamhmm.readings.batch import Batch
from streamhmm.readings.times import SECOND

_MOST_READINGS, _FEWEST_ROUNDS, _JUDGED = 6, 15, 3000
_LONG_STEP = 60 * SECOND  # for the lines of one round
_FAR = 5  # times the step from round to round


def require_one_reading(name: str, rows: Batch) -> None:
    """`rows` hold the only feature of the file `name`."""
    if rows.times is not None and len(rows) > 1 and np.median(np.diff(rows.times)) >= _LONG_STEP:
        return
    values = rows.values[:, 0]
    values = values[np.isfinite(values)][:_JUDGED]
    if len(np.unique(values)) <= _MOST_READINGS:  # such as a switch that goes on and off
        return
    most = min(_MOST_READINGS, len(values) // _FEWEST_ROUNDS)
    steps = {lag: np.median(np.abs(values[lag:] - values[:-lag])) for lag in range(1, most + 1)}
    for count in range(2, most + 1):
        if all(steps[lag] > _FAR * steps[count] for lag in range(1, count)):
            raise InputError(
                f"{name}: its values seem to be {count} readings in turn; put each round on one"
                " line, or say --features x0 if they are one"
            )
