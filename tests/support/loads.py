"""What an ordeal's devices send, and how the states that come out are judged."""

import json
import time
from collections import Counter, defaultdict
from itertools import zip_longest

import numpy as np

from streamhmm import Decoder, Model
from streamhmm.readings.times import SECOND, write_time
from tests.support.classifiers import classified_level_model
from tests.support.models import ROOT

STREAMS = 20
WEATHER = Model.load(ROOT / "config/weather.toml")


def uninterrupted(inputs, model=WEATHER):
    """(state, reason, lag) for each step of each stream."""
    expected = {}
    for stream, observations in inputs.items():
        decoder = Decoder(model)
        expected[stream] = [
            (commit.state, commit.reason, step - commit.index)
            for step, observation in enumerate(observations)
            for commit in decoder.push(observation)
        ]
    return expected


class Symbols:
    """Three payloads, over and over. The path shifts if one is lost or doubled."""

    model = WEATHER
    must_keep_pace = False

    def __init__(self, chance, rate):
        self.chance, self.rate, self.inputs, self.settings = chance, rate, defaultdict(list), {}

    def batch(self):
        """(topic, payload) for the next twentieth of a second."""
        streams = [str(self.chance.randrange(STREAMS)) for _ in range(self.rate // 20)]
        return [(f"in/{stream}", self.reading(stream)) for stream in streams]

    def reading(self, stream):
        self.inputs[stream].append(self.chance.choice(["walk", "shop", "clean"]))
        return self.inputs[stream][-1].encode()

    def expected(self):
        return uninterrupted(self.inputs, self.model)

    def judge(self, expected, published):
        """`published` has each stream's messages by index."""
        due = {(s, i): each for s, commits in expected.items() for i, each in enumerate(commits)}
        got = {
            (s, i): self.outline(m) for s, states in published.items() for i, m in states.items()
        }
        return {
            "lost": len(due.keys() - got.keys()),
            "extra": len(got.keys() - due.keys()),
            "wrong": sum(got[at] != due[at] for at in got.keys() & due.keys()),
        }

    def outline(self, message):
        return message["state"], message["reason"], message["lag"]


class Echoes(Symbols):
    """Each state names its reading, so that a broker that changes their order can be judged too."""

    NAMES = tuple(f"s{number}" for number in range(64))
    model = Model(
        states=NAMES,
        start=np.full(64, 1 / 64),
        transitions=np.full((64, 64), 1 / 64),
        emissions=[
            {
                "kind": "categorical",
                "features": ["name"],
                "symbols": NAMES,
                "probabilities": np.eye(64),
            }
        ],
    )

    def reading(self, stream):
        """No payload repeats, as with a device that sends its uptime."""
        sent = self.inputs[stream]
        sent.append(self.NAMES[len(sent) % 64])
        return json.dumps({"name": sent[-1], "uptime": len(sent)}).encode()

    def judge(self, expected, published):
        counts = {"lost": 0, "extra": 0, "out of order": 0}
        for stream, sent in self.inputs.items():
            got = [message["state"] for _, message in sorted(published[stream].items())]
            counts["lost"] += (Counter(sent) - Counter(got)).total()
            counts["extra"] += (Counter(got) - Counter(sent)).total()
            counts["out of order"] += sum(a != b for a, b in zip_longest(sent, got))
        return counts


class RepeatingEchoes(Echoes):
    """On, off, on."""

    def reading(self, stream):
        sent = self.inputs[stream]
        sent.append(self.NAMES[len(sent) % 2])
        return sent[-1].encode()


class Ticks(Symbols):
    """A timed reading for each tick of a grid, under a classifier, whose windows forget no slip."""

    must_keep_pace = True

    def __init__(self, chance, rate):
        super().__init__(chance, rate)
        self._period = SECOND * STREAMS // rate // 1000 * 1000
        self.model = classified_level_model(means=(0, 1), period=self._period / SECOND, gap=600)
        self.settings = {"time": "t", "allowance": 5}
        self._first = None

    def batch(self):
        now = time.time_ns() // 1000 // self._period
        self._first = self._first or now
        ticks = range(self._first + len(self.inputs["0"]), now + 1)
        return [
            (f"in/{n}", self._reading_at(str(n), tick)) for tick in ticks for n in range(STREAMS)
        ]

    def _reading_at(self, stream, tick):
        self.inputs[stream].append(round(self.chance.gauss(0.5, 1), 2))
        stamp = write_time(tick * self._period)
        return json.dumps({"t": stamp, "power": self.inputs[stream][-1]}).encode()

    def judge(self, expected, published):
        """Ticks go on after the last reading, and those are left out."""
        timed = {
            stream: [
                (*commit, write_time((self._first + index) * self._period))
                for index, commit in enumerate(commits)
            ]
            for stream, commits in expected.items()
        }
        within = {
            stream: {index: m for index, m in states.items() if index < len(expected[stream])}
            for stream, states in published.items()
        }
        return super().judge(timed, within)

    def outline(self, message):
        return *super().outline(message), message["time"]
