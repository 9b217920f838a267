"""The durability promise under load: short in the tests, and in full as a benchmark."""

import asyncio
import json
import random
from collections import defaultdict
from pathlib import Path

from tests.support.brokers import Process, Proxy, draining, flood, until, write_config
from tests.support.loads import Symbols


class Tally:
    """States by stream and index."""

    def __init__(self):
        self.states, self.repeats, self.altered = defaultdict(dict), 0, 0

    def take(self, _, payload):
        message = json.loads(payload)
        known = self.states[message["stream"]]
        self.repeats += message["index"] in known
        self.altered += known.setdefault(message["index"], payload) != payload

    def __len__(self):
        return sum(map(len, self.states.values()))


async def ordeal(broker, kind, blows, load=Symbols, seed=None, protocol="5", rate=8000, linger=0):
    """Publishes throughout, and deals blows: "kill", "restart" or "cut". Returns counts.

    It goes on for `linger` seconds after the last state that is due, in case a doubled one follows.
    """
    chance, tally = random.Random(seed), Tally()
    devices = load(chance, rate)
    broker_is_up, done = asyncio.Lock(), asyncio.Event()

    async def feed():
        while not done.is_set():
            async with broker_is_up:
                await flood(broker.url, devices.batch())
            await asyncio.sleep(0.04)

    async def strike():
        if kind == "kill":
            await service.end(9)
            await service.start()
        elif kind == "restart":
            async with broker_is_up:
                await asyncio.to_thread(lambda: (broker.stop(), broker.start()))
        else:
            proxy.cut_next = True
            await until(lambda: not proxy.cut_next)

    def has_all():
        return all(len(tally.states[stream]) >= len(due) for stream, due in expected.items())

    devices.model.save(model := Path(broker.folder, "model.json"))
    async with Proxy(broker.port) as proxy, draining(broker.url, "out/+", tally.take):
        url = proxy.url if kind == "cut" else broker.url
        version = f'protocol = "{protocol}"' if protocol else ""
        config = write_config(broker.folder, url, broker=version, model=model, **devices.settings)
        async with Process(config) as service:
            feeding = asyncio.create_task(feed())
            sent = [0] * 3  # as each blow fell
            for _ in range(blows):
                # Blows that come faster than it can catch up would make each start slower.
                least = max(len(tally), sent[-3] if devices.must_keep_pace else 0)
                await until(lambda least=least: len(tally) > least)
                sent.append(sum(map(len, devices.inputs.values())))
                await asyncio.sleep(chance.uniform(0, 0.3 if kind == "kill" else 1))
                await strike()
            done.set()
            await feeding
            expected = await asyncio.to_thread(devices.expected)
            try:
                while not has_all():  # for as long as states keep coming
                    before = len(tally)
                    await until(lambda before=before: len(tally) > before or has_all())
            except TimeoutError:
                print(service.log)
            await asyncio.sleep(linger)
            code = await service.end()
    published = defaultdict(dict)
    for stream, states in tally.states.items():
        published[stream] = {index: json.loads(payload) for index, payload in states.items()}
    return {
        "inputs": sum(map(len, devices.inputs.values())),
        "published twice": tally.repeats,
        **devices.judge(expected, published),
        "altered": tally.altered,
        "exit code": code,
    }
