"""Several sequences laid end to end, and sharing them among the processor's cores."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Flags

_A = TypeVar("_A")
_R = TypeVar("_R")
_POOL = "streamhmm"  # the threads' name, by which nested calls know to run serially
_WORTH_A_THREAD = 1 << 17  # steps × states


def beginnings(steps: int, lengths: Sequence[int] | None) -> Flags:
    """True at each sequence's first step."""
    begins = np.zeros(steps, np.bool_)
    if steps:
        begins[0] = True
    if lengths is not None:
        sizes = np.asarray(lengths)
        if sizes.ndim != 1 or (sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 0)):
            raise InputError("lengths must be a list of whole numbers from 0 up")
        if sizes.sum() != steps:
            raise InputError(f"lengths sum to {sizes.sum():g}, but there are {steps} observations")
        begins[(np.cumsum(sizes) - sizes)[sizes > 0].astype(np.int64)] = True
    return begins


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shares(begins: Flags, states: int) -> list[slice]:
    """Runs of whole sequences, of about equal length, one for each core that is worth using."""
    parts = min(cores(), len(begins) * states // _WORTH_A_THREAD) if len(begins) > 256 else 1
    if parts < 2:
        return [slice(0, len(begins))]
    starts = np.append(np.flatnonzero(begins), len(begins))
    nearest = {starts[np.abs(starts - len(begins) * n / parts).argmin()] for n in range(parts + 1)}
    return [slice(int(begin), int(end)) for begin, end in pairwise(sorted(nearest))]


def in_parallel(work: Callable[[_A], _R], items: Iterable[_A]) -> list[_R]:
    """`work` on each item, in order. Kernels release the GIL, so threads are enough."""
    items = list(items)
    if len(items) < 2 or cores() < 2 or threading.current_thread().name.startswith(_POOL):
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(min(cores(), len(items)), _POOL)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
