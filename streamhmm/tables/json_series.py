"""Whether the items of a JSON list each hold rows, as series and pages do, and what they go by."""

from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from streamhmm.tables import dates
from streamhmm.tables.cells import is_quantity, loose, words_of
from streamhmm.tables.headings import hints_at_series, names_series
from streamhmm.tables.json_tables import FEW, JsonTable, is_a_time, tags_of

# Keys with these words name no series.
_OF_PAGES = {"page", "next", "prev", "previous", "cursor", "token", "offset", "links"}
_OF_PAGES |= {"day", "weekday", "conditions", "icon", "astro"}


def each_hold_rows(items: list[Any], by_item: list[list[JsonTable]]) -> bool:
    """Short batches show by their uneven lengths."""
    short_lengths = set()
    for item, tables in zip(items, by_item, strict=False):
        is_timed = bool(tables) and bool(_times_of(item))
        own = [table for table in tables if not _is_part_of_a_row(table, is_timed, len(items))]
        if any(len(table.rows) > FEW for table in own):
            return True
        if is_timed:
            short_lengths |= {len(table.rows) for table in own if isinstance(table.rows[0], list)}
    return len(short_lengths) > 2


def _is_part_of_a_row(table: JsonTable, is_timed: bool, items: int) -> bool:
    """Such as a spectrum."""
    is_a_vector = table.may_be_a_lookup or (bool(table.columns) and not table.time_keys)
    return not table.rows or (is_a_vector and (is_timed or len(table.rows) <= items))


def have_own_times(items: list[Any]) -> bool:
    """As a rule."""
    times = set(map(_times_of, items)) - {()}
    return 2 * len(times) > len(items)


def are_pages(items: list[Any], by_item: list[list[JsonTable]]) -> bool:
    """Or days: their rows follow each other in time, and they have no names of their own."""
    tags = list(map(tags_of, items))
    keys = [key for key in tags[0] if _OF_PAGES.isdisjoint(words_of(key))]
    if len(set(_names_among(tags, keys))) > 1 or not _share_a_zone(tags):
        return False
    timed = [[table for table in tables if table.is_timed] for tables in by_item]
    pages = list(chain.from_iterable(timed))
    if max(map(len, timed)) != 1 or 2 * sum(len(page.rows) > FEW for page in pages) < len(pages):
        return False
    places = _time_places(pages[0])
    return bool(places) and all(_follow_each_other(pages, place) for place in places)


def as_one_table(pages: list[JsonTable]) -> JsonTable:
    """The newest page may come first, whichever way the rows of each run."""
    place = _time_places(pages[0])[0]
    ends = [page.times_at(place) for page in pages]
    is_newest_first = any(times[0] > times[-1] for times in ends)
    in_order = sorted(pages, key=lambda page: min(page.times_at(place)), reverse=is_newest_first)
    return replace(pages[0], rows=[row for page in in_order for row in page.rows])


def _time_places(page: JsonTable) -> list[str | int]:
    return [place for place in page.time_places if page.times_at(place)]


def _follow_each_other(pages: list[JsonTable], place: str | int) -> bool:
    """By their times as text. Only counts, and dates that begin with the year, sort that way."""
    spans = []
    for page in pages:
        times = page.times_at(place)
        if not times or not all(time[:4].isdecimal() for time in times):
            return False
        spans.append((min(times), max(times)))
    # One may end with the time at which the next begins.
    return all(a[1] <= b[0] and a[0] < b[0] and a[1] < b[1] for a, b in pairwise(sorted(spans)))


def labels_of(items: list[Any], by_item: list[list[JsonTable]]) -> list[str]:
    """Their names, or else their places. Empty if their rows could not be put in order."""
    tags = list(map(tags_of, items))
    are_timed = all(any(table.is_timed for table in tables) for tables in by_item if tables)
    names = _names_among(tags, list(tags[0]))
    if len(set(names)) == len(items):
        return names
    if not (are_timed and _share_a_zone(tags)):
        return []
    if len(set(devices := _names_among(tags, _series_keys(tags[0])))) > 1:
        return devices  # each of which has several batches
    return [] if have_own_times(items) else [str(n + 1) for n in range(len(items))]


def _names_among(tags: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """By the fewest keys that tell the most apart."""
    names: list[tuple[str, ...]] = [()] * len(tags)
    series_keys = _series_keys(tags[0])
    for key in (key for key in keys if not _is_a_zone(key)):
        values = [own.get(key, "") for own in tags]
        longer = [(*name, str(value)) for name, value in zip(names, values, strict=True)]
        tells_more = len(set(longer)) > len(set(names))
        if tells_more and (key in series_keys or all(map(_is_a_name, values))):
            names = longer
    return list(map("/".join, names))


def _series_keys(tags: dict[str, Any]) -> list[str]:
    last_parts = {key: key.rpartition(".")[2] for key in tags}
    return [key for key, last in last_parts.items() if names_series(last) or hints_at_series(last)]


def _share_a_zone(tags: list[dict[str, Any]]) -> bool:
    return len({str([own[key] for key in own if _is_a_zone(key)]) for own in tags}) == 1


def _is_a_name(value: Any) -> bool:
    """A whole number is one if it has quotes round it."""
    if is_a_time(value) or dates.is_dated(str(value)):
        return False
    return not is_quantity(str(value)) or (isinstance(value, str) and value.isdecimal())


def _is_a_zone(key: str) -> bool:
    """One in an item would go unheeded."""
    return "timezone" in loose(key)


def _times_of(item: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(value for value in tags_of(item).values() if is_a_time(value))
