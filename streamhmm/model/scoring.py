"""From observations to tables of log-likelihoods, which are all that inference sees."""

import functools
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any

import numpy as np

from streamhmm.errors import ObservationError, listing, quote
from streamhmm.kernels.densities import first_impossible
from streamhmm.kernels.packing import Flags, Floats, Integers, aligned, logarithm, padded, width_for
from streamhmm.kernels.symbols import as_rows
from streamhmm.model.families.emission import Emission, LogDensity
from streamhmm.model.model import Model, per_model
from streamhmm.model.observations import Feature, as_matrix, columns_of, values_of

# [step, feature] floats; or, for a model of one categorical feature, a symbol's position a step.
Encoded = Floats | Integers
Tables = Iterator[tuple[int, Floats, Integers]]

_CHUNK_CELLS = 1 << 16  # a table that stays in the processor's cache
_ROW_NUMBERS = np.arange(_CHUNK_CELLS)


class Impossible(ObservationError):
    """A well-formed observation that no state can produce. `step` is its place among many."""

    def __init__(self, step: int, feature: str, wanted: str, shown: str, many: bool) -> None:
        place = f"observation {step}: " if many else ""
        self.cause = f"no state can produce {shown}; expected {wanted}"
        super().__init__(place + self.cause)
        self.step = step
        self.feature = feature
        self.wanted = wanted

    def __reduce__(self) -> tuple[Any, ...]:
        return ObservationError, self.args


def features_of(emissions: Sequence[Emission]) -> list[Feature]:
    """In the emissions' order. A model's own order is in `scorer_of(model).features`."""
    return [feature for emission in emissions for feature in emission.encoders()]


