import asyncio
import sqlite3
import threading
import time

import aiohttp
import pytest

from streamhmm.state import archive
from tests.support.brokers import Process, running, until, watching, write_config
from tests.support.histories import WEB, feed
from tests.support.models import level_model

HOUR = 3600


@pytest.fixture
def config(broker, tmp_path):
    level_model().save(tmp_path / "m.toml")
    return write_config(tmp_path, broker, WEB, model="m.toml")


async def look(service, **query):
    given = {"decoder": "test", "stream": "a"} | query
    async with aiohttp.ClientSession() as client:
        response = await client.get(f"{service.page_url}api/stream", params=given)
        return await response.json()


def hours(began, *levels):
    """A reading a minute."""
    return [(began + 60 * n, levels[n // 60]) for n in range(60 * len(levels))]


async def test_it_outlives_a_restart_and_a_new_model(config, tmp_path):
    began = int(time.time()) - 5 * HOUR
    async with running(config) as service:
        feed(service, "in/a", hours(began, 0, 10, 101_349.25), block=7)
    level_model(states=["low", "high"]).save(tmp_path / "m.toml")
    async with running(config) as service:
        feed(service, "in/a", hours(began + 4 * HOUR, 0))
        data = await look(service)
    stays = [(start / 1000 - began, data["states"][state]) for start, _, state in data["stays"]]
    assert stays == [(0, "off"), (HOUR, "on"), (4 * HOUR, "low")]
    assert (data["steps"], max(data["features"][0]["highs"])) == (240, 101_349.25)
    assert data["gaps"] == [[(began + 3 * HOUR - 60) * 1000, (began + 4 * HOUR) * 1000]]


async def test_it_outlives_a_power_cut(broker, config, tmp_path):
    """Which takes all that was written to the history's own database and not synced."""
    async with watching(broker) as seen, Process(config) as process:
        for count, power in enumerate([0, 0, 10, 10, 0], 1):
            await seen.send("in/a", power)
            await seen.wait("out/a", count)
        await process.end(9)
    for path in tmp_path.glob("service.state/history.db*"):
        path.unlink()
    for _ in range(2):  # and it is not recovered twice
        async with running(config) as service:
            data = await look(service)
        assert (data["steps"], [state for *_, state in data["stays"]]) == (5, [0, 1, 0])


async def test_steps_that_are_in_blocks_leave_the_state_database(config):
    async with running(config) as service:
        feed(service, "in/a", hours(time.time() - HOUR, 0))
        assert service.store.recent.rows()
        service.archive.write()
        await look(service)
        service.save(has_progressed=False)
        assert not service.store.recent.rows()


async def test_a_history_that_was_deleted_stays_so(config):
    async with running(config) as service:
        feed(service, "in/a", hours(time.time() - HOUR, 0))
    service.archive.path.unlink()
    async with running(config) as service:
        assert not (await look(service)).get("steps")


async def test_a_write_that_fails_is_made_good_by_the_next(config, monkeypatch, caplog):
    def full(*_):
        error = sqlite3.OperationalError("the disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    async with running(config) as service:
        with monkeypatch.context() as patch:
            patch.setattr(archive, "_store_blocks", full)
            feed(service, "in/a", hours(time.time() - 2 * HOUR, 0), block=60)
        assert "the disk is full" in caplog.text
        feed(service, "in/a", hours(time.time() - HOUR, 10), block=60)
        assert (await look(service))["steps"] == 120


async def test_a_stay_that_reaches_past_the_window_has_its_whole_length(config):
    began = int(time.time()) - 6 * HOUR
    async with running(config) as service:
        feed(service, "in/a", hours(began, 0, 10, 10, 10, 0), block=7)
        data = await look(service, end=(began + 2 * HOUR) * 1000, span=60_000)
    assert data["listed"] == [[(began + HOUR) * 1000, (began + 4 * HOUR) * 1000, 1]]


async def test_a_wide_window_keeps_each_peak_and_stays_small(config):
    rows = [(time.time() - 20_000 + n, 10 * (n % 2) + 500 * (n == 777)) for n in range(10_000)]
    async with running(config) as service:
        feed(service, "in/a", rows, block=1000)
        data = await look(service, width=100)
    assert max(data["features"][0]["highs"]) == 510
    assert max(len(data["features"][0]["times"]), len(data["stays"]), len(data["listed"])) <= 200
    assert data["stayCount"] > 5000


async def test_the_old_goes_by_age(config, monkeypatch):
    async with running(config) as service:
        feed(service, "in/a", hours(time.time() - 3 * HOUR, 0), block=10)
        monkeypatch.setattr(archive.time, "time", lambda now=time.time: now() + 31 * 86_400)
        feed(service, "in/a", hours(time.time() - 31 * 86_400 - HOUR, 10), block=10)
        assert (await look(service))["steps"] == 60


async def test_the_old_goes_by_size(config, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 60_000)
    rows = [(time.time() - 20_000 + n, n**0.5 % 1) for n in range(20_000)]
    async with running(config) as service:
        feed(service, "in/a", rows, block=50)
        assert 1000 < (await look(service))["steps"] < 10_000
    assert service.archive.path.stat().st_size < 80_000


@pytest.mark.parametrize("at", [0, 1024, 5000])
async def test_damage_stops_neither_decoding_nor_the_page(broker, config, at):
    async with running(config) as service:
        feed(service, "in/a", hours(time.time() - 3 * HOUR, 0, 0), block=2)
    with service.archive.path.open("r+b") as file:
        file.seek(at)
        file.write(b"\xaa" * 6000)
    async with watching(broker) as seen, running(config) as service:
        await look(service)
        await seen.send("in/a", 10)
        await seen.wait("out/a")
        service.archive.write()
        assert (await look(service))["stays"][-1][2] == 1


async def test_a_reader_that_takes_for_ever_holds_up_no_state(broker, config, caplog):
    is_done = threading.Event()
    async with watching(broker) as seen, running(config) as service:
        reading = service.archive.read(("test", "a"), lambda _: is_done.wait())
        try:
            for count in range(1, 12):
                await seen.send("in/a", 10)
                await seen.wait("out/a", count)
                service.archive.write()
            await until(lambda: "too slow" in caplog.text)
        finally:
            is_done.set()
        assert await asyncio.wrap_future(reading)
