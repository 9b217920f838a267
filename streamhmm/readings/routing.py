"""From a message to the readings that it holds, one for each stream that it is about."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from streamhmm.model.observations import Feature
from streamhmm.readings.inputs import Source
from streamhmm.readings.outcomes import Outcomes, Refusal
from streamhmm.readings.payloads import parse
from streamhmm.readings.reading import Delivery, Envelope, Reading, Values
from streamhmm.readings.topics import Filters, Pattern
from streamhmm.readings.values import Unreadable, reader_for

_CACHED_TOPIC = 512  # characters; a longer one is matched anew each time, to bound the cache
_CHANCES_A_FEATURE = 10
_OFFLINE = {"offline", "false", "0", "off", "lost", "disconnected", "unavailable"}


class Intake:
    """One decoder's inputs, and the features that it wants from them, if it has a model."""

    def __init__(
        self,
        sources: Sequence[Source],
        features: Sequence[Feature] | None,
        on_grid: bool,
        spreads: bool = False,
        availability: Pattern | None = None,
    ) -> None:
        """It `spreads` if a backlog's readings need times that are spread over the outage."""
        self.decoder = sources[0].decoder
        self.sources = sources
        self.spreads = spreads
        # The topic on which a device says that it is offline, as one more input.
        self.availability = availability and replace(sources[0], pattern=availability, key_paths={})
        self._readers = {f.name: (n, reader_for(f)) for n, f in enumerate(features or ())}
        self.unseen = set(self._readers)
        # On a grid, features may come in messages of their own, so wait longer for each.
        self._messages_until_report = _CHANCES_A_FEATURE * len(self.unseen) if on_grid else 1

    def encode(self, found: list[tuple[str, Any]]) -> Values:
        """Refuses a value that no state can produce."""
        if not self._readers:
            return found
        values = []
        for name, spelled in found:
            position, read = self._readers[name]
            try:
                values.append((position, read(spelled)))
            except Unreadable as error:
                raise Refusal("value", str(error), name) from None
        return values

    def note_features(self, topic: str, found: list[tuple[str, Any]], out: Outcomes) -> None:
        """Report, once, each feature that the first messages all lack."""
        self.unseen -= {name for name, _ in found}
        self._messages_until_report -= 1
        if self._messages_until_report <= 0:
            cause = "has not been in any message so far, and counts as missing; check its name"
            for name in sorted(self.unseen):
                out.report(self.decoder, topic, Refusal("unseen", cause, name))
            self.unseen.clear()


class _Route(NamedTuple):
    """What a topic alone says to one input that matches it."""

    intake: Intake
    source: Source
    levels: dict[str, str]
    feature: str | None
    key: str | None  # None if the payload has to settle it


class Router:
    """Reads messages for several decoders, parsing each payload once."""

    def __init__(self, intakes: Sequence[Intake]) -> None:
        self._inputs = [(intake, source) for intake in intakes for source in intake.sources]
        self._inputs += [(intake, intake.availability) for intake in intakes if intake.availability]
        self._filters = Filters[int]()
        for position, (_, source) in enumerate(self._inputs):
            self._filters.owners_of(source.pattern.filter).append(position)
        self._cached = functools.lru_cache(maxsize=1 << 16)(self._match)

    def read(self, message: Envelope, arrival: int, out: Outcomes) -> list[Reading]:
        """What is refused is reported to `out`."""
        topic = message.topic
        routes = self._routes(topic)
        if not routes:
            out.outcomes["no_input"] += 1
        readings: list[Reading] = []
        counts: list[Reading] = []
        data = None
        for route in routes:
            intake, source, levels, feature, key = route
            try:
                if source is intake.availability:
                    readings += _offline(route, message, out)
                    continue
                if source.excluded and _is_excluded(route, message):
                    out.outcomes["excluded"] += 1
                    continue
                found = []
                if feature is None or source.carries(feature):
                    data = parse(message.payload) if data is None else data
                    found = source.values(data, feature)
                if intake.unseen:
                    intake.note_features(topic, found, out)
                if not found:
                    out.note_featureless(intake.decoder, _key_of(route, data), topic)
                    counts += _count_alone(route, message, data)
                    continue
                reading = Reading(
                    intake.decoder,
                    key or source.key(levels, data),
                    topic,
                    intake.encode(found),
                    source.time(data, arrival) if source.time_path else None,
                    source.time_path,
                    source.count(data) if source.count_path else None,
                    source.count_path,
                    message.delivery,
                )
            except Refusal as refusal:
                out.report(intake.decoder, topic, refusal, _key_of(route, data))
                counts += _count_alone(route, message, data)
                continue
            if readings:
                _absorb_twin(readings, reading)
            readings.append(reading)
        return readings or counts

    def only_stream(self, topic: str) -> tuple[str, str] | None:
        """The decoder and the stream, if each message on the topic is at most one new reading."""
        routes = self._routes(topic)
        if len(routes) != 1:
            return None
        intake, source, _, _, key = routes[0]
        is_plain = not source.count_path and source is not intake.availability
        return (intake.decoder, key) if is_plain and key else None

    def is_spread(self, topic: str) -> bool:
        for route in self._routes(topic):  # noqa: SIM110 (`any` takes three times as long)
            if route.intake.spreads:
                return True
        return False

    def _routes(self, topic: str) -> list[_Route]:
        return self._cached(topic) if len(topic) < _CACHED_TOPIC else self._match(topic)

    def _match(self, topic: str) -> list[_Route]:
        routes = []
        for position in sorted(self._filters.overlapping(topic)):
            intake, source = self._inputs[position]
            if (levels := source.pattern.match(topic)) is None:
                continue
            try:
                key = source.key(levels, None)
            except Refusal:
                key = None
            routes.append(_Route(intake, source, levels, source.feature_of(levels), key))
        return routes


def _key_of(route: _Route, data: Any) -> str | None:
    try:
        return route.key or route.source.key(route.levels, data)
    except Refusal:
        return None


def _is_excluded(route: _Route, message: Envelope) -> bool:
    key = route.key or _key_of(route, parse(message.payload))
    return key is not None and route.source.excludes(key)


def _offline(route: _Route, message: Envelope, out: Outcomes) -> list[Reading]:
    """It may say so by a word, or as Zigbee2MQTT does, by {"state": "offline"}."""
    out.outcomes["availability"] += 1
    said = parse(message.payload)
    if isinstance(said, dict):
        said = next((said[key] for key in ("state", "status", "online") if key in said), None)
    if route.key is None or str(said).casefold() not in _OFFLINE:
        return []
    decoder, topic = route.source.decoder, message.topic
    return [Reading(decoder, route.key, topic, [], None, None, None, None, Delivery(), True)]


def _count_alone(route: _Route, message: Envelope, data: Any) -> list[Reading]:
    """Of a message that gives no values, so that its number is not reported as skipped."""
    source = route.source
    try:
        count = source.count(data)
    except Refusal:
        return []
    if count is None or (key := _key_of(route, data)) is None:
        return []
    return [Reading(source.decoder, key, message.topic, [], None, None, count, None, Delivery())]


def _absorb_twin(readings: list[Reading], new: Reading) -> None:
    """If another input gave the same stream a reading of this message, make the two one."""
    for position, old in enumerate(readings):
        if (old.decoder, old.key) == (new.decoder, new.key):
            new.values = list(dict(old.values + new.values).items())
            del readings[position]
            return
