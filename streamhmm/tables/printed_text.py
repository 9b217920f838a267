"""The other text among a device's printed readings, which is passed over."""

import difflib
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import cells
from streamhmm.tables.evidence import number_in
from streamhmm.tables.named_values import ALARM_WORD
from streamhmm.tables.printed_lines import PrintedLines
from streamhmm.tables.request import Wanted

_MOST_FORMS = _MOST_WORDS = 1000
_RECENT = 10  # records
_MOST_GARBLED, _GARBLED_SHARE = 2, 0.05  # lines of one form
_DIGITS = re.compile(r"[-+\d]+")
_NAMED_NUMBER = re.compile(
    rf"""\b (?:(?:{ALARM_WORD})\ )? (?P<name> [^\W\d]\w*+ (?:\ [^\W\d]\w*+){{0,5}}+ )
    \ *[:=]\s* (?P<number> [+-]? \d*\.?\d+ )""",
    re.VERBOSE,
)
_WORD = re.compile(r"(?<![^\s(\[])[^\W\d_]{3,}(?![^\s,;:=!.)\]])")
_SUMMARY = re.compile(
    r"""(?<!above\ ) (?<!below\ ) (?<!over\ ) (?<!under\ )  # which compare a reading with it
    \b (average|avg|mean|median|stats|summary|setpoint|target) \b (?!\ reached|\ exceeded)""",
    re.IGNORECASE | re.VERBOSE,
)
_log = logging.getLogger("streamhmm")


class OtherText:
    """`name` is the file's."""

    def __init__(self, name: str, wanted: Wanted, first: PrintedLines) -> None:
        self._first = first
        self._name, self._features = name, wanted.features
        self._readings = set(map(cells.loose, self._features))
        self.lines = 0  # of any kind, so far
        self.last_records = deque[str](maxlen=_RECENT)  # whole lines
        self._counts = Counter[str]()  # by the first line of each form
        self._first_of_form: dict[str, str] = {}
        self._total = self._reported = 0
        self._titles: set[str] = set()
        self._words: set[str] = set()
        self._longer_names: set[str] = set()

    def expect(self, names: Iterable[str], form: str) -> None:
        """A form of line that is read. Its names are readings, unless the features are named."""
        self._learn_words(form)
        for name in names:
            if self._features:
                self._report_if_longer(name)
            else:
                self._readings.add(cells.loose(name))

    def add(self, line: str) -> None:
        """A line with a reading was meant if its form comes often, or new words precede that."""
        self._total += 1
        form = _DIGITS.sub("", line)
        if form in self._first_of_form or len(self._first_of_form) < _MOST_FORMS:
            self._counts[self._first_of_form.setdefault(form, line)] += 1
        count = self._counts[self._first_of_form.get(form, line)]
        is_often = count > max(_MOST_GARBLED, _GARBLED_SHARE * self.lines)
        readings = self._readings_in(line)
        if not readings:
            if count == 1:
                self._learn_words(form)
        elif not self.last_records or line in self._titles:  # they come again at each start
            self._titles.add(line)
        elif is_often or self._has_a_new_word(line[: readings[0].start("name")]):
            self._require_repeats(line, readings)

    def report(self, is_the_end: bool) -> None:
        """Until the end, only each time that there is ten times as much."""
        if self._total > (1 if is_the_end else 10) * self._reported:
            self._reported = self._total
            lines = cells.plural(self._total, "line")
            examples = listing([line for line, _ in self._counts.most_common(3)])
            _log.warning(
                "%s: passed over %s of other text, such as %s", self._name, lines, examples
            )

    def _report_if_longer(self, name: str) -> None:
        """`Overheat temp` may be the feature `temp`, as `Mean temp` is not."""
        if cells.loose(name) in self._readings or name in self._longer_names:
            return
        for feature in self._features:
            if name.casefold().endswith(f" {feature.casefold()}"):
                self._longer_names.add(name)
                _log.warning("%s: reading %s, and not %s", self._name, quote(feature), quote(name))

    def _learn_words(self, line: str) -> None:
        if len(self._words) < _MOST_WORDS:
            self._words.update(re.findall(r"[^\W\d_]+", line))

    def _readings_in(self, line: str) -> list[re.Match[str]]:
        """A summary or a setting has none."""
        found = _NAMED_NUMBER.finditer(line) if ":" in line or "=" in line else ()
        readings = [each for each in found if cells.loose(each["name"]) in self._readings]
        return [] if readings and _SUMMARY.search(line, 0, readings[0].start()) else readings

    def _has_a_new_word(self, text: str) -> bool:
        """A damaged line has only the log's words, cut or garbled."""
        new = (w for w in _WORD.findall(text) if not any(w in known for known in self._words))
        return any(not difflib.get_close_matches(word, self._words) for word in new)

    def _require_repeats(self, line: str, readings: list[re.Match[str]]) -> None:
        """Nothing is lost with a message that quotes readings from the lines just above it."""
        above = [self._first.values_in(record) for record in self.last_records]
        for reading in readings:
            if not any(_is_quoted_from(record, reading) for record in above):
                raise InputError(
                    f"{self._name}: lines such as {quote(line)} hold {quote(reading['name'])}, but"
                    " cannot be read; print them like its other lines, or remove them"
                )


def _is_quoted_from(record: dict[str, str], reading: re.Match[str]) -> bool:
    """Perhaps with fewer decimals."""
    decimals = len(reading["number"].partition(".")[2])
    for name, value in record.items():
        if cells.loose(name) == cells.loose(reading["name"]) and cells.is_quantity(value):
            return abs(number_in(value) - float(reading["number"])) < 0.1**decimals
    return False
