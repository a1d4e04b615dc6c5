"""A comparison's result files."""

from pathlib import Path

import numpy as np
import pandas as pd

from stream_monitor.analysis import charts
from stream_monitor.analysis.charts import Figure, Trace
from stream_monitor.analysis.compare.methods import sample
from stream_monitor.analysis.compare.problem import Problem
from stream_monitor.analysis.compare.study import Study
from stream_monitor.analysis.output import REPORT, SCORES, SUMMARY, write_json
from stream_monitor.analysis.pages import render

FILES = (SCORES, REPORT, SUMMARY)
MAP_ROWS, MAP_FLAGGED = 3000, 500  # points that a browser draws at once
MAP_REACH = 8  # standard deviations; one wild row would otherwise decide both axes


def write(folder: Path, problem: Problem, study: Study) -> None:
    rows = {"row": np.arange(len(study.votes))}
    columns = study.scores | {"votes": study.votes, "flagged": study.flagged}
    columns |= {} if problem.judged.all() else {"taught": ~problem.judged}
    columns |= {} if problem.labels is None else {"label": problem.labels}
    identity = problem.identity.rename(columns={name: f"{name}_" for name in rows | columns})
    scores = pd.concat([pd.DataFrame(rows), identity, pd.DataFrame(columns)], axis=1)
    scores.to_parquet(folder / SCORES, index=False)
    write_json(folder / SUMMARY, study.summary)
    page = render(
        "compare.html",
        summary=study.summary,
        curves=charts.precision_recall(study.rankings, 400) if study.rankings else None,
        map=_map(problem, study),
        agreement=_agreement(study.summary.agreement),
    )
    (folder / REPORT).write_text(page, encoding="utf-8")


def _map(problem: Problem, study: Study) -> Figure:
    """The rows on their first two principal components, coloured by consensus."""
    from sklearn.decomposition import PCA

    scaled, flagged = problem.features.scaled, np.flatnonzero(study.flagged)
    usual = sample(len(scaled), MAP_ROWS, 0)
    shown = np.union1d(usual, flagged[sample(len(flagged), MAP_FLAGGED, 0)])
    shown = shown[np.argsort(study.scores["consensus"][shown])]  # the oddest on top
    points = np.pad(scaled[shown].clip(-MAP_REACH, MAP_REACH), ((0, 0), (0, 1)))
    components = PCA(2, random_state=0).fit(points[np.isin(shown, usual)])
    x, y = components.transform(points).T
    labelled = np.zeros(len(shown), bool) if problem.labels is None else problem.labels[shown]
    marker = {
        "color": charts.numbers(study.scores["consensus"][shown], 3),
        "colorscale": [[0, "#9db8d6"], [0.7, "#4a86c5"], [0.9, "#e8960c"], [1, "#d6202a"]],
        "cmin": 0,
        "cmax": 1,
        "colorbar": {"title": {"text": "consensus"}, "thickness": 10, "outlinewidth": 0},
        "size": np.where(study.flagged[shown], 9, 5).tolist(),
        "symbol": np.where(labelled, "x", "circle").tolist(),
        "line": {"width": 0},
    }
    trace: Trace = {"type": "scatter", "mode": "markers", "marker": marker, "hoverinfo": "text"}
    trace |= {"x": charts.numbers(x, 4), "y": charts.numbers(y, 4)}
    xaxis, yaxis = (
        {"title": {"text": f"Component {n}: {part:.0%} of the variance"}}
        for n, part in enumerate(np.nan_to_num(components.explained_variance_ratio_), 1)
    )
    notes = {"text": [f"row {row}" for row in shown.tolist()]}
    return charts.figure([trace | notes], 460, xaxis=xaxis, yaxis=yaxis)


def _agreement(shares: dict[str, dict[str, float]]) -> Figure:
    heat = {
        "type": "heatmap",
        "x": list(shares),
        "z": [list(row.values()) for row in shares.values()],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#eef3f9"], [1, charts.BLUE]],
        "showscale": False,
        "texttemplate": "%{z:.0%}",
        "hoverinfo": "skip",
    }
    return charts.figure([heat], 120 + 32 * len(shares), yaxis=charts.rows(list(shares)))
