"""Records what a decoder's inputs carry, with no model and no effect on the running service."""

import asyncio
import logging
import time
from typing import Any

from streamhmm.errors import listing
from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.reconnecting import keep_connected
from streamhmm.readings.inputs import Source
from streamhmm.readings.payloads import Refusal, parse
from streamhmm.readings.times import write_time
from streamhmm.readings.topics import cover
from streamhmm.streams.config import Broker, DecoderConfig
from streamhmm.streams.output import Output
from streamhmm.streams.problems import Reporter
from streamhmm.tables.batches import STREAM
from streamhmm.tables.recording import Recording

_log = logging.getLogger("streamhmm")


class Recorder:
    def __init__(
        self, decoder: DecoderConfig, features: list[str] | None, recording: Recording
    ) -> None:
        self._sources = [Source(decoder, given, features) for given in decoder.input]
        self._recording, self._problems = recording, Reporter("")
        self._out, self.count = Output(""), 0

    async def run(self, broker: Broker, most: int | None) -> None:
        """Until it has `most` readings, or is cancelled."""
        await keep_connected(lambda: self._listen(broker, most), broker, lambda: self.count > 0)

    async def _listen(self, broker: Broker, most: int | None) -> None:
        filters = cover(source.pattern.filter for source in self._sources)
        async with connect(broker) as link:
            subscribing = asyncio.create_task(link.listen(filters))
            subscribing.add_done_callback(lambda _: link.wake.set())
            announced = False
            while self.count != most:
                await link.wake.wait()
                link.wake.clear()
                if subscribing.done() and not announced:
                    subscribing.result()
                    _log.info("Recording %s", listing(filters))
                    announced = True
                arrival, rows = time.time_ns() // 1_000_000 * 1000, []
                for topic, payload, _, _, retained in link.inbox:
                    rows += (
                        []
                        if retained
                        else self._rows(topic.decode(errors="replace"), payload, arrival)
                    )
                self._recording.add(rows := rows[: most and most - self.count])
                self.count += len(rows)
                self._problems.drain(self._out, arrival)
                self._out.messages.clear()  # it logs problems, and publishes nothing
                link.finish_inbox()
                link.check()

    def _rows(self, topic: str, payload: bytes, arrival: int) -> list[dict[str, Any]]:
        rows = []
        for source in self._sources:
            if (levels := source.pattern.match(topic)) is None:
                continue
            try:
                data = parse(payload)
                if found := source.values(data, source.feature_of(levels)):
                    moment = source.time(data, arrival)
                    row = {"time": write_time(arrival if moment is None else moment)}
                    row |= {STREAM: source.key(levels, data)} if source.key_names else {}
                    rows.append(row | {name: value for name, value in found if name not in row})
            except Refusal as refusal:
                self._out.report(source.name, topic, refusal)
        return rows
