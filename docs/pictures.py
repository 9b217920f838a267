"""python -m docs.pictures draws the pictures in the docs, from simulated data."""

import asyncio
from pathlib import Path

from streamhmm import sample
from streamhmm.plots import plot_states, plot_trellis
from streamhmm.tools.demo import simulated, washer
from tests.support.brokers import flood
from tests.support.browsers import page_at

HERE = Path(__file__).parent


async def screenshot():
    async with simulated(web=True) as simulation:
        await simulation.play(120, 0.05, seed=3)
        url = simulation.service.config.broker.url
        async with page_at(simulation.service.page_url, 1150, 640) as page:
            await flood(
                url,
                [
                    ("plugs/garage", b'{"power": "high"}'),
                    *(("plugs/attic", b"%d" % watts) for watts in (280, 240, 260, 115, 130)),
                ],
            )
            await page.wait_for_selector(".provisional")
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
