"""Sorting and widening, where a file has many chunks."""

import random

import pytest

from streamhmm.errors import InputError
from streamhmm.tables import ordering, spool, text, widening
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from tests.support.fleets import NOW
from tests.support.models import level_model


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1024)
    monkeypatch.setattr(ordering, "_PIECE", 3)
    monkeypatch.setattr(spool, "_IN_MEMORY", 1)
    monkeypatch.setattr(widening, "_MOST_CELLS", 1)


def rows_of(path, names):
    """(time in seconds, stream, the cells) for each."""
    table = Table(path, ReadOptions())
    wanted = [table.stream_column, *map(table.column, names)]
    for chunk, times in table.chunks(wanted[1:], by_time=True):
        cells = [chunk.columns[column].to_pylist() for column in wanted]
        seconds = [None] * chunk.size if times is None else (times // 10**6 - NOW).tolist()
        yield from zip(seconds, *cells, strict=True)


@pytest.mark.parametrize("times", [1, 7, 5000])
def test_shuffled_rows_are_sorted_and_ties_keep_their_order(tmp_path, times):
    chance = random.Random(times)
    rows = [(chance.randrange(times), "a", str(n)) for n in range(1500)]
    lines = [f"{NOW + time},{stream},{cell}" for time, stream, cell in rows]
    (path := tmp_path / "f.csv").write_text("\n".join(["time,stream,x", *lines]))
    assert list(rows_of(path, ["x"])) == sorted(rows, key=lambda row: row[0])


def test_a_shuffled_long_table_gives_the_wide_one(tmp_path):
    chance, wide, lines = random.Random(0), [], []
    for time in range(200):
        for stream in "ab":
            cells = [str(chance.randrange(99)) * (chance.random() < 0.7) for _ in "xyz"]
            named = zip("xyz", cells, strict=True)
            lines += [f"{NOW + time},{stream},{name},{cell}" for name, cell in named if cell]
            wide += [(time, stream, *cells)] * any(cells)
    chance.shuffle(lines)
    (path := tmp_path / "f.csv").write_text("\n".join(["time,stream,sensor,value", *lines]))
    found = list(rows_of(path, "xyz"))
    assert sorted(found) == wide
    assert [row[0] for row in found] == [row[0] for row in wide]


def test_with_no_times_a_row_ends_when_a_series_comes_again(tmp_path):
    lines = [f"a,{name},{n}" for n in range(500) for name in ("xy" if n % 7 else "x")]
    (path := tmp_path / "f.csv").write_text("\n".join(["stream,sensor,value", *lines]))
    expected = [(None, "a", str(n), str(n) * bool(n % 7)) for n in range(500)]
    assert list(rows_of(path, "xy")) == expected


@pytest.mark.parametrize("header", ["time,sensor,value", "time,room,power"])
def test_an_error_names_the_line_that_the_row_had_before_it_was_sorted(cli, tmp_path, header):
    lines = [f"{NOW - n},power,{'ERR' if n == 321 else n % 11}" for n in range(500)]
    (tmp_path / "f.csv").write_text("\n".join([header, *lines]))
    level_model().save(tmp_path / "m.toml")
    with pytest.raises(InputError, match="line 323,"):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")
