"""The durability promise at full size, and the service's memory. It prints counts, not times."""

import asyncio
import functools
import resource
import tempfile
import time

from benchmarks.service import contender, messages
from tests.support.brokers import Mosquitto, Process, draining, flood, until, watching, write_config
from tests.support.loads import Echoes, RepeatingEchoes, Symbols, Ticks
from tests.support.ordeals import ordeal
from tests.support.other_brokers import ActiveMq, Aedes, Nats, RabbitMq


def durability():
    cases = {
        "200 kills": ("kill", 200, Symbols, "5", 8000),
        "200 kills, on a grid with a classifier": ("kill", 200, Ticks, "5", 1000),
        "50 kills, MQTT 3.1.1": ("kill", 50, Symbols, "3.1.1", 8000),
        "50 restarts of the broker": ("restart", 50, Symbols, "5", 8000),
        "100 cuts within a packet": ("cut", 100, Symbols, "5", 8000),
    }
    print("\n### Durability\n")
    for number, (name, (kind, blows, sent, protocol, rate)) in enumerate(cases.items()):
        with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
            counts = asyncio.run(ordeal(broker, kind, blows, sent, protocol=protocol, rate=rate))
        print_row(name, counts, is_first=number == 0)


def brokers():
    """Needs the brokers of tests/support/other_brokers.py."""
    kinds = {
        "mosquitto": Mosquitto,
        "NATS": functools.partial(Nats, ack_wait="30s"),
        "RabbitMQ": RabbitMq,
        "aedes": Aedes,
        "ActiveMQ": ActiveMq,
    }
    for title, sent in (("never repeat", Echoes), ("repeat", RepeatingEchoes)):
        print(f"\n### 20 kills, with payloads that {title}\n")
        for number, (name, kind) in enumerate(kinds.items()):
            with tempfile.TemporaryDirectory() as folder, kind(folder) as broker:
                linger = 35 if name == "NATS" else 2
                run = ordeal(broker, "kill", 20, sent, None, broker.protocol, 400, linger)
                print_row(name, asyncio.run(run), is_first=number == 0)


def print_row(name, counts, is_first):
    if is_first:
        print(f"| | {' | '.join(counts)} |\n|---|{'--:|' * len(counts)}")
    print(f"| {name} | {' | '.join(f'{n:,}' for n in counts.values())} |", flush=True)


async def load(streams, parts, size, queued=False):
    """Prints the service's memory after each part."""
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        batch, ends, held, states = messages(size, streams), [], [], [0]

        def take(topic, _):
            states[0] += 1
            if topic == b"out/end":
                ends.append(topic)

        async with (
            draining(broker.url, "out/+", take),
            contender(folder, broker, ours=True) as service,
        ):
            if queued:
                await service.end()
            began = time.perf_counter()
            for part in range(parts):
                await flood(broker.url, [*batch, ("in/end", b'{"x0":0}')])
                if queued:
                    began = time.perf_counter()
                    await service.start()
                await until(lambda part=part: len(ends) > part, 300)
                held.append(f"{service.megabytes():.0f}")
            print(
                f"| {parts * size:,} messages{' queued' * queued}, {streams:,} streams"
                f" | {states[0] - parts:,}"
                f" | {time.perf_counter() - began:.1f} s | {', '.join(held)}"
                f" | {service.megabytes('VmHWM'):.0f} |",
                flush=True,
            )


async def limits():
    """Each stated limit is passed while the service may not have more than 700 MB of data."""
    cap = lambda: resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))  # noqa: E731
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        config = write_config(folder, broker.url, "max_streams = 20000")
        async with (
            watching(broker.url, ["out/last", "streamhmm/errors"]) as seen,
            Process(config, preexec_fn=cap) as service,
        ):
            await flood(broker.url, [("in/last", b"walk")])
            hostile = {
                "a payload of 50 MB": [("in/a", b"x" * (50 << 20))],
                "3,000 payloads of 300 KiB": [("in/a", b"x" * (300 << 10))] * 3000,
                "JSON 100,000 deep": [("in/a", b"[" * 100_000)] * 100,
                "200,000 new streams, past a limit of 20,000": [
                    (f"in/{n}", b"walk") for n in range(200_000)
                ],
                "20,000 topics of 30 kB": [
                    (f"in/{n}{'x' * 30_000}", b"walk") for n in range(20_000)
                ],
            }
            print(
                "\n| Past a limit | Time from sending to the next state | Peak MB |\n|---|--:|--:|"
            )
            for number, (name, batch) in enumerate(hostile.items(), 2):
                began = time.perf_counter()
                await flood(broker.url, [*batch, ("in/last", b"walk")])
                await seen.wait("out/last", number)
                print(
                    f"| {name} | {time.perf_counter() - began:.1f} s"
                    f" | {service.megabytes('VmHWM'):.0f} |"
                )
            print(f"\nThose made {len(seen.on('streamhmm/errors'))} error messages.")


def memory():
    print(
        "\n### Memory\n\n| Load | States out | Time | MB after each part | Peak MB |\n"
        "|---|--:|--:|--:|--:|"
    )
    asyncio.run(load(10, 1, 50_000, queued=True))
    asyncio.run(load(10, 1, 500_000, queued=True))
    asyncio.run(load(100, 5, 200_000))
    asyncio.run(load(100_000, 3, 200_000))
    asyncio.run(limits())
