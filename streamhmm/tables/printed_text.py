"""The other text among a device's printed readings, which is passed over."""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Iterable

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import cells
from streamhmm.tables.request import Wanted

_MOST_FORMS = 1000
_MOST_GARBLED, _GARBLED_SHARE = 2, 0.05  # lines of one form
_DIGITS = re.compile(r"[-+\d]+")
_NAME_OF_A_NUMBER = re.compile(r"\b([^\W\d]\w*+(?: [^\W\d]\w*+){0,5}+) *[:=]\s*[+-]?\.?\d")
_WORD = re.compile(r"(?<![^\s(\[])[^\W\d_]{3,}(?![^\s,;:=!.)\]])")
_log = logging.getLogger("streamhmm")


class OtherText:
    """`name` is the file's."""

    def __init__(self, name: str, wanted: Wanted) -> None:
        self._name, self._features = name, wanted.features
        self._readings = set(map(cells.loose, self._features))
        self.lines = 0  # of any kind, so far
        self._counts = Counter[str]()  # by the first line of each form
        self._first_of_form: dict[str, str] = {}
        self._total = self._reported = 0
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

    def add(self, line: str, is_a_title: bool) -> None:
        """A device prints a line on purpose if its form comes often, or has words of its own."""
        self._total += 1
        form = _DIGITS.sub("", line)
        if form not in self._first_of_form:
            if not is_a_title and (reading := self._reading_in(line)):
                self._require_no_new_word(line, reading)
            self._learn_words(line)
            if len(self._first_of_form) == _MOST_FORMS:
                return
        first = self._first_of_form.setdefault(form, line)
        self._counts[first] += 1
        is_often = self._counts[first] > max(_MOST_GARBLED, _GARBLED_SHARE * self.lines)
        if is_often and (reading := self._reading_in(line)):
            raise self._refusal(line, reading)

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
        """`Too hot: temp` may be the feature `temp`, as `Mean temp` is not."""
        if cells.loose(name) in self._readings or name in self._longer_names:
            return
        for feature in self._features:
            if name.casefold().endswith(f" {feature.casefold()}"):
                self._longer_names.add(name)
                _log.warning("%s: reading %s, and not %s", self._name, quote(feature), quote(name))

    def _learn_words(self, line: str) -> None:
        if len(self._words) < _MOST_FORMS:
            self._words.update(re.findall(r"[^\W\d_]+", line))

    def _reading_in(self, line: str) -> str:
        """The name of one, or else nothing."""
        names = _NAME_OF_A_NUMBER.findall(line) if ":" in line or "=" in line else []
        return next((name for name in names if cells.loose(name) in self._readings), "")

    def _require_no_new_word(self, line: str, reading: str) -> None:
        """A damaged line has only the log's words, cut or garbled."""
        for word in _WORD.findall(line):
            is_cut = any(word in known for known in self._words)
            if not (is_cut or difflib.get_close_matches(word, self._words)):
                raise self._refusal(line, reading)

    def _refusal(self, line: str, reading: str) -> InputError:
        return InputError(
            f"{self._name}: lines such as {quote(line)} hold {quote(reading)}, but cannot be read;"
            " print them like its other lines, or remove them"
        )
