"""Printed lines that hold JSON or named values, as JSON Lines."""

from collections import Counter
from dataclasses import dataclass, replace

from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.tables import cells, named_values, printed_forms, printed_times, stamps
from streamhmm.tables.named_values import HOLE, JSON_FORM
from streamhmm.tables.printed_devices import DeviceWatch
from streamhmm.tables.printed_lines import PrintedLines, is_a_message
from streamhmm.tables.printed_lists import Lists
from streamhmm.tables.printed_text import OtherText
from streamhmm.tables.request import Wanted

_MOST_FORMS = 10_000
_RECENT_LINES = 100
_DROPPED = "%.0s"  # takes a part, and writes nothing


@dataclass(frozen=True, eq=False)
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
        self._forms = printed_forms.Forms(first)
        self._lists = Lists(name, first.records, wanted)
        self._devices = DeviceWatch(name, wanted, first)
        self.rounds = printed_times.Rounds([] if first.has_dates else first.texts)
        self.other_text = OtherText(name, wanted, first)
        self._templates: dict[str, _Template] = {}  # by form
        self._readings = _usual_readings(first.records)

    def rewrite(self, text: str) -> str:
        forms, parts = self._forms.with_parts(text)
        lines = text.split("\n")
        templates = list(map(self._template, forms, lines))
        self.other_text.lines += len(lines) - 1
        self._watch(lines, templates)
        objects = "\n".join([each.json for each in templates]) % tuple(parts)
        if not self.rounds.names:
            return objects
        return "\n".join(map(self._with_time_above, templates, objects.split("\n")))

    def require_readings_last(self) -> None:
        """Once a whole file has been written."""
        if self.rounds.is_empty:
            raise InputError(
                f"{self._name}: begins and ends with a time, so each may go with the readings above"
                " it or below; remove the last if below, or else the first"
            )

    def _watch(self, lines: list[str], templates: list[_Template]) -> None:
        """Of a block of plain records, only the last few are of interest."""
        earlier = set(templates[:-_RECENT_LINES])
        if all(each.is_a_record and self._devices.may_skip(each.names) for each in earlier):
            lines, templates = lines[-_RECENT_LINES:], templates[-_RECENT_LINES:]
        for line, template in zip(lines, templates, strict=True):
            if template.is_a_record:
                self.other_text.last_records.append(line)
                self._devices.add_record(template.names, line)
            elif not template.is_a_time and (text := self._first.time_and_rest(line)[1]).strip():
                self._devices.add_text(text)
                self.other_text.add(text)

    def _with_time_above(self, template: _Template, json: str) -> str:
        """Times become the first fields of a record, just after its brace."""
        if template.is_a_record:
            return f"{{{self.rounds.fields_for(template.names)}{json[1:]}"
        if template.is_a_time:
            self.rounds.begin(template.names, f"{json[1:-1]},")
        return ""

    def _template(self, form: str, line: str) -> _Template:
        if form not in self._templates:
            if len(self._templates) == _MOST_FORMS:
                self._templates.clear()
            self._templates[form] = self._new_template(form, line)
        return self._templates[form]

    def _new_template(self, form: str, line: str) -> _Template:
        _, rest = self._first.time_and_rest(line)
        template = self._of_the_rest(printed_forms.without_time(form), rest)
        if not printed_forms.has_a_time(form):
            return template
        if template.is_a_record and self._first.has_dates:
            return replace(template, json=f'{{"{stamps.TIME}":"%s",{template.json[1:]}')
        return replace(template, json=_DROPPED + template.json)

    def _of_the_rest(self, form: str, line: str) -> _Template:
        """Both are without the time."""
        if form == JSON_FORM:
            return _Template("{%s", is_a_record=True)
        times = printed_times.in_line(line, form)
        if times and self.rounds.names.issuperset(times):
            return _Template(_as_json(times), tuple(times), is_a_time=True)
        plain_line, plain_form = self._first.names.plain(line), self._first.names.plain(form)
        record, blank_record = named_values.in_line(plain_line), named_values.in_line(plain_form)
        if times or not (record and blank_record and self._holds_readings(plain_line, record)):
            return _Template(_DROPPED * form.count(HOLE))
        self.other_text.expect(record, form)
        fields = _as_json(self._lists.taken_apart(record, blank_record))
        alarm = _DROPPED * (form.count(HOLE) - plain_form.count(HOLE))
        return _Template(f"{{{alarm}{fields[1:]}", tuple(record), is_a_record=True)

    def _holds_readings(self, line: str, record: dict[str, str]) -> bool:
        is_a_bad_time = self.rounds.names.issuperset(record)
        if is_a_bad_time or self._lists.is_garbled(record):
            return False
        if self._first.names.are_in_doubt(line, record):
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
