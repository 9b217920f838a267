"""Brokers that behave otherwise than a plain mosquitto: by their settings, or through a proxy."""

import asyncio

import aiohttp
import pytest

from streamhmm.errors import InputError
from streamhmm.mqtt import sending
from streamhmm.state import outbox_rows
from streamhmm.state.folder import opened
from streamhmm.streams.config import Config
from tests.support.brokers import ROOMY, flood, running, until, watching, write_config
from tests.support.meddling import CONNACK, CONNECT, PUBLISH, Meddler
from tests.support.models import ROOT

WEB = '[web]\naddress = "127.0.0.1:0"'
OLDER = 'protocol = "3.1.1"'


async def fetch(service, path):
    async with aiohttp.ClientSession() as client, client.get(service.page_url + path) as response:
        return response.status, await response.text()


async def test_a_publish_with_no_answer_goes_again_and_shows_in_health(
    mosquitto, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(sending, "PATIENCE", 1)
    broker, is_dropping = mosquitto(), True

    def drop(header, body):
        return (
            None if is_dropping and header >> 4 == PUBLISH and b"out/a" in body else (header, body)
        )

    async with (
        Meddler(broker.port, to_broker=drop) as proxy,
        watching(broker.url) as seen,
        running(write_config(tmp_path, proxy.url, WEB)) as service,
    ):
        await seen.send("in/a", "walk")
        await until(lambda: service.is_stalled)
        assert (await fetch(service, "healthz"))[0] == 503
        assert 'a publish to "out/a" has had no answer' in caplog.text
        is_dropping = False
        await seen.wait("out/a")
        await until(lambda: service.online and not service.outbox_depth)
        assert (await fetch(service, "healthz"))[0] == 200


async def test_a_topic_that_the_broker_hangs_up_on_is_set_aside_and_its_states_kept(
    mosquitto, tmp_path
):
    broker = mosquitto()

    def hang_up(header, body):
        if header >> 4 == PUBLISH and body[2:].startswith(b"out/bad"):
            raise ConnectionError
        return header, body

    async with Meddler(broker.port, to_broker=hang_up) as proxy, watching(broker.url) as seen:
        async with running(write_config(tmp_path, proxy.url)):
            await seen.send("in/bad", "walk")
            await seen.send("in/good", "walk")
            await seen.wait("out/good")
            assert (await seen.wait("streamhmm/errors"))[0]["topic"] == "out/bad"
        async with running(write_config(tmp_path, broker.url)):
            assert (await seen.wait("out/bad"))[0]["index"] == 0


async def test_a_backlog_that_comes_with_retain_set_is_decoded(mosquitto, tmp_path):
    """As aedes sends it."""
    broker, is_backlog = mosquitto(), False

    def set_retain(header, body):
        return header | (is_backlog and header >> 4 == PUBLISH), body

    async with Meddler(broker.port, to_client=set_retain) as proxy, watching(broker.url) as seen:
        await seen.send("in/a", "clean", retain=True)  # no reading, though it has RETAIN too
        async with running(config := write_config(tmp_path, proxy.url, broker=OLDER)) as service:
            await until(lambda: service.store.get("subscribed")[1])  # its copies have all come
        await seen.send("in/a", "walk", "shop", "clean", retain=True)
        is_backlog = True
        async with running(config):
            assert [c["state"] for c in await seen.wait("out/a", 3)] == ["sunny", "rainy", "rainy"]


async def test_a_backlog_that_pongs_overtake_is_still_marked(mosquitto, tmp_path):
    """As on aedes. The broker here is only given it slowly, from when the service connects."""
    broker, has_connected = mosquitto(), asyncio.Event()

    def note(header, body):
        if header >> 4 == CONNACK and body[0]:  # it has our session
            has_connected.set()
        return header, body

    async def trickle():
        await has_connected.wait()
        for _ in range(30):
            await flood(broker.url, [("in/a", b"walk")] * 20)

    async with Meddler(broker.port, to_client=note) as proxy:
        async with running(config := write_config(tmp_path, proxy.url, broker=OLDER)):
            pass
        backlog = asyncio.create_task(trickle())
        async with running(config) as service:
            await backlog
            await until(lambda: service.received == 600)
            assert service.out.outcomes["estimated"] == 600


def forget_the_subscription(config):
    """As a crash would, right after it was made."""
    with opened(Config.load(config).state_dir) as store:
        store.put(subscribed=[None, []])
        store.commit()


async def test_so_is_one_that_follows_a_crash_in_the_first_subscription(mosquitto, tmp_path):
    broker, is_backlog = mosquitto(), False

    def set_retain(header, body):
        return header | (is_backlog and header >> 4 == PUBLISH), body

    async with Meddler(broker.port, to_client=set_retain) as proxy, watching(broker.url) as seen:
        async with running(config := write_config(tmp_path, proxy.url, broker=OLDER)):
            pass
        forget_the_subscription(config)
        await seen.send("in/a", *["walk"] * 50, retain=True)
        is_backlog = True
        async with running(config) as service:
            await until(lambda: service.received == 51)  # with the new subscription's copy
            assert service.out.outcomes["estimated"] == 50


async def test_copies_that_a_crash_left_at_the_broker_are_no_readings(mosquitto, tmp_path):
    broker, is_cut_short = mosquitto(), True

    def drop_copies(header, body):
        return None if is_cut_short and header >> 4 == PUBLISH and header & 1 else (header, body)

    async with Meddler(broker.port, to_client=drop_copies) as proxy, watching(broker.url) as seen:
        for stream in range(30):  # more than the broker's window
            await seen.send(f"in/{stream}", "walk", retain=True)
        async with running(config := write_config(tmp_path, proxy.url, broker=OLDER)):
            pass
        forget_the_subscription(config)
        is_cut_short = False
        async with running(config) as service:
            await until(lambda: service.received == 60)
            assert not service.fleet.resident


async def test_a_shorter_session_than_was_asked_for_is_mentioned(mosquitto, tmp_path, caplog):
    def grant_300_seconds(header, body):
        if header >> 4 == CONNACK:
            return header, body[:2] + bytes([body[2] + 5, 0x11]) + (300).to_bytes(4) + body[3:]
        return header, body

    async with (
        Meddler(mosquitto().port, to_client=grant_300_seconds) as proxy,
        running(write_config(tmp_path, proxy.url)),
    ):
        assert "keeps our session for only 300 s" in caplog.text


async def test_every_connection_goes_by_the_client_id_that_is_set(mosquitto, tmp_path):
    logins = []

    def note(header, body):
        if header >> 4 == CONNECT:
            logins.append(body)
        return header, body

    async with (
        Meddler(mosquitto().port, to_broker=note) as proxy,
        running(write_config(tmp_path, proxy.url, broker='client_id = "cellar"')),
    ):
        assert [b"\x07cellarw" in logins[0], logins[1].endswith(b"\x06cellar")] == [True, True]


async def test_connections_that_evict_each_other_are_told_why(mosquitto, tmp_path):
    broker = mosquitto("use_username_as_clientid true\n")
    with pytest.raises(InputError, match="use_username_as_clientid"):
        async with running(write_config(tmp_path, broker.url, broker='username = "ann"')):
            pass


async def test_the_shipped_broker_config_keeps_qos_0_through_an_outage(mosquitto, tmp_path):
    lines = (ROOT / "config/mosquitto.conf").read_text().splitlines()
    own = "listener", "allow_anonymous", "persistence"
    broker = mosquitto("".join(f"{line}\n" for line in lines if not line.startswith(own)))
    async with watching(broker.url) as seen:
        async with running(config := write_config(tmp_path, broker.url)):
            pass
        await seen.send("in/a", *["walk"] * 50, qos=0)
        async with running(config):
            assert [c["index"] for c in await seen.wait("out/a", 50)] == list(range(50))


async def test_refused_states_show_in_the_metric_and_have_a_limit(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_rows, "MAX_REFUSED", 3000)
    (rules := tmp_path / "acl").write_text("topic readwrite #\ntopic deny out/a\n")
    broker = mosquitto(f"{ROOMY}acl_file {rules}\n")
    config = write_config(tmp_path, broker.url, WEB)
    async with watching(broker.url) as seen, running(config) as service:
        await flood(broker.url, [("in/a", b"walk")] * 100)
        await until(lambda: service.store.outbox.refused == service.outbox_depth == 100)
        assert "streamhmm_outbox_messages 100.0" in (await fetch(service, "metrics"))[1]
        await flood(broker.url, [("in/a", b"walk")] * 8000)
        await until(lambda: any("are dropped" in e["cause"] for e in seen.on("streamhmm/errors")))
        await until(lambda: service.received == 8100 and service.outbox_depth <= 3000)


async def test_an_input_that_takes_in_the_progress_topic_reads_nothing_from_it(mosquitto, tmp_path):
    broker = mosquitto()
    config = write_config(tmp_path, broker.url, input="streamhmm/+/{id}", output="out/{id}")
    async with watching(broker.url) as seen, running(config) as service:
        await seen.send("streamhmm/in/a", "walk")
        await seen.wait("out/a")
        await until(lambda: service.received >= 2)
    assert not service.out.refusals


async def test_a_session_that_began_in_a_connection_that_was_lost_is_subscribed(
    mosquitto, tmp_path
):
    broker, logins = mosquitto(), []

    def lose_one_answer(header, body):
        if header >> 4 == CONNACK:
            logins.append(body)
            if len(logins) == 4:  # the second start's reading connection
                raise ConnectionError
        return header, body

    async with Meddler(broker.port, to_client=lose_one_answer) as proxy:
        async with running(config := write_config(tmp_path, proxy.url, broker=OLDER)):
            pass
        broker.stop()
        (tmp_path / "mosquitto.db").unlink()
        broker.start()
        async with watching(broker.url) as seen, running(config):
            await seen.send("in/a", "walk")
            assert (await seen.wait("out/a"))[0]["index"] == 0
