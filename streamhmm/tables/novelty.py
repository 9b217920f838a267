"""Whether a pipe's new lines could change how its lines read as a file. Most cannot."""

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND
from streamhmm.tables import series
from streamhmm.tables.cells import is_blank, is_number
from streamhmm.tables.steps import Rows
from streamhmm.tables.table import Table

_NO_NUMBERS = str.maketrans("", "", "0123456789-")
_MOST_FORMS = 10_000
_LONGEST_STEP = 86400 * SECOND  # dates in the wrong order leap further


class Novelty:
    """A line's *form* is its text without its digits. Another word or field makes a new one."""

    def __init__(self) -> None:
        self._forms: set[str] = set()
        self._last_times: dict[str | None, Integers] = {}

    def is_in(self, text: str, rows: list[Rows]) -> bool:
        """Call it for each part in turn, with the rows that were made of it."""
        forms = set(text.translate(_NO_NUMBERS).splitlines())
        has_new_form = not forms <= self._forms
        if len(self._forms) > _MOST_FORMS:
            self._forms.clear()
        self._forms |= forms
        goes_on = [self._goes_on(own) for own in rows]
        return has_new_form or not all(goes_on)

    def _goes_on(self, rows: Rows) -> bool:
        """Time that stops or goes back may show a second series."""
        stream, times = rows.batch.stream, rows.batch.times
        if times is None:
            return True
        before = self._last_times.get(stream, np.array([NEVER]))
        steps = np.diff(times, prepend=before)
        self._last_times[stream] = times[-1:].copy()
        return bool(steps.min() > 0 and steps.max() <= _LONGEST_STEP)


def may_hide_in_a_known_form(file: Table, pipe: Table) -> bool:
    """As `plug2` does after `plug1`, or a pair of numbers among decimal commas."""
    if any(pipe.numerals(pipe.column(name)).decimal == "," for name in pipe.wanted.features):
        return True
    for column in file.candidates():
        name, sample = file.names[column], file.sample[column]
        if file.wanted.is_name(name) or not series.may_tell_series_apart(name, sample):
            continue
        are_numbers = all(is_number(cell) or is_blank(cell) for cell in set(sample))
        if series.is_named_so(name) or not are_numbers:
            return True
    return not set(file.keys) <= set(pipe.keys)
