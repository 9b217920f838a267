"""A random walk on a Markov chain."""

from streamhmm.kernels.compiling import kernel
from streamhmm.kernels.packing import Floats, Integers


@kernel
def walk(cumulative: Floats, draws: Floats, states: Integers) -> None:
    """Row i of `cumulative` is the distribution after state i, and the last row is the start's."""
    state = len(cumulative) - 1
    for t in range(len(draws)):
        low, high = 0, cumulative.shape[1] - 1
        while low < high:
            middle = (low + high) // 2
            if draws[t] < cumulative[state, middle]:
                high = middle
            else:
                low = middle + 1
        states[t] = state = low
