"""A proxy that changes or drops packets, so that mosquitto behaves as some other broker does."""

import asyncio
import contextlib

from paho.mqtt.properties import VariableByteIntegers

from tests.support.brokers import Proxy

CONNECT, CONNACK, PUBLISH = 1, 2, 3


def unchanged(header, body):
    return header, body


class Meddler(Proxy):
    """Each function gives a packet to pass on, or None. It raises ConnectionError to hang up."""

    def __init__(self, port, to_broker=unchanged, to_client=unchanged):
        super().__init__(port)
        self._to_broker, self._to_client = to_broker, to_client

    def _both_ways(self, reader, writer, back, onward):
        return _pass(reader, onward, self._to_broker), _pass(back, writer, self._to_client)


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
