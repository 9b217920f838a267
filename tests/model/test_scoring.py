import pytest

from streamhmm import Decoder, ObservationError
from streamhmm.model.families.categorical import Categorical
from streamhmm.model.scoring import Scorer, scorer_of
from tests.support.models import level_model

DOOR = {"kind": "categorical", "features": ["door"], "symbols": ["shut", "open", "gone"]}
MODEL = level_model(emissions=[DOOR | {"probabilities": [[0.9, 0.1, 0], [0.2, 0.8, 0]]}])


def test_a_symbol_that_no_state_emits_never_reaches_the_kernel():
    with pytest.raises(KeyError):  # checked first, since the kernel would loop on such a row
        scorer_of(MODEL).quick_row("gone")
    with pytest.raises(ObservationError, match='no state can produce "gone"'):
        Decoder(MODEL).push("gone")


def test_a_scorer_looks_for_unused_symbols_only_when_asked(monkeypatch):
    """Baum-Welch makes a scorer for each iteration."""
    with monkeypatch.context() as patch:
        patch.setattr(Categorical, "domain", lambda _: pytest.fail("the domain was computed"))
        scorer = Scorer(MODEL.emissions, 2, ["door"])
    assert scorer.features[0].domain.unused_symbols == {2}
