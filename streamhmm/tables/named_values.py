"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`."""

import functools
import re

from streamhmm.tables import cells

_LOG_LEVEL = r"\[? (?:DEBUG|INFO|WARNING) \]? :? \ "
_GAP = rf"(?: [\s,;|>] | -\ | \.\.+ | {_LOG_LEVEL} )*+"
_NAME = r"[^\W\d] [^\s,;|:=\"{]*+ (?: \ [^\s\d,;|:=\"{] [^\s,;|:=\"{]*+ ){0,5}+"
_WORD = r"[^\s\d,;|:=.-] [^\s,;|:=]*+ (?!\ *[:=])"  # and no name
# With any decimal comma, or a clock's colons.
_NUMBER = r"(?: [+-]?\d+,\d+(?![\d.]) | [+-]?\.?\d | (?i:nan)\b ) [^\s,;|:=]*+ (?: :[\d.]++ )*+"
_TEXT = rf"[^\s,;|:=]++ (?: \ {_WORD} )*+"
_END_OF_FIELD = r"\ ? (?: [,;|\t] | -\ | $ ) | \ \ "
_PAIR = re.compile(
    rf"""{_GAP} (?P<name>{_NAME}) \ * [:=] \s*
    (?> (?P<number>{_NUMBER}) (?= \ (?P<word>{_WORD}) (?P<end>{_END_OF_FIELD})? )?
      | (?P<text>{_TEXT}) ) (?![:=])""",
    re.VERBOSE,
)
_END_OF_LINE = re.compile(rf"{_GAP} (?P<note>[^\d:=]*+) $", re.VERBOSE)


def in_line(line: str) -> dict[str, str]:
    """Empty unless each number has a name of its own. It keeps its unit."""
    values: dict[str, str] = {}
    place = 0
    while pair := _PAIR.match(line, place):
        name, number, word, end_of_field, text = pair.groups()
        if name in values:
            return {}
        place = pair.end()
        # Any other word begins the next name.
        if word and (end_of_field is not None or _is_unit(word)):
            number, place = f"{number} {word}", pair.end("word")
        values[name] = text or number.replace("*", "°")
    end = _END_OF_LINE.match(line, place)
    if not (end and values):
        return {}
    return {"note": end["note"]} | values if end["note"] else values


@functools.lru_cache(1 << 10)
def _is_unit(word: str) -> bool:
    return cells.is_unit(word.replace("*", "°"))
