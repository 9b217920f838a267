"""What is written to disk, and what waits."""

from streamhmm.mqtt import holding
from streamhmm.readings.reading import Envelope
from streamhmm.state.outbox_rows import OutboxRows
from streamhmm.streams import stream
from tests.support.brokers import Process, running, until, watching, write_config
from tests.support.fleets import Bench
from tests.support.models import level_model


def on_a_grid(folder, url):
    level_model(period=0.02, gap=60).save(folder / "m.toml")
    return write_config(folder, url, model="m.toml", publish="changes")


async def settle(service, seen):
    await seen.send("in/a", 0)
    await seen.wait("out/a")
    await until(lambda: not service.outbox_depth and not service.outbox.untidy)
    return service.store.latest.saves


async def test_silent_ticks_and_refreshes_write_nothing(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "REFRESH", 100_000)
    broker = mosquitto()
    async with watching(broker.url) as seen, running(on_a_grid(tmp_path, broker.url)) as service:
        saves = await settle(service, seen)
        await seen.wait("out/a/current", len(seen.on("out/a/current")) + 10)
        assert service.store.latest.saves == saves


async def test_refreshes_are_not_stored_with_another_streams_news(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "REFRESH", 0)
    broker, stored, post = mosquitto(), [], OutboxRows.post

    def note(rows, messages, *more):
        stored.extend(topic for topic, _, _ in messages)
        post(rows, messages, *more)

    async with watching(broker.url) as seen, running(on_a_grid(tmp_path, broker.url)) as service:
        await settle(service, seen)
        monkeypatch.setattr(OutboxRows, "post", note)
        for count in range(1, 5):
            await seen.send("in/b", 10 * (count % 2))
            await seen.wait("out/b", count)
    assert set(stored) == {"out/b", "out/b/current"}


def test_on_a_grid_a_provisional_change_is_no_reason_to_write():
    bench = Bench.of(level_model(means=(0, 2), period=1), publish="changes", max_lag=256)
    bench.send(-5).wait(10)
    bench.fleet.feed(Envelope("in", b"2.2"), bench.listening.now())
    (stream,) = bench.fleet.resident.values()
    stream.wake(bench.listening.now(bench.listening.clock + 500_000), bench.out)
    assert [(event.state, event.settled) for event in bench.out.events][-1] == ("on", "off")
    assert not bench.out.has_news


async def test_readings_that_change_no_state_share_a_write(mosquitto, tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "LONGEST_HOLD", 2.0)
    broker = mosquitto()
    async with watching(broker.url) as seen, running(on_a_grid(tmp_path, broker.url)) as service:
        saves = await settle(service, seen)
        for count in range(2, 10):
            await seen.send("in/a", 0)
            await until(lambda count=count: service.received == count)
        assert service.store.latest.saves == saves
        await until(lambda: service.store.latest.saves == saves + 1)


async def test_a_kill_loses_no_reading_that_waited_for_a_write(mosquitto, tmp_path):
    broker = mosquitto()
    level_model().save(tmp_path / "m.toml")
    config = write_config(tmp_path, broker.url, model="m.toml", publish="changes")
    async with watching(broker.url) as seen, Process(config) as service:
        await seen.send("in/a", 0)
        await seen.wait("out/a")
        await seen.send("in/a", 0, 0, 0, "bad")
        await seen.wait("streamhmm/errors")
        await service.end(9)
        await service.start()
        await seen.send("in/a", 10)
        await until(lambda: seen.on("out/a")[-1]["state"] == "on")
    assert seen.on("out/a")[-1]["index"] == 4
