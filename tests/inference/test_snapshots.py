import zlib

import msgspec
import pytest

from streamhmm import Decoder, Model, ModelError
from streamhmm.kernels.memory import BEST, MAX_LAG, OLDEST, RESTART, STEPS
from tests.support.models import level_model

MODEL = level_model()


def snapshot():
    decoder = Decoder(MODEL, max_lag=9)
    decoder.push_many([0, 5, 5])
    return decoder.snapshot()


def test_holds_the_lag_and_opens_with_a_reloaded_model(tmp_path):
    MODEL.save(tmp_path / "m.toml")
    restored = Decoder.restore(Model.load(tmp_path / "m.toml"), snapshot())
    assert (restored.max_lag, restored.steps, restored.current) == (9, 3, "off")


def test_refuses_another_model():
    with pytest.raises(ModelError, match="another model"):
        Decoder.restore(level_model(means=(0, 10.001)), snapshot())


def test_any_cut_or_changed_byte_is_refused():
    good = snapshot()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 2]) + good[at + 1 :]):
            with pytest.raises(ValueError, match="snapshot"):
                Decoder.restore(MODEL, bad)


def test_a_backpointer_out_of_range_is_refused_whatever_the_checksum():
    good = snapshot()
    fields = msgspec.msgpack.decode(good[5:-4])
    fields[3] = b"\x09" + fields[3][1:]
    body = good[:5] + msgspec.msgpack.encode(fields)
    with pytest.raises(ValueError, match="damaged"):
        Decoder.restore(MODEL, body + zlib.crc32(body).to_bytes(4, "little"))


@pytest.mark.parametrize(
    ("slot", "value"),
    [(STEPS, 99), (OLDEST, -1), (RESTART, 2), (BEST, 2), (BEST, -2), (MAX_LAG, 0)],
)
def test_a_number_out_of_range_is_refused_whatever_the_checksum(slot, value):
    good = snapshot()
    fields = msgspec.msgpack.decode(good[5:-4])
    fields[1][slot] = value
    body = good[:5] + msgspec.msgpack.encode(fields)
    with pytest.raises(ValueError, match="damaged"):
        Decoder.restore(MODEL, body + zlib.crc32(body).to_bytes(4, "little"))
