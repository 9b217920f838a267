import numpy as np
import xgboost

from streamhmm.learning import boosting
from streamhmm.model.classifier import Tree
from streamhmm.model.forest import Forest
from tests.support.classifiers import leaf_of, random_tree


def test_margins_are_xgboosts_own_with_missing_values_too(monkeypatch):
    boosters, update = [], xgboost.Booster.update
    monkeypatch.setattr(
        xgboost.Booster, "update", lambda *given: boosters.append(given[0]) or update(*given)
    )
    random, states = np.random.default_rng(0), ["a", "b", "c"]
    # Few different values, so that many fall exactly on a threshold.
    inputs = random.normal(size=(1200, 5)).round(1).astype(np.float32)
    labels = (inputs[:, 0] > 0) * 1 + (inputs[:, 1] * inputs[:, 2] > 0.2)
    inputs[:, :4][random.random((1200, 4)) < 0.2] = np.nan
    inputs[600::3, 4] = np.nan  # missing only after training
    trees = boosting.grow(inputs[:600], labels[:600], states, 0, lambda: None)
    rows = xgboost.DMatrix(inputs, base_margin=np.zeros((1200, 3)), nthread=1)
    expected = boosters[0].predict(rows, output_margin=True)
    assert expected.std() > 1
    np.testing.assert_allclose(Forest(trees, states).margins(inputs)[:, :3], expected, atol=5e-4)


def test_a_forest_may_have_no_split_at_all():
    bare = {"inputs": [], "thresholds": [], "below": [], "above": [], "missing": []}
    trees = [Tree(state="b", leaves=[vote], **bare) for vote in (1, 2)]
    margins = Forest(trees, ["a", "b"]).margins(np.zeros((1, 3), np.float32))
    assert margins[:, :2].tolist() == [[0, 3]]


def test_a_sweep_of_many_steps_reaches_the_leaves_that_single_walks_do():
    random = np.random.default_rng(0)
    fields = [random_tree(random, "a", 4, splits) for splits in range(12)]
    fields[-1]["missing"][0] = -1  # neither below nor above
    trees = [Tree(**tree) for tree in fields]
    inputs = random.uniform(0, 1.5, (600, 4)).astype(np.float32)
    inputs[random.random(inputs.shape) < 0.2] = np.nan
    forest = Forest(trees, ["a"])
    alone = np.vstack([forest.margins(row[None]) for row in inputs])
    assert (forest.margins(inputs) == alone).all()
    assert alone[:, 0].tolist() == [sum(leaf_of(tree, row) for tree in trees) for row in inputs]
