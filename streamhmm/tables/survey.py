"""Which columns of files or frames are features, and whether each holds numbers or symbols."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Floats
from streamhmm.model.observations import Feature
from streamhmm.tables import cells, dates
from streamhmm.tables.cells import LABEL_NAMES, loose
from streamhmm.tables.headings import SERIES
from streamhmm.tables.recorded import Recorded

MAX_SYMBOLS = 100  # more different words than this are notes or ids, unless the user asks for them
_MOST_SETTINGS = 15
_ROW_NAMES = {"id", "index", "idx", "row", "rowid", "no", "nr", "#", "unnamed:0", "indexlevel0"}
_ROW_NAMES |= {SERIES}
_NOTE_NAMES = re.compile(r"(note|remark|comment|annotation|description|memo)s?(\.\d+)?")


def named_features(inputs: Sequence[Recorded], names: Sequence[str]) -> list[Feature]:
    spelled = dict.fromkeys(map(inputs[0].spelled, names))
    if inputs[0].label in spelled:
        raise InputError(f"{quote(inputs[0].label)} cannot be both the labels and a feature")
    return [_survey(inputs, name)[0] for name in spelled]


def choose_features(inputs: Sequence[Recorded]) -> tuple[list[Feature], dict[str, str]]:
    """The features, and the columns that were left out, each with the reason."""
    names = inputs[0].candidates()
    known = set(map(loose, names))
    others = (name for other in inputs[1:] for name in other.candidates())
    left_out = inputs[0].left_out()
    left_out |= {name: f"{inputs[0].name} lacks it" for name in others if loose(name) not in known}
    features = []
    for name in names:
        feature, count, texts = _survey(inputs, name)
        words = feature.symbols or []
        if not count:
            left_out[name] = "it has no values"
        elif 50 * texts > count and (example := _a_list_among(_words(inputs, name), count)):
            left_out[name] = f"it holds lists, such as {quote(example)}"
        elif len(names) > 1 and loose(name) in _ROW_NAMES:
            left_out[name] = "its name says that it numbers the rows or the devices"
        elif len(names) > 1 and loose(name) in LABEL_NAMES:
            left_out[name] = "its name says that it holds labels"
        elif len(words) > 2 and all(dates.time_parts(word)[0] for word in words[:20]):
            left_out[name] = "it holds other times"
        elif len(words) > 2 and all(all(dates.time_parts(f"{word} 2024")) for word in words[:20]):
            left_out[name] = "it holds times with no year"
        elif len(words) > 2 and len(units := _units_of(words)) > 1:
            raise InputError(
                f"{inputs[0].name}, column {quote(name)}: its numbers are in {listing(units, 3)};"
                " give them one unit"
            )
        elif example := _a_text_among_measurements(words):
            left_out[name] = f"its numbers are outnumbered by text, such as {quote(example)}"
        elif example := _a_number_in_text(words):
            left_out[name] = f"its numbers stand inside text, as in {quote(example)}"
        elif len(words) > min(MAX_SYMBOLS, max(10, count // 2)):
            example = min(words, key=cells.is_number)
            left_out[name] = f"it holds too many different texts, such as {quote(example)}"
        elif words and len(names) > 1 and _are_notes(name, _words(inputs, name)):
            left_out[name] = f"it seems to hold notes, such as {quote(words[0])}"
        else:
            features.append(feature)
    require_some(inputs, features, left_out)
    return features, left_out


def require_some(
    inputs: Sequence[Recorded], features: Sequence[Feature], left_out: dict[str, str]
) -> None:
    if not features:
        reasons = "".join(f"; {quote(name)}: {why}" for name, why in left_out.items())
        raise InputError(f"{inputs[0].name}: no column holds readings{reasons}")


def _survey(inputs: Sequence[Recorded], name: str) -> tuple[Feature, int, int]:
    """A column as a feature, how many values of its kind it has, and how many texts."""
    numbers, texts = np.sum([each.tally(name) for each in inputs], axis=0).tolist()
    units = {each.unit(name) for each in inputs} - {""}
    if numbers >= texts and len(set(map(cells.loose_unit, units))) > 1:
        raise InputError(f"the column {quote(name)} is in {listing(sorted(units))}; use one unit")
    if numbers >= texts:
        return Feature(name, None), numbers, texts
    words = _words(inputs, name)
    symbols = sorted(words) if inputs[0].is_exact else cells.symbols_among(words)
    return Feature(name, symbols), texts, texts


def _a_list_among(words: Counter[str], values: int) -> str | None:
    """A rare one is stray text, whose row is passed over."""
    lists = [word for word in words if cells.is_list(word)]
    return lists[0] if 50 * sum(words[word] for word in lists) > values else None


def _a_text_among_measurements(words: Sequence[str]) -> str | None:
    """Such as OFFLINE. A few numbers, or only whole ones, may well be symbols."""
    texts = [word for word in words if not cells.is_number(word)]
    numbers = set(words) - set(texts)
    are_measured = len(numbers) > max(10, len(texts)) and any("." in word for word in numbers)
    return texts[0] if texts and are_measured else None


def _a_number_in_text(words: Sequence[str]) -> str | None:
    """Such as `Reading27.28`, if many of the words differ only in their decimal numbers."""
    forms = {word: re.sub(r"-?\d+\.\d+", "#", word) for word in words if not cells.is_number(word)}
    for commonest, count in Counter(forms.values()).most_common(1):
        if count > _MOST_SETTINGS:
            return next(word for word, form in forms.items() if form == commonest)
    return None


def _words(inputs: Sequence[Recorded], name: str) -> Counter[str]:
    return sum((each.words(name) for each in inputs), Counter[str]())


def _are_notes(name: str, texts: Counter[str]) -> bool:
    """People's notes often give the labels away, and no device will send them."""
    lone_phrases = [text for text, count in texts.items() if count == 1 and " " in text.strip()]
    return bool(_NOTE_NAMES.fullmatch(loose(name))) or 2 * len(lone_phrases) >= len(texts)


def _units_of(words: Sequence[str]) -> list[str]:
    """If they are all numbers with units."""
    if not all(map(cells.is_quantity, words[:100])):
        return []
    return sorted({cells.split_unit(word)[1] for word in words[:100]} - {""})


def is_switch(values: Floats) -> bool:
    """Only 0 and 1, or only 1 and 2. Another pair, like 0 and 60 W, is a measurement."""
    seen = values[np.isfinite(values)]
    if not len(seen) or seen.max() - seen.min() != 1 or seen.min() not in (0, 1):
        return False
    return bool((seen == np.round(seen)).all())
