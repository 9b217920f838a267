"""The durability promise under load: short in the tests, and in full as a benchmark."""

import asyncio
import json
import random
from collections import defaultdict

from streamhmm import Decoder, Model
from tests.support.brokers import Mosquitto, Process, Proxy, draining, flood, until, write_config
from tests.support.models import ROOT

SYMBOLS = ["walk", "shop", "clean"]


class Tally:
    """States by stream and index. The path shifts if one input is lost or doubled."""

    def __init__(self):
        self.states, self.repeats, self.altered = defaultdict(dict), 0, 0

    def take(self, _, payload):
        message = json.loads(payload)
        known = self.states[message["stream"]]
        self.repeats += message["index"] in known
        self.altered += known.setdefault(message["index"], payload) != payload

    def __len__(self):
        return sum(map(len, self.states.values()))


def uninterrupted(inputs):
    """(state, reason, lag) for each step of each stream."""
    model, expected = Model.load(ROOT / "config/weather.toml"), {}
    for stream, symbols in inputs.items():
        decoder = Decoder(model)
        expected[stream] = [
            (c.state, c.reason, t - c.index) for t, s in enumerate(symbols) for c in decoder.push(s)
        ]
    return expected


async def ordeal(folder, kind, blows, seed=None, protocol="5", rate=8000, **broker_settings):
    """Publishes throughout, and deals blows: "kill", "restart" or "cut". Returns counts."""
    chance, inputs, tally = random.Random(seed), defaultdict(list), Tally()
    broker_is_up, done = asyncio.Lock(), asyncio.Event()

    async def feed():
        while not done.is_set():
            batch = [(str(chance.randrange(20)), chance.choice(SYMBOLS)) for _ in range(rate // 20)]
            for stream, symbol in batch:
                inputs[stream].append(symbol)
            async with broker_is_up:
                await flood(
                    broker.url, ((f"in/{stream}", symbol.encode()) for stream, symbol in batch)
                )
            await asyncio.sleep(0.04)

    with Mosquitto(folder, **broker_settings) as broker:
        async with Proxy(broker.port) as proxy, draining(broker.url, "out/+", tally.take):
            url = proxy.url if kind == "cut" else broker.url
            async with Process(
                write_config(folder, url, broker=f'protocol = "{protocol}"')
            ) as service:
                feeding = asyncio.create_task(feed())
                for _ in range(blows):
                    before = len(tally)
                    await until(lambda before=before: len(tally) > before)
                    await asyncio.sleep(chance.uniform(0, 0.3 if kind == "kill" else 1))
                    if kind == "kill":
                        await service.end(9)
                        await service.start()
                    elif kind == "restart":
                        async with broker_is_up:
                            await asyncio.to_thread(lambda: (broker.stop(), broker.start()))
                    else:
                        proxy.cut_next = True
                        await until(lambda: not proxy.cut_next)
                done.set()
                await feeding
                expected = uninterrupted(inputs)
                wanted = sum(map(len, expected.values()))
                try:
                    await until(lambda: len(tally) >= wanted, 60)
                except TimeoutError:
                    print(service.log)
                code = await service.end()
    got = {(s, i): json.loads(p) for s, states in tally.states.items() for i, p in states.items()}
    due = {(s, i): commit for s, commits in expected.items() for i, commit in enumerate(commits)}
    return {
        "inputs": sum(map(len, inputs.values())),
        "published twice": tally.repeats,
        "lost": len(due.keys() - got.keys()),
        "extra": len(got.keys() - due.keys()),
        "wrong": sum(
            (m["state"], m["reason"], m["lag"]) != due[at] for at, m in got.items() if at in due
        ),
        "altered": tally.altered,
        "exit code": code,
    }
