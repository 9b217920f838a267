"""Logs of MQTT messages. Their payloads are read as live ones are, and their topics are streams.

A bare value's topic names its feature too: `hall/temp` is the feature `temp` of the stream `hall`.
"""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from streamhmm.errors import InputError, listing, quote
from streamhmm.readings.inputs import VALUE
from streamhmm.readings.outcomes import Refusal
from streamhmm.readings.payloads import leaves, parse
from streamhmm.tables import json_lines
from streamhmm.tables.cells import is_number, loose, plural
from streamhmm.tables.contents import Chunk, Contents
from streamhmm.tables.fields import Fields
from streamhmm.tables.log_lines import NO_MESSAGE, PAYLOAD, TOPIC
from streamhmm.tables.request import NO_COLUMN, Wanted
from streamhmm.tables.spool import Spool

_VICTRON = re.compile(r"N/[0-9a-f]{12}/")  # which wraps each bare value in {"value": ...}
_ENVELOPE = re.compile(r"qos|retain(ed)?|payloadlen|mid|msgid|dup|properties\..*")
_NO_READINGS = re.compile(r"^\$SYS/|^[^/]+/bridge/|/config$")  # a broker's or a bridge's own
_COMMAND = re.compile(r"(^|/)cmnd/|/(set|command)$")  # sent to a device, and not by one
_PLUMBING = re.compile(  # levels of a topic that name neither a device nor a feature
    r"/(state|value)$|(?<=/)(binary_sensor|sensor|switch)/(?=.*/state$)"
)
_FIRST_RELAY = re.compile(r"(?<=/relay)/0$|/relay/0(?=/)")  # of a Shelly, which may have no other
_Parsed = Callable[[], Iterator[tuple[Chunk, list[dict[str, Any]]]]]
_log = logging.getLogger("streamhmm")


def are_columns(names: Iterable[str]) -> bool:
    return {TOPIC, PAYLOAD} <= set(map(loose, names))


def unpacked(log: Contents, name: str, wanted: Wanted, may_wait: bool = False) -> Contents:
    """With a column for each field of the payloads. Any other table stays as it is."""
    if not are_columns(log.names or ()):
        return log
    return _Unpacker(log, name, wanted).contents(may_wait)


@functools.lru_cache(1 << 14)
def _stream_and_feature(topic: str) -> tuple[str, str]:
    """Of a bare value."""
    levels = _FIRST_RELAY.sub("", topic) if topic.startswith("shellies/") else topic
    stream, _, feature = _PLUMBING.sub("", levels).rpartition("/")
    return stream or topic, feature


