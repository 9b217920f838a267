"""Records the readings that the service would take, with no effect on a running one."""

import asyncio
import logging
import time
from typing import Any

from streamhmm.errors import listing
from streamhmm.model.model import Model
from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.reconnecting import keep_connected
from streamhmm.readings.outcomes import Outcomes, Refusal
from streamhmm.readings.reading import Delivery, Envelope, Reading, moment_at
from streamhmm.readings.routing import Intake, Router
from streamhmm.readings.stepper import Stepper
from streamhmm.readings.times import write_time
from streamhmm.readings.topics import cover
from streamhmm.streams.config import Broker, DecoderConfig
from streamhmm.streams.plan import Plan
from streamhmm.streams.problems import Reporter
from streamhmm.tables.cells import STREAM
from streamhmm.tables.recording import Recording

_log = logging.getLogger("streamhmm")


class Transcriber:
    """Turns one decoder's messages into rows, through the service's own router and steppers."""

    def __init__(self, decoder: DecoderConfig, model: Model | None) -> None:
        self._plan = None if model is None else Plan(decoder, model)
        if self._plan:
            intake = self._plan.intake()
        else:
            intake = Intake(decoder.sources(None), None, on_grid=False)
        self.filters = cover(source.pattern.filter for source in intake.sources)
        self.out = Outcomes()
        self._router = Router([intake])
        self._names_streams = bool(decoder.key_names())
        self._steppers: dict[str, Stepper] = {}

    def rows(self, message: Envelope, arrival: int) -> list[dict[str, Any]]:
        rows = []
        for reading in self._router.read(message, arrival, self.out):
            moment = self._time_given(reading, arrival)
            if moment is None:
                continue
            row: dict[str, Any] = {"time": write_time(moment)}
            if self._names_streams:
                row[STREAM] = reading.key
            for name, value in self._spelled(reading):
                row.setdefault(name, value)
            rows.append(row)
        return rows

    def _time_given(self, reading: Reading, arrival: int) -> int | None:
        """None if the service would not take the reading."""
        plan = self._plan
        if reading.delivery.retained:
            return None
        if reading.key not in self._steppers:
            self._steppers[reading.key] = plan.stepper() if plan else Stepper(None)
        stepper = self._steppers[reading.key]
        moment = stepper.take(reading, moment_at(arrival), self.out)
        while step := stepper.next_step():
            if plan and plan.rules is None:
                try:
                    plan.score(step[1])
                except Refusal as refusal:
                    self.out.report(reading.decoder, reading.topic, refusal)
                    return None
        return moment

    def _spelled(self, reading: Reading) -> list[tuple[str, Any]]:
        """Under a model, each value is written in the one spelling that the model gives it."""
        if self._plan is None:
            return reading.values
        features = self._plan.scorer.features
        return [(features[n].name, features[n].decoded(value)) for n, value in reading.values]


class Recorder:
    """Listens to a broker, and adds a row to the recording for each reading."""

    def __init__(self, transcriber: Transcriber, recording: Recording) -> None:
        self._transcriber = transcriber
        self._recording = recording
        self._reporter = Reporter()
        self.count = 0

    async def run(self, broker: Broker, most: int | None) -> None:
        """Until it has `most` readings, or is cancelled."""
        await keep_connected(lambda: self._listen(broker, most), broker, lambda: self.count > 0)

    async def _listen(self, broker: Broker, most: int | None) -> None:
        transcriber = self._transcriber
        async with connect(broker) as link:
            subscribing = asyncio.create_task(link.listen(transcriber.filters))
            subscribing.add_done_callback(lambda _: link.wake.set())
            announced = False
            while self.count != most:
                await link.wake.wait()
                link.wake.clear()
                if subscribing.done() and not announced:
                    subscribing.result()
                    _log.info("Recording %s", listing(transcriber.filters))
                    announced = True
                arrival = time.time_ns() // 1_000_000 * 1000
                rows = []
                for topic, payload, _, _, retained, speed in link.inbox:
                    delivery = Delivery(retained=retained, replay_speed=speed)
                    message = Envelope(topic.decode(errors="replace"), payload, delivery)
                    rows += transcriber.rows(message, arrival)
                if most is not None:
                    del rows[most - self.count :]
                self._recording.add(rows)
                self.count += len(rows)
                self._reporter.drain(transcriber.out, arrival)
                link.finish_inbox()
                link.check()
