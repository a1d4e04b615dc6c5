"""The ways to say what a good threshold is."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from stream_monitor.analysis.metrics import share
from stream_monitor.analysis.tune.search import Search
from stream_monitor.analysis.tune.trial import Part, Trial
from stream_monitor.analysis.words import count, number, percent
from stream_monitor.errors import InputError

TAIL = 30  # scores; from fewer, a quantile is mostly luck
BEYOND_DOUBT = 2  # times the current threshold: a lone spike, and no part of healthy running
Unit = Literal["reviews", "incidents", "alerts"]
_UNITS = {
    "reviews": "each incident counts once, and so does each alert outside an incident",
    "incidents": "alerts outside an incident are not counted",
    "alerts": "every flagged reading counts, in an incident or not",
}


class Goal(Protocol):
    """Its `str` says what is wanted."""

    def choose(self, search: Search) -> Trial | None:
        """None if no setting meets it."""

    def result(self, part: Part) -> str:
        """How a part of the log fared, in the goal's terms."""


@dataclass(frozen=True)
class Contamination:
    expected: float

    def __str__(self) -> str:
        return f"flag {percent(self.expected)} of the readings"

    def choose(self, search: Search) -> Trial | None:
        return search.within(self.expected, lambda part: part.alerts / part.judged)

    def result(self, part: Part) -> str:
        return f"{percent(share(part.alerts, part.judged))} flagged"


@dataclass(frozen=True)
class HealthyTail:
    one_in: float

    def __str__(self) -> str:
        return (
            f"flag one healthy reading in {number(self.one_in)} "
            "(healthy: in no incident, and with no label)"
        )

    def choose(self, search: Search) -> Trial | None:
        ranking = search.healthy_scores.ranking()
        doubtful = ranking.scores < BEYOND_DOUBT * math.log10(search.current.flag_one_in)
        scores = ranking.scores[doubtful]
        ranks = ranking.rows[doubtful] - ranking.rows[~doubtful].max(initial=0)
        if ranks.max(initial=0) < 10 * TAIL:
            raise InputError(
                f"The tail needs {10 * TAIL} healthy readings to tune on, and there are "
                f"{ranks.max(initial=0)}. Give a longer log, or see why with `backtest`."
            )
        search.ladder()
        wanted = ranks[-1] / self.one_in
        threshold = float(np.interp(max(wanted, TAIL), ranks, scores))
        if wanted < TAIL:
            # A score is the log of a rarity, so its tail is exponential: each halving adds as much.
            halving = float(np.interp(TAIL / 2, ranks, scores)) - threshold
            threshold += halving * math.log2(TAIL / wanted)
        return search.at(10 ** min(threshold, 300))

    def result(self, part: Part) -> str:
        return f"{part.healthy_alerts:,} of {count(part.healthy, 'healthy reading')} flagged"


@dataclass(frozen=True)
class Capacity:
    per_day: float
    unit: Unit = "reviews"

    def __str__(self) -> str:
        return f"up to {number(self.per_day)} {self.unit} a day for the fleet ({_UNITS[self.unit]})"

    def load(self, part: Part) -> float:
        return float(getattr(part, self.unit) / part.days)

    def choose(self, search: Search) -> Trial | None:
        return search.within(self.per_day, self.load)

    def result(self, part: Part) -> str:
        return f"{number(self.load(part))} {self.unit} a day"


@dataclass(frozen=True)
class Precision:
    target: float

    def __str__(self) -> str:
        return f"find the most at a precision of {number(self.target)} or better"

    def choose(self, search: Search) -> Trial | None:
        _need_faults(search)
        search.within(1 - self.target, _false_share)
        good = [t for t in search.trials if (t.earlier.confusion.precision or 0) >= self.target]
        return max(good, key=_found, default=None)

    def result(self, part: Part) -> str:
        found = part.confusion
        return f"precision {number(found.precision)} and recall {number(found.recall)}"


@dataclass(frozen=True)
class Costs:
    miss: float
    false_alarm: float

    def __str__(self) -> str:
        return (
            f"the least cost, at {number(self.miss)} for a miss "
            f"and {number(self.false_alarm)} for a false alarm"
        )

    def cost(self, part: Part) -> float:
        return self.miss * part.confusion.misses + self.false_alarm * part.confusion.false_alarms

    def choose(self, search: Search) -> Trial | None:
        _need_faults(search)
        return search.least(self.cost)

    def result(self, part: Part) -> str:
        found = part.confusion
        return (
            f"a cost of {number(self.cost(part))}: {found.misses:,} missed, "
            f"{count(found.false_alarms, 'false alarm')}"
        )


def _false_share(part: Part) -> float:
    return 0.0 if part.confusion.precision is None else 1 - part.confusion.precision


def _found(trial: Trial) -> tuple[int, int]:
    return trial.earlier.confusion.hits, -trial.earlier.confusion.false_alarms


def _need_faults(search: Search) -> None:
    if search.current.earlier.confusion.recall is None:
        raise InputError(
            "The earlier part of the log, which is tuned on, has no labelled or confirmed fault. "
            "Give a longer log, or tune by --capacity or --tail."
        )
