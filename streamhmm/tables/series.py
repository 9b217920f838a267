"""Several series in one table: which columns tell them apart, and as streams or as features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamhmm.errors import InputError, listing, quote
from streamhmm.tables import verdicts
from streamhmm.tables.cells import loose
from streamhmm.tables.devices import sorts_the_readings
from streamhmm.tables.evidence import Evidence
from streamhmm.tables.headings import BOOKKEEPING, MEASURES, VAGUE_MEASURES, VALUES, names_series
from streamhmm.tables.keys import Key

AS_ONE = "taking the rows as one device's"


@dataclass
class Shape:
    """Columns, by position. The `series` ones together name a feature, and `streams` a stream."""

    streams: list[int] = field(default_factory=list)
    series: list[int] = field(default_factory=list)
    value: int | None = None  # where a series has its value, besides any other columns
    # Columns that more rows could show to be keys.
    likely_key: "Undecided | None" = None
    possible_keys: dict[int, "Undecided"] = field(default_factory=dict)
    restless_keys: set[int] = field(default_factory=set)  # any later rows could show these
    open_keys: list[tuple[Key, "Undecided"]] = field(default_factory=list)  # a model could
    unsure_keys: list["Undecided"] = field(default_factory=list)  # nothing could


class Undecided(InputError):
    """A column may tell series apart. They might be streams or features."""

    def __init__(self, name: str, words: Sequence[str], streams: Sequence[str] = ()) -> None:
        some = listing(words, 3)
        super().__init__(f"the column {quote(name)} may tell several series apart ({some})")
        self.column = name
        self.streams = streams  # the columns that do so for sure


def named_shape(free: Mapping[int, str], has_features: bool) -> Shape:
    """A long table, as far as the names of its unclaimed columns show one.

    `has_features` if it has columns for those of the model, and so needs no other shape.
    """
    names = {loose(name): column for column, name in reversed(list(free.items()))}
    value = next((names[name] for name in VALUES if name in names), None)
    measure = next((name for name in MEASURES if name in names), None)
    if value is None or measure is None:
        return Shape(value=value)
    is_doubtful = has_features or (value == names.get("state") and len(free) > 2)
    return Shape() if is_doubtful and measure != "entityid" else Shape([], [names[measure]], value)


def complete(shape: Shape, names: Sequence[str], evidence: Evidence, knows_features: bool) -> None:
    """Adds the columns that still mix series, or raises `Undecided`."""

    def key(column: int, *also_known: int) -> Key:
        known = {*shape.streams, *shape.series, *also_known} & evidence.keys.keys()
        return Key(evidence, column, known)

    def undecided(column: int) -> Undecided:
        return Undecided(names[column], words[column], [names[c] for c in shape.streams])

    words = {column: coded[0] for column, coded in evidence.keys.items()}
    rest = [c for c in words if c not in (*shape.streams, *shape.series, shape.value)]
    if shape.value is not None:
        for column in [c for c in rest if loose(names[c]) in (*MEASURES, *VAGUE_MEASURES)]:
            if verdicts.names_measures(names[column], key(column)):
                shape.series.append(column)
                rest.remove(column)
        rest = [c for c in rest if not (shape.series and loose(names[c]) in BOOKKEEPING)]
    headed = [c for c in rest if verdicts.is_headed_like_devices(names[c], words[c])]
    sure = [c for c in headed if not verdicts.has_two_meanings(names[c], words[c])]
    devices = [c for c in headed if c in sure or verdicts.names_devices(names[c], key(c, *sure))]
    if shape.value is not None and not shape.series:
        for column in devices:
            if verdicts.may_name_measures(names[column], key(column)):
                raise undecided(column)
    if any(loose(names[column]) == "model" for column in devices):  # as rtl_433 names a sensor
        devices += [column for column in rest if loose(names[column]) == "channel"]
    if any(key(column).changes.any() for column in devices):
        shape.streams += devices
    years = [c for c in rest if loose(names[c]) == "year" and evidence.times is None]
    roll_calls = []
    for column in [c for c in rest if c not in devices and len(words[c]) > 1]:
        if (own := key(column)).changes.any():
            if verdicts.is_in_doubt(names[column], own) or _is_a_tag(column, shape, names):
                raise undecided(column)
            if verdicts.is_a_roll_call(names[column], own, may_be_a_feature=not knows_features):
                roll_calls.append(column)
            if verdicts.is_worth_naming(names[column], own, may_be_a_feature=not knows_features):
                shape.unsure_keys.append(undecided(column))
            if any(verdicts.shares_years(names[column], own, year) for year in years):
                raise undecided(column)
            if verdicts.may_sort_later_readings(names[column], own):
                shape.restless_keys.add(column)
                if any(map(sorts_the_readings, own.later)):
                    raise undecided(column)
            if verdicts.is_likely_key(names[column], own):
                shape.likely_key = undecided(column)
            if verdicts.is_possible_key(names[column], own):
                shape.possible_keys[column] = undecided(column)
            if verdicts.may_take_turns(names[column], own):
                shape.open_keys.append((own, undecided(column)))
    if roll_calls:  # last, since the evidence for any other column is stronger
        raise undecided(roll_calls[0])
    if not shape.series:
        shape.value = None


def _is_a_tag(column: int, shape: Shape, names: Sequence[str]) -> bool:
    """In a long table, a column such as `location` is no reading, so it must not change."""
    if not shape.series or loose(names[shape.series[0]]) == "entityid":  # which has attributes
        return False
    is_from_influx = {"result", "table", "_field"} <= set(names)
    return is_from_influx or names_series(names[column])
