"""python -m docs.pictures draws the pictures in the docs, from simulated data."""

import asyncio
import time
from pathlib import Path

import numpy as np

from streamhmm import sample
from streamhmm.plots import plot_states, plot_trellis
from streamhmm.tools.demo import simulated, washer
from tests.support.brokers import flood
from tests.support.browsers import at_share, page_at
from tests.support.histories import feed

HERE = Path(__file__).parent


async def screenshot():
    async with simulated(web=True) as simulation:
        service = simulation.service
        for seed, plug in enumerate(["attic", "basement", "garage"], 4):
            power = sample(washer(), 400, seed=seed)[1].clip(0).round()
            moments = time.time() - 10 * np.arange(len(power))[::-1]
            feed(service, f"plugs/{plug}", zip(moments.tolist(), power.tolist(), strict=True))
        await flood(service.config.broker.url, [("plugs/garage", b'{"power": "high"}')])
        async with page_at(service.page_url, 1150, 535) as page:
            await page.wait_for_selector(".reading")
            await page.mouse.move(*await at_share(page, 0.55))
            await page.screenshot(path=HERE / "page.png")


model = washer()
path, power = sample(model, 400, seed=4)
plot_states(model, power.clip(0), [model.states[s] for s in path]).savefig(
    HERE / "states.png", dpi=85
)
plot_trellis(model, [70, 150, 180, 290, 400, 420, 600, 430, 160, 170]).savefig(
    HERE / "trellis.png", dpi=85
)
asyncio.run(screenshot())
