"""`streamhmm run` through a real mosquitto. Publisher and subscriber share the cores with it."""

import asyncio
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import heading, report
from streamhmm import Model, sample
from streamhmm.mqtt.connection import connect
from streamhmm.streams.config import Broker
from tests.support.brokers import Mosquitto, Process, draining, flood, until, write_config
from tests.support.models import ROOT

ROUNDS = 3
LEVELS = [0, 100, 200, 300]
MODEL = Model(
    states=["a", "b", "c", "d"],
    start=[0.25] * 4,
    transitions=np.full((4, 4), 0.05 / 3) + np.eye(4) * (0.95 - 0.05 / 3),  # 1 in 20 is a change
    emissions=[
        {
            "kind": "gaussian",
            "features": ["x0"],
            "means": [[x] for x in LEVELS],
            "variances": [[100]] * 4,
        }
    ],
)


def messages(count, streams):
    x = sample(MODEL, count)[1].round(1).reshape(streams, -1).T.tolist()
    return [(f"in/{n}", b'{"x0":%r}' % value) for row in x for n, value in enumerate(row)]


def contender(folder, broker, ours, publish="all", sockets="nodelay", top=""):
    MODEL.save(model := Path(folder, "model.json"))
    config = write_config(folder, broker.url, top, model=model, publish=publish)
    peer = [
        sys.executable,
        ROOT / "benchmarks/peer_service.py",
        model,
        str(broker.port),
        publish,
        sockets,
    ]
    return Process(config) if ours else Process(config, peer)


async def cost(ours, publish, streams, count, queued=False, top=""):
    """Seconds a message, from the first input to the last output, with every stream known."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        batch, ends = messages(count + streams, streams), []
        async with (
            draining(broker.url, "out/+", lambda topic, _: topic[4] == 101 and ends.append(topic)),
            contender(folder, broker, ours, publish, top=top) as process,
        ):
            await flood(broker.url, [*batch[:streams], ("in/end0", b'{"x0":0}')])
            await until(lambda: ends)
            began = time.perf_counter()
            if queued:
                process.child.send_signal(signal.SIGSTOP)
            await flood(broker.url, [*batch[streams:], ("in/end1", b'{"x0":0}')])
            if queued:
                began = time.perf_counter()
                process.child.send_signal(signal.SIGCONT)
            await until(lambda: len(ends) == 2, 300)
            return (time.perf_counter() - began) / count


async def delay(ours):
    """The median time from a reading to its state, one at a time, on a broker with no settings."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder, "") as broker:
        answered, delays = asyncio.Event(), []
        async with (
            draining(broker.url, "out/+", lambda *_: answered.set()),
            contender(folder, broker, ours, sockets="default"),
            connect(Broker(url=broker.url)) as link,
        ):
            for number, level in enumerate(np.repeat(LEVELS, 20), 1):
                answered.clear()
                began = time.perf_counter()
                link.send([(number, ("in/0", b'{"x0":%d}' % level, False))])
                await answered.wait()
                delays.append(time.perf_counter() - began)
        return statistics.median(delays)


def rounds(ours, theirs):
    return [(asyncio.run(ours()), asyncio.run(theirs())) for _ in range(ROUNDS)]


def service():
    heading("The service at QoS 1, time a message", "`run`, durable", "A plain aiomqtt script")
    for publish, target in (("all", 3), ("changes", None)):
        pairs = rounds(
            lambda p=publish: cost(True, p, 10, 200_000),
            lambda p=publish: cost(False, p, 10, 30_000),
        )
        report(f'`publish = "{publish}"`', pairs, at_least=target)
    pairs = rounds(
        lambda: cost(True, "changes", 10, 200_000, True),
        lambda: cost(False, "changes", 10, 30_000, True),
    )
    report("The same from a backlog, with the publisher idle", pairs)
    report(
        "Reading to state, median", rounds(lambda: delay(True), lambda: delay(False)), at_least=10
    )
    heading("Many streams, time a message", "10,000 streams", "10 streams")
    for publish in ("all", "changes"):
        pairs = rounds(*(lambda n=n, p=publish: cost(True, p, n, 300_000) for n in (10_000, 10)))
        report(f'`publish = "{publish}"`', pairs, at_most=1.5)
