"""Observations made ready for learning: each emission's columns, and their variance floors."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.learning.floors import variance_floors
from streamhmm.learning.glitches import glitches_in
from streamhmm.model.families.emission import Emission, Evidence, Structure
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import Encoded


@dataclass(frozen=True)
class Group:
    """The columns that one emission models, and its family."""

    family: type[Emission]
    columns: list[int]
    is_free: bool = False  # whether its family was our choice, and could have heavier tails


@dataclass(frozen=True)
class Remembered:
    """What an initial model had learned, as made-up steps that are added to the real ones."""

    x: Floats
    weights: Floats  # [made-up step, padded state]
    moves: Floats
    visits: Floats


@dataclass(frozen=True)
class TrainingSet:
    """Encoded sequences, with their features in the caller's order and grouped into emissions."""

    features: list[Feature]
    groups: list[Group]
    encoded: Encoded
    begins: Flags
    components: int = 2
    with_glitches: Floats | None = None  # the values as given, if `encoded` has some left out
    remembered: Remembered | None = None

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @functools.cached_property
    def x(self) -> Floats:
        return np.asarray(self.encoded, np.float64).reshape(len(self.begins), -1)

    @property
    def as_given(self) -> Floats:
        """What a decoder would be fed."""
        return self.x if self.with_glitches is None else self.with_glitches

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
            variance_floors(part) if group.family.continuous else np.ones(part.shape[1])
            for group, part in zip(self.groups, self.parts, strict=True)
        ]

    def evidence(self, weights: Floats, states: int, tied: bool) -> list[Evidence]:
        parts = self.parts
        if old := self.remembered:
            # A state that the real steps lack gets no made-up ones either, so it stays as it is.
            weights = np.vstack([weights, old.weights * weights.any(axis=0)])
            made_up = (old.x[:, group.columns] for group in self.groups)
            parts = [np.vstack(both) for both in zip(parts, made_up, strict=True)]
        return [
            Evidence(part, weights, states, floors, tied and group.family.has_covariance)
            for group, part, floors in zip(self.groups, parts, self.floors, strict=True)
        ]

    def emissions(self, weights: Floats, states: int, full: bool, tied: bool) -> list[Emission]:
        """A first estimate from each step's share in each state."""
        emissions = []
        for group, evidence in zip(self.groups, self.evidence(weights, states, tied), strict=True):
            features = [self.features[column] for column in group.columns]
            structure = Structure(full and len(features) > 1, self.components)
            emissions.append(group.family.initial(features, evidence, structure))
        return emissions

    def without_glitches(self, labels: Integers | None) -> Self:
        """A glitch would take a state, or stretch one, so learning takes it as missing."""
        wild = np.zeros(self.x.shape, np.bool_)
        for group in self.groups:
            for column in () if group.family.symbolic else group.columns:
                wild[:, column] = glitches_in(self.x[:, column], labels)
        if not wild.any():
            return self
        return replace(self, encoded=np.where(wild, np.nan, self.x), with_glitches=self.x)

    def glitch_counts(self) -> list[int]:
        """By feature."""
        if self.with_glitches is None:
            return [0] * len(self.features)
        return (np.isnan(self.x) & ~np.isnan(self.with_glitches)).sum(axis=0).tolist()  # type: ignore[no-any-return]

    def within(self, kept: Flags) -> Self:
        """Only some of the steps. A sequence begins wherever one was cut out."""
        begins = self.begins | ~np.roll(kept, 1)
        part = replace(self, encoded=self.encoded[kept], begins=begins[kept], with_glitches=None)
        part.begins[0] = True
        part.__dict__["floors"] = self.floors
        return part

    def can_spare(self, kept: Flags) -> bool:
        """Whether every feature has a value among those steps."""
        return not np.isnan(self.x[kept]).all(axis=0).any()
