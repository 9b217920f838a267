"""The forward pass for two levels that last, where a row may follow any earlier one."""

import math

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Floats, Integers

_ROWS_A_LOGARITHM = 32  # so that their product stays within a float's range


@kernel
def add_log_gains(
    highs: Floats,
    shares: Floats,
    links: Integers,
    stay: float,
    beliefs: Floats,
    products: Floats,
    totals: Floats,
) -> None:
    """To `totals`, by series: how much likelier its rows are than if each drew its level anew.

    `highs` [row, series] are the chances that each row by itself is high, and `shares` that any is.
    Each of the `links` is a row and the one that it follows, which comes in an earlier link, or -1.
    A row keeps that one's level with the chance `stay`, and else draws anew.
    `beliefs` is room like `highs`, and `products` begins as ones.
    """
    for link in range(len(links)):
        row, earlier = links[link, 0], links[link, 1]
        if earlier < 0:
            for n in range(len(shares)):
                beliefs[row, n] = highs[row, n]
        else:
            for n in range(len(shares)):
                expected = shares[n] + stay * (beliefs[earlier, n] - shares[n])
                high = highs[row, n] * expected / shares[n]
                low = (1 - highs[row, n]) * (1 - expected) / (1 - shares[n])
                beliefs[row, n] = high / (high + low)
                products[n] *= high + low
        if link % _ROWS_A_LOGARITHM == 0 or link == len(links) - 1:
            for n in range(len(shares)):
                totals[n] += math.log(products[n])
                products[n] = 1.0
