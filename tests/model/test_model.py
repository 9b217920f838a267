import json
import tomllib

import numpy as np
import pytest
from hmmlearn import hmm
from scipy import stats

from streamhmm import Model, ModelError, ObservationError, log_likelihood, sample, viterbi
from tests.support.models import ROOT, column, level_model, random_model, twin

WEATHER = (ROOT / "config/weather.toml").read_text()
GAUSSIAN = '\n[[emissions]]\nkind = "gaussian"\nfeatures = ["a", "b"]\nmeans = [[0, 0], [1, 1]]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            WEATHER.replace("[0.4, 0.6]]", "[0.3, 0.6]]"),
            'transitions row "sunny" sums to 0.9, not 1',
        ),
        (WEATHER.replace("[0.4, 0.6]]", "[1.4, -0.4]]"), 'row "sunny" holds -0.4'),
        (
            WEATHER.replace("[0.4, 0.6]]", "[nan, 1]]"),
            "transitions[1][0]: Input should be a finite",
        ),
        (
            WEATHER.replace("0.3, 0.1]", "0.4]"),
            'row "sunny" has 2 entries, not 3; give one for each symbol',
        ),
        (WEATHER.replace('"sunny"', '"rainy"'), 'states: "rainy" appears 2 times'),
        (WEATHER.replace("transitions", "transitons"), '"transitons"; did you mean "transitions"?'),
        (WEATHER.replace("symbols", "symbol"), 'did you mean "symbols"?'),
        (WEATHER.replace("start = [0.6, 0.4]", ""), "start: is missing"),
        (WEATHER.replace('kind = "categorical"', ""), 'has no "kind"'),
        (WEATHER.replace("categorical", "normal"), "'gaussian'"),
        (WEATHER.replace('"walk"', "true"), "True is no symbol"),
        (WEATHER.replace("version = 1", "version = 2\nnew = 1"), "upgrade streamhmm"),
        (WEATHER.replace("version = 1", 'period = "5 parsecs"'), "is not a duration"),
        (WEATHER.replace("version = 1", 'gap = "5s"'), 'add a "period"'),
        (WEATHER.replace("]\nstart", "\nstart"), "is not valid TOML"),
        (WEATHER + GAUSSIAN + "variances = [[1, 1], [1, -2]]", 'variances row "sunny" holds -2'),
        (WEATHER + GAUSSIAN, 'exactly one of "variances" and "covariances"'),
        (WEATHER + GAUSSIAN + f"covariances = {[[[1, 2], [2, 1]]] * 2}", "not positive definite"),
        (WEATHER + GAUSSIAN + f"covariances = {[[[1, 0.1], [0, 1]]] * 2}", "not symmetric"),
        (
            WEATHER.replace('["rainy", "sunny"]', str([f"s{i}" for i in range(4097)])),
            "at most 4096",
        ),
    ],
    ids=lambda value: value if len(value) < 80 else "",
)
def test_a_bad_model_gets_one_line(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ModelError) as caught:
        Model.load(tmp_path / "bad.toml")
    assert str(caught.value).startswith(str(tmp_path / "bad.toml"))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_or_huge_file(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        Model.load(tmp_path / "m.json")
    with (tmp_path / "m.json").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(ModelError, match="limit of 128 MiB"):
        Model.load(tmp_path / "m.json")


def test_rounded_rows_are_rescaled():
    data = tomllib.loads(WEATHER.replace("[0.1, 0.4, 0.5]", "[0.33, 0.33, 0.33]"))
    assert Model.model_validate(data).emissions[0].probabilities[0] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("suffix", ["toml", "json"])
@pytest.mark.parametrize(
    "family", ["categorical", "gaussian", "full", "poisson", "mixture", "student_t"]
)
def test_saving_and_loading_changes_nothing(tmp_path, family, suffix):
    model = random_model(np.random.default_rng(0), 3, "zeros", family)
    timing = {"period": "5s", "gap": "1h", "stale_after": {model.features[0]: "2min"}}
    model = Model(**model.model_dump() | timing | {"states": ['a "b"', "Küche 🔥", "c\\d"]})
    model.save(tmp_path / f"m.{suffix}")
    assert Model.load(tmp_path / f"m.{suffix}") == model
    assert model.stale_after == {model.features[0]: 120}


def test_files_as_windows_saves_them(tmp_path):
    (tmp_path / "a.TOML").write_text(WEATHER, "utf-8-sig", newline="\r\n")
    (tmp_path / "b.json").write_text(json.dumps(tomllib.loads(WEATHER)), "utf-16")
    assert Model.load(tmp_path / "a.TOML") == Model.load(tmp_path / "b.json")


@pytest.mark.parametrize("structure", ["diag", "full", "tied", "spherical"])
@pytest.mark.parametrize("kind", [hmm.GaussianHMM, hmm.GMMHMM])
def test_from_hmmlearn_of_each_structure(kind, structure):
    x = sample(random_model(np.random.default_rng(0), 3, family="mixture"), 300, seed=0)[1]
    more = {"n_mix": 2} if kind is hmm.GMMHMM else {}
    peer = kind(3, covariance_type=structure, n_iter=2, random_state=0, **more).fit(x)
    assert log_likelihood(Model.from_hmmlearn(peer), x) == pytest.approx(peer.score(x), rel=1e-9)


@pytest.mark.parametrize("family", ["categorical", "poisson"])
def test_from_hmmlearn_of_counts(family):
    model = random_model(np.random.default_rng(0), 3, family=family)
    assert Model.from_hmmlearn(twin(model), model.states, model.features) == model
    with pytest.raises(ModelError, match="has not been fitted"):
        Model.from_hmmlearn(hmm.PoissonHMM(2))


def test_a_full_covariance_scores_what_is_left_by_its_marginal():
    model = random_model(np.random.default_rng(0), 1, family="full", features=3)
    mean, matrix = (
        np.array(model.emissions[0].means[0]),
        np.array(model.emissions[0].covariances[0]),
    )
    rows = np.array([[1, np.nan, 2], [np.nan, 3, np.nan], [1, 2, 3], [0, np.nan, 0]])
    expected = sum(
        stats.multivariate_normal.logpdf(row[seen], mean[seen], matrix[seen][:, seen])
        for row, seen in zip(rows, ~np.isnan(rows), strict=True)
    )
    assert log_likelihood(model, [*rows, None]) == pytest.approx(expected, rel=1e-12)


def test_student_t_is_scipys_until_a_glitch_which_flips_nothing():
    heavy = {
        "kind": "student_t",
        "features": ["power"],
        "means": [[0], [900]],
        "scales": [[0.5], [60]],
    }
    model = level_model(emissions=[heavy])
    expected = np.log(stats.t.pdf(1.5, 3, [0, 900], [0.5, 60]).mean())
    assert log_likelihood(model, [1.5]) == pytest.approx(expected, rel=1e-12)
    path, _ = viterbi(model, [0, 0, 65535, 0, -1e9, 0, 880, 910, 4e9, 905])
    assert path.tolist() == [0] * 6 + [1] * 4
    with pytest.raises(ObservationError):
        viterbi(model, [np.inf])


def test_scores_are_divided_by_their_priors():
    scores = {"kind": "scores", "features": ["p_off", "p_on"], "priors": [0.9, 0.1]}
    model = level_model(transitions=[[0.99, 0.01], [0.01, 0.99]], emissions=[scores])
    assert log_likelihood(model, [[0.7, 0.3]]) == pytest.approx(np.log((0.7 / 0.9 + 0.3 / 0.1) / 2))
    assert viterbi(model, [[0.7, 0.3]] * 9 + [[0.99, 0.01], [None, 1]] + [[0.7, 0.3]] * 9)[0].all()
    with pytest.raises(ObservationError, match="a probability from 0 to 1"):
        viterbi(model, [[70, 30]])


@pytest.mark.parametrize("bad", [-1, 2.5])
def test_poisson_takes_counts_only(bad):
    model = random_model(np.random.default_rng(0), 2, family="poisson", features=1)
    with pytest.raises(ObservationError, match=r"observation 1: .* a whole number"):
        viterbi(model, column([3, bad]))
