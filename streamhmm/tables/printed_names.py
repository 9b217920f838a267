"""The names of a log's readings, by which a line that is printed otherwise can still be read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from streamhmm.tables import cells, named_values
from streamhmm.tables.named_values import ALARM_WORD, BARE_NUMBER

Numbers = dict[str, list[str]]  # by name
_FEW_VALUES = 10
_MOST_ROUNDS = 0.8
_AFTER_A_VALUE = r"(?: ^\s* | [,;|\t]\s* | [\d\0] [^\s\d\0]{0,12}+ (?:\ \S+)? \ + )"
_NUMBER_FOLLOWS = rf"\ *[:=]\s* {named_values.STARTS_A_NUMBER}"
# Such as `Alarm! `, `[WARN] ` and `*** `. Any other words may name a device.
_ALARM = re.compile(rf"\W* (?: (?i:{ALARM_WORD})[!\]] | ! | \*\* ) \W*", re.VERBOSE)


class UsualNames:
    """`lines` are a log's first. `wanted` are the features that have been named."""

    def __init__(self, lines: Sequence[str], wanted: Sequence[str]) -> None:
        lines = _without_alarms(lines)
        self._first_lines = len(lines)
        records = [named_values.in_line(line, needs_signs=False) for line in lines]
        self._signed = _numbers_by_name(map(_signed_in, lines, records))
        # `acc.0` is printed as `acc`.
        self._wanted = {re.sub(r"\.\d+$", "", name) for name in wanted}
        bare = {*_bare_names(records, self._signed), *(self._wanted - self._signed.keys())}
        self._has_bare_names = bool(bare and self._signed)
        any_name = _any_of([*self._signed, *bare])
        self._lacks_a_sign = _with_no_sign(_any_of(bare))
        self._has_lost_a_sign = _with_no_sign(any_name)
        self._lacks_a_value = re.compile(
            rf"\b {any_name} \ *[:=] (?= [\s,;|]+ {any_name} {_NUMBER_FOLLOWS} )", re.VERBOSE
        )
        self._after_a_lead = re.compile(
            rf"(?: [:!] | \b(?:{ALARM_WORD}) ) \ + (?P<name>{any_name}) {_NUMBER_FOLLOWS}",
            re.VERBOSE,
        )
        self._kinds_of_line = {tuple(named_values.in_line(self._completed(t))) for t in lines}
        self._shapes = set(map(_shape_of, lines)) if self._signed else set()

    def plain(self, line: str) -> str:
        """A line or a form as `name: value`. An alarm is dropped if a usual line follows it."""
        if alarm := _ALARM.match(line):
            rest = self._completed(line[alarm.end() :])
            names = tuple(named_values.in_line(rest))
            if names and names in self._kinds_of_line:
                return rest
        return self._with_lost_signs(self._completed(line))

    def is_the_end_of_one(self, name: str) -> bool:
        """As a capture's first may be."""
        is_once = len(self._signed.get(name, ())) == 1
        return is_once and any(each != name and each.endswith(name) for each in self._signed)

    def are_in_doubt(self, line: str, record: dict[str, str]) -> bool:
        """Whether a plain line's names are odd ones, made of a label or an alarm and a name.

        `Overheat: temp=70` may give `temp`, and `Error: code=5` may be a message.
        """
        for found in self._after_a_lead.finditer(line):
            longer = [name for name in record if name.endswith(f" {found['name']}")]
            rounds = len(self._signed.get(found["name"], ()))
            if not all(self._comes(name, _MOST_ROUNDS * rounds - 1) for name in longer):
                return True
        if not named_values.has_a_label(line) or any(map(cells.looks_measured, record.values())):
            return False
        return not any(self._comes(name, self._first_lines / 10) for name in record)

    def _comes(self, name: str, times: float) -> bool:
        count = len(self._signed.get(name, ()))
        return name in self._wanted or count > max(times, 0)

    def _with_lost_signs(self, line: str) -> str:
        """If that makes a usual line of it. A line with no sign at all may be a title."""
        if not (self._signed and re.search("[:=]", line)):
            return line
        mended = self._has_lost_a_sign.sub(r"\g<0>:", line)
        return mended if mended != line and _shape_of(mended) in self._shapes else line

    def _completed(self, line: str) -> str:
        if self._has_bare_names:  # which spares a table the slow search
            line = self._lacks_a_sign.sub(r"\g<0>:", line)
        return self._lacks_a_value.sub(r"\g<0> nan", line)


def _shape_of(line: str) -> str:
    return re.sub(r"[-+\d\0.]+", "0", line.strip())


def _without_alarms(lines: Sequence[str]) -> list[str]:
    """Their lines are left out whole, since they may be messages. Unless they are nearly all."""
    others = [line for line in lines if not _ALARM.match(line)]
    are_nearly_all = len(lines) - len(others) > _MOST_ROUNDS * len(lines)
    return list(map(_without_alarm, lines)) if are_nearly_all else others


def _without_alarm(line: str) -> str:
    alarm = _ALARM.match(line)
    return line[alarm.end() :] if alarm else line


def _any_of(names: Iterable[str]) -> str:
    """A pattern, which fits nothing if there are none."""
    return f"(?:{'|'.join(map(re.escape, names)) or '(?!)'})"


def _with_no_sign(names: str) -> re.Pattern[str]:
    """Fits up to the end of such a name, if a number follows it."""
    return re.compile(rf"{_AFTER_A_VALUE} {names} (?= \ + {BARE_NUMBER} )", re.VERBOSE)


def _signed_in(line: str, with_bare_names: dict[str, str]) -> dict[str, str]:
    """Even if the line begins with a bare name."""
    return named_values.in_line(line) or {
        name: value
        for name, value in with_bare_names.items()
        if re.search(rf"{re.escape(name)} *[:=]", line)
    }


def _numbers_by_name(records: Iterable[dict[str, str]]) -> Numbers:
    numbers = defaultdict[str, list[str]](list)
    for record in records:
        for name, value in record.items():
            if re.match(named_values.STARTS_A_NUMBER, value, re.VERBOSE):
                numbers[name].append(value)
    return dict(numbers)


def _bare_names(records: Sequence[dict[str, str]], signed: Numbers) -> list[str]:
    """Words that stand before a number about as often as the commonest name does."""
    rounds = max(map(len, signed.values()), default=0)
    measured = {name for name, values in signed.items() if any(map(cells.looks_measured, values))}
    beside_measured = {name for each in records if each.keys() & measured for name in each}
    names = []
    for name, values in _numbers_by_name(records).items():
        times_bare = len(values) - len(signed.get(name, ()))
        is_in_each_round = rounds / 2 < times_bare < 2 * rounds
        if is_in_each_round and (name in beside_measured or _are_readings(values)):
            names.append(name)
    return names


def _are_readings(values: Sequence[str]) -> bool:
    """With no unit, numbers that often come back may name devices, and their line be a title."""
    if all(cells.looks_measured(value) and not cells.is_number(value) for value in values):
        return True
    distinct = len(set(values))
    goes_round = distinct < len(values) and len(set(pairwise(values))) == distinct
    return distinct > max(_FEW_VALUES, len(values) / 2) and not goes_round
