"""Runs the methods on a table, and measures them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_monitor.analysis.compare import insight
from stream_monitor.analysis.compare.features import Rows
from stream_monitor.analysis.compare.methods import Method, sample, supervised_reference
from stream_monitor.analysis.compare.problem import Problem
from stream_monitor.analysis.metrics import Ranking, RankMetrics

OTHER_SEEDS = 2
STABILITY_ROWS = 20_000
TOP_ROWS = 25
FEWEST_OF_A_CLASS = 5  # for a supervised fit: one for each fold
SUPERVISED = "gradient_boosting"


@dataclass(frozen=True)
class MethodSummary(RankMetrics):
    fitted_on: int | None = None
    """Rows; fewer than there were if it learned from a sample."""
    seconds: float | None = None
    stability: float | None = None
    """The share of its flagged rows that it flags again with another seed."""
    outcome: insight.Lift | None = None


@dataclass(frozen=True)
class Supervised(RankMetrics):
    split: str
    rows: int


@dataclass(frozen=True)
class TopRow:
    row: int
    """Counted from 0, as in scores.parquet."""
    name: str
    votes: int
    reasons: str
    label: bool | None


@dataclass(frozen=True, kw_only=True)
class Summary:
    schema_version: int = 1
    file: str
    rows: int
    columns: list[str]
    training: str
    seed: int
    judged: int
    """The rows that everything is measured on: all but those that were given as normal."""
    anomalies: int | None
    flagged: int
    methods: dict[str, MethodSummary]
    consensus: MethodSummary
    supervised_reference: Supervised | None
    agreement: dict[str, dict[str, float]]
    """The share of one method's flagged rows that another flags."""
    top_rows: list[TopRow]
    differences: list[insight.Difference]
    notes: list[str]


@dataclass(frozen=True)
class Study:
    summary: Summary
    scores: dict[str, Rows]
    """For every row of the table: each method's, the consensus, and the supervised reference's."""
    votes: NDArray[np.int64]
    flagged: NDArray[np.bool_]
    rankings: dict[str, Ranking]


def study(
    problem: Problem,
    methods: Mapping[str, Method],
    top_share: float = 0.01,
    seed: int = 0,
    on_method: Callable[[str], object] = lambda _: None,
) -> Study:
    """Each method flags its `top_share` of the judged rows."""
    features, judged, labels = problem.features, problem.judged, problem.labels
    count = _how_many(top_share, int(judged.sum()))
    rankings: dict[str, Ranking] = {}

    def flag(scores: Rows) -> NDArray[np.bool_]:
        return insight.top(np.where(judged, scores, -np.inf), count)

    def measure(name: str, scores: Rows) -> RankMetrics:
        rows = judged & ~np.isnan(scores)
        if labels is None or labels[rows].all() or not labels[rows].any():
            return RankMetrics(None, None, {})
        rankings[name] = Ranking.of(labels[rows], scores[rows])
        return rankings[name].metrics()

    def lift(flagged: NDArray[np.bool_]) -> insight.Lift | None:
        outcome = problem.outcome
        return None if outcome is None else insight.lift(outcome[judged], flagged[judged])

    scores, flags, summaries = {}, {}, {}
    for name, method in methods.items():
        on_method(name)
        started = time.perf_counter()
        scores[name] = method.run(features.reference, features.scaled, seed)
        seconds, flags[name] = time.perf_counter() - started, flag(scores[name])
        summaries[name] = MethodSummary(
            **vars(measure(name, scores[name])),
            fitted_on=min(len(features.reference), method.most_rows or len(features.reference)),
            seconds=round(seconds, 3),
            stability=_stability(problem, method, scores[name], top_share, seed),
            outcome=lift(flags[name]),
        )
    votes = np.sum(list(flags.values()), axis=0)
    agreed = scores["consensus"] = insight.consensus(scores)
    flagged = flag(agreed)
    consensus = MethodSummary(**vars(measure("consensus", agreed)), outcome=lift(flagged))

    supervised = None
    if labels is not None and min(labels.sum(), (~labels).sum()) >= FEWEST_OF_A_CLASS:
        on_method(SUPERVISED)
        scores[SUPERVISED], split = supervised_reference(
            features.scaled, labels, problem.times, problem.turbines, seed
        )
        rows = int((judged & ~np.isnan(scores[SUPERVISED])).sum())
        metrics = measure(SUPERVISED, scores[SUPERVISED])
        supervised = Supervised(**vars(metrics), split=split, rows=rows)

    oddest = np.flatnonzero(judged)[np.argsort(-agreed[judged], kind="stable")[:TOP_ROWS]]
    summary = Summary(
        file=problem.path.name,
        rows=len(judged),
        columns=features.names,
        training=problem.training,
        seed=seed,
        judged=int(judged.sum()),
        anomalies=None if labels is None else int(labels[judged].sum()),
        flagged=count,
        methods=summaries,
        consensus=consensus,
        supervised_reference=supervised,
        agreement={a: {b: insight.overlap(flags[a], flags[b]) for b in flags} for a in flags},
        top_rows=[
            TopRow(
                row,
                problem.name_of(row),
                int(votes[row]),
                insight.reasons(features, row),
                None if labels is None else bool(labels[row]),
            )
            for row in oddest.tolist()
        ],
        differences=insight.differences(features, flagged),
        notes=[*problem.notes, *_sampling_notes(summaries, len(features.reference))],
    )
    return Study(summary, scores, votes, flagged, rankings)


def _how_many(top_share: float, rows: int) -> int:
    return max(round(top_share * rows), 1)


def _stability(
    problem: Problem, method: Method, scores: Rows, top_share: float, seed: int
) -> float:
    judged = np.flatnonzero(problem.judged)
    rows = judged[sample(len(judged), STABILITY_ROWS, seed)]
    count, features = _how_many(top_share, len(rows)), problem.features
    again = (
        method.run(features.reference, features.scaled[rows], seed + step)
        for step in range(1, OTHER_SEEDS + 1)
    )
    first = insight.top(scores[rows], count)
    return float(np.mean([insight.overlap(first, insight.top(other, count)) for other in again]))


def _sampling_notes(summaries: Mapping[str, MethodSummary], rows: int) -> list[str]:
    sampled = [f"{name} ({s.fitted_on:,})" for name, s in summaries.items() if s.fitted_on != rows]
    note = f"These learned from a random sample of rows, and scored all: {', '.join(sampled)}."
    return [note] if sampled else []
