"""Log-likelihoods of observations, added to a table with a row a step and a lane a state.

`x` is [step, feature], with NaN for missing, and `columns` picks an emission's features from it.
Parameters have the states last, padded so that spare lanes come out as -inf. A row's result depends
on that row alone, so a step scores the same however the stream is cut. A value outside a family's
range gives -inf in every state.
"""

from functools import partial
from math import floor, inf, isnan, lgamma

from streamhmm.kernels.compiling import Kernel, inline, kernel, specialised
from streamhmm.kernels.elementary import exp, log
from streamhmm.kernels.packing import MAX_LANES, Floats, Integers, ahead, pointer
from streamhmm.kernels.vectors import (
    Tiles,
    Vector,
    fill,
    larger,
    positions,
    tiles,
    where,
)

# Planes of `parameters`, which is [feature, plane, state].
OFFSET, CENTRE, SCALE, POWER, CEILING = range(5)
_BLOCK = 32
LEAST_SCORE = 1e-6  # so that a classifier's 0 does not rule a state out


@specialised
def lookup(lanes: int) -> Kernel:
    """Adds parameters[x], where x is a symbol's position."""

    def lookup(columns: Integers, parameters: Floats, x: Floats, table: Floats) -> None:
        count, out, rows = table.shape[1] // lanes, tiles(table, lanes), tiles(parameters, lanes)
        for t in range(len(x)):
            value = x[t, columns[0]]
            if not isnan(value):
                for k in range(count):
                    out[t * count + k] += rows[int(value) * count + k]

    return lookup


@specialised
def gaussian_or_t(lanes: int, heavy: bool) -> Kernel:
    """Adds OFFSET - cost, with z = (x - CENTRE) SCALE.

    The cost is z², or, if heavy, POWER ln(1 + z²) up to CEILING.
    """

    def gaussian_or_t(columns: Integers, parameters: Floats, x: Floats, table: Floats) -> None:
        out, planes = tiles(table, lanes), tiles(parameters, lanes)
        count = table.shape[1] // lanes if lanes == MAX_LANES else 1
        # A block of steps stays in the cache while each feature's parameters stay in registers.
        for begin in range(0, len(x), _BLOCK):
            for d in range(len(columns)):
                values = ahead(pointer(x), columns[d])
                for k in range(count):
                    at = d * parameters.shape[1] * count + k
                    offset, centre = planes[at + OFFSET * count], planes[at + CENTRE * count]
                    scale = planes[at + SCALE * count]
                    for t in range(begin, min(begin + _BLOCK, len(x))):
                        value = values[t * x.shape[1]]
                        if not isnan(value):
                            z = (value - centre) * scale
                            cost = z * z
                            if heavy:
                                cost = planes[at + POWER * count] * log(1.0 + cost)
                                ceiling = planes[at + CEILING * count]
                                cost = where(cost < ceiling, cost, ceiling)
                                cost += 0.0 * value  # NaN for an infinite value, so it is refused
                            out[t * count + k] += offset - cost

    return gaussian_or_t


@specialised
def counts(lanes: int) -> Kernel:
    """Adds OFFSET + x CENTRE - ln x!, where OFFSET is minus the rate and CENTRE its logarithm."""

    def counts(columns: Integers, parameters: Floats, x: Floats, table: Floats) -> None:
        count, out, planes = table.shape[1] // lanes, tiles(table, lanes), tiles(parameters, lanes)
        for t in range(len(x)):
            for d in range(len(columns)):
                value = x[t, columns[d]]
                if not isnan(value):
                    whole = 0 <= value < 2.0**53 and value == floor(value)
                    ways = lgamma(value + 1) if whole else inf
                    for k in range(count):
                        score = planes[(2 * d + OFFSET) * count + k] - ways
                        if whole and value > 0:
                            score += value * planes[(2 * d + CENTRE) * count + k]
                        out[t * count + k] += score

    return counts


@specialised
def ratios(lanes: int) -> Kernel:
    """Adds ln x + offsets, with a column a state. A row that lacks any of them adds nothing."""

    def ratios(columns: Integers, offsets: Floats, x: Floats, table: Floats) -> None:
        count, out, offset = table.shape[1] // lanes, tiles(table, lanes), tiles(offsets, lanes)
        for t in range(len(x)):
            missing = refused = False
            for d in range(len(columns)):
                value = pointer(x)[t * x.shape[1] + pointer(columns)[d]]
                missing |= isnan(value)
                refused |= (value < 0) | (value > 1 + LEAST_SCORE)
            for k in range(count if refused or not missing else 0):
                score = fill(out, 1.0)
                for d in range(k * lanes, min((k + 1) * lanes, len(columns))):
                    value = pointer(x)[t * x.shape[1] + pointer(columns)[d]]
                    score = where(positions(out) == d - k * lanes, value, score)
                score = log(larger(score, LEAST_SCORE)) + offset[k]
                out[t * count + k] += fill(out, -inf) if refused else score

    return ratios


@inline
def _exponentiate(part: Tiles, components: int, size: int, at: int) -> tuple[Vector, Vector]:
    """Replaces each component by exp(it - the largest). Returns the largest and the sum."""
    top, mass = fill(part, -inf), fill(part, 0.0)
    for c in range(components):
        top = larger(part[c * size + at], top)
    for c in range(components):
        part[c * size + at] = exp(part[c * size + at] - top)
        mass += part[c * size + at]
    return top, larger(mass, 1.0)


@specialised
def mixed(lanes: int) -> Kernel:
    """Adds ln Σ exp(parts[c]), where `parts` is [component, step, state] and is used up."""

    def mixed(parts: Floats, table: Floats) -> None:
        size, out = table.size // lanes, tiles(table, lanes)
        for at in range(size):
            top, mass = _exponentiate(tiles(parts, lanes), len(parts), size, at)
            out[at] += top + log(mass)

    return mixed


@specialised
def apportion(lanes: int) -> Kernel:
    """Replaces `parts` by each component's share of `weights`."""

    def apportion(parts: Floats, weights: Floats) -> None:
        size, part = weights.size // lanes, tiles(parts, lanes)
        for at in range(size):
            share = tiles(weights, lanes)[at] / _exponentiate(part, len(parts), size, at)[1]
            for c in range(len(parts)):
                part[c * size + at] *= share

    return apportion


@partial(kernel, nogil=False)  # too brief to be worth handing the GIL over
def first_impossible(table: Floats, states: int) -> int:
    """The first row that fits no state, or -1."""
    for t in range(len(table)):
        if table[t, 0] > -inf:
            continue
        j = 1
        while j < states and not table[t, j] > -inf:
            j += 1
        if j == states:
            return t
    return -1
