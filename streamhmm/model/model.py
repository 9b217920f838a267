"""The hidden Markov model, as its files hold it."""

import functools
import hashlib
import os
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import msgspec
from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    field_validator,
    model_validator,
)

from streamhmm.errors import ModelError, listing, quote
from streamhmm.model import checks, documents, stays
from streamhmm.model.classifier import Classifier
from streamhmm.model.conversion import from_hmmlearn
from streamhmm.model.documents import Document, Duration, Name
from streamhmm.model.families import Family

VERSION = 1
MAX_STATES = 4096
MAX_FEATURES = 4096
MAX_GAP_TICKS = 100_000

_T = TypeVar("_T")
_Lengths = Annotated[
    Annotated[Duration, Tag("length")] | Annotated[list[Duration], Tag("lengths")],
    Discriminator(lambda value: "lengths" if isinstance(value, list | tuple) else "length"),
]


class Model(Document):
    """States, how they follow one another, and what each emits. Treat it as read-only."""

    model_config = ConfigDict(serialize_by_alias=True)

    version: int = VERSION
    states: list[Name] = Field(min_length=1, max_length=MAX_STATES)
    # `stays` may stand in for these two, which are then filled in.
    start: list[float] = Field(default_factory=list)
    transitions: list[list[float]] = Field(default_factory=list)
    stays: dict[str, _Lengths] | None = None
    learned_from: list[Annotated[float, Field(ge=0, le=1e15)]] | None = None  # steps, by state
    period: Annotated[Duration, Field(ge=0.001)] | None = None
    gap: Duration | None = None
    stale_after: dict[str, Duration] | None = None
    units: dict[str, str] | None = None  # by feature
    # None where the emissions list the features in this order anyway. Read `features` instead.
    feature_order: list[Name] | None = Field(default=None, alias="features")
    emissions: list[Annotated[Family, Field(discriminator="kind")]] = Field(min_length=1)
    classifier: Classifier | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a .toml or .json file. Raises ModelError."""
        return documents.load(cls, Path(path), ModelError)

    @classmethod
    def build(cls, **fields: Any) -> Self:
        """Like the constructor, but raises a one-line ModelError."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise ModelError(documents.describe(error)) from None

    @classmethod
    def from_hmmlearn(
        cls, fitted: Any, states: list[str] | None = None, features: list[str] | None = None
    ) -> Self:
        """Convert a fitted CategoricalHMM, GaussianHMM, GMMHMM or PoissonHMM."""
        return cls.build(**from_hmmlearn(fitted, states, features))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .toml or .json file that loads as exactly this model."""
        documents.save(self.model_dump(exclude_none=True), Path(path), ModelError)

    @property
    def features(self) -> list[str]:
        """The features' names, in the order of an observation's values."""
        return list(self.feature_order or self._emitted_features())

    def _emitted_features(self) -> list[str]:
        return [feature for emission in self.emissions for feature in emission.features]

    def __repr__(self) -> str:
        parts = [f"states {listing(self.states, 6)}", f"features {listing(self.features, 6)}"]
        if self.period:
            parts.append(f"period {self.period:g} s")
        if self.classifier:
            parts.append("with a classifier")
        return f"<Model: {'; '.join(parts)}>"

    def __str__(self) -> str:
        return repr(self)

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """Keys as `build` takes them, so that `Model.build(**dict(model))` is the same model."""
        for name, value in super().__iter__():
            yield Model.model_fields[name].alias or name, value

    @model_validator(mode="before")
    @classmethod
    def _readable_version(cls, data: Any) -> Any:
        version = data.get("version", VERSION) if isinstance(data, Mapping) else VERSION
        if version not in (VERSION, str(VERSION)):
            raise ValueError(
                f"version is {quote(version)}, but this release reads {VERSION}; upgrade streamhmm"
            )
        return data

    @model_validator(mode="before")
    @classmethod
    def _stays_have_a_unit(cls, data: Any) -> Any:
        given = data.get("stays") if isinstance(data, Mapping) else None
        if isinstance(given, Mapping) and data.get("period") is None:
            for lengths in given.values():
                sample = lengths if isinstance(lengths, list | tuple) else [lengths]
                if any(isinstance(length, str) for length in sample):
                    raise ValueError('stays with a unit need a "period"; without one, give steps')
        return data

    @field_validator("stale_after", mode="before")
    @classmethod
    def _by_feature(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            raise ValueError('give a duration for each feature, as in { power = "10min" }')
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        states, features = self.states, self._emitted_features()
        documents.require_distinct("states", states)
        documents.require_distinct("features", features)
        if len(features) > MAX_FEATURES:
            raise ValueError(f"{len(features)} features are more than the limit of {MAX_FEATURES}")
        self._fill_in_chain()
        if self.learned_from is not None:
            checks.table("learned_from", self.learned_from, states)
        start = checks.distribution("start", checks.table("start", self.start, states))
        axis = (len(states), "state")
        transitions = checks.distributions("transitions", self.transitions, states, axis)
        emissions = []
        for number, emission in enumerate(self.emissions):
            try:
                emissions.append(emission.checked(states))
            except ValueError as error:
                raise ValueError(f"emissions[{number}]: {error}") from None
        order = self._checked_order(features)
        self._check_timing()
        self._require_features("units", self.units)
        if self.classifier:
            try:
                self.classifier.check(states, [f for e in emissions for f in e.encoders()])
            except ValueError as error:
                raise ValueError(f"classifier: {error}") from None
        self.__dict__.update(
            start=start, transitions=transitions, feature_order=order, emissions=emissions
        )
        return self

    def _fill_in_chain(self) -> None:
        step = self.period or 1
        stays.check(self.stays or {}, self.states, step)
        for key in ("transitions", "start"):
            if key in self.model_fields_set:
                continue
            if not self.stays:
                raise ValueError(f'{key}: is missing; add it, or give "stays"')
            self.__dict__[key] = stays.chain_for(self.stays, self.states, step)[key]

    def _checked_order(self, emitted: list[str]) -> list[str] | None:
        """None for the emissions' own order, so that equal models have equal fingerprints."""
        order = self.feature_order
        if order is None or order == emitted:
            return None
        documents.require_distinct("features", order)
        if unknown := sorted(set(order) - set(emitted)):
            raise ValueError(
                f"features names {listing(unknown)}, which no emission has; use {listing(emitted)}"
            )
        if lacking := sorted(set(emitted) - set(order)):
            raise ValueError(f"features lacks {listing(lacking)}; list every emission's features")
        return order

    def _check_timing(self) -> None:
        if self.period is None:
            if self.gap is not None or self.stale_after is not None:
                raise ValueError('"gap" and "stale_after" belong to a time grid; add a "period"')
        elif self.gap is not None and not 1 <= self.gap / self.period <= MAX_GAP_TICKS:
            raise ValueError(f"gap is {self.gap:g} s; it must be 1 to {MAX_GAP_TICKS:,} periods")
        self._require_features("stale_after", self.stale_after)

    def _require_features(self, key: str, names: Iterable[str] | None) -> None:
        features = self.features
        for name in names or ():
            if name not in features:
                raise ValueError(f"{key} names {quote(name)}; use {listing(features)}")


def per_model(derive: Callable[[Model], _T]) -> Callable[[Model], _T]:
    """Derive something once for each model object, and let it go with the model."""
    known: dict[int, _T] = {}

    @functools.wraps(derive)
    def cached(model: Model) -> _T:
        try:
            return known[id(model)]
        except KeyError:
            pass
        if not isinstance(model, Model):
            raise TypeError(f"expected a Model, as from Model.load, not a {type(model).__name__}")
        known[id(model)] = derived = derive(model)
        weakref.finalize(model, known.pop, id(model), None)
        return derived

    return cached


@per_model
def fingerprint(model: Model) -> bytes:
    """Identifies a model in snapshots, so it must not change from one release to the next."""
    content = msgspec.msgpack.encode(model.model_dump(exclude_defaults=True), order="sorted")
    return hashlib.sha256(content).digest()[:12]
