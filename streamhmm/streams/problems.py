"""Reports of problems, rationed so that a flood of them floods nothing else."""

import logging
from typing import Any

import msgspec

from streamhmm.errors import quote
from streamhmm.readings.outcomes import Outcomes
from streamhmm.readings.times import SECOND

_BURST = 50
_PER_SECOND = 1
_MOST_GROUPS = 100
_log = logging.getLogger("streamhmm")


class Reporter:
    """Logs problems while its ration lasts, and sums them up by device and cause for the page."""

    def __init__(self) -> None:
        self.groups: dict[tuple[str | None, ...], dict[str, Any]] = {}  # the latest comes last
        self._credit = float(_BURST)
        self._credited_at = 0
        self._withheld = 0

    def drain(self, out: Outcomes, now: int) -> list[dict[str, Any]]:
        """Take the problems away. Returns those that were logged, for the errors topic."""
        reports = []
        for problem in out.problems:
            report = msgspec.structs.asdict(problem)
            self._add_to_group(report.pop("kind"), report, now)
            if not self._spend(now):
                self._withheld += 1
                continue
            field = f"field {quote(problem.field)} " if problem.field else ""
            more = ""
            if self._withheld:
                more = f" ({self._withheld} more were not reported)"
                report["unreported"] = self._withheld
                self._withheld = 0
            where = f"{quote(problem.topic)}: " if problem.topic else ""
            _log.warning("%s%s%s%s", where, field, problem.cause, more)
            reports.append(report)
        out.problems.clear()
        return reports

    def _add_to_group(self, kind: str, report: dict[str, Any], now: int) -> None:
        key = report["decoder"], report["stream"] or report["topic"], report["field"], kind
        count = self.groups.pop(key, {"count": 0})["count"] + 1
        self.groups[key] = report | {"count": count, "time": now // 1000}
        if len(self.groups) > _MOST_GROUPS:
            del self.groups[next(iter(self.groups))]

    def _spend(self, now: int) -> bool:
        earned = max(0, now - self._credited_at) / SECOND * _PER_SECOND
        self._credit = min(_BURST, self._credit + earned)
        self._credited_at = now
        if self._credit < 1:
            return False
        self._credit -= 1
        return True
