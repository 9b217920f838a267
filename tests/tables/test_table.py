import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from streamhmm.errors import InputError
from streamhmm.model.observations import Feature
from streamhmm.readings.batch import Batch
from streamhmm.tables import text
from streamhmm.tables.dataset import Streams, as_dataset
from streamhmm.tables.files import File
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.rows import read_rows
from streamhmm.tables.survey import choose_features
from streamhmm.tables.table import Table
from streamhmm.tables.training import load_training

FEATURES = [Feature("power", None), Feature("Tür", ["open", "shut"])]
MOMENTS = [datetime(2026, 3, 12, 23, 59, 50) + timedelta(hours=7 * n) for n in range(4)]
POWER, DOOR = [1234.5, 0.25, None, -3.0], ["open", "shut", "shut", "open"]


def lines(
    separator=",",
    clock="%Y-%m-%d %H:%M:%S",
    number=str,
    header=("time", "power", "Tür"),
    gap="",
    door=str,
):
    rows = [
        (m.strftime(clock), gap if p is None else number(p), door(d))
        for m, p, d in zip(MOMENTS, POWER, DOOR, strict=True)
    ]
    return [separator.join(row) for row in [header, *rows] if row]


def whole(rows, encoding="utf-8", ending="\n"):
    return (ending.join(rows) + ending).encode(encoding)


def parquet():
    pd.DataFrame({"time": MOMENTS, "power": POWER, "Tür": pd.Categorical(DOOR)}).to_parquet(
        data := io.BytesIO()
    )
    return data.getvalue()


CLEAN = lines()
SAVED = {
    "clean": whole(CLEAN),
    "tabs": whole(lines("\t")),
    "spaces after commas": whole(lines(", ")),
    "decimal commas": whole(
        lines(";", "%d.%m.%Y %H:%M:%S", lambda p: f"{p:,}".translate({44: ".", 46: ","}))
    ),
    "quoted thousands": whole(lines(number=lambda p: f'"{p:,}"')),
    "titles": whole(["Export of 4 rows,,", "Site: 12", "", *CLEAN]),
    "separator hint": whole(["sep=;", *lines(";")]),
    "blank rows": whole(["", *CLEAN[:3], "", ",,", *CLEAN[3:], ",,", " "]),
    "bom and crlf": whole(CLEAN, "utf-8-sig", "\r\n"),
    "cr": whole(CLEAN, ending="\r"),
    "utf-16": whole(CLEAN, "utf-16"),
    "cp1252": whole(CLEAN, "cp1252"),
    "case": whole(lines(header=(" Time", "POWER ", "tür"), door=str.upper)),
    "month first": whole(lines(clock="%m/%d/%Y %I:%M:%S %p")),
    "day first": whole(lines(clock="%d/%m/%y %H:%M:%S")),
    "month names": whole(lines(clock="%d %b %Y %H:%M:%S")),
    "date and time apart": whole(
        lines(clock="%Y/%m/%d,%H:%M:%S", header=("Date", "Time", "power", "Tür"))
    ),
    "zones": whole(lines(clock="%Y-%m-%dT%H:%M:%S.000+00:00")),
    "no header": whole(lines(header=())),
    "row names": whole([CLEAN[0], *(f'"{n}",{row}' for n, row in enumerate(CLEAN[1:], 7))]),
    "row names and trailing separators": whole(
        [f"{CLEAN[0]},", *(f"{n},{row}," for n, row in enumerate(CLEAN[1:]))]
    ),
    "units": whole([CLEAN[0], ",-,-", *CLEAN[1:]]),
    "pandas index": whole([f"{n or ''},{row}" for n, row in enumerate(CLEAN)]),
    "trailing separators": whole([CLEAN[0], *(f"{row}," for row in CLEAN[1:])]),
    "unavailable": whole(lines(gap="unavailable")),
    "newest first": whole([CLEAN[0], *CLEAN[:0:-1]]),
    "long": whole(
        ["entity_id,state,last_changed"]
        + [
            f"power,{'unknown' if p is None else p},{m.isoformat()}Z"
            for m, p in zip(MOMENTS, POWER, strict=True)
        ]
        + [f"Tür,{d},{m.isoformat()}Z" for m, d in zip(MOMENTS, DOOR, strict=True)]
    ),
    "json lines": whole(
        json.dumps({"ts": m.replace(tzinfo=UTC).timestamp() * 1000, "power": p, "Tür": d})
        for m, p, d in zip(MOMENTS, POWER, DOOR, strict=True)
    ),
    "parquet": parquet(),
}


