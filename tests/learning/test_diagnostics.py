import numpy as np
import pandas as pd
import pytest

from streamhmm import fit
from tests.support.models import recording

pytestmark = pytest.mark.filterwarnings("ignore:column .* alone decides")

PATH = np.arange(1000) // 50 % 2


def deciding(result):
    return [text.split('"')[1] for text in result.warnings if "alone decides the states" in text]


@pytest.mark.parametrize("states", [2, 3])
@pytest.mark.parametrize("verdicts", [PATH, np.where(PATH, "yes", "no")], ids=["numbers", "text"])
def test_a_column_of_labels_with_an_unusual_name_is_pointed_out(verdicts, states):
    random = np.random.default_rng(0)
    door = random.choice(["open", "shut"], len(PATH), p=[0.05, 0.95])
    frame = pd.DataFrame({"power": random.normal(PATH), "door": door, "verdict": verdicts})
    assert deciding(fit(frame, states)) == ["verdict"]


def test_a_switch_that_only_helps_and_a_sensor_that_separates_the_states_are_not():
    random = np.random.default_rng(0)
    motion = random.random(len(PATH)) < 0.1 + 0.6 * PATH
    frame = pd.DataFrame({"power": random.normal(10 * PATH), "motion": motion})
    assert deciding(fit(frame, 2)) == []


def test_the_offices_labels_are_pointed_out_though_the_states_stray_from_them():
    assert deciding(fit(pd.read_csv(recording("occupancy/datatraining.txt")), 2)) == ["Occupancy"]


def test_a_few_readings_that_all_differ_decide_nothing():
    noise = np.random.default_rng(0).normal(size=(2, len(PATH)))
    seldom = np.where(np.arange(len(PATH)) % 130, np.nan, noise[0])
    result = fit(pd.DataFrame({"seldom": seldom, "power": 10 * PATH + noise[1]}), 2)
    assert not deciding(result)
