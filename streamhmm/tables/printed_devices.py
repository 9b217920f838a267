"""Refuses printed lines that name their device anywhere but in a value beside its readings.

Nothing says whether a line of its own goes with the readings above it or below.
"""

import re
from collections import Counter, defaultdict

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import cells, headings
from streamhmm.tables.request import NO_COLUMN, Wanted

_CLOCK_OR_DATE = re.compile(r"\d+[:/.-]\d+[:/.-][\d.]+")
_MOST_TITLES = 100
_FEWEST_RETURNS = 4
_Form = tuple[str, ...]  # the names on a line


class DeviceWatch:
    """`name` is the file's. Give it each line in order."""

    def __init__(self, name: str, wanted: Wanted) -> None:
        self._name, self._wanted = name, wanted
        self._said = set(map(cells.loose, wanted.options.streams_by))
        self._is_a_key: dict[str, bool] = {}  # by name
        self._first_values: dict[str, str] = {}  # by key
        self._with_key = Counter[str]()  # records, by key
        self._records = 0  # since the first key
        self._first_names: dict[_Form, str] = {}
        self._title = ""  # the text since the last record
        self._titles = defaultdict[_Form, _Titles](_Titles)

    def add_text(self, text: str) -> None:
        self._title = f"{self._title} {_CLOCK_OR_DATE.sub('', text)}".strip()[-500:]

    def add_record(self, values: dict[str, str]) -> None:
        if NO_COLUMN in self._said:
            return
        self._require_keys_beside_readings(values)
        if len(values) > 1:
            self._require_one_first_name(*values)
        if self._title:
            if titles := self._titles[tuple(values)].taking_turns(self._title):
                raise self._refusal(f"the lines {listing(titles, 2)} may tell devices apart")
            self._title = ""

    def _require_keys_beside_readings(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            if name not in self._is_a_key:
                self._is_a_key[name] = self._may_be_a_key(name, value)
            if self._is_a_key[name]:
                has_changed = self._first_values.setdefault(name, value) != value
                if has_changed and self._records >= 2 * self._with_key[name]:
                    cause = f"{quote(name)} may tell devices apart, but has lines of its own"
                    raise self._refusal(cause)
                self._with_key[name] += 1
        self._records += bool(self._first_values)

    def _may_be_a_key(self, name: str, value: str) -> bool:
        if self._said:
            return cells.loose(name) in self._said
        is_measured = re.fullmatch(r"-?\d+[.,]\d+[^.]*", value)
        if is_measured or self._wanted.is_name(name):
            return False
        if cells.loose(last_word := name.split()[-1]) in headings.MAY_BE_READINGS:
            return len(value) == 1 or not cells.is_quantity(value)
        return headings.names_series(last_word) or headings.hints_at_series(name)

    def _require_one_first_name(self, first: str, *others: str) -> None:
        """In `kitchen temp=20 hum=50`, the room would be part of the first name alone."""
        known = self._first_names.setdefault((first.rpartition(" ")[2], *others), first)
        if known != first:
            raise self._refusal(f"lines begin with {listing([known, first])}, as if of two devices")

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self._name}: {cause}; print the device on each line of readings, as in device=hall,"
            f" or say --streams-by {NO_COLUMN}"
        )


class _Titles:
    """The texts that have stood above records of one form."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._last = ""
        self._count = self._returns = 0

    def taking_turns(self, title: str) -> list[str]:
        """This one and the last, if they change too often to tell of a state."""
        last, self._last = self._last, title
        self._count += 1
        self._returns += title != last and title in self._seen
        if len(self._seen) < _MOST_TITLES:
            self._seen.add(title)
        is_often = self._returns >= max(_FEWEST_RETURNS, self._count / 3)
        return [last, title] if is_often and title != last else []
