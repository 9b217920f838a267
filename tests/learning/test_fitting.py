import numpy as np
import pandas as pd
import pytest

from streamhmm import Decoder, Model, fit, log_likelihood, sample, viterbi
from streamhmm.inference.sequences import beginnings
from streamhmm.learning.baum_welch import Estimate, run_em
from streamhmm.learning.training import from_initial
from tests.support.models import column, level_model, random_model, recording, twin

pytestmark = pytest.mark.filterwarnings("ignore:stopped at the limit")

STICKY = [[0.95, 0.05], [0.1, 0.9]]
TRUTHS = {
    "categorical": {
        "features": ["x0"],
        "symbols": [0, 1, 2],
        "probabilities": [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]],
    },
    "gaussian": {
        "features": ["x0", "x1"],
        "means": [[0, 5], [2, 3]],
        "variances": [[1, 2], [0.5, 1]],
    },
    "poisson": {"features": ["x0"], "rates": [[2], [7]]},
    "student_t": {"features": ["x0"], "means": [[0], [4]], "scales": [[1], [0.7]]},
    "mixture": {
        "features": ["x0"],
        "weights": [[0.3, 0.7], [0.5, 0.5]],
        "means": [[[0], [4]], [[10], [15]]],
        "variances": [[[1], [1]], [[1], [2]]],
    },
}


def truth(kind):
    return level_model(transitions=STICKY, emissions=[TRUTHS[kind] | {"kind": kind}])


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("kind", TRUTHS)
def test_parameters_are_recovered(kind, labelled):
    path, x = sample(truth(kind), 20_000, seed=0)
    given = {"labels": path, "classifier": False} if labelled else {"states": 2}
    result = fit(x, kind=kind, **given)
    assert result.converged
    np.testing.assert_allclose(result.model.transitions, STICKY, atol=0.015)
    found = result.model.emissions[0].model_dump()
    if kind == "mixture":
        order = np.argsort(np.array(found["means"])[:, :, 0])
        found = {
            k: [np.array(found[k][s])[order[s]] for s in (0, 1)]
            for k in ("weights", "means", "variances")
        }
    for name in found.keys() & TRUTHS[kind].keys() - {"features"}:
        np.testing.assert_allclose(found[name], TRUTHS[kind][name], atol=0.06, rtol=0.08)


def test_a_full_covariance_is_chosen_and_recovered_through_missing_values():
    matrices = [[[1, 0.8], [0.8, 1]], [[1, -0.8], [-0.8, 1]]]
    full = {
        "kind": "gaussian",
        "features": ["a", "b"],
        "means": [[0, 0], [0.3, 0]],
        "covariances": matrices,
    }
    path, x = sample(level_model(emissions=[full]), 10_000, seed=0)
    x[np.random.default_rng(0).random(x.shape) < 0.25] = np.nan
    model = fit(x, labels=path, classifier=False).model
    np.testing.assert_allclose(model.emissions[0].covariances, matrices, atol=0.06)


@pytest.mark.parametrize("shape", ["dense", "zeros"])
@pytest.mark.parametrize("family", ["categorical", "gaussian", "full", "poisson"])
def test_iterations_are_hmmlearns(family, shape):
    model = random_model(np.random.default_rng(1), 3, shape, family)
    x, lengths = column(sample(model, 600, seed=1)[1]), [300, 299, 1]
    model = Model(**model.model_dump() | {"start": [0.2, 0.3, 0.5]})
    peer = twin(model, n_iter=3, tol=0).fit(x, lengths)
    data = from_initial(model, x.astype(float), beginnings(len(x), lengths))
    first = Estimate(np.array(model.start), np.array(model.transitions), model.emissions)
    estimate, _ = run_em(data, first, 3, lambda: None)
    np.testing.assert_allclose(estimate.transitions, peer.transmat_, atol=1e-9)
    assert estimate.log_likelihood == pytest.approx(peer.score(x, lengths), rel=1e-9)


@pytest.mark.parametrize(("states", "best"), [(2, 341.879), (3, 328.527)])
def test_earthquakes_reach_the_published_optimum_for_every_seed(states, best):
    counts = np.loadtxt(recording("earthquakes/earthquakes.txt"))
    for seed in range(10):
        assert -fit(counts, states, kind="poisson", seed=seed).log_likelihood == pytest.approx(
            best, abs=0.05
        )


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("on", [(60, 25), (100, 5), (2000, 300), (60, 0)])
def test_a_plug_that_reads_exactly_zero_is_still_off_at_one_watt(on, labelled):
    path = sample(level_model(transitions=STICKY), 3000, seed=0)[0]
    x = path * np.abs(np.random.default_rng(0).normal(*on, len(path)))
    model = fit(x, **{"labels": path} if labelled else {"states": 2}).model
    assert viterbi(model, [0] * 5 + [1] * 20 + [on[0]] * 3)[0].tolist() == [0] * 25 + [1] * 3


