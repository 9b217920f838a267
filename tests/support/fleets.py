"""The service without its I/O: no broker or disk, and time is whatever the test says."""

import json

import msgspec

from streamhmm.readings.reading import Delivery, Envelope
from streamhmm.readings.times import read_time, zone_named
from streamhmm.streams.config import Config
from streamhmm.streams.events import Output
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.listening import Listening, Stored
from streamhmm.streams.messages import Encoder
from streamhmm.streams.plan import Plan, plans_for
from streamhmm.streams.reception import Reception
from streamhmm.streams.stream import Stream

NOW = 1_772_357_400  # 2026-03-01T09:30:00Z
_STRIDE = 500_000  # microseconds between two turns of a service that is listening


class Shelf(list):
    def shelve(self, messages):
        self.append(msgspec.msgpack.encode(messages))

    def shelved(self):
        return (msgspec.msgpack.decode(batch, type=list[Envelope]) for batch in self)

    def keep_of_oldest(self, rest):
        self[:1] = [msgspec.msgpack.encode(rest)] if rest else []


class Bench:
    """Every stream goes through its stored form between any two calls.

    `clock` is the true time in seconds from NOW, and `wall_error` how wrong the host's is.
    """

    def __init__(self, config, plans):
        self.out, self.stored, self.messages, self.problems = Output(), {}, [], []
        self.clock = self.wall_error = 0
        self._encoder, self._plans, self._shelf = Encoder(config), plans, Shelf()
        self._steady, self._queued, self._retained, self._left_off = 0, [], {}, Stored()
        self.start()

    @classmethod
    def of(cls, model, **settings):
        return cls(*_configured(model, settings))

    @classmethod
    def from_file(cls, path):
        config = Config.load(path)
        return cls(config, plans_for(config))

    def stop(self):
        """Until `start`, messages at QoS 1 wait at the broker, and others are lost."""
        self._left_off, self.listening = self.listening.stored(), None
        return self

    def start(self, lost_session=False, crashes_after=None):
        """It may crash again after taking that many messages of the backlog."""
        self.fleet = Fleet(self._plans, self.out, self.stored.get, room=1000)
        for (decoder, key), stored in self.stored.items():
            self.fleet.book(
                (decoder, key), Stream.load(self.fleet.plans[decoder], key, stored).due()
            )
        self.listening = Listening(self._left_off, *self._host_clocks())
        self.reception = Reception(self.fleet, self.listening, self._shelf)
        if lost_session:
            self._queued.clear()
            self.listening.may_have_lost_messages()
        if crashes_after:
            for message in self._queued[:crashes_after]:
                self.reception.receive(message, self.listening.now())
            del self._queued[:crashes_after]
            self.reception.shelve()
            return self.stop()
        copies = [Envelope(*item, Delivery(retained=True)) for item in self._retained.items()]
        for message in self._queued + copies:
            self.reception.receive(message, self.listening.now())
            self._work()
        self._queued.clear()
        self.reception.caught_up()
        return self.wait(0)

    def edit(self, model, **settings):
        """Start again under another config."""
        _, (plan,) = _configured(model, settings)
        for name, stored in self.stored.items():
            old = Stream.load(self._plans[0], name[1], stored)
            self.stored[name] = old.moved_to(plan, self.listening.clock, self.out).dump()
        self._plans = [plan]
        return self.stop().start()

    def send(self, payload, topic="in", retain=False, qos=1, replay_speed=None):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        message = Envelope(topic, data, Delivery(qos == 1, False, retain, replay_speed))
        if retain:
            self._retained[topic] = data
        if self.listening:
            self.listening.advance(*self._host_clocks(), keeping_up=True)
            self.reception.receive(message, self.listening.now())
        elif qos:
            self._queued.append(message)
        return self.wait(0)

    def wait(self, seconds):
        self.clock += seconds
        end = round(self.clock * 1e6)
        if not self.listening:
            self._steady = end
            return self
        while True:
            self._steady = min(end, self._steady + _STRIDE)
            self.listening.advance(*self._host_clocks(), keeping_up=True)
            self.listening.heard()
            self.listening.confirmed = self.listening.clock
            self._work()
            if self._steady == end:
                break
        self.stored |= {name: stream.dump() for name, stream in self.fleet.changed.items()}
        self.fleet.changed.clear()
        self.fleet.evict(idle_since=None)
        if not self.fleet.behind:
            self.fleet.resident.clear()
        self.drain()
        return self

    def drain(self):
        self.problems += self.out.problems
        self.out.problems.clear()
        self.messages += self._encoder.drain(self.out, "e", 0)

    def on(self, topic="out"):
        return [json.loads(payload) for where, payload, _ in self.messages if where == topic]

    def states(self, topic="out"):
        return [message["state"] for message in self.on(topic)]

    def ticks(self, topic="out"):
        """(seconds from NOW, state, whether it is estimated)"""
        return [(seconds_of(m), m["state"], m.get("estimated", False)) for m in self.on(topic)]

    def _work(self):
        while self.reception.work():
            pass

    def _host_clocks(self):
        return NOW * 10**6 + self._steady + round(self.wall_error * 1e6), self._steady


def seconds_of(message):
    return (read_time(message["time"], zone_named("UTC")) - NOW * 10**6) / 1e6


def _configured(model, settings):
    decoder = {"name": "d", "input": "in", "output": "out", "max_lag": 0} | settings
    config = Config(state_dir=".", decoders=[decoder])
    return config, [Plan(config.decoders[0], model)]
