import random

import pytest

from streamhmm.readings.reading import Envelope, moment_at
from streamhmm.service.service import prepared
from streamhmm.streams.config import Config
from tests.support.brokers import write_config, written_bytes
from tests.support.classifiers import classified_level_model
from tests.support.fleets import NOW
from tests.support.models import level_model

NAME = "test", "a"
APART = [[1, 0], [0, 1]]  # its paths never meet, so every step waits for `max_lag`


def service_for(folder, model, max_lag):
    model.save(folder / "m.json")
    config = write_config(folder, "mqtt://127.0.0.1", model="m.json", max_lag=max_lag)
    return prepared(Config.load(config))


def feed(service, values):
    for value in values:
        service.fleet.feed(Envelope("in/a", b"%f" % value), moment_at(NOW * 10**6))
    service.out.events.clear()
    service.save(has_progressed=False)


@pytest.mark.parametrize(
    "model",
    [
        level_model(transitions=APART),
        level_model(transitions=[[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]),
        classified_level_model(transitions=APART),
    ],
)
def test_a_long_record_comes_back_as_it_was(tmp_path, model):
    chance, stored = random.Random(0), None
    for _ in range(4):
        with service_for(tmp_path, model, 2000) as service:
            assert service.store.streams.fetch(NAME) == stored
            for _ in range(15):
                level = chance.choice([5] * 8 + [0, 10])
                feed(
                    service, [chance.gauss(level, 0.01) for _ in range(chance.choice([1, 50, 900]))]
                )
                stored = service.fleet.resident[NAME].dump()
                assert service.store.streams.fetch(NAME) == stored


def test_a_message_under_the_longest_lag_writes_little(tmp_path):
    with service_for(tmp_path, level_model(transitions=APART), 65_536) as service:
        feed(service, [5] * 66_000)
        before = written_bytes("self", "wchar")
        for _ in range(20):
            feed(service, [5])
        assert written_bytes("self", "wchar") - before < 20 * 16_000
