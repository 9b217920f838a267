import asyncio
import csv
import json

import pytest

from streamhmm.errors import InputError
from streamhmm.tools.embedded_broker import embedded_broker
from tests.support.brokers import (
    COMMAND,
    Process,
    Proxy,
    flood,
    running,
    until,
    watching,
    write_config,
)
from tests.support.fleets import NOW
from tests.support.models import ROOT, level_model, recording


async def test_states_current_and_status(broker, tmp_path):
    async with watching(broker) as seen:
        async with running(write_config(tmp_path, broker)):
            await seen.send("in/oslo", "walk", {"activity": "shop"}, '"clean"')
            await seen.send("in/rome", "walk")
            commits = await seen.wait("out/oslo", 3)
            await seen.wait("out/rome")
        assert await seen.wait("streamhmm/status", 2) == ["online", "offline"]
    assert [(c["index"], c["state"], c["lag"]) for c in commits] == [
        (0, "sunny", 0),
        (1, "rainy", 1),
        (2, "rainy", 0),
    ]
    assert commits[0].keys() == {
        "decoder",
        "stream",
        "index",
        "state",
        "reason",
        "lag",
        "time",
        "epoch",
    }
    assert (commits[0]["decoder"], commits[0]["stream"], commits[0]["reason"]) == (
        "test",
        "oslo",
        "converged",
    )
    async with watching(broker, ["out/oslo/current"]) as later:
        (current,) = await later.wait("out/oslo/current")
    assert current["state"] == "rainy"
    assert sum(current["probabilities"].values()) == pytest.approx(1, abs=1e-3)
    assert current["surprise"] > 0
    assert current["settled"] in ("rainy", "sunny")
    assert current["since"] <= current["time"]
    assert current["expected_end"] is None


async def test_a_broker_with_only_the_old_protocol_needs_no_setting(tmp_path):
    async with (
        embedded_broker() as url,
        watching(url) as seen,
        running(write_config(tmp_path, url)),
    ):
        await seen.send("in/a", "walk")
        assert (await seen.wait("out/a"))[0]["state"] == "sunny"


async def test_a_bad_message_is_reported_without_its_payload_and_disturbs_nothing(
    broker, tmp_path, caplog
):
    async with watching(broker) as seen, running(write_config(tmp_path, broker)):
        deep, large = '{"a":' * 500 + '"secret"' + "}" * 500, "secret" * 50_000
        await seen.send("in/a", "walk", "secret", '{"secret', b"\xffsecret", deep, large, "clean")
        commits = await seen.wait("out/a", 2)
        errors = await seen.wait("streamhmm/errors", 5)
    assert [c["index"] for c in commits] == [0, 1]
    assert (errors[0]["topic"], errors[0]["field"]) == ("in/a", "activity")
    assert ["nested more than 200" in errors[3]["cause"], "256 KiB" in errors[4]["cause"]] == [
        True,
        True,
    ]
    assert "secret" not in json.dumps(errors) + caplog.text


@pytest.mark.usefixtures("mosquitto")
async def test_a_flood_of_bad_messages_floods_nothing(broker, tmp_path, caplog):
    async with watching(broker) as seen, running(write_config(tmp_path, broker)) as service:
        await flood(broker, [("in/a", b"bad")] * 1000 + [("in/a", b"walk")])
        await seen.wait("out/a")
    assert service.fleet.out.refusals["value"] == 1000
    assert 50 <= len(seen.on("streamhmm/errors")) < 100
    assert len(caplog.records) < 100


@pytest.mark.usefixtures("mosquitto")
async def test_overlapping_inputs_and_retained_messages_are_no_new_evidence(broker, tmp_path):
    other = f'name = "b"\nmodel = "{ROOT}/config/weather.toml"\ninput = "in/a/+"\noutput = "out/b"'
    config = write_config(tmp_path, broker, input="in/{id}/x", output="out/{id}")
    config.write_text(f"{config.read_text()}\n[[decoders]]\n{other}")
    async with watching(broker) as seen:
        await seen.send("in/a/x", "clean", retain=True)
        for _ in range(2):
            async with running(config):
                await seen.send("in/a/x", "walk")
                await seen.wait("out/b", len(seen.on("out/b")) + (not seen.on("out/b")))
        async with running(config):
            await seen.send("in/a/x", "clean")
            await seen.wait("out/a", 3)
            await seen.wait("out/b", 3)
    assert [[c["state"] for c in seen.on(t)] for t in ("out/a", "out/b")] == [
        ["sunny", "sunny", "rainy"]
    ] * 2


async def test_it_waits_for_a_broker_and_comes_back_after_one(mosquitto, tmp_path):
    broker = mosquitto()
    async with running(write_config(tmp_path, broker.url)) as service:
        broker.stop()
        await until(lambda: not service.online)
        broker.start()
        await until(lambda: service.online)
        async with watching(broker.url) as seen:
            await seen.send("in/a", "walk")
            assert (await seen.wait("out/a"))[0]["index"] == 0


@pytest.mark.usefixtures("mosquitto")
async def test_qos_0_is_decoded_and_mentioned_once(broker, tmp_path, caplog):
    async with watching(broker) as seen, running(write_config(tmp_path, broker)):
        await seen.send("in/a", "walk", "walk", qos=0)
        await seen.wait("out/a", 2)
    assert caplog.text.count("QoS 0") == 1


