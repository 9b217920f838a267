"""Home Assistant's MQTT discovery: each stream is a device, with entities that follow `current`."""

import hashlib
import re
from typing import Any

from pydantic_core import to_json

from streamhmm.streams.events import Address

FILTERS = [f"homeassistant/{kind}/+/config" for kind in ("sensor", "binary_sensor", "event")]
BIRTH_TOPIC = "homeassistant/status"

# By the ending of its unique id: each entity's kind.
_KINDS = {"": "sensor", "_since": "sensor", "_end": "sensor", "_probability": "sensor"}
_KINDS |= {"_change": "event", "_on": "binary_sensor"}
_OFF_WORDS = {"off", "idle", "standby", "empty", "vacant", "unoccupied", "away", "closed", "shut"}
_OFF_WORDS |= {"no", "false", "0", "ok", "normal", "healthy", "clear"}
_CLASSES = {"running": "running", "occupied": "occupancy", "failing": "problem", "open": "opening"}
# A `current` that the first release left has no `settled`.
_SETTLED = "{% set settled = value_json.get('settled', value_json.state) %}"
# A message that is published twice after a crash must fire once.
_ONCE = (
    "{% set last = this.attributes %}"
    "{% if value_json.epoch != last.get('epoch') or value_json.index > last.get('index', -1) %}"
    "{{ value }}{% endif %}"
)


def announce(address: Address, status_topic: str, has_status: bool) -> list[tuple[str, bytes]]:
    """The topics and payloads, to be retained."""
    name, device_id = _identity(address, status_topic)
    device = {"identifiers": [device_id], "name": name, "manufacturer": "streamhmm"}
    messages = []
    for ending, entity in _entities(address).items():
        config = {"unique_id": device_id + ending, "state_topic": f"{address.topic}/current"}
        # A sensor is unavailable until this topic speaks. An event that came back would seem new.
        if has_status and _KINDS[ending] != "event":
            config["availability_topic"] = status_topic
        messages.append((_topic(device_id, ending), to_json(config | entity | {"device": device})))
    return messages


def topics(address: Address, status_topic: str) -> list[str]:
    """All that `announce` gives."""
    _, device_id = _identity(address, status_topic)
    endings = [ending for ending in _KINDS if ending != "_on" or len(address.states) == 2]
    return [_topic(device_id, ending) for ending in endings]


def _topic(device_id: str, ending: str) -> str:
    return f"homeassistant/{_KINDS[ending]}/{device_id}{ending}/config"


def _identity(address: Address, status_topic: str) -> tuple[str, str]:
    """The device's name and id."""
    decoder, stream = address.decoder, address.stream
    name = decoder if stream == decoder else f"{decoder} {stream}"
    # Two names may come out the same in the characters that an id allows; their hashes do not.
    digest = hashlib.sha256(to_json([status_topic, decoder, stream])).hexdigest()[:12]
    return name, f"streamhmm_{re.sub('[^a-zA-Z0-9_-]', '_', name)[:64]}_{digest}"


def _entities(address: Address) -> dict[str, dict[str, Any]]:
    """A template that gives None makes its entity unknown."""
    share = "value_json.get('probabilities', {}).get(settled)"
    entities: dict[str, dict[str, Any]] = {
        "": {
            "name": "State",
            "value_template": _SETTLED + "{{ settled }}",
            "device_class": "enum",
            "options": address.states,
        },
        "_since": _moment("Since", "since"),
        "_end": _moment("Expected end", "expected_end"),
        "_probability": {
            "name": "Probability",
            "value_template": _SETTLED
            + f"{{% set share = {share} %}}"
            + "{{ none if share is none else (100 * share) | round | int }}",
            "unit_of_measurement": "%",
            "entity_category": "diagnostic",
        },
        "_change": {
            "name": "Change",
            "state_topic": f"{address.topic}/change",
            "value_template": _ONCE,
            "event_types": address.states,
        },
    }
    if len(address.states) == 2:
        entities["_on"] = _binary(*address.states)
    return entities


def _moment(name: str, key: str) -> dict[str, Any]:
    template = f"{{{{ value_json.get('{key}') }}}}"
    return {"name": name, "value_template": template, "device_class": "timestamp"}


def _binary(first: str, second: str) -> dict[str, Any]:
    """The states' names stay out of the template, where they could be code."""
    off, on = (second, first) if second.casefold() in _OFF_WORDS else (first, second)
    entity = {
        "name": on.capitalize(),
        "value_template": _SETTLED + "{{ settled }}",
        "payload_on": on,
        "payload_off": off,
    }
    kind = _CLASSES.get(on.casefold())
    return entity | {"device_class": kind} if kind else entity
