"""Plotly figures as plain JSON-ready dicts, in one look that suits light and dark pages.

Draw one with `Plotly.react(element, figure)`. Building dicts skips the import and validation of
`plotly.graph_objects`, which cost more than the rest of a small report.
"""

import html
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stream_monitor.analysis.clock import CALENDAR, Clock
from stream_monitor.analysis.metrics import Ranking

Figure = dict[str, Any]
Trace = dict[str, Any]

LONGEST_NAME = 32
INK = "#7d8794"  # readable on white and on near-black
GRID = "rgba(125,135,148,0.18)"
BLUE = "#2f7ed8"
GREEN = "#2a9d78"
VIOLET = "#8b6bd9"
SEVERITY_COLOURS = {"info": INK, "warning": "#e8960c", "critical": "#dc3d43"}
# Okabe and Ito's palette, which stays distinct with colour blindness, and four more.
SERIES = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    VIOLET,
    "#a39b00",
    INK,
    "#dc3d43",
)


def plotly_js() -> Path:
    """The copy of plotly.js that ships with the Python package, so that pages work offline."""
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def text(name: str) -> str:
    """Keep a name as text: plotly reads tags in labels, and `%{...}` in hover templates."""
    return html.escape(name, quote=False).replace("%", "&#37;")


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Short JSON numbers, with null (a gap in a line) for what is missing."""
    array = np.asarray(values, np.float64)
    with np.errstate(all="ignore"):
        decimals = (digits - 1 - np.floor(np.log10(np.abs(array)))).clip(0, 22)
    scale = 10.0 ** np.nan_to_num(decimals)
    rounded = (np.rint(array * scale) / scale).astype(object)
    rounded[~np.isfinite(array)] = None
    return list(rounded.tolist())


def line(x: Iterable[Any], y: ArrayLike, name: str, colour: str, width: float = 1.5) -> Trace:
    style = {"name": text(name), "line": {"color": colour, "width": width}}
    return {"type": "scatter", "mode": "lines", "x": list(x), "y": numbers(y), **style}


def rows(names: Sequence[str]) -> Trace:
    """A vertical axis that names 0, 1, 2 and so on, from the top."""
    shown = [
        text(name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…") for name in names
    ]
    ticks = {"tickvals": list(range(len(names))), "ticktext": shown}
    return {**ticks, "range": [len(names) - 0.5, -0.5], "showgrid": False, "fixedrange": True}


def precision_recall(curves: Mapping[str, Ranking], height: int = 320) -> Figure:
    """Precision against recall as the threshold falls, a line for each name."""
    traces = [
        line(numbers(recall, 4), precision, name, colour)
        | {"line": {"color": colour, "width": 1.5, "shape": "vh"}}
        for (name, ranking), colour in zip(curves.items(), cycle(SERIES))
        for recall, precision in [ranking.curve()]
    ]
    return figure(
        traces,
        height,
        xaxis={"title": {"text": "Recall"}, "range": [0, 1.02]},
        yaxis={"title": {"text": "Precision"}, "range": [0, 1.03]},
    )


def figure(traces: Iterable[Trace], height: int = 260, title: str = "", **layout: Any) -> Figure:
    """A figure in the shared look. A dict in `layout` is merged over the default of its name."""
    axis = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
    defaults: dict[str, Any] = {
        "height": height,
        "title": {
            "text": text(title),
            "x": 0,
            "xref": "paper",
            "font": {"size": 13, "weight": 600},
        },
        "margin": {"l": 48, "r": 12, "t": 28, "b": 28},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "colorway": SERIES,
        "hoverlabel": {"bgcolor": "#1d232b", "bordercolor": "#1d232b", "font": {"color": "#fff"}},
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": INK, "activecolor": BLUE},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        "xaxis": axis,
        "yaxis": axis,
    }
    merged = {
        key: defaults.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in layout.items()
    }
    config = {"responsive": True, "displaylogo": False, "displayModeBar": False}
    return {"data": list(traces), "layout": defaults | merged, "config": config}


def sensor_chart(
    times: ArrayLike,
    observed: ArrayLike,
    expected: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    name: str,
    unit: str = "",
    spans: Iterable[tuple[int, int, str]] = (),
    marks: Iterable[int] = (),
    height: int = 240,
    clock: Clock = CALENDAR,
) -> Figure:
    """One sensor against its expected band.

    Times are microseconds since 1970, and values may be None or NaN. `spans` are incidents, as
    (start, end, severity), and `marks` are the times of re-baselines.
    """
    x = clock.axis(times)
    traces = [
        _band(x, numbers(low), numbers(high)),
        line(x, expected, "expected", GREEN, 1),
        line(x, observed, "observed", BLUE),
    ]
    return figure(
        traces,
        height,
        f"{name} ({unit})" if unit else name,
        hovermode="x unified",
        xaxis={"type": clock.axis_type},
        shapes=event_shapes(spans, marks, clock),
    )


def event_shapes(
    spans: Iterable[tuple[int, int, str]], marks: Iterable[int], clock: Clock
) -> list[Trace]:
    """Full-height shading for incidents, and dotted lines for re-baselines."""

    def shape(kind: str, start: int, end: int, **style: Any) -> Trace:
        x0, x1 = clock.axis([start, end])
        return {"type": kind, "x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, **style}

    shaded = [
        shape("rect", start, end, fillcolor=colour, opacity=0.16, layer="below")
        | {"line": {"color": colour, "width": 1}}
        for start, end, severity in spans
        for colour in [SEVERITY_COLOURS[severity]]
    ]
    dotted = {"color": VIOLET, "width": 1.5, "dash": "dot"}
    return shaded + [shape("line", mark, mark, line=dotted) for mark in marks]


def _band(x: list[Any], low: list[float | None], high: list[float | None]) -> Trace:
    """One closed outline per unbroken stretch: plotly's `tonexty` would fill across the gaps."""
    known = np.array([a is not None and b is not None for a, b in zip(low, high, strict=True)])
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    xs: list[Any] = []
    ys: list[float | None] = []
    for start, end in edges.tolist():
        xs += [*x[start:end], *reversed(x[start:end]), None]
        ys += [*low[start:end], *reversed(high[start:end]), None]
    return {
        "x": xs,
        "y": ys,
        "name": "expected band",
        "fill": "toself",
        "fillcolor": "rgba(42,157,120,0.18)",
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    }
