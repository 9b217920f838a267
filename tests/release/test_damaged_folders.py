"""One bit is flipped in a state folder that the release wrote, before it is upgraded."""

import gzip
import random
from collections import Counter

from streamhmm.errors import InputError
from streamhmm.state.folder import opened
from streamhmm.streams.record import read_record
from tests.release.resuming import FIXTURES


def streams_in(folder, data):
    folder.mkdir()
    (folder / "state.db").write_bytes(data)
    with opened(folder) as store:
        decoders = [name for name, _, _ in store.decoders()]
        names = [(d, key) for d in decoders for page in store.streams.pages(d) for key in page]
        return [read_record(store.streams.fetch(name)) for name in names], store.set_aside


def test_a_flip_ends_in_a_refusal_a_named_stream_or_every_stream(tmp_path):
    whole = gzip.decompress((FIXTURES / "on_grid/state.db.gz").read_bytes())
    expected, _ = streams_in(tmp_path / "whole", whole)
    # The outbox fills most of the file, so each of the first pages is aimed at in turn.
    used = [at for at, byte in enumerate(whole[: 12 * 4096]) if byte]
    chance, outcomes = random.Random(0), Counter()
    for number in range(60):
        damaged = bytearray(whole)
        damaged[chance.choice(used)] ^= 1 << chance.randrange(8)
        try:
            records, set_aside = streams_in(tmp_path / str(number), damaged)
        except InputError:
            outcomes["refused"] += 1
            continue
        outcomes["set aside" if set_aside else "right"] += 1
        assert len(records) + len(set_aside) == len(expected), number
    assert outcomes["refused"] and outcomes["right"], outcomes
