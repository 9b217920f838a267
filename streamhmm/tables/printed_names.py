"""The names of a log's readings, by which a line that is printed otherwise can still be read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from streamhmm.tables import cells, named_values
from streamhmm.tables.named_values import ALARM_WORD, BARE_NUMBER

_FEW_VALUES = 10
_AFTER_A_VALUE = r"(?: ^\s* | [,;|\t]\s* | [\d\0]\S*+ (?:\ \S+)? \ + )"
_NUMBER_FOLLOWS = rf"\ *[:=]\s* {named_values.STARTS_A_NUMBER}"
_EXCLAMATION = r"[^:=]* (?: ! | \.\. )"
_ALARM = rf"\[(?i:{ALARM_WORD})\] | (?i:{ALARM_WORD})(?=:) | (?P<bare> (?:{ALARM_WORD})\b )"
_LEAD = re.compile(rf"\W* (?: {_EXCLAMATION} | {_ALARM} | (?<=[*~=<+-]) ) \W*", re.VERBOSE)


class UsualNames:
    """`lines` are a log's first. `wanted` are the features that have been named."""

    def __init__(self, lines: Sequence[str], wanted: Sequence[str]) -> None:
        records = [named_values.in_line(line, needs_marks=False) for line in lines]
        marked = _numbers_by_name(map(_marked_in, lines, records))
        self._settings = {name for name, values in marked.items() if _is_constant(values)}
        usual = {name.rpartition("!")[2].strip() for name in marked}
        # `acc.0` is printed as `acc`.
        asked = {re.sub(r"\.\d+$", "", name) for name in wanted}
        unmarked = {*_unmarked(records, marked), *(asked - usual)} if marked else set()
        self._names = set(map(cells.loose, usual | unmarked | asked))
        self._lacks_a_mark = re.compile(
            rf"{_AFTER_A_VALUE} {_any_of(unmarked)} (?= \ + {BARE_NUMBER} )", re.VERBOSE
        )
        name = _any_of(usual | unmarked)
        self._lacks_a_value = re.compile(
            rf"\b {name} \ *[:=] (?= [\s,;|]+ {name} {_NUMBER_FOLLOWS} )", re.VERBOSE
        )

    def plain(self, line: str) -> str:
        """A line or a form, as `name: value` with nothing before it."""
        line = self._lacks_a_mark.sub(r"\g<0>:", line)
        line = self._lacks_a_value.sub(r"\g<0> nan", line)
        return line[self._end_of_lead(line) :]

    def _end_of_lead(self, line: str) -> int:
        """A lead is such as `Too hot!`. But `ALARM temp` may be the name of a setting."""
        lead = _LEAD.match(line)
        if not lead:
            return 0
        name = named_values.first_name(line[lead.end() :])
        is_a_setting = lead["bare"] and named_values.first_name(line) in self._settings
        return lead.end() if cells.loose(name) in self._names and not is_a_setting else 0


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names)) or '(?!)'})"


def _marked_in(line: str, with_unmarked: dict[str, str]) -> dict[str, str]:
    return named_values.in_line(line) or {
        name: value
        for name, value in with_unmarked.items()
        if re.search(rf"{re.escape(name)} *[:=]", line)
    }


def _numbers_by_name(records: Iterable[dict[str, str]]) -> dict[str, list[str]]:
    numbers = defaultdict[str, list[str]](list)
    for record in records:
        for name, value in record.items():
            if re.match(named_values.STARTS_A_NUMBER, value, re.VERBOSE):
                numbers[name].append(value)
    return numbers


def _is_constant(values: Sequence[str]) -> bool:
    return len(values) > 1 and len(set(values)) == 1


def _unmarked(records: Sequence[dict[str, str]], marked: dict[str, list[str]]) -> list[str]:
    """Words that stand before a number about as often as the commonest name does."""
    rounds = max(map(len, marked.values()), default=0)
    measured = {name for name, values in marked.items() if any(map(cells.looks_measured, values))}
    beside_measured = {name for each in records if each.keys() & measured for name in each}
    return [
        name
        for name, values in _numbers_by_name(records).items()
        if rounds / 2 < len(values) - len(marked.get(name, ())) < 2 * rounds
        and (name in beside_measured or _are_readings(values))
    ]


def _are_readings(values: Sequence[str]) -> bool:
    """Whole numbers that are few or go round may name devices, and their line be a title."""
    if all(map(cells.looks_measured, values)):
        return True
    distinct = len(set(values))
    goes_round = distinct < len(values) and len(set(pairwise(values))) == distinct
    return distinct > _FEW_VALUES and not goes_round
