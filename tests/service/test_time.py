"""Outages and bad clocks, through a real broker. Sleeps here are the device's own pace."""

import asyncio
import json
import signal
import time
from itertools import groupby

import pytest

from streamhmm.service import service as services
from streamhmm.service.outbox import MAX_OUTBOX
from tests.support.brokers import Process, draining, running, until, watching, write_config
from tests.support.fleets import NOW, seconds_of
from tests.support.models import level_model

pytestmark = pytest.mark.long

PERIOD = 0.1


def configured(folder, url, gap=60, protocol="5", **settings):
    level_model(transitions=[[0.5, 0.5]] * 2, period=PERIOD, gap=gap).save(folder / "m.toml")
    broker = f'protocol = "{protocol}"'
    return write_config(folder, url, broker=broker, model="m.toml", **settings)


async def report(seen, power, count, error=None):
    for _ in range(count):
        stamp = {} if error is None else {"t": time.time() + error}
        await seen.send("in/a", {"power": power} | stamp)
        await asyncio.sleep(PERIOD)


def stays(seen):
    commits = {commit["index"]: commit for commit in seen.on("out/a")}.values()
    return [list(run) for _, run in groupby(commits, key=lambda commit: commit["state"])]


@pytest.mark.parametrize("outage", ["kill", "suspension"])
async def test_a_backlog_with_no_times_is_spread_over_the_outage(mosquitto, tmp_path, outage):
    broker = mosquitto("")  # whose window of 20 is less than the backlog
    async with watching(broker.url) as seen, Process(configured(tmp_path, broker.url)) as service:
        await report(seen, 0, 5)
        await seen.wait("out/a", 3)
        began = time.time()
        service.child.send_signal(signal.SIGKILL if outage == "kill" else signal.SIGSTOP)
        await report(seen, 10, 30)
        await report(seen, 0, 15)
        if outage == "kill":
            await service.start()
        service.child.send_signal(signal.SIGCONT)
        lasted = time.time() - began
        await until(lambda: len(stays(seen)) == 3 and "estimated" not in seen.on("out/a")[-1])
    heating = stays(seen)[1]
    assert len(heating) * PERIOD == pytest.approx(lasted * 2 / 3, abs=0.6)
    assert all(commit["estimated"] for commit in heating)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
async def test_a_retained_value_that_changed_in_a_restart_is_taken(mosquitto, tmp_path, protocol):
    broker = mosquitto()
    config = configured(tmp_path, broker.url, protocol=protocol)
    async with watching(broker.url) as seen:
        await seen.send("in/a", 0, qos=0, retain=True)
        async with running(config):
            await seen.send("in/a", 10, qos=0, retain=True)
            await seen.wait("out/a")
        await seen.send("in/a", 0, qos=0, retain=True)
        async with running(config):
            await until(lambda: len(stays(seen)) == 2)
    assert [stay[0]["state"] for stay in stays(seen)] == ["on", "off"]


async def test_a_stale_retained_value_overwrites_nothing(mosquitto, tmp_path):
    broker = mosquitto()
    async with watching(broker.url) as seen:
        await seen.send("in/a", 0, retain=True)
        async with running(config := configured(tmp_path, broker.url)):
            await seen.send("in/a", 10)
            await seen.wait("out/a")
        async with running(config) as service:
            await until(lambda: service.out.outcomes["retained"])
            await seen.wait("out/a", len(seen.on("out/a")) + 10)
    assert {commit["state"] for commit in seen.on("out/a")} == {"on"}


@pytest.mark.parametrize("error", [-900, 3600, -NOW])
async def test_a_clock_that_jumps_is_reported_once(mosquitto, tmp_path, error):
    broker = mosquitto()
    config = configured(tmp_path, broker.url, time="t", allowance=0.3)
    async with watching(broker.url) as seen, running(config):
        await report(seen, 0, 5, 0)
        began = time.time()
        await report(seen, 10, 20, error)
        lasted = time.time() - began
        await report(seen, 0, 5, error)
        await until(lambda: len(stays(seen)) == 3)
    assert len(stays(seen)[1]) * PERIOD == pytest.approx(lasted, abs=0.4)
    assert all(abs(NOW + seconds_of(commit) - began) < 60 for commit in seen.on("out/a"))
    assert all(commit["estimated"] for commit in stays(seen)[1])
    assert [problem["field"] for problem in seen.on("streamhmm/errors")] == ["t"]


async def test_readings_in_batches_keep_their_phases(mosquitto, tmp_path):
    broker = mosquitto()
    config = configured(tmp_path, broker.url, time="t", allowance=0.2)
    async with watching(broker.url) as seen, running(config):
        began = round(time.time(), 1) + PERIOD / 2
        for batch in range(4):
            await asyncio.sleep(began + 13 * PERIOD * (batch + 1) - time.time())
            for n in range(13):
                power = 10 if batch >= 2 and 2 <= n < 9 else 0
                await seen.send("in/a", {"t": began + (13 * batch + n) * PERIOD, "power": power})
        await until(lambda: len(stays(seen)) == 5)
    assert [len(stay) for stay in stays(seen)[1::2]] == [7, 7]


async def test_a_long_outage_invents_nothing(mosquitto, tmp_path, monkeypatch):
    broker, clocks = mosquitto(), services.host_clocks
    async with watching(broker.url) as seen:
        async with running(config := configured(tmp_path, broker.url, gap=3600)):
            await seen.send("in/a", 10)
            await seen.wait("out/a")
        monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 7200 * 10**9)
        assert clocks()[0] > (time.time() + 7000) * 10**6
        async with running(config):
            await until(lambda: seen.on("out/a/current")[-1]["state"] is None)
    assert len(seen.on("out/a")) < 50


async def test_one_message_does_not_overfill_the_outbox(mosquitto, tmp_path):
    broker, indexes, depths = mosquitto(), set(), []
    config = configured(tmp_path, broker.url, gap=10_000, time="t")
    async with (
        watching(broker.url, []) as seen,
        draining(broker.url, "out/a", lambda _, payload: indexes.add(json.loads(payload)["index"])),
        running(config) as service,
    ):
        await seen.send("in/a", {"t": NOW, "power": 0}, {"t": NOW + 3000, "power": 0})
        await until(lambda: depths.append(service.outbox_depth) or len(indexes) > 29_000)
    assert 0 < max(depths) <= MAX_OUTBOX + 2


async def test_a_host_that_boots_with_its_clock_behind_keeps_a_backlog(
    mosquitto, tmp_path, monkeypatch
):
    broker, clocks = mosquitto(), services.host_clocks
    async with watching(broker.url) as seen:
        async with running(config := configured(tmp_path, broker.url)):
            await report(seen, 0, 5)
        await seen.send("in/a", *[10] * 100, *[0] * 10)
        monkeypatch.setattr(
            services, "host_clocks", lambda: (clocks()[0] - 60 * 10**6, clocks()[1])
        )
        async with running(config):
            await until(lambda: len(stays(seen)) >= 3)
    assert len(stays(seen)[1]) > 50 and all(commit["estimated"] for commit in stays(seen)[1])
