import asyncio
import csv
import json
import subprocess

import numpy as np
import pytest

from streamhmm import Model, sample
from streamhmm.errors import InputError
from streamhmm.readings.times import write_time
from tests.support.brokers import COMMAND, until, watching, write_config
from tests.support.models import ROOT, level_model, recording

WEATHER = ROOT / "config/weather.toml"
SENSORS = "Temperature,Humidity,Light,CO2,HumidityRatio"


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_decode_reads_the_office_file_as_it_is(cli):
    decoded = rows(
        cli("decode", recording("occupancy/model.json"), recording("occupancy/datatest.txt"))
    )
    assert [row["state"] for row in decoded] == recording(
        "occupancy/datatest.viterbi.txt"
    ).read_text().split()
    assert decoded[1] == {
        "index": "1",
        "time": "2015-02-02T14:19:59Z",
        "state": "occupied",
        "reason": "converged",
    }


@pytest.mark.parametrize("first", ["walk\n", "activity,n\nwalk,1\n", '{"activity": "walk"}\n'])
def test_a_pipe_gets_each_state_as_soon_as_it_is_final(first):
    command = [*COMMAND, "decode", WEATHER, "-", "--format", "jsonl"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as child:
        child.stdin.write(first)
        assert json.loads(child.stdout.readline()) == {
            "index": 0,
            "state": "sunny",
            "reason": "converged",
        }
        child.stdin.write(first.splitlines()[-1].replace("walk", "shop") + "\n")
        child.stdin.close()
        assert json.loads(child.stdout.read())["reason"] == "flush"


def test_times_streams_and_names_in_the_output(cli, tmp_path):
    times = [0, 1_500_000, 1_772_357_400_000_001, 4_102_444_799_999_000]
    body = "".join(f"{write_time(t)},{stream},0\n" for t in times for stream in ("@a", '"b,c"'))
    (tmp_path / "f.csv").write_text(f"time,stream,power\n{body}")
    level_model(states=["=1+1", "on"]).save(tmp_path / "m.json")
    decoded = rows(cli("decode", tmp_path / "m.json", tmp_path / "f.csv"))
    assert [(r["stream"], r["index"], r["time"], r["state"]) for r in decoded] == [
        (stream, str(n), write_time(t), "'=1+1")
        for stream in ("'@a", "b,c")
        for n, t in enumerate(times)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decode", "nothing.toml"], "nothing.toml: No such file"),
        (["decode", WEATHER, "nothing.csv"], "nothing.csv: No such file"),
        (["run", WEATHER], 'unknown key "version"'),
    ],
)
def test_an_error_is_one_line_and_no_traceback(arguments, message):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "replay" in done.stdout
    assert "numpy" not in done.stderr and "pydantic" not in done.stderr


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config").rglob("*.toml")), ids=lambda path: path.stem
)
def test_every_shipped_file_checks(cli, path):
    assert ": ok" in cli("check", path)


def test_check_shows_what_a_message_becomes(cli):
    check = [
        "check",
        ROOT / "config/devices/tasmota.toml",
        "--topic",
        "tele/washer/SENSOR",
        "--payload",
    ]
    shown = cli(*check, '{"Time":"2026-03-01T10:30:00","ENERGY":{"Power":"42"}}')
    assert all(
        part in shown for part in ('"states/washer"', "power = 42.0", "2026-03-01T09:30:00Z")
    )
    with pytest.raises(InputError, match='field "Time" is named in the config'):
        cli(*check, '{"ENERGY":{"Power":42}}')
    with pytest.raises(InputError, match="none of the model's features"):
        cli(*check, '{"Power":42}')


def judged(cli, tmp_path, train, test, labels, *options):
    cli("fit", train, "-o", tmp_path / "m.toml", *options)
    return json.loads(cli("evaluate", tmp_path / "m.toml", test, "--labels", labels, "--json"))


@pytest.mark.long
def test_the_office_with_and_without_labels(cli, tmp_path):
    train, test = recording("occupancy/datatraining.txt"), recording("occupancy/datatest.txt")
    assert (
        judged(cli, tmp_path, train, test, "Occupancy", "--labels", "Occupancy")["accuracy"]
        >= 0.975
    )
    assert Model.load(tmp_path / "m.toml").features == SENSORS.split(",")
    for file in (train, test):
        assert (
            judged(cli, tmp_path, train, file, "Occupancy", "--states", 2, "--features", SENSORS)[
                "accuracy"
            ]
            >= 0.9
        )


def test_the_room_with_labels(cli, tmp_path):
    header, *lines = (
        recording("room/Occupancy_Estimation.csv").read_text().splitlines(keepends=True)
    )
    for name, trains in (("train", True), ("test", False)):
        (tmp_path / name).write_text(
            header + "".join(x for x in lines if ("2017/12/23" <= x[:10] <= "2017/12/26") == trains)
        )
    label = "Room_Occupancy_Count"
    report = judged(cli, tmp_path, tmp_path / "train", tmp_path / "test", label, "--labels", label)
    assert report["accuracy"] >= 0.9
    assert report["flips"] <= 30


