"""Carrying on from the fixtures. The release ran these same functions to give what is expected."""

import contextlib
import gzip
import json
import shutil
import sqlite3
from collections import defaultdict
from pathlib import Path

import aiomqtt
import msgspec

from streamhmm import Model
from tests.support.brokers import Process, draining, flood

FIXTURES = Path(__file__).parent / "fixtures"
COMPARED = ("index", "state", "time", "reason", "restart", "epoch", "previous", "previous_duration")


def read_json(name):
    return json.loads((FIXTURES / name).read_bytes())


def load_model(name):
    path = FIXTURES / "models" / name
    if path.suffix == ".gz":
        return Model.build(**json.loads(gzip.decompress(path.read_bytes())))
    return Model.load(path)


def finish_decoding(decoder, observations):
    """Every commit from here to the end, as JSON holds it."""
    commits = [commit for observation in observations for commit in decoder.push(observation)]
    return [[c.index, c.state, c.reason.value, c.restart] for c in [*commits, *decoder.flush()]]


def states_by_topic(messages):
    """The committed states among (topic, payload) pairs, without the keys that may change."""
    topics = defaultdict(list)
    for topic, payload in messages:
        if topic.startswith("out/") and not topic.endswith("/current"):
            state = json.loads(payload)
            topics[topic].append({key: state[key] for key in COMPARED if key in state})
    return dict(topics)


class StateFolder:
    """A copy of a fixture's state folder, and what its database held, read without streamhmm."""

    def __init__(self, name, scratch):
        self._name, self._folder = name, scratch / "service"
        shutil.copytree(FIXTURES / "models", scratch / "models")
        self._unpack(self._folder / "service.state")
        # Opening a database folds its log in, which must be left for the service to do.
        self._unpack(scratch / "inspected")
        with contextlib.closing(sqlite3.connect(scratch / "inspected/state.db")) as database:
            self.settings = dict(database.execute("SELECT name, value FROM settings"))
            batches = database.execute("SELECT messages FROM outbox ORDER BY id").fetchall()
        self.outbox = [tuple(m) for (batch,) in batches for m in msgspec.msgpack.decode(batch)]

    def _unpack(self, folder):
        folder.mkdir(parents=True)
        for packed in (FIXTURES / self._name).glob("state.db*.gz"):
            (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))

    @contextlib.asynccontextmanager
    async def resumed(self, url, decoders, backlog):
        """Runs the service with a backlog waiting in its old session. Yields what it publishes."""
        config = self._folder / "service.toml"
        config.write_text(f'[broker]\nurl = "{url}"\n\n{(FIXTURES / decoders).read_text()}')
        port, client_id = int(url.rpartition(":")[2]), self.settings["client_id"]
        async with aiomqtt.Client(
            "127.0.0.1", port, identifier=client_id, clean_session=False
        ) as session:
            await session.subscribe([(topic, 1) for topic in self.settings["filters"].split("\n")])
        await flood(url, [(topic, json.dumps(payload).encode()) for topic, payload in backlog])
        published = []
        async with (
            draining(url, "#", lambda topic, payload: published.append((topic.decode(), payload))),
            Process(config) as process,
        ):
            assert process.child.poll() is None, process.log
            yield process, published

    def new_states(self, published):
        """The states that follow each topic's messages from the outbox."""
        old = {(topic, payload) for topic, payload, _ in self.outbox}
        return states_by_topic(message for message in published if message not in old)
