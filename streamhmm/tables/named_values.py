"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`.

Lines that differ only in their numbers have one form, which can be parsed in place of them all.
A form has a HOLE for each number, and so the patterns here take a hole wherever they take a digit.
"""

import functools
import re

from streamhmm.tables import cells

HOLE = "\0"
STARTS_A_NUMBER = r"(?: [+-]?\.?[\d\0] | (?i:nan|inf|ovf)\b )"
BARE_NUMBER = r"[+-]?\.?[\d\0] [\d\0.,]*+ (?! \ *[:=] | [/-] )"  # and no time or part of a name
ALARM_WORD = "ALARM|ALERT|CRITICAL|ERROR|WARNING|WARN"
JSON = re.compile(r'\{ *"')
JSON_FORM = "{" + HOLE
_NOTE = "note"  # the name of other words on a line

_LEVEL = r"\[? (?:DEBUG|INFO|WARNING) (?: :root: | :__main__: | \]? :? \ )"
_GAP = rf"(?: [\s,;|>] | -\ | \.\.+ | {_LEVEL} )*+"
# The 2 in `Probe 2: 5`, but not the hour in `at 2:00:05`.
_INDEX = r"\ (?: \d(?!:[\d\0]+:) | \d\d(?!:[+-]?[\d\0]) | \d\d?\.\d ) (?=\ *[:=])"
_NAME = rf"""[^\W\d] [^\s,;|:=\"{{]*+ (?: \ [^\s\d\0,;|:=\"{{] [^\s,;|:=\"{{]*+ ){{0,5}}+
    (?:{_INDEX})?"""
_NO_WORD = r"[!*<]++(?!\w) | \+\d"
_WORD = rf"""(?!{_NO_WORD}) [^\s\d\0,;|:=.-] [^\s,;|:=]*+
    (?! \ *[:=] | {_INDEX} )"""  # that is no name
_NUMBER_OR_CLOCK = rf"{STARTS_A_NUMBER} [^\s,;|:=]*+ (?: :[+-]?[\d\0] [^\s,;|:=]*+ )*+ (?![:=])"
_SIGN = r"\ * [:=] \s*"
_END_OF_FIELD = r"\ ? (?: [,;|\t] | -\ | $ ) | \ \ "

# As `Accel` in `Accel: x=1 y=2`.
_LABEL = re.compile(
    rf"""{_GAP} (?![^:]*\() (?P<label>{_NAME}) :\ +
    (?= [^\W\d][^\s,;|:=]*+ \ * (?P<sign>[:=]) \s* {STARTS_A_NUMBER} )""",
    re.VERBOSE,
)
_ADDRESS = re.compile(r"[\w\0.+-]++(:[\w\0.+-]++){5,}+(?![:=])")  # such as a MAC address
_NEXT_NUMBER = re.compile(
    rf"[\s,;|]*+ {_NUMBER_OR_CLOCK} (?= \ (?P<word>{_WORD}) (?P<end>{_END_OF_FIELD})? )?",
    re.VERBOSE,
)
_TEXT = re.compile(rf"(?![+-]\ +[\d\0]) [^\s,;|:=]++ (?: \ {_WORD} )*+ (?![:=])", re.VERBOSE)
# As in `Port 0: x: 3` and `[5000] x: 3`.
_NUMBERED_DEVICE = re.compile(r"^(\s*[^\W\d]+) ([\d\0]+):\s+(?=[^\W\d]\w* *[:=])")
_NUMBER_IN_BRACKETS = re.compile(r"^\[ *([\d\0.]+)\] +(?=\[?[^\W\d])")
_LIST_IN_BRACKETS = re.compile(r"(?<=[:=]) ?[(\[]([-+\d\0][-+\d\0., ]*)[)\]]")
# A number where no name can have one, which must agree with _INDEX. Or an id but its first letter.
_CHANGING_PART = re.compile(
    r"""(
        (?=[-+\d])
        (?: (?<=[:=,;\t]) | (?<=^\[) | (?<=[:=][(\[]) | (?<=[:=]\ [(\[])
          | (?<=[:=,;\d\ ]\ ) (?=[-+])
          | (?<=\ ) (?=\d) (?!\d\d?(?:\.\d)?\ *[:=]) )
        [-+]? \d [\d.]*+ (?: [\w.]++ (?![:=]) )?
      | (?: (?<=[:=][a-zA-Z]) | (?<=[:=]\ [a-zA-Z]) ) (?=[a-zA-Z]*+\d) [\w-]{7,}+ (?!\ *[:=])
    )""",
    re.VERBOSE,
)
_is_unit = functools.lru_cache(1 << 10)(cells.is_unit)


def _name_before(sign: str) -> re.Pattern[str]:
    return re.compile(rf"{_GAP} (?P<name>{_NAME}) (?P<sign>{sign})", re.VERBOSE)


def _note_before(sign: str) -> re.Pattern[str]:
    """It runs up to the next name."""
    word = rf"(?!{_NAME} (?:{sign})) (?: [^\s,;|:=] | (?<=[\d\0]): )++"
    return re.compile(rf"{_GAP} (?P<note> (?: {word} [\s,;|]*+ )*+ )", re.VERBOSE)


_SIGN_OR_SPACE = rf"{_SIGN} | \ + (?={BARE_NUMBER})"
_WITH_SIGNS = _name_before(_SIGN), _note_before(_SIGN)
_WITH_ANY = _name_before(_SIGN_OR_SPACE), _note_before(_SIGN_OR_SPACE)


def with_parts_in_holes(line: str) -> str:
    """Each part that its form lacks stands between two holes. In JSON, that is all but a brace."""
    if JSON.match(line):
        return f"{JSON_FORM}{line[1:]}{HOLE}"
    return HOLE.join(_CHANGING_PART.split(line))


def in_line(line: str, needs_signs: bool = True) -> dict[str, str]:
    """The values of a line or a form, by name. Empty unless it begins with a name and a value.

    A sign is the `:` or `=` after a name.
    """
    line = _without_brackets_or_index(line)
    names, notes = _WITH_SIGNS if needs_signs else _WITH_ANY
    values: dict[str, str] = {}
    label, sign_after_label, place = "", "", 0
    while place < len(line):
        named = names.match(line, place)
        if named and (end := _end_of_value(line, named.end())) > named.end():
            if named["sign"].strip() != sign_after_label:  # as at `t` in `acc: x=1 y=2 t: 20`
                label = ""
            add(values, label + named["name"], line[named.end() : end])
            place = end
        elif named and (labelled := _LABEL.match(line, place)):
            label, sign_after_label = f"{labelled['label']} ", labelled["sign"]
            place = labelled.end()
        elif values and not named and (other := notes.match(line, place)) and other[0]:
            if other["note"].strip(" \t,;|!*"):
                add(values, _NOTE, other["note"].rstrip(" \t,;|"))
            place = other.end()
        else:
            return {}
    return values


def has_a_label(line: str) -> bool:
    return bool(_LABEL.match(line))


def _without_brackets_or_index(line: str) -> str:
    if device := _NUMBERED_DEVICE.match(line):
        line = f"{device[1]}={device[2]}; {line[device.end() :]}"
    elif prefix := _NUMBER_IN_BRACKETS.match(line):
        line = f"prefix={prefix[1]}; {line[prefix.end() :]}"
    return _LIST_IN_BRACKETS.sub(lambda found: found[1].replace(",", " ; "), line)


def add(values: dict[str, str], name: str, value: str) -> None:
    """A name that comes again is `name.1`, then `name.2`."""
    count = 0
    while (free_name := f"{name}.{count}" if count else name) in values:
        count += 1
    values[free_name] = value


def is_an_address(value: str) -> bool:
    return bool(_ADDRESS.fullmatch(value) or re.fullmatch(r"\d+(\.\d+){3}", value))


def is_a_note(name: str) -> bool:
    return name.partition(".")[0] == _NOTE


def _end_of_value(line: str, start: int) -> int:
    """A value is text, or all the numbers up to the next word that is no unit."""
    if address := _ADDRESS.match(line, start):
        return address.end()
    end = start
    while number := _NEXT_NUMBER.match(line, end):
        has_a_unit = number["word"] and (number["end"] is not None or _is_unit(number["word"]))
        end = number.end("word") if has_a_unit else number.end()
    if end == start and (text := _TEXT.match(line, start)):
        return text.end()
    return end
