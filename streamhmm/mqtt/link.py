"""One connection to a broker. No other module uses a private name of paho or aiomqtt.

aiomqtt acknowledges a message on receipt, hides its DUP flag, and reads without limit; the paho
client under it spends several system calls and objects on each packet. `Link` reaches under both to
acknowledge late, stop reading when full, and move packets in bulk. It reads PUBLISH and
writes PUBACK itself. paho does the other packets, TLS and keep-alive.
"""

import asyncio
import contextlib
import functools
import math
import socket
import struct
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import aiomqtt
from paho.mqtt import _packet
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamhmm.errors import InputError, quote
from streamhmm.readings.payloads import MAX_PAYLOAD_BYTES
from streamhmm.streams.messages import Message

WINDOW = 2000  # unacknowledged messages that we ask the broker for, and hold in the inbox
_INBOX_BYTES = 8 << 20
_CHUNK = 1 << 15
_PUBLISH, _PUBACK = int(paho.PUBLISH), int(paho.PUBACK)
_DUP, _QOS, _RETAIN = 8, 6, 1  # bits of a PUBLISH's first byte
_ANY_SIZE = 1 << 28
_REFUSED = 0x80  # reason codes from this one up are failures

# Topic, payload, id (0 at QoS 0), DUP, RETAIN, and its speed if `replay` sent it.
Packet = tuple[bytes, bytes, int, bool, bool, float | None]
_REPLAY = "streamhmm-replay"  # the user property that holds that speed
_acknowledgement = struct.Struct(">BBH").pack


class Lost(Exception):
    """The connection failed, and may work if tried again."""


class Refused(InputError):
    """The broker or its certificate said no, which trying again will not change."""


