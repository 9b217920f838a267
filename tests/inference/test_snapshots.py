import zlib

import msgspec
import numpy as np
import pytest

from streamhmm import Decoder, Model, ModelError
from streamhmm.kernels.memory import BEST, MAX_LAG, OLDEST, RESTART, STEPS
from tests.support.classifiers import classified_model, readings
from tests.support.models import level_model

MODEL = level_model()
CLASSIFIED = classified_model()
WINDOWS, LAST = 6, 7  # places among a snapshot's fields


def snapshot():
    decoder = Decoder(MODEL, max_lag=9)
    decoder.push_many([0, 5, 5])
    return decoder.snapshot()


def classified_snapshot():
    decoder = Decoder(CLASSIFIED, track=True)
    decoder.push_many(readings(30))
    return decoder.snapshot()


def fields_of(good):
    return msgspec.msgpack.decode(good[5:-4])


def sealed(fields, version=2):
    body = b"SHMM" + bytes([version]) + msgspec.msgpack.encode(fields)
    return body + zlib.crc32(body).to_bytes(4, "little")


def test_holds_the_lag_and_opens_with_a_reloaded_model(tmp_path):
    MODEL.save(tmp_path / "m.toml")
    restored = Decoder.restore(Model.load(tmp_path / "m.toml"), snapshot())
    assert (restored.max_lag, restored.steps, restored.current) == (9, 3, "off")


def test_refuses_another_model():
    with pytest.raises(ModelError, match="another model"):
        Decoder.restore(level_model(means=(0, 10.001)), snapshot())


@pytest.mark.parametrize(("model", "make"), [(MODEL, snapshot), (CLASSIFIED, classified_snapshot)])
def test_any_cut_or_changed_byte_is_refused(model, make):
    good = make()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 2]) + good[at + 1 :]):
            with pytest.raises(ValueError, match="snapshot"):
                Decoder.restore(model, bad)


def test_a_backpointer_out_of_range_is_refused_whatever_the_checksum():
    fields = fields_of(snapshot())
    fields[3] = b"\x09" + fields[3][1:]
    with pytest.raises(ValueError, match="damaged"):
        Decoder.restore(MODEL, sealed(fields))


@pytest.mark.parametrize(
    ("slot", "value"),
    [(STEPS, 99), (OLDEST, -1), (RESTART, 2), (BEST, 2), (BEST, -2), (MAX_LAG, 0)],
)
def test_a_number_out_of_range_is_refused_whatever_the_checksum(slot, value):
    fields = fields_of(snapshot())
    fields[1][slot] = value
    with pytest.raises(ValueError, match="damaged"):
        Decoder.restore(MODEL, sealed(fields))


def test_the_first_version_opens_and_a_later_one_asks_for_an_upgrade():
    fields = fields_of(snapshot())
    assert Decoder.restore(MODEL, sealed(fields, version=1)).snapshot() == snapshot()
    with pytest.raises(ValueError, match="version 3, not 2; upgrade"):
        Decoder.restore(MODEL, sealed(fields, version=3))


def opening_with(number):
    return lambda data: np.float64(number).tobytes() + data[8:]


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (WINDOWS, lambda data: b""),
        (WINDOWS, lambda data: data[:-1]),
        (WINDOWS, lambda data: data + bytes(8)),
        (WINDOWS, lambda data: "text"),
        (WINDOWS, opening_with(np.nan)),
        (WINDOWS, opening_with(np.inf)),
        (LAST, lambda data: data[:-8]),
        (LAST, lambda data: data + bytes(8)),
        (LAST, opening_with(3)),  # the door has three symbols
        (LAST, opening_with(-1)),
        (LAST, opening_with(np.inf)),
    ],
)
def test_bad_windows_or_a_bad_last_observation_are_refused_whatever_the_checksum(place, change):
    fields = fields_of(classified_snapshot())
    assert Decoder.restore(CLASSIFIED, sealed(fields)).steps == 30
    fields[place] = change(fields[place])
    with pytest.raises(ValueError, match="damaged"):
        Decoder.restore(CLASSIFIED, sealed(fields))
