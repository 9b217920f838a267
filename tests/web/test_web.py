import asyncio
import contextlib
import re
import resource
import socket

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamhmm.errors import InputError
from tests.support.brokers import Process, running, until, watching, write_config
from tests.support.histories import WEB


async def get(url, **headers):
    async with aiohttp.ClientSession() as session, session.get(url, headers=headers) as response:
        return response.status, await response.text()


async def test_health_metrics_and_a_foreign_host(broker, tmp_path):
    async with (
        watching(broker) as seen,
        running(write_config(tmp_path, broker, top=WEB)) as service,
    ):
        await seen.send("in/kitchen", "bad", "walk", "shop", "clean")
        await seen.wait("out/kitchen", 3)
        assert await get(f"{service.page_url}healthz") == (200, "ok\n")
        _, text = await get(f"{service.page_url}metrics")
        for host in ("evil.example", "127.0.0.1.evil.example:80", "192.0.2.1"):
            assert (await get(service.page_url, Host=host))[0] == 403
    samples = {
        (s.name, *s.labels.values()): s.value
        for f in text_string_to_metric_families(text)
        for s in f.samples
    }
    expected = {
        ("streamhmm_messages_total",): 4,
        ("streamhmm_refusals_total", "value"): 1,
        ("streamhmm_commits_total", "converged"): 3,
        ("streamhmm_lag_steps_bucket", "0"): 2,
        ("streamhmm_streams",): 1,
        ("streamhmm_connected",): 1,
    }
    assert samples.items() >= expected.items()
    assert "kitchen" not in text


async def test_an_open_address_needs_a_token(broker, tmp_path):
    with pytest.raises(InputError, match="needs a token"):
        async with running(write_config(tmp_path, broker, top='[web]\naddress = "0.0.0.0:0"')):
            pass


async def test_a_browser_that_never_reads_holds_nothing_up(broker, tmp_path):
    async with (
        watching(broker) as seen,
        running(write_config(tmp_path, broker, top=WEB)) as service,
    ):
        _, stuck = await asyncio.open_connection(
            "127.0.0.1", int(service.page_url.split(":")[2][:-1]), limit=1
        )
        stuck.write(b"GET /page.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5000)
        await seen.send("in/a", *["walk"] * 50)
        assert len(await seen.wait("out/a", 50)) == 50
        stuck.transport.abort()


async def test_idle_connections_use_up_nothing(mosquitto, tmp_path):
    broker = mosquitto()
    few_files = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))  # noqa: E731
    async with Process(write_config(tmp_path, broker.url, top=WEB), preexec_fn=few_files) as run:
        url, port = re.search(r"(http://127.0.0.1:(\d+)/)", run.log).groups()
        with contextlib.ExitStack() as idle:
            for _ in range(450):
                idle.enter_context(socket.create_connection(("127.0.0.1", int(port)), 30))
            broker.stop()
            broker.start()
            await until(lambda: run.log.count("Decoding") == 2)
            assert await get(url + "healthz") == (200, "ok\n")
        assert len(run.log) < 2000


async def test_the_data_needs_the_token_and_nothing_can_be_written(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMHMM_WEB_TOKEN", "sesame")
    async with running(write_config(tmp_path, broker, top=WEB)) as service:
        for path in ("metrics", "api/streams", "api/stream", "api/labelled.csv"):
            assert (await get(service.page_url + path, Authorization="Bearer open"))[0] == 401
        async with aiohttp.ClientSession(headers={"Authorization": "Bearer sesame"}) as client:
            assert (await client.post(service.page_url + "api/streams")).status == 405
