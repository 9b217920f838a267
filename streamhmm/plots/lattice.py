"""The trellis of a short sequence: every backpointer, the paths that survive, and the best one."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from streamhmm.errors import InputError
from streamhmm.inference.offline import path_through, prepare
from streamhmm.inference.trellis import Trellis, engine_of
from streamhmm.kernels.memory import FLUSH
from streamhmm.kernels.packing import Flags, Floats
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.plots import style

MAX_STEPS = 60
_Edge = tuple[tuple[int, int], tuple[int, int]]  # from and to, each as step and state


def plot_trellis(model: Model, observations: Any) -> Figure:
    encoded, begins = prepare(model, observations, None)
    values = np.asarray(encoded, np.float64).reshape(len(begins), len(model.features))
    return draw(model, values, begins)


def draw(model: Model, values: Floats, begins: Flags) -> Figure:
    steps, states = len(values), len(model.states)
    if not 1 <= steps <= MAX_STEPS or states > style.MOST_NAMED:
        raise InputError(
            f"a trellis shows 1 to {MAX_STEPS} steps of up to {style.MOST_NAMED} states,"
            f" not {steps:,} of {states}; give a shorter sequence"
        )
    path = path_through(engine_of(model), values, begins)[0].tolist()
    edges, alive, final_at = _trace(model, values, begins)
    best = [edge for edge in edges if all(path[step] == state for step, state in edge)]
    surviving = []
    for edge in reversed(edges):
        if edge[1] in alive:
            surviving.append(edge)
            alive.add(edge[0])
    size = max(7.0, min(18.0, 2.5 + 0.45 * steps)), 2.2 + max(1.5, min(8, 0.5 * states))
    figure = Figure(figsize=size, layout="constrained")
    axes, keys = figure.subplots(), []
    layers = [
        ("dropped", edges, style.FAINT, 0.8),
        ("may still win", surviving, "#0072b2", 1.8),
        ("best path", best, style.INK, 3.2),
    ]
    for name, lines, colour, width in layers:
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width))
        keys.append(Line2D([], [], color=colour, linewidth=width, label=name))
    across, down = np.indices((steps, states))
    axes.scatter(across, down, s=14, color="#888888", zorder=3)
    done = len(final_at)
    for name, span, face in (
        ("final", slice(done), style.INK),
        ("not final yet", slice(done, None), "white"),
    ):
        keys += axes.plot(
            range(steps)[span],
            path[span],
            "o",
            color=style.INK,
            markerfacecolor=face,
            markersize=9,
            zorder=4,
            label=name,
        )
    style.name_rows(axes, model.states)
    feature = engine_of(model).scorer.features[0]
    seen = [_shown(feature, value) for value in values[:, 0]]
    style.name_columns(axes, [f"{step}: {value}" for step, value in enumerate(seen)], size[0] - 1.5)
    axes.set(xlim=(-0.5, steps - 0.5), xlabel=f"step: {style.label(feature.name)}")
    above = axes.secondary_xaxis("top")
    marks = [str(final_at[step]) if step < done else "–" for step in range(steps)]
    above.set_xticks(range(steps), marks, fontsize=9)
    above.set_xlabel("the step at which it became final")
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _shown(feature: Feature, value: float) -> Any:
    if np.isnan(value):
        return ""
    return feature.symbols[int(value)] if feature.symbols else f"{value:.3g}"


def _trace(
    model: Model, values: Floats, begins: Flags
) -> tuple[list[_Edge], set[tuple[int, int]], list[int]]:
    """The backpointers, the last step's candidates, and when each final step became so."""
    engine = engine_of(model)
    trellis, evidence = Trellis(engine, None), engine.evidence()
    edges: list[_Edge] = []
    pointers: list[int] = []
    final_at: list[int] = []
    for step, observation in enumerate(values.tolist()):
        if begins[step] and step:
            final_at += [step - 1] * len(trellis.force(step, FLUSH))
            trellis.restart()
            evidence = engine.evidence()
        row = evidence.encoded_row(observation)
        reached = np.frombuffer(trellis.contents()[1]) + row[: engine.states] > -np.inf
        if not begins[step]:
            edges += [((step - 1, pointers[j]), (step, int(j))) for j in np.flatnonzero(reached)]
        final_at += [step] * len(trellis.step(row))
        pointers = trellis.newest_pointers()
    return edges, {(len(values) - 1, state) for state in pointers}, final_at