def test_mixed_columns_blank_labels_and_several_sequences():
    random = np.random.default_rng(0)
    path, power = sample(level_model(means=(0, 3), transitions=STICKY), 2000, seed=0)
    door = np.where(random.random(2000) < 0.2 + 0.6 * path, "open", "shut")
    frame = pd.DataFrame({"door": door, "power": power, "pir": path * (random.random(2000) < 0.5)})
    frame.loc[::7, "power"] = frame.loc[::5, "door"] = None
    labels = [("away", "home")[s] if random.random() < 0.05 else None for s in path]
    model = fit(frame, labels=labels, lengths=[1, 1200, 799]).model
    assert model.states == ["away", "home"]
    assert {e.features[0]: e.kind for e in model.emissions} == {
        "door": "categorical",
        "power": "gaussian",
        "pir": "categorical",
    }
    attainable = (viterbi(fit(frame, labels=path).model, frame)[0] == path).mean()
    assert (viterbi(model, frame)[0] == path).mean() > attainable - 0.01 > 0.95
    unnamed = fit(frame.to_numpy(), states=2).model
    assert (viterbi(unnamed, frame.to_numpy())[0] == path).mean() > attainable - 0.01


@pytest.mark.filterwarnings("ignore:on held-out steps")
def test_nothing_unseen_becomes_impossible_and_start_is_the_share_of_time():
    with pytest.warns(UserWarning, match='state "b" is never left'):
        result = fit(list("xxxxxxyy"), labels=list("aaaaaabb"))
    assert result.model.start == pytest.approx([0.75, 0.25], abs=0.05)
    assert np.isfinite(log_likelihood(result.model, list("yxyx")))
    assert np.min(result.model.transitions) > 0.01


def test_onward_keeps_names_zeros_and_timing():
    true = level_model((0, 3), [[0.99, 0.01], [0, 1]], (1, 0), period=5)
    x = np.concatenate([sample(true, 200, seed=seed)[1] for seed in range(10)])
    result = fit(
        x, initial=level_model((1, 2), [[0.5, 0.5], [0, 1]], (1, 0), period=5), lengths=[200] * 10
    )
    model = result.model
    assert (model.states, model.start, model.transitions[1], model.period) == (
        ["off", "on"],
        [1, 0],
        [0, 1],
        5,
    )
    np.testing.assert_allclose(model.emissions[0].means, [[0], [3]], atol=0.1)


@pytest.mark.parametrize(
    ("x", "states", "warning"),
    [
        ([1.5, 2.5] * 20, 5, "5 states are more than the 2 different"),
        ([[7, n % 9] for n in range(50)], 2, '"x0" never changes'),
        ([3.0], 3, "never changes"),
        (list("abab"), 6, "more than the 2 different"),
    ],
)
def test_too_little_data_gives_a_finite_model_and_a_warning(x, states, warning):
    with pytest.warns(UserWarning) as caught:
        result = fit(x, states)
    assert any(warning in str(w.message) for w in caught)
    assert np.isfinite([result.log_likelihood, log_likelihood(result.model, x)]).all()
    assert len(Decoder(result.model, 0).push_many(x)) == len(x)


def test_a_seed_fixes_the_model_and_a_limit_is_no_convergence():
    x = sample(random_model(np.random.default_rng(0), 4, family="gaussian"), 500, seed=0)[1]
    first = fit(x, 4)
    assert first.model == fit(x, 4).model
    assert np.diff(first.model.emissions[0].means, axis=0)[:, 0].min() > 0
    with pytest.warns(UserWarning, match="limit of 2 iterations"):
        cut = fit(x, 4, max_iterations=2)
    assert (cut.converged, cut.iterations) == (False, 2)


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        ([], {"states": 2}, "no values"),
        ([1, 2], {}, "give labels"),
        ([1, 2], {"states": 0}, "a number from 1"),
        ([1, 2], {"labels": ["a"]}, "1 labels for 2"),
        ([1, 2], {"labels": [None, None]}, "there are no labels"),
        ([1, np.inf], {"states": 2}, "too large"),
        ([1, 2, "x"], {"states": 2}, '"x" is not a number'),
        ([1, 2.5], {"states": 2, "kind": "poisson"}, "needs counts"),
        ([1, 2], {"states": 2, "kind": "normal"}, '"gaussian"'),
    ],
)
def test_bad_arguments_are_named(x, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(x, **settings)


def test_onward_leaves_a_state_that_the_data_lacks():
    model = level_model((1, 80), STICKY)
    with pytest.warns(UserWarning, match='"on" never occurs|"off" is never left'):
        onward = fit(np.random.default_rng(0).normal(1, 4, 2000), initial=model).model
    assert (onward.emissions[0].means[1], onward.transitions[1]) == ([80], pytest.approx(STICKY[1]))


@pytest.mark.filterwarnings("ignore:feature .* wild reading")
def test_glitches_take_no_state_and_a_long_run_of_their_value_does():
    path, x = sample(level_model((5, 100), STICKY), 3000, seed=0)
    rare = x.copy()
    x[[100, 900, 2000]] = rare[1000:1020] = 65535
    assert (viterbi(fit(x, 2).model, x)[0] == path).mean() > 0.998
    assert fit(rare, 3).model.emissions[0].means[2] == [65535]


def test_a_frames_order_stays_and_its_label_column_is_no_feature():
    path, power = sample(level_model(), 200, seed=0)
    frame = pd.DataFrame({"door": path % 2, "truth": path, "power": power})
    assert fit(frame, labels=frame["truth"]).model.features == ["door", "power"]
    with pytest.raises(ValueError, match="numbers or times as text"):
        fit(frame.astype(str), 2)
