"""An .xlsx workbook as the text of its fullest sheet, which is then read as any other."""

import csv
import io
import logging
import warnings
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl

from streamhmm.errors import InputError, listing, quote

MAX_UNPACKED = 100 << 20  # bytes: about half a million rows
_MOST_ROWS = 1 << 20  # as in Excel
_log = logging.getLogger("streamhmm")


class _Sheet(NamedTuple):
    text: bytes
    filled_rows: int


def as_text(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise InputError(f"{path}: is a zip file, and no .xlsx; unpack it, or save it as CSV")
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise _too_large(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = _sheets(book, path)
    except (InputError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}); save it as CSV"
        ) from None
    if not sheets:
        raise InputError(f"{path}: has no rows")
    chosen = max(sheets, key=lambda title: sheets[title].filled_rows)
    if others := [title for title in sheets if title != chosen]:
        _log.warning("%s: read the sheet %s, and not %s", path, quote(chosen), listing(others))
    return sheets[chosen].text


def _sheets(book: Any, path: Path) -> dict[str, _Sheet]:
    """Those that hold anything."""
    sheets, room = {}, MAX_UNPACKED
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # many programs state them wrongly
        rows, width = [], 0
        for row in sheet.iter_rows(values_only=True):
            cells = list(map(_cell, row))
            while cells and not cells[-1]:
                cells.pop()
            rows.append(cells)
            width = max(width, len(cells))
            room -= sum(map(len, cells)) + 4 * max(width, len(row))
            if room < 0 or len(rows) * width > MAX_UNPACKED or len(rows) > _MOST_ROWS:
                raise _too_large(path)
        if width:
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            writer.writerows(cells + [""] * (width - len(cells)) if cells else [] for cells in rows)
            sheets[sheet.title] = _Sheet(text.getvalue().encode("utf-8-sig"), sum(map(bool, rows)))
    return sheets


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())  # its time of day may be in the next column
    return str(value)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: unpacks to over {MAX_UNPACKED >> 20} MiB; save it as CSV")
