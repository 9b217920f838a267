"""Which rows of a file become steps, and what is said of the rest."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from streamhmm import Model
from streamhmm.cli.evaluate import evaluate
from streamhmm.cli.fit import fit
from streamhmm.errors import InputError
from streamhmm.tables import text
from tests.support.files import Pipe
from tests.support.models import level_model

START = 1_772_000_000


def categorical(name, symbols, probabilities):
    fields = {"features": [name], "symbols": symbols, "probabilities": probabilities}
    return {"kind": "categorical"} | fields


# Each state allows one symbol of each feature, and no state allows "z".
EXCLUSIVE = [categorical(name, ["x", "y", "z"], [[1, 0, 0], [0, 1, 0]]) for name in "ab"]
COUNTS = [{"kind": "poisson", "features": ["power"], "rates": [[1], [9]]}]


@pytest.fixture
def saved(tmp_path):
    """Writes a model and a file, and gives their paths."""

    def save(content, **model):
        level_model(**model).save(tmp_path / "m.json")
        (tmp_path / "f").write_text(content)
        return tmp_path / "m.json", tmp_path / "f"

    return save


def states(output):
    return [row["state"] for row in csv.DictReader(output.splitlines())]


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_json_line_without_features_is_no_step_but_an_empty_row_is(cli, saved):
    lines = json_lines({"note": "x"}, {"power": 0}, {"power": None}, {"power": ""}, {}, {"rssi": 1})
    assert len(states(cli("decode", *saved(lines)))) == 3
    assert json.loads(cli("evaluate", *saved(lines), "--json"))["steps"] == 3
    assert len(states(cli("decode", *saved("rssi,power\n1,0\n2,\n3,0\n")))) == 3


def test_a_json_line_with_only_a_label_is_no_step_and_its_label_holds(cli, saved):
    lines = json_lines({"mode": "off"}, {"power": 0}, {"power": 1}, {"mode": "on"}, {"power": 9})
    report = json.loads(cli("evaluate", *saved(lines), "--labels", "mode", "--json"))
    assert (report["steps"], report["labelled_steps"], report["accuracy"]) == (3, 3, 1)


def test_an_unordered_file_is_sorted_for_the_grid(cli, saved):
    records = [{"time": START + t, "power": p} for t, p in [(0, 0), (2, 10), (1, 0), (3, 10)]]
    paths = saved(json_lines(*records, {"note": "no reading, so it needs no time"}), period=1)
    assert states(cli("decode", *paths)) == ["off", "off", "on", "on"]
    assert json.loads(cli("evaluate", *paths, "--json"))["flips"] == 1


def test_disorder_is_seen_between_two_blocks(cli, saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1)
    lines = json_lines(*({"time": START + t, "power": p} for t, p in [(0, 0), (2, 10), (1, 0)]))
    assert states(cli("decode", *saved(lines, period=1))) == ["off", "off", "on"]


@pytest.mark.parametrize("period", [None, 1])
def test_a_label_lasts_until_the_next_row_and_an_empty_one_is_none(cli, saved, period):
    rows = [(0, "0,off"), (3, "0,"), (6, "10,on")]
    content = "time,power,mode\n" + "".join(f"{START + t},{cells}\n" for t, cells in rows)
    report = cli("evaluate", *saved(content, period=period), "--labels", "mode", "--json")
    assert json.loads(report)["labelled_steps"] == (4 if period else 2)


@pytest.mark.parametrize("command", ["decode", "evaluate"])
@pytest.mark.parametrize(
    ("emissions", "content", "message"),
    [
        (COUNTS, "power\n1\n2.5\n", 'line 3, column "power": "2.5" fits no state'),
        (COUNTS, "n,power\n1,\n2,-1\n", 'line 3, column "power": "-1" fits no state'),
        (EXCLUSIVE, "a,b\nx,x\nx,z\n", 'line 3, column "b": "z" fits no state'),
        (EXCLUSIVE, "a,b\nx,x\nx,ERR\n", 'line 3, column "b": "ERR" is not one of'),
        (EXCLUSIVE, "stream,a,b\np,x,x\nq,x,x\np,y,y\nq,x,y\n", "line 5: no state can produce"),
    ],
)
def test_an_impossible_row_is_named_by_its_line(cli, saved, command, emissions, content, message):
    with pytest.raises(InputError, match=message):
        cli(command, *saved(content, emissions=emissions))


def test_held_values_that_fit_no_state_are_no_evidence(cli, saved, caplog, capfd):
    rows = [(0, "x,x"), (2, "y,"), (3000, ",y"), (3001, "x,"), (3002, ",x"), (3003, "y,")]
    content = "time,a,b\n" + "".join(f"{START + t},{cells}\n" for t, cells in rows)
    paths = saved(content, emissions=EXCLUSIVE, period=1)
    decoded = states(cli("decode", *paths))
    assert (len(decoded), decoded[1], decoded[3000], decoded[3002]) == (3004, "off", "on", "off")
    assert caplog.text.count("fit no state together") == 1
    assert "2026-02-25T06:13:22Z" in caplog.text

    evaluate(paths[0], [paths[1]], as_json=True)
    out, err = capfd.readouterr()
    assert (json.loads(out)["steps"], err.count("fit no state together")) == (3004, 1)


def recording(stray):
    powers = [*[0.5, 0.7, 9.5, 9.9] * 5, stray, 0.6, stray]
    return "power,pir\n" + "".join(f"{power},{n % 2}\n" for n, power in enumerate(powers))


def test_stray_text_is_passed_over_and_reported_but_not_by_decode(cli, saved, capfd):

    model, file = saved(recording("ERR") + "0.5,#DIV/0!\n")
    fit([file], model, states="2")
    out, err = capfd.readouterr()
    assert "21 steps" in out
    assert 'column "power": passed over 2 rows' in err and '"ERR" on line 22' in err
    assert 'column "pir": passed over 1 row ' in err
    assert json.loads(cli("evaluate", model, file, "--json"))["steps"] == 21
    with pytest.raises(InputError, match='line 22, column "power": "ERR"'):
        cli("decode", model, file)


@pytest.mark.parametrize("cell", ["12 W", "$5", "EUR 5", "<0.1", "1.2.3", "-inf"])
def test_a_number_in_another_spelling_is_not_passed_over(cli, saved, cell):
    model, file = saved(recording(cell))
    with pytest.raises(InputError, match="line 22"):
        cli("fit", file, "--states", 2, "-o", model)


def test_a_column_of_text_is_not_passed_over(cli, saved):
    with pytest.raises(InputError, match='holds text and not numbers, such as "low" on line 2'):
        cli("evaluate", *saved("n,power\n1,low\n2,high\n3,5\n"))


@pytest.mark.parametrize("form", ["csv", "json lines", "long"])
def test_fit_opens_its_file_at_most_three_times(cli, saved, monkeypatch, form):
    rows = [(f"{14 + n // 30}/03/2026 10:{n % 30:02}", n % 7, "ab"[n % 7 > 3]) for n in range(60)]
    contents = {
        "csv": "time,power,mode\n" + "".join(f"{t},{p},{m}\n" for t, p, m in rows[::-1]),
        "json lines": json_lines(*({"time": t, "power": p, "mode": m} for t, p, m in rows)),
        "long": "time,entity_id,state\n"
        + "".join(f"{t},power,{p}\n{t},mode,{m}\n" for t, p, m in rows),
    }
    model, file = saved(contents[form])
    opened = []
    real = Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or real(p, *a, **k))
    cli("fit", file, "--labels", "mode", "--period", "1min", "-o", model)
    assert 1 <= opened.count(file) <= 3
    assert Model.load(model).states == ["a", "b"]


@pytest.mark.parametrize("line", [b'{"note": "3\\" ", "power": 1}\n', b'3" pipe,1\n'])
def test_an_inch_mark_does_not_hold_a_line_back(line):
    pipe = Pipe(line, b"later\n")
    assert next(text.blocks(io.BufferedReader(pipe), "pipe")) == (1, line.decode())
    assert pipe.parts == [b"later\n"]


@pytest.mark.parametrize(
    "parts", [["küche\n".encode()], ["küche\n".encode("cp1252")], [b"k\xc3", b"\xbcche\n"]]
)
def test_the_encoding_is_judged_where_plain_ascii_ends(parts):
    pipe = io.BufferedReader(Pipe(b"room\n", b"hall\n", *parts))
    assert "".join(block for _, block in text.blocks(pipe, "pipe")) == "room\nhall\nküche\n"
    file = io.BytesIO(b"hall\n" * (text.BLOCK // 4) + b"".join(parts))
    assert list(text.blocks(file, "file"))[-1][1].endswith("hall\nküche\n")


def test_a_pipe_may_begin_with_lines_that_hold_no_feature(cli, saved, monkeypatch):
    pipe = Pipe(b'{"note": "starting"}\n', b'{"power": 0}\n', b'{"power": 10}\n')
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(pipe)))
    assert states(cli("decode", saved("")[0], "-")) == ["off", "on"]


def test_decode_does_not_import_pandas(saved, tmp_path):
    contents = [
        "time,stream,power\n2026-03-14T10:00:00.5Z,a,1\n,b,2\n2026-03-14T10:00:01Z,a,\n",
        "date;time;power\n15.03.2026;10:00:00;1,5\n14.03.2026;10:00:00;n/a\n",
        json_lines({"time": START, "power": 1}),
        json_lines({"power": 1}, {"power": None}),
        "1 2 3\n",
    ]
    for number, content in enumerate(contents):
        (tmp_path / f"{number}.txt").write_text(content)
    code = (
        "import sys; from streamhmm.cli.app import app\n"
        "for file in sys.argv[2:]: app(['decode', sys.argv[1], file], standalone_mode=False)\n"
        "assert 'pandas' not in sys.modules"
    )
    command = [sys.executable, "-c", code, saved("")[0], *tmp_path.glob("*.txt")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr, done.stdout.count("index")) == (0, "", len(contents))
