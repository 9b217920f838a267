"""Streams driven by hand: no broker, and time is whatever the test says."""

import json

from streamhmm.streams.config import Config
from streamhmm.streams.events import Output
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.messages import Encoder
from streamhmm.streams.plan import Plan, plans_for

NOW = 1_772_357_400  # 2026-03-01T09:30:00Z


class Bench:
    """Every stream goes through its stored form between any two calls."""

    def __init__(self, config, plans):
        self.out, self.clock, self.stored, self.messages = Output(), 0.0, {}, []
        self.fleet = Fleet(plans, self.out, self.stored.get, room=100)
        self._encoder, self.problems = Encoder(config), []

    @classmethod
    def of(cls, model, **settings):
        decoder = {"name": "d", "input": "in", "output": "out", "max_lag": 0} | settings
        config = Config(state_dir=".", decoders=[decoder])
        return cls(config, [Plan(config.decoders[0], model)])

    @classmethod
    def from_file(cls, path):
        config = Config.load(path)
        return cls(config, plans_for(config))

    def send(self, payload, topic="in", retained=False):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        clock = round(self.clock * 1e6)
        self.fleet.feed(topic, data, retained, NOW * 10**6 + clock, clock)
        return self.wait(0)

    def wait(self, seconds):
        self.clock += seconds
        while self.fleet.wake_next(round(self.clock * 1e6)):
            pass
        self.problems += self.out.problems
        self.out.problems.clear()
        self.messages += self._encoder.drain(self.out, "e", 0)
        self.stored |= {name: stream.dump() for name, stream in self.fleet.changed.items()}
        self.fleet.changed.clear()
        self.fleet.resident.clear()
        return self

    def on(self, topic="out"):
        return [json.loads(payload) for where, payload, _ in self.messages if where == topic]

    def states(self, topic="out"):
        return [message["state"] for message in self.on(topic)]
