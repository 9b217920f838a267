"""How long the stays in each state lasted."""

import numpy as np

from streamhmm.kernels.packing import Flags, Integers
from streamhmm.learning import metrics
from streamhmm.model.stays import Stays, lengths_of

_SAMPLE = 25  # lengths that are kept for each state


def measure_stays(
    path: Integers, begins: Flags, states: list[str], step: float, earlier: Stays
) -> dict[str, list[float]] | None:
    """A stay at either end of a sequence is of unknown length, and is left out."""
    starts, ends = metrics.stays(path, begins)
    whole = ~begins[starts] & ~np.append(begins, True)[ends]
    found = {}
    for position, state in enumerate(states):
        steps = (ends - starts)[whole & (path[starts] == position)]
        lengths = np.sort(np.append(steps * step, lengths_of(earlier.get(state, []))))
        if len(lengths):
            kept = np.linspace(0, len(lengths) - 1, min(len(lengths), _SAMPLE)).round()
            found[state] = lengths[kept.astype(np.int64)].round(6).clip(max=1e9).tolist()
    return found or None
