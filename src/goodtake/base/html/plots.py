"""Draws charts, maps and time series as HTML and SVG, with no script and the stylesheet's colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from goodtake.base.html.render import render

_WIDTH = 1000
_LANE = 100
_MOST_POINTS = 300
_MAP_SIZE = (520, 400)
"""The width of a map of the table, and the most that its height may be."""
_MAP_GUTTER = (28, 18)
_MOST_NAMED_MARKS = 16
_MIN_RANGE_FRACTION = 0.2
"""No lane spans less than this fraction of a typical lane's range, so that a resting joint is drawn flat."""


@dataclass(frozen=True)
class MarkedSpan:
    """A span of time to highlight on a time series, such as a finding's."""

    start_s: float
    end_s: float
    kind: str
    """The span's colour class: `pass`, `flag` or `reject`."""
    label: str = ""


def bar_chart(values: Mapping[str, float]) -> Markup:
    """Draw a horizontal bar chart of labelled values."""
    return _plot("bars.html", values=values, most=max(values.values(), default=0) or 1)


def heatmap(rows: Sequence[str], columns: Sequence[str], values: Sequence[Sequence[float]]) -> Markup:
    """Draw a table whose cells are shaded by their values."""
    most = max((value for row in values for value in row), default=0) or 1
    return _plot("heatmap.html", rows=zip(rows, values, strict=True), columns=columns, most=most)


def table_map(
    marks_cm: Mapping[str, tuple[float, float]],
    spots_cm: Sequence[tuple[tuple[float, float], bool]],
    ring_cm: float,
    description: str,
) -> Markup:
    """Draw a table from above, to scale, with x up and y to the left.

    Each mark is a ring. A spot is a dot, or a cross if it is paired with True.
    """
    points_cm = np.array([*marks_cm.values(), *(spot for spot, _ in spots_cm)])
    (near, right), (far, left) = points_cm.min(axis=0) - 2 * ring_cm, points_cm.max(axis=0) + 2 * ring_cm
    width = _MAP_SIZE[0] - _MAP_GUTTER[0]
    scale = min(width / (left - right), _MAP_SIZE[1] / (far - near))
    left, right = (left + right + width / scale) / 2, (left + right - width / scale) / 2

    def place(x_cm: float, y_cm: float) -> tuple[float, float]:
        return _MAP_GUTTER[0] + (left - y_cm) * scale, (far - x_cm) * scale

    step_cm = _ticks((left - right) / 2)[1]

    def lines_cm(low: float, high: float) -> list[float]:
        return [
            step_cm * at
            for at in range(int(np.ceil(low / step_cm + 0.2)), int(np.ceil(high / step_cm - 0.2)))
        ]

    return _plot(
        "table_map.html",
        width=_MAP_SIZE[0],
        height=(far - near) * scale + _MAP_GUTTER[1],
        across=[(place(0, y_cm)[0], f"{y_cm:g}") for y_cm in lines_cm(right, left)],
        down=[(place(x_cm, 0)[1], f"{x_cm:g}") for x_cm in lines_cm(near, far)],
        marks=[(name, place(*mark)) for name, mark in marks_cm.items()],
        spots=[(place(*spot), is_crossed) for spot, is_crossed in spots_cm],
        ring=ring_cm * scale,
        most_named=_MOST_NAMED_MARKS,
        description=description,
    )


def time_series_plot(
    time_s: NDArray[np.float64],
    values: ArrayLike,
    names: Sequence[str],
    spans: Sequence[MarkedSpan] = (),
    targets: ArrayLike | None = None,
    least_range: float = 1e-12,
    what: str = "Joint positions",
) -> Markup:
    """Plot each column of `values` [rows, n] over time in a lane of its own, with its `targets` behind it.

    A NaN breaks the line. No lane spans less than `least_range`, in the values' unit.
    """
    layers = {"value": np.asarray(values, dtype=float)}
    if targets is not None:
        layers = {"target": np.asarray(targets, dtype=float), **layers}
    both = np.ma.masked_invalid(np.concatenate(list(layers.values())))
    low, high = both.min(axis=0).filled(0), both.max(axis=0).filled(0)
    height = np.maximum(high - low, max(_MIN_RANGE_FRACTION * np.quantile(high - low, 0.75), least_range))
    end_s = float(time_s[-1]) or 1.0
    lines = [
        (kind, _line(time_s / end_s, lane + 0.5 - 0.8 * (column - (low + high)[lane] / 2) / height[lane]))
        for kind, layer in layers.items()
        for lane, column in enumerate(layer.T)
    ]
    return _plot(
        "traces.html",
        lanes=list(zip(names, low, high, strict=True)),
        lines=lines,
        what=what,
        spans=spans,
        end_s=end_s,
        ticks_s=_ticks(end_s),
        box=f"0 0 {_WIDTH} {_LANE * len(names)}",
    )


def _plot(template: str, **values: object) -> Markup:
    return Markup(render("goodtake.base.html", template, **values))


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> str:
    """Return an SVG path. A long one is thinned to each stretch's extremes, so that no spike is lost."""
    kept = np.arange(len(y))
    if len(y) > _MOST_POINTS:
        stretch = -(-2 * len(y) // _MOST_POINTS)
        blocks = np.pad(y, (0, -len(y) % stretch), mode="edge").reshape(-1, stretch)
        starts = np.arange(len(blocks)) * stretch
        kept = np.unique(
            np.concatenate([starts + blocks.argmin(1), starts + blocks.argmax(1), kept[[0, -1]]])
        )
    parts, pen = [], "M"
    for across, down in zip(x[kept] * _WIDTH, y[kept] * _LANE, strict=True):
        if np.isfinite(down):
            parts.append(f"{pen}{across:.0f},{down:.0f}")
        pen = " " if np.isfinite(down) else "M"
    return "".join(parts)


def _ticks(end_s: float) -> list[float]:
    decade = 10 ** np.floor(np.log10(end_s / 8))
    step = next(decade * factor for factor in (1, 2, 5, 10) if end_s / (decade * factor) <= 10)
    return [float(tick) for tick in np.arange(0, end_s * 0.98, step)]
