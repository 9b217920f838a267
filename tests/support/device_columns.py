"""Whether a frame is taken for one device's."""

import contextlib
from unittest import mock

from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import roll_call
from streamhmm.tables.frames import Frame
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.rows import read_rows
from streamhmm.tables.table import Table
from tests.support.models import level_model

ASKED = "asked"


def count_streams(frame, folder, given_as):
    """Or ASKED."""
    features = scorer_of(level_model()).features
    try:
        if given_as == "file":
            frame.to_csv(folder / "f.csv", index=False)
            table = Table(folder / "f.csv", ReadOptions(), features)
            parts = read_rows(table, features, timed=False)
        else:
            parts = Frame(frame, ["power"], None, "f").rows(features, None, False)[0][0]
        return len({rows.batch.stream for rows in parts})
    except InputError as error:
        if "several series apart" not in str(error):
            raise
        return ASKED


@contextlib.contextmanager
def no_roll_call():
    """For tests of what the readings show. Their simple ids would be asked about in any case."""
    with mock.patch.object(roll_call, "_MOST_NAMES", 0):
        yield
