"""One bit of a state folder is flipped, a thousand times over."""

import random
import shutil
from collections import Counter

import pytest

from streamhmm.errors import InputError
from streamhmm.readings.reading import Envelope, moment_at
from streamhmm.service.service import Service
from streamhmm.state.folder import opened
from streamhmm.streams.config import Config
from streamhmm.streams.plan import plans_for
from tests.support.brokers import write_config
from tests.support.fleets import NOW
from tests.support.models import level_model

STREAMS = [f"s{number}" for number in range(60)]


def contents(store):
    """All that the service's future depends on."""
    streams = {key: store.streams.fetch(("test", key)) for key in STREAMS}
    store.outbox.release()
    outbox, batch = [], (None, [])
    while batch := store.outbox.next_batch(batch[0]):
        outbox += [message for message in batch[1] if message[0] != "streamhmm/errors"]
    settings = [store.get(name) for name in ("epoch", "client_id")]
    latest = store.latest.deliveries, store.latest.progress, store.history()
    return streams, (outbox, settings, latest, store.decoders(), list(store.shelved()))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Folders with a long stream, an outbox and a backlog: one stopped, and one as if killed."""
    place, chance = tmp_path_factory.mktemp("damage"), random.Random(0)
    level_model(transitions=[[1, 0], [0, 1]]).save(place / "m.toml")
    config = Config.load(write_config(place, "mqtt://127.0.0.1", model="m.toml", max_lag=5000))
    plans = plans_for(config)
    with opened(place / "stopped") as store:
        service = Service(config, plans, store)
        for number, keys in enumerate([STREAMS, ["s0"] * 700, STREAMS[:5], STREAMS[3:9]]):
            for key in keys:
                payload = b"%f" % chance.gauss(5, 0.1)
                service.deliveries.is_new(key.encode(), payload, 1 + number, False)
                service.fleet.feed(Envelope(f"in/{key}", payload), moment_at(NOW * 10**6))
            store.outbox.post(service.take_messages()[:20])
            store.shelve([Envelope("in/s1", b"%d" % number)])
            service.save(has_progressed=True)
        shutil.copytree(place / "stopped", place / "killed")
        return place, config, plans, contents(store)


def outcome(folder, config, plans, expected):
    try:
        with opened(folder) as store:
            service = Service(config, plans, store)
            streams, rest = contents(store)
            causes = " ".join(report["cause"] for report in service.reporter.groups.values())
    except InputError as error:
        assert str(folder) in str(error)
        return "refused"
    assert rest == expected[1]
    missing = [key for key in STREAMS if streams[key] != expected[0][key]]
    assert all(streams[key] is None and f'stream "{key}" of' in causes for key in missing)
    assert len(missing) <= 1
    return "set aside" if missing else "right"


@pytest.mark.parametrize(
    ("name", "seed"), [("stopped", 0), ("stopped", 1), ("killed", 2), ("killed", 3)]
)
def test_a_flip_ends_in_a_refusal_a_named_stream_or_the_right_result(made, tmp_path, name, seed):
    place, *rest = made
    files = {path.name: path.read_bytes() for path in (place / name).iterdir()}
    # Most of a database is zeros, where a flip is harmless.
    used = [(file, at) for file in sorted(files) for at, byte in enumerate(files[file]) if byte]
    every = [(file, at) for file in sorted(files) for at in range(len(files[file]))]
    chance, outcomes = random.Random(seed), Counter()
    for number in range(250):
        file, at = chance.choice(used if number % 5 else every)
        damaged = bytearray(files[file])
        damaged[at] ^= 1 << chance.randrange(8)
        (folder := tmp_path / "state").mkdir()
        for each, data in (files | {file: damaged}).items():
            (folder / each).write_bytes(data)
        print(file, at, damaged[at])
        outcomes[outcome(folder, *rest)] += 1
        shutil.rmtree(folder)
    print(outcomes)
    assert outcomes["refused"] and outcomes["right"]
    assert outcomes["set aside"] or name == "killed"