class Link(aiomqtt.Client):
    """A client with an inbox of messages that it has not yet acknowledged.

    `wake` is set whenever the inbox, the count of pongs or the connection's health changes.
    """

    def __init__(self, wake: asyncio.Event, **settings: Any) -> None:
        super().__init__(**settings)
        self.wake = wake
        self.inbox: list[Packet] = []
        self.pings = self.pongs = 0
        self.session_present, self.window, self.largest_packet = False, 100, _ANY_SIZE
        self.session_seconds: int | None = None  # if the broker grants less than was asked for
        self.answers: list[tuple[int, str | None]] = []  # to our publishes: id, and why refused
        self.on_answers: Callable[[], None] = wake.set
        self._inbox_bytes, self._paused = 0, False
        self._unread = bytearray()  # packets that wait for room in the inbox, or for their ends
        self._wanted = 0  # bytes of the first of them
        self._publish_properties: Any = None
        self._paho: Any = getattr(self, "_client")  # noqa: B009 (untyped, as its insides are)
        self._paho.disable_logger()
        self.is_5 = self._paho.protocol == paho.MQTTv5
        self._ping, self._paho._send_pingreq = self._paho._send_pingreq, self.ping
        self._pong, self._paho._handle_pingresp = self._paho._handle_pingresp, self._handle_pong

    def check(self) -> None:
        if self._disconnected.done():
            raise Lost(str(self._disconnected.exception() or "the broker closed the connection"))

    async def until(self, ready: Callable[[], object]) -> None:
        """Raises if the connection ends first."""
        while True:
            self.wake.clear()
            self.check()
            if ready():
                return
            await self.wake.wait()

    async def round_trip(self) -> None:
        self.ping()
        await self.until(lambda: self.pongs >= self.pings)

    def cut(self) -> None:
        """Close the socket with no goodbye, so that the broker sends the will."""
        self._paho._sock_close()

    def take(self, count: int) -> None:
        """Drop that many deliveries from the front of the inbox."""
        del self.inbox[:count]
        self._inbox_bytes = sum(len(delivery[0]) + len(delivery[1]) for delivery in self.inbox)
        if self._paused and not self.full and self._paho.socket():
            self._paused = False
            self._loop.add_reader(self._paho.socket().fileno(), self._read)
            self._loop.call_soon(self._read)

    def finish_inbox(self) -> None:
        """Acknowledge and drop every delivery in it."""
        self.acknowledge(packet_id for _, _, packet_id, *_ in self.inbox if packet_id)
        self.take(len(self.inbox))

    @property
    def full(self) -> bool:
        return len(self.inbox) >= WINDOW or self._inbox_bytes >= _INBOX_BYTES

    def acknowledge(self, ids: Iterable[int]) -> None:
        self._write([_acknowledgement(_PUBACK, 2, number) for number in ids])

    def send(self, messages: Iterable[tuple[int, Message]]) -> None:
        """Publish at QoS 1 under the given ids, at most `window` of them unanswered."""
        with self._in_one_write():
            for number, (topic, payload, retain) in messages:
                self._paho._send_publish(
                    number, topic.encode(), payload, 1, retain, properties=self._publish_properties
                )

    def mark_as_replay(self, speed: float) -> None:
        """Say in each message from now on that its times are a recording's. It needs MQTT 5."""
        properties: Any = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.UserProperty = (_REPLAY, repr(speed))
        packed = properties.pack()  # once, for it is slow
        self._publish_properties = SimpleNamespace(pack=lambda: packed)

    def ping(self) -> Any:
        """A broker answers in order, so the pong shows that it has read all that went before."""
        self.pings += 1
        return self._ping()

    async def listen(self, filters: list[str], live_only: bool = False) -> bool:
        """Subscribe. Returns whether all were granted QoS 1.

        With `live_only`, which needs MQTT 5, no retained copies come, and RETAIN on a message says
        that it was published as one.
        """
        options = None
        if live_only:
            never = SubscribeOptions.RETAIN_DO_NOT_SEND
            options = SubscribeOptions(1, retainAsPublished=True, retainHandling=never)
        granted = []
        for topic in filters:
            request = self.subscribe(topic, 0 if options else 1, options, timeout=math.inf)
            (code,) = await self._ask(request)
            if code >= _REFUSED:
                raise Refused(f"the broker refused a subscription to {quote(topic)}: {code}")
            granted.append(code == 1)
        return all(granted)

    async def forget(self, filters: list[str]) -> None:
        if filters:
            await self._ask(self.unsubscribe(filters, timeout=math.inf))

    async def _ask(self, request: Any) -> Any:
        task = asyncio.ensure_future(request)
        try:
            await asyncio.wait([task, self._disconnected], return_when=asyncio.FIRST_COMPLETED)
            self.check()
            return task.result()
        except aiomqtt.MqttError as error:
            raise Lost(str(error)) from None
        finally:
            task.cancel()

    @contextlib.contextmanager
    def _in_one_write(self) -> Iterator[None]:
        packets: list[bytes] = []
        self._paho._packet_queue = lambda command, packet, *_: packets.append(packet)
        try:
            yield
        finally:
            del self._paho._packet_queue
        self._write(packets)

    def _write(self, packets: list[bytes]) -> None:
        if packets and self._paho.socket():
            self._paho._out_packet.append(
                {
                    "command": paho.PUBLISH,
                    "qos": 1,
                    "pos": 0,
                    "packet": (joined := b"".join(packets)),
                }
                | {"to_process": len(joined)}
            )
            self._paho.loop_write()

    def _read(self) -> None:
        client = self._paho
        try:
            self._handle_packets()
            while client._sock and not self.full:
                if not (data := client._sock_recv(_CHUNK)):
                    raise ConnectionError
                client._last_bytes_received = paho.time_func()
                if client._ping_t:  # the pong may be behind a long backlog
                    client._ping_t = client._last_bytes_received
                self._unread += data
                self._handle_packets()
        except BlockingIOError:
            pass
        except OSError:
            client._loop_rc_handle(paho.MQTT_ERR_CONN_LOST)
        except Exception as error:  # whatever a broken peer makes paho raise ends this connection
            self.fail(error)
        if client._sock and self.full:
            self._paused = self._loop.remove_reader(client._sock.fileno()) or self._paused
        elif client._sock and hasattr(socket, "TCP_QUICKACK"):
            # A broker without TCP_NODELAY holds its next packet until we acknowledge this one.
            self._set_option(socket.TCP_QUICKACK)
        if self.inbox:
            self.wake.set()
        if self.answers:
            self.on_answers()

    def _set_option(self, option: int) -> None:
        with contextlib.suppress(OSError):
            getattr(self._paho._sock, "_socket", self._paho._sock).setsockopt(
                socket.IPPROTO_TCP, option, 1
            )

    def _handle_packets(self) -> None:
        """Those that have come whole. paho's own loop takes three reads for each."""
        if len(self._unread) < self._wanted:
            return
        unread, at, self._wanted = bytes(self._unread), 0, 0
        while at + 1 < len(unread) and len(self.inbox) < WINDOW:
            length, size = unread[at + 1], 1
            if length >= 0x80:  # the length goes on in the next bytes
                digits = unread[at + 1 : at + 5]
                if len(digits) < 4:
                    break
                length, size = VariableByteIntegers.decode(digits)  # type: ignore[no-untyped-call]
            end = at + 1 + size + length
            if end > len(unread):
                self._wanted = end - at
                break
            header, packet, at = unread[at], unread[end - length : end], end
            if header & 0xF0 == _PUBLISH:
                self._handle_publish(header, packet)
            elif header == _PUBACK:
                self._handle_answer(packet)
            else:
                self._paho._in_packet.update(
                    command=header, remaining_length=length, packet=bytearray(packet)
                )
                self._paho._loop_rc_handle(self._paho._packet_handle())
        del self._unread[:at]

    def _handle_publish(self, header: int, packet: bytes) -> None:
        """A topic's length, the topic, an id unless at QoS 0, any properties, and a payload."""
        at = 2 + (packet[0] << 8 | packet[1])
        topic, number, speed = packet[2:at], 0, None
        if header & _QOS:
            number = packet[at] << 8 | packet[at + 1]
            at += 2
        if self.is_5:
            size = 1
            if packet[at]:  # few have any
                size = sum(VariableByteIntegers.decode(packet[at : at + 4]))  # type: ignore[no-untyped-call]
                speed = _replay_speed(packet[at : at + size]) if size < 256 else None
            at += size
        payload = packet[at : at + MAX_PAYLOAD_BYTES + 1]
        self.inbox.append((topic, payload, number, header & _DUP > 0, header & _RETAIN > 0, speed))
        self._inbox_bytes += len(topic) + len(payload)

    def _handle_answer(self, packet: bytes) -> None:
        why = None
        if len(packet) > 2 and packet[2] >= _REFUSED:
            why = str(_packet.decode_puback(paho.PUBACK, packet, paho.MQTTv5).reason)
        self.answers.append((int.from_bytes(packet[:2]), why))

    def _handle_pong(self) -> Any:
        self.pongs += 1
        self.wake.set()
        return self._pong()

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        def begin() -> None:
            if client.socket():
                self._set_option(socket.TCP_NODELAY)
                self._loop.add_reader(sock.fileno(), self._read)
                self._misc_task = self._loop.create_task(self._misc_loop())

        with contextlib.suppress(RuntimeError):  # this is another thread, and the loop may be gone
            self._loop.call_soon_threadsafe(begin)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        def begin() -> None:
            if client.socket() and client._registered_write:  # it may have been written since
                self._loop.add_writer(sock.fileno(), client.loop_write)

        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(begin)

    def _on_connect(
        self, client: Any, userdata: Any, flags: Any, code: Any, more: Any = None
    ) -> None:
        self.session_present = flags.session_present
        self.window = min(WINDOW, getattr(more, "ReceiveMaximum", WINDOW if self.is_5 else 100))
        self.largest_packet = getattr(more, "MaximumPacketSize", _ANY_SIZE)
        self.session_seconds = getattr(more, "SessionExpiryInterval", None)
        super()._on_connect(client, userdata, flags, code, more)

    def _on_disconnect(
        self, client: Any, userdata: Any, flags: Any, code: Any, more: Any = None
    ) -> None:
        self.fail(None if code == 0 else aiomqtt.MqttError(f"connection lost ({code})"))

    def fail(self, error: Exception | None) -> None:
        """From now on, `check` raises."""
        if not self._connected.done():
            self._connected.set_exception(aiomqtt.MqttError("the connection closed before login"))
        elif not self._disconnected.done():
            if error:
                self._disconnected.set_exception(error)
                self._disconnected.exception()  # seen, even if nobody calls `check`
            else:
                self._disconnected.set_result(None)
        self.wake.set()


@functools.lru_cache(maxsize=16)
def _replay_speed(packed: bytes) -> float | None:
    if _REPLAY.encode() not in packed:
        return None
    properties: Any = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    try:
        properties.unpack(packed)
        speed = float(dict(properties.UserProperty)[_REPLAY])
    except Exception:  # whatever a stranger's properties make paho raise, they are no replay's
        return None
    return speed if speed >= 1e-6 else None
