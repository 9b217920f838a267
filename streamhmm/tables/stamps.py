"""The time that a terminal or a logger puts before each line of a device's output."""

import re

_MILLISECONDS = r",(?:\d{3})+ (?:Z|[+-][\d:]+)? (?=[\s\]:])"  # as Python's logging writes them
_CLOCK = rf"\d\d?:\d\d?:\d\d? (?:\.\d+|{_MILLISECONDS})? (?:\ [AP]M\b)?"
_ISO = rf"\d{{4}}-\d\d-\d\d[T\ ]\d\d:[^\s\],;|]*[^\s\],;|:] (?:{_MILLISECONDS})?"
_ZONE = r"(?: \ (?:[A-Z]{2,3}T|UTC|[+-]\d\d:?\d\d) (?![\w.]|:\S) )?"
_NAMED_DAY = r"(?: [^\W\d]{2,5}[.,]?\ + ){1,2} \d\d?\ +"  # such as Thu Mar 5
_YEAR = r"\ (?:[A-Z]{3,5}|[+-]\d\d) \ \d{4} | \ \d{4}(?=\])"  # after a zone, or in brackets
_DASH = r"\ -(?=\s|$)"
TIME = "tst"  # their column, as mosquitto names it


def pattern(may_have_zone: bool = True, may_have_dash: bool = True) -> str:
    """A verbose one, for the `time` and for any `mark` that parts it from the rest of its line.

    It fits `mosquitto_sub -F '%I %t %p'`, `ts`, `date` and Arduino's `10:00:00.123 ->`.
    """
    zone = _ZONE if may_have_zone else ""
    dash = _DASH if may_have_dash else ""
    return rf"""\[? (?P<time>(?>
        {_ISO} {zone}
      | \d+[./-]\d+[./-]\d+,?\ + {_CLOCK} {zone}
      | (?:{_NAMED_DAY})? {_CLOCK} (?:{_YEAR})?
      | \d{{10}} (?:\d{{3}}){{0,3}} (?:\.\d+)?
    )) (?P<mark> \]? (?: : | \ -?>(?=\s|$) | {dash} )? )"""


_LONE = re.compile(pattern(), re.VERBOSE)


def stands_alone(line: str) -> bool:
    """As after output that ends its own line."""
    return bool(_LONE.fullmatch(line.strip()))


def is_epoch(time: str) -> bool:
    return time[:10].isdecimal()
