"""Labelling in a browser: of a live stream, and of a file."""

import asyncio
import contextlib
import csv
import random
import re
import signal
import time
from itertools import groupby

import aiohttp
import pytest
from playwright.async_api import expect

from streamhmm.errors import InputError
from streamhmm.tables.request import ReadOptions
from streamhmm.tools.labelling import Labelling
from tests.support.brokers import COMMAND, Process, until, watching, write_config
from tests.support.browsers import drag, page_at
from tests.support.files import table
from tests.support.histories import WEB
from tests.support.models import ROOT, level_model

pytestmark = pytest.mark.long

WIDE = 1300
CASES = ROOT / "tests/tables/cases"
expect.set_options(timeout=30_000)


def runs_in(path):
    with path.open(newline="") as file:
        labels = [row["label"] for row in csv.DictReader(file)]
    return [(label, len(list(run))) for label, run in groupby(labels)]


async def name(page, first, last, state):
    await drag(page, first, last)
    await page.fill("#new-state", state)
    await page.press("#new-state", "Enter")


async def test_see_a_wrong_state_mark_it_fit_again_and_reload(broker, tmp_path, cli):
    """A machine that runs at 4 W is taken for off."""
    chance, model = random.Random(0), tmp_path / "m.toml"
    level_model().save(model)
    config = write_config(tmp_path, broker, WEB, model="m.toml", time="t")
    began = int(time.time()) - 50
    levels = [0] * 50 + [4] * 100 + [0] * 50
    readings = [
        {"t": began + n / 4, "power": chance.gauss(level, 0.3)} for n, level in enumerate(levels)
    ]
    async with watching(broker) as seen, Process(config) as service:
        await seen.send("in/a", *readings)
        assert {commit["state"] for commit in await seen.wait("out/a", 200)} == {"off"}
        url = re.search(r"http://\S+", service.log)[0]
        address = f"{url}#decoder=test&stream=a&end={(began + 50) * 1000 - 125}&span=50000"
        async with page_at(address, WIDE) as page:
            other = await page.context.new_page()
            await other.goto(address)
            for tab, first, last in ((page, 0.25, 0.6), (other, 0.5, 0.75)):
                await tab.click("#labelling")
                await name(tab, first, last, "on")
                await expect(other.locator("#timeline .label")).to_have_count(1)
            await page.reload()
            await page.click("#labelling")
            await page.check("#decoded")
            async with page.expect_download() as download:
                await page.click("#download")
            await (await download.value).save_as(labelled := tmp_path / "labelled.csv")
        assert runs_in(labelled) == [("off", 50), ("on", 100), ("off", 50)]
        await asyncio.to_thread(cli, "fit", labelled, "--labels", "label", "-o", model)
        service.child.send_signal(signal.SIGHUP)
        await until(lambda: "Reloaded" in service.log)
        await seen.send("in/a", *({"t": time.time(), "power": 4} for _ in range(5)))
        assert (await seen.wait("out/a", 201))[200]["state"] == "on"


