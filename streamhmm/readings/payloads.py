"""Payloads: a JSON object or array, or a bare value. Paths lead into the former."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from streamhmm.readings.outcomes import Refusal

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_DEPTH = 200  # the parser's own limit
NOT_THERE: Any = object()
_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?\bnan\b', re.IGNORECASE | re.DOTALL)


def read_json(data: bytes) -> Any:
    """A bare NaN is no value, also as C's printf spells it. Raises ValueError."""
    try:
        return from_json(data)
    except ValueError:
        return from_json(_TEXT_OR_NAN.sub(lambda found: found[1] or b"NaN", data))


def parse(payload: bytes) -> Any:
    """JSON, or else the payload as text."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Refusal("size", f"the payload is over the limit of {MAX_PAYLOAD_BYTES >> 10} KiB")
    try:
        if payload[:1] != b"{":
            text = payload.decode().lstrip("\ufeff").strip()
            if text[:1] not in ("{", "[", '"'):
                return text
            payload = text.encode()
        return read_json(payload)
    except UnicodeError:
        raise Refusal("syntax", "the payload is not UTF-8 text") from None
    except ValueError as error:
        if "recursion" in str(error):
            raise Refusal("size", f"the JSON is nested more than {MAX_DEPTH} deep") from None
        raise Refusal("syntax", f"the payload is not valid JSON: {error}") from None


def find(data: Any, path: str) -> Any:
    """The value at a path such as "ENERGY.Power" or "emeters.0.power". A key may hold dots."""
    if type(data) is dict:
        if path in data:
            return data[path]
        dot = path.find(".")
        while dot >= 0 and path[:dot] not in data:
            dot = path.find(".", dot + 1)
        return find(data[path[:dot]], path[dot + 1 :]) if dot >= 0 else NOT_THERE
    if type(data) is list:
        head, _, rest = path.partition(".")
        if head.isdecimal() and int(head) < len(data):
            return find(data[int(head)], rest) if rest else data[int(head)]
    return NOT_THERE


def leaves(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every plain value, with the path that `find` takes to it."""
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, f"{path}.{key}" if path else str(key))
    else:
        yield path, data


def place(data: dict[str, Any], path: str, value: Any) -> None:
    """Put a value where `find` finds it."""
    *parents, last = path.split(".")
    for key in parents:
        data = data.setdefault(key, {})
    data[last] = value
