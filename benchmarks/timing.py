"""Time two things turn about, and print their ratio as a row of a Markdown table."""

import os
import statistics
import time
from contextlib import contextmanager

ROUNDS = 5


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def duration(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if value >= size or unit == "ns":
            return f"{value / size:.3g} {unit}"
    return None


def heading(title, ours="streamhmm", theirs="Peer"):
    print(
        f"\n### {title}\n\n| Case | {ours} | {theirs} | Ratio (range) | Target |\n"
        f"|---|--:|--:|--:|--:|"
    )


def report(case, pairs, at_least=None, at_most=None, show=duration, peer=""):
    """`pairs` are (ours, theirs) costs. A target `at_most` is on ours ÷ theirs."""
    ratios = [ours / theirs if at_most else theirs / ours for ours, theirs in pairs]
    ratio = statistics.median(ratios)
    ours, theirs = (show(statistics.median(side)) for side in zip(*pairs, strict=True))
    theirs += f", {peer}" if peer else ""
    target = f"≤ {at_most}" if at_most else f"≥ {at_least}" if at_least else ""
    missed = ratio > at_most if at_most else ratio < (at_least or 0)
    digits = 0 if ratio >= 100 else 1 if ratio >= 2 else 2
    spread = f"{ratio:.{digits}f} ({min(ratios):.{digits}f} to {max(ratios):.{digits}f})"
    print(
        f"| {case} | {ours} | {theirs} | {spread} | {target}{' **missed**' * missed} |", flush=True
    )


def race(case, ours, theirs, steps, **target):
    """Both run once untimed. Costs are shown for one of `steps`."""
    ours(), theirs()
    report(
        case, [(seconds(ours) / steps, seconds(theirs) / steps) for _ in range(ROUNDS)], **target
    )
