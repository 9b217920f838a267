"""What each state emits of one feature, with a row a state."""

import numpy as np
from matplotlib.axes import Axes

from streamhmm.kernels.packing import Floats, width_for
from streamhmm.model.families.categorical import Categorical
from streamhmm.model.families.emission import Emission
from streamhmm.model.families.scores import Scores
from streamhmm.plots import style


def draw_shares(axes: Axes, shares: Floats, inches: float) -> None:
    """Probabilities as a shaded table, with the numbers where they fit."""
    axes.imshow(
        np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.15, aspect="auto", interpolation="nearest"
    )
    cell = inches / shares.shape[1]
    for (row, column), share in np.ndenumerate(shares if cell > 0.2 and len(shares) <= 40 else []):
        if share >= 0.005:
            text = f"{share:.2f}" if cell > 0.4 else f"{min(share, 0.99):.2f}"[1:]
            ink = "white" if share > 0.5 else style.INK
            axes.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                color=ink,
                fontsize=9 if cell > 0.4 else 6.5,
            )


def draw_feature(
    axes: Axes, emission: Emission, feature: int, states: list[str], inches: float
) -> None:
    axes.set_title(style.label(emission.features[feature], 30), fontsize=10)
    if isinstance(emission, Categorical):
        draw_shares(axes, np.array(emission.probabilities), inches)
        style.name_columns(axes, emission.symbols, inches)
    elif isinstance(emission, Scores):
        axes.set_title("prior of each class score", fontsize=10)
        axes.barh(
            range(len(states)), emission.priors or 1 / len(states), color=style.colours(len(states))
        )
    else:
        _draw_densities(axes, emission, feature, len(states))
    style.name_rows(axes, states)
    style.unframe(axes)


def _draw_densities(axes: Axes, emission: Emission, feature: int, states: int) -> None:
    """Each scaled to the height of its row. Samples find where each has its mass."""
    draws = max(50, min(2000, 100_000 // states))
    drawn = emission.sample(np.repeat(np.arange(states), draws), np.random.default_rng(0))[
        :, feature
    ]
    lows, highs = np.quantile(drawn.reshape(states, draws), [0.01, 0.99], axis=1)
    add, counted = (
        emission.log_density(np.arange(len(emission.features))),
        emission.kind == "poisson",
    )
    for state, colour in enumerate(style.colours(states)):
        margin = (highs[state] - lows[state]) / 4
        points = np.linspace(lows[state] - margin, highs[state] + margin, 200)
        points = np.unique(points.clip(0).round()) if counted else points
        x, table = (
            np.full((len(points), len(emission.features)), np.nan),
            np.zeros((len(points), width_for(states))),
        )
        x[:, feature] = points
        add(x, table)
        top = state + 0.4 - 0.8 * np.exp(table[:, state] - table[:, state].max())
        axes.fill_between(
            points, state + 0.4, top, color=colour, step="mid" if counted else None, linewidth=1.2
        )
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", useOffset=False)
