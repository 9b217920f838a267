"""The other text among a device's printed readings, which is passed over."""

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

    def expect(self, names: Iterable[str]) -> None:
        """They are readings, unless the features have been named."""
        if not self._features:
            self._readings.update(map(cells.loose, names))

    def add(self, line: str) -> None:
        """A device prints a form of line on purpose if it comes often."""
        self._total += 1
        form = _DIGITS.sub("", line)
        if form not in self._first_of_form and len(self._first_of_form) == _MOST_FORMS:
            return
        first = self._first_of_form.setdefault(form, line)
        self._counts[first] += 1
        may_have_names = ":" in line or "=" in line
        if may_have_names and self._counts[first] > max(_MOST_GARBLED, _GARBLED_SHARE * self.lines):
            self._require_no_reading(line)

    def report(self, is_the_end: bool) -> None:
        """Until the end, only each time that there is ten times as much."""
        if self._total > (1 if is_the_end else 10) * self._reported:
            self._reported = self._total
            lines = cells.plural(self._total, "line")
            examples = listing([line for line, _ in self._counts.most_common(3)])
            _log.warning(
                "%s: passed over %s of other text, such as %s", self._name, lines, examples
            )

    def _require_no_reading(self, line: str) -> None:
        for name in _NAME_OF_A_NUMBER.findall(line):
            if cells.loose(name) in self._readings:
                raise InputError(
                    f"{self._name}: lines such as {quote(line)} hold {quote(name)}, but cannot be"
                    " read; print them like its other lines, or remove them"
                )