async def test_max_delay_commits_a_silent_stream(broker, tmp_path):
    async with watching(broker) as seen, running(write_config(tmp_path, broker, max_delay="200ms")):
        await seen.send("in/a", "walk", "shop")
        assert (await seen.wait("out/a", 2))[1]["reason"] == "lag"


async def test_a_dead_line_is_not_silence(mosquitto, tmp_path):
    """Readings wait at the broker for many ticks, and not one comes too late for its own."""
    broker = mosquitto()
    level_model(period=0.1, gap=60, stale_after={"power": 60}).save(tmp_path / "m.toml")
    async with Proxy(broker.port) as proxy, watching(broker.url) as seen:
        config = write_config(tmp_path, proxy.url, model="m.toml", time="t", allowance=0.3)
        async with running(config) as service:
            await seen.send("in/a", {"t": NOW, "power": 0})
            await until(lambda: service.received)
            proxy.frozen = True
            for tick in range(1, 21):
                await seen.send("in/a", {"t": NOW + tick / 10, "power": 10 * (tick % 2)})
                await asyncio.sleep(0.1)  # the device's own pace
            proxy.frozen = False
            commits = await seen.wait("out/a", 21)
    assert [c["state"] for c in commits[:21]] == ["off", "on"] * 10 + ["off"]


async def test_home_assistant_discovery_comes_again_on_its_birth(broker, tmp_path):
    config = write_config(tmp_path, broker, top="home_assistant = true")
    async with watching(broker, ["homeassistant/sensor/#"]) as seen, running(config):
        await seen.send("in/Küche 1", "walk", "walk")
        (topic, sensor), *_ = await until(lambda: list(seen.messages))
        await seen.send("homeassistant/status", "online")
        assert await seen.wait(topic, 2) == [sensor] * 2
    assert topic == f"homeassistant/sensor/{sensor['unique_id']}/config"
    assert sensor["unique_id"].replace("_", "").isalnum() and topic.isascii()
    assert (sensor["device_class"], sensor["options"]) == ("enum", ["rainy", "sunny"])
    assert (sensor["state_topic"], sensor["availability_topic"]) == (
        "out/Küche 1/current",
        "streamhmm/status",
    )


@pytest.mark.usefixtures("mosquitto")
async def test_instances_split_a_fleet_by_topic(broker, tmp_path):
    def config(site):
        (folder := tmp_path / site).mkdir()
        topics = {"input": f"in/{site}/{{id}}", "output": f"out/{site}/{{id}}"}
        return write_config(folder, broker, top=f'prefix = "streamhmm/{site}"', **topics)

    async with watching(broker) as seen, running(config("north")) as north:
        async with running(config("south")) as south:
            await seen.send("in/north/a", "walk")
            await seen.send("in/south/a", "clean", "clean")
            await seen.wait("out/south/a", 2)
        await seen.wait("streamhmm/south/status", 2)
        await seen.wait("out/north/a")
        assert (north.received, south.received, seen.on("streamhmm/north/status")) == (
            1,
            2,
            ["online"],
        )


async def test_the_folder_is_locked(broker, tmp_path):
    async with running(config := write_config(tmp_path, broker)):
        with pytest.raises(InputError, match="in use by another process"):
            async with running(config):
                pass


@pytest.mark.usefixtures("mosquitto")
async def test_the_office_recording_comes_out_as_hmmlearn_decodes_it(broker, tmp_path):
    expected = recording("occupancy/datatest.viterbi.txt").read_text().split()
    header, *rows = csv.reader(recording("occupancy/datatest.txt").read_text().splitlines())
    readings = [dict(zip(header[1:6], map(float, row[2:7]), strict=True)) for row in rows]
    config = write_config(tmp_path, broker, model=recording("occupancy/model.json"))
    async with watching(broker) as seen, Process(config) as service:
        await flood(broker, [("in/office", json.dumps(reading).encode()) for reading in readings])
        commits = await seen.wait("out/office", len(expected))
        assert await service.end() == 0
    assert [c["state"] for c in commits] == expected
    assert sum(c["lag"] == 0 for c in commits) >= 0.99 * len(commits)


@pytest.mark.long
async def test_the_room_recording_as_16_topics_commits_what_the_file_does(mosquitto, tmp_path, cli):
    broker, room, model = (
        mosquitto(),
        recording("room/Occupancy_Estimation.csv"),
        tmp_path / "m.json",
    )
    cli("fit", room, "--labels", "Room_Occupancy_Count", "--period", "30s", "-o", model)
    expected = [
        json.loads(line) for line in cli("decode", model, room, "--format", "jsonl").splitlines()
    ]
    config = write_config(
        tmp_path,
        broker.url,
        model=model,
        input="in/{feature}",
        output="out/room",
        time="at",
        allowance=2,
    )
    async with watching(broker.url, ["out/room"]) as seen, Process(config):
        replay = await asyncio.create_subprocess_exec(
            *COMMAND, "replay", config, room, "--broker", broker.url, "--speed", "inf"
        )
        assert await replay.wait() == 0
        # Silence would close the last tick half a minute later. A reading after it does so now.
        await seen.send("in/S1_Temp", {"value": 25, "at": "2018-01-12T00:00:00Z"})
        commits = await seen.wait("out/room", len(expected))
    assert len(expected) > 10_000
    for live, filed in zip(commits, expected, strict=False):
        assert [live.get(k) for k in ("index", "time", "state", "restart")] == [
            filed.get(k) for k in ("index", "time", "state", "restart")
        ]
