"""Model files and snapshots that the release wrote give what the release gave."""

import pytest

from streamhmm import Decoder, Model, log_likelihood, posteriors, viterbi
from tests.release.resuming import FIXTURES, finish_decoding, load_model, read_json

MODELS, SNAPSHOTS = read_json("models/expected.json"), read_json("snapshots/expected.json")
FILES = [(file, name) for name, expected in MODELS.items() for file in expected["files"]]


def close_to(value):
    """The last bits depend on the processor."""
    return pytest.approx(value, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(("file", "name"), FILES, ids=[file for file, _ in FILES])
def test_a_model_gives_the_same_path_and_scores(file, name):
    model, expected = load_model(file), MODELS[name]
    observations = expected["observations"]
    path, score = viterbi(model, observations)
    assert [model.states[state] for state in path] == expected["path"]
    assert score == close_to(expected["score"])
    assert log_likelihood(model, observations) == close_to(expected["log_likelihood"])
    assert posteriors(model, observations)[0].tolist() == close_to(expected["first_posterior"])
    assert [model.period, model.gap, model.stale_after] == expected["grid"]


@pytest.mark.parametrize("file", SNAPSHOTS)
def test_a_snapshot_carries_on(file):
    expected = SNAPSHOTS[file]
    given = MODELS[expected["model"]]
    for model_file in given["files"]:
        snapshot = (FIXTURES / "snapshots" / file).read_bytes()
        decoder = Decoder.restore(load_model(model_file), snapshot)
        assert [decoder.steps, decoder.pending, decoder.current] == expected["position"]
        if expected["tracked"]:
            assert [*decoder.probabilities, decoder.surprise] == close_to(expected["tracked"][0])
        rest = given["observations"][decoder.steps :]
        assert finish_decoding(decoder, rest) == expected["commits"]
        if expected["tracked"]:
            assert [*decoder.probabilities, decoder.surprise] == close_to(expected["tracked"][1])


@pytest.mark.parametrize("name", [name for name in MODELS if name != "huge"])
def test_a_model_saved_again_still_opens_its_snapshot(name, tmp_path):
    load_model(MODELS[name]["files"][0]).save(tmp_path / "again.toml")
    snapshot = (FIXTURES / "snapshots" / f"{name}.bin").read_bytes()
    assert Decoder.restore(Model.load(tmp_path / "again.toml"), snapshot).pending
