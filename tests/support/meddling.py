"""A proxy that changes or drops packets, so that mosquitto behaves as some other broker does."""

import asyncio
import contextlib

from paho.mqtt.properties import VariableByteIntegers

CONNECT, CONNACK, PUBLISH = 1, 2, 3


def unchanged(header, body):
    return header, body


class Meddler:
    """Each function gives a packet to pass on, or None. It raises ConnectionError to hang up."""

    def __init__(self, port, to_broker=unchanged, to_client=unchanged):
        self._port, self._to_broker, self._to_client = port, to_broker, to_client

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _join(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            back, onward = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(
                _pass(reader, onward, self._to_broker), _pass(back, writer, self._to_client)
            )


async def _pass(source, sink, change):
    with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(sink):
        while True:
            start = await source.readexactly(2)
            while start[-1] >= 0x80:
                start += await source.readexactly(1)
            length, _ = VariableByteIntegers.decode(start[1:])
            if packet := change(start[0], await source.readexactly(length)):
                header, body = packet
                sink.write(bytes([header]) + VariableByteIntegers.encode(len(body)) + body)
