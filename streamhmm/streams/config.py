"""The service's config file. Paths in it are relative to the file."""

import fnmatch
import graphlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from streamhmm.errors import listing, quote
from streamhmm.model import documents
from streamhmm.model.documents import Document, Duration, Name
from streamhmm.readings.inputs import FEATURE, Source
from streamhmm.readings.times import zone_named
from streamhmm.readings.topics import Filters, Pattern
from streamhmm.streams import discovery

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


def _plain_topic(text: str) -> str:
    pattern = Pattern(text)
    if pattern.wild or pattern.names:
        raise ValueError(f"{quote(text)} must be a plain topic, with no wildcard or placeholder")
    return text


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
Topic = Annotated[str, AfterValidator(lambda text: Pattern(text).text)]


class Broker(Document):
    """Where the broker is, and how to log in."""

    url: str = Field(default="mqtt://127.0.0.1:1883", repr=False)
    protocol: Literal["5", "3.1.1"] | None = None
    client_id: Name | None = None
    username: str | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @field_validator("protocol", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return "5" if value == 5 else value

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            parts = urlsplit(self.url)
            fine = parts.scheme in PORTS and bool(parts.hostname) and parts.port != 0
        except ValueError:
            fine = False
        if not fine:  # the URL is not shown, because it may hold a password
            raise ValueError('url must look like "mqtt://host:1883", or use mqtts, ws or wss')
        if (self.ca_file or self.cert_file) and parts.scheme in ("mqtt", "ws"):
            raise ValueError(
                "certificates are given, but the url has no TLS; use mqtts:// or wss://"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        return self

    @property
    def address(self) -> str:
        """The URL without credentials, for messages."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


class PayloadPaths(Document):
    """Where things stand in a JSON payload, as paths such as "ENERGY.Power"."""

    fields: dict[Name, str] = Field(default_factory=dict)
    key: dict[str, str] = Field(default_factory=dict)
    time: str | None = None
    sequence: str | None = None


class Input(PayloadPaths):
    """One topic pattern that a decoder reads."""

    topic: Topic
    feature: Name | None = None


class DecoderConfig(PayloadPaths):
    """One model, the topics that feed it, and where its states go."""

    name: Name
    model: FilePath | None = None
    input: list[Input] = Field(min_length=1)
    output: Topic
    max_lag: int = Field(default=256, ge=0, le=65_536)
    max_delay: Duration | None = None
    publish: Literal["all", "changes"] = "all"
    timezone: Annotated[str, AfterValidator(lambda name: zone_named(name) and name)] = "UTC"
    allowance: Duration = 2.0
    exclude: list[str] = Field(default_factory=list)
    forget_after: Annotated[Duration, Field(gt=0)] | None = None
    availability: Topic | None = None

    @field_validator("exclude", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("input", mode="before")
    @classmethod
    def _as_tables(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str | Mapping) else value
        if not isinstance(items, list):
            return value
        return [{"topic": item} if isinstance(item, str) else item for item in items]

    def key_names(self, source: Input | None = None) -> list[str]:
        """The placeholders whose values name a stream."""
        source = source or self.input[0]
        in_topic = [name for name in Pattern(source.topic).names if name != FEATURE]
        return [*in_topic, *(source.key or self.key)]

    def sources(self, features: Sequence[str] | None) -> list[Source]:
        """Each input with the decoder's settings filled in. `features` are the model's, if any."""
        # An input's own fields are all that it gives. A decoder's only say where to look.
        paths = {name: name for name in features or ()} | self.fields
        excluded = (
            re.compile("|".join(map(fnmatch.translate, self.exclude))) if self.exclude else None
        )
        return [
            Source(
                decoder=self.name,
                pattern=Pattern(given.topic),
                feature=given.feature,
                paths=given.fields or paths,
                takes_any_feature=features is None,
                key_names=self.key_names(),
                key_paths=given.key or self.key,
                time_path=self.time if given.time is None else given.time,
                zone=zone_named(self.timezone),
                count_path=self.sequence if given.sequence is None else given.sequence,
                excluded=excluded,
            )
            for given in self.input
        ]

    @property
    def subscribed(self) -> list[str]:
        topics = [given.topic for given in self.input]
        return [Pattern(topic).filter for topic in [*topics, self.availability] if topic]

    def published(self, home_assistant: bool) -> list[str]:
        output = Pattern(self.output).filter
        topics = [output, f"{output}/current"]
        return [*topics, f"{output}/change"] if home_assistant else topics

    @model_validator(mode="after")
    def _one_topic_a_stream(self) -> Self:
        names, output = self.key_names(), Pattern(self.output)
        documents.require_distinct("input", (source.model_dump_json() for source in self.input))
        for source in self.input:
            documents.require_distinct("placeholders and key", self.key_names(source))
            if set(self.key_names(source)) != set(names):
                raise ValueError(
                    f"input {quote(source.topic)} names its stream by"
                    f" {listing(self.key_names(source))},"
                    f" but the first by {listing(names)}; use the same placeholders in each"
                )
        if output.wild or self.output.startswith("$"):
            raise ValueError(f"output {quote(self.output)} cannot hold + or #, or begin with $")
        if set(output.names) != set(names):
            raise ValueError(
                f"output {quote(self.output)} must use exactly the placeholders that name a stream:"
                f" {listing(names)}"
            )
        if self.availability and set(Pattern(self.availability).names) != set(names):
            raise ValueError(
                f"availability {quote(self.availability)} must use exactly the placeholders that"
                f" name a stream: {listing(names)}"
            )
        return self


class Web(Document):
    """Where the page and the metrics are served."""

    address: str = "127.0.0.1:8080"
    token_file: FilePath | None = None
    hosts: list[str] = Field(default_factory=list)
    history: Duration = 30 * 86_400.0

    @model_validator(mode="after")
    def _has_a_port(self) -> Self:
        port = self.address.rpartition(":")[2]
        if not (port.isascii() and port.isdigit() and int(port) < 65536):
            raise ValueError(f'address {quote(self.address)} must look like "127.0.0.1:8080"')
        return self

    @property
    def socket_address(self) -> tuple[str, int]:
        host, _, port = self.address.rpartition(":")
        return host.strip("[]") or "127.0.0.1", int(port)


class Config(Document):
    """The whole config file."""

    state_dir: FilePath
    prefix: Annotated[str, AfterValidator(_plain_topic)] = "streamhmm"
    max_streams: int = Field(default=1_000_000, ge=1)
    home_assistant: bool = False
    broker: Broker = Field(default_factory=Broker)
    web: Web | None = None
    decoders: list[DecoderConfig] = Field(min_length=1)

    @classmethod
    def load(cls, path: Path) -> Self:
        return documents.load(cls, path, defaults={"state_dir": f"{path.stem}.state"})

    @property
    def status_topic(self) -> str:
        return f"{self.prefix}/status"

    @property
    def progress_prefix(self) -> str:
        return f"{self.prefix}/progress/"

    @property
    def errors_topic(self) -> str:
        return f"{self.prefix}/errors"

    @model_validator(mode="after")
    def _no_feedback(self) -> Self:
        documents.require_distinct("decoders", (decoder.name for decoder in self.decoders))
        own = [self.status_topic, self.errors_topic]
        if self.home_assistant:
            own += discovery.FILTERS
        outputs = Filters[tuple[str, str]]()
        reserved = Filters[str]()
        for topic in own:
            reserved.owners_of(topic).append(topic)
        for decoder in self.decoders:
            for topic in decoder.published(self.home_assistant):
                outputs.owners_of(topic).append((quote(decoder.name), topic))
        feeds = {
            quote(d.name): _feeders(d, outputs, reserved, self.home_assistant)
            for d in self.decoders
        }
        try:
            graphlib.TopologicalSorter(feeds).prepare()
        except graphlib.CycleError as cycle:
            raise ValueError(
                f"decoders feed one another in a loop: {' → '.join(cycle.args[1])}"
            ) from None
        return self


def _feeders(
    decoder: DecoderConfig,
    outputs: Filters[tuple[str, str]],
    reserved: Filters[str],
    home_assistant: bool,
) -> set[str]:
    """The other decoders whose output this one reads."""
    name = quote(decoder.name)
    inputs = decoder.subscribed
    for topic in [*inputs, *decoder.published(home_assistant)]:
        if own := next(reserved.overlapping(topic), None):
            raise ValueError(
                f"decoder {name}: {quote(topic)} overlaps the service's own topic {quote(own)};"
                " narrow it"
            )
    feeders = set()
    for topic in inputs:
        for feeder, output in outputs.overlapping(topic):
            if feeder == name:
                raise ValueError(
                    f"decoder {name} would read its own output: input {quote(topic)} matches"
                    f" {quote(output)}; publish under another topic"
                )
            feeders.add(feeder)
    return feeders
