"""Which columns of users' files are features, and whether each holds numbers or symbols."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Floats
from streamhmm.model.observations import Feature
from streamhmm.readings.values import fold
from streamhmm.tables import cells, columns
from streamhmm.tables.table import Table, loose

MAX_SYMBOLS = 100  # more different words than this are notes or ids, unless the user asks for them
LABEL_NAMES = {"label", "labels", "class", "target", "truth", "groundtruth", "state", "truestate"}
_ROW_NAMES = {"id", "index", "idx", "row", "rowid", "no", "nr", "#", "unnamed:0", "indexlevel0"}


@dataclass
class Profile:
    numbers: int = 0
    words: Counter[str] = field(default_factory=Counter)


def _profiles(tables: Sequence[Table], names: Sequence[str], as_words: bool) -> list[Profile]:
    profiles = [Profile() for _ in names]
    for table in tables:
        wanted = [table.column(name) for name in names]
        for batch, _ in table.batches(wanted):
            for column, profile in zip(wanted, profiles, strict=True):
                numbers = None if as_words else columns.as_numbers(batch.columns[column], ".")
                if numbers is not None:
                    profile.numbers += int(np.count_nonzero(~np.isnan(numbers)))
                    continue
                found, which = columns.distinct(batch.columns[column])
                for cell, count in zip(found, np.bincount(which).tolist(), strict=True):
                    if not as_words and cells.is_number(cell, table.decimal):
                        profile.numbers += count
                    elif cell.strip() and len(profile.words) <= 100 * MAX_SYMBOLS:
                        profile.words[
                            cells.plain_number(cells.unguarded(cell), table.decimal).strip()
                        ] += count
    for profile in profiles:
        # "none" or "unknown" is a missing number, but among words it may be one of them.
        blank = [
            word for word in profile.words if cells.is_blank(word) and word.casefold() != "none"
        ]
        for word in blank + [
            w for w in profile.words if w.casefold() == "none" and profile.numbers
        ]:
            del profile.words[word]
    return profiles


def _symbols(words: Counter[str]) -> list[str]:
    """The commonest spelling of each."""
    spellings: dict[object, str] = {}
    for word, _ in words.most_common():
        form = fold(word)
        spellings.setdefault(form, f"{form:.15g}" if isinstance(form, float) else word)
    return sorted(spellings.values())


def symbols_in(tables: Sequence[Table], name: str) -> Feature:
    """A column as symbols, whatever it holds."""
    return Feature(name, _symbols(_profiles(tables, [name], as_words=True)[0].words))


def choose_features(
    tables: Sequence[Table], chosen: Sequence[str] | None, labels: str | None
) -> tuple[list[Feature], dict[str, str]]:
    """The features, and the columns that were left out, each with the reason."""
    first = tables[0]
    label = None if labels is None else first.column(labels)
    places = [first.column(name) for name in chosen] if chosen else first.candidates()
    if chosen and label in places:
        raise InputError(f"{quote(labels)} cannot be both the labels and a feature")
    names = [first.names[place] for place in dict.fromkeys(places) if place != label]
    others = (table.names[place] for table in tables[1:] for place in table.candidates())
    known = set(map(loose, first.names))
    features = []
    left_out = {
        name: "the first file lacks it"
        for name in others
        if not chosen and loose(name) not in known
    }
    for name, profile in zip(
        names, _profiles(tables, names, as_words=False) if names else [], strict=True
    ):
        is_text = profile.words.total() > profile.numbers
        symbols = (
            symbols_in(tables, name).symbols
            if is_text and profile.numbers
            else _symbols(profile.words)
        )
        if not profile.numbers and not profile.words:
            left_out[name] = "it is empty"
        elif chosen:
            features.append(Feature(name, symbols if is_text else None))
        elif len(names) > 1 and loose(name) in _ROW_NAMES:
            left_out[name] = "it numbers the rows"
        elif len(names) > 1 and loose(name) in LABEL_NAMES:
            left_out[name] = "its name says that it holds labels"
        elif is_text and len(symbols or ()) > min(MAX_SYMBOLS, max(10, profile.words.total() // 2)):
            left_out[name] = (
                f"it holds too many different texts, such as {quote((symbols or [''])[0])}"
            )
        else:
            features.append(Feature(name, symbols if is_text else None))
    for feature in features:
        words = [str(symbol) for symbol in feature.symbols or ()]
        if (
            not chosen
            and len(words) > 2
            and all(word[:1].isdigit() or word[:1] in "-$€£(" for word in words)
        ):
            raise InputError(
                f"{first.name}, column {quote(feature.name)}: {listing(words, 2)}"
                f" look like numbers with"
                " a unit; remove it, or name the column in --features to take them as symbols"
            )
    if not features:
        reasons = "".join(f"; {quote(name)}: {why}" for name, why in left_out.items())
        raise InputError(f"{first.name}: no column holds readings{reasons}")
    return features, left_out


def is_counter(parts: Sequence[Floats]) -> bool:
    """Whether a column only adds up, as a row number, a clock or an energy meter does.

    Its values will never come again, so a model that leant on them would fail the next day.
    """
    changes = np.concatenate([np.diff(part[np.isfinite(part)]) for part in parts])
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    numbered = len(changes) >= 4 and len(set(changes[:1000])) == 1 and abs(changes[0]) == 1
    return bool(numbered or rises >= 10 + 50 * falls)
