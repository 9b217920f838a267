"""Printed lines that hold JSON or named values, as JSON Lines."""

import logging
import re
from collections import Counter

from pydantic_core import to_json

from streamhmm.errors import InputError, quote
from streamhmm.tables import cells, headings, named_values, stamps
from streamhmm.tables.printed_lines import Line, is_json
from streamhmm.tables.request import NO_COLUMN, Wanted

_TITLE = re.compile(r"\b([^\W\d]+)[ :#]+(\S*[\d/]\S*|[A-Z])\W*$")  # such as --- Sensor 2 ---
_LONGEST_TITLE = 200
_log = logging.getLogger("streamhmm")


class JsonWriter:
    """Any other line becomes a blank one, and is reported."""

    def __init__(self, name: str, wanted: Wanted, has_dates: bool, is_pipe: bool = False) -> None:
        self._name, self._has_dates, self._is_pipe = name, has_dates, is_pipe
        self._devices = _DeviceLines(name, wanted)
        self._passed_over = Counter[str]()  # by the first line of each form
        self._first_of_form: dict[str, str] = {}
        self._is_reported = False

    def write(self, line: Line) -> str:
        record = line["rest"]
        if is_json(line):
            self._devices.add_record({})
        elif values := named_values.in_line(record):
            self._devices.add_record(values)
            record = to_json(values).decode()
        else:
            self._pass_over(record)
            return ""
        if self._has_dates and line["time"]:
            return f'{{"{stamps.TIME}":"{line["time"]}",{record[1:]}'
        return record

    def report(self) -> None:
        if self._passed_over and not self._is_reported:
            self._is_reported = True
            lines = cells.plural(self._passed_over.total(), "line")
            example = quote(self._passed_over.most_common(1)[0][0])
            _log.warning("%s: passed over %s of other text, such as %s", self._name, lines, example)

    def _pass_over(self, text: str) -> None:
        if title := _TITLE.search(text[-_LONGEST_TITLE:]):
            self._devices.add_name(*title.groups())
        if not self._is_reported:
            self._passed_over[self._first_of_form.setdefault(re.sub(r"\d+", "", text), text)] += 1
            if self._is_pipe:
                self.report()


class _DeviceLines:
    """Refuses a device's name apart from its readings, which may be those above it or below."""

    def __init__(self, name: str, wanted: Wanted) -> None:
        self._name, self._wanted = name, wanted
        self._said = set(map(cells.loose, wanted.options.streams_by))
        self._is_a_key: dict[str, bool] = {}  # by name
        self._first_values: dict[str, str] = {}
        self._with_key = Counter[str]()  # records, by name
        self._records = 0  # since the first key

    def add_record(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            if self.add_name(name, value):
                self._with_key[name] += 1
        self._records += bool(self._first_values)

    def add_name(self, name: str, value: str) -> bool:
        """Whether it may name a device."""
        if name not in self._is_a_key:
            self._is_a_key[name] = self._may_be_a_key(name, value)
        if not self._is_a_key[name]:
            return False
        has_changed = self._first_values.setdefault(name, value) != value
        if has_changed and self._records >= max(2 * self._with_key[name], 1):
            raise InputError(
                f"{self._name}: {quote(name)} may tell devices apart, but has lines of its own;"
                f" print it on the lines of their readings, or say --streams-by {NO_COLUMN}"
            )
        return True

    def _may_be_a_key(self, name: str, value: str) -> bool:
        if self._said:
            return cells.loose(name) in self._said
        if self._wanted.is_name(name) or re.fullmatch(r"-?\d+[.,]\d+[^.]*", value):
            return False
        if cells.loose(name) in headings.MAY_BE_READINGS:
            return len(value) == 1 or not cells.is_quantity(value)
        return headings.names_series(name) or headings.hints_at_series(name)
