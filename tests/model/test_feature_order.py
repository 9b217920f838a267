import json

import numpy as np
import pytest

from streamhmm import Decoder, Model, ModelError, ObservationError, log_likelihood, sample
from streamhmm.model.model import fingerprint
from streamhmm.model.scoring import scorer_of
from streamhmm.plots import plot_model, plot_states
from tests.support.models import level_model

EMISSIONS = [
    {
        "kind": "gaussian",
        "features": ["a", "b"],
        "means": [[0, 100], [5, 105]],
        "covariances": [[[1, 0.5], [0.5, 1]]] * 2,
    },
    {
        "kind": "categorical",
        "features": ["door"],
        "symbols": ["shut", "open"],
        "probabilities": [[0.9, 0.1], [0.2, 0.8]],
    },
]
ORDER, COLUMNS = ["b", "door", "a"], [1, 2, 0]  # a cycle, so it differs from its inverse
PLAIN = level_model(emissions=EMISSIONS)
ORDERED = level_model(emissions=EMISSIONS, features=ORDER)


def test_observations_and_samples_follow_the_order():
    assert ORDERED.features == [feature.name for feature in scorer_of(ORDERED).features] == ORDER
    plain, ordered = sample(PLAIN, 50, seed=0)[1], sample(ORDERED, 50, seed=0)[1]
    assert ordered.tolist() == plain[:, COLUMNS].tolist()
    assert log_likelihood(ORDERED, ordered) == log_likelihood(PLAIN, plain)
    decoder = Decoder(ORDERED, 0)
    assert [decoder.push(row)[0] for row in ordered] == Decoder(PLAIN, 0).push_many(plain)
    with pytest.raises(ObservationError, match='inf for feature "b"'):
        decoder.push([np.inf, "open", 0])


def test_plots_follow_the_order():
    assert [axes.get_title() for axes in plot_model(ORDERED).axes[1:]] == ORDER
    figure = plot_states(ORDERED, sample(ORDERED, 20, seed=0)[1])
    assert [axes.get_ylabel() for axes in figure.axes[:3]] == ORDER


@pytest.mark.parametrize("model", [PLAIN, ORDERED], ids=["plain", "ordered"])
def test_every_round_trip_keeps_the_order(model, tmp_path):
    copies = [
        Model.build(**model.model_dump()),
        Model.build(**dict(model)),
        Model.model_validate_json(model.model_dump_json()),
        Model.model_validate_json(model.model_dump_json(exclude_none=True)),
    ]
    for path in (tmp_path / "m.toml", tmp_path / "m.json"):
        model.save(path)
        copies.append(Model.load(path))
    assert [(copy, copy.features) for copy in copies] == [(model, model.features)] * 6
    assert json.loads(path.read_text()).get("features") == (ORDER if model is ORDERED else None)


def test_the_emissions_own_order_is_no_key_and_another_is_another_model():
    spelled_out = level_model(emissions=EMISSIONS, features=["a", "b", "door"])
    assert spelled_out.model_dump_json() == PLAIN.model_dump_json()
    with pytest.raises(ModelError, match="another model"):
        Decoder.restore(ORDERED, Decoder(PLAIN).snapshot())


def test_a_model_without_the_key_is_identified_as_in_the_first_release():
    model = level_model()
    assert fingerprint(model).hex() == "53db0c91c9e2a73633b26ebb"
    assert model.model_dump_json(exclude_none=True) == (
        '{"version":1,"states":["off","on"],"start":[0.5,0.5],"transitions":[[0.9,0.1],[0.1,0.9]],'
        '"emissions":[{"kind":"gaussian","features":["power"],"means":[[0.0],[10.0]],'
        '"variances":[[1.0],[1.0]]}]}'
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["b", "a"]}, 'features lacks "door"'),
        ({"features": []}, 'features lacks "a", "b", "door"'),
        ({"features": [*ORDER, "c"]}, 'features names "c", which no emission has'),
        ({"features": [*ORDER, "a"]}, 'features: "a" appears 2 times'),
        ({"features": "a"}, "features: Input should be a valid list"),
        ({"feature_order": ORDER}, 'unknown key "feature_order"; did you mean "features"'),
    ],
)
def test_a_bad_order_is_refused(keys, message):
    with pytest.raises(ModelError, match=message):
        Model.build(**PLAIN.model_dump() | keys)
