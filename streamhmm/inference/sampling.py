"""Simulated states and observations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamhmm.errors import InputError
from streamhmm.kernels.packing import Integers
from streamhmm.kernels.sampling import walk
from streamhmm.model.model import Model
from streamhmm.model.scoring import scorer_of


def sample(model: Model, steps: int, seed: int | None = None) -> tuple[Integers, NDArray[Any]]:
    """A path, as positions in `model.states`, and what it emitted.

    Observations are [step, feature], or flat for a model with one feature. Where symbols and
    numbers mix, the array holds objects.
    """
    if steps < 0:
        raise InputError(f"cannot sample {steps} steps")
    random = np.random.default_rng(seed)
    path = walk_of(model, steps, random)
    parts = [emission.sample(path, random) for emission in model.emissions]
    numeric = all(part.dtype.kind in "if" for part in parts)
    values = np.concatenate(parts, axis=1, dtype=None if numeric or len(parts) == 1 else object)
    if model.feature_order:
        columns = np.concatenate(scorer_of(model).columns)
        values = values.take(np.argsort(columns), axis=1)
    return path, values[:, 0] if values.shape[1] == 1 else values


def walk_of(model: Model, steps: int, random: np.random.Generator) -> Integers:
    cumulative = np.cumsum([*model.transitions, model.start], axis=1)
    path = np.empty(steps, np.int64)
    walk(cumulative / cumulative[:, -1:], random.random(steps), path)
    return path
