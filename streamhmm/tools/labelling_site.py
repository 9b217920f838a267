"""The page, on a file that is being labelled. It listens on loopback alone."""

import asyncio
import contextlib
import hmac
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web

from streamhmm.errors import InputError, quote
from streamhmm.state.searches import PAGE_SIZE
from streamhmm.streams.config import Web
from streamhmm.tools.labelling import Labelling, Part
from streamhmm.web import labelled, server
from streamhmm.web.track import view


class _Save(msgspec.Struct):
    """All of one stream's labels. `revision` is the one that the page changed them from."""

    stream: str
    labels: list[labelled.Stretch]
    decoded: bool
    tab: str
    revision: int
    edit: int  # counts a tab's saves, which may arrive in any order


@contextlib.asynccontextmanager
async def serving(work: Labelling, port: int) -> AsyncIterator[str]:
    """Gives the page's URL. It ends once the last save is written."""
    with ThreadPoolExecutor(1) as writer:
        site = _Site(work, writer)
        routes = [
            web.get("/api/streams", site.streams),
            web.get("/api/stream", site.stream),
            web.get("/api/labels", site.labels),
            web.post("/api/labels", site.save),
        ]
        async with server.serve(routes, Web(address=f"127.0.0.1:{port}"), None) as url:
            yield url


class _Site:
    """The handlers."""

    def __init__(self, work: Labelling, writer: ThreadPoolExecutor) -> None:
        self._work, self._writer = work, writer
        self._secret = secrets.token_hex()  # no other site's page can read it
        self._revision = self._written = 0
        self._last_saves: dict[str, tuple[int, _Save]] = {}  # by stream, each with its revision

    async def streams(self, request: web.Request) -> web.Response:
        wanted, work = server.search_in(request), self._work
        names = [name for name in work.parts if wanted.text.casefold() in name.casefold()]
        page = wanted.page_among(len(names))
        shown = names[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]
        return server.as_json(
            {
                "file": {"name": work.name, "copy": str(work.copy), "streams": len(work.parts)},
                "decoders": {},
                "total": len(names),
                "page": page,
                "pageSize": PAGE_SIZE,
                "streams": list(map(self._summary, shown)),
                "problems": [],
            }
        )

    async def stream(self, request: web.Request) -> web.Response:
        name, window = request.query.get("stream", ""), server.Window.of(request)
        track = self._part(name).track
        first, last = int(track.times[0]), int(track.times[-1])
        start, end = window.within(first, last)
        times = {"start": start / 1000, "end": end / 1000, "latest": last / 1000}
        about = {"axis": self._work.axis, "summary": self._summary(name)}
        return server.as_json(view(track, start, end, window.width) | times | about)

    async def labels(self, request: web.Request) -> web.Response:
        part = self._part(request.query.get("stream", ""))
        labels = {"labels": part.stretches, "decoded": part.from_decoded}
        return server.as_json(labels | {"revision": self._revision, "secret": self._secret})

    async def save(self, request: web.Request) -> web.Response:
        offered = request.headers.get("X-Secret", "").encode(errors="replace")
        is_foreign = request.headers.get("Origin") not in (None, str(request.url.origin()))
        if is_foreign or not hmac.compare_digest(offered, self._secret.encode()):
            return web.Response(status=403, text="Only this page can save. Reload it.")
        try:
            save = msgspec.json.decode(await request.read(), type=_Save)
        except msgspec.DecodeError as error:
            raise InputError(f"the labels cannot be read: {error}") from None
        labelled.require_states(save.labels)
        part = self._part(save.stream)
        revision, last = self._last_saves.get(save.stream, (0, save))
        if last.tab != save.tab and save.revision < revision:
            return web.Response(
                status=409, text="Another tab has changed the labels. Reload this one."
            )
        if last.tab != save.tab or save.edit >= last.edit:
            self._revision += 1
            self._last_saves[save.stream] = self._revision, save
            part.stretches, part.from_decoded = save.labels, save.decoded
        try:
            # The write goes on even if the tab has closed.
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._write)))
        except OSError as error:
            return web.Response(status=507, text=f"{self._work.copy}: {error.strerror}")
        return web.Response(text="saved")

    def _write(self) -> None:
        revision = self._revision
        if revision != self._written:
            self._work.save()
            self._written = revision

    def _part(self, name: str) -> Part:
        if name not in self._work.parts:
            raise web.HTTPNotFound(text=f"The file has no stream {quote(name)}.")
        return self._work.parts[name]

    def _summary(self, name: str) -> dict[str, str]:
        note = f"{len(self._work.parts[name].rows):,} rows"
        return {"decoder": self._work.name, "stream": name, "note": note}
