"""A plug that reports to a `Bench`, and what comes of it."""

from tests.support.fleets import NOW
from tests.support.models import level_model

SHARP = {"transitions": [[0.5, 0.5]] * 2}
PLUG = level_model(period=1, gap=60, **SHARP)


def report(bench, seconds, power, error=None, every=1):
    """A reading half way between ticks. `error` is its clock's, if it has one."""
    for _ in range(seconds // every):
        bench.wait(0.5)
        stamp = {} if error is None else {"t": NOW + bench.clock + error}
        bench.send({"power": power} | stamp).wait(every - 0.5)
    return bench


def stays(bench):
    """(state, ticks) for each."""
    found = []
    for state in bench.states():
        if found and found[-1][0] == state:
            found[-1][1] += 1
        else:
            found.append([state, 1])
    return [tuple(stay) for stay in found]


def marked(bench):
    return [time for time, _, estimated in bench.ticks() if estimated]
