"""Which format a file has, by its content."""

from collections.abc import Callable, Sequence
from pathlib import Path

from streamhmm.errors import InputError
from streamhmm.tables import delimited, json_lines
from streamhmm.tables import layout as layouts
from streamhmm.tables.cells import loose
from streamhmm.tables.contents import Contents
from streamhmm.tables.text import Text

_FOREIGN = {b"PK\x03\x04": "a workbook or a zip file", b"\xd0\xcf\x11\xe0": "a workbook"}


def open_contents(
    path: Path,
    name: str,
    wanted: Sequence[str],
    is_name: Callable[[str], bool],
    is_symbol: Callable[[str], bool],
) -> Contents:
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            from streamhmm.tables import parquet

            return parquet.contents(path)
        if magic in _FOREIGN or magic[:2] == b"\x1f\x8b":
            raise InputError(
                f"{name}: is {_FOREIGN.get(magic, 'compressed')}; save it as plain CSV"
            )
    source = Text(path, name)
    features = set(map(loose, wanted))
    while True:
        head, whole = source.more()
        if head.lstrip()[:1] == "{":
            # On a pipe, lines without the features may come before the first reading.
            waits = source.is_pipe and wanted and not whole and len(head) < 1 << 16
            if waits and features.isdisjoint(map(loose, json_lines.keys_in(name, 1, head))):
                continue
            return json_lines.contents(source, head, wanted)
        if head.lstrip()[:1] == "[":
            raise InputError(
                f"{name}: is a JSON array; write one object a line (JSON Lines), or CSV"
            )
        layout = layouts.find_layout(head, name, is_name, is_symbol, whole and not source.is_pipe)
        # On a pipe, what looks like a header is not settled until a row stands under it.
        if layout and (whole or head.split("\n", layout.skip)[-1].strip()):
            return delimited.contents(source, layout)
        if whole or len(head) > 1 << 22:
            raise InputError(f"{name}: has no rows")
