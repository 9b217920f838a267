import json
import resource
import shutil
import sqlite3

import numpy as np
import pytest

from streamhmm.errors import InputError
from streamhmm.state.folder import opened
from tests.support.brokers import Process, draining, flood, running, until, watching, write_config
from tests.support.fleets import NOW
from tests.support.loads import Symbols, Ticks, uninterrupted
from tests.support.models import ROOT, level_model
from tests.support.ordeals import Tally, ordeal

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    ("kind", "protocol", "load"),
    [
        ("kill", "5", Symbols),
        ("kill", "3.1.1", Symbols),
        ("kill", "5", Ticks),
        ("restart", "5", Symbols),
        ("cut", "5", Symbols),
    ],
)
async def test_nothing_is_lost_or_counted_twice(mosquitto, kind, protocol, load):
    counts = await ordeal(mosquitto(), kind, 4, load, seed=0, protocol=protocol, rate=2000)
    assert counts.pop("inputs") > 500
    del counts["published twice"]
    assert counts == dict.fromkeys(counts, 0)


async def test_a_backlog_drains(mosquitto, tmp_path):
    broker, tally = mosquitto(), Tally()
    async with running(config := write_config(tmp_path, broker.url)):
        pass
    symbols = np.random.default_rng(0).choice(["walk", "shop", "clean"], 50_000).tolist()
    await flood(broker.url, (("in/a", symbol.encode()) for symbol in symbols))
    expected = [state for state, *_ in uninterrupted({"a": symbols})["a"]]
    async with draining(broker.url, "out/+", tally.take), Process(config):
        await until(lambda: len(tally) == len(expected))
    assert [json.loads(payload)["state"] for payload in tally.states["a"].values()] == expected


async def test_a_kill_mid_tick_and_a_long_outage_change_nothing_on_the_grid(
    mosquitto, tmp_path, cli
):
    broker, tally, random = mosquitto(), Tally(), np.random.default_rng(0)
    second = {
        "kind": "gaussian",
        "features": ["heat"],
        "means": [[0], [1]],
        "variances": [[1], [1]],
    }
    emissions = [*level_model(means=(0, 1)).emissions, second]
    level_model(emissions=emissions, period=0.05, gap=30, stale_after={"heat": 0.2}).save(
        tmp_path / "m.toml"
    )
    times = (NOW + np.cumsum(random.uniform(0.001, 0.06, 600))).round(3).tolist()
    rows = [{"t": t, str(random.choice(["power", "heat"])): random.normal(0.5, 1)} for t in times]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    lines = cli(
        "decode", tmp_path / "m.toml", tmp_path / "rows.jsonl", "--format", "jsonl"
    ).splitlines()
    expected = [
        (c["time"], c["state"]) for c in map(json.loads, lines) if c["reason"] == "converged"
    ]
    config = write_config(tmp_path, broker.url, model="m.toml", time="t", allowance=1, max_delay=60)
    parts = [
        [("in/a", json.dumps(row).encode()) for row in rows[at : at + 100]]
        for at in range(0, 600, 100)
    ]
    async with draining(broker.url, "out/+", tally.take), Process(config) as service:
        for live, queued in zip(parts[::2], parts[1::2], strict=True):
            before = len(tally)
            await flood(broker.url, live)
            await until(lambda before=before: len(tally) > before)
            await service.end(9)
            await flood(broker.url, queued)
            await service.start()
        await until(lambda: len(tally) >= len(expected))
    got = [json.loads(payload) for payload in tally.states["a"].values()]
    assert [(c["time"], c["state"]) for c in got[: len(expected)]] == expected
    assert tally.altered == 0


async def test_a_restart_keeps_pending_states_and_a_new_folder_has_a_new_epoch(mosquitto, tmp_path):
    broker = mosquitto()
    config = write_config(tmp_path, broker.url)
    async with watching(broker.url) as seen:
        for symbols in (["walk", "shop"], ["clean"], ["walk"]):
            if symbols == ["walk"]:
                shutil.rmtree(tmp_path / "service.state")
            async with running(config) as service:
                await seen.send("in/a", *symbols)
                await until(
                    lambda service=service, symbols=symbols: service.received == len(symbols)
                )
        commits = await seen.wait("out/a", 4)
    assert [(c["index"], c["state"]) for c in commits] == [
        (0, "sunny"),
        (1, "rainy"),
        (2, "rainy"),
        (0, "sunny"),
    ]
    assert commits[0]["epoch"] == commits[2]["epoch"] != commits[3]["epoch"]


