"""Several series in one table: which columns tell them apart, and as streams or as features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.packing import Flags, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.readings.values import TRUTH
from streamhmm.tables import cells
from streamhmm.tables.cells import LABEL_NAMES, loose
from streamhmm.tables.steps import Coded

# Loose names. Beside a column of values, these name what is measured; the first is the best.
_MEASURES = ["entityid", "entity", "field", "feature", "variable", "series", "metric", "sensor"]
_VAGUE_MEASURES = ["measurement", "parameter", "quantity", "name", "tag", "tagname", "key", "topic"]
_VAGUE_MEASURES += ["type"]
_PLACES = {"room", "location", "place", "site", "area", "zone", "channel"}
_VALUES = ["value", "val", "reading", "state"]
DEVICES = {"id", "model", "host", "hostname", "mac", "serial", "serialnumber", "deveui", "topic"}
DEVICES |= {
    f"{thing}{ending}"
    for thing in (
        "device",
        "node",
        "sensor",
        "station",
        "machine",
        "meter",
        "entity",
        "client",
        "unit",
    )
    for ending in ("", "id", "name")
}
# Beside a column of values, these say nothing more than the series' name does.
UNITS = {"unit", "units", "unitofmeasurement"}
BOOKKEEPING = {"result", "table", "domain", "friendlyname", *UNITS}
_SWITCH_WORDS = {*TRUTH, "0", "1", "open", "closed", ""}


@dataclass
class Shape:
    """Columns, by position. The `series` ones together name a feature, and `streams` a stream."""

    streams: list[int] = field(default_factory=list)
    series: list[int] = field(default_factory=list)
    value: int | None = None  # where a series has its value, besides any other columns


class Undecided(InputError):
    """A column tells series apart, but they might be streams or features."""

    def __init__(self, name: str, words: Sequence[str]) -> None:
        some = listing(words, 3)
        super().__init__(f"the column {quote(name)} tells several series apart ({some})")
        self.column = name


def may_tell_series_apart(name: str, sample: Sequence[str]) -> bool:
    """By its first cells: a column of names, which come again and again."""
    words = {cell.strip().casefold() for cell in sample}
    if not name or loose(name) in LABEL_NAMES:
        return False
    if _are_mostly_distinct(words, sample):
        return _can_only_name_devices(loose(name), words)
    if is_named_so(name):
        return True
    if words <= _SWITCH_WORDS or 2 * len(words) > len(sample):
        return False
    if all(word.isdecimal() for word in words):
        return 1 < len(words) < 20
    return not any(map(cells.is_number, words))


def may_name_a_fleet(name: str, sample: Sequence[str]) -> bool:
    """Though its first cells all differ. An `id` that is a number more likely counts rows."""
    counts_rows = loose(name) == "id" and all(map(cells.is_number, sample))
    return loose(name) in DEVICES and not counts_rows and _are_mostly_distinct(set(sample), sample)


def _can_only_name_devices(name: str, words: set[str]) -> bool:
    """Each message may have its own `id` or client, and a `meter` or `serial` may count."""
    if name not in DEVICES or name in ("id", "clientid"):
        return False
    return name.endswith(("device", "id")) or not any(map(cells.is_quantity, words))


def _are_mostly_distinct(words: set[str], sample: Sequence[str]) -> bool:
    return len(words) > 1 and len(words) > 0.9 * len(sample)


def is_named_so(name: str) -> bool:
    return loose(name) in {*DEVICES, *_MEASURES, *_VAGUE_MEASURES, *_PLACES}


def named_shape(free: Mapping[int, str], has_features: bool) -> Shape:
    """A long table, as far as the names of its unclaimed columns show one.

    `has_features` if it has columns for those of the model, and so needs no other shape.
    """
    names = {loose(name): column for column, name in reversed(list(free.items()))}
    value = next((names[name] for name in _VALUES if name in names), None)
    measure = next((name for name in _MEASURES if name in names), None)
    if value is None or measure is None:
        return Shape(value=value)
    is_doubtful = has_features or (value == names.get("state") and len(free) > 2)
    return Shape() if is_doubtful and measure != "entityid" else Shape([], [names[measure]], value)


def complete(
    shape: Shape, names: Sequence[str], keys: Mapping[int, Coded], times: Integers | None
) -> None:
    """Adds the columns that still mix series. `keys` are the candidates, over some of the rows."""

    def groups() -> Integers:
        """A number for each row, which rows share if the shape so far has them in one series."""
        group = np.zeros(len(next(iter(keys.values()))[1]), np.int64)
        for column in {*shape.streams, *shape.series} & keys.keys():
            words, which = keys[column]
            group = np.unique(group * len(words) + which, return_inverse=True)[1]
        return group

    rest = [column for column in keys if column not in (*shape.streams, *shape.series, shape.value)]
    if shape.value is not None:
        for column in [c for c in rest if loose(names[c]) in (*_MEASURES, *_VAGUE_MEASURES)]:
            if _Neighbours(groups(), keys[column], times).changes.any():
                shape.series.append(column)
                rest.remove(column)
        rest = [c for c in rest if not (shape.series and loose(names[c]) in BOOKKEEPING)]
    devices = [column for column in rest if _names_devices(names[column], keys[column][0])]
    for column in devices:
        if loose(names[column]) == "id" and _may_count_rows(keys[column], times):
            raise Undecided(names[column], keys[column][0])
    if any(loose(names[column]) == "model" for column in devices):  # as rtl_433 names a sensor
        devices += [column for column in rest if loose(names[column]) == "channel"]
    if any(_Neighbours(groups(), keys[column], times).changes.any() for column in devices):
        shape.streams += devices
    for column in rest:
        often = 0.3 if is_named_so(names[column]) else 0.9
        if column not in devices and _Neighbours(groups(), keys[column], times).show_series(often):
            raise Undecided(names[column], keys[column][0])
    if not shape.series:
        shape.value = None


def _may_count_rows(key: Coded, times: Integers | None) -> bool:
    """It goes up by one and wraps round. Devices that are read together would share their times."""
    words, which = key
    if len(words) < 16 or not all(word.isdecimal() for word in words):
        return False
    numbers = np.array(list(map(float, words)))[which]
    share_times = times is not None and np.mean(np.diff(times) == 0) > 0.5
    return bool(np.mean(np.diff(numbers) == 1) > 0.9 and not share_times)


def _names_devices(name: str, words: Sequence[str]) -> bool:
    are_units = loose(name) in UNITS and all(cells.is_unit(w) or cells.is_blank(w) for w in words)
    return loose(name) in DEVICES and not are_units


class _Neighbours:
    """Each row and the next of its group: whether a key `changes`, and how the time moves."""

    def __init__(self, groups: Integers, key: Coded, times: Integers | None) -> None:
        self._words, which = key
        is_filled = np.array([not cells.is_blank(word) for word in self._words])[which]
        rows = np.flatnonzero(is_filled if times is None else is_filled & (times != NEVER))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        together = np.diff(groups[rows]) == 0
        self.changes: Flags = np.diff(which[rows])[together] != 0
        self._steps = None if times is None else np.diff(times[rows])[together]

    def show_series(self, often: float) -> bool:
        """Time stops or goes back just where the key changes, or it changes `often`."""
        if self._steps is None:
            return False
        changes, signs = self.changes, np.sign(self._steps)
        steps = signs if signs.sum() >= 0 else -signs
        stalls = steps <= 0
        explained = np.count_nonzero(stalls & changes)
        overlap = explained >= max(0.4 * changes.sum(), 0.9 * stalls.sum())
        overlap &= explained >= 5 or (steps[changes] < 0).any()
        if all(map(cells.is_number, self._words)):  # readings too may differ within one second
            return bool(overlap and len(self._words) * (steps > 0).sum() <= 2 * len(steps))
        return bool(overlap or (len(changes) >= 20 and changes.mean() > often))
