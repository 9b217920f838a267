"""Decode messages from files on Flink, and write the output messages to files.

    python examples/flink_job.py CONFIG INPUT_FOLDER OUTPUT_FOLDER [PARALLELISM]

Each input line is {"topic": ..., "payload": ..., "time": milliseconds since 1970}. Run like this,
it starts a local cluster and ends with its input; `flink run -py` sends it to a real one.
"""

import json
import os
import sys
from pathlib import Path

from pyflink.common import Configuration, Duration, Encoder, Types, WatermarkStrategy
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import (
    FileSink,
    FileSource,
    RollingPolicy,
    StreamFormat,
)

from streamhmm.flink import decode

RECORD = Types.TUPLE([Types.STRING(), Types.STRING(), Types.LONG()])


def read_line(line):
    message = json.loads(line)
    return message["topic"], message["payload"], message["time"]


def write_line(message):
    topic, payload, retained = message
    return json.dumps({"topic": topic, "payload": payload, "retained": retained})


def read_folder(env, folder, follow=False):
    """One reader, so that a file's lines stay in order. `follow` waits for more files."""
    files = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(folder))
    source = (files.monitor_continuously(Duration.of_millis(200)) if follow else files).build()
    lines = env.from_source(source, WatermarkStrategy.no_watermarks(), "messages").uid("messages")
    return lines.set_parallelism(1).map(read_line, RECORD).set_parallelism(1)


def write_folder(messages, folder):
    """Files appear at each checkpoint, with every message exactly once."""
    sink = FileSink.for_row_format(str(folder), Encoder.simple_string_encoder())
    sink = sink.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build()
    messages.map(write_line, Types.STRING()).sink_to(sink).uid("states")


def environment(checkpoints, more=()):
    """Python runs inside the JVM, where keyed state is a call away and not a round trip."""
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # that Python knows no virtual environment
    settings = Configuration()
    settings.set_string("python.execution-mode", "thread")
    settings.set_string("execution.checkpointing.dir", Path(checkpoints).resolve().as_uri())
    for name, value in dict(more).items():
        settings.set_string(name, value)
    env = StreamExecutionEnvironment.get_execution_environment(settings)
    env.set_python_executable(sys.executable)
    return env.enable_checkpointing(5000)


if __name__ == "__main__":
    config, source, target, *parallelism = sys.argv[1:]
    env = environment(f"{target}.checkpoints")
    if parallelism:
        env.set_parallelism(int(parallelism[0]))
    write_folder(decode(read_folder(env, source), config), target)
    env.execute("streamhmm")
