"""Reports of refused messages, rationed so that a flood of them floods nothing else."""

import logging
import time
from collections import deque
from typing import Any

from pydantic_core import to_json

from streamhmm.errors import quote
from streamhmm.streams.output import Message

_BURST, _PER_SECOND = 50, 1
_log = logging.getLogger("streamhmm")


class Problems:
    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.latest: deque[dict[str, Any]] = deque(maxlen=20)
        self._credit, self._credited, self._withheld = float(_BURST), time.monotonic(), 0

    def report(self, problem: dict[str, Any]) -> list[Message]:
        """Log it and return its message for the errors topic, unless the ration is spent."""
        now = time.monotonic()
        self.latest.append(problem | {"time": time.time() * 1000})
        self._credit = min(_BURST, self._credit + (now - self._credited) * _PER_SECOND)
        self._credited = now
        if self._credit < 1:
            self._withheld += 1
            return []
        self._credit -= 1
        field = f"field {quote(problem['field'])} " if problem["field"] else ""
        more = f" ({self._withheld} more were not reported)" if self._withheld else ""
        _log.warning("%s: %s%s%s", quote(problem["topic"]), field, problem["cause"], more)
        if self._withheld:
            problem, self._withheld = problem | {"unreported": self._withheld}, 0
        return [(self.topic, to_json(problem), False)]
