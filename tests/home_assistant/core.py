"""Home Assistant's core with only MQTT and automations, and no open port.

    python core.py FOLDER BROKER_PORT

It runs the automation in FOLDER/automation.yaml, and writes JSON lines: each notification, and
every entity and device whenever one changes. It needs an environment of its own.
"""

import asyncio
import json
import signal
import sys
from pathlib import Path

import yaml
from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component


def say(**what):
    print(json.dumps(what, default=str), flush=True)


async def add_broker(hass, port):
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="test",
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        version=2,
        minor_version=1,
        source="user",
        options={},
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)


async def main(folder, port):
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload"})  # so that neither is started

    @core.callback
    def describe(_):
        entries = [entry.entry_id for entry in hass.config_entries.async_entries("mqtt")]
        registry = device_registry.async_get(hass)
        own = (device_registry.async_entries_for_config_entry(registry, e) for e in entries)
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        say(states=states, devices=[device.name for devices in own for device in devices])

    @core.callback  # or it would run in a thread, and its line could land inside another
    def notify(call):
        say(notified=dict(call.data))

    for event in ("state_changed", "device_registry_updated"):
        hass.bus.async_listen(event, describe)
    hass.services.async_register("notify", "notify", notify)
    config = {"automation": [yaml.safe_load((folder / "automation.yaml").read_text())]}
    for component in ("homeassistant", "automation", "mqtt"):
        assert await async_setup_component(hass, component, config)
    if not hass.config_entries.async_entries("mqtt"):
        await add_broker(hass, port)
    await hass.async_start()
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    await stopping.wait()
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve(), int(sys.argv[2])))
