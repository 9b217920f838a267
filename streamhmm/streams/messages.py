"""Events and problems as the MQTT messages that the service and Flink publish."""

import msgspec

from streamhmm.readings.times import SECOND, write_time
from streamhmm.streams import discovery
from streamhmm.streams.config import Config
from streamhmm.streams.events import (
    Address,
    Changed,
    Committed,
    Current,
    Output,
    Withdrawn,
)
from streamhmm.streams.plan import Plan
from streamhmm.streams.problems import Reporter

Message = tuple[str, bytes, bool]  # topic, payload, retained

_to_json = msgspec.json.encode


class _CommittedJson(msgspec.Struct, omit_defaults=True, gc=False):
    decoder: str
    stream: str
    index: int
    state: str
    reason: str
    lag: int
    time: str
    restart: bool = False
    estimated: bool = False
    previous: str | None = None
    previous_duration: float | None = None
    epoch: str | None = None


class _CurrentJson(msgspec.Struct, omit_defaults=True):
    decoder: str
    stream: str
    state: str | None
    index: int
    time: str
    settled: str | None
    since: str | None
    expected_end: str | None
    probabilities: dict[str, float] | None = None
    surprise: float | None = None
    estimated: bool = False
    epoch: str | None = None


class Encoder:
    """Empties an `Output` into messages. Without `has_status`, nobody publishes a status topic."""

    def __init__(self, config: Config, has_status: bool = True) -> None:
        self.reporter = Reporter()
        self._has_status = has_status
        self.follow(config)

    def follow(self, config: Config) -> None:
        self._errors_topic = config.errors_topic
        self._status_topic = config.status_topic
        self.announces = config.home_assistant
        self.announced_under = config.status_topic if config.home_assistant else None

    def drain(self, out: Output, epoch: str, now: int) -> list[Message]:
        messages = []
        for event in out.events:
            if isinstance(event, Committed):
                messages.append(_committed(event, epoch))
            elif isinstance(event, Current):
                messages.append(_current(event, epoch))
            elif isinstance(event, Changed):
                messages.append(_change(event.commit, epoch))
            elif isinstance(event, Withdrawn):
                messages += withdrawal(event, self.announced_under)
            elif self.announces:
                entities = discovery.announce(event.address, self._status_topic, self._has_status)
                messages += [(topic, payload, True) for topic, payload in entities]
        out.events.clear()
        for report in self.reporter.drain(out, now):
            messages.append((self._errors_topic, _to_json(report), False))
        return messages


def withdrawal(event: Withdrawn, announced_under: str | None) -> list[Message]:
    """`announced_under` is the status topic, if the stream was announced."""
    topics = [f"{event.address.topic}/current"] if event.current else []
    if announced_under:
        topics += discovery.topics(event.address, announced_under)
    return [(topic, b"", True) for topic in topics]


def outdated(old: Address, new: Plan | None, announced_under: str | None) -> list[Message]:
    """Clears what is retained for a stream, and will not be written again under the new plan."""
    clearing = withdrawal(Withdrawn(old), announced_under)
    if new is None or not new.keeps(old.stream):
        return clearing
    rewritten = withdrawal(Withdrawn(new.address(old.stream)), announced_under)
    return [message for message in clearing if message not in rewritten]


def _change(event: Committed, epoch: str) -> Message:
    """As Home Assistant's event entities take it."""
    payload = {
        "event_type": event.state,
        "previous": event.previous,
        "previous_duration": event.previous_duration / SECOND,
        "time": write_time(event.time),
        "restart": event.restart,
        "estimated": event.estimated,
        "index": event.index,
        "epoch": _epoch_of(event.address, epoch),
    }
    return f"{event.address.topic}/change", _to_json(payload), False


def _committed(event: Committed, epoch: str) -> Message:
    address = event.address
    payload = _CommittedJson(
        address.decoder,
        address.stream,
        event.index,
        event.state,
        event.reason,
        event.lag,
        write_time(event.time),
        event.restart,
        event.estimated,
        event.previous,
        None if event.previous is None else event.previous_duration / SECOND,
        _epoch_of(address, epoch),
    )
    return address.topic, _to_json(payload), False


def _current(event: Current, epoch: str) -> Message:
    address = event.address
    payload = _CurrentJson(
        address.decoder,
        address.stream,
        event.state,
        event.index,
        write_time(event.time),
        event.settled,
        None if event.settled is None else write_time(event.since),
        None if event.expected_end is None else write_time(event.expected_end),
    )
    payload.estimated = event.estimated
    payload.epoch = _epoch_of(address, epoch)
    if event.probabilities is not None and event.surprise is not None:
        # One format for all the numbers is several times quicker than rounding each.
        digits = ("%.4g " * len(address.states)) % tuple(event.probabilities)
        payload.probabilities = dict(zip(address.states, map(float, digits.split()), strict=True))
        payload.surprise = float(f"{min(event.surprise, 1e300):.6g}")  # JSON has no infinity
    return f"{address.topic}/current", _to_json(payload), True


def _epoch_of(address: Address, epoch: str) -> str:
    return f"{epoch}-{address.generation}" if address.generation else epoch


def under_epoch(message: Message, old: str, new: str) -> Message:
    topic, payload, retained = message
    key = b'"epoch":"'
    return topic, payload.replace(key + old.encode(), key + new.encode()), retained
