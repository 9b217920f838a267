"""Errors that the user can mend. Each message names the place, the value and the remedy."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something given to streamhmm is wrong: a file, a setting or an argument."""


class ModelError(InputError):
    """A model is malformed, or is not the one that a snapshot was made with."""


class ObservationError(InputError):
    """No state can produce an observation. Nothing was changed."""


def quote(value: object) -> str:
    """A user's value for a message: short, on one line, with control characters escaped."""
    text = repr(value.item() if getattr(value, "ndim", None) == 0 else value)  # type: ignore[attr-defined]
    if isinstance(value, str):
        text = f'"{text[1:-1]}"'
    return text if len(text) <= 80 else text[:77] + "..."


def listing(values: Iterable[object], most: int = 20) -> str:
    items = list(values)
    if not items:
        return "nothing"
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(quote, items[:most])) + more
