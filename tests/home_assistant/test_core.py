"""`make test-home-assistant`: the real core, with the automation that the docs give."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pandas as pd

from streamhmm.mqtt.connection import connect
from streamhmm.mqtt.sending import publish
from streamhmm.streams.config import Broker
from tests.support.brokers import Process, until, watching, write_config
from tests.support.models import ROOT, recording

PYTHON = ROOT / ".venv-home-assistant/bin/python"
SENSOR = "sensor.washer_cellar_state"


class Core:
    def __init__(self, folder, port):
        folder.mkdir()
        (automation,) = re.findall(
            r"```yaml\n(.*?)```", (ROOT / "docs/devices.md").read_text(), re.S
        )
        (folder / "automation.yaml").write_text(automation)
        self._command = [PYTHON, Path(__file__).with_name("core.py"), folder, str(port)]
        self._output = folder / "output"
        self._output.touch()
        self._before = 0

    def __enter__(self):
        self._before = len(self.said())
        with self._output.open("a") as output:
            self._process = subprocess.Popen(self._command, stdout=output)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def said(self):
        return [json.loads(line) for line in self._output.read_text().split("\n")[:-1]]

    @property
    def notified(self):
        return [line["notified"] for line in self.said() if "notified" in line]

    @property
    def now(self):
        described = [line for line in self.said()[self._before :] if "states" in line]
        return described[-1] if described else {"states": {}, "devices": []}

    async def shows(self, state, entity=SENSOR):
        await until(lambda: self.now["states"].get(entity) == state)


def first_wash(model, cli):
    """The recording until that wash is half done, and from then until well after its end."""
    path = recording("cycles/washer/test.parquet")
    steps = [
        json.loads(line) for line in cli("decode", model, path, "--format", "jsonl").splitlines()
    ]
    start = next(n for n, step in enumerate(steps) if step["state"] == "running")
    end = next(n for n, step in enumerate(steps) if n > start and step["state"] == "idle")
    times = [pd.Timestamp(steps[n]["time"]) for n in ((start + end) // 2, end)]
    rows = pd.read_parquet(path).assign(at=lambda frame: pd.to_datetime(frame.time, utc=True))
    return rows[rows["at"] <= times[0]], rows[
        rows["at"].between(times[0], times[1] + pd.Timedelta("1h"), "right")
    ]


async def replay(url, rows):
    payloads = (
        json.dumps({"t": row.at.isoformat(), "power": row.power}) for row in rows.itertuples()
    )
    async with connect(Broker(url=url)) as link:
        link.mark_as_replay(float("inf"))
        await publish(link, ((0, ("in/cellar", payload.encode(), False)) for payload in payloads))


async def test_a_real_wash(mosquitto, tmp_path, cli):
    broker, model = mosquitto(), tmp_path / "washer.toml"
    cli("fit", recording("cycles/washer/train.parquet"), "--cycles", "-o", model)
    first_half, second_half = first_wash(model, cli)
    settings = {"name": "washer", "model": model, "time": "t", "availability": "lwt/{id}"}
    config = write_config(tmp_path, broker.url, "home_assistant = true", **settings)
    core = Core(tmp_path / "core", broker.port)
    async with watching(broker.url, ["out/+/change"]) as seen, Process(config) as service:
        with core:
            await replay(broker.url, first_half)
            await core.shows("running")
            await core.shows("on", "binary_sensor.washer_cellar_running")
            for name in ("since", "expected_end", "probability"):
                entity = f"sensor.washer_cellar_{name}"
                await until(lambda e=entity: core.now["states"].get(e, "")[:1].isdigit())
            await replay(broker.url, second_half)
            await core.shows("idle")
            await until(lambda: core.notified)

            await service.end(9)
            await core.shows("unavailable")
            await service.start()
            await core.shows("idle")
            await seen.send(
                "out/cellar/change", seen.on("out/cellar/change")[-1]
            )  # as after a crash
            await seen.send("lwt/cellar", "Offline")
            await core.shows("unknown")
        with core:
            await core.shows("unknown")
            await until(lambda: core.now["states"]["event.washer_cellar_change"][:1].isdigit())
            await replay(broker.url, first_half)
            await core.shows("running")
            await seen.send("lwt/cellar", "Offline")
            await core.shows("unknown")
            # It comes back idle, but its wash was cut short, and is not done.
            ended = second_half["at"].max() - pd.Timedelta("30min")
            quiet = pd.date_range(ended, periods=60, freq="30s")
            await replay(broker.url, pd.DataFrame({"at": quiet, "power": 0.0}))
            await core.shows("idle")
            assert core.now["devices"] == ["washer cellar"]

            write_config(
                tmp_path, broker.url, "home_assistant = true", exclude="cellar", **settings
            )
            service.child.send_signal(signal.SIGHUP)
            await until(lambda: not core.now["devices"])
            await until(lambda: not any("cellar" in entity for entity in core.now["states"]))
    assert core.notified == [{"message": "The washing is done"}]
