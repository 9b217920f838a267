"""Whether a pipe's new lines could change how its lines read as a file. Most cannot."""

import re

import numpy as np

from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND
from streamhmm.tables import columns, headings, verdicts
from streamhmm.tables.keys import are_numbers, is_a_switch
from streamhmm.tables.steps import Rows
from streamhmm.tables.table import Table

_NO_NUMBERS = str.maketrans("", "", "0123456789-")
_PLAIN_NAME = re.compile(r"[\w:. -]+", re.ASCII)  # which every format spells as it is
_MOST_FORMS = 10_000
_LONGEST_STEP = 86400 * SECOND  # dates in the wrong order leap further


class Novelty:
    """A line's *form* is its text without its digits. Another word or field makes a new one."""

    def __init__(self) -> None:
        self._forms: set[str] = set()
        self._names: list[str] = []  # they stand out in a form, so that plug2 is not like plug1
        self._forms_tell = True
        self._last_times: dict[str | None, Integers] = {}

    def is_in(self, text: str, rows: list[Rows]) -> bool:
        """Call it for each part in turn, with the rows that were made of it."""
        if not self._forms_tell:
            return True
        for name in self._names:
            text = _whole_word(name).sub("\0", text)
        forms = set(text.translate(_NO_NUMBERS).splitlines())
        has_new_form = not forms <= self._forms
        if len(self._forms) > _MOST_FORMS:
            self._forms.clear()
        self._forms |= forms
        goes_on = [self._goes_on(own) for own in rows]
        return has_new_form or not all(goes_on)

    def learn_from(self, file: Table, pipe: Table) -> None:
        """Forms miss names that take turns, and pairs of numbers among decimal commas."""
        names = []
        for column in _may_name_series(file):
            words = columns.as_text(file.first.columns[column]).unique().to_pylist()
            if 2 * len(words) > file.first.size:  # as ids of messages are
                continue
            self._forms_tell &= len(words) == 1 and bool(_PLAIN_NAME.fullmatch(words[0]))
            names.append(words[0].strip().removesuffix(".0"))  # JSON's 1 is read as 1.0
        marks = {pipe.numerals(pipe.column(name)).decimal for name in pipe.wanted.features}
        self._forms_tell &= "," not in marks and set(file.keys) <= set(pipe.keys)
        self._forms_tell &= not file.restless_keys
        if names != self._names:
            self._names, self._forms = names, set()

    def _goes_on(self, rows: Rows) -> bool:
        """Time that stops or goes back may show a second series."""
        stream, times = rows.batch.stream, rows.batch.times
        if times is None:
            return True
        before = self._last_times.get(stream, np.array([NEVER]))
        steps = np.diff(times, prepend=before)
        self._last_times[stream] = times[-1:].copy()
        return bool(steps.min() > 0 and steps.max() <= _LONGEST_STEP)


def _whole_word(word: str) -> re.Pattern[str]:
    """A search is far quicker for a pattern that begins with plain text."""
    plain = re.escape(word)
    return re.compile(rf"{plain}\b(?<!\w{plain})")


def _may_name_series(file: Table) -> list[int]:
    """The columns that could come to, even while time goes on."""
    found = []
    for column in file.candidates():
        name, sample = file.names[column], file.sample[column]
        if file.wanted.is_name(name) or not verdicts.may_tell_series_apart(name, sample):
            continue
        words = set(sample)
        seem_readings = are_numbers(words) or is_a_switch(words)
        is_constant = len(file.first.columns[column].unique()) == 1
        may_be_one_device = is_constant and not headings.names_something_else(name)
        if headings.names_series(name) or not seem_readings or may_be_one_device:
            found.append(column)
    return found
