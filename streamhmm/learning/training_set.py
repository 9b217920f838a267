"""Observations made ready for learning: each emission's columns, and their variance floors."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.families.emission import Emission, Evidence, Structure
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Encoded

SAMPLE = 10_000  # values that show a column's scale


@dataclass(frozen=True)
class Group:
    """The columns that one emission models, and its family."""

    family: type[Emission]
    columns: list[int]


@dataclass(frozen=True)
class TrainingSet:
    """Encoded sequences, with their features in the caller's order and grouped into emissions."""

    features: list[Feature]
    groups: list[Group]
    encoded: Encoded
    begins: Flags
    components: int = 2

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @functools.cached_property
    def x(self) -> Floats:
        return np.asarray(self.encoded, np.float64).reshape(len(self.begins), -1)

    @functools.cached_property
    def parts(self) -> list[Floats]:
        """Each group's columns."""
        if len(self.groups) == 1 and self.groups[0].columns == list(range(len(self.features))):
            return [np.ascontiguousarray(self.x)]  # usually no copy
        return [self.x.take(group.columns, axis=1) for group in self.groups]

    @functools.cached_property
    def floors(self) -> list[Floats]:
        """The least variance of each group's columns."""
        return [
            np.array([_floor(column) if group.family.continuous else 1.0 for column in part.T])
            for group, part in zip(self.groups, self.parts, strict=True)
        ]

    def evidence(self, weights: Floats, states: int, tied: bool) -> list[Evidence]:
        return [
            Evidence(part, weights, states, floors, tied and group.family.has_covariance)
            for group, part, floors in zip(self.groups, self.parts, self.floors, strict=True)
        ]

    def emissions(self, weights: Floats, states: int, full: bool, tied: bool) -> list[Emission]:
        """A first estimate from each step's share in each state."""
        emissions = []
        for group, evidence in zip(self.groups, self.evidence(weights, states, tied), strict=True):
            features = [self.features[column] for column in group.columns]
            structure = Structure(full and len(features) > 1, self.components)
            emissions.append(group.family.initial(features, evidence, structure))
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
    # With few distinct values, the gaps are distances between states, not the sensor's resolution.
    resolution = np.sort(gaps)[len(gaps) // 2] if len(gaps) >= 8 else gaps.min() / 4
    tail = len(values) // 40  # glitches must not raise the floor
    return max(1e-6 * values.clip(values[tail], values[-1 - tail]).var(), resolution**2, 1e-200)
