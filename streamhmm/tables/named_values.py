"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`."""

import functools
import re

from streamhmm.tables import cells

_GAP = r"(?: [\s,;|>] | -\ | \.\.+ )*+"
_NAME = r"[^\W\d] [^\s,;|:=\"{]*+ (?: \ [^\s\d,;|:=\"{] [^\s,;|:=\"{]*+ ){0,5}+"
_MORE_DIGITS = r"(?: [,:] -?\d [\d.]*+ )*+"  # after a decimal comma, or a clock's colons
_WORD = r"[^\s\d,;|:=.-] [^\s,;|:=]*+ (?!\ *[:=])"
_END_OF_FIELD = r"\ ? (?: [,;|\t] | -\ | $ ) | \ \ "
_PAIR = re.compile(
    rf"""{_GAP} ({_NAME}) \ * [:=] \s* ([^\s,;|:=]++ {_MORE_DIGITS}) (?![:=])
    (?= (?:(?<=\d)|(?<=(?i:nan))) \ ({_WORD}) ({_END_OF_FIELD})? )?""",
    re.VERBOSE,
)
_END_OF_LINE = re.compile(rf"{_GAP} $", re.VERBOSE)


def in_line(line: str) -> dict[str, str]:
    """Empty unless that is all of the line, and each name comes once. A number keeps its unit."""
    values: dict[str, str] = {}
    place = 0
    while pair := _PAIR.match(line, place):
        name, value, word, end_of_field = pair.groups()
        if name in values:
            return {}
        place = pair.end()
        # Any other word begins the next name.
        if word and (end_of_field is not None or _is_unit(word)):
            value, place = f"{value} {word.replace('*', '°')}", pair.end(3)
        values[name] = value
    return values if _END_OF_LINE.match(line, place) else {}


@functools.lru_cache(1 << 10)
def _is_unit(word: str) -> bool:
    return cells.is_unit(word.replace("*", "°"))
