"""Plotly figures as plain JSON-ready dicts, in one look that suits light and dark pages.

Draw one with `Plotly.react(element, figure)`. Building dicts skips the import and validation of
`plotly.graph_objects`, which cost more than the rest of a small report.
"""

import html
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Figure = dict[str, Any]
Trace = dict[str, Any]

INK = "#7d8794"  # readable on white and on near-black
GRID = "rgba(125,135,148,0.18)"
BLUE = "#2f7ed8"
GREEN = "#2a9d78"
VIOLET = "#8b6bd9"
SEVERITY_COLOURS = {"info": INK, "warning": "#e8960c", "critical": "#dc3d43"}
# Okabe and Ito's palette, which stays distinct with colour blindness, and two more.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", VIOLET, "#a39b00", INK)


def plotly_js() -> Path:
    """The copy of plotly.js that ships with the Python package, so that pages work offline."""
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def text(name: str) -> str:
    """Keep a name as text: plotly reads tags in labels, and `%{...}` in hover templates."""
    return html.escape(name, quote=False).replace("%", "&#37;")


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Short JSON numbers, with null (a gap in a line) for what is missing."""
    array = np.asarray(values, np.float64)
    pairs = zip(array.tolist(), np.isfinite(array).tolist(), strict=True)
    return [float(f"{value:.{digits}g}") if finite else None for value, finite in pairs]


def dates(microseconds: ArrayLike) -> list[str]:
    """Times as UTC text. Given numbers, plotly would shift them to the browser's zone."""
    times = np.asarray(microseconds, np.int64)
    unit = "ms" if (times % 1_000_000).any() else "s"
    return list(
        np.datetime_as_string(times.astype("datetime64[us]").astype(f"M8[{unit}]")).tolist()
    )


def figure(traces: Iterable[Trace], height: int = 260, **layout: Any) -> Figure:
    """A figure in the shared look. A dict in `layout` is merged over the default of its name."""
    axis = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
    defaults: dict[str, Any] = {
        "height": height,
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
) -> Figure:
    """One sensor against its expected band.

    Times are microseconds since 1970, and values may be None or NaN. `spans` are incidents, as
    (start, end, severity), and `marks` are the times of re-baselines.
    """
    x = dates(times)
    line = {"type": "scatter", "mode": "lines"}
    band = [
        line | _band(x, numbers(low), numbers(high)),
        line | {"x": x, "y": numbers(expected), "name": "expected"}
        | {"line": {"color": GREEN, "width": 1}},
        line | {"x": x, "y": numbers(observed), "name": "observed"}
        | {"line": {"color": BLUE, "width": 1.5}},
    ]  # fmt: skip
    title = f"<b>{text(name)}</b>" + (f" ({text(unit)})" if unit else "")
    return figure(
        band,
        height,
        title={"text": title, "x": 0, "xref": "paper", "font": {"size": 13}},
        hovermode="x unified",
        xaxis={"type": "date"},
        shapes=event_shapes(spans, marks),
    )


def event_shapes(spans: Iterable[tuple[int, int, str]], marks: Iterable[int]) -> list[Trace]:
    """Full-height shading for incidents, and dotted lines for re-baselines."""

    def shape(kind: str, start: int, end: int, **style: Any) -> Trace:
        x0, x1 = dates([start, end])
        return {"type": kind, "x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, **style}

    shaded = [
        shape("rect", start, end, fillcolor=colour, opacity=0.16, layer="below")
        | {"line": {"color": colour, "width": 1}}
        for start, end, severity in spans
        for colour in [SEVERITY_COLOURS[severity]]
    ]
    dotted = {"color": VIOLET, "width": 1.5, "dash": "dot"}
    return shaded + [shape("line", mark, mark, line=dotted) for mark in marks]


def _band(x: list[str], low: list[float | None], high: list[float | None]) -> Trace:
    """One closed outline per unbroken stretch: plotly's `tonexty` would fill across the gaps."""
    known = np.array([a is not None and b is not None for a, b in zip(low, high, strict=True)])
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    xs: list[str | None] = []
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
    }
