"""Which format a file has, by its content."""

import functools
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import cast

from streamhmm.errors import InputError, listing
from streamhmm.tables import delimited, json_document, json_lines, log_lines, messages
from streamhmm.tables import layout as layouts
from streamhmm.tables.contents import Contents
from streamhmm.tables.request import Wanted
from streamhmm.tables.serial_logs import SerialLog
from streamhmm.tables.stopping import SIGNALS
from streamhmm.tables.text import PIPE, Text

MAX_UNPACKED = 1 << 30  # bytes, of a gzip file
_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1"
_BEST_RATIO = 1032  # of gzip's compression
_MOST_TITLES = 20  # lines
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "is an old or a locked workbook; save it as .xlsx or CSV",
    b"BZh91AY": "is compressed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "is compressed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it, or use gzip",
    b"SQLite format": "is a database; export the readings as CSV",
}
_LINE_PROTOCOL = re.compile(
    r'(?![^\s,]*=)[^\s{\["](\\.|[^\s\\])*(?<!:) [^\s=]+=("[^"]*"|[^\s"])+( \d{9,19})?'
)
_log = logging.getLogger("streamhmm")


def open_contents(path: Path, name: str, wanted: Wanted, piped: Callable[[str], None]) -> Contents:
    if not path.is_file():
        return _of_pipe(Text(functools.partial(_open_pipe, path), name, piped), wanted)
    with path.open("rb") as file:
        magic = file.read(16)
    found: Contents | None = None
    if magic.startswith(_PARQUET):
        from streamhmm.tables import parquet

        found = parquet.contents(path)
    else:
        source = Text(_opener(path, magic), name)
        while found is None:
            found = _of_text(source, *source.more(), wanted)
    return messages.unpacked(found, name, wanted)


def _of_pipe(source: Text, wanted: Wanted) -> Contents:
    """Titles, or messages about other things, may come before the first reading."""
    has_warned = False
    while True:
        head, whole = source.more()
        are_messages = head.lstrip()[:1] == "{" or log_lines.are_lines(head.split("\n", 1)[:1])
        may_wait = len(head) < 1 << 16 if are_messages else head.count("\n") < _MOST_TITLES
        may_wait &= not (whole or json_document.is_one(head, whole))
        try:
            if (found := _of_text(source, head, whole, wanted)) is None:
                continue
            found = messages.unpacked(found, source.name, wanted, may_wait)
        except InputError:
            if may_wait:
                continue
            raise
        if not may_wait or found.names is None or not (lacking := wanted.lacking(found.names)):
            return found
        if not has_warned and head.count("\n") > 1:
            has_warned = True
            so_far = listing(found.names)
            _log.warning("%s: waiting for %s; so far it has %s", source.name, lacking, so_far)


def _open_pipe(path: Path) -> io.BufferedIOBase:
    with SIGNALS.waiting():  # a named one waits for its writer
        return cast(io.BufferedIOBase, sys.stdin.buffer if path == PIPE else path.open("rb"))


def _opener(path: Path, magic: bytes) -> Callable[[], io.BufferedIOBase]:
    for start, problem in _FOREIGN.items():
        if magic.startswith(start):
            raise InputError(f"{path}: {problem}")
    if magic.startswith(_ZIP):
        from streamhmm.tables import workbook

        return functools.partial(io.BytesIO, workbook.as_text(path))
    if not magic.startswith(_GZIP):
        return lambda: path.open("rb")
    if path.stat().st_size * _BEST_RATIO > MAX_UNPACKED:
        _require_within_limit(path)
    return lambda: gzip.GzipFile(path)


def _require_within_limit(path: Path) -> None:
    """The size that a gzip file states starts again at each 4 GiB, and with each member."""
    try:
        with gzip.GzipFile(path) as file:
            while file.tell() <= MAX_UNPACKED:
                if not file.read(1 << 20):
                    return
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return  # the reader will say where
    raise InputError(f"{path}: unpacks to over {MAX_UNPACKED >> 30} GiB; unpack it first")


def _of_text(source: Text, head: str, whole: bool, wanted: Wanted) -> Contents | None:
    """None if more text is needed."""
    lines = [line for line in head[: 1 << 16].split("\n")[:50] if line.strip()]
    if json_document.is_one(head, whole):
        return json_document.contents(source, wanted.features)
    if head.lstrip()[:1] == "{":
        return json_lines.contents(source, head, wanted)
    if 2 * sum(bool(_LINE_PROTOCOL.fullmatch(line)) for line in lines) > len(lines):
        raise InputError(f"{source.name}: is in InfluxDB's line protocol; export it as CSV")
    if head.startswith("100,NEM1"):
        raise InputError(
            f"{source.name}: is a NEM12 meter file, with a day's readings across each row;"
            " convert it, so that each time is a row"
        )
    if log_lines.are_lines(lines):
        return log_lines.from_lines(source, lines)
    serial_log = SerialLog(source, head, wanted)
    if not whole and serial_log.needs_more_lines():
        return None
    if serial_log.is_one():
        if found := serial_log.contents(whole):
            return found
    else:
        layout = layouts.find_layout(head, source.name, wanted, whole and not source.is_pipe)
        if layout and (whole or layouts.is_settled(layout, head, wanted)):
            return delimited.contents(source, layout)
    if whole or len(head) > 1 << 22:
        raise InputError(f"{source.name}: has no rows")
    return None
