"""What the history costs the service, and how soon the page shows a month, or a million rows."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.service import MODEL, cost, rounds
from benchmarks.timing import heading, report
from streamhmm import sample
from streamhmm.streams.trail import Trail
from streamhmm.tables.request import ReadOptions
from streamhmm.tools.labelling import Labelling
from streamhmm.tools.labelling_site import serving
from tests.support.brokers import Mosquitto, running, write_config
from tests.support.browsers import page_at
from tests.support.histories import WEB, feed

MONTH, INTERVAL, NEIGHBOURS = 30 * 86_400, 5, 9
BLOCK = 120 // INTERVAL


def fill(service):
    """A month of one stream, in blocks as the service writes them, among those of others."""
    path, values = sample(MODEL, MONTH // INTERVAL, seed=0)
    times = (time.time() - MONTH + INTERVAL * np.arange(len(path))) * 1e6
    starts = times[np.maximum.accumulate(np.arange(len(path)) * (np.diff(path, prepend=-1) != 0))]
    plan, archive = service.fleet.plans["test"], service.archive
    trails = [Trail(archive.trails, plan, str(key)) for key in range(1 + NEIGHBOURS)]
    steps = zip(
        times.tolist(), starts.tolist(), path.tolist(), values.round(1).tolist(), strict=True
    )
    for number, (moment, since, state, value) in enumerate(steps, 1):
        for trail in trails:
            trail.step(moment, [value])
            trail.stay(since, moment, state, False, False)
        if number % BLOCK == 0:
            archive.write()
            archive.read(("", ""), lambda _: None).result()
    feed(service, "in/0", [(time.time(), 0)])


async def seconds_to_draw(page, act):
    took = []
    for _ in range(5):
        await page.evaluate("document.getElementById('timeline').replaceChildren()")
        began = time.perf_counter()
        async with page.expect_response("**/api/stream?*"):
            await act()
        await page.wait_for_selector(".reading")
        took.append(time.perf_counter() - began)
    return statistics.median(took)


async def month(folder):
    MODEL.save(Path(folder, "m.json"))
    with Mosquitto(folder) as broker:
        async with running(write_config(folder, broker.url, WEB, model="m.json")) as service:
            fill(service)
            address = f"{service.page_url}#decoder=test&stream=0&span={MONTH * 1000}"
            async with page_at(address, 1400) as page:
                await page.wait_for_selector(".reading")
                return await seconds_to_draw(page, page.reload)


async def million_rows(folder):
    values = np.random.default_rng(0).normal(size=(1_000_000, 3))
    np.savetxt(path := Path(folder, "f.csv"), values, "%.4f", ",", header="a,b,c", comments="")
    work = Labelling(path, ReadOptions(), None, None, Path(folder, "out.csv"))
    async with serving(work, 0) as url, page_at(url, 1400) as page:
        await page.wait_for_selector(".reading")
        return await seconds_to_draw(page, page.get_by_role("button", name="All").click)


def history():
    heading("History", "With `[web]`", "Without")
    for publish in ("all", "changes"):
        pairs = rounds(
            *(lambda t=top, p=publish: cost(True, p, 10, 200_000, top=t) for top in (WEB, ""))
        )
        report(f'Time a message, `publish = "{publish}"`', pairs, at_most=1.25)
    with tempfile.TemporaryDirectory() as folder:
        print(f"\nThe page opens on a month in {asyncio.run(month(folder)):.2f} s (target: 1 s).")
        print(f"`label` redraws a million rows in {asyncio.run(million_rows(folder)):.2f} s.")
