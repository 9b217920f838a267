"""Columns that could be features, and yet can show no state."""

import re
from collections.abc import Sequence

import numpy as np

from streamhmm.errors import quote
from streamhmm.kernels.packing import Floats
from streamhmm.model.observations import Feature
from streamhmm.readings.batch import Batch
from streamhmm.tables import cells
from streamhmm.tables.calendar import calendar_columns
from streamhmm.tables.recorded import Recorded
from streamhmm.tables.time_columns import ends_like_a_time, is_recent

_COUNTS_UP = "it only counts up"
_MOST_PHASES = 15
_MOST_DAMAGED = 0.05  # of a name's lines
_LINK = re.compile(r"\b(rssi|snr|lqi|link ?quality|channel index|spreading factor)$")
_SUPPLY = re.compile("(?i)batt|volt|tx.?power")  # which a beacon sends too
_FREQUENCIES = {"freq", "freq1", "freq2"}


def useless_columns(
    source: Recorded, features: Sequence[Feature], streams: Sequence[Batch]
) -> dict[str, str]:
    """Why, by feature."""
    are_devices = len(features) > 1 and all(rows.stream is not None for rows in streams)
    reasons = {
        feature.name: _why_useless(feature, [s.values[:, n] for s in streams], are_devices)
        for n, feature in enumerate(features)
    }
    useless = _copies(features, streams) | {name: why for name, why in reasons.items() if why}
    if source.is_printed:
        useless |= _damaged_names(features, streams)
    uptimes = [
        n for n, feature in enumerate(features) if _COUNTS_UP in useless.get(feature.name, "")
    ]
    useless = _counts_since_a_start(features, streams, uptimes) | useless
    rest = [n for n, feature in enumerate(features) if feature.name not in useless]
    for n in calendar_columns(features, streams, rest):
        useless[features[n].name] = "it only follows the date or the time of day"
    if not source.label:
        names = [feature.name for feature in features]
        links = _of_rtl_433(names) or _radio_links([name for name in names if name not in useless])
        useless = dict.fromkeys(links, "its name says that it describes the radio link") | useless
    return useless


def _counts_since_a_start(
    features: Sequence[Feature], streams: Sequence[Batch], uptimes: Sequence[int]
) -> dict[str, str]:
    """A count of reconnections seldom rises. It shows by falling just when an uptime does."""

    def falls(column: int) -> list[tuple[int, int]]:
        found = []
        for number, rows in enumerate(streams):
            known = np.flatnonzero(np.isfinite(rows.values[:, column]))
            found += [(number, row) for row in known[1:][np.diff(rows.values[known, column]) < 0]]
        return found

    reasons = {}
    for n, feature in enumerate(features):
        if not cells.loose(feature.name).endswith(("count", "counter")):
            continue
        own_falls = falls(n)
        for uptime in uptimes:
            if own_falls and falls(uptime) == own_falls:
                name = quote(features[uptime].name)
                reasons[feature.name] = f"{_COUNTS_UP}, and starts again with {name}"
    return reasons


def _copies(features: Sequence[Feature], streams: Sequence[Batch]) -> dict[str, str]:
    """A column that all series share comes once for each, as hall.outside and shed.outside."""
    firsts: dict[str, int] = {}
    reasons = {}
    for n, feature in enumerate(features):
        first = firsts.setdefault(feature.name.rpartition(".")[2], n)
        if first == n or features[first].symbols != feature.symbols:
            continue
        if all(np.array_equal(s.values[:, n], s.values[:, first], equal_nan=True) for s in streams):
            reasons[feature.name] = f"it is the same as {quote(features[first].name)}"
    return reasons


def _why_useless(feature: Feature, parts: Sequence[Floats], are_devices: bool) -> str | None:
    """Why a column's values can show no state. `parts` are those of each stream."""
    seen = [values for part in parts if len(values := part[np.isfinite(part)])]
    if sum(map(len, seen)) == 1:
        return "it has only one value"
    if all(values.min() == values.max() for values in seen):
        if len({values[0] for values in seen}) < 2:
            return "it never changes"
        if are_devices:
            return "it never changes within a stream"
    if feature.symbols is not None:
        return "none of its texts comes back" if _are_used_once(seen) else None
    is_named_id = cells.words_of(feature.name)[-1:] == ["id"]
    if is_named_id and not any((values % 1).any() for values in seen):
        return "its name says that it holds ids"
    extremes = (f"{end:.0f}" for values in seen for end in (values.min(), values.max()))
    are_recent = all(map(is_recent, extremes))
    if are_recent and ends_like_a_time(feature.name):
        return "it holds other times"
    if are_recent and _is_counter([-part for part in parts]):
        return "it only counts down, as times do if the newest is first"
    if not _is_counter(parts):
        return None
    falls = sum(np.count_nonzero(np.diff(values) < 0) for values in seen)
    if 2 * falls > sum(len(values) - 1 for values in seen):
        return "it only counts down"
    return f"{_COUNTS_UP}, and starts again" if falls > 1 else _COUNTS_UP


