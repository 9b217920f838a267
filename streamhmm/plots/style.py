"""What the pictures share. A state is always named, so that no picture relies on colour alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from streamhmm.kernels.packing import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_DISTINCT = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"]
INK, FAINT = "#222222", "#bbbbbb"
MOST_NAMED = 40


def colours(states: int) -> Floats:
    """[state, RGBA]"""
    if states <= len(_DISTINCT):
        return to_rgba_array(_DISTINCT[:states])
    return colormaps["viridis"](np.linspace(0, 1, states))


def label(value: Any, most: int = 24) -> str:
    """A user's text, shortened in the middle, and never read as a formula."""
    text = "".join(c if c.isprintable() else "?" for c in str(value))
    text = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return text.replace("$", r"\$")


def name_rows(axes: Axes, names: Sequence[Any], downwards: bool = True) -> None:
    """A row for each name. Of very many, only some are named."""
    rows = range(0, len(names), 1 + (len(names) - 1) // MOST_NAMED)
    axes.set_yticks(
        rows, [label(names[row]) for row in rows], fontsize=10 if len(names) <= 12 else 8
    )
    axes.set_ylim(-0.5, len(names) - 0.5)
    axes.yaxis.set_inverted(downwards)


def name_columns(axes: Axes, names: Sequence[Any], inches: float) -> None:
    columns = range(0, len(names), 1 + int(len(names) * 0.14 / inches))
    texts = [label(names[column], 16) for column in columns]
    upright = max(map(len, texts)) * len(texts) * 0.1 < inches
    axes.set_xticks(columns, texts, rotation=0 if upright else 90, fontsize=10 if upright else 8)


def unframe(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
