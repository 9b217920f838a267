"""What became of messages: a count of each outcome, and the problems that users should hear of."""

from collections import defaultdict

import msgspec


class Refusal(Exception):
    """What is wrong with a message. It never quotes the payload, which may be private."""

    def __init__(self, kind: str, cause: str, field: str | None = None) -> None:
        self.kind = kind
        self.cause = cause
        self.field = field


class Problem(msgspec.Struct, frozen=True, gc=False):
    """A refusal, and where it happened."""

    decoder: str
    topic: str
    field: str | None
    cause: str


class Outcomes:
    """The owner takes `problems` away. The counts only grow."""

    def __init__(self) -> None:
        self.outcomes: defaultdict[str, int] = defaultdict(int)
        self.refusals: defaultdict[str, int] = defaultdict(int)
        self.problems: list[Problem] = []

    def report(self, decoder: str, topic: str, refusal: Refusal) -> None:
        self.refusals[refusal.kind] += 1
        self.problems.append(Problem(decoder, topic[:1024], refusal.field, refusal.cause))