def _are_used_once(parts: Sequence[Floats]) -> bool:
    """As the names of files or batches are. A few may be the phases of one cycle."""
    runs = sum(1 + np.count_nonzero(np.diff(values)) for values in parts)
    return bool(runs == len(np.unique(np.concatenate(parts))) > _MOST_PHASES)


def _is_counter(parts: Sequence[Floats]) -> bool:
    """Whether a column only adds up, as a row number, a clock or an energy meter does.

    Its values will never come again, so a model that leant on them would fail the next day.
    """
    changes = np.concatenate([np.diff(part[np.isfinite(part)]) for part in parts])
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    resets = np.count_nonzero(changes < -10 * np.median(changes[changes > 0])) if rises else 0
    numbered = len(changes) >= 4 and len(set(changes[:1000])) == 1 and abs(changes[0]) == 1
    return bool(numbered or rises >= max(10, 5 * len(parts)) + 15 * resets + 50 * (falls - resets))


def _damaged_names(features: Sequence[Feature], streams: Sequence[Batch]) -> dict[str, str]:
    """A serial line loses a byte now and then, so that a rare row has `emp` in place of `temp`."""
    values = np.concatenate([rows.values[:, : len(features)] for rows in streams])
    counts = np.isfinite(values).sum(axis=0)
    reasons = {}
    for n, feature in enumerate(features):
        for usual in np.flatnonzero(counts[n] <= _MOST_DAMAGED * counts).tolist():
            name = features[usual].name
            if _may_be_damaged(feature.name, name) and _stand_in(values[:, n], values[:, usual]):
                reasons[feature.name] = f"it seems to be {quote(name)}, damaged"
    return reasons


def _stand_in(rare: Floats, usual: Floats) -> bool:
    """Whether the rare values are in rows that lack the usual ones, and are like them."""
    has_rare, has_usual = np.isfinite(rare), np.isfinite(usual)
    if not has_rare.any() or (has_rare & has_usual).any():
        return False
    return bool(usual[has_usual].min() <= np.median(rare[has_rare]) <= usual[has_usual].max())


def _may_be_damaged(name: str, usual: str) -> bool:
    """By a letter or two that were lost or garbled, or by a line that was cut and began again."""
    if name.endswith(usual):
        return usual.startswith(name.removesuffix(usual) or " ")
    letters = name.replace("\ufffd", "")
    rest = iter(usual)
    is_within = all(letter in rest for letter in letters)
    has_its_digits = re.findall(r"\d", name) == re.findall(r"\d", usual)  # unlike PM1 and PM10
    has_lost_a_word = set(cells.words_of(name)) < set(cells.words_of(usual))
    has_lost_little = len(usual) - len(letters) <= min(2, len(usual) / 3)
    return is_within and has_its_digits and has_lost_little and not has_lost_a_word


def _of_rtl_433(names: Sequence[str]) -> list[str]:
    """What it measures of each transmission. Elsewhere, a noise or a frequency is a reading."""
    if not {"snr", "noise"} <= set(names) or _FREQUENCIES.isdisjoint(names):
        return []
    return [name for name in names if name in {"rssi", "snr", "noise", "mod", *_FREQUENCIES}]


def _radio_links(names: Sequence[str]) -> list[str]:
    """Alone, or from several receivers, a signal's strength is the reading: of where a thing is."""
    links = [name for name in names if _LINK.search(" ".join(cells.words_of(name)))]
    receivers = [
        name for name in names if "rssi" in cells.words_of(name) and name != "channel_rssi"
    ]
    readings = [name for name in names if name not in links and not _SUPPLY.search(name)]
    return links if readings and len(receivers) < 2 else []
