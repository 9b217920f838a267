"""A message as it came, the moment at which it came, and the reading that it holds."""

from typing import Any

import msgspec

# The features that a message has: each one's position in the model, and a number, a symbol's
# position or NaN. Where there is no model yet, they are names, and values as they were spelled.
Values = list[tuple[Any, Any]]


def is_same(held: Any, value: Any) -> bool:
    """Whether a value agrees with the one that is held, if one is. NaN agrees with NaN."""
    return bool(held is None or held == value or (held != held and value != value))


class Delivery(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How a message came."""

    queued: bool = True  # whether the broker would have kept it through an outage: QoS 1
    retained: bool = False  # the broker's retained copy, sent because we subscribed
    retains: bool | None = False  # whether it became the retained copy. MQTT 3.1.1 does not say
    replay_speed: float | None = None  # if `replay` sent it


class Envelope(msgspec.Struct, array_like=True, gc=False):
    """A message that has not been read yet."""

    topic: str
    payload: bytes
    delivery: Delivery = Delivery()


class Reading(msgspec.Struct, array_like=True, gc=False):
    """What one message says about one stream. It is parsed and checked, but not scored.

    With no values, it only says that the message with this count was not lost, or that the
    device `is_offline`.
    """

    decoder: str
    key: str  # the stream's name
    topic: str
    values: Values
    time: int | None  # by its device's clock
    time_path: str | None
    count: int | None  # its publisher's own
    count_path: str | None
    delivery: Delivery
    is_offline: bool = False


class Moment(msgspec.Struct, frozen=True, gc=False):
    """When something happens, in microseconds.

    `clock` counts only the time for which the service has listened. A message that waited through
    an outage came between `earliest` and `latest`, and its `time` is a guess.
    """

    time: int
    clock: int
    earliest: int
    latest: int
    unheard: int = 0  # all the time so far that the service did not listen to, and clock jumps
    broke_at: int = 0  # the clock when `unheard` last changed
    losses: int = 0  # how many outages may have lost even queued messages
    doubtful: bool = False  # the host's clock has just jumped, and may jump back
    may_be_longer: bool = False  # than the host's clock says: the outage that it spans

    @property
    def waited(self) -> bool:
        return self.earliest < self.latest


def moment_at(time: int, clock: int | None = None) -> Moment:
    """A moment for a listener that has had no outage."""
    return Moment(time, time if clock is None else clock, time, time)
