"""Readings over their steps, with the decoded states as bands."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from streamhmm.errors import InputError
from streamhmm.inference.offline import path_through, posteriors_of, prepare
from streamhmm.inference.trellis import engine_of
from streamhmm.kernels.packing import Flags, Floats, Integers
from streamhmm.kernels.resample import NEVER
from streamhmm.learning.evaluation import match_labels
from streamhmm.model.model import Model
from streamhmm.model.observations import Feature
from streamhmm.model.scoring import scorer_of
from streamhmm.plots import style
from streamhmm.readings.times import LONGEST_ELAPSED, SECOND
from streamhmm.tables.labels import read_labels

_COLUMNS = 1500  # about one a pixel; each shows the range and the mix of the steps in it
_MOST_PANELS = 16
_MOST_BREAKS = 100
_NO_SUCH_STATE = (0.15, 0.15, 0.15, 1.0)
_NO_LABEL = (1.0, 1.0, 1.0, 0.0)


def plot_states(
    model: Model, observations: Any, labels: Any = None, lengths: Sequence[int] | None = None
) -> Figure:
    encoded, begins = prepare(model, observations, lengths)
    values = np.asarray(encoded, np.float64).reshape(len(begins), len(model.features))
    return draw(
        model, values, begins, None, None if labels is None else read_labels(labels, len(begins))
    )


def draw(
    model: Model,
    values: Floats,
    begins: Flags,
    times: Integers | None,
    labels: tuple[Integers, list[str]] | None,
    zone: tzinfo = UTC,
) -> Figure:
    if not len(values):
        raise InputError("there are no observations to draw")
    states, every = model.states, scorer_of(model).features
    path, palette = path_through(engine_of(model), values, begins)[0], style.colours(len(states))
    edges = np.unique(np.linspace(0, len(path), _COLUMNS + 1).astype(np.int64))
    features = every[:_MOST_PANELS]
    heights = [1.5 if len(features) <= 3 else 0.85] * len(features)
    heights += [0.3, 0.3] if labels else [0.3]
    heights.append(min(5.0, 0.3 + 0.16 * len(states)))
    figure = Figure(figsize=(12, sum(heights) + 0.15 * len(heights) + 1), layout="constrained")
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    bands = _mixed(palette, path, edges)
    breaks = _breaks(begins, times)
    for n, feature in enumerate(features):
        _paint(panels[n], bands * [1, 1, 1, 0.35], len(path))
        _draw_readings(panels[n], feature, values[:, n], edges)
        full_height = panels[n].get_xaxis_transform()
        panels[n].vlines(breaks - 0.5, 0, 1, style.INK, "dotted", transform=full_height)
    _draw_strip(panels[len(features)], "decoded", bands, len(path))
    keys = [
        Patch(color=c, label=f" {style.label(s)}") for s, c in zip(states, palette, strict=True)
    ]
    if labels:
        meant, by_name = match_labels(model, path, *labels)
        shown = np.vstack([palette, _NO_SUCH_STATE, _NO_LABEL])
        truth = np.append(np.where(meant < 0, len(states), meant), len(states) + 1)[labels[0]]
        title = "labels" if by_name else "labels, paired"
        _draw_strip(panels[-2], title, _mixed(shown, truth, edges), len(path))
        if (meant < 0).any():
            keys.append(Patch(color=_NO_SUCH_STATE, label="a label with no state"))
    inks = palette if len(states) <= 8 else np.tile([0, 0.15, 0.35, 1], (len(states), 1))
    lanes = np.repeat(inks[:, None], len(edges) - 1, axis=1)
    lanes[:, :, 3] = (
        np.add.reduceat(posteriors_of(model, values, begins), edges[:-1]).T / np.diff(edges)
    ).clip(0, 1)
    panels[-1].imshow(
        lanes,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, len(path) - 0.5, len(states) - 0.5, -0.5),
    )
    style.name_rows(panels[-1], states)
    panels[-1].set_title(
        "probability of each state, from white for 0 to full colour for 1", fontsize=9, loc="left"
    )
    _mark_steps(panels[-1], times, len(path), zone)
    if len(states) <= 8:
        figure.legend(
            handles=keys, loc="outside upper center", ncols=min(len(keys), 5), frameon=False
        )
    if len(every) > len(features):
        panels[0].set_title(
            f"the first {len(features)} of {len(every)} features", fontsize=9, loc="left"
        )
    return figure


def _breaks(begins: Flags, times: Integers | None) -> Integers:
    """The steps that begin a sequence or follow a jump in time, unless there are too many."""
    marked = begins[1:].copy()
    if times is not None and len(times) > 1:
        marked |= np.abs(np.diff(times)) > 100 * max(1, np.median(np.abs(np.diff(times))))
    breaks = np.flatnonzero(marked) + 1
    return breaks if len(breaks) <= _MOST_BREAKS else breaks[:0]


def _mixed(palette: Floats, path: Any, edges: Integers) -> Floats:
    return (np.add.reduceat(palette[path], edges[:-1]) / np.diff(edges)[:, None]).clip(0, 1)


def _paint(axes: Axes, bands: Floats, steps: int) -> None:
    axes.imshow(
        bands[None],
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, steps - 0.5, 0, 1),
        transform=axes.get_xaxis_transform(),
    )


def _draw_strip(axes: Axes, name: str, bands: Floats, steps: int) -> None:
    _paint(axes, bands, steps)
    axes.set_yticks([0.5], [name])
    axes.tick_params(length=0)


def _draw_readings(axes: Axes, feature: Feature, values: Floats, edges: Integers) -> None:
    low, high = np.fmin.reduceat(values, edges[:-1]), np.fmax.reduceat(values, edges[:-1])
    middles = np.repeat((edges[:-1] + edges[1:] - 1) / 2, 2)
    dotted = (
        len(values) < 150
        or np.isnan(low).mean() > 0.2
        or (feature.symbols is not None and len(feature.symbols) > 2)
    )
    axes.plot(
        middles,
        np.column_stack([low, high]).ravel(),
        color=style.INK,
        linewidth=0.7,
        marker="." if dotted else "",
        markersize=3,
    )
    axes.set_ylabel(style.label(feature.name, 22), rotation=0, ha="right", va="center")
    bottom, top = np.fmin.reduce(low), np.fmax.reduce(high)
    if np.isnan(bottom):
        axes.text(0.5, 0.5, "no values", ha="center", va="center", transform=axes.transAxes)
    elif feature.symbols is not None and len(feature.symbols) <= 6:
        style.name_rows(axes, feature.symbols, downwards=False)
    else:
        margin = 0.08 * (top - bottom) or 1
        axes.set_ylim(bottom - margin, top + margin)
        axes.ticklabel_format(axis="y", useOffset=False)


def _mark_steps(axes: Axes, times: Integers | None, steps: int, zone: tzinfo) -> None:
    """Steps are evenly spaced, so that a gap of days does not squeeze the rest out of sight."""
    axes.set_xlim(-0.5, steps - 0.5)
    if times is None or (times == NEVER).any():
        axes.set_xlabel("step")
        axes.locator_params(axis="x", integer=True)
        axes.ticklabel_format(axis="x", style="plain")
        return
    marks = np.unique(np.linspace(0, steps - 1, 17).astype(np.int64)[1::2])
    if np.abs(times).max() < LONGEST_ELAPSED:
        axes.set_xticks(marks, [f"{times[mark] / SECOND:g}" for mark in marks])
        axes.set_xlabel("seconds elapsed; a dotted line marks a gap or a new sequence")
        return
    clock = "%H:%M:%S" if np.ptp(times) < 3.6e9 else "%H:%M"
    moments = (
        datetime.fromtimestamp(0, UTC) + timedelta(microseconds=int(times[m])) for m in marks
    )
    axes.set_xticks(
        marks, [moment.astimezone(zone).strftime(f"{clock}\n%Y-%m-%d") for moment in moments]
    )
    axes.set_xlabel(f"time of each step ({zone}); a dotted line marks a gap or a new sequence")
