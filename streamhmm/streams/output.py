"""Where streams put what they have to say: messages, problems and counts."""

from collections import defaultdict
from dataclasses import dataclass, field

from streamhmm.readings.payloads import Refusal

Message = tuple[str, bytes, bool]  # topic, payload, retained


def _counts() -> defaultdict[object, int]:
    return defaultdict(int)


@dataclass(slots=True)
class Output:
    """The owner takes `messages` and `problems` away. The counts only grow."""

    epoch: str
    messages: list[Message] = field(default_factory=list)
    problems: list[dict[str, str | None]] = field(default_factory=list)
    outcomes: defaultdict[object, int] = field(default_factory=_counts)
    refusals: defaultdict[object, int] = field(default_factory=_counts)
    reasons: defaultdict[object, int] = field(default_factory=_counts)
    lags: list[int] = field(default_factory=lambda: [0] * 18)  # by the lag's bit length
    total_lag: int = 0

    def report(self, decoder: str, topic: str, refusal: Refusal) -> None:
        self.refusals[refusal.kind] += 1
        where = {"decoder": decoder, "topic": topic[:1024], "field": refusal.field}
        self.problems.append(where | {"cause": refusal.cause})
