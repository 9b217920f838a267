"""Printed lines that hold JSON or named values, as JSON Lines."""

from collections import Counter
from dataclasses import dataclass

from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.tables import cells, named_values, printed_times, stamps
from streamhmm.tables.named_values import HOLE
from streamhmm.tables.printed_devices import DeviceWatch
from streamhmm.tables.printed_lines import PrintedLines, is_a_message
from streamhmm.tables.printed_lists import Lists
from streamhmm.tables.printed_text import OtherText
from streamhmm.tables.request import Wanted

_MOST_FORMS = 10_000
_DROPPED = "%.0s"  # takes a part, and writes nothing


@dataclass(frozen=True)
class _Template:
    """What becomes of all lines of one form."""

    json: str  # for `%` and the parts that were in the form's holes
    names: tuple[str, ...] = ()
    is_a_record: bool = False
    is_a_time: bool = False


class JsonWriter:
    """Give it a log's blocks in order. Any other line becomes a blank one, and is reported."""

    def __init__(self, name: str, wanted: Wanted, first: PrintedLines) -> None:
        self._name, self._first, self._wanted = name, first, wanted
        self._lists = Lists(name, first.records, wanted)
        self._devices = DeviceWatch(name, wanted)
        self.rounds = printed_times.Rounds([] if first.has_dates else first.texts)
        self.other_text = OtherText(name, wanted)
        self._templates: dict[str, _Template] = {}  # by form
        self._readings = _usual_readings(first.records)

    def rewrite(self, text: str) -> str:
        times, lines = self._first.taken_apart(text)
        forms, parts = named_values.forms_and_parts(lines)
        templates = list(map(self._template, forms, lines))
        objects = ("\n".join([each.json for each in templates]) % tuple(parts)).split("\n")
        self.other_text.lines += text.count("\n")
        return "\n".join(map(self._written, times, lines, templates, objects))

    def require_readings_last(self) -> None:
        """Once a whole file has been written."""
        if self.rounds.is_empty:
            raise InputError(
                f"{self._name}: begins and ends with a time, so each may go with the readings above"
                " it or below; remove the last if below, or else the first"
            )

    def _written(self, time: str | None, line: str, template: _Template, json: str) -> str:
        """Times become the first fields of a record, just after its brace."""
        if template.is_a_record:
            self._devices.add_record(template.names, line)
            if time and self._first.has_dates:
                return f'{{"{stamps.TIME}":"{time}",{json[1:]}'
            if self.rounds.names:
                return f"{{{self.rounds.fields_for(template.names)}{json[1:]}"
            return json
        if template.is_a_time:
            self.rounds.begin(template.names, f"{json[1:-1]},")
        elif line.strip():
            self._devices.add_text(line)
            self.other_text.add(line)
        return ""

    def _template(self, form: str, line: str) -> _Template:
        if form not in self._templates:
            if len(self._templates) == _MOST_FORMS:
                self._templates.clear()
            self._templates[form] = self._new_template(form, line)
        return self._templates[form]

    def _new_template(self, form: str, line: str) -> _Template:
        if form == HOLE:  # the line is JSON already
            return _Template("%s", is_a_record=True)
        times = printed_times.in_line(line, form)
        if times and self.rounds.names.issuperset(times):
            return _Template(_as_json(times), tuple(times), is_a_time=True)
        record, blank_record = named_values.in_line(line), named_values.in_line(form)
        if times or not blank_record or not self._holds_readings(record):
            return _Template(_DROPPED * form.count(HOLE))
        self.other_text.expect(record)
        fields = self._lists.taken_apart(record, blank_record)
        return _Template(_as_json(fields), tuple(record), is_a_record=True)

    def _holds_readings(self, record: dict[str, str]) -> bool:
        is_a_bad_time = self.rounds.names.issuperset(record)
        if is_a_bad_time or self._lists.is_garbled(record):
            return False
        if not is_a_message(record):
            return True
        numbers = _numbers_in(record)
        return any(name in self._readings or self._wanted.is_in(name) for name in numbers)


def _usual_readings(records: list[dict[str, str]]) -> set[str]:
    """The names of numbers, except those that only an odd message has."""
    counts = Counter(name for record in records for name in _numbers_in(record))
    in_plain_lines = {name for record in records if not is_a_message(record) for name in record}
    return {name for name in counts if name in in_plain_lines or counts[name] > len(records) / 10}


def _numbers_in(record: dict[str, str]) -> list[str]:
    return [name for name, value in record.items() if cells.is_quantity(value)]


def _as_json(values: dict[str, str]) -> str:
    """With `%s` in each hole."""

    def escaped(text: str) -> str:
        return text.replace("%", "%%").replace(HOLE, "%s")

    return to_json({escaped(name): escaped(value) for name, value in values.items()}).decode()
