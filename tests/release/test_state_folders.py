"""State folders that the release wrote, carried on by a real process through a real broker."""

import json
from collections import defaultdict

import pytest

from tests.release.resuming import StateFolder, read_json, states_by_topic
from tests.support.brokers import flood, until, watching

FOLDERS = ["off_grid", "on_grid"]
ARRIVAL = "out/arrival/a"  # timed on arrival, so its future depends on when the test runs


def payloads_by_topic(messages):
    topics = defaultdict(list)
    for topic, payload, *_ in messages:
        topics[topic].append(payload)
    return topics


async def stop(process, published):
    """Once the status has come, so has everything before it."""
    assert await process.end() == 0, process.log
    await until(lambda: ("streamhmm/status", b"offline") in published)


async def wait_for_states(folder, published, expected):
    def all_there():
        found = folder.new_states(published)
        return all(len(found.get(topic, [])) >= len(expected[topic]) for topic in expected)

    await until(lambda: len(published) >= len(folder.outbox))
    await until(all_there)


def check_outbox(folder, published):
    """It comes first on each topic, byte for byte and once."""
    found = payloads_by_topic(published)
    assert len(folder.outbox) > 5000
    for topic, payloads in payloads_by_topic(folder.outbox).items():
        assert found[topic][: len(payloads)] == payloads, topic
        assert not set(found[topic][len(payloads) :]) & set(payloads), topic


def check_states(folder, published, expected):
    found = folder.new_states(published)
    assert found.keys() == expected.keys()
    for topic in expected.keys() - {ARRIVAL}:
        # More may follow, once the service sees how long ago the backlog ends.
        assert found[topic][: len(expected[topic])] == expected[topic], topic
    for topic, states in states_by_topic(published).items():
        indexes = [state["index"] for state in states]
        assert indexes == sorted(set(indexes)), topic
        if not topic.startswith("out/changes/"):
            assert indexes == list(range(indexes[0], indexes[-1] + 1)), topic
        assert {state["epoch"] for state in states} == {folder.settings["epoch"]}, topic
    if ARRIVAL in expected:
        # The pending steps, and last the open tick, whose reading alone says "occupied".
        kept = found[ARRIVAL][: len(expected[ARRIVAL])]
        assert [(s["index"], s["time"]) for s in kept] == [
            (s["index"], s["time"]) for s in expected[ARRIVAL]
        ]
        assert kept[-1]["state"] == "occupied"
    assert "streamhmm/errors" not in payloads_by_topic(published)


@pytest.mark.parametrize("name", FOLDERS)
async def test_the_same_config_carries_on(name, mosquitto, tmp_path):
    """Each backlog begins with a retry, which would change the states if it were taken."""
    url, folder = mosquitto().url, StateFolder(name, tmp_path)
    case = read_json(f"{name}/expected.json")["same"]
    async with folder.resumed(url, f"{name}/service.toml", case["backlog"]) as (process, published):
        await wait_for_states(folder, published, case["states"])
        if ARRIVAL in case["states"]:
            await flood(url, [("in/arrival/a", json.dumps({"sound": -20}).encode())])
            await until(lambda: folder.new_states(published)[ARRIVAL][-1]["state"] == "empty")
        await stop(process, published)
    check_outbox(folder, published)
    check_states(folder, published, case["states"])
    assert "lost our session" not in process.log

    retained = {topic for topic, _, retain in folder.outbox if retain}
    async with watching(url, ["out/#"]) as seen:
        await until(lambda: retained <= {topic for topic, _ in seen.messages})


@pytest.mark.parametrize("name", FOLDERS)
async def test_removed_decoders_flush_and_the_retired_one_returns(name, mosquitto, tmp_path):
    """A removed decoder can be flushed only from the config and model that the database holds."""
    url, folder = mosquitto().url, StateFolder(name, tmp_path)
    case = read_json(f"{name}/expected.json")["swapped"]
    async with folder.resumed(url, "retired.toml", []) as (process, published):
        await flood(url, [(topic, json.dumps(sent).encode()) for topic, sent in case["readings"]])
        await wait_for_states(folder, published, case["states"])
        await stop(process, published)
    check_outbox(folder, published)
    check_states(folder, published, case["states"])
