"""Cells that come as names do are asked about, even where the readings show nothing."""

import numpy as np
import pandas as pd
import pytest

from streamhmm import fit
from streamhmm.errors import InputError
from tests.support.device_columns import ASKED, count_streams, no_roll_call
from tests.support.models import level_model

ROWS = np.arange(600)
CHANCE = np.random.default_rng(0)
NAMES = {
    "two in turn": 1 + ROWS % 2,
    "thirty in turn": ROWS % 30,
    "serial numbers in turn": 4711001 + ROWS % 3,
    "some rows each": 1 + ROWS // 10 % 8,
    "just over one round": 1 + ROWS // 50 % 10,
    "long turns": 1 + ROWS // 65 % 3,
    "at random": CHANCE.integers(0, 12, 600),
    "unevenly from 1": CHANCE.choice([1, 2, 3, 4], 600, p=[0.7, 0.15, 0.1, 0.05]),
    "scattered numbers": CHANCE.choice([17, 42, 201], 600),
    "words": CHANCE.choice(["north", "south"], 600),
}
READINGS = {
    "noise": CHANCE.normal(70, 5, 600).round(),
    "a count": CHANCE.poisson(1, 600),
    "a larger count": CHANCE.poisson(6, 600),
    "a flicker": CHANCE.choice([99, 100], 600),
    "a flag": CHANCE.integers(0, 2, 600),
    "a drift": CHANCE.integers(-1, 2, 600).cumsum() + 100,
    "phases": np.take(["fill", "wash", "spin"], ROWS // 10 % 3),
}


def beside(cells, seconds=1):
    power = np.random.default_rng(1).normal(ROWS // 100 % 2 * 10, 1).round(2)
    return pd.DataFrame({"time": 1772357400 + seconds * ROWS, "which": cells, "power": power})


@pytest.mark.parametrize("given_as", ["file", "frame"])
@pytest.mark.parametrize("kind", NAMES)
def test_names_are_asked_about(tmp_path, kind, given_as):
    assert count_streams(beside(NAMES[kind]), tmp_path, given_as) == ASKED
    with no_roll_call():
        assert count_streams(beside(NAMES[kind]), tmp_path, given_as) == 1


@pytest.mark.parametrize("given_as", ["file", "frame"])
@pytest.mark.parametrize("kind", READINGS)
def test_readings_are_not(tmp_path, kind, given_as):
    assert count_streams(beside(READINGS[kind]), tmp_path, given_as) == 1


def test_nor_is_a_calendar(tmp_path):
    assert count_streams(beside(ROWS % 24, seconds=3600), tmp_path, "file") == 1
    assert count_streams(beside(ROWS // 24 % 7, seconds=3600), tmp_path, "file") == 1
    assert count_streams(beside(ROWS % 12).drop(columns="time"), tmp_path, "file") == 1
    assert count_streams(beside(ROWS % 12), tmp_path, "file") == ASKED


def test_fit_does_not_take_their_numbers_for_a_feature():
    with pytest.raises(InputError, match='"which" may tell several series apart'):
        fit(beside(NAMES["unevenly from 1"]), 2)
    assert (
        fit(beside(NAMES["unevenly from 1"]), 2, features=["which", "power"]).model.features[0]
        == "which"
    )


@pytest.mark.filterwarnings("ignore:.*alone decides the states")
def test_but_words_are_symbols_and_so_are_the_rolls_of_a_die():
    assert fit(beside(NAMES["words"]), 2).model.features == ["which", "power"]
    rolls = pd.DataFrame({"roll": NAMES["unevenly from 1"], "die": ROWS // 100 % 2})
    assert fit(rolls, labels="die").model.features == ["roll"]


SETTING = np.repeat([1, 2, 1, 2], [350, 110, 70, 70])


@pytest.mark.parametrize("cells", [SETTING, SETTING - 1, SETTING + 100, ROWS // 250])
def test_a_column_that_no_rows_could_settle_is_named(cli, tmp_path, caplog, cells):
    level_model().save(tmp_path / "m.json")
    beside(cells).to_csv(tmp_path / "f.csv", index=False)
    command = "decode", tmp_path / "m.json", tmp_path / "f.csv"
    as_one = cli(*command, "--streams-by", "none")
    assert not caplog.text
    assert cli(*command) == as_one
    assert 'say --streams-by "which" if they are separate devices' in caplog.text


def test_so_it_is_in_python():
    with pytest.warns(UserWarning, match='"which" may tell .* taking the rows as one device'):
        fit(beside(SETTING), 2, features=["power"])
