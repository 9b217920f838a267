"""One configured decoder joined to its model: what all of its streams share."""

import functools
from itertools import chain, repeat
from math import nan
from typing import Self

import numpy as np

from streamhmm.errors import InputError, listing, quote
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Floats
from streamhmm.model import stays
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.grid import Grid, rules_of
from streamhmm.readings.inputs import FEATURE
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.routing import Intake
from streamhmm.readings.stepper import Stepper
from streamhmm.readings.times import SECOND
from streamhmm.readings.topics import Pattern
from streamhmm.streams.config import Config, DecoderConfig
from streamhmm.streams.events import Address

Name = tuple[str, str]  # decoder and stream


class Plan:
    """A decoder's settings and model, in the forms that its streams use."""

    def __init__(self, config: DecoderConfig, model: Model) -> None:
        self.name = config.name
        self.config = config
        self.model = model
        self.scorer = scorer_of(model)
        self.rules = rules_of(model)
        self.sources = config.sources(model.features)
        self.max_delay = None if config.max_delay is None else round(config.max_delay * SECOND)
        self.forget_after = round(config.forget_after * SECOND) if config.forget_after else None
        self.has_timers = bool(model.period or self.max_delay is not None or self.forget_after)
        self.positions = {state: position for position, state in enumerate(model.states)}
        self.only_changes = config.publish == "changes"
        self._output = Pattern(config.output)
        timed = any(source.time_path for source in self.sources)
        self._allowance = round(config.allowance * SECOND) if timed else 0
        self._step = model.period or 1  # in the unit of `stays`
        self._stays: dict[str | None, list[float]] = {
            state: stays.lengths_of(lengths) for state, lengths in (model.stays or {}).items()
        }
        self._require_known_features()

    @classmethod
    def from_description(cls, config: str, model: str) -> Self:
        return cls(DecoderConfig.model_validate_json(config), Model.model_validate_json(model))

    @functools.cached_property
    def described(self) -> tuple[str, str]:
        """The config and the model as JSON, which are stored beside the streams."""
        config = self.config.model_dump_json(exclude={"model"}, exclude_defaults=True)
        return config, self.model.model_dump_json(exclude_none=True)

    @functools.cached_property
    def has_one_topic(self) -> bool:
        """Whether all of a stream's messages come on one topic, and so in order."""
        pattern = self.sources[0].pattern
        return (
            len(self.config.subscribed) == 1 and not pattern.wild and FEATURE not in pattern.names
        )

    @functools.cached_property
    def outline(self) -> tuple[object, ...]:
        """What its steps and its states mean."""
        features = [(feature.name, feature.symbols) for feature in self.scorer.features]
        return self.model.states, features, self.model.period

    @property
    def held_topics(self) -> list[str]:
        """The filters whose retained messages say how things stand."""
        filters = self.config.subscribed
        return filters if self.rules is not None else filters[len(self.sources) :]

    def intake(self) -> Intake:
        on_grid = self.rules is not None
        # Off a grid, times are only labels, unless they give the durations of stays.
        is_timed = all(source.time_path for source in self.sources)
        spreads = on_grid or (self.only_changes and not is_timed)
        availability = Pattern(self.config.availability) if self.config.availability else None
        return Intake(self.sources, self.scorer.features, on_grid, spreads, availability)

    def stepper(self) -> Stepper:
        return Stepper(self.rules, len(self.scorer.features), self._allowance)

    def can_name(self, key: str) -> bool:
        """False for a stream left from a config with other placeholders. No message reaches it."""
        names = self.sources[0].key_names
        return key.count("/") + 1 == len(names) if names else key == self.name

    def keeps(self, key: str) -> bool:
        return self.can_name(key) and not self.sources[0].excludes(key)

    def address(self, key: str, generation: int = 0) -> Address:
        parts = chain(key.split("/"), repeat(""))
        placeholders = dict(zip(self.sources[0].key_names, parts, strict=False))
        topic = self._output.fill(placeholders)
        return Address(self.name, key, topic, self.model.states, generation)

    def score(self, values: list[float]) -> Floats:
        """A step's log-likelihood in each state. Refuses values that no one state allows."""
        try:
            return self.scorer.encoded_row(values)
        except Impossible as error:
            raise refusal_for(error) from None

    def likely_length(self, state: str | None, steps: int) -> float | None:
        """How many steps a stay is likely to last in all, given that it has lasted so many."""
        length = stays.likely_length(self._stays.get(state, []), (steps - 0.5) * self._step)
        return None if length is None else length / self._step

    def warm_up(self) -> None:
        """Run each kernel that streams use, so that none compiles while messages wait."""
        decoder = Decoder(self.model, max_lag=1, track=True)
        for _ in range(2):
            decoder.push_values([nan] * len(self.scorer.features))
        decoder.provisional()
        self.scorer.warm_up()
        if self.rules is not None:
            list(Grid(self.rules).finish())
        if self.rules is not None and self.only_changes:
            decoder.push_encoded(np.full((2, len(self.scorer.features)), nan))

    def _require_known_features(self) -> None:
        features = set(self.model.features)
        for source in self.sources:
            for name in filter(None, [*source.paths, source.feature]):
                if name not in features:
                    raise InputError(
                        f"decoder {quote(self.name)}: its model has no feature {quote(name)},"
                        f" only {listing(self.model.features)}"
                    )


def refusal_for(error: Impossible) -> Refusal:
    return Refusal("value", f"fits no state: expected {error.wanted}", error.feature or None)


def plans_for(config: Config) -> list[Plan]:
    """Loads each decoder's model."""
    load = functools.cache(Model.load)
    plans = []
    for decoder in config.decoders:
        if decoder.model is None:
            raise InputError(
                f'decoder {quote(decoder.name)} has no "model"; make one with `streamhmm fit`'
            )
        plans.append(Plan(decoder, load(decoder.model)))
    return plans
