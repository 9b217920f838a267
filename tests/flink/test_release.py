"""A savepoint that the release wrote, restored in another folder and at another parallelism."""

import json
import shutil

from examples.flink_job import environment, read_folder, write_folder
from streamhmm.flink import decode
from tests.release.resuming import FIXTURES, read_json, states_by_topic


def resume(folder, parallelism, fixture="flink", config=None, later=FIXTURES / "flink/later.jsonl"):
    """The job's (topic, payload) pairs. Its input ends, so every timer fires."""
    savepoint = shutil.copytree(FIXTURES / fixture / "savepoint", folder / "savepoint")
    settings = {
        "execution.state-recovery.path": savepoint.as_uri(),
        "restart-strategy.type": "none",
    }
    env = environment(folder / "checkpoints", settings).set_parallelism(parallelism)
    old = FIXTURES / fixture / "job.toml"
    states = decode(read_folder(env, later), config or old, previous=config and old)
    write_folder(states, folder / "out")
    env.execute()
    parts = (folder / "out").rglob("part-*")
    messages = [json.loads(line) for part in parts for line in part.read_text().splitlines()]
    return [(message["topic"], message["payload"]) for message in messages]


def in_order(messages):
    """A stream's states may be spread over files, which have no order."""
    topics = states_by_topic(messages)
    return {topic: sorted(topics[topic], key=lambda state: state["index"]) for topic in topics}


def test_the_savepoint_carries_on(tmp_path):
    """Streams named "quiet" get no more records, so only their restored timers can finish them."""
    messages = resume(tmp_path, parallelism=1)
    assert in_order(messages) == read_json("flink/expected.json")
    assert "streamhmm/errors" not in dict(messages)


def test_streams_that_never_report_again_are_cleared_if_excluded_or_retired(tmp_path):
    pumps, _ = (FIXTURES / "flink_idle/job.toml").read_text().split("\n\n")
    config = tmp_path / "job.toml"
    config.write_text(pumps.replace("..", str(FIXTURES)) + '\nexclude = ["a", "b"]')
    (tmp_path / "nothing").write_text('{"topic": "x", "payload": "", "time": 1773144000000}')
    messages = resume(tmp_path, 3, "flink_idle", config, tmp_path / "nothing")
    assert sorted(topic for topic, payload in messages if not payload) == [
        "out/pumps/a/current",
        "out/pumps/b/current",
        "out/retired/a/current",
    ]
    assert not any(topic == "out/pumps/c" for topic, _ in messages)
