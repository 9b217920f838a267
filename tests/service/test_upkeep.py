"""Reloading, and leaving nothing behind at the broker."""

import asyncio
import signal

import pytest

from streamhmm.errors import InputError
from streamhmm.service.reloading import load_setup
from streamhmm.streams.config import Config
from tests.support.brokers import Process, running, until, watching, write_config
from tests.support.models import ROOT, level_model

ANNOUNCING = "home_assistant = true\n"


async def retained(url):
    """The topics for which the broker keeps a message."""
    async with watching(url, ["#"]) as seen:
        await seen.send("end", "")
        await seen.wait("end")
    return {topic for topic, _ in seen.messages} - {"end"}


async def reloaded(service, outcome="Reloaded"):
    before = service.log.count(outcome)
    service.child.send_signal(signal.SIGHUP)
    await until(lambda: service.log.count(outcome) > before)


def second_decoder(config, model):
    more = f'name = "b"\nmodel = "{model}"\ninput = "b/{{id}}"\noutput = "out/b/{{id}}"'
    config.write_text(f"{config.read_text()}\n[[decoders]]\n{more}")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
async def test_a_reload_changes_one_decoder_and_breaks_no_other(mosquitto, tmp_path, protocol):
    broker, settings = mosquitto(), {"broker": f'protocol = "{protocol}"', "model": "m.toml"}
    level_model(period=0.1, gap=60).save(tmp_path / "m.toml")
    level_model().save(tmp_path / "b.toml")
    config = write_config(tmp_path, broker.url, **settings)
    async with watching(broker.url) as seen, Process(config) as service:
        await seen.send("in/a", 10)
        await seen.wait("out/a", 2)
        second_decoder(config, "b.toml")
        await reloaded(service)
        async with asyncio.timeout(60):
            while not seen.on("out/b/x"):  # until it has subscribed
                await seen.send("b/x", 10)
                await seen.wait("out/a", len(seen.on("out/a")) + 2)
        level_model(states=["low", "high"]).save(tmp_path / "b.toml")
        await reloaded(service)
        await seen.send("b/x", 10)
        await until(lambda: seen.on("out/b/x")[-1]["state"] == "high")
        ticks = await seen.wait("out/a", len(seen.on("out/a")) + 2)
        assert seen.on("streamhmm/status") == ["online"]
    assert [tick["index"] for tick in ticks] == list(range(len(ticks)))
    assert not any("restart" in tick for tick in ticks)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("m.toml", "states = [", "m.toml: is not valid TOML"),
        ("service.toml", "colour = 1", "service.toml"),
        ("m.toml", None, "m.toml"),
    ],
)
async def test_a_bad_file_leaves_the_old_ones_running(broker, tmp_path, file, text, cause):
    level_model().save(tmp_path / "m.toml")
    config = write_config(tmp_path, broker, model="m.toml")
    async with watching(broker) as seen, Process(config) as service:
        (tmp_path / file).write_text(text) if text else (tmp_path / file).unlink()
        await reloaded(service, "Not reloaded")
        await seen.send("in/a", 10)
        assert (await seen.wait("out/a"))[0]["state"] == "on"
        assert cause in service.log and "Traceback" not in service.log


CHANGES = {  # the settings, and a word that no retained topic may have afterwards
    "excluded": ({"exclude": ["g*"]}, "ghost"),
    "forgotten": ({"forget_after": "200ms"}, "ghost"),
    "another decoder": ({"name": "other"}, "ghost"),
    "another output": ({"output": "new/{id}"}, "out/"),
    "another placeholder": ({"input": "in/{a}/{b}", "output": "out/{a}/{b}"}, "ghost"),
    "another prefix": ({"top": f'{ANNOUNCING}prefix = "new"'}, "streamhmm/"),
    "three states": ({"model": ROOT / "config/washer.toml"}, "binary_sensor"),
    "no Home Assistant": ({"top": ""}, "homeassistant"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("by", ["restart", "reload"])
async def test_nothing_stale_stays_at_the_broker(mosquitto, tmp_path, change, by):
    broker, (settings, word) = mosquitto(), CHANGES[change]
    config = write_config(tmp_path, broker.url, ANNOUNCING)
    async with watching(broker.url) as seen, running(config) as service:
        await seen.send("in/ghost", "walk", "shop")
        await seen.wait("out/ghost/current")
        before = await retained(broker.url)
        write_config(tmp_path, broker.url, **{"top": ANNOUNCING} | settings)
        if by == "reload":
            service.next_setup = load_setup(config, service.config)
            after = await settled(broker.url, service, word)
    if by == "restart":
        async with running(config) as service:
            after = await settled(broker.url, service, word)
    assert any(word in topic for topic in before)
    if change == "another prefix":  # which is part of each entity's id
        assert (len(after), after & before) == (len(before), {"out/ghost/current"})


async def settled(url, service, word):
    async with asyncio.timeout(60):
        while True:
            await until(lambda: service.online and not (service.outbox_depth or service.next_setup))
            topics = await retained(url)
            if not any(word in topic for topic in topics):
                return topics


async def test_a_forgotten_stream_frees_its_place_and_comes_back_under_a_new_epoch(
    mosquitto, tmp_path
):
    broker = mosquitto()
    config = write_config(tmp_path, broker.url, "max_streams = 1", forget_after="300ms")
    async with watching(broker.url) as seen, running(config):
        for stream, count in (("a", 1), ("b", 1), ("a", 2)):
            await seen.send(f"in/{stream}", "walk")
            await until(lambda s=stream, n=count: seen.on(f"out/{s}/current").count("") == n)
    first, second = seen.on("out/a")
    assert (first["index"], second["index"]) == (0, 0)
    assert first["epoch"] != second["epoch"]


async def test_an_excluded_stream_is_neither_decoded_nor_reported(broker, tmp_path):
    settings = {"input": "in", "key": {"id": "id"}, "exclude": ["tyre-*", "b"]}
    async with (
        watching(broker) as seen,
        running(write_config(tmp_path, broker, **settings)) as service,
    ):
        readings = {"tyre-7": "nonsense", "b": "walk", "bb": "walk"}
        await seen.send("in", *({"id": key, "activity": said} for key, said in readings.items()))
        await seen.wait("out/bb")
        assert (list(service.fleet.resident), service.out.refusals) == ([("test", "bb")], {})


def test_availability_must_name_the_stream(tmp_path):
    with pytest.raises(InputError, match=r"availability .* must use exactly the placeholders"):
        Config.load(write_config(tmp_path, "mqtt://localhost", availability="lwt"))


async def test_a_retained_reading_does_not_bring_a_forgotten_device_back(mosquitto, tmp_path):
    broker = mosquitto()
    level_model(period=0.1, gap=60).save(tmp_path / "m.toml")
    config = write_config(tmp_path, broker.url, ANNOUNCING, model="m.toml", forget_after="500ms")
    async with watching(broker.url, ["homeassistant/#"]) as seen:
        async with running(config):
            await seen.send("in/a", 10, retain=True)
            await until(lambda: [payload for _, payload in seen.messages].count("") == 6)
        seen.messages.clear()
        async with running(config) as service:
            await until(lambda: service.out.outcomes["retained"] and not service.fleet.resident)
    assert not any(payload for _, payload in seen.messages)
