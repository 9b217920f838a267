"""On a real local cluster. The reference is one process's Fleet, fed the same records."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest
from pyflink.java_gateway import get_gateway

from examples.flink_job import RECORD, environment, read_folder, write_folder
from streamhmm.flink import decode
from streamhmm.readings.reading import Envelope, moment_at
from streamhmm.streams.config import Config
from streamhmm.streams.events import Output
from streamhmm.streams.fleet import Fleet
from streamhmm.streams.messages import Encoder
from streamhmm.streams.plan import plans_for
from tests.support.classifiers import classified_level_model
from tests.support.fleets import NOW
from tests.support.models import ROOT, level_model

# Workers run on threads here, and complain when their job is cancelled.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")

HOUR = 3_600_000
UNTOUCHED = dict(os.environ)  # those workers also leave their settings in this process
PLUG = {"means": (0, 1), "period": 1, "gap": 6, "stale_after": {"power": 3}}
CONFIG = f"""
[[decoders]]
name = "weather"
model = "{ROOT}/config/weather.toml"
input = "diary/{{id}}"
output = "weather/{{id}}"
max_delay = "3s"

[[decoders]]
name = "plug"
model = "plug.json"
input = "plugs/+"
key = {{ id = "id" }}
time = "t"
output = "plug/{{id}}"
"""


@pytest.fixture
def job(tmp_path):
    level_model(**PLUG).save(tmp_path / "plug.json")
    (tmp_path / "job.toml").write_text(CONFIG)
    (tmp_path / "in").mkdir()
    return Job(tmp_path)


def records(count=3000):
    random, found = np.random.default_rng(0), []
    for moment in (NOW * 1000 + np.cumsum(random.integers(0, 200, count))).tolist():
        name = f"s{random.integers(12)}"
        plug = json.dumps(
            {"id": name, "t": moment - int(random.integers(2500)), "power": random.normal(0.5)}
        )
        diary = f"diary/{name}", str(random.choice(["walk", "shop", "clean"]))
        found.append((*(diary if random.random() < 0.5 else (f"plugs/{moment % 2}", plug)), moment))
    return [*found, ("the end", "", found[-1][2] + 100_000)]


def by_topic(messages):
    topics = defaultdict(list)
    for topic, payload in messages:
        topics[topic].append(json.loads(payload) | {"epoch": None})
    return {topic: sorted(found, key=place_of) for topic, found in topics.items()}


def place_of(message):
    """Files keep no order, and `current` repeats an index when a timer settles a state."""
    since = message.get("since")
    settled_at = datetime.fromisoformat(since).timestamp() if since else 0
    return message.get("index"), message.get("state") is None, settled_at


def in_one_process(config, inputs):
    config = Config.load(config)
    fleet = Fleet(plans_for(config), Output(), lambda _: None, 100)
    for topic, payload, moment in inputs:
        while (due := fleet.due()) is not None and due <= moment * 1000:
            fleet.wake_next(moment_at(due))
        fleet.feed(Envelope(topic, payload.encode()), moment_at(moment * 1000))
    return [(topic, payload) for topic, payload, _ in Encoder(config).drain(fleet.out, "", 0)]


class Job:
    def __init__(self, folder):
        self.folder, self.config, self.client = folder, folder / "job.toml", None

    def give(self, inputs):
        lines = (
            json.dumps(dict(zip(("topic", "payload", "time"), record, strict=True)))
            for record in inputs
        )
        (partial := self.folder / "partial").write_text("\n".join(lines))
        partial.rename(self.folder / "in" / str(inputs[0][2]))

    def start(self, parallelism, savepoint=None, fail_at=None, previous=None, mode="thread"):
        settings = {
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": "1",
        }
        settings |= {"execution.state-recovery.path": savepoint} if savepoint else {}
        env = environment(self.folder / "checkpoints", settings | {"python.execution-mode": mode})
        env.set_parallelism(parallelism).enable_checkpointing(500)
        failed = self.folder / "failed"

        def fail_once(record):
            if record[2] == fail_at and not failed.exists():
                failed.touch()
                raise RuntimeError("a failure on purpose")
            return record

        inputs = (
            read_folder(env, self.folder / "in", follow=True)
            .map(fail_once, RECORD)
            .set_parallelism(1)
        )
        write_folder(decode(inputs, self.config, previous=previous), self.folder / "out")
        self.client = env.execute_async()

    def output(self, at_least=0):
        """What checkpoints have committed, once there is that much."""
        deadline = time.monotonic() + 90
        while True:
            lines = [
                line
                for part in (self.folder / "out").rglob("part-*")
                for line in part.read_text().splitlines()
            ]
            if len(lines) >= at_least:
                return [(m["topic"], m["payload"]) for m in map(json.loads, lines)]
            assert time.monotonic() < deadline
            assert not self.client.get_job_execution_result().done(), (
                self.client.get_job_execution_result().result()
            )
            time.sleep(0.1)

    def save_and_stop(self):
        # PyFlink's own stop_with_savepoint calls a Java method that Flink 2 no longer has.
        kind = get_gateway().jvm.org.apache.flink.core.execution.SavepointFormatType.CANONICAL
        folder = (self.folder / "savepoints").as_uri()
        path = self.client._j_job_client.stopWithSavepoint(False, folder, kind).get()
        self.client.get_job_execution_result().result()
        return path


def test_a_failure_and_recovery_from_a_checkpoint_change_nothing(job):
    inputs = records()
    expected = in_one_process(job.config, inputs)
    job.give(inputs[:1000])
    job.start(2, fail_at=inputs[2500][2])
    job.output(1000)
    job.give(inputs[1000:])
    output = job.output(len(expected))
    job.client.cancel().result()
    assert (job.folder / "failed").exists()
    assert by_topic(output) == by_topic(expected)
    assert {json.loads(payload).get("reason") for _, payload in output} == {
        "converged",
        "lag",
        "flush",
        None,
    }


@pytest.mark.parametrize("plug", [level_model, classified_level_model])
def test_a_savepoint_restored_at_another_parallelism_changes_nothing(job, plug):
    plug(**PLUG, stays={"off": [3, 20], "on": 10}).save(job.folder / "plug.json")
    inputs = records()
    expected = in_one_process(job.config, inputs)
    job.give(inputs[:1500])
    job.start(2)
    job.output(1500)
    savepoint = job.save_and_stop()
    job.give(inputs[1500:])
    job.start(3, savepoint)
    output = job.output(len(expected))
    job.client.cancel().result()
    assert by_topic(output) == by_topic(expected)
    assert len({(topic, json.loads(payload)["epoch"]) for topic, payload in output}) == len(
        by_topic(output)
    )


def test_a_changed_model_flushes_under_its_old_names_and_is_announced_again(job):
    old, start = job.folder / "old.toml", NOW * 1000
    for path in (old, job.config):
        path.write_text(f"home_assistant = true\n{CONFIG}")
    job.give(
        [
            ("diary/a", "walk", start),
            ("diary/a", "shop", start + 1),
            ("diary/a", "bad", start + 2000),
        ]
    )
    job.start(1, mode="process")
    entities = 6
    job.output(3 + entities)
    savepoint = job.save_and_stop()
    job.config.write_text(old.read_text().replace("weather.toml", "health.toml"))
    job.give([("diary/a", "dizzy", start + 2500), ("the end", "", start + 99_000)])
    job.start(1, savepoint, previous=old, mode="process")
    topics = by_topic(job.output(8 + 2 * entities))
    job.client.cancel().result()
    assert [(m["index"], m["state"]) for m in topics["weather/a"]] == [
        (0, "sunny"),
        (1, "sunny"),
        (2, "fever"),
    ]
    assert topics["streamhmm/errors"][0]["field"] == "activity"
    (sensors,) = (found for found in topics.values() if "options" in found[0])
    assert sorted(s["options"] for s in sensors) == [["healthy", "fever"], ["rainy", "sunny"]]
    assert not any("availability_topic" in sensor for sensor in sensors)


def test_a_stream_that_is_forgotten_excluded_or_moved_leaves_nothing_retained(job):
    def cleared():
        return {topic for topic, payload in job.output() if not payload}

    def epochs():
        return {json.loads(p)["epoch"] for topic, p in job.output() if p and topic == "w/b/current"}

    old, start = job.folder / "old.toml", NOW * 1000
    old.write_text(CONFIG.replace('max_delay = "3s"', 'forget_after = "3h"'))
    job.config.write_text(old.read_text())
    job.give([("diary/a", "walk", start), ("diary/b", "walk", start), ("x", "", start + 5000)])
    job.start(1)
    job.output(2)
    savepoint = job.save_and_stop()
    job.config.write_text(old.read_text().replace('"weather/{id}"', '"w/{id}"\nexclude = ["a"]'))
    job.give([("x", "", start + 2 * HOUR)])
    job.start(1, savepoint, previous=old)
    wait_until(job, lambda: cleared() == {"weather/a/current", "weather/b/current"})
    job.give([("x", "", start + 4 * HOUR)])
    wait_until(job, lambda: "w/b/current" in cleared())
    job.give([("diary/b", "walk", start + 5 * HOUR)])
    wait_until(job, lambda: len(epochs()) == 2)
    job.client.cancel().result()


def wait_until(job, is_done):
    while count := len(job.output()):
        if is_done():
            return
        job.output(count + 1)
    raise AssertionError("the job has written nothing")


def test_the_example_job_runs_as_it_is(job):
    job.give(inputs := records(300))
    command = [
        sys.executable,
        ROOT / "examples/flink_job.py",
        job.config,
        job.folder / "in",
        job.folder / "out",
    ]
    subprocess.run(command, check=True, env=UNTOUCHED)
    assert by_topic(job.output()) == by_topic(in_one_process(job.config, inputs))