class _Unpacker:
    """Parses the log once to find the fields. Later passes read the records from a spool."""

    def __init__(self, log: Contents, name: str, wanted: Wanted) -> None:
        self._log, self._name, self._wanted, self._is_pipe = log, name, wanted, log.is_pipe
        names = log.names or []
        self._topic, self._payload = (list(map(loose, names)).index(n) for n in (TOPIC, PAYLOAD))
        others = [n for n in range(log.width) if n not in (self._topic, self._payload)]
        self._envelope = [names[n] for n in others if _ENVELOPE.fullmatch(loose(names[n]))]
        self._kept = {names[n]: n for n in others if names[n] not in self._envelope}
        # Fields that go by `payload.` and their path: the log has such a name, or the model does.
        as_paths = (f.removeprefix("payload.") for f in wanted.features if f.startswith("payload."))
        self._taken = {TOPIC, *self._kept, *as_paths}
        options = wanted.options
        self._is_one_stream = bool(options.features_by) or list(options.streams_by) == [NO_COLUMN]
        self._bare_feature = VALUE if options.streams_by and not self._is_one_stream else None
        self._unreadable: list[str] | None = []  # the first cause, until it has been reported
        self._passed_over = 0
        self._has_seen_a_command = False
        # By the stream and the feature of each bare reading.
        self._topic_of: dict[tuple[str, str], str] = {}

    def contents(self, may_wait: bool) -> Contents:
        """`may_wait` if more lines can be had, should these lack a feature."""
        features = self._wanted.features
        found, parsed = self._survey()
        may_be_bare = len(features) == 1 and not found.has_feature and bool(self._topic_of)
        if may_be_bare and not (may_wait and self._is_in_first_round()):
            self._bare_feature = features[0]  # as it would be live
            found, parsed = self._survey()
        fields = [name for name in found.names if name != TOPIC]
        if not self._is_pipe:
            self._warn_once()
        if not fields:
            raise InputError(f"{self._name}: none of its messages holds a reading")
        names = [TOPIC, *self._kept, *fields]

        def read(wanted: Sequence[int]) -> Iterator[Chunk]:
            for chunk, records in parsed():
                self._warn_once()
                columns = {c: json_lines.column_of(records, names[c]) for c in wanted}
                kept = {
                    c: chunk.columns[self._kept[names[c]]] for c in wanted if names[c] in self._kept
                }
                yield replace(chunk, columns=columns | kept)

        left_out = dict.fromkeys(self._envelope, "it describes the message, and is no reading")
        contents = Contents(
            names, len(names), read, self._is_pipe, is_messages=True, stream=0, left_out=left_out
        )
        return found.without_others(contents)

    def _is_in_first_round(self) -> bool:
        """Until a topic comes again, the one that names the feature may be still to come."""
        topics = next(self._log.read([self._topic])).columns[self._topic]
        return len(topics.unique()) == len(topics)

    def _survey(self) -> tuple[Fields, _Parsed]:
        """The fields, and a way to have the records again."""
        fields = Fields(self._name, self._wanted, self._is_pipe)
        spool, keys = Spool(self._name), []
        self._unreadable, self._passed_over = [], 0
        for chunk, records in self._parsed():
            fields.add(records)
            if self._is_pipe:
                self._passed_over = 0  # its first lines are parsed again
                break
            kept = {column: chunk.columns[column] for column in self._kept.values()}
            keys.append(spool.put((replace(chunk, columns=kept), records)))
        return fields, self._parsed if self._is_pipe else lambda: map(spool.get, keys)

    def _warn_once(self) -> None:
        if self._unreadable:
            count = plural(self._passed_over, "message")
            _log.warning("%s: passed over %s, such as %s", self._name, count, self._unreadable[0])
            self._unreadable = None

    def _parsed(self) -> Iterator[tuple[Chunk, list[dict[str, Any]]]]:
        return ((chunk, self._records(chunk)) for chunk in self._log.read(range(self._log.width)))

    def _records(self, chunk: Chunk) -> list[dict[str, Any]]:
        topics, payloads = (chunk.columns[n].to_pylist() for n in (self._topic, self._payload))
        records = []
        for row, (topic, payload) in enumerate(zip(topics, payloads, strict=True)):
            try:
                if not topic and payload == NO_MESSAGE:
                    raise Refusal("syntax", "it is not a topic followed by JSON or by one value")
                has_none = payload in ("", "(null)") or self._passes_over(topic)
                records.append(
                    {} if has_none else self._record(topic, parse(str(payload).encode()))
                )
            except Refusal as refusal:
                records.append({})
                self._passed_over += 1
                if self._unreadable == []:
                    self._unreadable.append(f"{chunk.place(row)}: {refusal.cause}")
        return records

    def _passes_over(self, topic: str) -> bool:
        """Commands are reported once. They are read if a feature is named after one."""
        if not _COMMAND.search(topic):
            return bool(_NO_READINGS.search(topic))
        if self._wanted.is_name(topic) or self._wanted.is_name(_stream_and_feature(topic)[1]):
            return False
        if not self._has_seen_a_command:
            self._has_seen_a_command = True
            _log.warning("%s: passed over commands, such as those on %s", self._name, quote(topic))
        return True

    def _record(self, topic: str, data: Any) -> dict[str, Any]:
        by_topic = bool(self._wanted.options.features_by)
        if _VICTRON.match(topic) and isinstance(data, dict):
            data = data.get(VALUE, data)
        if isinstance(data, dict | list):
            fields = json_lines.flattened(data) if isinstance(data, dict) else dict(leaves(data))
            if by_topic or not self._taken.isdisjoint(fields):
                prefix = f"{topic}." if by_topic else ""
                fields = {self._field(prefix, path): value for path, value in fields.items()}
        elif by_topic:
            fields = {topic: data}
        elif self._bare_feature:
            fields = {self._bare_feature: data}
        else:
            stream, feature = _stream_and_feature(topic)
            if self._is_reading(data):
                self._require_own_feature(topic, stream, feature)
            topic, fields = stream, {self._field("", feature): data}
        return fields | {TOPIC: "all" if self._is_one_stream else topic}

    def _require_own_feature(self, topic: str, stream: str, feature: str) -> None:
        other = self._topic_of.setdefault((stream, feature), topic)
        if other != topic and (self._wanted.is_name(feature) or not self._wanted.features):
            raise InputError(
                f"{self._name}: the topics {listing([other, topic])} would be one feature;"
                " say --features-by topic, or --streams-by topic"
            )

    def _is_reading(self, data: Any) -> bool:
        """And no word such as "Online"."""
        return not isinstance(data, str) or is_number(data) or self._wanted.is_symbol(data)

    def _field(self, prefix: str, path: str) -> str:
        if prefix and loose(path) not in ("time", "timestamp"):
            return prefix + path
        return f"payload.{path}" if path in self._taken else path
