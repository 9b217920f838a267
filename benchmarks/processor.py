"""The processor time that `streamhmm run` takes, by the kernel's count. It needs Linux."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from benchmarks.service import MODEL, ROUNDS, messages
from benchmarks.timing import duration, heading, report
from streamhmm import Model, fit, sample
from tests.support.brokers import Mosquitto, Process, draining, flood, until, write_config

COUNT, STREAMS = 100_000, 10
SILENT_STREAMS, SILENT_PERIOD, SILENT_SECONDS = 500, 0.1, 10


def busy_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def changed(**fields):
    return Model.build(**dict(MODEL) | fields)


def classified():
    states, x = sample(MODEL, 20_000)
    labels = [MODEL.states[state] for state in states]
    trained = fit(x, labels=labels, features=["x0"], classifier=True).model
    return changed(classifier=trained.classifier)


def with_times(batch, apart):
    """Each stream's readings are that many seconds apart, and long past."""
    stamped = (
        b'{"t":%d,%s' % (1_600_000_000 + n // STREAMS * apart, p[1:])
        for n, (_, p) in enumerate(batch)
    )
    return [(topic, payload) for (topic, _), payload in zip(batch, stamped, strict=True)]


async def costs(model, apart=0, count=COUNT):
    """The service's and the broker's seconds a message, under `publish = "changes"`."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        model.save(Path(folder, "m.json"))
        settings = {"model": "m.json", "publish": "changes"} | ({"time": "t"} if apart else {})
        batch, ends = messages(count, STREAMS), []
        async with (
            draining(broker.url, "out/#", lambda topic, _: None),
            draining(broker.url, "streamhmm/errors", lambda *_: ends.append(None)),
            Process(write_config(folder, broker.url, **settings)) as service,
        ):
            both = service.child, broker.process
            before = [busy_seconds(process) for process in both]
            batch = with_times(batch, apart) if apart else batch
            await flood(broker.url, [*batch, ("in/0", b"{")])
            await until(lambda: ends, 300)
            return [(busy_seconds(p) - b) / count for p, b in zip(both, before, strict=True)]


async def silent_tick():
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        changed(period=SILENT_PERIOD).save(Path(folder, "m.json"))
        async with Process(
            write_config(folder, broker.url, model="m.json", publish="changes")
        ) as p:
            await flood(broker.url, [(f"in/{n}", b"0") for n in range(SILENT_STREAMS)])
            await asyncio.sleep(2)
            before, began = busy_seconds(p.child), time.monotonic()
            await asyncio.sleep(SILENT_SECONDS)
            ticks = SILENT_STREAMS * (time.monotonic() - began) / SILENT_PERIOD
            return (busy_seconds(p.child) - before) / ticks


def against(model, other, apart=0):
    return [[asyncio.run(costs(each, apart))[0] for each in (model, other)] for _ in range(ROUNDS)]


def processor():
    heading("The service's processor time a message", "This", "Against")
    pairs = [asyncio.run(costs(MODEL)) for _ in range(ROUNDS)]
    report("Changes only, against mosquitto's own time", pairs, at_most=1)
    grid = changed(period=1)
    report("On a grid, against none", against(grid, MODEL), at_most=1.3)
    report("The same with times, and a tick for each", against(grid, MODEL, 1), at_most=1.3)
    report("With a classifier, against none", against(classified(), MODEL), at_most=1.3)
    live = duration(asyncio.run(silent_tick()))
    at_once = duration(asyncio.run(costs(grid, apart=1000, count=10_000))[0] / 1000)
    print(f"\nA silent tick takes {live} live, and {at_once} in a backlog (target: 5 µs).")
