"""What one configured input makes of a message: whose it is, its values, its time and its count."""

from collections.abc import Sequence
from typing import Any

from streamhmm.readings.payloads import NOT_THERE, Refusal, find, leaves
from streamhmm.readings.times import SECOND, read_time, zone_named
from streamhmm.readings.topics import MAX_KEY_BYTES, Pattern, is_level
from streamhmm.readings.values import Unreadable, read_number
from streamhmm.streams.config import FEATURE, DecoderConfig, Input

MAX_AHEAD = 15 * 60 * SECOND
VALUE = "value"  # where a topic that names its feature keeps the value, if not under that name


class Source:
    """`features` are the model's. Without them, every value in a payload is one."""

    def __init__(
        self, decoder: DecoderConfig, given: Input, features: Sequence[str] | None
    ) -> None:
        self.name, self.pattern, self.feature = decoder.name, Pattern(given.topic), given.feature
        self.key_names, self.key_paths = decoder.key_names(), given.key or decoder.key
        self.time_path = decoder.time if given.time is None else given.time
        self.count_path = decoder.sequence if given.sequence is None else given.sequence
        self._zone = zone_named(decoder.timezone)
        # An input's own fields are all that it gives. A decoder's only say where to look.
        self.paths = given.fields or {name: name for name in features or ()} | decoder.fields
        self._open = features is None

    def feature_of(self, levels: dict[str, str]) -> str | None:
        """The one feature that a topic carries, if it says."""
        return self.feature or levels.get(FEATURE)

    def values(self, data: Any, feature: str | None) -> list[tuple[str, Any]]:
        """The features that a parsed payload has, and their values as it spells them."""
        if type(data) is not dict and type(data) is not list:
            if feature is None and len(self.paths) > 1:
                raise Refusal(
                    "syntax", "a bare value does not say which feature it is; send a JSON object"
                )
            feature = feature or next(iter(self.paths), VALUE)
            return [(feature, data)] if data != "" and (self._open or feature in self.paths) else []
        if feature is not None:
            value = find(data, self.paths.get(feature, feature))
            value = find(data, VALUE) if value is NOT_THERE else value
            return (
                [(feature, value)]
                if value is not NOT_THERE and (self._open or feature in self.paths)
                else []
            )
        if not self.paths:
            taken = {self.time_path, self.count_path, *self.key_paths.values()}
            return [(path, value) for path, value in leaves(data) if path not in taken]
        found = []
        for name, path in self.paths.items():
            value = find(data, path)
            if value is not NOT_THERE:
                found.append((name, value))
        return found

    def key(self, levels: dict[str, str], data: Any) -> str:
        """The stream's name."""
        parts = []
        for name in self.key_names:
            part = (
                self._required(data, self.key_paths[name])
                if name in self.key_paths
                else levels[name]
            )
            if type(part) not in (str, int) or not is_level(str(part)):
                raise Refusal(
                    "key",
                    f"cannot name a stream: it takes 1 to {MAX_KEY_BYTES} bytes of text with no"
                    " / + # or control character, and no leading $",
                    self.key_paths.get(name, f"{{{name}}}"),
                )
            parts.append(str(part))
        return "/".join(parts) or self.name

    def time(self, data: Any, arrival: int) -> int | None:
        if not self.time_path:
            return None
        try:
            time = read_time(self._required(data, self.time_path), self._zone, arrival)
        except Unreadable as error:
            raise Refusal("time", str(error), self.time_path) from None
        if time > arrival + MAX_AHEAD:
            cause = "is over 15 minutes ahead; check the device's clock and `timezone`"
            raise Refusal("future", cause, self.time_path)
        return time

    def count(self, data: Any) -> int | None:
        """None if it is absent: JSON made from protocol buffers leaves a zero out."""
        value = find(data, self.count_path) if self.count_path else NOT_THERE
        if value is NOT_THERE or value is None:
            return None
        try:
            number = value if type(value) is int else read_number(value)
        except Unreadable:
            number = -1
        if not (0 <= number < 1 << 63 and number % 1 == 0):
            raise Refusal("sequence", "is not a whole number from 0 up", self.count_path)
        return int(number)

    @staticmethod
    def _required(data: Any, path: str) -> Any:
        value = find(data, path)
        if value is NOT_THERE:
            raise Refusal("absent", "is named in the config, but is not in the payload", path)
        return value