def read(tmp_path, content, features=FEATURES, **spelling):
    (path := tmp_path / "f.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    rows = read_rows(Table(path, ReadOptions(**spelling), features), features, timed=False)
    data = as_dataset(Streams([Batch.joined([part.batch for part in rows])], None, []), None)
    return data.times, data.values


def train(path, label=None, period=None, gap=None):
    return load_training([File(path, ReadOptions(), [], label)], [], period, gap)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    times, values = read(tmp_path, SAVED[form])
    assert times.tolist() == [m.replace(tzinfo=UTC).timestamp() * 1e6 for m in MOMENTS]
    np.testing.assert_array_equal(values, [[1234.5, 0], [0.25, 1], [np.nan, 1], [-3, 0]])
    found, _ = choose_features([File(tmp_path / "f.csv", ReadOptions(), [], None)])
    assert [feature.symbols and len(feature.symbols) for feature in found] == [None, 2]


@pytest.mark.parametrize(
    "content",
    [
        "1 2.5 3",
        "1,2.5,3\n",
        "1\n2.5\n3",
        "power\n1\n2,5\n3",
        "1 2.5\n3\n",
        "A title\npower\n1\n\n2.5\n3\n",
    ],
)
def test_plain_lists(tmp_path, content):
    assert read(tmp_path, content, FEATURES[:1])[1].ravel().tolist() == [1, 2.5, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,power\n01/02/2026 10:00,1\n", "say --dates dmy"),
        ("a;power\n1;1,234\n2;5,678\n", "--decimal"),
        ("a,power\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: has 3 values, not 2"),
        ("a,power\n1,2\n3\n5,6\n", "line 3: has 1 values, not 2"),
        ("a,power\n5,2,5\n3,2,75\n", "line 2: has 3 values, not 2"),
        ("a,power\n1,2\n\n3,high\n", 'line 4, column "power": "high" is not a finite number'),
        ("a,power\n1,2\n3,inf\n", "line 3"),
        ('a,power\n1,2\n"3,4\n5,6\n7,8\n', "line 3: opens a quote"),
        ("a,watts\n1,2\n", 'no column "power"; found "a", "watts"'),
        ("power,Power,POWER \n1,2,3\n".replace("power,", "a,"), "2 columns are named"),
        (
            "time,power\n2026-01-01 00:00,1\n2026-01-01 00:01,1\nsoon,2\n",
            'line 4, column "time": "soon" is not a time',
        ),
        ("", "has no rows"),
        ("a,power\n", "has no rows"),
        (b"PK\x03\x04...", "cannot be read as a workbook"),
        (b"PAR1...", "cannot be read as Parquet"),
        ('{"power": 1}\n{"power"\n', "line 2: is not a JSON object"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, content, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content, FEATURES[:1])
    assert message in str(caught.value)


def test_options_settle_what_is_ambiguous(tmp_path):
    content = "time;power\n01/02/2026 10:00;1,234\n"
    for order, decimal, day, value in (
        ("dmy", ",", "2026-02-01", 1.234),
        ("mdy", ".", "2026-01-02", 1234),
    ):
        times, values = read(tmp_path, content, FEATURES[:1], dates=order, decimal=decimal)
        assert (str(times.astype("M8[us]")[0])[:10], values[0, 0]) == (day, value)


def test_rows_and_line_numbers_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 256)
    content = "note,power\n" + "".join(f'"one\ntwo",{n}\n' for n in range(500))
    assert read(tmp_path, content, FEATURES[:1])[1].ravel().tolist() == list(range(500))
    with pytest.raises(InputError, match="line 1002"):
        read(tmp_path, content + "x,y\n", FEATURES[:1])


def test_time_row_number_and_label_columns_are_no_features(tmp_path):
    rows = "".join(
        f"{n + 5},{1.7e9 + 7 * n},{n * n % 7},{n // 2 / 10},{n < 9},note {n},,a\n"
        for n in range(40)
    )
    (path := tmp_path / "f.csv").write_text(f"n,timestamp,power,kwh,mode,note,empty,Label\n{rows}")
    training = train(path)
    assert [feature.name for feature in training.features] == ["power", "mode"]
    assert set(training.left_out) == {"n", "kwh", "note", "empty", "Label"}


def test_a_device_that_reports_only_on_change_keeps_its_idle_time(tmp_path):
    run = [*((5 * n, 80 + n % 7) for n in range(720)), (3600, 0)]
    rows = "".join(f"{1.7e9 + 86400 * day + t},{power}\n" for day in range(4) for t, power in run)
    (path := tmp_path / "f.csv").write_text(f"time,power\n{rows}")
    assert (train(path, None, "5s").data.values == 0).mean() > 0.9
    assert train(path, None, "5s", "1min").data.begins.sum() == 4


def test_a_label_that_reports_by_itself_holds(tmp_path):
    rows = [("co2", 400 + n % 3, n) for n in range(6)] + [("home", "no", 0.5), ("home", "yes", 3.5)]
    lines = "".join(f"{entity},{state},{1.7e9 + t}\n" for entity, state, t in rows)
    (path := tmp_path / "f.csv").write_text(f"entity_id,state,last_changed\n{lines}")
    labels = train(path, "home").data.labels[0]
    assert labels.tolist() == [-1, 0, 0, 0, 0, 1, 1, 1]
