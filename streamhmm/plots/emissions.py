"""What each state emits of one feature, with a row a state."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from streamhmm.kernels.packing import Floats, width_for
from streamhmm.model.families.emission import Emission
from streamhmm.plots import style


def draw_shares(axes: Axes, shares: Floats, inches: float) -> None:
    """Probabilities as a shaded table, with the numbers where they fit."""
    axes.imshow(
        np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.15, aspect="auto", interpolation="nearest"
    )
    cell = inches / shares.shape[1]
    if cell <= 0.2 or len(shares) > style.MOST_NAMED:
        return
    size = 9 if cell > 0.4 else 6.5
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        text = f"{share:.2f}" if cell > 0.4 else f"{min(share, 0.99):.2f}".removeprefix("0")
        ink = "white" if share > 0.5 else style.INK
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)


def panel_features(emission: Emission) -> list[str]:
    """The features that get a panel. A classifier's scores share one."""
    return emission.features if emission.class_priors() is None else emission.features[:1]


def draw_feature(
    axes: Axes, emission: Emission, name: str, states: list[str], inches: float
) -> None:
    axes.set_title(style.label(name, 30), fontsize=10)
    if (probabilities := emission.symbol_probabilities()) is not None:
        draw_shares(axes, probabilities, inches)
        style.name_columns(axes, emission.encoders()[0].symbols or (), inches)
    elif (priors := emission.class_priors()) is not None:
        axes.set_title("prior of each class score", fontsize=10)
        axes.barh(range(len(states)), priors, color=style.colours(len(states)))
    else:
        _draw_densities(axes, emission, emission.features.index(name), len(states))
    style.name_rows(axes, states)
    style.unframe(axes)


def _draw_densities(axes: Axes, emission: Emission, feature: int, states: int) -> None:
    """Each scaled to the height of its row. Samples find where each has its mass."""
    draws = max(50, min(2000, 100_000 // states))
    path = np.repeat(np.arange(states), draws)
    drawn = emission.sample(path, np.random.default_rng(0))[:, feature]
    lows, highs = np.quantile(drawn.reshape(states, draws), [0.01, 0.99], axis=1)
    log_density = emission.log_density(np.arange(len(emission.features)))
    domain = emission.domain()
    step: Literal["mid"] | None = "mid" if domain.whole else None
    for state, colour in enumerate(style.colours(states)):
        margin = (highs[state] - lows[state]) / 4
        points = np.linspace(lows[state] - margin, highs[state] + margin, 200)
        if domain.whole:
            points = np.unique(points.clip(domain.low).round())
        x = np.full((len(points), len(emission.features)), np.nan)
        x[:, feature] = points
        table = np.zeros((len(points), width_for(states)))
        log_density(x, table)
        top = state + 0.4 - 0.8 * np.exp(table[:, state] - table[:, state].max())
        axes.fill_between(points, state + 0.4, top, color=colour, step=step, linewidth=1.2)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", useOffset=False)
