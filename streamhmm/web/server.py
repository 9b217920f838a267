"""The read-only page, /healthz and /metrics.

The page polls, so a slow browser holds a socket and nothing else. Searches run on one thread with
their own database connection, so they never hold up decoding for longer than the GIL does.
"""

import asyncio
import contextlib
import hmac
import ipaddress
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.mqtt.credentials import secret
from streamhmm.streams.config import Web
from streamhmm.streams.history import FEATURES
from streamhmm.streams.record import read_record
from streamhmm.web.metrics import Metrics
from streamhmm.web.watched import Watched

PAGE_SIZE = 50
MAX_CONNECTIONS = 64
_FILES = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_log = logging.getLogger("streamhmm")


def token_for(settings: Web) -> str | None:
    token, host = secret("STREAMHMM_WEB_TOKEN", settings.token_file), settings.socket_address[0]
    if (
        not token
        and host != "localhost"
        and not (_is_address(host) and ipaddress.ip_address(host).is_loopback)
    ):
        raise InputError(
            f"web.address {settings.address} is open to the network, so it needs a token:"
            " set STREAMHMM_WEB_TOKEN or web.token_file"
        )
    return token


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@contextlib.asynccontextmanager
async def serving(service: Watched, settings: Web) -> AsyncIterator[str]:
    """Gives the page's URL."""
    with ThreadPoolExecutor(1) as searcher:
        site = _Site(service, settings, searcher)
        app = web.Application(middlewares=[site.guard])
        app.add_routes([web.get(path, site.file) for path in _FILES])
        app.add_routes([web.get("/healthz", site.health), web.get("/metrics", site.metrics)])
        app.add_routes([web.get("/api/streams", site.streams), web.get("/api/stream", site.stream)])
        quiet = logging.Logger("requests", logging.CRITICAL)  # a bad request is no news
        runner = web.AppRunner(
            app, access_log=None, logger=quiet, shutdown_timeout=0.2, handler_cancellation=True
        )
        await runner.setup()
        try:
            with contextlib.closing(await _listen(runner, settings)) as server:
                host, port = server.sockets[0].getsockname()[:2]
                url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
                _log.info("The page is at %s", url)
                yield url
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, settings: Web) -> asyncio.Server:
    """Past the limit, a new connection closes the oldest, so idle ones can use nothing up."""
    handlers = runner.server
    assert handlers is not None

    def admit() -> web.RequestHandler:
        still_open = [handler for handler in handlers.connections if handler.transport]
        for handler in still_open[:-MAX_CONNECTIONS]:
            handler.transport.abort()  # type: ignore[union-attr]
        return handlers()

    try:
        loop = asyncio.get_running_loop()
        return await loop.create_server(admit, *settings.socket_address, backlog=MAX_CONNECTIONS)
    except OSError as error:
        raise InputError(f"cannot serve the page on {settings.address}: {error.strerror}") from None


class _Site:
    """The handlers, behind a check of the host and the token."""

    def __init__(self, service: Watched, settings: Web, searcher: ThreadPoolExecutor) -> None:
        self._service, self._searcher, self._token = service, searcher, token_for(settings)
        self._hosts = {
            h.lower() for h in ("localhost", settings.socket_address[0], *settings.hosts)
        }

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_ours(request):
            return web.Response(status=403, text="Unknown Host; add its name to web.hosts\n")
        if self._token and request.path not in (*_FILES, "/healthz"):
            offered = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(offered, f"Bearer {self._token}".encode()):
                return web.Response(
                    status=401, text="A token is needed\n", headers={"WWW-Authenticate": "Bearer"}
                )
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    def _is_ours(self, request: web.Request) -> bool:
        """Another site's page can reach this port only under a name that its owner controls."""
        try:
            host = request.url.host or ""
        except ValueError:
            return False
        if _is_address(host):
            return (
                bool(self._token) or ipaddress.ip_address(host).is_loopback or host in self._hosts
            )
        return host in self._hosts

    async def file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(Path(__file__).parent / "page" / _FILES[request.path])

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
        service, page = self._service, request.query.get("page", "0")
        if not (page.isascii() and page.isdigit() and len(page) < 9):
            return web.Response(status=400, text="page must be a whole number\n")
        search = (request.query.get("search", "").strip(), int(page) * PAGE_SIZE, PAGE_SIZE)
        loop = asyncio.get_running_loop()
        total, rows = await loop.run_in_executor(self._searcher, service.search, *search)
        streams = []
        for decoder, key, stored in rows:
            stream = service.fleet.resident.get((decoder, key))  # it may be newer than its row
            record = stream.record if stream else read_record(stored)
            lag = stream.decoder.pending if stream else record.pending
            states = service.fleet.plans[decoder].model.states
            colour = states.index(record.shown) if record.shown in states else None
            now = {"state": record.shown, "colour": colour, "lag": lag}
            streams.append(
                {"decoder": decoder, "stream": key, "arrived": record.arrived / 1000} | now
            )
        summary = {"online": service.online, "total": total, "pageSize": PAGE_SIZE}
        return _json(
            summary | {"streams": streams, "problems": list(reversed(service.reporter.latest))}
        )

    async def stream(self, request: web.Request) -> web.Response:
        decoder, key = (request.query.get(name, "") for name in ("decoder", "stream"))
        plan = self._service.fleet.plans.get(decoder)
        if plan is None:
            return web.Response(status=404, text="No such decoder\n")
        stream = self._service.fleet.resident.get((decoder, key))
        steps = (
            stream.history.steps(stream.decoder.provisional()) if stream and stream.history else []
        )
        features = [{"name": f.name, "symbols": f.symbols} for f in plan.scorer.features[:FEATURES]]
        return _json({"states": plan.model.states, "features": features, "steps": steps})


def _json(data: Any) -> web.Response:
    return web.Response(body=to_json(data, inf_nan_mode="null"), content_type="application/json")
