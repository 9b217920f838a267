from collections import namedtuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hmmlearn.hmm import GaussianHMM

from streamhmm import Decoder, Model, ModelError, ObservationError, fit, log_likelihood, viterbi
from tests.support.classifiers import classified_model, readings
from tests.support.models import level_model, random_model

MODEL = random_model(np.random.default_rng(0), 3, family="gaussian")
FRAME = pd.DataFrame(np.random.default_rng(1).normal(0, 3, (50, 2)), columns=["x0", "x1"])


def states(model, rows):
    decoder = Decoder(model)
    return [commit.state for row in rows for commit in decoder.push(row)]


@pytest.mark.parametrize("index", [True, False])
def test_a_named_tuple_is_read_by_name(index):
    rows = list(FRAME[["x1", "x0"]].itertuples(index=index))
    assert viterbi(MODEL, rows)[1] == viterbi(MODEL, FRAME)[1]
    assert states(MODEL, rows) == states(MODEL, FRAME.to_numpy())
    assert fit(rows, 2).model.features == ["x1", "x0"]


def test_by_position_only_if_no_name_matches():
    other, partial = namedtuple("other", "a b"), namedtuple("partial", "x1 b")
    assert states(MODEL, map(other._make, FRAME.to_numpy())) == states(MODEL, FRAME.to_numpy())
    with pytest.raises(ObservationError, match='no feature "x0"'):
        Decoder(MODEL).push(partial(1.0, 2.0))


def test_an_arrow_table_is_a_frame():
    rows = readings(200)
    doors, powers = zip(*rows, strict=True)
    times = pd.date_range("2026-03-02", periods=200, freq="s", tz="Europe/Oslo")
    table = pa.table({"time": times, "power": powers, "door": pa.array(doors).dictionary_encode()})
    assert viterbi(classified_model(), table)[1] == viterbi(classified_model(), rows)[1]
    assert fit(table, 2, period="2s").model == fit(table.to_pandas(), 2, period="2s").model


def test_commits_make_a_frame():
    decoder = Decoder(level_model())
    for commits in (decoder.push(0), decoder.push_many([0, 10])):
        frame = pd.DataFrame(commits)
        assert list(frame) == ["index", "state", "reason", "restart"]
        assert frame.state.tolist() == [commit.state for commit in commits]


def test_reprs_are_short():
    decoder = Decoder(level_model(period=5))
    decoder.push(5.1)
    assert repr(decoder) == '<Decoder of 2 states: 1 steps, 1 pending, now "on">'
    assert str(decoder.model) == '<Model: states "off", "on"; features "power"; period 5 s>'
    assert len(repr(random_model(np.random.default_rng(0), 300))) < 120


def peer(covariances, kind="full"):
    made = GaussianHMM(2, kind)
    made.startprob_, made.transmat_ = np.full(2, 0.5), np.full((2, 2), 0.5)
    made.means_, made._covars_ = np.array([[0.0, 0], [5, 5]]), np.array(covariances)
    return made


@pytest.mark.parametrize("shortfall", [1e-15, 0])
def test_a_nearly_singular_covariance_scores_as_in_hmmlearn(shortfall):
    made, rows = peer([[[1, 1 - shortfall], [1 - shortfall, 1]]] * 2), [[0, 0], [0.5, 0.5], [5, 5]]
    model = Model.from_hmmlearn(made)
    assert log_likelihood(model, rows) == pytest.approx(made.score(np.array(rows)))
    assert np.isfinite(log_likelihood(model, [[None, 1.0]]))


@pytest.mark.parametrize(
    ("shape", "kind"), [((2, 3, 3), "full"), ((3, 2), "diag"), ((2, 3), "diag")]
)
def test_mismatched_shapes_are_a_model_error(shape, kind):
    with pytest.raises(ModelError):
        Model.from_hmmlearn(peer(np.ones(shape), kind))
