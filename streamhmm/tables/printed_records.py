"""Printed lines that hold JSON or named values, as JSON Lines."""

from dataclasses import dataclass

from pydantic_core import to_json

from streamhmm.tables import named_values, printed_lists, printed_times, stamps
from streamhmm.tables.named_values import HOLE
from streamhmm.tables.printed_devices import DeviceWatch
from streamhmm.tables.printed_lines import PrintedLines
from streamhmm.tables.printed_text import OtherText
from streamhmm.tables.request import Wanted

_MOST_FORMS = 10_000


@dataclass(frozen=True)
class _Form:
    """What becomes of the lines that differ only in their numbers."""

    template: str  # of a JSON object, for `%` and those numbers
    names: tuple[str, ...] = ()
    is_a_record: bool = False
    is_a_time: bool = False


class JsonWriter:
    """Give it a log's blocks in order. Any other line becomes a blank one, and is reported."""

    def __init__(self, name: str, wanted: Wanted, first: PrintedLines) -> None:
        self._first = first
        self._lists = printed_lists.names_of_lists(first.named_values, wanted)
        self.rounds = printed_times.Rounds([] if first.has_dates else first.texts)
        self._devices = DeviceWatch(name, wanted)
        self.other_text = OtherText(name, wanted)
        self._forms: dict[str, _Form] = {}
        self._last_times: dict[tuple[str, ...], str] = {}  # as JSON's fields, by their names

    def rewrite(self, text: str) -> str:
        times, lines = self._first.taken_apart(text)
        blanked, parts = named_values.forms_and_parts(lines)
        forms = list(map(self._form, blanked, lines))
        templates = "\n".join([form.template for form in forms])
        objects = (templates % tuple(parts)).split("\n")
        return "\n".join(map(self._written, times, lines, forms, objects))

    def _written(self, time: str | None, line: str, form: _Form, json: str) -> str:
        if form.is_a_record:
            self._devices.add_record(form.names, line)
            if time and self._first.has_dates:
                return f'{{"{stamps.TIME}":"{time}",{json[1:]}'
            return "".join(["{", *self._last_times.values(), json[1:]])
        if form.is_a_time:
            self._last_times[form.names] = f"{json[1:-1]},"
        elif line.strip():
            self._devices.add_text(line)
            self.other_text.add(line)
        return ""

    def _form(self, form: str, line: str) -> _Form:
        if form not in self._forms:
            if len(self._forms) == _MOST_FORMS:
                self._forms.clear()
            self._forms[form] = self._parsed(form, line)
        return self._forms[form]

    def _parsed(self, form: str, line: str) -> _Form:
        if form == HOLE:
            return _Form("%s", is_a_record=True)
        times = printed_times.in_line(line, form)
        if times and self.rounds.times_above.issuperset(times):
            return _Form(_json_template(times), tuple(times), is_a_time=True)
        values = named_values.in_line(form)
        if not values or times.keys() & self.rounds.left_out or printed_times.are_dated(line):
            return _Form("%.0s" * form.count(HOLE))
        self.other_text.expect(values)
        fields = printed_lists.taken_apart(values, self._lists)
        return _Form(_json_template(fields), tuple(values), is_a_record=True)


def _template(form: str) -> str:
    return form.replace("%", "%%").replace(HOLE, "%s")


def _json_template(values: dict[str, str]) -> str:
    return to_json({_template(n): _template(value) for n, value in values.items()}).decode()
