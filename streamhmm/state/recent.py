"""The history's newest steps. They are saved with the streams, so a power cut cannot take them.

Each save adds a row, under its own number. The rows go once the history has them in its blocks.
"""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable

import msgspec

from streamhmm.streams.plan import Name, Plan
from streamhmm.streams.trail import Trail

Part = tuple[Name, bytes, bytes, bytes]  # a stream, its layout, steps and pieces
# New layouts by number, and each stream's news with its layout's number. A layout is spelled out
# only in the first row that needs it.
_Row = tuple[dict[int, bytes], list[tuple[Name, int, bytes, bytes]]]
_read_row = msgspec.msgpack.Decoder(_Row).decode


class Recent:
    """A table in the state database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self._numbers: dict[Plan, int] = {}
        self._next_number = 0

    def add(self, save: int, trails: list[Trail], layout_of: Callable[[Plan], bytes]) -> None:
        numbers, layouts = self._numbers, {}
        for plan in {trail.plan for trail in trails} - numbers.keys():
            numbers[plan] = self._next_number
            layouts[self._next_number] = layout_of(plan)
            self._next_number += 1
        news = [(trail.name, numbers[trail.plan], *trail.news()) for trail in trails]
        content = zlib.compress(msgspec.msgpack.encode((layouts, news)), 1)
        self._run("REPLACE INTO recent VALUES (?, ?)", (content, save))

    def begin_anew(self) -> None:
        """The rows so far are about to go, so later ones must not lean on them."""
        self._numbers = {}

    def drop_through(self, save: int) -> None:
        self._run("DELETE FROM recent WHERE id <= ?", (save,))

    def rows(self) -> list[tuple[int, bytes]]:
        return self._run("SELECT id, CAST(content AS BLOB) FROM recent ORDER BY id").fetchall()


def parts_in(rows: list[bytes]) -> list[Part]:
    """One for each stream and layout. A damaged row is passed over."""
    layouts: dict[int, bytes] = {}
    found = defaultdict[tuple[Name, bytes], list[tuple[bytes, bytes]]](list)
    for content in rows:
        try:
            new_layouts, news = _read_row(zlib.decompress(content))
        except (zlib.error, TypeError):
            continue
        layouts |= new_layouts
        for name, number, steps, pieces in news:
            if number in layouts:
                found[name, layouts[number]].append((steps, pieces))
    return [
        (name, layout, b"".join(steps for steps, _ in own), b"".join(pieces for _, pieces in own))
        for (name, layout), own in found.items()
    ]
