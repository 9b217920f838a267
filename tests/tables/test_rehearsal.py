"""A column is asked about if a device for each of its cells would mend the model's states."""

import io
import random
import sys

import pandas as pd
import pytest

import streamhmm
from streamhmm.errors import InputError
from streamhmm.model.scoring import scorer_of
from streamhmm.tables import pipes, text
from streamhmm.tables.decoding import decode_table
from streamhmm.tables.request import ReadOptions
from streamhmm.tables.table import Table
from tests.support.device_columns import no_roll_call
from tests.support.files import Pipe
from tests.support.models import level_model

START = 1772357400
FEATURES = scorer_of(level_model()).features
QUESTION = '"which" may tell several series apart'


def lasting(gap=3, **more):
    return level_model(means=(0, gap), transitions=((0.999, 0.001), (0.001, 0.999)), **more)


def recording(cells, are_on, gap=3):
    rng = random.Random(1)
    power = [round(rng.gauss(gap * is_on, 1), 2) for is_on in are_on]
    return pd.DataFrame({"time": range(START, START + len(cells)), "which": cells, "power": power})


def in_turns(length, rows=600, gap=3, devices=3):
    cells = [1 + n // length % devices for n in range(rows)]
    return recording(cells, [cell == 2 for cell in cells], gap)


def on_shifts():
    rng = random.Random(0)
    delays = [rng.randrange(60) for _ in range(30)]
    cells = [n % 30 for n in range(1000)]
    return recording(cells, [(n + delays[cell]) // 250 % 2 for n, cell in enumerate(cells)], gap=4)


def idle_at_exactly_0(length, devices, busy):
    """`busy` makes the busy device's readings from noise round 3."""
    frame = in_turns(length, rows=2000, devices=devices)
    return frame.assign(power=(frame["which"] == 2) * busy(frame["power"]).round(2))


def with_a_rare_1():
    cells = random.Random(0).choices([0, 1], [19, 1], k=600)
    return recording(cells, cells)


def in_a_few_rows():
    cells = [1, 2, 1, 1, 3, 1, 2, 1]
    return recording(cells, [cell == 3 for cell in cells], gap=4)


FLEETS = {
    "turns of several rows": (in_turns(4), lasting()),
    "five that are numbered": (in_turns(4, devices=5), lasting()),
    "ten that are numbered": (idle_at_exactly_0(10, 10, lambda x: 1.5 + x / 20), lasting(2)),
    "long turns": (idle_at_exactly_0(70, 3, lambda x: 0.5 + x / 50), lasting(0.55)),
    "idle at exactly 0": (idle_at_exactly_0(4, 3, lambda x: x * x / 3), lasting()),
    "the same shifts": (on_shifts(), lasting(4)),
    "0 and a rare 1": (with_a_rare_1(), lasting()),
    "a few rows": (in_a_few_rows(), lasting(4)),
}


@pytest.fixture(autouse=True)
def by_the_readings_alone():
    with no_roll_call():
        yield


@pytest.fixture
def decoded(tmp_path):
    def decoded(frame, model, **options):
        frame.to_csv(tmp_path / "f.csv", index=False)
        table = Table(tmp_path / "f.csv", ReadOptions(**options), FEATURES)
        return [c.state for _, commits, _ in decode_table(model, table, 256) for c in commits]

    return decoded


@pytest.fixture
def pipe_of(monkeypatch):
    def pipe_of(frame, lines_a_part=20):
        lines = frame.to_csv(index=False).encode().splitlines(keepends=True)
        starts = range(0, len(lines), lines_a_part)
        parts = [b"".join(lines[n : n + lines_a_part]) for n in starts]
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(*parts))))
        return Table(text.PIPE, ReadOptions(), FEATURES)

    return pipe_of


@pytest.mark.parametrize("kind", FLEETS)
def test_devices_whose_states_would_be_overruled_are_asked_about(decoded, kind):
    frame, model = FLEETS[kind]
    with pytest.raises(InputError, match=QUESTION):
        decoded(frame, model)
    as_one = decoded(frame, model, streams_by=["none"])
    assert as_one.count("on") != decoded(frame, model, streams_by=["which"]).count("on")


@pytest.mark.parametrize("kind", FLEETS)
def test_so_are_they_in_a_pipe(pipe_of, kind):
    frame, model = FLEETS[kind]
    with pytest.raises(InputError, match=QUESTION):
        list(decode_table(model, pipe_of(frame), 256))


@pytest.mark.parametrize(("length", "rows"), [(4, 60), (150, 2000)])
def test_in_a_file_it_is_enough_that_devices_are_likelier(decoded, length, rows):
    with pytest.raises(InputError, match=QUESTION):
        decoded(in_turns(length, rows, gap=1, devices=2), lasting(1))


