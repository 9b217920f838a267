"""Home Assistant's MQTT discovery: each stream is a device with one enum sensor."""

import hashlib
import re

from pydantic_core import to_json

from streamhmm.streams.events import Address

FILTER = "homeassistant/sensor/+/config"
BIRTH_TOPIC = "homeassistant/status"


def sensor(address: Address, status_topic: str, has_status: bool) -> tuple[str, bytes]:
    """The topic and payload that announce a stream."""
    decoder, stream = address.decoder, address.stream
    name = decoder if stream == decoder else f"{decoder} {stream}"
    # Two names may come out the same in the characters that an id allows; their hashes do not.
    digest = hashlib.sha256(to_json([status_topic, decoder, stream])).hexdigest()[:12]
    object_id = f"streamhmm_{re.sub('[^a-zA-Z0-9_-]', '_', name)[:64]}_{digest}"
    config = {
        "name": "State",
        "unique_id": object_id,
        "state_topic": f"{address.topic}/current",
        "value_template": "{{ value_json.state }}",
        "device_class": "enum",
        "options": address.states,
        "device": {"identifiers": [object_id], "name": name, "manufacturer": "streamhmm"},
    }
    if has_status:  # a sensor is unavailable until its availability topic speaks
        config["availability_topic"] = status_topic
    return FILTER.replace("+", object_id), to_json(config)
