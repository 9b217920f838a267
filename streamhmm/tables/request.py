"""What a reader is told before it looks at a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from streamhmm.errors import listing
from streamhmm.model.observations import Feature
from streamhmm.readings.values import fold
from streamhmm.tables.cells import loose
from streamhmm.tables.dates import Order

NO_COLUMN = "none"  # for `streams_by`: no other column tells series apart


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of a file, where the file alone leaves it open."""

    time: str | None = None
    dates: Order | None = None
    decimal: str | None = None
    zone: tzinfo | None = None
    streams_by: Sequence[str] = ()
    features_by: Sequence[str] = ()


class Wanted:
    """The columns and symbols that the caller will ask for. `names` are loose."""

    def __init__(
        self,
        features: Sequence[Feature],
        label: str | None,
        options: ReadOptions,
        is_excerpt: bool = False,
    ) -> None:
        self.is_excerpt = is_excerpt  # of a pipe, so that its end says nothing
        self.features = [feature.name for feature in features]
        self.label, self.options = label, options
        self.names = {loose(name) for name in [*self.features, label, options.time] if name}
        self._symbols = {fold(symbol) for feature in features for symbol in feature.symbols or ()}

    def is_name(self, cell: str) -> bool:
        return loose(cell) in self.names

    def is_a_list(self, name: str) -> bool:
        """Whether one of its places is wanted, as `acc.0`."""
        places = (re.fullmatch(r"(.+)\.\d+", each) for each in self.names)
        return any(place and place[1] == loose(name) for place in places)

    def is_in(self, name: str) -> bool:
        return self.is_name(name) or self.is_a_list(name)

    def lacking(self, names: Sequence[str]) -> str:
        """The columns that the options name, and the features if none is there. Or else ""."""
        found = set(map(loose, names))
        said = [*self.options.streams_by, *(self.options.time or "").split(",")]
        absent = [name for name in said if name not in ("", NO_COLUMN) and loose(name) not in found]
        if found.isdisjoint(map(loose, self.features)):
            absent += self.features
        return listing(absent) if absent else ""

    def is_symbol(self, cell: str) -> bool:
        return fold(cell) in self._symbols
