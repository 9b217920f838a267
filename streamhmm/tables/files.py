"""A whole file in memory."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamhmm.errors import InputError, quote
from streamhmm.model.observations import Feature
from streamhmm.tables import cells, columns
from streamhmm.tables.labels import counted
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.rehearsal import OpenKeys
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.rows import Strays, read_rows
from streamhmm.tables.steps import Rows
from streamhmm.tables.table import Table
from streamhmm.tables.text import PIPE

_MOST_WORDS = 10_000  # different ones in a column; any more are not counted


class File(Recorded):
    """A file that is read once, and then surveyed and encoded from memory."""

    def __init__(
        self, path: Path, options: ReadOptions, features: Sequence[Feature], label: str | None
    ) -> None:
        if not path.is_file() and (path.exists() or path == PIPE):
            raise InputError(f"{path}: is not a plain file; only `decode` reads a pipe")
        self._table = table = Table(path, options, features, label, hold=True)
        self.name = table.name
        self.label = self.spelled(label) if label else None
        self.has_times = bool(table.time_columns)
        self.is_elapsed = table.is_elapsed
        self.is_long = table.is_long
        self.is_messages = table.contents.is_messages
        self.is_printed = table.contents.is_printed

    def guess_label(self, features: Sequence[str]) -> None:
        """Take a column as the labels if its name says so."""
        names = cells.LABEL_NAMES - set(map(cells.loose, features))
        self.label = next((name for name in self._table.names if cells.loose(name) in names), None)

    def candidates(self) -> list[str]:
        names = (self._table.names[column] for column in self._table.candidates())
        return [name for name in names if name != self.label]

    def spelled(self, name: str) -> str:
        return self._table.names[self._table.column(name)]

    def left_out(self) -> dict[str, str]:
        return self._table.left_out()

    def open_keys(self) -> OpenKeys:
        return self._table.open_keys

    def tally(self, name: str) -> tuple[int, int]:
        numbers = texts = nones = 0
        column = self._table.column(name)
        numerals = self._table.numerals(column)
        for part in self._table.cells_of(column):
            if (plain := columns.as_numbers(part, ".")) is not None:
                numbers += int(np.count_nonzero(~np.isnan(plain)))
                continue
            numerals.study(part)
            for cell, count in counted(columns.distinct(part)).items():
                if cells.is_number(plain_cell := numerals.plain(cell), "."):
                    numbers += count
                elif not cells.is_blank(plain_cell):
                    texts += count
                elif cells.is_word(cell):
                    nones += count
        # "none" is a missing number, but among words it is one of them.
        return numbers, texts if numbers else texts + nones

    def unit(self, name: str) -> str:
        return self._table.unit(self._table.column(name))

    def words(self, name: str) -> Counter[str]:
        words: Counter[str] = Counter()
        column = self._table.column(name)
        decimal = self._table.numerals(column).decimal
        for part in self._table.cells_of(column):
            for cell, count in counted(columns.distinct(part)).items():
                if cell.strip() and len(words) <= _MOST_WORDS:
                    words[cells.plain_number(cells.unguarded(cell), decimal).strip()] += count
        return words

    def labels(self) -> Counter[str]:
        return self.words(self.label) if self.label else Counter()

    def rows(
        self, features: Sequence[Feature], label: Feature | None, timed: bool
    ) -> tuple[list[list[Rows]], list[str]]:
        strays: dict[str, Strays] = {}
        wanted = [*features, label] if label else features
        rows = list(read_rows(self._table, wanted, timed, strays))
        warnings = list(self._table.notes.values())
        for name, found in strays.items():
            where = f"{self.name}, column {quote(name)}"
            if found.count > self.tally(name)[0]:
                raise InputError(f"{where}: holds text and not numbers, such as {found.example}")
            warnings.append(
                f"{where}: passed over {cells.plural(found.count, 'row')} with text in place of"
                f" a number, such as {found.example}"
            )
        return [rows], warnings
