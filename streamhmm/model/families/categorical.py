"""One feature that takes one of a list of symbols."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainValidator

from streamhmm.errors import quote
from streamhmm.kernels import densities, moments
from streamhmm.kernels.packing import Floats, Integers, lanes_for, logarithm, padded
from streamhmm.model import checks
from streamhmm.model.documents import require_distinct
from streamhmm.model.families.emission import Emission, Evidence, LogDensity, Structure, ratio
from streamhmm.model.observations import Domain, Feature


def _symbol(value: object) -> str | int:
    if isinstance(value, str):
        return str(value)
    if (
        isinstance(value, int | np.integer)
        and not isinstance(value, bool)
        and abs(int(value)) < 2**63
    ):
        return int(value)
    raise ValueError(f"{quote(value)} is no symbol: write it as a string or an integer")


class Categorical(Emission):
    """A probability for each symbol in each state."""

    kind: Literal["categorical"] = "categorical"
    symbols: list[Annotated[Any, PlainValidator(_symbol)]] = Field(min_length=1)
    probabilities: list[list[float]]

    per_state = ("probabilities",)
    symbolic = True

    def checked(self, states: Sequence[str]) -> Self:
        if len(self.features) != 1:
            raise ValueError("a categorical emission has one feature; give each its own emission")
        require_distinct("symbols", self.symbols)
        axis = (len(self.symbols), "symbol")
        rows = checks.distributions("probabilities", self.probabilities, states, axis)
        return self.replaced(probabilities=rows)

    def domain(self) -> Domain:
        columns = enumerate(zip(*self.probabilities, strict=True))
        unused = frozenset(position for position, column in columns if not any(column))
        return Domain("a symbol that some state can produce", unused_symbols=unused)

    def encoders(self) -> list[Feature]:
        return [Feature(self.features[0], self.symbols, self.domain())]

    def symbol_probabilities(self) -> Floats:
        return np.array(self.probabilities)

    def log_density(self, columns: Integers) -> LogDensity:
        by_symbol = padded(logarithm(self.probabilities).T, -inf)
        return partial(densities.lookup(lanes_for(len(self.probabilities))), columns, by_symbol)

    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        chosen = np.empty(len(path), np.int64)
        for state, row in enumerate(self.probabilities):
            here = path == state
            chosen[here] = random.choice(len(row), np.count_nonzero(here), p=row)
        uniform = len({type(symbol) for symbol in self.symbols}) == 1
        return np.array(self.symbols, None if uniform else object)[chosen, None]

    @classmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        (feature,) = features
        symbols = list(feature.symbols or ())
        even = [[1 / len(symbols)] * len(symbols)] * evidence.states
        return cls(features=[feature.name], symbols=symbols, probabilities=even).smoothed(evidence)

    def updated(self, evidence: Evidence) -> Self:
        return self._counted(evidence, 0.0)

    def smoothed(self, evidence: Evidence) -> Self:
        return self._counted(evidence, 1 / len(self.symbols))

    def _counted(self, evidence: Evidence, extra: float) -> Self:
        sums = np.zeros((len(self.symbols), evidence.weights.shape[1]))
        moments.tally(lanes_for(evidence.states))(evidence.x, evidence.weights, sums)
        # A zero forbids a symbol, so learning keeps every zero and adds none.
        old = np.array(self.probabilities)
        allowed = old > 0
        counts = sums.T[: evidence.states]
        counts = counts + extra * allowed * counts.any(axis=1, keepdims=True)
        shares = ratio(counts, counts.sum(axis=1, keepdims=True), old)
        return self.replaced(probabilities=np.maximum(shares, 1e-300 * allowed))

    def levels(self) -> Floats:
        return np.asarray(np.dot(self.probabilities, np.arange(len(self.symbols)))[:, None])
