"""A model: its state graph, and each state's emissions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from streamhmm.kernels.packing import Floats
from streamhmm.model.families.scores import Scores
from streamhmm.model.model import Model
from streamhmm.plots import style
from streamhmm.plots.emissions import draw_feature, draw_shares

_WIDTH, _COLUMNS, _MOST_PANELS = 13.0, 4, 24
_MOST_LABELLED = 5  # with more states, the numbers go in a table beside the graph


def plot_model(model: Model) -> Figure:
    states, transitions = model.states, np.array(model.transitions)
    every = [
        (e, n)
        for e in model.emissions
        for n in range(1 if isinstance(e, Scores) else len(e.features))
    ]
    panels, few = every[:_MOST_PANELS], len(states) <= _MOST_LABELLED
    columns = min(len(panels), _COLUMNS)
    rows, width = -(-len(panels) // columns), 8.0 if few and columns < 3 else _WIDTH
    heights = [
        7.0 if not few else 2.6 if len(states) <= 2 else 5.0,
        rows * min(7, 1.1 + len(states) * (0.35 if few else 0.17)),
    ]
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=heights)[:, 0]
    top.suptitle("Transitions: the chance of each move, at each step")
    if few:
        _draw_graph(top.subplots(), states, transitions)
    else:
        if len(states) <= style.MOST_NAMED:
            graph, table = top.subplots(1, 2, width_ratios=[2, 3])
            _draw_graph(graph, states, transitions)
        else:
            table = top.subplots()
        draw_shares(table, transitions, 6.8)
        style.name_rows(table, states)
        style.name_columns(table, states, 6.8)
        table.set(xlabel="to", ylabel="from")
    shown = (
        f" (the first {len(panels)} of {len(every)} features)" if len(every) > len(panels) else ""
    )
    bottom.suptitle(f"Emissions: what each state shows{shown}")
    grid: Any = bottom.subplots(rows, columns, squeeze=False, sharey=True)
    for axes, (emission, feature) in zip(grid.flat, panels, strict=False):
        draw_feature(axes, emission, feature, states, (width - 1) / columns)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    return figure


def _draw_graph(axes: Axes, states: list[str], transitions: Floats) -> None:
    count, few = len(states), len(states) <= _MOST_LABELLED
    angles = (np.pi if count <= 2 else np.pi / 2) - 2 * np.pi * np.arange(count) / count
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    radius = min(0.15, 2.0 / count)
    nodes = [
        Circle(tuple(at), radius, color=c, zorder=3)
        for at, c in zip(places, style.colours(count), strict=True)
    ]
    for state, (node, (x, y), angle) in enumerate(zip(nodes, places, angles, strict=True)):
        axes.add_patch(node)
        side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        if few:
            text = f"{style.label(states[state])}\nstays {_chance(transitions[state, state])}"
            axes.text(
                1.22 * x,
                1.22 * y,
                text,
                ha=side,
                va="bottom" if y > 0.99 else "top" if y < -0.99 else "center",
            )
        else:
            turn = np.degrees(angle) + 180 * (x < 0)
            axes.text(
                1.12 * x + radius * x / 2,
                1.12 * y + radius * y / 2,
                style.label(states[state], 14),
                rotation=turn,
                rotation_mode="anchor",
                ha="left" if x >= 0 else "right",
                va="center",
                fontsize=8,
            )
    exits = transitions * (1 - np.eye(count))
    for source, target in np.argwhere(exits > 0):
        share = exits[source, target] / exits[source].sum()
        if (
            not few
            and (exits[source] > exits[source, target]).sum()
            + (exits[source, :target] == exits[source, target]).sum()
            >= 2
        ):
            continue
        start, end = places[source], places[target]
        bend = 0.22 if count <= 3 else 0.13
        line = {
            "linewidth": 0.6 + 1.6 * share,
            "color": "#555555",
            "connectionstyle": f"arc3,rad={-bend}",
        }
        axes.add_patch(
            FancyArrowPatch(
                tuple(start),
                tuple(end),
                patchA=nodes[source],
                patchB=nodes[target],
                arrowstyle="-|>",
                mutation_scale=14,
                **line,
            )
        )
        if few:
            control, t = (
                (start + end) / 2 + bend * np.array([-1, 1]) * (end - start)[::-1],
                0.5 if count <= 3 else 0.3,
            )
            x, y = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
            axes.text(
                x,
                y,
                _chance(exits[source, target]),
                ha="center",
                va="center",
                fontsize=9,
                bbox={"color": "white", "pad": 1},
            )
    reach = 0.45 if count <= 2 else 1.5
    axes.set(
        aspect="equal",
        xlim=(-2.2, 2.2) if few else (-reach, reach),
        ylim=(min(-0.45, places[:, 1].min() - 0.45) if few else -reach, reach),
    )
    axes.set_axis_off()
    if not few:
        axes.set_title("each state's two likeliest exits", fontsize=10)


def _chance(value: float) -> str:
    if 0.9 < value < 1:
        return f"{value:.{min(8, 1 - int(np.floor(np.log10(1 - value))))}f}"
    return f"{value:.2g}" if value >= 1e-4 or value == 0 else f"{value:.0e}"
