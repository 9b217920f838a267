"""Bytes that the service writes to disk, by the kernel's count. It needs Linux and a real disk."""

import asyncio
import random
import tempfile
import time
from pathlib import Path

from streamhmm import fit, sample
from tests.support.brokers import Mosquitto, Process, flood, write_config, written_bytes
from tests.support.histories import WEB
from tests.support.models import ROOT, level_model

STREAMS, INTERVAL, SECONDS = 30, 5, 600
STAY = 900  # seconds in a state, on average
DAY = 86_400


async def report(url, chance, levels, until):
    """Each stream reports once an interval, at a moment of its own."""
    moments = sorted((chance.uniform(0, INTERVAL), stream) for stream in range(STREAMS))
    while (began := time.monotonic()) < until:
        for moment, stream in moments:
            await asyncio.sleep(began + moment - time.monotonic())
            if chance.random() < INTERVAL / STAY:
                levels[stream] = 10 - levels[stream]
            await flood(url, [(f"in/{stream}", b"%.2f" % chance.gauss(levels[stream], 1))])
        await asyncio.sleep(began + INTERVAL - time.monotonic())


async def megabytes_a_day(model, protocol, top=""):
    """While the streams report, and then while they are silent; and the writes a minute then."""
    chance, levels = random.Random(0), [0] * STREAMS
    with (
        tempfile.TemporaryDirectory(dir=ROOT) as folder,
        Mosquitto(folder, "") as broker,
    ):
        model.save(Path(folder, "m.json"))
        settings = {"broker": f'protocol = "{protocol}"', "model": "m.json", "publish": "changes"}
        async with Process(write_config(folder, broker.url, top, **settings)) as service:
            await report(broker.url, chance, levels, time.monotonic() + 4 * INTERVAL)
            pid, began = service.child.pid, time.monotonic()
            before = written_bytes(pid)
            await report(broker.url, chance, levels, began + SECONDS)
            busy = (written_bytes(pid) - before) * DAY / (time.monotonic() - began)
            await asyncio.sleep(2 * INTERVAL)
            counts = [written_bytes(pid)]
            for _ in range(SECONDS // 2):
                await asyncio.sleep(1)
                counts.append(written_bytes(pid))
    silent = (counts[-1] - counts[0]) * DAY / (SECONDS // 2)
    return busy / 1e6, silent / 1e6, (len(set(counts)) - 1) * 60 / (SECONDS // 2)


async def all_cases():
    grid = {"period": INTERVAL, "gap": 3600, "transitions": [[0.99, 0.01], [0.01, 0.99]]}
    plain = level_model(**grid)
    states, powers = sample(plain, 20_000, seed=0)
    trained = fit(
        powers,
        labels=[plain.states[state] for state in states],
        features=["power"],
        classifier=True,
    )
    classified = level_model(**grid, classifier=trained.model.classifier)
    cases = {
        "Plain": (plain, "5"),
        "With history": (plain, "5", WEB),
        "With a classifier": (classified, "5"),
        "With both": (classified, "5", WEB),
        "Plain, over MQTT 3.1.1, where the broker's window is 20": (plain, "3.1.1"),
    }
    results = await asyncio.gather(*(megabytes_a_day(*case) for case in cases.values()))
    return zip(cases, results, strict=True)


def writes():
    print("\n### Writes\n\n| Case | MB a day | Silent: MB a day | Silent: writes a minute |")
    print("|---|--:|--:|--:|")
    for name, (busy, silent, count) in asyncio.run(all_cases()):
        print(f"| {name} | {busy:.0f} | {silent:.0f} | {count:.1f} |")
