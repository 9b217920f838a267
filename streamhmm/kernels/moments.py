"""Weighted sums for learning. `weights` is [step, state], padded; missing values add nothing."""

from math import isnan

from streamhmm.kernels.compiling import Kernel, specialised
from streamhmm.kernels.packing import Floats, pointer
from streamhmm.kernels.vectors import multiply_add, tiles

_BLOCK = 128


@specialised
def tally(lanes: int) -> Kernel:
    """sums[symbol] += weights, where `x` is one column of symbols' positions."""

    def tally(x: Floats, weights: Floats, sums: Floats) -> None:
        count, weight, out = weights.shape[1] // lanes, tiles(weights, lanes), tiles(sums, lanes)
        for t in range(len(x)):
            value = pointer(x)[t]
            if not isnan(value):
                for k in range(count):
                    out[int(value) * count + k] += weight[t * count + k]

    return tally


@specialised
def powers(lanes: int, heavy: bool) -> Kernel:
    """sums[d, p] += weights (x[d] - centres[d])^p for p = 0, 1, 2. `centres` is [feature, state].

    If heavy, each weight is first divided by 1 + damping[d] (x[d] - centres[d])².
    """

    def powers(x: Floats, weights: Floats, centres: Floats, damping: Floats, sums: Floats) -> None:
        count, weight, out = weights.shape[1] // lanes, tiles(weights, lanes), tiles(sums, lanes)
        features, centre = x.shape[1], tiles(centres, lanes)
        values, damp = pointer(x), tiles(damping, lanes)
        # A block of steps stays in the cache while each sum goes through it in registers.
        for begin in range(0, len(x), _BLOCK):
            for d in range(features):
                for k in range(count):
                    at, middle = 3 * d * count + k, centre[d * count + k]
                    mass, first, second = out[at], out[at + count], out[at + 2 * count]
                    for t in range(begin, min(begin + _BLOCK, len(x))):
                        if not isnan(values[t * features + d]):
                            share = weight[t * count + k]
                            deviation = values[t * features + d] - middle
                            if heavy:
                                share /= 1.0 + damp[d * count + k] * deviation * deviation
                            moment = share * deviation
                            mass = mass + share
                            first = first + moment
                            second = second + moment * deviation
                    out[at], out[at + count], out[at + 2 * count] = mass, first, second

    return powers


@specialised
def products(lanes: int) -> Kernel:
    """sums[d, e] += weights (x[d] - centres[d]) (x[e] - centres[e]) for e ≤ d, on complete rows."""

    def products(x: Floats, weights: Floats, centres: Floats, sums: Floats) -> None:
        count, weight, out = weights.shape[1] // lanes, tiles(weights, lanes), tiles(sums, lanes)
        features, centre, values = x.shape[1], tiles(centres, lanes), pointer(x)
        for t in range(len(x)):
            for k in range(count):
                for d in range(features):
                    first = weight[t * count + k] * (
                        values[t * features + d] - centre[d * count + k]
                    )
                    for e in range(d + 1):
                        at = (d * features + e) * count + k
                        deviation = values[t * features + e] - centre[e * count + k]
                        out[at] = multiply_add(first, deviation, out[at])

    return products
