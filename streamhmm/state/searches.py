"""A search among the streams, and a page of what it finds."""

from typing import NamedTuple

PAGE_SIZE = 50


class Search(NamedTuple):
    """`text` is part of a name or a whole state, in any case. The filters are exact, or empty."""

    text: str = ""
    decoder: str = ""
    state: str = ""
    page: int = 0

    def page_among(self, total: int) -> int:
        """The last, if it asks for one beyond."""
        return max(0, min(self.page, (total - 1) // PAGE_SIZE))


class Found(NamedTuple):
    """How many streams match, and one page of them as decoder, name and record."""

    total: int
    page: int
    rows: list[tuple[str, str, bytes]]