async def test_a_changed_or_removed_decoder_flushes_under_its_old_names(mosquitto, tmp_path):
    broker = mosquitto()
    health = {"model": ROOT / "config/health.toml", "output": "out/new/{id}"}
    async with watching(broker.url) as seen:
        for settings, symbols in (
            ({}, ["walk", "shop"]),
            (health, ["cold"]),
            ({"name": "other", "input": "x/{id}"}, []),
            (health, ["dizzy"]),
        ):
            async with running(write_config(tmp_path, broker.url, **settings)) as service:
                await seen.send("in/a", *symbols)
                await until(
                    lambda service=service, symbols=symbols: service.received == len(symbols)
                )
        commits = await seen.wait("out/a", 2) + await seen.wait("out/new/a", 2)
    assert [(c["index"], c["state"], c.get("restart")) for c in commits] == [
        (0, "sunny", None),
        (1, "sunny", None),
        (2, "healthy", True),
        (3, "fever", True),
    ]
    assert commits[1]["reason"] == "flush"


def scribble(path):
    data = bytearray(path.read_bytes())
    data[4096:12288] = b"\xaa" * 8192
    path.write_bytes(data)


def change(statement):
    def apply(path):
        database = sqlite3.connect(path)
        database.executescript(statement)
        database.close()

    return apply


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(b"not a database" * 999), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (scribble, "damaged"),
        (change("PRAGMA user_version = 3"), "upgrade streamhmm"),
        (change("PRAGMA application_id = 7"), "not streamhmm's"),
    ],
)
async def test_a_damaged_or_newer_database_stops_it_and_is_left_alone(
    broker, tmp_path, harm, message
):
    async with running(config := write_config(tmp_path, broker)):
        pass
    harm(path := tmp_path / "service.state/state.db")
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        async with running(config):
            pass
    assert path.read_bytes() == before


async def test_a_disk_that_takes_no_more_stops_it_and_loses_nothing(mosquitto, tmp_path):
    broker, tally = mosquitto(), Tally()
    async with running(config := write_config(tmp_path, broker.url)):
        pass
    inputs = {str(n): ["walk", "clean"] for n in range(3000)}
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))  # noqa: E731
    async with draining(broker.url, "out/+", tally.take):
        async with Process(config, preexec_fn=limit) as service:
            await flood(
                broker.url,
                ((f"in/{n}", s.encode()) for n, symbols in inputs.items() for s in symbols),
            )
            assert await until(service.child.poll) == 1
            assert "free space" in service.log and "Traceback" not in service.log
        async with Process(config):
            await until(lambda: len(tally) >= 6000)
    assert all(
        [json.loads(p)["state"] for p in states.values()] == ["sunny", "rainy"]
        for states in tally.states.values()
    )


async def test_idle_streams_leave_memory_and_the_count_has_a_limit(broker, tmp_path):
    async with (
        watching(broker) as seen,
        running(write_config(tmp_path, broker, top="max_streams = 1")) as service,
    ):
        await seen.send("in/a", "walk", "shop")
        await until(lambda: service.received == 2 and not service.fleet.changed)
        service.fleet.evict(idle_since=1 << 62)
        assert not service.fleet.resident
        await seen.send("in/b", "walk")
        await seen.send("in/a", "clean")
        assert [c["state"] for c in await seen.wait("out/a", 3)] == ["sunny", "rainy", "rainy"]
        assert "max_streams" in (await seen.wait("streamhmm/errors"))[0]["cause"]


async def test_another_placeholder_flushes_the_old_streams_and_leaves_no_ghost(mosquitto, tmp_path):
    broker = mosquitto()
    async with watching(broker.url, ["out/#", "homeassistant/#"]) as seen:
        async with running(write_config(tmp_path, broker.url)):
            await seen.send("in/a", "walk", "shop")
            await seen.wait("out/a")
        wider = {"input": "in/{site}/{id}", "output": "out/{site}/{id}"}
        async with running(write_config(tmp_path, broker.url, "home_assistant = true", **wider)):
            await seen.send("in/x/a", "walk")
            await seen.wait("out/x/a")
        await until(lambda: any("device" in message for _, message in seen.messages))
    assert seen.on("out/a")[1]["reason"] == "flush"
    assert {m["device"]["name"] for _, m in seen.messages if "device" in m} == {"test x/a"}


def test_each_commit_is_synced_to_disk(tmp_path):
    """A kill cannot show this: only a power cut loses what the kernel has yet to write."""
    full = 2
    with opened(tmp_path) as store:
        assert store._database.execute("PRAGMA synchronous").fetchone() == (full,)
