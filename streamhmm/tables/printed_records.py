"""Printed lines that hold JSON or named values, as JSON Lines."""

import logging
import re
from collections import Counter

from pydantic_core import to_json

from streamhmm.errors import quote
from streamhmm.tables import cells, dates, named_values, stamps
from streamhmm.tables.printed_devices import DeviceWatch
from streamhmm.tables.printed_lines import Line, is_json
from streamhmm.tables.request import Wanted

_MOST_FORMS = 1000
_log = logging.getLogger("streamhmm")


class JsonWriter:
    """Any other line becomes a blank one, and is reported."""

    def __init__(self, name: str, wanted: Wanted, has_dates: bool, is_pipe: bool = False) -> None:
        self._name, self._has_dates, self._is_pipe = name, has_dates, is_pipe
        self._devices = DeviceWatch(name, wanted)
        self._passed_over = 0
        self._commonest = Counter[str]()  # of those, by the first line of each form
        self._first_of_form: dict[str, str] = {}
        self._is_reported = False

    def write(self, line: Line) -> str:
        record = line["rest"]
        if is_json(line):
            self._devices.add_record({})
        elif (values := named_values.in_line(record)) and not _is_only_a_time(values):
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
            lines = cells.plural(self._passed_over, "line")
            example = quote(self._commonest.most_common(1)[0][0])
            _log.warning("%s: passed over %s of other text, such as %s", self._name, lines, example)

    def _pass_over(self, text: str) -> None:
        self._devices.add_text(text)
        self._passed_over += 1
        form = re.sub(r"\d+", "", text)
        if form in self._first_of_form or len(self._first_of_form) < _MOST_FORMS:
            self._commonest[self._first_of_form.setdefault(form, text)] += 1
        if self._is_pipe:
            self.report()


def _is_only_a_time(values: dict[str, str]) -> bool:
    first, *others = values.values()
    return not others and ":" in first and dates.is_dated(first)
