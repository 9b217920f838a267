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


@pytest.mark.parametrize("a_time", [2, 10, 300, None])
@pytest.mark.parametrize("order", ["one after another", "in turn"])
def test_rows_that_share_a_time_are_paired_in_their_order(tmp_path, a_time, order):
    readings = [(n, stream, name) for stream in "ab" for name in "xy" for n in range(600)]
    if order == "in turn":
        readings.sort()
    lines = ["stream,sensor,value" + ",time" * bool(a_time)]
    for n, stream, name in readings:
        lines += [f"{stream},{name},{n}" + (f",{NOW + n // a_time}" if a_time else "")]
    (path := tmp_path / "f.csv").write_text("\n".join(lines))
    found = list(rows_of(path, "xy"))
    for stream in "ab":
        expected = [(a_time and n // a_time, stream, str(n), str(n)) for n in range(600)]
        assert [row for row in found if row[1] == stream] == expected


@pytest.mark.parametrize("key", [None, lambda cell: cell[1]], ids=["blocks", "in turn"])
def test_a_blank_keeps_its_series_place(tmp_path, key):
    cells = sorted(((name, n) for name in "xy" for n in range(6)), key=key)
    lines = [f"{NOW},a,{name},{'' if (name, n) == ('x', 1) else n}" for name, n in cells]
    (path := tmp_path / "f.csv").write_text("\n".join(["time,stream,sensor,value", *lines]))
    expected = [(str(n) * (n != 1), str(n)) for n in range(6)]
    assert [row[2:] for row in rows_of(path, "xy")] == expected


def test_a_slower_series_is_spread_over_the_rows_of_its_time(tmp_path):
    lines = [f"{NOW},a,{name},{n}" for name, count in [("y", 2), ("x", 4)] for n in range(count)]
    (path := tmp_path / "f.csv").write_text("\n".join(["time,stream,sensor,value", *lines]))
    expected = [("0", "0"), ("1", ""), ("2", "1"), ("3", "")]
    assert [row[2:] for row in rows_of(path, "xy")] == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_pairs_do_not_depend_on_where_chunks_end(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    names = [name for _ in range(600) for name in chance.choice("xy") * chance.randint(1, 4)]
    lines = [f"{NOW + n // 9},a,{name},{n}" for n, name in enumerate(names)]
    (path := tmp_path / "f.csv").write_text("\n".join(["time,stream,sensor,value", *lines]))
    in_chunks = list(rows_of(path, "xy"))
    cells = [int(cell) for row in in_chunks for cell in row[2:] if cell]
    assert sorted(cells) == list(range(len(names)))
    monkeypatch.setattr(text, "BLOCK", 1 << 20)
    monkeypatch.setattr(ordering, "_PIECE", 1 << 20)
    assert list(rows_of(path, "xy")) == in_chunks


def test_too_many_rows_do_not_wait_for_the_next_series(tmp_path, monkeypatch):
    monkeypatch.setattr(widening, "_MOST_WAITING", 300)
    lines = [f"a,{name},{n}" for name in "xy" for n in range(600)]
    (path := tmp_path / "f.csv").write_text("\n".join(["stream,sensor,value", *lines]))
    with pytest.raises(InputError, match="line 2: over 300 rows"):
        list(rows_of(path, "xy"))


@pytest.mark.parametrize("header", ["time,sensor,value", "time,room,power"])
def test_an_error_names_the_line_that_the_row_had_before_it_was_sorted(cli, tmp_path, header):
    lines = [f"{NOW - n},power,{'ERR' if n == 321 else n % 11}" for n in range(500)]
    (tmp_path / "f.csv").write_text("\n".join([header, *lines]))
    level_model().save(tmp_path / "m.toml")
    with pytest.raises(InputError, match="line 323,"):
        cli("decode", tmp_path / "m.toml", tmp_path / "f.csv")
