"""The service's read-only site: the page's data, /healthz and /metrics.

The page polls, so a slow browser holds a socket and nothing else. Searches and the history have a
thread each, so they never hold up decoding for longer than the GIL does.
"""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

import msgspec
import numpy as np
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streamhmm.errors import InputError, listing, quote
from streamhmm.readings.times import SECOND
from streamhmm.state.archive import Reader
from streamhmm.state.searches import PAGE_SIZE
from streamhmm.streams.config import Web
from streamhmm.streams.record import Record, read_record
from streamhmm.web import server
from streamhmm.web.archived import track_of
from streamhmm.web.metrics import Metrics
from streamhmm.web.track import Track, view
from streamhmm.web.watched import Watched

_log = logging.getLogger("streamhmm")
_Result = TypeVar("_Result")
_SHORTEST, _LONGEST_AT_FIRST = 60 * SECOND, 86_400 * SECOND  # of a view that names no span


@contextlib.asynccontextmanager
async def serving(service: Watched, settings: Web) -> AsyncIterator[str]:
    """Gives the page's URL."""
    with ThreadPoolExecutor(1) as searcher:
        site = _Site(service, searcher)
        routes = [
            web.get("/healthz", site.health),
            web.get("/metrics", site.metrics),
            web.get("/api/streams", site.streams),
            web.get("/api/stream", site.stream),
            web.get("/api/labelled.csv", site.labelled),
        ]
        async with server.serve(routes, settings, server.token_for(settings)) as url:
            _log.info("The page is at %s", url)
            yield url


class _Site:
    """The handlers."""

    def __init__(self, service: Watched, searcher: ThreadPoolExecutor) -> None:
        self._service, self._searcher = service, searcher

    async def health(self, request: web.Request) -> web.Response:
        if not self._service.online:
            return web.Response(status=503, text="no broker\n")
        if self._service.is_stalled:
            return web.Response(status=503, text="the broker does not answer publishes\n")
        return web.Response(text="ok\n")

    async def metrics(self, request: web.Request) -> web.Response:
        body = generate_latest(Metrics(self._service))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def streams(self, request: web.Request) -> web.Response:
        service, loop = self._service, asyncio.get_running_loop()
        found = await loop.run_in_executor(
            self._searcher, service.search, server.search_in(request)
        )
        plans = service.fleet.plans
        trouble = "the broker does not answer publishes" if service.is_stalled else None
        return server.as_json(
            {
                "trouble": trouble if service.online else "no broker",
                "now": service.listening.time / 1000,
                "decoders": {name: plan.model.states for name, plan in plans.items()},
                "total": found.total,
                "page": found.page,
                "pageSize": PAGE_SIZE,
                "streams": [
                    self._summary(d, k, read_record(r)) for d, k, r in found.rows if d in plans
                ],
                "problems": [*reversed(service.reporter.groups.values()), *self._mismatched()],
            }
        )

    async def stream(self, request: web.Request) -> web.Response:
        window, now = server.Window.of(request), self._service.listening.time
        summary = self._summary(*self._stream_in(request))

        def look(reader: Reader, make_track: Callable[[int, int], Track]) -> dict[str, Any]:
            first, last = reader.extent() or (now, now)
            latest = max(now, last) if now - last < _LONGEST_AT_FIRST else last
            span = window.span or min(max(latest - first, _SHORTEST), _LONGEST_AT_FIRST)
            start, end = window._replace(span=span).within(first, latest)
            times = {"start": start / 1000, "end": end / 1000, "latest": latest / 1000}
            return view(make_track(start, end), start, end, window.width) | times

        return server.as_json(
            await self._read(request, look) | {"axis": "dates", "summary": summary}
        )

    async def labelled(self, request: web.Request) -> web.Response:
        """The steps of a window, under the labels that the address carries."""
        window = server.Window.of(request)
        text, from_decoded = request.query.get("labels", "[]"), "decoded" in request.query

        def write(reader: Reader, make_track: Callable[[int, int], Track]) -> bytes:
            from streamhmm.tables.states import csv_line, spelled_times  # Arrow is slow to import
            from streamhmm.web import labelled

            try:
                stretches = msgspec.json.decode(text, type=list[labelled.Stretch])
            except msgspec.DecodeError as error:
                raise InputError(f"the labels cannot be read: {error}") from None
            labelled.require_states(stretches)
            start, end = window.within(*reader.extent() or (0, 0))
            track = make_track(start, end)
            part = slice(*np.searchsorted(track.times, [start, end + 1]))
            track = replace(track, times=track.times[part], values=track.values[part])
            names = [
                "time",
                *(f.name for f in track.features),
                labelled.label_column(track.features),
            ]
            times = spelled_times(track.times, elapsed=False)
            values = labelled.value_cells(track.features, track.values)
            labels = labelled.labels_for(track, stretches, from_decoded)
            return csv_line(names).encode() + labelled.as_lines([times, *values, labels])

        return web.Response(body=await self._read(request, write), content_type="text/csv")

    async def _read(
        self, request: web.Request, use: Callable[[Reader, Callable[[int, int], Track]], _Result]
    ) -> _Result:
        """Runs `use` in the history's thread."""
        service = self._service
        decoder, key, _ = self._stream_in(request)
        plan, stream = service.fleet.plans[decoder], service.fleet.resident.get((decoder, key))
        provisional = stream.provisional() if stream else []

        def track(reader: Reader, start: int, end: int) -> Track:
            return track_of(reader.between(start, end), plan, provisional)

        assert service.archive is not None
        read = service.archive.read((decoder, key), lambda r: use(r, functools.partial(track, r)))
        return await asyncio.wrap_future(read)

    def _stream_in(self, request: web.Request) -> tuple[str, str, Record]:
        decoder, key = (request.query.get(name, "") for name in ("decoder", "stream"))
        if decoder not in self._service.fleet.plans:
            raise web.HTTPNotFound(text=f"There is no decoder {quote(decoder)}.")
        if (stored := self._service.fetch((decoder, key))) is None:
            raise web.HTTPNotFound(text=f"The decoder {quote(decoder)} has no stream {quote(key)}.")
        return decoder, key, read_record(stored)

    def _summary(self, decoder: str, key: str, stored: Record) -> dict[str, Any]:
        stream = self._service.fleet.resident.get((decoder, key))  # it may be newer than its row
        record = stream.record if stream else stored
        expected_end = stream.expected_end() if stream else None
        note = "no value yet" if record.is_blind else "settling" if record.shown else "no signal"
        return {
            "decoder": decoder,
            "stream": key,
            "state": record.settled,
            "note": None if record.settled else note,
            "provisional": None if record.is_blind else record.shown,
            "since": record.since / 1000 if record.settled else None,
            "expectedEnd": expected_end and expected_end / 1000,
            "arrived": record.arrived / 1000 or None,
        }

    def _mismatched(self) -> list[dict[str, Any]]:
        """Devices that have sent messages, and never one with a feature."""
        fleet, problems = self._service.fleet, []
        for (decoder, key, topic), count in reversed(fleet.out.featureless.items()):
            plan = fleet.plans.get(decoder)
            if plan and not (key and self._service.fetch((decoder, key))):
                paths = listing({path: None for s in plan.sources for path in s.paths.values()}, 5)
                cause = (
                    f"its messages have none of the fields {paths}; check `fields`, or `exclude` it"
                )
                where = {"decoder": decoder, "stream": key, "topic": topic}
                problems.append(where | {"cause": cause, "count": count})
        return problems
