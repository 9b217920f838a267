"""An epoch, a stream and an index name one state, whatever is done to the state folder."""

import shutil
import sqlite3

import pytest

from streamhmm.service import restores
from tests.support.brokers import running, until, watching, write_config
from tests.support.models import ROOT


async def feed(config, seen, *symbols, stream="a"):
    """One run of the service. Returns the states that it published for the stream."""
    before = len(seen.on(f"out/{stream}"))
    stops = seen.on("streamhmm/status").count("offline")
    async with running(config) as service:
        await seen.send(f"in/{stream}", *symbols)
        await until(lambda: service.received == len(symbols))
    await until(lambda: seen.on("streamhmm/status").count("offline") > stops)
    return seen.on(f"out/{stream}")[before:]


def replace(folder, backup):
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)


def overwrite(folder, backup):
    shutil.copytree(backup, folder, dirs_exist_ok=True)


def all_but_the_lock(folder, backup):
    """As a tool does that passes over what looks the same."""
    shutil.copytree(backup, folder, dirs_exist_ok=True, ignore=lambda *_: ["lock"])


def database_alone(folder, backup):
    shutil.copy(backup / "state.db", folder)


@pytest.mark.parametrize("restore", [replace, overwrite, all_but_the_lock, database_alone])
@pytest.mark.parametrize("brokers_count", ["right", "stale", "lost"])
async def test_a_restored_backup_goes_on_under_a_new_epoch(
    mosquitto, tmp_path, monkeypatch, restore, brokers_count
):
    monkeypatch.setattr(restores, "_PATIENCE", 0.3)
    broker, folder = mosquitto(), tmp_path / "service.state"
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen:
        (first,) = await feed(config, seen, "walk")
        shutil.copytree(folder, tmp_path / "backup")
        (second,) = await feed(config, seen, "walk")
        restore(folder, tmp_path / "backup")
        if brokers_count != "right":
            topic = next(topic for topic, _ in seen.messages if "progress" in topic)
            await seen.send(topic, "1" if brokers_count == "stale" else "", retain=True)
        (third,) = await feed(config, seen, "clean")
        (fourth,) = await feed(config, seen, "clean")
    assert (second["index"], second["state"], third["index"]) == (1, "sunny", 1)
    assert first["epoch"] == second["epoch"] != third["epoch"] == fourth["epoch"]


async def test_a_folder_that_was_only_moved_to_another_disk_keeps_its_epoch(mosquitto, tmp_path):
    broker, folder = mosquitto(), tmp_path / "service.state"
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen:
        (first,) = await feed(config, seen, "walk")
        shutil.copytree(folder, tmp_path / "copy")
        replace(folder, tmp_path / "copy")
        (second,) = await feed(config, seen, "walk")
    assert (second["index"], second["epoch"]) == (1, first["epoch"])


async def test_after_a_restore_the_outbox_keeps_its_epoch_and_a_flush_takes_the_new(
    mosquitto, tmp_path
):
    (rules := tmp_path / "acl").write_text("topic readwrite #\ntopic deny out/kept\n")
    broker, folder = mosquitto(f"acl_file {rules}\n"), tmp_path / "service.state"
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen:
        await feed(config, seen, "walk", stream="kept")
        (first,) = await feed(config, seen, "walk", "shop")
        shutil.copytree(folder, tmp_path / "backup")
        await feed(config, seen, "clean")
    replace(folder, tmp_path / "backup")
    rules.write_text("topic readwrite #\n")
    broker.stop()
    broker.start()
    config = write_config(tmp_path, broker.url, model=ROOT / "config/health.toml")
    async with watching(broker.url) as seen, running(config):
        (kept,), (flushed,) = await seen.wait("out/kept"), await seen.wait("out/a")
    assert (flushed["index"], flushed["reason"]) == (1, "flush")
    assert kept["epoch"] == first["epoch"] != flushed["epoch"]


async def test_a_damaged_stream_is_named_and_comes_back_under_a_new_epoch(
    mosquitto, tmp_path, caplog
):
    broker, path = mosquitto(), tmp_path / "service.state/state.db"
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen:
        (first,) = await feed(config, seen, "walk")
        await feed(config, seen, "walk", stream="b")
        database = sqlite3.connect(path)
        (record,) = database.execute("SELECT record FROM streams WHERE key = 'a'").fetchone()
        with database:
            flipped = bytes([record[0] ^ 1]) + record[1:]
            database.execute("UPDATE streams SET record = ? WHERE key = 'a'", (flipped,))
        database.close()
        (whole,) = await feed(config, seen, "walk", stream="b")
        (afresh,) = await feed(config, seen, "walk")
        (later,) = await feed(config, seen, "walk")
    (error,) = seen.on("streamhmm/errors")
    assert error["cause"].startswith('stream "a" of decoder "test" was damaged')
    assert caplog.text.count(error["cause"]) == 1
    assert (whole["index"], whole["epoch"]) == (1, first["epoch"])
    assert (afresh["index"], later["index"]) == (0, 1)
    assert first["epoch"] != afresh["epoch"] == later["epoch"]


async def test_a_restored_backup_subscribes_again_to_what_was_dropped_since(mosquitto, tmp_path):
    broker, folder = mosquitto(), tmp_path / "service.state"
    older = {"broker": 'protocol = "3.1.1"'}
    async with watching(broker.url) as seen:
        await feed(write_config(tmp_path, broker.url, **older), seen, "walk")
        shutil.copytree(folder, tmp_path / "backup")
        async with running(write_config(tmp_path, broker.url, input="other/{id}", **older)):
            pass
        replace(folder, tmp_path / "backup")
        assert await feed(write_config(tmp_path, broker.url, **older), seen, "walk")
