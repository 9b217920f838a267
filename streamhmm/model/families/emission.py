"""What a family of emissions gives: its checks, log-likelihood, samples and update."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from streamhmm.kernels import moments
from streamhmm.kernels.packing import Flags, Floats, Integers, lanes_for, padded
from streamhmm.model.documents import Document, Name
from streamhmm.model.observations import Domain, Feature

# Adds the log-likelihood of x[step, feature] to table[step, state].
LogDensity = Callable[[Floats, Floats], None]


@dataclass(frozen=True)
class Evidence:
    """One emission's observations, weighted by state, from which its parameters are estimated."""

    x: Floats  # [step, this emission's feature], NaN where missing
    weights: Floats  # [step, padded state]: how far each step belongs to each state
    states: int
    floors: Floats  # the least variance of each feature
    tied: bool = False  # whether the states share one spread

    def moments(
        self, centres: Floats, damping: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Each state's weight, mean and variance by feature.

        Sums are taken about `centres`, so centres near the means keep rounding errors small. A
        state that saw nothing of a feature keeps its centre, and has no variance. `damping`
        discounts readings far from the centre, as `moments.powers` describes.
        """
        sums = np.zeros((self.x.shape[1], 3, self.weights.shape[1]))
        kernel = moments.powers(lanes_for(self.states), damping is not None)
        middle = padded(centres.T)
        kernel(self.x, self.weights, middle, middle if damping is None else padded(damping.T), sums)
        mass, first, second = sums[:, :, : self.states].transpose(1, 2, 0)
        shift = ratio(first, mass, 0.0)
        return mass, centres + shift, ratio(second, mass, 0.0) - shift**2


@dataclass(frozen=True)
class Structure:
    """The form that a new emission should take. A family ignores what does not apply to it."""

    full: bool = False  # a covariance matrix, rather than a variance a feature
    components: int = 2


def ratio(top: Floats, bottom: Floats, otherwise: Any) -> Floats:
    """top / bottom, or `otherwise` where there was too little weight to learn from."""
    return np.where(bottom > 1e-200, top / np.maximum(bottom, 1e-200), otherwise)


class Emission(Document):
    """Features that are independent of all others, given the state."""

    kind: str
    features: list[Name] = Field(min_length=1)

    per_state: ClassVar[tuple[str, ...]]  # the fields that have a row a state
    learnable: ClassVar[bool] = True  # whether `fit` may be asked for it
    symbolic: ClassVar[bool] = False  # whether it has one feature, whose values are symbols
    continuous: ClassVar[bool] = False  # whether it has a spread, which needs a floor
    heavy_tailed: ClassVar[bool] = False  # whether it expects glitches
    has_covariance: ClassVar[bool] = False  # whether its spread may be diagonal, tied or full

    @classmethod
    @abstractmethod
    def initial(cls, features: Sequence[Feature], evidence: Evidence, structure: Structure) -> Self:
        """A first estimate, for Baum-Welch to start from."""

    @abstractmethod
    def checked(self, states: Sequence[str]) -> Self:
        """This, with its probabilities rescaled. Raises ValueError if it is malformed."""

    @abstractmethod
    def log_density(self, columns: Integers) -> LogDensity:
        """The log-likelihood, given where in an observation this emission's features stand."""

    @abstractmethod
    def sample(self, path: Integers, random: np.random.Generator) -> NDArray[Any]:
        """[step, feature] values for a path of states."""

    @abstractmethod
    def updated(self, evidence: Evidence) -> Self:
        """One maximisation step of Baum-Welch."""

    @abstractmethod
    def levels(self) -> Floats:
        """[state, feature]: a typical value."""

    def exact_log_density(self, columns: Integers) -> LogDensity:
        """`log_density` without the floor that a heavy-tailed family has for decoding."""
        return self.log_density(columns)

    def domain(self) -> Domain:
        """The values of each of its features that some state can produce."""
        return Domain()

    def encoders(self) -> list[Feature]:
        """Its features, each with its symbols and domain."""
        domain = self.domain()
        return [Feature(name, None, domain) for name in self.features]

    def symbol_probabilities(self) -> Floats | None:
        """[state, symbol], if it is symbolic."""
        return None

    def class_priors(self) -> Floats | None:
        """Each state's prior, if its features are a classifier's probabilities of the states."""
        return None

    def is_tied(self) -> bool | None:
        """Whether all states have the same covariance matrix. None if they have no matrices."""
        return None

    def collapsed(self, floors: Floats) -> Flags:
        """[state, feature]: variances that are on their floor, and that tying would lift."""
        return np.zeros((0, len(self.features)), np.bool_)

    def smoothed(self, evidence: Evidence) -> Self:
        """This, made ready for values that training did not show."""
        return self

    def replaced(self, **fields: Any) -> Self:
        lists = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields.items()}
        return self.model_copy(update=lists)

    def reordered(self, order: Sequence[int]) -> Self:
        tables = {name: rows for name in self.per_state if (rows := getattr(self, name))}
        return self.replaced(**{name: [rows[i] for i in order] for name, rows in tables.items()})

    @property
    def feature_axis(self) -> tuple[int, str]:
        return len(self.features), "feature"
