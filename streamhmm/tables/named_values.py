"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`.

Lines that differ only in their numbers have one form, which can be parsed in place of them all.
"""

import re
from collections.abc import Sequence

from streamhmm.tables import cells

HOLE = "\0"  # in a form, where a number or a whole line of JSON was
_NOTE = "note"  # the name of other words on a line
LOG_LEVEL = r"\[? (?:DEBUG|INFO|WARNING) \]? :? \ "

_GAP = rf"(?: [\s,;|>] | -\ | \.\.+ | {LOG_LEVEL} )*+"
# As in `Probe 2:`, and no clock.
_INDEX = r"\ (?: \d(?!:[\d\0]+:) | \d\d(?!:[+-]?[\d\0]) ) (?=\ *[:=])"
_NAME = rf"""[^\W\d] [^\s,;|:=\"{{]*+ (?: \ [^\s\d\0,;|:=\"{{] [^\s,;|:=\"{{]*+ ){{0,5}}+
    (?:{_INDEX})?"""
_WORD = rf"[^\s\d\0,;|:=.-] [^\s,;|:=]*+ (?! \ *[:=] | {_INDEX} )"  # and no name
# Or a clock.
_NUMBER = r"(?: [+-]?\.?[\d\0] | (?i:nan)\b ) [^\s,;|:=]*+ (?: :[+-]?[\d\0] [^\s,;|:=]*+ )*+"
_TEXT = rf"[^\s,;|:=]++ (?: \ {_WORD} )*+"
_END_OF_FIELD = r"\ ? (?: [,;|\t] | -\ | $ ) | \ \ "
_VALUE = re.compile(
    rf"""{_GAP} (?: (?P<name>{_NAME}) \ * [:=] \s* )?
    (?> (?P<number> {_NUMBER} (?: [,\ ] {_NUMBER} )*+ )
        (?= \ (?P<word>{_WORD}) (?P<end>{_END_OF_FIELD})? )?
      | (?(name) (?P<text>{_TEXT}) | (?!) ) ) (?![:=])""",
    re.VERBOSE,
)
_OTHER_WORDS = re.compile(
    rf"{_GAP} (?P<note> (?: (?!{_NAME} \ *[:=]) (?: [^\s,;|:=] | (?<=[\d\0]): )++ [\s,;|]*+ )*+ )",
    re.VERBOSE,
)
_NUMBERED_DEVICE = re.compile(r"^(\s*[^\W\d]+) (\d+):\s")  # as in `Port 0: Range: 37`
# Each way goes on from one first character, which makes the search several times as quick.
_CHANGING_PART = re.compile(
    r"""( [-+\d{] (?:
        (?<=^\{) \ *" .*                                      # a line of JSON
      | (?: (?<=[:=,;\t][^{])                                 # a number, where no name can be
          | (?<=[:=,;\d\ ]\ [^{]) (?!\d?\ *[:=]) )
        (?: (?<=\d) | (?=\d) ) [\d.]*+
    ) )""",
    re.VERBOSE | re.MULTILINE,
)


def forms_and_parts(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """The form of each line, and the parts that were taken out of them all, in order."""
    pieces = _CHANGING_PART.split("\n".join(lines).replace(HOLE, "\ufffd"))
    return HOLE.join(pieces[::2]).split("\n"), pieces[1::2]


def in_line(line: str) -> dict[str, str]:
    """Or in a form. Each keeps its unit. Empty unless the line begins with a name and a value."""
    if (values := _parsed(line)) or not _NUMBERED_DEVICE.match(line):
        return values
    return _parsed(_NUMBERED_DEVICE.sub(r"\1=\2; ", line))


def lacks_names(values: dict[str, str]) -> bool:
    """Whether numbers stand among its other words, as cells of a table would."""
    notes = (value for name, value in values.items() if is_a_note(name))
    return any(cells.is_quantity(word) for note in notes for word in re.split(r"[\s,;|]", note))


def is_a_note(name: str) -> bool:
    return name.partition(".")[0] == _NOTE


def add(values: dict[str, str], name: str, value: str) -> None:
    """A name that comes again is `name.1`, then `name.2`."""
    count = 0
    while (free_name := f"{name}.{count}" if count else name) in values:
        count += 1
    values[free_name] = value


def _parsed(line: str) -> dict[str, str]:
    values: dict[str, str] = {}
    name, place = "", 0
    while place < len(line):
        found = _VALUE.match(line, place)
        if found and (name := found["name"] or name):
            value, place = _with_unit(found)
            add(values, name, value)
            continue
        other = _OTHER_WORDS.match(line, place)
        if not (values and other and other.end() > place):
            return {}
        if other["note"]:
            add(values, _NOTE, other["note"].rstrip(" \t,;|"))
        place = other.end()
    return values


def _with_unit(found: re.Match[str]) -> tuple[str, int]:
    """And where it ends. Any other word after a number begins the next name."""
    if found["text"]:
        return found["text"], found.end()
    word = (found["word"] or "").replace("*", "°")
    number = found["number"].replace("*", "°")
    if word and (found["end"] is not None or cells.is_unit(word)):
        return f"{number} {word}", found.end("word")
    return number, found.end()
