"""From a message to the readings that it holds, one for each input whose topic it matches."""

import functools
from collections.abc import Sequence
from typing import Any

from streamhmm.readings.inputs import Source
from streamhmm.readings.payloads import Refusal, parse
from streamhmm.streams.output import Output
from streamhmm.streams.plan import Plan, Reading

_CACHED_TOPIC = 512  # characters; a longer one is matched anew each time, to bound the cache

# The levels of a topic, the feature that it names, and its stream's key if the topic settles that.
_Route = tuple[Plan, Source, dict[str, str], str | None, str | None]


class Router:
    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self._cached = functools.lru_cache(maxsize=1 << 16)(self._match)
        self._unseen = {plan.name: set(plan.model.features) for plan in plans}
        # On a grid, features come in messages of their own, so give each a fair chance first.
        self._patience = {
            p.name: 1 if p.rules is None else 10 * len(p.model.features) for p in plans
        }

    def _match(self, topic: str) -> list[_Route]:
        routes = []
        for plan in self._plans:
            for source in plan.sources:
                if (levels := source.pattern.match(topic)) is not None:
                    try:
                        key = source.key(levels, None)
                    except Refusal:
                        key = None
                    routes.append((plan, source, levels, source.feature_of(levels), key))
        return routes

    def read(
        self, topic: str, payload: bytes, arrival: int, out: Output
    ) -> list[tuple[Plan, Reading]]:
        """What is refused is reported to `out`."""
        readings: list[tuple[Plan, Reading]] = []
        taken: list[tuple[str, Any]] = []
        data = None
        routes = self._cached(topic) if len(topic) < _CACHED_TOPIC else self._match(topic)
        for plan, source, levels, feature, key in routes:
            try:
                if feature is not None and feature not in source.paths:
                    found = []
                else:
                    data = parse(payload) if data is None else data
                    found = source.values(data, feature)
                if self._unseen[plan.name]:
                    self._note_features(plan, topic, {name for name, _ in found}, out)
                if not found:
                    out.outcomes["no_features"] += 1
                    continue
                time = source.time(data, arrival) if source.time_path else None
                count = source.count(data) if source.count_path else None
                key = key or source.key(levels, data)
                if readings and readings[-1][0] is plan and readings[-1][1].key == key:
                    # Another input of this decoder matched too. It is still one message.
                    found = list((dict(taken) | dict(found)).items())
                    readings.pop()
                taken = found
                reading = Reading(topic, key, *plan.score(found), time, count, source.count_path)
                readings.append((plan, reading))
            except Refusal as refusal:
                out.report(plan.name, topic, refusal)
        if not routes:
            out.outcomes["no_input"] += 1
        return readings

    def _note_features(self, plan: Plan, topic: str, found: set[str], out: Output) -> None:
        unseen = self._unseen[plan.name]
        unseen -= found
        self._patience[plan.name] -= 1
        if self._patience[plan.name] <= 0:
            cause = "has not been in any message so far, and counts as missing; check its name"
            for name in sorted(unseen):
                out.report(plan.name, topic, Refusal("unseen", cause, name))
            unseen.clear()
