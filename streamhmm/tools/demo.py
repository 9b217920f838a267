"""Simulated washing machines, decoded by the real service through a broker in this process."""

import asyncio
import contextlib
import itertools
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from streamhmm.inference.sampling import sample
from streamhmm.model.model import Model
from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.link import Link
from streamhmm.mqtt.sending import publish
from streamhmm.service.running import run
from streamhmm.service.service import Service, prepared
from streamhmm.streams.config import Config
from streamhmm.streams.messages import Message
from streamhmm.tools.embedded_broker import embedded_broker

LEVELS = (60.0, 260.0, 560.0)
MACHINES = ("attic", "basement", "garage")


def washer() -> Model:
    return Model.build(
        states=["idle", "washing", "spinning"],
        start=[0.6, 0.3, 0.1],
        transitions=[[0.965, 0.03, 0.005], [0.005, 0.97, 0.025], [0.035, 0.015, 0.95]],
        emissions=[
            {
                "kind": "gaussian",
                "features": ["power"],
                "means": [[x] for x in LEVELS],
                "variances": [[55**2], [105**2], [130**2]],
            }
        ],
    )


@dataclass
class Machine:
    """One simulated machine: its true states, its readings, and the states decoded from them."""

    truth: list[int] = field(default_factory=list)
    readings: list[float] = field(default_factory=list)
    commits: list[dict[str, Any]] = field(default_factory=list)

    def by_threshold(self) -> list[int]:
        """The rule that people write by hand: the nearest level."""
        return np.abs(np.subtract.outer(self.readings, LEVELS)).argmin(axis=1).tolist()  # type: ignore[no-any-return]


class Simulation:
    """Publishes the machines' readings, and collects their states."""

    def __init__(self, service: Service, link: Link) -> None:
        self.service, self._link = service, link
        self.machines = {name: Machine() for name in MACHINES}

    async def play(self, steps: int, pace: float, seed: int | None) -> None:
        """Publish that many readings from each machine, and wait for their states."""

        def messages() -> Iterator[tuple[float, Message]]:
            seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
            drawn = [sample(washer(), steps, next(seeds)) for _ in MACHINES]
            for step in range(steps):
                for (name, machine), (truth, power) in zip(
                    self.machines.items(), drawn, strict=True
                ):
                    machine.truth.append(int(truth[step]))
                    machine.readings.append(round(max(0.0, float(power[step])), 1))
                    yield (
                        step * pace,
                        (f"plugs/{name}", to_json({"power": machine.readings[-1]}), False),
                    )

        async with connect(self.service.config.broker) as link:
            await publish(link, messages())
            # The embedded broker may drop what a client sent just before it left.
            while any(len(m.commits) < len(m.readings) for m in self.machines.values()):
                await asyncio.sleep(0.02)

    async def collect(self) -> None:
        link = self._link
        while True:
            await link.wake.wait()
            link.wake.clear()
            link.check()
            for _, payload, *_ in link.inbox:
                commit = from_json(payload)
                self.machines[commit["stream"]].commits.append(commit)
            link.finish_inbox()


@contextlib.asynccontextmanager
async def simulated(web: bool) -> AsyncIterator[Simulation]:
    async with embedded_broker() as url:
        with tempfile.TemporaryDirectory() as folder:
            washer().save(model := Path(folder, "washer.toml"))
            decoder = {
                "name": "washer",
                "model": model,
                "input": "plugs/{room}",
                "output": "states/{room}",
                "max_delay": 1,
            }
            settings = {
                "broker": {"url": url, "protocol": "3.1.1"},
                "web": {"address": "127.0.0.1:0"} if web else None,
            }
            config = Config.model_validate({"state_dir": folder, "decoders": [decoder], **settings})
            with prepared(config) as service:
                async with connect(config.broker) as link, asyncio.TaskGroup() as tasks:
                    await link.listen(["states/+"])
                    running = tasks.create_task(run(service))
                    while not service.online:
                        await asyncio.sleep(0.02)
                    simulation = Simulation(service, link)
                    collecting = tasks.create_task(simulation.collect())
                    try:
                        yield simulation
                    finally:
                        collecting.cancel()
                        service.stop()
                        await asyncio.wait([running])
