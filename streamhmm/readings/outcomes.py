"""What became of messages: a count of each outcome, and the problems that users should hear of."""

from collections import defaultdict

import msgspec

_MOST_FEATURELESS = 200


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
    stream: str | None = None
    kind: str = ""


class Outcomes:
    """The owner takes `problems` away. The counts only grow."""

    def __init__(self) -> None:
        self.outcomes: defaultdict[str, int] = defaultdict(int)
        self.refusals: defaultdict[str, int] = defaultdict(int)
        self.problems: list[Problem] = []
        # By decoder, stream and topic: how many messages had none of the model's features.
        self.featureless: dict[tuple[str, str | None, str], int] = {}

    def note_featureless(self, decoder: str, stream: str | None, topic: str) -> None:
        self.outcomes["no_features"] += 1
        where = decoder, stream, topic[:1024]
        self.featureless[where] = self.featureless.pop(where, 0) + 1
        if len(self.featureless) > _MOST_FEATURELESS:
            del self.featureless[next(iter(self.featureless))]

    def report(self, decoder: str, topic: str, refusal: Refusal, stream: str | None = None) -> None:
        self.refusals[refusal.kind] += 1
        self.problems.append(
            Problem(decoder, topic[:1024], refusal.field, refusal.cause, stream, refusal.kind)
        )
