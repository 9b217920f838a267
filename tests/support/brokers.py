"""Real brokers on loopback, a real service process, and clients to watch and feed them."""

import asyncio
import contextlib
import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import aiomqtt

from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.sending import publish
from streamhmm.service.running import run
from streamhmm.service.service import prepared
from streamhmm.streams.config import Broker, Config
from streamhmm.tools.embedded_broker import free_port
from tests.support.models import ROOT

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
COMMAND = [sys.executable, "-m", "streamhmm"]
ROOMY = "max_queued_messages 2000000\nmax_inflight_messages 2000\n"


async def until(condition, timeout=60):
    """Wait for a condition, and give its value."""
    async with asyncio.timeout(timeout):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


def written_bytes(process, kind="write_bytes"):
    """By the kernel's count: `write_bytes` go to a disk, and `wchar` anywhere."""
    return int(Path(f"/proc/{process}/io").read_text().split(f"{kind}:")[1].split()[0])


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    protocol = "5"

    def __init__(self, folder, settings=ROOMY, anonymous=True):
        self.port, self.folder = free_port(), Path(folder)
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nallow_anonymous {str(anonymous).lower()}\n"
            f"persistence true\npersistence_location {folder}/\nlog_type error\n"
            f"listener {self.port} 127.0.0.1\n{settings}"
        )

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "mosquitto.conf"])
        while not listening(self.port):
            assert self.process.poll() is None, "mosquitto did not start"
            time.sleep(0.005)
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    __enter__, __exit__ = start, stop


def write_config(folder, url, top="", broker="", **decoder):
    """A config with one decoder, by default the weather model on in/{id} and out/{id}."""
    settings = {
        "name": "test",
        "model": ROOT / "config/weather.toml",
        "input": "in/{id}",
        "output": "out/{id}",
    }
    lines = [
        f"{key} = {json.dumps(value, default=str, separators=(', ', ' = '))}"
        for key, value in (settings | decoder).items()
    ]
    path = Path(folder) / "service.toml"
    path.write_text(f'{top}\n[broker]\nurl = "{url}"\n{broker}\n[[decoders]]\n' + "\n".join(lines))
    return path


@contextlib.asynccontextmanager
async def running(config):
    """The service in this process, once it has subscribed."""
    with prepared(Config.load(config)) as service:
        task = asyncio.create_task(run(service))
        try:
            await until(lambda: service.online or task.done())
            if task.done():
                task.result()
            yield service
        finally:
            service.stop()
            await task


class Process:
    """`streamhmm run` in a process of its own."""

    def __init__(self, config, command=COMMAND, **options):
        self._arguments, self._options = [*command, "run", config], options
        self._log = Path(config).with_suffix(".log")
        self.child = None

    async def start(self):
        with self._log.open("w") as log:
            self.child = subprocess.Popen(self._arguments, stderr=log, **self._options)
        await until(lambda: "Decoding" in self.log or self.child.poll() is not None)
        return self

    @property
    def log(self):
        return self._log.read_text()

    def megabytes(self, kind="VmRSS"):
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{kind}:")[1].split()[0]) / 1024

    async def end(self, signal=15):
        self.child.send_signal(signal)
        return await asyncio.to_thread(self.child.wait)

    __aenter__ = start

    async def __aexit__(self, *_):
        await self.end(9)


class Seen:
    """What a plain aiomqtt client has received."""

    def __init__(self, client):
        self.client, self.messages = client, []

    def on(self, topic):
        return [payload for where, payload in self.messages if where == topic]

    async def wait(self, topic, count=1):
        await until(lambda: len(self.on(topic)) >= count)
        return self.on(topic)

    async def send(self, topic, *payloads, qos=1, retain=False):
        for payload in payloads:
            text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
            await self.client.publish(topic, text, qos, retain)


@contextlib.asynccontextmanager
async def watching(url, topics=("out/#", "streamhmm/#"), **login):
    async def collect():
        with contextlib.suppress(aiomqtt.MqttError):
            async for message in client.messages:
                text = message.payload.decode()
                seen.messages.append(
                    (message.topic.value, json.loads(text) if text[:1] == "{" else text)
                )

    quick = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client(
        "127.0.0.1", int(url.rpartition(":")[2]), socket_options=quick, **login
    ) as client:
        seen, task = Seen(client), asyncio.create_task(collect())
        for topic in topics:
            await client.subscribe(topic, 1)
        try:
            yield seen
        finally:
            task.cancel()


async def flood(url, messages):
    """Publish (topic, payload) pairs as fast as the broker takes them."""
    async with connect(Broker(url=url)) as link:
        await publish(link, ((0, (topic, payload, False)) for topic, payload in messages))


@contextlib.asynccontextmanager
async def draining(url, topic, take):
    """Give each message to `take`, quickly, in a session that outlives restarts of the broker."""
    from streamhmm.mqtt.reconnecting import keep_connected

    broker, ready, name = Broker(url=url), asyncio.Event(), f"watcher{os.urandom(4).hex()}"

    async def listen():
        async with connect(broker, name, persistent=True) as link:
            if not link.session_present:
                await link.listen([topic])
            ready.set()
            while True:
                await link.wake.wait()
                link.wake.clear()
                for where, payload, *_ in link.inbox:
                    take(where, payload)
                link.finish_inbox()
                link.check()

    task = asyncio.create_task(keep_connected(listen, broker, lambda: True))
    try:
        await ready.wait()
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


class Proxy:
    """Passes connections on to a port, and can cut them part way through a packet."""

    def __init__(self, port):
        self._port, self.cut_next, self.cuts, self.frozen = port, False, 0, False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = f"mqtt://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _join(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            back, onward = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(*self._both_ways(reader, writer, back, onward))

    def _both_ways(self, reader, writer, back, onward):
        return self._pass(reader, onward, writer), self._pass(back, writer, onward)

    async def _pass(self, source, sink, other):
        with contextlib.suppress(OSError), contextlib.closing(sink), contextlib.closing(other):
            while data := await source.read(1 << 16):
                await until(lambda: not self.frozen)
                if self.cut_next and len(data) > 2:
                    self.cut_next, self.cuts = False, self.cuts + 1
                    sink.write(data[: len(data) // 2 | 1])
                    return
                sink.write(data)
                await sink.drain()
