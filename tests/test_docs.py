"""The examples in the README and the docs, run as they are written."""

import asyncio
import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tomllib
from datetime import datetime
from pathlib import Path

import aiohttp
import pytest
import typer

from streamhmm import Model
from streamhmm.cli.app import app
from streamhmm.streams import config
from streamhmm.tools.embedded_broker import free_port
from tests.support.brokers import until, watching
from tests.support.models import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {
    "PATH": f"{sysconfig.get_path('scripts')}:{Path(sys.executable).parent}:{os.environ['PATH']}"
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda page: page.stem
)
def test_python_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert doctest.testfile(str(page), module_relative=False).failed == 0


@pytest.mark.parametrize(
    "example",
    [e for p in PAGES for b in blocks(p, "console") for e in b.split("$ ")[1:]],
    ids=lambda e: e[:30],
)
def test_shell_examples(example):
    command, expected = example.split("\n", 1)
    done = subprocess.run(
        command, shell=True, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True, check=True
    )
    assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), (
        done.stdout
    )


def test_quoted_files_are_the_shipped_ones():
    assert tomllib.loads(blocks(PAGES[0], "toml")[0]) == tomllib.loads(
        (ROOT / "config/service.toml").read_text()
    )
    assert Model(**tomllib.loads(blocks(ROOT / "docs/models.md", "toml")[0])) == Model.load(
        ROOT / "config/weather.toml"
    )


def test_stays_stand_in_for_the_chain():
    model = Model(**tomllib.loads(blocks(ROOT / "docs/models.md", "toml")[1]))
    assert model.start == pytest.approx([0.9, 0.1])
    assert model.period / model.transitions[1][0] == pytest.approx(20 * 60)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ]


def test_every_option_and_setting_is_in_its_table():
    commands, settings = ((ROOT / f"docs/{name}.md").read_text() for name in ("commands", "config"))
    for command in typer.main.get_command(app).commands.values():
        for option in (p.opts for p in command.params if p.opts[0].startswith("--")):
            assert any(f"{name}" in commands for name in option), option
    for table in (config.Config, config.Broker, config.Web, config.DecoderConfig, config.Input):
        assert [
            key for key in table.model_fields if not re.search(rf"`\[*{key}\]*`", settings)
        ] == []


@pytest.mark.usefixtures("mosquitto")
@pytest.mark.long
async def test_the_tutorial(broker, tmp_path):
    page, web = ROOT / "docs/tutorial.md", f"127.0.0.1:{free_port()}"

    def here(text):
        text = text.replace("mqtt://127.0.0.1:1883", broker).replace("127.0.0.1:8080", web)
        return text.replace("examples/", f"{ROOT}/examples/").replace("--speed 600", "--speed inf")

    async def start(line):
        with (log := tmp_path / f"{line.split()[1].replace('/', '')}.log").open("w") as file:
            process = await asyncio.create_subprocess_exec(
                *shlex.split(here(line)), cwd=tmp_path, env=ENVIRONMENT, stdout=file, stderr=file
            )
        return process, log

    async def run(line):
        process, log = await start(line)
        assert await process.wait() == 0, log.read_text()
        return log.read_text()

    (tmp_path / "laundry.toml").write_text(here(blocks(page, "toml")[0]))
    record, simulate, play, fit, plot, check, serve, replay = "".join(
        blocks(page, "sh")
    ).splitlines()
    recorder, log = await start(record)
    try:
        await until(lambda: "Recording" in log.read_text())
        await run(simulate)
        await run(play)
        rows = (tmp_path / "simulated.csv").read_text().count("\n")
        await until(lambda: (tmp_path / "wash.csv").read_text().count("\n") == rows)
    finally:
        recorder.send_signal(2)
    assert await recorder.wait() == 0
    printed = await run(fit)
    shown = f"...{blocks(page, 'text')[0]}..."
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    await run(plot)
    assert "  power = " in await run(check)
    async with watching(broker, ["states/#", "homeassistant/sensor/#"]) as seen:
        service, log = await start(serve)
        try:
            await until(lambda: "Decoding" in log.read_text())
            await run(replay)
            changes = await seen.wait("states/replay-plug", 13)
            async with (
                aiohttp.ClientSession() as session,
                session.get(f"http://{web}/api/streams") as reply,
            ):
                assert (await reply.json())["streams"][0]["stream"] == "replay-plug"
        finally:
            service.terminate()
        assert await service.wait() == 0
    assert [c["state"] for c in changes] == ["idle", *["running", "idle"] * 6]
    done, during = map(json.loads, blocks(page, "json"))
    assert {key: changes[2][key] for key in done} == done
    currents = [c for c in seen.on("states/replay-plug/current") if c["settled"] == "running"]
    assert {key: currents[0][key] for key in during} == during
    for began, ended in zip(changes[1::2], changes[2::2], strict=True):
        expected = next(c["expected_end"] for c in currents if c["since"] == began["time"])
        error = datetime.fromisoformat(expected) - datetime.fromisoformat(ended["time"])
        assert abs(error.total_seconds()) < 5 * 60
    assert any(
        topic.startswith("homeassistant/") and m["device"]["name"] == "washer replay-plug"
        for topic, m in seen.messages
    )
