"""Refuses printed lines that name their device anywhere but in a value beside its readings.

Nothing says whether a line of its own goes with the readings above it or below.
"""

import re
from collections import Counter, defaultdict

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import cells, headings, named_values
from streamhmm.tables.printed_lines import PrintedLines
from streamhmm.tables.request import NO_COLUMN, Wanted

_CLOCK_OR_DATE = re.compile(r"\d+[:/.-]\d+[:/.-][\d.]+")
_MOST_TITLES = 100
_FEWEST_RETURNS = 4
_LONG_RUN = 10  # lines
_Names = tuple[str, ...]  # the names on a line


class DeviceWatch:
    """`name` is the file's. Give it each line in order."""

    def __init__(self, name: str, wanted: Wanted, first: PrintedLines) -> None:
        self._name, self._wanted, self._first = name, wanted, first
        self._said = set(map(cells.loose, wanted.options.streams_by))
        self._keys: dict[_Names, list[str]] = {}
        self._first_values: dict[str, str] = {}  # by key
        self._with_key = Counter[str]()  # records, by key
        self._records = 0  # since the first key
        self._first_names: dict[_Names, str] = {}
        self._runs = defaultdict[str, _Runs](_Runs)  # by the last word of a name
        self._title = ""  # the text since the last record
        self._titles = defaultdict[_Names, _Titles](_Titles)

    def add_text(self, text: str) -> None:
        self._title = f"{self._title} {_CLOCK_OR_DATE.sub('', text)}".strip()[-500:]

    def may_skip(self, names: _Names) -> bool:
        """Whether a record of these names would show nothing new."""
        is_watching = self._first_values or self._title or self._counts_runs_of(names)
        return NO_COLUMN in self._said or (names in self._keys and not is_watching)

    def add_record(self, names: _Names, line: str) -> None:
        if self.may_skip(names):
            return
        if self._counts_runs_of(names):
            self._require_turns(names)
        if names not in self._keys:
            self._add_form(names, self._first.values_in(line))
        for key in self._keys[names]:
            self._require_beside_readings(key, line)
        self._records += bool(self._first_values)
        if self._title:
            if titles := self._titles[names].taking_turns(self._title):
                raise self._refusal(f"the lines {listing(titles, 2)} may tell devices apart")
            self._title = ""

    def _counts_runs_of(self, names: _Names) -> bool:
        return not (self._wanted.features or self._said) and bool(names) and " " in names[0]

    def _require_turns(self, names: _Names) -> None:
        """Lines of `Idle temp` and then of `Heating temp` may be of one sensor in two states."""
        if lasting := self._runs[names[0].rpartition(" ")[2]].lasting(names[0]):
            raise InputError(
                f"{self._name}: {listing(lasting, 2)} may be one reading in two states; print it"
                " under one name, or name the features"
            )

    def _add_form(self, names: _Names, values: dict[str, str]) -> None:
        keys = [name for name in names if name in values and self._may_be_a_key(name, values[name])]
        self._keys[names] = keys
        self._first_values = {key: values[key] for key in keys} | self._first_values
        named = [name for name in values if not named_values.is_a_note(name)]
        if len(named) > 1:
            self._require_one_first_name(values[named[0]], *named)

    def _require_beside_readings(self, key: str, line: str) -> None:
        is_seldom = self._records >= 2 * self._with_key[key]
        if is_seldom and self._first.values_in(line).get(key) != self._first_values[key]:
            raise self._refusal(f"{quote(key)} may tell devices apart, but has lines of its own")
        self._with_key[key] += 1

    def _may_be_a_key(self, name: str, value: str) -> bool:
        if self._said:
            return cells.loose(name) in self._said
        if cells.looks_measured(value) or self._wanted.is_name(name):
            return False
        if named_values.is_an_address(value):
            return True
        if cells.loose(last_word := name.split()[-1]) in headings.MAY_BE_READINGS:
            return len(value) == 1 or not cells.is_quantity(value)
        return headings.names_series(last_word) or headings.hints_at_series(name)

    def _require_one_first_name(self, value: str, first: str, *others: str) -> None:
        """In `hall temp=20 hum=50` and `hall: Air temp: 20`, only the first name has the room."""
        has_a_number = not value[0].isalpha()
        last_word = [word for word in first.split() if not word.isdecimal()][-1]
        if len(self._keys) == 1 and self._first.names.is_the_end_of_one(first):
            return
        known = self._first_names.setdefault((last_word if has_a_number else "", *others), first)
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


class _Runs:
    """Names that end alike."""

    def __init__(self) -> None:
        self._last = ""
        self._length = 0
        self._lasted: set[str] = set()

    def lasting(self, name: str) -> list[str]:
        """Once two have each come many times with no other between, those two."""
        self._length = self._length + 1 if name == self._last else 1
        self._last = name
        if self._length == _LONG_RUN:
            self._lasted.add(name)
        return sorted(self._lasted) if len(self._lasted) > 1 else []
