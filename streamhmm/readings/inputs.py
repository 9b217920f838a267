"""What one configured input makes of a message: whose it is, its values, its time and its count."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.payloads import NOT_THERE, find, leaves
from streamhmm.readings.times import read_time
from streamhmm.readings.topics import MAX_KEY_BYTES, Pattern, is_level
from streamhmm.readings.values import Unreadable, read_number

FEATURE = "feature"  # the placeholder that names a feature, not a stream
VALUE = "value"  # where a topic that names its feature keeps the value, if not under that name


@dataclass(frozen=True, slots=True)
class Source:
    """One input of a decoder: its topics, and where things stand in their payloads."""

    decoder: str
    pattern: Pattern
    feature: str | None  # the one feature that it carries, if the config says
    paths: dict[str, str]  # by feature
    takes_any_feature: bool  # true while there is no model to say which features count
    key_names: list[str]  # the placeholders that name a stream
    key_paths: dict[str, str]  # those of them that come from the payload
    time_path: str | None
    zone: tzinfo
    count_path: str | None
    excluded: re.Pattern[str] | None = None  # the names of streams to leave out

    def excludes(self, key: str) -> bool:
        return self.excluded is not None and self.excluded.match(key) is not None

    def feature_of(self, levels: dict[str, str]) -> str | None:
        """The one feature that a topic carries, if it says."""
        return self.feature or levels.get(FEATURE)

    def carries(self, feature: str) -> bool:
        return self.takes_any_feature or feature in self.paths

    def values(self, data: Any, feature: str | None) -> list[tuple[str, Any]]:
        """The features that a parsed payload has, and their values as it spells them."""
        if type(data) is not dict and type(data) is not list:
            return self._bare_value(data, feature)
        if feature is not None:
            value = find(data, self.paths.get(feature, feature))
            if value is NOT_THERE:
                value = find(data, VALUE)
            return [] if value is NOT_THERE else [(feature, value)]
        if not self.paths:
            taken = {self.time_path, self.count_path, *self.key_paths.values()}
            return [(path, value) for path, value in leaves(data) if path not in taken]
        found = []
        for name, path in self.paths.items():
            value = find(data, path)
            if value is not NOT_THERE:
                found.append((name, value))
        return found

    def _bare_value(self, value: Any, feature: str | None) -> list[tuple[str, Any]]:
        if feature is None and len(self.paths) > 1:
            cause = "a bare value does not say which feature it is; send a JSON object"
            raise Refusal("syntax", cause)
        if value == "":  # this only clears a retained message
            return []
        return [(feature or next(iter(self.paths), VALUE), value)]

    def key(self, levels: dict[str, str], data: Any) -> str:
        """The stream's name."""
        parts = []
        for name in self.key_names:
            if name in self.key_paths:
                part = self._required(data, self.key_paths[name])
            else:
                part = levels[name]
            if type(part) not in (str, int) or not is_level(str(part)):
                raise Refusal(
                    "key",
                    f"cannot name a stream: it takes 1 to {MAX_KEY_BYTES} bytes of text with no"
                    " / + # or control character, and no leading $",
                    self.key_paths.get(name, f"{{{name}}}"),
                )
            parts.append(str(part))
        return "/".join(parts) or self.decoder

    def time(self, data: Any, arrival: int) -> int | None:
        if not self.time_path:
            return None
        try:
            return read_time(self._required(data, self.time_path), self.zone, arrival)
        except Unreadable as error:
            raise Refusal("time", str(error), self.time_path) from None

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
