"""A device's printed lines, as a serial monitor saves them, rewritten as CSV or as JSON Lines.

Each may have a time before it. The rest is delimited text, JSON, or values with their names.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from streamhmm.errors import InputError, quote
from streamhmm.tables import delimited, json_lines, stamps
from streamhmm.tables import layout as layouts
from streamhmm.tables.contents import Contents
from streamhmm.tables.printed_lines import Line, PrintedLines
from streamhmm.tables.printed_records import JsonWriter
from streamhmm.tables.request import Wanted
from streamhmm.tables.text import Rewritten, Text


class SerialLog:
    """`head` is the beginning of the source."""

    def __init__(self, source: Text, head: str, wanted: Wanted) -> None:
        self._source, self._head, self._wanted = source, head, wanted
        self._first = PrintedLines(head, wanted)

    def is_one(self) -> bool:
        first = self._first
        if first.last_time:
            return first.have_times_before_them()
        return first.has_boot_text or first.name_measurements(self._wanted)

    def needs_more_lines(self) -> bool:
        return self._source.is_pipe and self._first.may_be_titles(self._wanted)

    def contents(self, whole: bool) -> Contents | None:
        """None if more text is needed."""
        found = self._as_records() if self._first.are_records() else self._as_table(whole)
        if found and self._first.last_time and not self._first.has_dates:
            reason = "the times before the lines have no year"
            return replace(found, left_out=found.left_out | {self._first.last_time: reason})
        return found

    def _rewriter(
        self, write: Callable[[Line], str], titles: Collection[str] = ()
    ) -> Callable[[str], str]:
        """Titles become blank lines wherever they stand: a device prints them at each start."""

        def written(line: Line) -> str:
            return "" if line["rest"] in titles or not line["rest"].strip() else write(line)

        return lambda text: self._first.pattern.sub(written, text)

    def _as_records(self) -> Contents:
        writer = JsonWriter(self._source.name, self._wanted, self._first)
        lines = Rewritten(self._source, writer.rewrite, writer.other_text.report)
        _, head = next(lines.again())
        found = json_lines.contents(lines, head, self._wanted)
        if not (self._source.is_pipe or self._wanted.is_excerpt):
            writer.require_readings_last()
        rounds = writer.rounds
        return replace(
            found, is_printed=True, has_times_above=bool(rounds.names), left_out=rounds.left_out
        )

    def _as_table(self, whole: bool) -> Contents | None:
        source = self._source
        bare = self._rewriter(_without_time)(self._head)
        layout = layouts.find_layout(bare, source.name, self._wanted, whole=False)
        if not layout or not (whole or layouts.is_settled(layout, bare, self._wanted)):
            return None
        if layout.separator == layouts.LIST:
            raise InputError(f"{source.name}: its lines have different numbers of values")
        layout = self._with_commas_settled(layout)
        titles = set(bare.split("\n")[: layout.skip])
        write: Callable[[Line], str] = _without_time
        if self._first.has_dates:
            write, layout = _time_as_a_cell(layout.separator), _with_time_column(layout)
        return delimited.contents(Rewritten(source, self._rewriter(write, titles)), layout)

    def _with_commas_settled(self, layout: layouts.TextLayout) -> layouts.TextLayout:
        """After a time and a space, `20,5` may be one value or two."""
        lines, decimal = self._first.lines, self._wanted.options.decimal
        if layout.names or decimal == "." or any(line["mark"] for line in lines):
            return layout
        doubtful = [line["rest"] for line in lines if re.fullmatch(r"-?\d+,\d+\s*", line["rest"])]
        if 2 * len(doubtful) <= len(lines):
            return layout
        if decimal == ",":
            return replace(layout, separator=layouts.WHOLE_LINE, width=1)
        raise InputError(
            f"{self._source.name}: {quote(doubtful[0])} may be one value or two; say --decimal ,"
            " for one, or --decimal . for two"
        )


def _without_time(line: Line) -> str:
    return line["rest"]


def _time_as_a_cell(separator: str) -> Callable[[Line], str]:
    return lambda line: f'"{line["time"] or ""}"{separator}{line["rest"]}'


def _with_time_column(layout: layouts.TextLayout) -> layouts.TextLayout:
    return replace(
        layout,
        names=layout.names and [stamps.TIME, *layout.names],
        width=layout.width + 1,
        units=layout.units and ["", *layout.units],
        fewest=layout.fewest and layout.fewest + 1,
    )
