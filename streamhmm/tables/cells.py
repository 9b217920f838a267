"""One cell of a file: a word, no value, or a number as spreadsheets spell it."""

import functools
import re
import unicodedata
from collections import Counter

from streamhmm.readings.values import DASHES, NO_VALUE, NUMBER, fold

STREAM = "stream"  # the column that says whose a row is
LABEL_NAMES = {"label", "labels", "class", "target", "truth", "groundtruth", "state", "truestate"}
NULL = "NaN"  # a sensor said that it has no value; an empty cell says nothing

_SPACES = " \u00a0\u202f'’"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_WITH_UNIT = re.compile(
    r"(?!0[xX][\dA-Fa-f])(.*?\d)\s*(?![eE][+-]?\d+$)((?:[^\W\d]|[%°‰℃℉$€£¥]|[*^](?=[CF]))[^\s:]{0,11})"
)
_CURRENCY_FIRST = re.compile(r"([+−-]?)([$€£¥])\s?(.+)")
_UNIT_WORDS = re.compile("kilo|milli|watts?|volts?|amperes?|amps?|celsius|fahrenheit|-?hours?")
_MEGA = re.compile(r"\bM(?=[WVJΩ]|Hz|Pa)")  # which only its case tells from milli
_PREFIX = "(mega|[kmgμhc])"
_UNIT = re.compile(
    f"({_PREFIX}?(wh?|vah?|varh?|v|ah?|hz|pa|bar|j|g|l|m[23]?|s)"
    "|[cfk%]|lu?x|pp[mb]|dbm?|rpm|psi)(/.+)?"
)
_MEASURED = re.compile(r"[+-]?\d+[.,]\d+\D*|[+-]?\d+ ?(%|°.)")
_LIST = re.compile(r"[\[({]?\s*-?\d[\d.]*(\s*[,;|]\s*-?\d[\d.]*)+\s*[\])}]?")


def loose(name: str) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name).casefold())


def words_of(name: str) -> list[str]:
    """Those of a column's name, in lower case. `elapsedMs` has two."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def as_cell(value: object) -> str:
    if value is None:
        return NULL
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_word(cell: str) -> bool:
    """Whether a cell can be a symbol or a label. "none" and "--" can, though no number."""
    return not is_blank(cell) or cell.strip().casefold() in {"none", *DASHES}


def symbols_among(words: Counter[str]) -> list[str]:
    """The commonest spelling of each word."""
    spellings: dict[object, str] = {}
    for word in sorted(filter(is_word, words), key=lambda word: (-words[word], word)):
        form = fold(word)
        spellings.setdefault(form, f"{form:.15g}" if isinstance(form, float) else word)
    return sorted(spellings.values())


def is_list(cell: str) -> bool:
    """Of text that its column does not read as one number."""
    return bool(_LIST.fullmatch(cell.strip()))


def is_stray(cell: str) -> bool:
    """Whether text is plainly no number, in any spelling or with any unit."""
    return is_list(cell) or not re.search(r"(^|\s)\W*\d|^\W*inf(inity)?\s*$", cell.casefold())


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in NO_VALUE


def plain_number(cell: str, decimal: str) -> str:
    """The cell with a decimal point and no grouping, if it is a number. Otherwise as it was."""
    text = cell.strip()
    if _grouped(decimal).fullmatch(text):
        text = re.sub(f"[{_SPACES}{',' if decimal == '.' else '.'}]", "", text)
    text = text.replace(decimal, ".")
    text = text.replace("−", "-")
    return text if NUMBER.fullmatch(text.lower()) else cell


@functools.cache
def _grouped(decimal: str) -> re.Pattern[str]:
    marks = _SPACES + ("," if decimal == "." else ".")
    return re.compile(rf"[+−-]?[1-9]\d{{0,2}}([{marks}])\d{{3}}(\1\d{{3}})*([{decimal}]\d*)?")


def is_number(cell: str, decimals: str = ".,") -> bool:
    return any(NUMBER.fullmatch(plain_number(cell, mark).lower()) for mark in decimals)


def with_unit_last(cell: str) -> str:
    """So -$4 is -4$."""
    match = _CURRENCY_FIRST.fullmatch(cell.strip())
    return match[1] + match[3] + match[2] if match else cell


def split_unit(cell: str) -> tuple[str, str]:
    """A number and its unit, or else the cell and nothing."""
    spelled = with_unit_last(cell) if "." in cell or "," in cell else cell  # but $10 may be a code
    match = _WITH_UNIT.fullmatch(spelled.strip()) if len(cell) < 64 else None
    return (match[1], match[2]) if match and is_number(match[1]) else (cell, "")


def loose_unit(unit: str) -> str:
    """So that °C, [C] and degC are one, and so are kW and kilowatts."""
    spelled = _MEGA.sub("mega", unicodedata.normalize("NFKC", unit))
    bare = re.sub(r"^deg|^[*^]|[\s°()\[\]]", "", spelled.casefold())
    return _UNIT_WORDS.sub(lambda word: word[0][0], bare)


def base_unit(unit: str) -> str:
    """So that W and kW are one."""
    return re.sub(f"^{_PREFIX}(?=.)", "", loose_unit(unit))


def is_unit(cell: str) -> bool:
    """Of measurement, and a common one. A column named "unit" may hold machines' names instead."""
    return bool(_UNIT.fullmatch(loose_unit(cell)))


def is_quantity(cell: str) -> bool:
    """A number, perhaps with a unit. One such as 5V could as well be a name."""
    return is_number(cell) or bool(split_unit(cell)[1] and not cell.strip().isalnum())


def looks_measured(cell: str) -> bool:
    """It has decimals, or is in per cent or degrees, and so is no code or count."""
    return bool(_MEASURED.fullmatch(cell))


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not NUMBER.fullmatch(cell.lower()) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
