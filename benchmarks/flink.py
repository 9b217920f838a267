"""Records a second through one Flink slot, from a file to files, with checkpoints on.

It is the difference between a long job and a short one, so starting the cluster does not count.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from streamhmm import sample
from tests.support.models import ROOT, level_model

CONFIG = """
[[decoders]]
name = "d"
model = "m.json"
input = "in/{id}"
output = "out/{id}"
publish = "changes"
"""


def job(records, streams):
    """Each stream reports once a minute."""
    model = level_model(transitions=[[0.95, 0.05], [0.05, 0.95]])
    values = sample(model, records)[1].round(2).reshape(streams, -1).T.ravel().tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "m.json")
        (folder / "job.toml").write_text(CONFIG)
        with (folder / "in").open("w") as file:
            for n, value in enumerate(values):
                record = {
                    "topic": f"in/{n % streams}",
                    "payload": f'{{"power":{value}}}',
                    "time": n * 60_000 // streams,
                }
                print(json.dumps(record), file=file)
        command = [
            sys.executable,
            ROOT / "examples/flink_job.py",
            folder / "job.toml",
            folder / "in",
            folder / "out",
            "1",
        ]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began


job(1000, 10)  # compiles the kernels
print("| Streams | Records a second in one slot |\n|--:|--:|")
for streams in (100, 50_000):
    print(
        f"| {streams:,} | {200_000 / (job(250_000, streams) - job(50_000, streams)):,.0f} |",
        flush=True,
    )
