"""What a column's heading says of whether it tells series apart. Names here are loose."""

import re

from streamhmm.tables.cells import is_unit, loose, words_of

SERIES = "series"  # which can mean nothing else
# Beside a column of values, these name what is measured; the first is the best.
MEASURES = ["entityid", "entity", "field", "feature", "variable", SERIES, "metric", "sensor"]
MEASURES += ["sensorname", "metricname"]
VAGUE_MEASURES = ["measurement", "parameter", "quantity", "name", "tag", "tagname", "key", "topic"]
VAGUE_MEASURES += ["type", "sensortype"]
VALUES = ["value", "val", "reading", "state"]
# There, these say nothing more than the series' name does.
UNITS = {"unit", "units", "unitofmeasurement"}
BOOKKEEPING = {"result", "table", "domain", "friendlyname", *UNITS}

_THINGS = "device node sensor station machine meter entity client unit slave mote"
DEVICES = {"id", "model", "host", "hostname", "mac", "serial", "serialnumber", "deveui", "topic"}
DEVICES |= {"ieee", "ieeeaddr", "imei", "macaddress", "friendlyname"}
DEVICES |= {thing + ending for thing in _THINGS.split() for ending in ("", "id", "name")}
MAY_NUMBER_MESSAGES = {"id", "clientid"}
MAY_BE_READINGS = {"sensor", "meter", "serial", "measurement", "quantity"}  # if they hold numbers

_PLACES = {"room", "location", "place", "site", "area", "zone", "channel"}
_HINTS = {"id", "name", "address", "addr", "sn", "plug"}
_READINGS = {"uptime", "total", "energy", "heap", "voltage", "linkquality", "lqi", "freq"}
_READINGS |= {"rssi", "snr", "battery", "power", "current", "factor"}
_READINGS |= {"temperature", "humidity", "pressure", "illuminance", "light"}
_READINGS |= {"watts", "volts", "amps", "temp", "lux", "speed", "rpm", "direction", "dir", "trend"}
_READINGS |= {"quality", "flag", "error", "alarm", "fault", "result", "motion", "pir", "compass"}
_READINGS |= {"hum", "rh", "co2", "voc", "tvoc", "bat", "batt", "noise", "sound", "rain", "flow"}
_READINGS |= {"wind", "sats", "satellites", "retries", "occupants", "interval", "mic"}
_READINGS |= {"occupancy", "occupied", "presence"}
_OTHER_THINGS = re.compile(
    "(mode|status|state|action|activity|weather|condition|summary|event"  # states
    "|hour|minute|second|ms|milli|millisecond|day|weekday|month|quarter|period"  # times
    "|hr|min|sec|dow|doy|week|mnth|season"
    "|sample|count|counter|cnt|fcnt|tick|index|seq|sequence|step|frame|row|entry"  # positions
    "|qc|diag|diagnostic|records"  # of an instrument
    "|msg|message|packet|request|trace|crc|checksum|image|file)s?"
)


def names_series(heading: str) -> bool:
    """As `device`, `metric` and `room` do."""
    return loose(heading) in {*DEVICES, *MEASURES, *VAGUE_MEASURES, *_PLACES}


def hints_at_series(heading: str) -> bool:
    """As `pump_id` does."""
    return not _HINTS.isdisjoint(words_of(heading)[-1:])


def names_a_reading(heading: str) -> bool:
    """As `outdoor_temp` does."""
    return not _READINGS.isdisjoint(words_of(heading)[-1:])


def names_something_else(heading: str) -> bool:
    """As `hvac_mode`, `msg_id`, `free_heap` and `load (kW)` do."""
    if any(map(_OTHER_THINGS.fullmatch, words_of(heading))) or names_a_reading(heading):
        return True
    last = re.split(r"[\s_(\[]+", heading.strip(" )]"))[-1]
    return len(last) > 1 and is_unit(last)
