"""Observations made ready for learning: each emission's columns, and their variance floors."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.families.categorical import Categorical
from streamhmm.model.families.emission import Emission, Evidence
from streamhmm.model.families.gaussian import Gaussian
from streamhmm.model.families.mixture import Mixture
from streamhmm.model.families.poisson import Poisson
from streamhmm.model.families.student import StudentT
from streamhmm.model.observations import (
    Feature,
)
from streamhmm.model.scoring import Encoded

SAMPLE = 10_000  # values that show a column's scale


@dataclass(frozen=True)
class Group:
    """The features of one emission, which stand side by side in `TrainingSet.x`."""

    kind: str
    features: list[Feature]


@dataclass(frozen=True)
class TrainingSet:
    groups: list[Group]
    encoded: Encoded
    begins: Flags
    components: int = 2

    @functools.cached_property
    def x(self) -> Floats:
        return np.asarray(self.encoded, np.float64).reshape(len(self.begins), -1)

    @functools.cached_property
    def parts(self) -> list[Floats]:
        """Each group's columns."""
        ends = np.cumsum([len(group.features) for group in self.groups])
        return [np.ascontiguousarray(part) for part in np.split(self.x, ends[:-1], axis=1)]

    @functools.cached_property
    def floors(self) -> list[Floats]:
        return [
            np.array(
                [1.0 if group.kind in ("categorical", "poisson") else _floor(c) for c in part.T]
            )
            for group, part in zip(self.groups, self.parts, strict=True)
        ]

    def evidence(self, weights: Floats, states: int, tied: bool) -> list[Evidence]:
        return [
            Evidence(part, weights, states, floors, tied and group.kind == "gaussian")
            for group, part, floors in zip(self.groups, self.parts, self.floors, strict=True)
        ]

    def emissions(self, weights: Floats, states: int, full: bool, tied: bool) -> list[Emission]:
        """A first estimate from each step's share in each state."""
        emissions: list[Emission] = []
        for group, evidence in zip(self.groups, self.evidence(weights, states, tied), strict=True):
            names = [feature.name for feature in group.features]
            if group.kind == "categorical":
                emissions.append(
                    Categorical.initial(names[0], list(group.features[0].symbols or ()), evidence)
                )
            elif group.kind == "gaussian":
                emissions.append(Gaussian.initial(names, evidence, full and len(names) > 1))
            elif group.kind == "mixture":
                emissions.append(Mixture.initial(names, evidence, self.components))
            else:
                emissions.append(
                    (Poisson if group.kind == "poisson" else StudentT).initial(names, evidence)
                )
        return emissions

    def within(self, kept: Flags) -> Self:
        """Only some of the steps. A sequence begins wherever one was cut out."""
        begins = self.begins | ~np.roll(kept, 1)
        part = replace(self, encoded=self.encoded[kept], begins=begins[kept])
        part.begins[0] = True
        part.__dict__["floors"] = self.floors
        return part

    def can_spare(self, kept: Flags) -> bool:
        """Whether every feature has a value among those steps."""
        return not np.isnan(self.x[kept]).all(axis=0).any()


def _floor(column: Floats) -> float:
    """The larger of a millionth of the variance, and the square of the column's resolution."""
    values = column[:: 1 + len(column) // SAMPLE]
    values = np.sort(values[~np.isnan(values)])
    if len(values) == 0 or values[0] == values[-1]:
        values = np.sort(column[~np.isnan(column)])
    gaps = np.diff(values)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1.0
    # A handful of values are levels that states may each sit on, not a scale's marks.
    resolution = np.sort(gaps)[len(gaps) // 2] if len(gaps) >= 8 else gaps.min() / 4
    tail = len(values) // 40  # glitches must not raise the floor
    return max(1e-6 * values.clip(values[tail], values[-1 - tail]).var(), resolution**2, 1e-200)
