"""`replay` gives the states that `decode` does, and disturbs no live stream."""

import asyncio
import json
import subprocess
import time

import pytest

from tests.support.brokers import COMMAND, running, until, watching, write_config
from tests.support.models import level_model

pytestmark = pytest.mark.long


def recording(folder, rows=30):
    """Of the stream "plug" an hour ago, with a reading every tenth of a second."""
    start = round(time.time()) - 3600
    lines = [f"{start + n / 10:.1f},plug,{10 * (n // 3 % 2)}\n" for n in range(rows)]
    (folder / "f.csv").write_text("time,stream,power\n" + "".join(lines))
    level_model(period=0.1, gap=2).save(folder / "m.toml")
    return folder / "f.csv"


async def replay(config, file, url, *options):
    command = [*COMMAND, "replay", config, file, "--broker", url, *options]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


@pytest.mark.parametrize("speed", ["0.5", "1", "inf"])
async def test_a_replay_beside_a_live_plug_equals_decode(mosquitto, tmp_path, cli, speed):
    url, file = mosquitto().url, recording(tmp_path)
    decoded = cli("decode", tmp_path / "m.toml", file, "--format", "jsonl").splitlines()
    config = write_config(tmp_path, url, model="m.toml", time="t", allowance=0.5)
    async with watching(url) as seen, running(config):
        await seen.send("in/plug", {"t": time.time(), "power": 0})
        assert (await replay(config, file, url, "--speed", speed)).returncode == 0
        replayed = await seen.wait("out/replay-plug", len(decoded))
    assert [(m["time"], m["state"], m.get("estimated")) for m in replayed[: len(decoded)]] == [
        (row["time"], row["state"], None) for row in map(json.loads, decoded)
    ]
    assert {m["state"] for m in seen.on("out/plug")} == {"off"}


async def test_a_decoders_only_stream_is_left_alone_unless_it_is_asked_for(mosquitto, tmp_path):
    url, file = mosquitto().url, recording(tmp_path, rows=6)
    config = write_config(tmp_path, url, model="m.toml", input="in", output="out/only")
    async with watching(url, ["in", "out/#"]) as seen, running(config):
        await seen.send("in", 0)
        await seen.wait("out/only/current")
        refused = await replay(config, file, url)
        assert (refused.returncode, len(seen.on("in"))) == (1, 1)
        assert 'add --stream "test"' in refused.stderr
        assert (await replay(config, file, url, "--stream", "test")).returncode == 0
        await seen.wait("in", 7)


async def test_a_replay_stops_when_the_only_streams_device_speaks(mosquitto, tmp_path):
    url, file = mosquitto().url, recording(tmp_path, rows=600)
    config = write_config(tmp_path, url, model="m.toml", input="in", output="out/only")
    async with watching(url, ["in"]) as seen:
        replaying = asyncio.create_task(replay(config, file, url))
        await until(lambda: seen.on("in"))
        await seen.send("in", 0)
        stopped = await replaying
    assert stopped.stderr.startswith("error: the only stream") and len(seen.on("in")) < 100


async def test_a_replay_publishes_only_in_the_model_s_unit(mosquitto, tmp_path):
    url, file = mosquitto().url, tmp_path / "f.csv"
    level_model(units={"power": "W"}).save(tmp_path / "m.toml")
    config = write_config(tmp_path, url, model="m.toml")
    async with watching(url, ["in/#"]) as seen:
        file.write_text("stream,power,unit\nplug,7,kW\nplug,8,kW\n")
        assert 'and the model in "W"' in (await replay(config, file, url)).stderr
        file.write_text("stream,power\nplug,1.2 kW\nplug,1.5 kW\n")
        assert (await replay(config, file, url)).returncode == 0
        published = await seen.wait("in/replay-plug", 2)
    assert published == [{"power": 1200}, {"power": 1500}]
