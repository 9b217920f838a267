"""Several series in one table: which columns tell them apart, and as streams or as features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import cells
from streamhmm.tables.cells import LABEL_NAMES, loose
from streamhmm.tables.keys import FEW, Evidence, Key, are_numbers, is_a_switch
from streamhmm.tables.time_columns import SAMPLE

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
_MAY_NUMBER_MESSAGES = {"id", "clientid"}
_MAY_BE_READINGS = {"sensor", "meter", "serial", "measurement", "quantity"}  # if they hold numbers
# Beside a column of values, these say nothing more than the series' name does.
UNITS = {"unit", "units", "unitofmeasurement"}
BOOKKEEPING = {"result", "table", "domain", "friendlyname", *UNITS}
_OFTEN = 0.3  # of rows


@dataclass
class Shape:
    """Columns, by position. The `series` ones together name a feature, and `streams` a stream."""

    streams: list[int] = field(default_factory=list)
    series: list[int] = field(default_factory=list)
    value: int | None = None  # where a series has its value, besides any other columns
    unsettled: "Undecided | None" = None  # a column that more rows could show to be a key


class Undecided(InputError):
    """A column may tell series apart. They might be streams or features."""

    def __init__(self, name: str, words: Sequence[str], streams: Sequence[str] = ()) -> None:
        some = listing(words, 3)
        super().__init__(f"the column {quote(name)} may tell several series apart ({some})")
        self.column = name
        self.streams = streams  # the columns that do so for sure


def may_tell_series_apart(name: str, sample: Sequence[str]) -> bool:
    """By its first cells: words or whole numbers."""
    if not name or loose(name) in LABEL_NAMES:
        return False
    if loose(name) in DEVICES and loose(name).endswith(("device", "id")):
        return True
    words = {cell.strip() for cell in sample}
    others = (word for word in words if not word.removesuffix(".0").isdecimal())
    return not any(map(cells.is_quantity, others)) or not are_numbers(words)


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


def complete(shape: Shape, names: Sequence[str], evidence: Evidence) -> None:
    """Adds the columns that still mix series, or raises `Undecided`."""

    def key(column: int, *also_known: int) -> Key:
        known = {*shape.streams, *shape.series, *also_known} & evidence.keys.keys()
        return Key(evidence, column, known)

    def undecided(column: int) -> Undecided:
        return Undecided(names[column], words[column], [names[c] for c in shape.streams])

    words = {column: coded[0] for column, coded in evidence.keys.items()}
    rest = [c for c in words if c not in (*shape.streams, *shape.series, shape.value)]
    if shape.value is not None:
        for column in [c for c in rest if loose(names[c]) in (*_MEASURES, *_VAGUE_MEASURES)]:
            if _names_measures(loose(names[column]), key(column)):
                shape.series.append(column)
                rest.remove(column)
        rest = [c for c in rest if not (shape.series and loose(names[c]) in BOOKKEEPING)]
    named = [column for column in rest if _is_named_like_devices(names[column], words[column])]
    sure = [column for column in named if not _may_be_more(names[column], words[column])]
    devices = [c for c in named if c in sure or _names_devices(loose(names[c]), key(c, *sure))]
    if any(loose(names[column]) == "model" for column in devices):  # as rtl_433 names a sensor
        devices += [column for column in rest if loose(names[column]) == "channel"]
    if any(key(column).changes.any() for column in devices):
        shape.streams += devices
    for column in [c for c in rest if c not in devices and len(words[c]) > 1]:
        if (own := key(column)).changes.any():
            if _is_in_doubt(names[column], own):
                raise undecided(column)
            if _is_unsettled(names[column], own):
                shape.unsettled = undecided(column)
    if not shape.series:
        shape.value = None


def _names_measures(name: str, key: Key) -> bool:
    return bool(key.changes.any()) and key.recurs and not _may_be_reading(name, key.words)


def _is_named_like_devices(name: str, words: Sequence[str]) -> bool:
    are_units = loose(name) in UNITS and all(cells.is_unit(w) or cells.is_blank(w) for w in words)
    return loose(name) in DEVICES and not are_units


def _may_be_reading(name: str, words: Sequence[str]) -> bool:
    return loose(name) in _MAY_BE_READINGS and are_numbers(words[:SAMPLE])


def _may_be_more(name: str, words: Sequence[str]) -> bool:
    """Whether a name for devices has another meaning."""
    return loose(name) in _MAY_NUMBER_MESSAGES or _may_be_reading(name, words)


def _names_devices(name: str, key: Key) -> bool:
    """Of a column whose name has another meaning: whether its rows rule that out."""
    if not key.changes.any():
        return True
    if not key.recurs:
        return False
    if key.overlaps():
        return True
    return not key.counts() if name in _MAY_NUMBER_MESSAGES else key.keeps_turns()


def _is_in_doubt(name: str, key: Key) -> bool:
    """Of a column that changes, and is not known to tell series apart."""
    if is_a_switch(key.words):  # but two channels may be numbered 0 and 1
        return is_named_so(name) and (key.overlaps() or key.keeps_turns())
    if _is_named_like_devices(name, key.words):
        return _may_be_devices(key)
    return _may_be_series(key, is_named_so(name) and not _may_be_reading(name, key.words))


def _is_unsettled(name: str, key: Key) -> bool:
    """Its rows so far are like the first round of a fleet."""
    may_be_names = is_named_so(name) or (key.look_like_names and not is_a_switch(key.words))
    is_young = len(key.changes) < FEW and key.change_rate > _OFTEN
    return may_be_names and (is_young or not key.recurs)


def _may_be_devices(key: Key) -> bool:
    """Of a column whose name has another meaning: whether its rows leave both open."""
    if key.comes_back or key.is_one_moment():
        return True
    if key.are_numbers and key.runs_one_way():  # a count of messages, or a meter's reading
        return key.recurs and len(key.words) < FEW
    return key.recurs or (key.size < SAMPLE and (key.are_numbers or key.look_like_names))


def _may_be_series(key: Key, is_named: bool) -> bool:
    """Of any other column. One that `is_named` like a place or a measure needs less evidence."""
    if not key.recurs and not key.comes_back:
        if key.is_one_moment():
            return is_named or key.look_like_names
        return is_named and key.look_like_names and key.size < SAMPLE
    if key.overlaps():
        return True
    if not key.recurs:
        return False
    if is_named:
        return key.comes_back and key.change_rate > _OFTEN
    are_timed_words = key.is_timed and not key.are_numbers
    takes_turns = len(key.changes) >= FEW // 2 and key.change_rate > 0.9
    return (are_timed_words and takes_turns) or key.sorts_the_readings()
