"""Reports of refused messages, rationed so that a flood of them floods nothing else."""

import logging
from collections import deque
from typing import Any

from pydantic_core import to_json

from streamhmm.errors import quote
from streamhmm.readings.times import SECOND
from streamhmm.streams.output import Message, Output

_BURST, _PER_SECOND = 50, 1
_log = logging.getLogger("streamhmm")


class Reporter:
    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.latest: deque[dict[str, Any]] = deque(maxlen=20)
        self._credit, self._credited, self._withheld = float(_BURST), 0, 0

    def _report(self, problem: dict[str, Any], now: int) -> list[Message]:
        """Log it and return its message for the errors topic, unless the ration is spent."""
        self.latest.append(problem | {"time": now // 1000})
        earned = max(0, now - self._credited) / SECOND * _PER_SECOND
        self._credit, self._credited = min(_BURST, self._credit + earned), now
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

    def drain(self, out: Output, now: int) -> None:
        """Turn an output's problems into its messages."""
        for problem in out.problems:
            out.messages += self._report(problem, now)
        out.problems.clear()
