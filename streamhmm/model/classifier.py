"""A model's classifier as its file holds it: running statistics, and trees that vote on them."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, StrictInt, StrictStr

from streamhmm.errors import listing, quote
from streamhmm.kernels.windows import SIGNAL_INPUTS, WINDOW_INPUTS
from streamhmm.model.documents import Document, Name
from streamhmm.model.observations import Feature

MAX_SIGNALS = 4096
MAX_TREES = 100_000

_Threshold = Annotated[float, Field(ge=-1e38, le=1e38)]  # it is compared as a float32
_Vote = Annotated[float, Field(ge=-1e6, le=1e6)]


class Signal(Document):
    """A numeric feature; or whether a feature shows one symbol.

    With `above`, it sees only the values above that, and forgets after `pause` steps without one.
    """

    feature: Name
    symbol: StrictStr | StrictInt | None = None
    above: float | None = None
    pause: Annotated[StrictInt, Field(ge=0, le=100_000)] | None = None


class Tree(Document):
    """Each list but `leaves` has an entry a split, and the first split is the root.

    A child from 0 up is a later split. One below 0 is the leaf at position -1 - child.
    """

    state: Name
    inputs: list[StrictInt]
    thresholds: list[_Threshold]
    below: list[StrictInt]
    above: list[StrictInt]
    missing: list[StrictInt]
    leaves: list[_Vote] = Field(min_length=1)

    def check(self, states: set[str], inputs: int) -> None:
        """Kernels check no bounds, so this must leave no way out of a tree, or round in it."""
        if self.state not in states:
            raise ValueError(f"state {quote(self.state)} is not one of the model's")
        splits = len(self.inputs)
        for name in ("thresholds", "below", "above", "missing"):
            if (found := len(getattr(self, name))) != splits:
                raise ValueError(f"{name} has {found} entries, not {splits}; give one a split")
        for number in self.inputs:
            if not 0 <= number < inputs:
                raise ValueError(f"inputs holds {number}; use 0 to {inputs - 1}")
        for split, children in enumerate(zip(self.below, self.above, self.missing, strict=True)):
            for child in children:
                if not (split < child < splits or -len(self.leaves) <= child < 0):
                    raise ValueError(f"split {split} leads to {child}: no later split, and no leaf")


class Classifier(Document):
    """A state's evidence is `weight` × (the log of its share of the votes + its offset)."""

    windows: list[Annotated[StrictInt, Field(ge=1, le=1_000_000)]] = Field(max_length=16)
    weight: float = Field(gt=0, le=100)
    offsets: list[_Vote]
    signals: list[Signal] = Field(min_length=1, max_length=MAX_SIGNALS)
    trees: list[Tree] = Field(min_length=1, max_length=MAX_TREES)

    @property
    def watched(self) -> object:
        """Equal for classifiers whose windows mean the same, or as near as a new level allows."""
        return self.windows, [(s.feature, s.symbol, s.above is None) for s in self.signals]

    def check(self, states: Sequence[str], features: Sequence[Feature]) -> None:
        if len(self.offsets) != len(states):
            raise ValueError(
                f"offsets has {len(self.offsets)} entries, not {len(states)}; give one a state"
            )
        by_name = {feature.name: feature for feature in features}
        for signal in self.signals:
            name = quote(signal.feature)
            if signal.feature not in by_name:
                raise ValueError(f"signals names {name}; use {listing(by_name)}")
            if (signal.above is None) != (signal.pause is None):
                raise ValueError(f'signal {name}: "above" and "pause" go together; give both')
            symbols = by_name[signal.feature].symbols
            if symbols is None and signal.symbol is not None:
                raise ValueError(f"signal {name} is a number, so it has no symbol")
            if symbols is not None and signal.symbol not in symbols:
                raise ValueError(f"signal {name} needs a symbol among {listing(symbols)}")
        inputs = len(self.signals) * inputs_a_signal(self.windows)
        known = set(states)
        for number, tree in enumerate(self.trees):
            try:
                tree.check(known, inputs)
            except ValueError as error:
                raise ValueError(f"trees[{number}]: {error}") from None


def inputs_a_signal(windows: Sequence[int]) -> int:
    return SIGNAL_INPUTS + WINDOW_INPUTS * len(windows)
