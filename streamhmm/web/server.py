"""Serves the page's files and a site's own routes, behind a check of the host and the token."""

import asyncio
import contextlib
import hmac
import ipaddress
import logging
import math
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json

from streamhmm.errors import InputError
from streamhmm.mqtt.credentials import secret
from streamhmm.state.searches import Search
from streamhmm.streams.config import Web

MAX_CONNECTIONS = 64
_PAGE = Path(__file__).parent / "page"
_FILES = {"/": _PAGE / "index.html"} | {f"/{path.name}": path for path in _PAGE.iterdir()}
_LONGEST_ADDRESS = 1 << 18  # that of a download holds its labels
_LARGEST_BODY = 1 << 26
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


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
async def serve(
    routes: Sequence[web.RouteDef], settings: Web, token: str | None
) -> AsyncIterator[str]:
    """Gives the page's URL."""
    guard = _Guard(settings, token)
    app = web.Application(middlewares=[guard.check], client_max_size=_LARGEST_BODY)
    app.add_routes([*routes, *(web.get(path, _file) for path in _FILES)])
    quiet = logging.Logger("requests", logging.CRITICAL)  # a bad request is no news
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=quiet,
        shutdown_timeout=0.2,
        handler_cancellation=True,
        max_line_size=_LONGEST_ADDRESS,
    )
    await runner.setup()
    try:
        with contextlib.closing(await _listen(runner, settings)) as server:
            host, port = server.sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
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


class _Guard:
    """Stands before every handler."""

    def __init__(self, settings: Web, token: str | None) -> None:
        self._token = token
        self._hosts = {
            h.lower() for h in ("localhost", settings.socket_address[0], *settings.hosts)
        }

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_ours(request):
            return web.Response(status=403, text="Unknown Host; add its name to web.hosts\n")
        if self._token and request.path not in (*_FILES, "/healthz"):
            offered = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(offered, f"Bearer {self._token}".encode()):
                return web.Response(
                    status=401, text="A token is needed\n", headers={"WWW-Authenticate": "Bearer"}
                )
        try:
            response = await handler(request)
        except InputError as error:
            response = web.Response(status=400, text=f"{error}\n")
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


async def _file(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(_FILES[request.path])


def as_json(data: Any) -> web.Response:
    return web.Response(body=to_json(data, inf_nan_mode="null"), content_type="application/json")


def number_in(request: web.Request, name: str, default: float) -> float:
    try:
        number = float(request.query.get(name) or default)
    except ValueError:
        number = math.nan
    if not abs(number) < 1e15:
        raise InputError(f"{name} must be a number")
    return number


def search_in(request: web.Request) -> Search:
    text, decoder, state = (request.query.get(name, "") for name in ("search", "decoder", "state"))
    return Search(text.strip(), decoder, state, int(number_in(request, "page", 0)))


class Window(NamedTuple):
    """The time that a request asks to see, in microseconds: `span`, up to `end` or the latest."""

    end: int | None
    span: int
    width: int  # in pixels

    @classmethod
    def of(cls, request: web.Request) -> "Window":
        """Its query has milliseconds. A span of 0 is all that there is."""
        end = round(number_in(request, "end", 0) * 1000) if request.query.get("end") else None
        span = max(0, round(number_in(request, "span", 0) * 1000))
        return cls(end, span, min(4000, max(50, int(number_in(request, "width", 1000)))))

    def within(self, first: int, last: int) -> tuple[int, int]:
        end = last if self.end is None else self.end
        return end - (self.span or max(end - first, 1000)), end
