import contextlib

import pytest
from hypothesis import settings

from streamhmm.cli.app import app
from streamhmm.tools.embedded_broker import embedded_broker
from tests.support.brokers import MOSQUITTO, Mosquitto

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")


@pytest.fixture
async def broker(tmp_path):
    """A real broker's URL: mosquitto's where it is installed, and otherwise the embedded one's."""
    if MOSQUITTO:
        with Mosquitto(tmp_path) as started:
            yield started.url
    else:
        async with embedded_broker() as url:
            yield url


@pytest.fixture
def mosquitto(tmp_path):
    """Starts mosquitto with given settings, for what the embedded broker cannot do.

    That one redelivers nothing, raises QoS, and may lose what a client sent just before leaving.
    """
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    with contextlib.ExitStack() as stack:
        yield lambda *settings, **more: stack.enter_context(Mosquitto(tmp_path, *settings, **more))


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and gives what it printed."""

    def run(*arguments):
        capfd.readouterr()
        app([str(argument) for argument in arguments], standalone_mode=False)
        return capfd.readouterr().out

    return run
