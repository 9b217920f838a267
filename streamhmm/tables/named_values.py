"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`.

Lines that differ only in their numbers have one form, which can be parsed in place of them all.
A form has a HOLE for each number, and so the patterns here take a hole wherever they take a digit.
"""

import functools
import re
from collections.abc import Sequence

from streamhmm.tables import cells, digits

HOLE = "\0"
STARTS_A_NUMBER = r"(?: [+-]?\.?[\d\0] | (?i:nan)\b )"
_NOTE = "note"  # the name of other words on a line

_LEVEL = r"\[? (?:DEBUG|INFO|WARNING) \]? :? \ "
_GAP = rf"(?: [\s,;|>] | -\ | \.\.+ | {_LEVEL} )*+"
# The 2 in `Probe 2: 5`, but not the hour in `at 2:00:05`.
_INDEX = r"\ (?: \d(?!:[\d\0]+:) | \d\d(?!:[+-]?[\d\0]) | \d\d?\.\d ) (?=\ *[:=])"
_NAME = rf"""[^\W\d] [^\s,;|:=\"{{]*+ (?: \ [^\s\d\0,;|:=\"{{] [^\s,;|:=\"{{]*+ ){{0,5}}+
    (?:{_INDEX})?"""
_WORD = rf"[^\s\d\0,;|:=.-] [^\s,;|:=]*+ (?! \ *[:=] | {_INDEX} )"  # that is no name
_NUMBER_OR_CLOCK = rf"{STARTS_A_NUMBER} [^\s,;|:=]*+ (?: :[+-]?[\d\0] [^\s,;|:=]*+ )*+ (?![:=])"
_END_OF_FIELD = r"\ ? (?: [,;|\t] | -\ | $ ) | \ \ "

_NAMED = re.compile(rf"{_GAP} (?P<name>{_NAME}) \ * [:=] \s*", re.VERBOSE)
_NEXT_NUMBER = re.compile(
    rf"[\s,;|]*+ {_NUMBER_OR_CLOCK} (?= \ (?P<word>{_WORD}) (?P<end>{_END_OF_FIELD})? )?",
    re.VERBOSE,
)
_TEXT = re.compile(rf"(?![+-]\ +[\d\0]) [^\s,;|:=]++ (?: \ {_WORD} )*+ (?![:=])", re.VERBOSE)
_OTHER_WORDS = re.compile(
    rf"{_GAP} (?P<note> (?: (?!{_NAME} \ *[:=]) (?: [^\s,;|:=] | (?<=[\d\0]): )++ [\s,;|]*+ )*+ )",
    re.VERBOSE,
)
# As in `Port 0: x: 3` and `[5000] x: 3`.
_NUMBERED_DEVICE = re.compile(r"^(\s*[^\W\d]+) ([\d\0]+):\s+(?=[^\W\d]\w* *[:=])")
_NUMBER_IN_BRACKETS = re.compile(r"^\[ *([\d\0.]+)\] +(?=\[?[^\W\d])")
_LIST_IN_BRACKETS = re.compile(r"(?<=[:=]) ?[(\[]([-+\d\0][-+\d\0., ]*)[)\]]")
# A whole line of JSON, or a number where no name can have one. That must agree with _INDEX.
_CHANGING_PART = re.compile(
    r"""(?=[-+\d{]) (
        ^ \{ \ *" .*
      | (?: (?<=[:=,;\t]) | (?<=^\[) | (?<=[:=][(\[]) | (?<=[:=]\ [(\[])
          | (?<=[:=,;\d\ ]\ ) (?=[-+])
          | (?<=\ ) (?=\d) (?!\d\d?(?:\.\d)?\ *[:=]) )
        [-+]? \d [\d.]*+ (?: [\w.]++ (?![:=]) )?
    )""",
    re.VERBOSE,
)
_is_unit = functools.lru_cache(1 << 10)(cells.is_unit)


def forms_and_parts(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """The form of each line, and the parts that were taken out of them all, in order."""
    text = "\n".join(lines).replace(HOLE, "\ufffd")
    pieces = digits.each_line(_with_parts_marked, text).split(HOLE)
    return HOLE.join(pieces[::2]).split("\n"), pieces[1::2]


@functools.lru_cache(1 << 14)
def _with_parts_marked(line: str) -> str:
    return HOLE.join(_CHANGING_PART.split(line))


def in_line(line: str) -> dict[str, str]:
    """The values of a line or a form, by name. Empty unless it begins with a name and a value."""
    if device := _NUMBERED_DEVICE.match(line):
        line = f"{device[1]}={device[2]}; {line[device.end() :]}"
    elif prefix := _NUMBER_IN_BRACKETS.match(line):
        line = f"prefix={prefix[1]}; {line[prefix.end() :]}"
    line = _LIST_IN_BRACKETS.sub(lambda found: found[1].replace(",", " ; "), line)
    values: dict[str, str] = {}
    place = 0
    while place < len(line):
        if named := _NAMED.match(line, place):
            place = _end_of_value(line, named.end())
            if place == named.end():
                return {}
            add(values, named["name"], line[named.end() : place])
            continue
        other = _OTHER_WORDS.match(line, place)
        if not (values and other and other.end() > place):
            return {}
        if other["note"]:
            add(values, _NOTE, other["note"].rstrip(" \t,;|"))
        place = other.end()
    return values


def add(values: dict[str, str], name: str, value: str) -> None:
    """A name that comes again is `name.1`, then `name.2`."""
    count = 0
    while (free_name := f"{name}.{count}" if count else name) in values:
        count += 1
    values[free_name] = value


def is_a_note(name: str) -> bool:
    return name.partition(".")[0] == _NOTE


def _end_of_value(line: str, start: int) -> int:
    """A value is text, or all the numbers up to the next word that is no unit."""
    end = start
    while number := _NEXT_NUMBER.match(line, end):
        has_a_unit = number["word"] and (number["end"] is not None or _is_unit(number["word"]))
        end = number.end("word") if has_a_unit else number.end()
    if end == start and (text := _TEXT.match(line, start)):
        return text.end()
    return end
