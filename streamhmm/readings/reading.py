"""A reading: what one message says about one stream. It is parsed and checked, but not scored."""

from typing import Any

import msgspec

# The features that a message has: each one's position in the model, and a number, a symbol's
# position or NaN. Where there is no model yet, they are names, and values as they were spelled.
Values = list[tuple[Any, Any]]


class Reading(msgspec.Struct, array_like=True, gc=False):
    """One message's values for one stream, with the time and count that its device gave it."""

    decoder: str
    key: str  # the stream's name
    topic: str
    values: Values
    time: int | None
    count: int | None
    count_path: str | None
