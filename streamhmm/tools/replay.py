"""A file's rows as the messages that a decoder's devices would have sent."""

import asyncio
import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from time import time as wall_clock
from typing import Any

from pydantic_core import to_json

from streamhmm.errors import InputError, listing, quote
from streamhmm.kernels.resample import NEVER
from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.link import Link
from streamhmm.readings.inputs import FEATURE, VALUE, Source
from streamhmm.readings.payloads import place
from streamhmm.readings.times import SECOND, write_time
from streamhmm.readings.topics import cover, is_level
from streamhmm.readings.values import NUMBER
from streamhmm.streams.config import Broker, DecoderConfig
from streamhmm.streams.messages import Message
from streamhmm.tables import cells
from streamhmm.tables.cells import NULL, as_cell
from streamhmm.tables.rows import require_unit
from streamhmm.tables.table import Table

_STAND_IN = "replay"  # for a wildcard, or a placeholder that the file has no value for


@contextlib.asynccontextmanager
async def unless_live(decoder: DecoderConfig, broker: Broker, foreign: bool) -> AsyncIterator[None]:
    """For a decoder whose only stream cannot be renamed: stops at any sign that it is in use."""
    in_use = InputError(
        f"the only stream of {quote(decoder.name)} is in use, and a replay would disturb it;"
        f" to replay into it all the same, add --stream {quote(decoder.name)}"
    )
    current = f"{decoder.output}/current"

    async def watch(link: Link) -> None:
        while not any(not retain and not speed for *_, retain, speed in link.inbox):
            link.finish_inbox()
            link.wake.clear()
            await link.wake.wait()
        raise in_use

    async with connect(broker, foreign=foreign) as link:
        await link.listen([current])
        await link.forget([current])  # which is answered after any retained message
        if link.inbox:
            raise in_use
        if link.is_5:  # an older broker does not say which messages are the replay's own
            await link.listen(cover(source.pattern.filter for source in decoder.sources(None)))
        try:
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(watch(link))
                yield
                watching.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


def replayed(
    decoder: DecoderConfig,
    features: list[str] | None,
    table: Table,
    speed: float,
    own: Sequence[str],
) -> Iterator[tuple[float, Message]]:
    """Each message, and the seconds until it is due. Times in payloads are the file's own.

    Streams get new names, so that no live one is disturbed, but for those named in `own`.
    """
    features = features or [table.names[column] for column in table.candidates()]
    sources = decoder.sources(features)
    wanted = [table.column(name) for name in features]
    counts: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    first = None
    start = round(wall_clock()) * SECOND if table.is_elapsed else 0
    for batch, times in table.chunks(wanted, by_time=True):
        columns = [batch.columns[column].to_pylist() for column in wanted]
        numerals = [table.numerals(column) for column in wanted]
        for column, own_numerals in zip(wanted, numerals, strict=True):
            own_numerals.study(batch.columns[column])
            if unit := table.wanted_unit(column):
                require_unit(table, column, unit)
        streams = (
            batch.columns[table.stream_column].to_pylist()
            if table.stream_column is not None
            else None
        )
        for row, spelled in enumerate(zip(*columns, strict=True)):
            where = f"{table.name}, {batch.place(row)}"
            time = None if times is None or times[row] == NEVER else start + int(times[row])
            first = time if first is None else first
            due = (time - first) / SECOND / speed if time is not None and first is not None else 0.0
            values = {
                feature: _value(own_numerals.plain(str(cell)))
                for feature, own_numerals, cell in zip(features, numerals, spelled, strict=True)
                if str(cell).strip()
            }
            if table.contents.is_messages and not values:
                continue
            stream = cells.unguarded(str(streams[row])) if streams else None
            key = _key(decoder, _renamed(stream, own), where)
            for source, feature, carried in _dealt(sources, values or {features[0]: None}):
                if source.time_path and time is None:
                    raise InputError(
                        f"{where}: has no time, and the config puts one in each payload"
                    )
                if feature and FEATURE in source.pattern.names and not is_level(feature):
                    raise InputError(f"feature {quote(feature)} cannot be a level of a topic")
                topic = re.sub(
                    "[+#]", _STAND_IN, source.pattern.fill(key | {FEATURE: feature or ""})
                )
                extras = {path: key[name] for name, path in source.key_paths.items()}
                extras |= {source.time_path: write_time(time or 0)} if source.time_path else {}
                numbers = {source.count_path: next(counts[topic])} if source.count_path else {}
                yield due, (topic, _payload(source, feature, carried, extras | numbers), False)


def _value(cell: str) -> Any:
    text = cell.strip()
    if text.lower() == NULL.lower():
        return None
    if not NUMBER.fullmatch(text.lower()) or re.match(r"0\d", text):
        return text
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _renamed(stream: str | None, own: Sequence[str]) -> str | None:
    if not stream:
        return own[0] if own else None
    return stream if stream in own or stream.startswith(_STAND_IN) else f"{_STAND_IN}-{stream}"


def _key(decoder: DecoderConfig, stream: str | None, where: str) -> dict[str, str]:
    names = decoder.key_names()
    parts = stream.split("/") if stream and names else [_STAND_IN] * len(names)
    if len(names) == 1:  # a log's streams are whole topics
        parts = ["-".join(parts)]
    if len(parts) != len(names) or not all(map(is_level, parts)):
        raise InputError(
            f"{where}: the stream {quote(stream)} cannot fill the placeholders {listing(names)}"
        )
    return dict(zip(names, parts, strict=True))


def _dealt(
    sources: list[Source], values: dict[str, Any]
) -> Iterator[tuple[Source, str | None, dict[str, Any]]]:
    """Each value goes to the first input that can carry it."""
    for source in sources:
        own = {
            name: values.pop(name)
            for name in list(values)
            if name in source.paths and source.feature in (None, name)
        }
        if source.feature or FEATURE in source.pattern.names:
            yield from ((source, name, {name: value}) for name, value in own.items())
        elif own:
            yield source, None, own


def _payload(
    source: Source, feature: str | None, values: dict[str, Any], extras: dict[str, Any]
) -> bytes:
    if feature and not extras and source.paths[feature] == feature:
        return as_cell(values[feature]).encode()
    data: dict[str, Any] = {}
    for name, value in values.items():
        place(data, VALUE if feature and source.paths[name] == name else source.paths[name], value)
    for path, value in extras.items():
        place(data, path, value)
    return to_json(data)