@contextlib.asynccontextmanager
async def labelling(*arguments):
    process = await asyncio.create_subprocess_exec(
        *COMMAND, "label", *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield re.search(r"http://127\.0\.0\.1:\S+", (await process.stdout.readline()).decode())[0]
    finally:
        process.terminate()
        await process.communicate()
    assert process.returncode == 0


async def test_a_file_is_labelled_and_loses_nothing_when_the_tab_closes(tmp_path, cli):
    (file := tmp_path / "f.csv").write_text(
        table("power", [n // 50 * 10 + n % 3 for n in range(101)])
    )
    out = tmp_path / "out.csv"
    async with labelling(file, "-o", out) as url, page_at(url, WIDE) as page:
        await expect(page.locator("#legend")).to_contain_text("101 rows")
        await name(page, 0.095, 0.495, "=off")
        await name(page, 0.295, 0.895, "wrong")
        await page.click("#undo")
        await name(page, 0.1, 0.2, "unknown")
        await expect(page.locator("#saved")).to_contain_text("would be read as no label")
        await name(page, 0.495, 0.895, 'on, "full"')
        await page.close()
        expected = [("", 10), ("'=off", 40), ('on, "full"', 40), ("", 11)]
        await until(lambda: out.exists() and runs_in(out) == expected)
    assert "=off" in cli("fit", out, "--labels", "label", "-o", tmp_path / "m.toml")
    async with labelling(file, "-o", out) as url, page_at(url, WIDE) as page:
        await expect(page.locator("#timeline .label")).to_have_count(2)
        await drag(page, 0.045, 0.195)
        await page.click("#erase")
        await expect(page.locator("#saved")).to_have_text("Saved")
    assert runs_in(out)[:2] == [("", 20), ("'=off", 30)]


async def test_with_a_model_it_starts_from_the_decoded_states(tmp_path, cli):
    file, model, out = CASES / "grafana_long.csv", tmp_path / "m.toml", tmp_path / "out.csv"
    cli("fit", file, "--states", "low,high", "--period", "1min", "-o", model)
    async with labelling(file, "-o", out, "--model", model) as url, page_at(url, WIDE) as page:
        await page.check("#decoded")
        await page.locator("#stays button").first.click()
        await page.get_by_role("button", name="low").click()
        await expect(page.locator("#saved")).to_have_text("Saved")
    assert runs_in(out) == [("low", 10), ("high", 10), ("low", 20)]
    assert out.read_text().splitlines()[:2] == [
        "time,boiler,hall,label",
        "2026-03-02T07:00:00Z,1.8,20.19,low",
    ]


async def test_only_its_own_page_can_save_and_not_over_another_tabs_work(tmp_path):
    out = tmp_path / "out.csv"
    async with labelling(CASES / "toa5.dat", "-o", out) as url, aiohttp.ClientSession() as client:
        secret = {"X-Secret": (await (await client.get(f"{url}api/labels")).json())["secret"]}

        async def save(headers, tab="one"):
            body = {"stream": "", "labels": [[0, 1e14, "on"]], "decoded": False}
            body |= {"tab": tab, "revision": 0, "edit": 1}
            return (await client.post(f"{url}api/labels", json=body, headers=headers)).status

        for headers in (
            {},
            secret | {"Origin": "http://a.example"},
            secret | {"Host": "a.example"},
        ):
            assert (await save(headers), out.exists()) == (403, False)
        assert [await save(secret), await save(secret, "two")] == [200, 409]


@pytest.mark.parametrize("name", ["mosquitto_v.log", "ha_climate_mixed.csv", "phyphox.csv"])
def test_the_copy_of_any_file_decodes_as_the_file_does(tmp_path, cli, name):
    work = Labelling(CASES / name, ReadOptions(), None, None, out := tmp_path / "out.csv")
    for part in work.parts.values():
        part.stretches = [(-1e14, 1e14, "on")]
    work.save()
    cli("fit", CASES / name, "--states", 2, "-o", model := tmp_path / "m.toml")
    assert cli("decode", model, out) == cli("decode", model, CASES / name)


@pytest.mark.parametrize(
    "content", ["time,AirT\n2026-03-02T08:00:00Z,1\n", "time,RECORD,AirT,label\n"]
)
def test_no_other_file_is_overwritten(tmp_path, content):
    (out := tmp_path / "out.csv").write_text(content)
    with pytest.raises(InputError, match="is no labelled copy"):
        Labelling(CASES / "toa5.dat", ReadOptions(), None, None, out)


@pytest.mark.parametrize("last_time", ["2026-03-02T08:00:01Z", ""])
def test_labels_that_a_file_has_are_copied_as_they_are(tmp_path, last_time):
    times = ["2026-03-02T08:00:00Z"] * 2 + [last_time]
    content = table("time,power,label", times, [1, 9, 2], ["off", "on", "off"]) + "\n"
    (file := tmp_path / "f.csv").write_text(content)
    Labelling(file, ReadOptions(), None, None, tmp_path / "out.csv").save()
    assert (tmp_path / "out.csv").read_text() == content


def test_decoded_states_are_used_only_for_the_streams_that_ask(tmp_path):
    (file := tmp_path / "f.csv").write_text("stream,power\na,0\nb,10\n")
    work = Labelling(file, ReadOptions(), level_model(), None, tmp_path / "out.csv")
    work.parts["b"].from_decoded = True
    work.save()
    assert runs_in(tmp_path / "out.csv") == [("", 1), ("on", 1)]
