"""Lists in messages. Each place in one is a column, as `emeters.0.power`, unless it is a series."""

import re
from collections import defaultdict
from collections.abc import Sequence

from streamhmm.tables.time_columns import Dated, is_recent

_FEW_PLACES = 20  # which may be channels, however few the rows
_PLACE = re.compile(r"\.(\d+)(?=\.|$)")


def of_times(names: Sequence[str], samples: Sequence[Sequence[str]], dated: Dated) -> str | None:
    """The path of a list whose many items have times, and so are rows."""
    for column, name in enumerate(names):
        tenth_item = re.match(r"(.+?)\.9(\.|$)", name)
        if tenth_item and (column in dated or any(map(is_recent, samples[column]))):
            return tenth_item[1]
    return None


def of_series(
    names: Sequence[str], samples: Sequence[Sequence[str]], rows: int
) -> dict[str, list[int]]:
    """The columns of each list that is no set of channels, such as a day's readings. By path.

    It has more places than a model could learn from the rows, or no length of its own.
    """
    places_by_path: defaultdict[str, dict[int, int]] = defaultdict(dict)  # by column
    for column, name in enumerate(names):
        for found in _PLACE.finditer(name):
            places_by_path[name[: found.start()]][column] = int(found[1])
    return {
        path: list(places)
        for path, places in places_by_path.items()
        if _is_a_series(places, samples, rows)
    }


def _is_a_series(places: dict[int, int], samples: Sequence[Sequence[str]], rows: int) -> bool:
    size = len(set(places.values()))
    if size <= _FEW_PLACES or max(places.values()) >= size:  # the latter are an object's keys
        return False
    filled: defaultdict[int, set[int]] = defaultdict(set)  # places, by row
    for column, place in places.items():
        for row, cell in enumerate(samples[column]):
            if cell:
                filled[row].add(place)
    return size > rows or len(set(map(len, filled.values()))) > 2
