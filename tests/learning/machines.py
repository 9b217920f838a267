"""Generated recordings of machines, with their true states."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-14T09:00:00Z")
IDLE_STEPS, CYCLE_STEPS, PAUSE_STEPS = 120, 80, 5


def washes(count, seed=0):
    """A plug's power each minute. A wash heats, pauses, tumbles, and ends with a spin."""
    random = np.random.default_rng(seed)
    phases = [(2000, 20), (1, PAUSE_STEPS), (120, 43), (500, 12)]
    wash = np.repeat(*zip(*phases, strict=True))
    idle = np.ones(IDLE_STEPS)
    levels = np.concatenate([idle, *[wash, idle] * count])
    power = (levels * random.uniform(0.9, 1.1, len(levels))).round(1)
    times = pd.date_range(START, periods=len(power), freq="1min")
    return pd.DataFrame({"time": times, "power": power})


def shaking(steps=1200, seed=0):
    """Both states give the same readings, one in a slow wave and the other in a fast one."""
    random = np.random.default_rng(seed)
    path = np.arange(steps) // 60 % 2
    phase = np.cumsum(np.where(path, 2.5, 0.3))
    return path, np.sin(phase) + random.normal(0, 0.05, steps)