def test_and_where_a_file_or_a_frame_is_evaluated(cli, tmp_path):
    frame = in_turns(4)
    frame["label"] = ["on" if cell == 2 else "off" for cell in frame["which"]]
    with pytest.raises(InputError, match=QUESTION):
        streamhmm.evaluate(lasting(), frame, "label")
    frame.to_csv(tmp_path / "f.csv", index=False)
    lasting().save(tmp_path / "m.json")
    with pytest.raises(InputError, match=QUESTION):
        cli("evaluate", tmp_path / "m.json", tmp_path / "f.csv", "--labels", "label")


def test_or_a_list_of_records():
    with pytest.raises(InputError, match=QUESTION):
        streamhmm.evaluate(lasting(), in_turns(4).to_dict("records"))


@pytest.mark.parametrize("options", [{}, {"features": ["power"]}, {"period": "1s"}])
def test_a_new_model_does_not_learn_their_turns_as_states(options):
    with pytest.raises(InputError, match=QUESTION):
        streamhmm.fit(in_turns(4), 2, **options)


@pytest.mark.parametrize("count", [3, 16])
def test_but_it_learns_states_that_are_truly_brief(count):
    cells = random.Random(0).choices(range(count), k=1500)
    frame = recording(cells, [n // 12 % 2 for n in range(1500)])
    model = streamhmm.fit(frame, 2, features=["power"]).model
    assert model.transitions[0][0] == pytest.approx(11 / 12, abs=0.02)


def test_they_may_wake_late_in_a_file(decoded, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1 << 16)
    cells = [1 + n // 4 % 3 for n in range(20_000)]
    frame = recording(cells, [cell == 2 and 13_000 < n < 13_300 for n, cell in enumerate(cells)])
    with pytest.raises(InputError, match=QUESTION):
        decoded(frame, lasting())


def test_or_belong_to_each_of_several_hosts(decoded):
    frame = pd.concat([in_turns(4).assign(host=host) for host in "ab"]).sort_values("time")
    with pytest.raises(InputError, match='--streams-by "host,which"'):
        decoded(frame, lasting())
    assert len(decoded(frame, lasting(), streams_by=["host", "none"])) == len(frame)


def test_or_have_a_row_for_each_sensor(decoded):
    power = in_turns(4).rename(columns={"power": "value"}).assign(sensor="power")
    frame = pd.concat([power, power.assign(sensor="temp", value=20.5)]).sort_values("time")
    with pytest.raises(InputError, match=QUESTION):
        decoded(frame, lasting())


def test_nothing_is_asked_if_the_answer_would_change_no_state(decoded):
    frame = in_turns(4, gap=30)
    assert decoded(frame, lasting(30)) == ["on" if n == 2 else "off" for n in frame["which"]]


def test_but_a_grid_would_put_several_devices_in_one_step(decoded):
    with pytest.raises(InputError, match=QUESTION):
        decoded(in_turns(4, gap=30), lasting(30, period="10s"))


def test_a_column_that_changes_as_the_model_expects_holds_states(decoded):
    model = level_model(means=(0, 2), transitions=((0.8, 0.2), (0.2, 0.8)))
    assert len(decoded(in_turns(4, gap=2), model)) == 600


@pytest.mark.parametrize("blur", [0, 0.2])
def test_so_does_one_that_is_a_threshold_of_the_reading(decoded, blur):
    frame = recording([0] * 600, [n // 150 % 2 for n in range(600)])
    frame["which"] = (frame["power"] > 1.5 + blur * (frame.index % 2)).astype(int)
    assert len(decoded(frame, lasting())) == 600


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [3, 16, 100])
def test_a_meaningless_column_mends_nothing(decoded, pipe_of, count, seed):
    cells = random.Random(f"cells {seed}").choices(range(count), k=1500)
    frame = recording(cells, [n // 200 % 2 for n in range(1500)])
    states = decoded(frame.drop(columns="which"), lasting())
    assert decoded(frame, lasting()) == states
    piped = decode_table(lasting(), pipe_of(frame), 256)
    assert [commit.state for _, commits, _ in piped for commit in commits] == states


def test_chance_does_not_stop_a_pipe_after_a_long_wait(pipe_of, monkeypatch):
    monkeypatch.setattr(pipes, "_BETWEEN_CHECKS", 0)
    cells = random.Random("cells 18").choices(range(16), k=4500)
    frame = recording(cells, [(n + 306) // 200 % 2 for n in range(4500)], gap=2)
    given = pipes.checked_rows(pipe_of(frame, lines_a_part=100), lasting(2))
    assert sum(len(rows.batch) for rows in given) == 4500


def test_a_bad_cell_is_still_named(decoded):
    frame = in_turns(4, gap=0).astype({"power": object})
    frame.loc[40, "power"] = "ERR"
    with pytest.raises(InputError, match='line 42, column "power": "ERR"'):
        decoded(frame, lasting())
