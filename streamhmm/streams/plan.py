"""One configured decoder joined to its model: what all of its streams share."""

import functools
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, Self

from pydantic_core import to_json

from streamhmm.errors import InputError, listing, quote
from streamhmm.inference.decoder import Decoder
from streamhmm.kernels.packing import Floats
from streamhmm.model.model import Model
from streamhmm.model.scoring import Impossible, scorer_of
from streamhmm.readings.grid import Grid, rules_of
from streamhmm.readings.inputs import Source
from streamhmm.readings.payloads import Refusal
from streamhmm.readings.times import SECOND
from streamhmm.readings.topics import Pattern
from streamhmm.readings.values import Unreadable, reader_for
from streamhmm.streams import discovery
from streamhmm.streams.config import FEATURE, Config, DecoderConfig
from streamhmm.streams.output import Message


@dataclass(slots=True)
class Reading:
    topic: str
    key: str
    values: list[tuple[int, float]]  # the features that it has: position and value
    row: Floats  # its log-likelihood in each state
    time: int | None
    count: int | None
    count_path: str | None


class Plan:
    def __init__(self, config: DecoderConfig, model: Model) -> None:
        self.config, self.model, self.name = config, model, config.name
        self.scorer, self.rules = scorer_of(model), rules_of(model)
        self.sources = [Source(config, given, model.features) for given in config.input]
        self._readers = {f.name: (n, reader_for(f)) for n, f in enumerate(self.scorer.features)}
        self._blank = [float("nan")] * len(self._readers)
        self._output = Pattern(config.output)
        self.max_delay = None if config.max_delay is None else round(config.max_delay * SECOND)
        self.allowance = round(config.allowance * SECOND) * any(s.time_path for s in self.sources)
        first = self.sources[0].pattern
        self.has_one_topic = (
            len(self.sources) == 1 and not first.wild and FEATURE not in first.names
        )
        self.only_changes = config.publish == "changes"
        # Parts of output messages, as JSON.
        self.quoted: dict[str | None, str] = {s: to_json(s).decode() for s in [*model.states, None]}
        shares = ",".join(f"{self.quoted[s].replace('%', '%%')}:%.4g" for s in model.states)
        self.beliefs = f',"probabilities":{{{shares}}},"surprise":%.6g'
        for source in self.sources:
            for name in [*source.paths, *filter(None, [source.feature])]:
                if name not in self._readers:
                    raise InputError(
                        f"decoder {quote(self.name)}: its model has no feature {quote(name)},"
                        f" only {listing(model.features)}"
                    )

    @classmethod
    def from_description(cls, config: str, model: str) -> Self:
        return cls(DecoderConfig.model_validate_json(config), Model.model_validate_json(model))

    @functools.cached_property
    def described(self) -> tuple[str, str]:
        """The config and the model as JSON. Streams carry on only while both stay the same."""
        config = self.config.model_dump_json(exclude={"model"}, exclude_defaults=True)
        return config, self.model.model_dump_json(exclude_none=True)

    def announcement(self, key: str, status_topic: str) -> Message:
        return discovery.announcement(
            self.name, key, self.model.states, self.output(key), status_topic
        )

    def can_name(self, key: str) -> bool:
        """False for a stream left from a config with other placeholders. No message reaches it."""
        names = self.sources[0].key_names
        return key.count("/") + 1 == len(names) if names else key == self.name

    def output(self, key: str) -> str:
        parts = chain(key.split("/"), repeat(""))
        return self._output.fill(dict(zip(self.sources[0].key_names, parts, strict=False)))

    def score(self, found: list[tuple[str, Any]]) -> tuple[list[tuple[int, float]], Floats]:
        """Encode what a message has, and refuse it if no state could have produced it."""
        values, full = [], self._blank.copy()
        try:
            for name, spelled in found:
                position, read = self._readers[name]
                full[position] = value = read(spelled)
                values.append((position, value))
            return values, self.scorer.encoded_row(full)
        except Unreadable as error:
            raise Refusal("value", str(error), name) from None
        except Impossible as error:
            cause = f"fits no state: expected {error.wanted}"
            raise Refusal("value", cause, error.feature or None) from None

    def warm_up(self) -> None:
        """Run each kernel that streams use, so that none compiles while messages wait."""
        decoder = Decoder(self.model, max_lag=1, track=True)
        for _ in range(2):
            decoder.push_row(self.scorer.encoded_row(self._blank))
        decoder.provisional()
        self.scorer.warm_up()
        if self.rules is not None:
            list(Grid(self.rules).finish())


def plans_for(config: Config) -> list[Plan]:
    """Loads each decoder's model."""
    models = {}
    for decoder in config.decoders:
        if decoder.model is None:
            raise InputError(
                f'decoder {quote(decoder.name)} has no "model"; make one with `streamhmm fit`'
            )
        if decoder.model not in models:
            models[decoder.model] = Model.load(decoder.model)
    return [Plan(decoder, models[decoder.model]) for decoder in config.decoders if decoder.model]