class Scorer:
    """Encodes observations, and gives their log-likelihood in each state.

    `names` are the features in the order of an observation's values. Baum-Welch makes a scorer
    for each iteration, so whatever it does not need is built on first use.
    """

    def __init__(self, emissions: Sequence[Emission], states: int, names: list[str]) -> None:
        self.states = states
        self.width = width_for(states)
        self.names = names
        self.chunk = max(64, _CHUNK_CELLS // self.width)
        self._emissions = emissions
        self._numeric = not any(emission.symbolic for emission in emissions)
        position = {name: column for column, name in enumerate(names)}
        self.columns = [np.array([position[name] for name in e.features]) for e in emissions]
        # A lone symbolic feature needs only one table: a row a symbol, and zeros for missing.
        self._table: Floats | None = None
        probabilities = emissions[0].symbol_probabilities() if len(emissions) == 1 else None
        if probabilities is not None:
            self._table = aligned((probabilities.shape[1] + 1) * self.width).reshape(-1, self.width)
            self._table[:-1] = padded(logarithm(probabilities).T, -inf)
            self._possible = self._table.max(axis=1) > -inf
            self._all_possible = bool(self._possible.all())

    @functools.cached_property
    def features(self) -> list[Feature]:
        by_name = {feature.name: feature for feature in features_of(self._emissions)}
        return [by_name[name] for name in self.names]

    @functools.cached_property
    def quick_row(self) -> Callable[[Any], Floats]:
        """Like `row`, but on KeyError or TypeError the caller must fall back on `row`."""
        if self._table is None:
            return self.row
        rows = zip(self.features[0].symbols or (), self._table, self._possible, strict=False)
        return {symbol: row for symbol, row, possible in rows if possible}.__getitem__

    @functools.cached_property
    def _densities(self) -> list[LogDensity]:
        return [e.log_density(at) for e, at in zip(self._emissions, self.columns, strict=True)]

    @functools.cached_property
    def _exact_densities(self) -> list[LogDensity]:
        pairs = zip(self._emissions, self.columns, strict=True)
        return [emission.exact_log_density(at) for emission, at in pairs]

    def exact_row(self, values: Sequence[float]) -> Floats:
        """`encoded_row` with no floor under any density, and no refusal."""
        x, table = np.array([values], np.float64), np.zeros((1, self.width))
        for log_density in self._exact_densities:
            log_density(x, table)
        return table[0, : self.states]

    def encode(self, observations: Any) -> Encoded:
        if self._table is not None:
            positions = self.features[0].reader.read(observations)
            if positions is not None:
                return positions if positions.dtype.kind == "i" else positions[:, None]
        if type(observations) is list and self._numeric:
            observations = as_matrix(observations, len(self.names))
        plain = type(observations) is np.ndarray and observations.dtype.kind in "fiub"
        if plain and observations.ndim == 1 and self._numeric and len(self.names) == 1:
            observations = observations[:, None]
        if plain and self._numeric and observations.shape[1:] == (len(self.names),):
            return np.require(observations, np.float64, ["C", "W"])
        columns = zip(self.features, columns_of(observations, self.names, True), strict=True)
        encoded = [feature.many(column) for feature, column in columns]
        if self._table is not None and encoded[0].dtype == np.int64:
            return encoded[0]
        return np.stack(encoded, axis=1, dtype=np.float64)

    def row(self, observation: Any) -> Floats:
        """The log-likelihoods of one observation, as a caller gives it."""
        return self.encoded_row(self.encode_one(observation))

    def encode_one(self, observation: Any) -> list[float]:
        values = values_of(observation, self.names)
        return [f.one(v) for f, v in zip(self.features, values, strict=True)]

    def encoded_row(self, values: Sequence[float]) -> Floats:
        if self._table is not None:
            position = int(values[0]) if values[0] == values[0] else -1
            if self._possible[position]:
                return self._table[position]  # type: ignore[no-any-return]
        x, table = np.array([values], np.float64), np.zeros((1, self.width))
        for log_density in self._densities:
            log_density(x, table)
        if not table.item(0) > -inf and first_impossible(table, self.states) == 0:
            raise self._refusal(x, 0, many=False)
        return table[0]  # type: ignore[no-any-return]

    def tables(self, encoded: Encoded, offset: int = 0, begins: Flags | None = None) -> Tables:
        """Chunks as (first step, table, rows): step t of one is scored by table[rows[t]].

        A table is valid until the next is asked for. `offset` numbers the steps in an error.
        `begins` matters only to a scorer with a memory.
        """
        if self._table is not None:
            rows: Any = encoded
            if encoded.ndim > 1:
                rows = np.empty(len(encoded), np.int64)
                as_rows(np.ascontiguousarray(encoded[:, 0]), len(self._table) - 1, rows)
            if not self._all_possible and not (fine := self._possible[rows]).all():
                step = int(fine.argmin())
                raise self._refusal(np.array([[rows[step]]], np.float64), offset + step)
            if len(rows) < len(self._table) // 4:  # a pass works on the whole of its table
                yield 0, self._table[rows], np.arange(len(rows))
            else:
                yield 0, self._table, rows
            return
        space = aligned(min(self.chunk, len(encoded)) * self.width).reshape(-1, self.width)
        for first in range(0, len(encoded), self.chunk):
            x: Any = encoded[first : first + self.chunk]
            table = space[: len(x)]
            if first:
                table.fill(0.0)
            for log_density in self._densities:
                log_density(x, table)
            if (step := first_impossible(table, self.states)) >= 0:
                raise self._refusal(x[step : step + 1], offset + first + step)
            yield first, table, _ROW_NUMBERS[: len(x)]

    def require_possible(self, encoded: Encoded, offset: int = 0) -> None:
        for _ in self.tables(encoded, offset):
            pass

    def warm_up(self) -> None:
        """Compile the kernels that single observations need."""
        x, table = np.zeros((1, len(self.names))), np.zeros((1, self.width))
        for log_density in self._densities:
            log_density(x, table)
        first_impossible(table, self.states)

    def is_one_table(self, encoded: Encoded) -> bool:
        return self._table is not None or len(encoded) <= self.chunk

    def _refusal(self, x: Floats, step: int, many: bool = True) -> Impossible:
        """Blames the first feature that is impossible on its own, or else all of them."""
        for columns, log_density in zip(self.columns, self._densities, strict=True):
            for column in columns:
                alone, table = np.full_like(x, np.nan), np.zeros((1, self.width))
                alone[0, column] = value = x[0, column]
                log_density(alone, table)
                if first_impossible(table, self.states) == 0:
                    feature = self.features[column]
                    shown = quote(feature.symbols[int(value)] if feature.symbols else value)
                    shown += f" for feature {quote(feature.name)}"
                    return Impossible(step, feature.name, feature.domain.description, shown, many)
        shown = f"these values of {listing(self.names)} together"
        return Impossible(step, "", "values that one state allows together", shown, many)


@per_model
def scorer_of(model: Model) -> Scorer:
    scorer = Scorer(model.emissions, len(model.states), model.features)
    if model.units:
        for feature in scorer.features:
            feature.unit = model.units.get(feature.name, "")
    return scorer
