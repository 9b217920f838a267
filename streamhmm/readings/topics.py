"""Topic patterns: MQTT filters whose levels may hold named placeholders, as in a/{room}/b."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Generic, TypeVar

from streamhmm.errors import InputError, quote

MAX_KEY_BYTES = 256
_Owner = TypeVar("_Owner")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Brokers drop a client that publishes a control character or a non-character in a topic.
_NEVER_SENT = "\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef" + "".join(
    chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF)
)
_BAD_TOPIC, _BAD_LEVEL = re.compile(f"[{_NEVER_SENT}]"), re.compile(f"^\\$|[/+#{_NEVER_SENT}]")


def is_level(text: str) -> bool:
    """Whether a text can stand in a topic that we publish, and stay one plain level of it."""
    size = len(text.encode(errors="replace"))
    return 0 < size <= MAX_KEY_BYTES and not _BAD_LEVEL.search(text)


class Pattern:
    """A topic with wildcards or placeholders, to match topics against or to fill in."""

    def __init__(self, text: str) -> None:
        self.text, self.names = text, _PLACEHOLDER.findall(text)
        levels = text.split("/")
        self.wild = any(level in ("+", "#") for level in levels)
        if problem := self._problem(levels):
            raise InputError(f"topic {quote(text)} {problem}")
        self.filter = "/".join("+" if "{" in level else level for level in levels)
        body = "/".join(_expression(level) for level in levels)
        if levels[-1] == "#":
            body = body.removesuffix("/.*") + "(?:/.*)?" if len(levels) > 1 else body
        self._regex = re.compile(r"(?!\$)" * (self.filter[0] in "+#") + body, re.DOTALL)

    def _problem(self, levels: list[str]) -> str | None:
        plain = [_PLACEHOLDER.sub("", level) for level in levels if level not in ("+", "#")]
        if not self.text or len(self.text.encode(errors="replace")) > 1024 or len(levels) > 64:
            return "must be 1 to 1,024 bytes long, in at most 64 levels"
        if _BAD_TOPIC.search(self.text):
            return "holds a control character"
        if levels[0] in ("$share", "$queue"):
            return "deals one stream's messages among several clients; split instances by topic"
        if "#" in levels[:-1] or any(re.search("[+#]", level) for level in plain):
            return "misplaces a wildcard: + takes a whole level, and # the whole last one"
        if any(re.search("[{}]", level) for level in plain):
            return "has a malformed placeholder; write it like {room}"
        if len(set(self.names)) < len(self.names):
            return "uses a placeholder twice"
        if any(len(_PLACEHOLDER.findall(level)) > 2 for level in levels):
            return "has more than two placeholders in one level"
        return None

    def match(self, topic: str) -> dict[str, str] | None:
        """The placeholders' values, if the topic fits."""
        found = self._regex.fullmatch(topic)
        return found.groupdict() if found else None

    def fill(self, values: Mapping[str, str]) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.text)


def _expression(level: str) -> str:
    if level in ("+", "#"):
        return "[^/]*" if level == "+" else ".*"
    parts = _PLACEHOLDER.split(level)
    # Where two share a level, a bound on the first keeps the search short.
    sizes = {1: f"{{1,{MAX_KEY_BYTES}}}?"} if len(parts) > 3 else {}
    return "".join(
        f"(?P<{part}>[^/]{sizes.get(n, '*')})" if n % 2 else re.escape(part)
        for n, part in enumerate(parts)
    )


class Filters(Generic[_Owner]):
    """Topic filters, each with its owners, in a tree of their levels so that a search is short."""

    def __init__(self) -> None:
        self._owners: list[_Owner] = []
        self._below: defaultdict[str, Filters[_Owner]] = defaultdict(Filters)

    def owners_of(self, topic_filter: str) -> list[_Owner]:
        """The list to add an owner to, or to take one from."""
        node = self
        for level in topic_filter.split("/"):
            node = node._below[level]
        return node._owners

    def overlapping(self, topic_filter: str) -> Iterator[_Owner]:
        """The owners of those that match some topic that this one does."""
        return self._search(topic_filter.split("/"))

    def _search(self, levels: list[str]) -> Iterator[_Owner]:
        if not levels or levels[0] == "#":
            yield from self._owners
        if "#" in self._below:
            yield from self._below["#"]._owners
        if not levels:
            return
        level = levels[0]
        rest = levels if level == "#" else levels[1:]
        for name in self._below if level in ("#", "+") else (level, "+"):
            if name != "#" and name in self._below:
                yield from self._below[name]._search(rest)


def cover(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do and do not overlap, so that nothing arrives twice."""
    result: dict[str, None] = {}
    tree = Filters[str]()
    for current in filters:
        while other := next(tree.overlapping(current), None):
            del result[other]
            tree.owners_of(other).clear()
            current = _widened(current, other)
        result[current] = None
        tree.owners_of(current).append(current)
    return list(result)


def _widened(a: str, b: str) -> str:
    levels: list[str] = []
    for x, y in zip_longest(a.split("/"), b.split("/")):
        if "#" in (x, y):
            return "/".join([*levels, "#"])
        levels.append(x if x == y else "+")
    return "/".join(levels)
