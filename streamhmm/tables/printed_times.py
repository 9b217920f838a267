"""Times that a device prints on lines of their own, as `Time: 2026-03-15 10:00:00`."""

import re
from collections import Counter
from collections.abc import Sequence

from streamhmm.tables import cells, dates, named_values, stamps
from streamhmm.tables.time_columns import names_times

_LABELLED = re.compile(r"(?:(?P<name>[^\d\0:=]+?)\s*[:=]\s*)?(?P<time>.*)")
_IN_DOUBT = (
    "its lines may go with the readings above them or below; if below, remove those above the first"
)
_DECORATION = " \t-=*#>[]"


def in_line(line: str, form: str | None = None) -> dict[str, str]:
    """Its times by name, if it has nothing else. Given its form, they are cut from that."""
    for parse in _one_time, named_values.in_line:
        found = parse(line)
        if found and all(_is_a_time(name, value) for name, value in found.items()):
            return parse(form or line)
    return {}


def are_dated(line: str) -> bool:
    """Unlike a number named `Time`, which may be a reading."""
    return any(map(dates.is_dated, in_line(line).values()))


def _one_time(line: str) -> dict[str, str]:
    found = _LABELLED.match(line.strip(_DECORATION))
    return {found["name"] or stamps.TIME: found["time"]} if found else {}


def _is_a_time(name: str, value: str) -> bool:
    is_a_count = name != stamps.TIME and len(name) > 1 and names_times(name)
    return dates.is_dated(value) or (is_a_count and cells.is_quantity(value))


class Rounds:
    """`lines` are a log's first. A round is one line of each form of readings."""

    def __init__(self, lines: Sequence[str]) -> None:
        times = list(map(in_line, lines))
        forms = [() if times[n] else tuple(named_values.in_line(t)) for n, t in enumerate(lines)]
        rounds = max(Counter(filter(None, forms)).values(), default=len(lines))
        counts = Counter(name for found in times for name in found)
        names = [name for name, count in counts.items() if count > max(1, 0.8 * rounds)]
        first = next((n for n, found in enumerate(times) if found.keys() & names), 0)
        are_in_doubt = any(form in forms[first:] for form in forms[:first] if form)
        self.times_above = set[str]() if are_in_doubt else set(names)
        self.left_out = dict.fromkeys(names if are_in_doubt else (), _IN_DOUBT)
