"""A file's content as the steps that `fit` would learn from."""

import io

import numpy as np

from streamhmm.kernels.resample import ABSENT
from streamhmm.model.scoring import scorer_of
from streamhmm.tables.dataset import read_streams
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.files import File
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from streamhmm.tables.training import load_training
from tests.support.models import level_model


class Loaded:
    """`streams` has each one's rows by feature, with None for an empty cell."""

    def __init__(self, folder, content, label=None, features=(), **options):
        (path := folder / "f").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        file = File(path, ReadOptions(**options), [], label)
        training = load_training([file], features, None, None)
        self.left_out, self.warnings = training.left_out, training.data.warnings
        self.labels = training.data.labels
        self.streams, self.times = {}, []
        for rows in read_streams([file], training.features, timed=False).batches:
            self.streams[rows.stream] = {
                feature.name: [None if v == ABSENT else feature.decoded(v) for v in column.tolist()]
                for feature, column in zip(training.features, rows.values.T, strict=False)
            }
            if rows.times is not None:
                self.times += np.datetime_as_string(rows.times.astype("M8[us]"), "s").tolist()
        self.values = self.streams.get(None)


def states_in(path):
    """Those that the level model gives a file or a pipe."""
    rows = Table(path, ReadOptions(), scorer_of(level_model()).features)
    return [each.state for _, some, _ in decode_table(level_model(), rows, 8) for each in some]


def table(header, *columns, separator=","):
    return "\n".join(
        [header, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))]
    )


class Pipe(io.RawIOBase):
    """Gives one part at each read."""

    def __init__(self, *parts):
        self.parts = list(parts)

    def readable(self):
        return True

    def readinto(self, buffer):
        part = self.parts.pop(0) if self.parts else b""
        buffer[: len(part)] = part
        return len(part)
