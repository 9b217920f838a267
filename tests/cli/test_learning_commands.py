import itertools
import re

import numpy as np
import pandas as pd
import pytest

from streamhmm import Model
from streamhmm.cli import fit as command
from streamhmm.cli.app import app
from tests.learning.machines import shaking, washes
from tests.support.models import level_model


@pytest.fixture
def fit(cli, tmp_path):
    """Fits a frame from a file, and gives the lines that were printed with single spaces."""

    def run(frame, *options):
        frame.to_csv(tmp_path / "f.csv", index=False)
        return lines(cli("fit", tmp_path / "f.csv", "-o", tmp_path / "m.toml", *options))

    return run


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_cycles_are_listed_and_the_model_is_compared_with_the_rule(fit):
    said = fit(washes(4), "--cycles", "--above", 8, "--pause", "10min")
    title = said.index('4 cycles: "power" above 8, across pauses of up to 10min')
    assert said[title + 2 : title + 4] == [
        "2026-03-14T11:00:00Z 80min",
        "2026-03-14T14:20:00Z 80min",
    ]
    ours, impatient, patient = said[said.index("Calling the end") + 2 :][:3]
    assert re.fullmatch(r"the model, on held-out cycles 0 0 (\d+s|2min)", ours)
    assert impatient.startswith("at most 8 for 3min 0 4")
    assert patient == "at most 8 for 10min 0 0 10min"


def test_the_level_and_the_pause_that_were_worked_out_are_printed(fit):
    said = "\n".join(fit(washes(1), "--cycles"))
    found = re.search(r'1 cycle: "power" above (\S+), across pauses of up to (\d+)min', said)
    assert 1.1 < float(found[1]) < 100 and 5 <= int(found[2]) < 60
    assert "held-out cycles" not in said


def test_fit_says_whether_it_kept_a_classifier(fit, tmp_path):
    path, x = shaking(600)
    frame = pd.DataFrame({"shake": x, "pace": path})
    kept = "States are decoded with a classifier."
    assert any(line.startswith(f"{kept} Held-out") for line in fit(frame, "--labels", "pace"))
    assert kept in fit(frame, "--initial", tmp_path / "m.toml")
    refused = fit(frame, "--labels", "pace", "--no-classifier")
    assert any(line.startswith("States are decoded by the emissions alone.") for line in refused)
    assert Model.load(tmp_path / "m.toml").classifier is None


@pytest.mark.parametrize("seconds_a_look", [0, 2])
def test_only_a_long_fit_logs_its_progress(seconds_a_look, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(command, "monotonic", itertools.count(0, seconds_a_look).__next__)
    washes(2).to_csv(tmp_path / "f.csv", index=False)
    arguments = ["fit", f"{tmp_path}/f.csv", "--states", "2", "-o", f"{tmp_path}/m.toml"]
    app(arguments, standalone_mode=False)
    out, err = capfd.readouterr()
    assert "Fitting" not in out
    assert bool(re.search(r"^Fitting: round \d+ after \d+ s$", err, re.M)) == bool(seconds_a_look)


def test_evaluate_prints_the_baselines_and_each_states_entries(cli, tmp_path):
    level_model().save(tmp_path / "m.toml")
    labels = np.repeat(["off", "on", "off", "on", "off"], [8, 4, 4, 1, 3])
    power = np.repeat([0, 10, 0], [10, 2, 8])
    pd.DataFrame({"power": power, "truth": labels}).to_csv(tmp_path / "f.csv", index=False)
    said = lines(cli("evaluate", tmp_path / "m.toml", tmp_path / "f.csv", "--labels", "truth"))
    for line in ("model 85.00% 74.0 2", "the commonest label 75.00% 0", "labels 4"):
        assert line in said
    assert "on 40.0% 2 1 0 2 steps" in said
