"""The forward pass for two levels that last, where a row may follow any earlier one."""

import math

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Floats, Integers

_ROWS_A_LOGARITHM = 32  # so that their product stays within a float's range


@kernel
def add_log_gains(
    highs: Floats,
    shares: Floats,
    follows: Integers,
    stay: float,
    beliefs: Floats,
    products: Floats,
    totals: Floats,
) -> None:
    """To `totals`, by series: how much likelier its rows are than if each drew its level anew.

    `highs` [row, series] are the chances that each row by itself is high, and `shares` that any is.
    A row keeps the level of the one that it `follows` with the chance `stay`, and else draws anew.
    One that follows none has -1. `beliefs` is room like `highs`, and `products` begins as ones.
    """
    for row in range(len(highs)):
        earlier = follows[row]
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
        if row % _ROWS_A_LOGARITHM == 0 or row == len(highs) - 1:
            for n in range(len(shares)):
                totals[n] += math.log(products[n])
                products[n] = 1.0
