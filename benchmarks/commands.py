"""Whole processes: `streamhmm decode` on a large file, and the time to a first state."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import heading, report
from streamhmm import sample
from tests.support.models import ROOT, random_model

STREAMHMM = Path(sysconfig.get_path("scripts"), "streamhmm")
PEER = """
import json, sys
import numpy as np, pandas as pd
from hmmlearn.hmm import GaussianHMM
model = json.load(open(sys.argv[1]))
(emission,), peer = model["emissions"], GaussianHMM(len(model["states"]))
peer.startprob_, peer.transmat_ = np.array(model["start"]), np.array(model["transitions"])
peer.means_, peer.covars_ = np.array(emission["means"]), np.array(emission["variances"])
rows = pd.read_csv(sys.argv[2])
path = peer.decode(rows[emission["features"]].to_numpy())[1]
states = pd.Categorical.from_codes(path, model["states"])
pd.DataFrame({"time": rows["time"], "state": states}).to_csv(sys.stdout, index_label="index")
"""
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # as pip has left it for the peers
FROM_PYTHON = "import sys, streamhmm as s; print(s.Decoder(s.Model.load(sys.argv[1])).push('walk'))"


def measure(command, output=os.devnull, **environment):
    """Seconds, and peak megabytes. A small process starts it, so that none of ours count."""
    wrapper = (
        "import os, sys;"
        " _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0);"
        " print(status, used.ru_maxrss, file=sys.stderr)"
    )
    with open(output, "w") as out:
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", wrapper, *command],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | WITH_BYTECODE | environment,
            check=True,
        )
    status, kilobytes = map(int, done.stderr.split()[-2:])
    assert status == 0, done.stderr
    return time.perf_counter() - began, kilobytes / 1024


def files(rows=5_000_000):
    heading("A CSV of times and 5 features", "`streamhmm decode`", "pandas, hmmlearn, `to_csv`")
    model = random_model(np.random.default_rng(), 4, family="gaussian", features=5)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(saved := folder / "model.json")
        for count in (rows // 1000, rows):
            frame = pd.DataFrame(sample(model, count)[1].round(3), columns=model.features)
            frame.insert(
                0,
                "time",
                np.datetime_as_string(
                    np.datetime64("2026-01-01T00:00:00") + np.arange(count), timezone="UTC"
                ),
            )
            frame.to_csv(data := folder / "rows.csv", index=False)
            ours, theirs = (
                [STREAMHMM, "decode", saved, data],
                [sys.executable, "-c", PEER, saved, data],
            )
            runs = [
                (measure(ours, folder / "ours"), measure(theirs, folder / "theirs"))
                for _ in range(4)
            ][1:]
            assert pd.read_csv(folder / "ours").iloc[:, :3].equals(pd.read_csv(folder / "theirs"))
            large = count == rows
            report(f"{count:,} rows, time", [(a[0], b[0]) for a, b in runs], at_least=4 * large)
        report(
            f"{count:,} rows, memory",
            [(a[1], b[1]) for a, b in runs],
            at_least=4,
            show="{:.0f} MB".format,
        )


def startup():
    heading("From nothing to a first state", theirs="`import hmmlearn.hmm`")
    weather, peer = ROOT / "config/weather.toml", [sys.executable, "-c", "import hmmlearn.hmm"]
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "rows.csv")).write_text("activity\nwalk\nshop\nwalk\nclean\n")
        ways = {
            "Python": [sys.executable, "-c", FROM_PYTHON, weather],
            "`streamhmm decode`": [STREAMHMM, "decode", weather, data],
        }
        for name, command in ways.items():
            report(
                name, [(measure(command)[0], measure(peer)[0]) for _ in range(8)][1:], at_least=1
            )
        first = {
            "decode": ways["`streamhmm decode`"],
            "fit": [STREAMHMM, "fit", data, "--states", "2", "-o", f"{folder}/m.json"],
        }
        print()
        for name, command in first.items():
            took = measure(command, NUMBA_CACHE_DIR=f"{folder}/{name}")[0]
            print(f"The first `{name}`, which compiles, takes {took:.1f} s (target: 15 s).")
