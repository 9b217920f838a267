"""`make test-brokers`. aedes and ActiveMQ are left to `make benchmark SECTIONS=brokers`."""

import pytest

from streamhmm.state.tally import Tally
from tests.support.brokers import Mosquitto, Process, running, until, watching, write_config
from tests.support.loads import Echoes, RepeatingEchoes
from tests.support.models import level_model
from tests.support.ordeals import ordeal
from tests.support.other_brokers import Nats, RabbitMq


@pytest.mark.parametrize("kind", [Nats, RabbitMq, Mosquitto])
async def test_kills_lose_and_double_nothing(kind, tmp_path):
    with kind(tmp_path) as broker:
        counts = await ordeal(broker, "kill", 8, Echoes, 0, broker.protocol, rate=400, linger=4)
    assert counts.pop("inputs") > 500
    del counts["published twice"]
    if kind is Nats:  # it sends the unacknowledged after newer ones
        del counts["out of order"]
    assert counts == dict.fromkeys(counts, 0)


@pytest.mark.parametrize("kind", [Nats, RabbitMq])
async def test_kills_lose_no_payload_that_repeats(kind, tmp_path):
    with kind(tmp_path) as broker:
        counts = await ordeal(broker, "kill", 4, RepeatingEchoes, 0, broker.protocol, 400, linger=4)
    assert counts["lost"] == 0 < counts["inputs"]


async def test_what_nats_sends_again_on_a_live_connection_is_counted_once(tmp_path):
    """Acknowledgements wait while no state is published, and here for longer than NATS does."""
    with Nats(tmp_path, ack_wait="500ms") as broker:
        config = write_config(tmp_path, broker.url, publish="changes")
        async with watching(broker.url) as seen, running(config) as service:
            for number in range(5):
                await seen.send("in/a", {"activity": "walk", "n": number})
                await seen.wait("out/a")
            await until(lambda: service.out.outcomes["redelivered"] and not service.fleet.changed)
            assert service.fleet.resident["test", "a"].decoder.steps == 5


async def test_a_topic_that_nats_hangs_up_on_is_named_and_stops_no_other(tmp_path):
    with Nats(tmp_path) as broker:
        config = write_config(tmp_path, broker.url, input="in", key={"id": "name"})
        async with watching(broker.url) as seen:
            for count in (1, 2):  # and after a restart, with its states still waiting
                async with Process(config) as service:
                    readings = [{"name": name, "activity": "walk"} for name in ("a b", "c")]
                    await seen.send("in", *readings)
                    await until(lambda n=count: len({m["index"] for m in seen.on("out/c")}) == n)
                    await until(lambda: '"out/a b": the broker refused' in service.log)


@pytest.mark.parametrize("kind", [Nats, RabbitMq])
async def test_a_topics_first_repeats_are_kept_if_a_kill_finds_them_unsaved(kind, tmp_path):
    level_model().save(tmp_path / "m.toml")
    rising = [number / 10 for number in range(9)]
    with kind(tmp_path) as broker:
        config = write_config(tmp_path, broker.url, model="m.toml", publish="changes")
        async with watching(broker.url) as seen, Process(config) as service:
            await seen.send("in/a", *rising)
            await seen.send("in/other", 0)
            await seen.wait("out/other")
            await until(lambda: Tally(tmp_path / "service.state/saves").settled)
            await seen.send("in/a", *rising[:4:-1], "bad")
            await seen.wait("streamhmm/errors")
            await service.end(9)
            await service.start()
            await seen.wait("streamhmm/errors", 2)
            await seen.send("in/a", 10)
            await until(lambda: seen.on("out/a")[-1]["state"] == "on")
    assert seen.on("out/a")[-1]["index"] == 13
