"""A printed line that names its values, such as `Humidity: 50 %  Air temp: 20.5 *C, fan=ON`."""

import re

from streamhmm.tables import cells

_GAP = r"(?: [\s,;|>] | -\ | \.\.+ )*+"
_NAME = r"[^\W\d] [^\s,;|:=\"{]*+ (?: \ [^\s\d,;|:=\"{] [^\s,;|:=\"{]*+ ){0,5}+"
_VALUE = r"[^\s,;|:=]++ (?: [,:] -?\d [\d.]*+ )*+"  # with any decimal comma, or a clock's colons
_PAIR = re.compile(rf"{_GAP} ({_NAME}) \ * [:=] \s* ({_VALUE}) (?![:=])", re.VERBOSE)
_WORD_AFTER = re.compile(r" ([^\s\d,;|:=.-][^\s,;|:=]*+)(?! *[:=])")
_END_OF_FIELD = re.compile(r" ?(?:[,;|\t]|- |$)|  ")
_END_OF_LINE = re.compile(rf"{_GAP} $", re.VERBOSE)


def in_line(line: str) -> dict[str, str]:
    """Empty unless that is all of the line, and each name comes once. A number keeps its unit."""
    values: dict[str, str] = {}
    place = 0
    while not _END_OF_LINE.match(line, place):
        pair = _PAIR.match(line, place)
        if not pair or pair[1] in values:
            return {}
        name, value = pair.groups()
        place = pair.end()
        word = _WORD_AFTER.match(line, place)
        if word and (cells.is_number(value) or cells.is_blank(value)):
            unit = word[1].replace("*", "°")
            # Any other word begins the next name.
            if _END_OF_FIELD.match(line, word.end()) or cells.is_unit(unit):
                value, place = f"{value} {unit}", word.end()
        values[name] = value
    return values
