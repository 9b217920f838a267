"""Kernels load from the cache in a process where Numba's compiler was never set up."""

import json
import math
import os
import re
import subprocess
import sys

import pytest
from numba.core.registry import cpu_target
from scipy import stats

from tests.kernels import every_kernel
from tests.support.classifiers import classified_model
from tests.support.models import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:stopped at the limit", "ignore:state ")


def fresh_python(*arguments):
    """What it printed, and the modules that it imported."""
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))


def kernels_in_the_source():
    return {
        f"streamhmm.kernels.{path.stem}.{name}"
        for path in (ROOT / "streamhmm/kernels").glob("*.py")
        for name in re.findall(
            r"^@(?:kernel|specialised|partial\(kernel).*\ndef (\w+)", path.read_text(), re.MULTILINE
        )
    } | {"streamhmm.kernels.decoding.step"}


def test_every_kernel_loads_from_the_cache_and_gives_the_same_results(tmp_path):
    cpu_target.target_context.refresh()  # so that the expected results come from a whole Numba
    expected = every_kernel.results(tmp_path)
    printed, imported = fresh_python("-m", "tests.kernels.every_kernel", tmp_path)
    report = json.loads(printed)
    assert report["compiled"] == []
    assert set(report["loaded"]) == kernels_in_the_source()
    assert report["results"] == expected
    assert "scipy.linalg" not in imported
    # This one goes through the C library's lgamma and log.
    assert report["results"]["counts"] == pytest.approx(
        math.log(stats.poisson.pmf(5, [2, 7]).mean())
    )


def test_the_command_decodes_from_a_warm_cache_without_scipy_linalg(cli, tmp_path):
    (file := tmp_path / "walks.csv").write_text("activity\nwalk\nshop\nclean\n")
    arguments = "decode", ROOT / "config/weather.toml", file
    expected = cli(*arguments)
    printed, imported = fresh_python("-m", "streamhmm", *arguments)
    assert printed == expected
    assert "numba" in imported
    assert "scipy.linalg" not in imported


def test_the_command_decodes_with_a_classifier_without_xgboost(tmp_path):
    classified_model().save(model := tmp_path / "m.toml")
    (file := tmp_path / "readings.csv").write_text("door,power\nshut,1\nopen,3\n")
    printed, imported = fresh_python("-m", "streamhmm", "decode", model, file)
    assert len(printed.splitlines()) == 3
    assert "streamhmm.kernels.trees" in imported
    assert "xgboost" not in imported


def test_after_warming_up_a_stream_needs_no_other_kernel_and_no_xgboost():
    printed, imported = fresh_python("-m", "tests.kernels.first_messages")
    assert json.loads(printed) == {"symbols": [], "classifier": [], "every family": []}
    assert "streamhmm.service.service" in imported
    assert "xgboost" not in imported


def test_the_command_blocks_no_import():
    script = (
        "import atexit; from streamhmm.cli.app import main;"
        "atexit.register(lambda: print(__import__('scipy').__name__)); main()"
    )
    assert fresh_python("-c", script, "--version")[0].split()[-1] == "scipy"


def test_a_damaged_cache_is_compiled_again(tmp_path):
    script = (
        "import numpy as np; from streamhmm.kernels.symbols import are_positions as kernel;"
        "print(kernel(np.array([0]), 1), len(kernel.stats.cache_hits))"
    )

    def run():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=settings)
        return done.stdout.decode().split()

    assert run() == ["True", "0"]
    harms = {
        "*.nbc": lambda data: data[:1000] + bytes(1000) + data[2000:],
        "*.nbi": lambda data: b"",
    }
    for pattern, harm in harms.items():
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(harm(path.read_bytes()))
        assert run() == ["True", "0"]
    assert run() == ["True", "1"]
