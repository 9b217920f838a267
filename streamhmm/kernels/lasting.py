"""The forward pass for two levels that last, where a row may follow any earlier one."""

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Floats, Integers

BLOCK = 32  # links. So few keep a product within a float's range


@kernel
def multiply_gains(
    highs: Floats,
    shares: Floats,
    links: Integers,
    stay: float,
    beliefs: Floats,
    gains: Floats,
) -> None:
    """`gains` [block, series] grow by how much likelier rows are than with levels drawn anew.

    `highs` [row, series] are the chances that each row by itself is high, and `shares` that any is.
    Each of the `links` is a row and the one that it follows, which comes in an earlier link, or -1.
    A row keeps that one's level with the chance `stay`, and else draws anew.
    `beliefs` is room like `highs`.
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
                gains[link // BLOCK, n] *= high + low
