"""Times that a device prints on lines of their own, as `Time: 2026-03-15 10:00:00`.

A round is one line of each kind of readings. A time goes with the round below it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from streamhmm.tables import cells, dates, named_values, stamps
from streamhmm.tables.time_columns import is_recent, names_times

_LABELLED = re.compile(r"(?:(?P<name>[^\d\0:=]+?)\s*[:=]\s*)?(?P<time>.*)")
# A short number that is all of a value, as in `power: 20.5, ...`.
_A_READING = re.compile(r"(?<!\d)[:=] *-?\d{1,7}(\.\d+)?([,;]| *$| +[^\W\d]+ *[:=,;]| +%)")
_DECORATION = " \t-=*#>[]"
# The words in a name for the present time, unlike `Uptime` and `Next reading`.
_NOW = {"time", "date", "and", "now", "current", "local", "utc", "rtc", "ntp", "gps", "system"}
_NOW |= {"datum", "zeit", "uhrzeit", "fecha", "hora", "heure", "tijd"}
_MOST_ROUNDS = 0.8  # which must have a time, since a line may be lost
_IN_DOUBT = (
    "its lines may go with the readings above them or below; if below, remove those above the first"
)
Names = tuple[str, ...]  # on one line


def in_line(line: str, form: str | None = None) -> dict[str, str]:
    """Its times by name, if it has nothing else. Given its form, they are cut from that."""
    if _A_READING.search(line):  # which spares most lines the slow test
        return {}
    for parse in _one_time, named_values.in_line:
        found = parse(line)
        if found and all(_is_a_time(name, value) for name, value in found.items()):
            return parse(form or line)
    return {}


def _one_time(line: str) -> dict[str, str]:
    found = _LABELLED.match(line.strip(_DECORATION))
    return {found["name"] or stamps.TIME: found["time"]} if found else {}


def _is_a_time(name: str, value: str) -> bool:
    if dates.is_dated(value) or dates.ANY_CLOCK.fullmatch(value):
        return True
    return is_recent(value) and names_times(name)


class Rounds:
    """`lines` are a log's first. `names` are those of the times that are used."""

    def __init__(self, lines: Sequence[str]) -> None:
        times = list(map(in_line, lines))
        readings = [() if times[n] else tuple(named_values.in_line(t)) for n, t in enumerate(lines)]
        self.names = _in_each_round(times, readings)
        self.left_out: dict[str, str] = {}
        if not _head_their_rounds(self.names, times, readings):
            self.names, self.left_out = set(), dict.fromkeys(sorted(self.names), _IN_DOUBT)
        self._fields: dict[Names, str] = {}
        self._timed: set[Names] = set()  # the readings that have had those times

    @property
    def is_empty(self) -> bool:
        """Whether the last time has no readings below it."""
        return bool(self._fields) and not self._timed

    def begin(self, names: Names, fields: str) -> None:
        """`fields` are a line's times as they stand in JSON, each with a comma after it."""
        if self._timed:
            self._fields, self._timed = {}, set()
        self._fields[names] = fields

    def fields_for(self, names: Names) -> str:
        """If readings come again with no new time above them, they have none."""
        if names in self._timed:
            self._fields.clear()
        self._timed.add(names)
        is_whole = sum(map(len, self._fields)) == len(self.names)
        return "".join(self._fields.values()) if is_whole else ""


def _in_each_round(times: Sequence[dict[str, str]], readings: Sequence[Names]) -> set[str]:
    """One of them must go on, unlike the time of the last start."""
    rounds = max(Counter(filter(None, readings)).values(), default=0)
    by_name = defaultdict[str, list[str]](list)
    for found in times:
        for name, time in found.items():
            if _NOW.issuperset(cells.words_of(name)) or names_times(name):
                by_name[name].append(time)
    names = {name for name in by_name if len(by_name[name]) > _MOST_ROUNDS * rounds}
    names -= {name for line in readings if len(line) > 1 for name in line}
    goes_on = any(len(set(by_name[name])) > max(1, rounds / 2) for name in names)
    return names if rounds and goes_on else set()


def _head_their_rounds(
    names: set[str], times: Sequence[dict[str, str]], readings: Sequence[Names]
) -> bool:
    """Whether each of these names has come before any of the readings that come again."""
    last = max(
        (next(n for n, found in enumerate(times) if name in found) for name in names), default=0
    )
    return not any(line in readings[last:] for line in readings[:last] if line)
