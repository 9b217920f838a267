"""Writes readings to a new file as they come, in a form that `Table` reads."""

import csv
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.tables.cells import as_cell
from streamhmm.tables.states import csv_line

MAX_COLUMNS = 1000


class Recording:
    """JSON Lines if the name says so, and otherwise CSV."""

    def __init__(self, path: Path) -> None:
        self._path, self._names = path, dict[str, None]()
        self._as_json = path.suffix.lower() == ".jsonl"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if path.stat().st_size:
                raise InputError(
                    f"{path} exists, and a recording is never overwritten; name a new file"
                ) from None

    def add(self, rows: list[dict[str, Any]]) -> None:
        if self._as_json:
            lines = [to_json(row, inf_nan_mode="null").decode() + "\n" for row in rows]
        else:
            self._widen(self._names | {name: None for row in rows for name in row})
            lines = [csv_line([as_cell(row.get(name, "")) for name in self._names]) for row in rows]
        with self._path.open("a", encoding="utf-8", newline="") as file:
            file.writelines(lines)

    def _widen(self, names: dict[str, None]) -> None:
        """A feature seen for the first time needs a column in the rows before it too."""
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"the messages have over {MAX_COLUMNS} different fields; choose some with `fields`"
            )
        if len(names) == len(self._names):
            return
        wider = self._path.with_name(f".{self._path.name}.wider")
        csv.field_size_limit(1 << 30)
        with (
            self._path.open(encoding="utf-8", newline="") as old,
            wider.open("w", encoding="utf-8", newline="") as new,
        ):
            rows = csv.reader(old)
            next(rows, None)
            new.write(csv_line(list(names)))
            csv.writer(new, lineterminator="\n").writerows(
                row + [""] * (len(names) - len(row)) for row in rows
            )
        wider.replace(self._path)
        self._names = names
