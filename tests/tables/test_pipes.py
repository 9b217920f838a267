"""What a pipe's first lines did not show must not be misread when it comes."""

import io
import json
import sys

import pytest

from streamhmm.errors import InputError
from tests.support.files import Pipe
from tests.support.models import level_model

START = 1772357400


@pytest.fixture
def piped(cli, tmp_path, monkeypatch):
    """Decodes records that come one line at a time."""

    def decode(records, as_json, *options, **model):
        lines = [",".join(records[0]), *(",".join(map(str, r.values())) for r in records)]
        lines = map(json.dumps, records) if as_json else lines
        pipe = Pipe(*(f"{line}\n".encode() for line in lines))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(pipe)))
        level_model(**model).save(tmp_path / "m.json")
        return cli("decode", tmp_path / "m.json", "-", *options).splitlines()[1:]

    return decode


def records(column, cells):
    return [{"time": START + n, "power": n % 11, column: cell} for n, cell in enumerate(cells)]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("model", [{}, {"units": {"power": "W"}}])
def test_a_unit_that_changes_is_refused(piped, as_json, model):
    with pytest.raises(InputError, match="give them one unit"):
        piped(records("unit", ["W"] * 9 + ["kW"]), as_json, **model)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("column", "cells"),
    [("id", [7] * 400 + [9]), ("device", "aba"), ("plug", "ab" * 20), ("room", "aab" * 20)],
)
def test_a_second_device_is_not_mixed_with_the_first(piped, as_json, column, cells):
    with pytest.raises(InputError, match=f'say --streams-by "{column}"'):
        piped(records(column, cells), as_json)
    rows = piped(records(column, cells), as_json, "--streams-by", column)
    assert {row.split(",")[0] for row in rows} == set(map(str, cells))


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("column", "cells"),
    [("id", range(40)), ("mode", "a" * 20 + "b" * 20), ("switch", ["on", "off"] * 20)],
)
def test_other_columns_may_change(piped, as_json, column, cells):
    assert len(piped(records(column, cells), as_json)) == 40
