"""The time that a terminal or a logger puts before each line of a device's output."""

import re

_CLOCK = r"\d\d?:\d\d:\d\d (?:\.\d+|,\d{3}(?=[\s\]]))? (?:\ [AP]M)?"
_ISO = r"\d{4}-\d\d-\d\d[T\ ]\d\d:[^\s\],;|]*[^\s\],;|:] (?:,(?:\d{3})+(?:[+-][\d:]+)?(?=[\s\]]))?"
_ZONE = r"(?: \ (?:[A-Z]{2,3}T|UTC|[+-]\d\d:?\d\d) )?+"  # never given back to what follows
_NAMED_DAY = r"(?: [^\W\d]{2,5}[.,]?\ + ){1,2} \d\d?\ +"  # such as Thu Mar 5
_ZONE_AND_YEAR = r"\ (?:[A-Z]{3,5}|[+-]\d\d) \ \d{4}"
# As from `mosquitto_sub -F '%I %t %p'`, `ts`, `date`, or Arduino's serial monitor.
STAMP = rf"""\[? (?P<time>(?>
    {_ISO} {_ZONE}
  | \d+[./-]\d+[./-]\d+,?\ + {_CLOCK} {_ZONE}
  | (?:{_NAMED_DAY})? {_CLOCK} (?:{_ZONE_AND_YEAR})?
  | \d{{10}} (?:\d{{3}}){{0,3}} (?:\.\d+)?
)) (?P<mark> \]? (?: : | \ (?:->|>|-)(?=\s|$) )? )"""
TIME = "tst"  # their column, as mosquitto names it
_LONE = re.compile(STAMP, re.VERBOSE)


def stands_alone(line: str) -> bool:
    """As after output that ends its own line."""
    return bool(_LONE.fullmatch(line.strip()))
