"""JSON documents, gzip and workbooks."""

import gzip
import io
import json
import resource
import subprocess
import zipfile
import zlib
from datetime import datetime, timedelta

import openpyxl
import pytest

from streamhmm.errors import InputError
from tests.support.brokers import COMMAND
from tests.support.files import Loaded, table
from tests.support.models import level_model

POWER = [3.5, 1.214, 4, 1, 5]
MOMENTS = [datetime(2026, 3, 2) + timedelta(hours=12 * n) for n in range(5)]
TIMES = [moment.isoformat() for moment in MOMENTS]
RECORDS = [{"time": time, "power": power} for time, power in zip(TIMES, POWER, strict=True)]
CSV = table("time,power", TIMES, POWER)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


SAVED = {
    "array": json.dumps(RECORDS),
    "nested array": json.dumps({"ok": True, "tags": ["a"], "result": {"feeds": RECORDS}}),
    "columns": json.dumps({"hourly": {"time": TIMES, "power": POWER}}, indent=2),
    "one after another": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "history's API": json.dumps(
        [
            [
                {"entity_id": "power", "state": str(r["power"]), "last_changed": r["time"]}
                for r in RECORDS
            ]
        ]
    ),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "gzip of JSON Lines": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode(), mtime=0),
    "files joined": "\n".join([*CSV.split("\n")[:3], "time,power", *CSV.split("\n")[3:]]),
    "units": CSV.replace("power\n", "power\nUTC,W\n,Avg\n"),
    "workbook": workbook(
        About=[["Exported today"]],
        Data=[["A title"], [], ["time", "power"], *zip(MOMENTS, POWER, strict=True)],
    ),
    "workbook with date and time apart": workbook(
        Data=[
            ["Date", "Time", "power"],
            *([m.date(), m.time(), p] for m, p in zip(MOMENTS, POWER, strict=True)),
        ]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_reads_as_the_plain_file(tmp_path, form):
    loaded = Loaded(tmp_path, SAVED[form])
    assert (loaded.times, loaded.values) == (TIMES, {"power": POWER})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAVED["gzip"][:-12], "damaged gzip"),
        (SAVED["workbook"][:-99], "cannot be read as a workbook"),
        (SAVED["array"][:-9], "is not valid JSON"),
        (b"\xfd7zXZ\0", "compressed with xz"),
        (",result,table,_time,_value\n,,0,2026-03-02,1\n,result,table,_time,x\n", "other columns"),
        ("[]", "has no rows"),
    ],
)
def test_a_broken_one_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        Loaded(tmp_path, content)


def large_gzip():
    """In members, so that the size that it states is small."""
    return gzip.compress(b"power\n") + gzip.compress(b"1\n" * (1 << 22)) * 130


def large_workbook():
    with zipfile.ZipFile(
        data := io.BytesIO(SAVED["workbook"]), "a", zlib.DEFLATED, compresslevel=1
    ) as book:
        book.writestr("xl/worksheets/sheet9.xml", bytes(101 << 20))
    return data.getvalue()


def test_neither_empty_rows_nor_long_notes_make_a_sheet_the_fullest(tmp_path):
    notes = [["a\n" * 100], *[[]] * 100, ["b"]]
    content = workbook(notes=notes, data=[["power"], *([power] for power in POWER)])
    assert Loaded(tmp_path, content).values == {"power": POWER}


def sparse_workbook():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("make", [large_gzip, large_workbook, sparse_workbook])
def test_one_that_unpacks_to_too_much_is_refused_in_little_memory(tmp_path, make):
    (tmp_path / "f").write_bytes(make())
    level_model().save(tmp_path / "m.toml")
    done = subprocess.run(
        [*COMMAND, "evaluate", tmp_path / "m.toml", tmp_path / "f"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20)),
    )
    assert (done.returncode, "unpacks to over" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("topic", ["cmnd/plug/Limit", "home/plug/set", "home/plug/relay/command"])
def test_a_command_in_a_log_is_no_device(tmp_path, caplog, topic):
    lines = (f'home/plug {{"power": {n % 7}.5}}\n{topic} {n % 4}.5\n' for n in range(30))
    assert list(Loaded(tmp_path, "".join(lines)).streams) == ["home/plug"]
    assert f'commands, such as those on "{topic}"' in caplog.text
