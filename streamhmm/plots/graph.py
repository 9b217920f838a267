"""A model: its state graph, and each state's emissions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from streamhmm.kernels.packing import Floats
from streamhmm.model.model import Model
from streamhmm.plots import style
from streamhmm.plots.emissions import draw_feature, draw_shares, panel_features

_WIDTH = 13.0
_COLUMNS = 4
_MOST_PANELS = 24
_MOST_LABELLED = 5  # with more states, the numbers go in a table beside the graph


def plot_model(model: Model) -> Figure:
    states, transitions = model.states, np.array(model.transitions)
    emission_of = {name: e for e in model.emissions for name in panel_features(e)}
    every = [name for name in model.features if name in emission_of]
    panels = every[:_MOST_PANELS]
    few = len(states) <= _MOST_LABELLED
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    width = 8.0 if few and columns < 3 else _WIDTH
    graph_height = 2.6 if len(states) <= 2 else 5.0
    panel_height = min(7, 1.1 + len(states) * (0.35 if few else 0.17))
    heights = [graph_height if few else 7.0, rows * panel_height]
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
    for axes, name in zip(grid.flat, panels, strict=False):
        draw_feature(axes, emission_of[name], name, states, (width - 1) / columns)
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
    for state, node in enumerate(nodes):
        axes.add_patch(node)
        if few:
            _name_upright(axes, states[state], places[state], transitions[state, state])
        else:
            _name_radially(axes, states[state], places[state] * (1.12 + radius / 2), angles[state])
    exits = transitions * (1 - np.eye(count))
    bend = 0.22 if count <= 3 else 0.13
    for source, target in np.argwhere(exits > 0):
        if not few and target not in np.argsort(-exits[source], kind="stable")[:2]:
            continue
        start, end = places[source], places[target]
        arrow = FancyArrowPatch(
            tuple(start),
            tuple(end),
            patchA=nodes[source],
            patchB=nodes[target],
            arrowstyle="-|>",
            mutation_scale=14,
            linewidth=0.6 + 1.6 * exits[source, target] / exits[source].sum(),
            color="#555555",
            connectionstyle=f"arc3,rad={-bend}",
        )
        axes.add_patch(arrow)
        if few:
            x, y = _point_on_arc(start, end, bend, 0.5 if count <= 3 else 0.3)
            text = _chance(exits[source, target])
            box = {"color": "white", "pad": 1}
            axes.text(x, y, text, ha="center", va="center", fontsize=9, bbox=box)
    reach = 0.45 if count <= 2 else 1.5
    axes.set(
        aspect="equal",
        xlim=(-2.2, 2.2) if few else (-reach, reach),
        ylim=(min(-0.45, places[:, 1].min() - 0.45) if few else -reach, reach),
    )
    axes.set_axis_off()
    if not few:
        axes.set_title("each state's two likeliest exits", fontsize=10)


def _name_upright(axes: Axes, name: str, place: Floats, stays: float) -> None:
    x, y = place
    side = "left" if x > 0 else "right"
    edge = "bottom" if y > 0 else "top"
    axes.text(
        1.22 * x,
        1.22 * y,
        f"{style.label(name)}\nstays {_chance(stays)}",
        ha=side if abs(x) >= 0.1 else "center",
        va=edge if abs(y) > 0.99 else "center",
    )


def _name_radially(axes: Axes, name: str, place: Floats, angle: float) -> None:
    x, y = place
    turn, side = (0, "left") if x >= 0 else (180, "right")
    rotation = np.degrees(angle) + turn
    text = axes.text(x, y, style.label(name, 14), ha=side, va="center", fontsize=8)
    text.set(rotation=rotation, rotation_mode="anchor")


def _point_on_arc(start: Floats, end: Floats, bend: float, t: float) -> Floats:
    """The point a fraction `t` along the Bézier curve that matplotlib calls arc3."""
    control = (start + end) / 2 + bend * np.array([-1, 1]) * (end - start)[::-1]
    return np.asarray((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end)


def _chance(value: float) -> str:
    if 0.9 < value < 1:
        return f"{value:.{min(8, 1 - int(np.floor(np.log10(1 - value))))}f}"
    return f"{value:.2g}" if value >= 1e-4 or value == 0 else f"{value:.0e}"
