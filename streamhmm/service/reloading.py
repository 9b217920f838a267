"""Reads the config and the models again, beside the running service."""

import asyncio
import logging
from pathlib import Path

from streamhmm.errors import InputError
from streamhmm.service.service import Service
from streamhmm.streams.config import Config
from streamhmm.streams.plan import Plan, plans_for

_log = logging.getLogger("streamhmm")


async def reload_when_asked(service: Service, path: Path, asked: asyncio.Event) -> None:
    while await asked.wait():
        asked.clear()
        try:
            service.next_setup = await asyncio.to_thread(load_setup, path, service.config)
        except (InputError, OSError) as error:
            _log.error("Not reloaded, so the old config and models go on: %s", error)
        service.wake.set()


def load_setup(path: Path, running: Config) -> tuple[Config, list[Plan]]:
    config = Config.load(path)
    page, running_page = (
        c.web and c.web.model_copy(update={"history": 0}) for c in (config, running)
    )
    if (config.state_dir, config.broker, page) != (running.state_dir, running.broker, running_page):
        raise InputError(f"{path}: a change to state_dir, [broker] or [web] needs a restart")
    plans = plans_for(config)
    for plan in plans:
        plan.warm_up()
    return config, plans