def test_the_washer_needs_a_period_and_then_shows_its_idle_time(cli, tmp_path):
    history, model = recording("washer/history.csv"), tmp_path / "m.toml"
    assert "Try --period 5s" in cli("fit", history, "--states", 3, "-o", model)
    cli("fit", history, "--states", "idle,washing,heating", "--period", "5s", "-o", model)
    assert json.loads(cli("evaluate", model, history, "--json"))["time_in_state"][
        "idle"
    ] == pytest.approx(1 / 3, abs=0.03)
    (idle,), (washing,), (heating,) = (loaded := Model.load(model)).emissions[0].means
    assert idle < 2 < 20 < washing < 200 < 1000 < heating
    assert 303 < min(loaded.stale_after.values()) < loaded.gap < 3600


def test_the_tracebase_day_fits_once_its_date_is_settled(cli, tmp_path):
    command = [
        "fit",
        recording("tracebase/dev_D31FFD_2012.06.12.csv"),
        "--states",
        3,
        "--period",
        "5s",
        "-o",
        tmp_path / "m.json",
    ]
    with pytest.raises(InputError, match=r'"12/06/2012 00:00:04" is ambiguous; say --dates dmy'):
        cli(*command)
    cli(*command, "--dates", "dmy")
    assert [
        round(np.log10(power + 1))
        for power, _ in Model.load(tmp_path / "m.json").emissions[0].means
    ] == [0, 2, 3]


def test_a_range_of_states_finds_the_true_count_and_evaluate_prices_each_lag(cli, tmp_path):
    path, x = sample(level_model(means=(0, 1.5)), 3000, seed=0)
    (file := tmp_path / "f.csv").write_text(
        "power,truth\n" + "".join(f"{p:.3f},{s}\n" for p, s in zip(x, path, strict=True))
    )
    table = cli(
        "fit", file, "--states", "1-3", "--max-iterations", 60, "-o", model := tmp_path / "m.json"
    )
    assert [line.split()[0] for line in table.splitlines() if "chosen" in line] == ["2"]
    report = json.loads(cli("evaluate", model, file, "--labels", "truth", "--json"))
    assert report["accuracy"] > report["baseline"]["accuracy"] + 0.05
    assert report["flips"] < report["baseline"]["flips"] / 2
    soonest, *_, latest = report["lags"]
    assert (soonest["mean_delay"], latest["disagreement"]) == (0, 0)
    assert soonest["disagreement"] > 0.05 and 0.5 < latest["mean_delay"] < 5
    assert "memoryless" in cli("evaluate", model, file, "--labels", "truth")
    assert "Converged" in cli("fit", file, "--initial", model, "-o", model)


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
@pytest.mark.usefixtures("mosquitto")
async def test_a_recording_replays_as_the_messages_that_made_it(broker, tmp_path, name):
    config = write_config(tmp_path, broker, model="not-yet.toml", time="at.s")
    sent = [
        ("in/a", {"ENERGY": {"Power": 1.5}, "at": {"s": "2026-03-01T09:30:00Z"}}),
        (
            "in/=b",
            {
                "note": '=cmd,"x"',
                "ENERGY": {"Power": None},
                "at": {"s": "2026-03-01T09:30:00.250Z"},
            },
        ),
    ]
    with (log := tmp_path / "log").open("w") as errors:
        recorder = await asyncio.create_subprocess_exec(
            *COMMAND, "record", config, "-o", tmp_path / name, "--count", "2", stderr=errors
        )
    await until(lambda: "Recording" in log.read_text())
    async with watching(broker, ["in/#"]) as seen:
        await seen.send(*sent[0])
        await until(lambda: (tmp_path / name).read_text())
        await seen.send(*sent[1])
        assert await recorder.wait() == 0
        assert name != "r.csv" or ",=" not in (tmp_path / name).read_text()
        replay = await asyncio.create_subprocess_exec(
            *COMMAND, "replay", config, tmp_path / name, "--broker", broker, "--stream", "a"
        )
        assert await replay.wait() == 0
        await until(lambda: len(seen.messages) == 4)
    assert seen.messages == [*sent, sent[0], ("in/replay-=b", sent[1][1])]


@pytest.mark.long
def test_the_demo_runs_without_a_terminal_and_beats_the_threshold():
    done = subprocess.run([*COMMAND, "demo"], capture_output=True, text=True, check=True)
    ours, rule = (
        next(line for line in done.stdout.splitlines() if line.startswith(f"  {name}")).split()[-2:]
        for name in ("streamhmm", "threshold")
    )
    assert float(ours[0][:-1]) > float(rule[0][:-1]) + 5
    assert int(ours[1]) < int(rule[1]) / 4
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("laundry.toml", '[[decoders]]\nname = "washer"\n'),
        ("half.toml", "[[decoders"),
        ("readings.json", '{"power": 1}\n{"power": 2}\n'),
        ("readings.json", '[{"power": 1}]'),
        ("notes.svg", "power\n1\n"),
    ],
)
def test_a_file_of_another_kind_is_never_overwritten(cli, tmp_path, name, content):
    (file := tmp_path / "in.csv").write_text("power\n" + "0\n1\n90\n91\n" * 9)
    command = ("fit", file, "--states", 2)
    if name.endswith(".svg"):
        command = ("plot", ROOT / "config/weather.toml")
    (output := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="so it is kept"):
        cli(*command, "-o", output)
    assert output.read_text() == content
    output.unlink()
    for _ in range(2):
        assert "Wrote" in cli(*command, "-o", output)
