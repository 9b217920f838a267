"""Home Assistant's MQTT discovery: each stream is a device with one enum sensor."""

import hashlib
import re

from pydantic_core import to_json

FILTER = "homeassistant/sensor/+/config"
BIRTH_TOPIC = "homeassistant/status"


def announcement(
    decoder: str, stream: str, states: list[str], output: str, status_topic: str
) -> tuple[str, bytes, bool]:
    name = decoder if stream == decoder else f"{decoder} {stream}"
    # Two names may come out the same in the characters that an id allows; their hashes do not.
    digest = hashlib.sha256(to_json([status_topic, decoder, stream])).hexdigest()[:12]
    object_id = f"streamhmm_{re.sub('[^a-zA-Z0-9_-]', '_', name)[:64]}_{digest}"
    sensor = {
        "name": "State",
        "unique_id": object_id,
        "state_topic": f"{output}/current",
        "value_template": "{{ value_json.state }}",
        "device_class": "enum",
        "options": states,
        "availability_topic": status_topic,
        "device": {"identifiers": [object_id], "name": name, "manufacturer": "streamhmm"},
    }
    return FILTER.replace("+", object_id), to_json(sensor), True
