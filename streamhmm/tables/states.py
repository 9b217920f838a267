"""Committed states as CSV or JSON Lines, a batch at a time."""

import csv
import io
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from streamhmm.inference.commits import REASONS, Commits
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.times import SECOND, write_time
from streamhmm.tables import arrow
from streamhmm.tables.cells import guarded


def csv_line(cells: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(guarded, cells))
    return line.getvalue()


class StateWriter:
    """Writes commits, under a header if they are CSV. `elapsed` times are seconds."""

    def __init__(
        self,
        out: BinaryIO,
        states: list[str],
        as_json: bool,
        timed: bool,
        streams: bool,
        elapsed: bool = False,
    ) -> None:
        self._out = out
        self._as_json = as_json
        self._elapsed = elapsed
        has = {"stream": streams, "index": True, "time": timed, "state": True, "reason": True}
        names = [name for name in has if has[name]]
        self._header = b"" if as_json else csv_line(names).encode()
        endings = [
            (state, reason, restart) for state in states for reason in REASONS for restart in (0, 1)
        ]
        self._endings = arrow.texts([self._ending(*ending) for ending in endings])

    def _ending(self, state: str, reason: str, restart: int) -> str:
        if not self._as_json:
            return "," + csv_line([state, reason])
        fields = {"state": state, "reason": reason} | ({"restart": True} if restart else {})
        return f",{to_json(fields).decode()[1:]}\n"

    def write(self, stream: str | None, commits: Commits, times: Integers | None) -> None:
        if not len(commits):
            return
        if self._as_json:
            opening = (
                "{"
                + (f'"stream":{to_json(stream).decode()},' if stream is not None else "")
                + '"index":'
            )
        else:
            opening = "" if stream is None else csv_line([stream])[:-1] + ","
        indexes = arrow.numbers(np.arange(commits.first, commits.first + len(commits))).cast(
            pa.string()
        )
        endings = (commits.states * len(REASONS) + commits.reasons) * 2 + commits.restarts
        moments = [] if times is None else [self._times(times)]
        lines = _joined(opening, indexes, *moments, self._endings.take(arrow.numbers(endings)))
        offsets, text = lines.buffers()[1:]
        self._out.write(self._header)
        rest = text[: np.frombuffer(offsets, np.int32)[len(lines)]]
        while len(rest):  # a signal cuts an unbuffered write short
            rest = rest[self._out.write(rest) :]
        self._out.flush()
        self._header = b""

    def _times(self, times: Integers) -> Any:
        if self._as_json:
            return spelled_times(times, self._elapsed, ',"time":', '"', "null")
        return spelled_times(times, self._elapsed, ",")


def spelled_times(
    times: Integers, elapsed: bool, key: str = "", mark: str = "", blank: str = ""
) -> Any:
    """Each after the `key`. A date stands between marks, and NEVER is `blank`."""
    unknown = times == NEVER
    known = np.where(unknown, 0, times)
    if elapsed:
        spelled = _joined(key, arrow.numbers(known / SECOND).cast(pa.string()))
    else:
        spelled = _dated(known, key, mark)
    if not unknown.any():
        return spelled
    is_unknown = arrow.numbers(unknown.view(np.uint8)).cast(pa.bool_())
    return pc.if_else(is_unknown, arrow.text(key + blank), spelled)


def _dated(times: Integers, key: str, mark: str) -> Any:
    """Arrow spells the whole seconds, and `write_time` each different fraction."""
    seconds, fractions = np.divmod(times, SECOND)
    stamps = arrow.numbers(seconds).cast(pa.timestamp("s")).cast(pa.string())
    whole = pc.binary_replace_slice(stamps, 10, 11, "T")
    coded = arrow.numbers(fractions).dictionary_encode()
    tails = arrow.texts([write_time(part)[19:] + mark for part in coded.dictionary.to_pylist()])
    return _joined(key + mark, whole, tails.take(coded.indices))


def _joined(opening: str, *columns: Any) -> Any:
    return pc.binary_join_element_wise(arrow.text(opening), *columns, arrow.text(""))
