"""What happens at the end of a block: every stage learns from the turbine's memory."""

from collections.abc import Iterator

import numpy as np

from stream_monitor.compiled import RUN, Array
from stream_monitor.detectors.base import WINDOW
from stream_monitor.engine import calibration, history, neighbours, regression, trend_limits, trends
from stream_monitor.engine.arrays import Arrays, allocator
from stream_monitor.engine.panel import Panel
from stream_monitor.engine.tables import LESSON, Outcome

AT_ONCE = 32  # turbines; their memories then stay in the processor's cache between stages


def lessons(
    arrays: Arrays, axes: dict[str, list[str]], panel: Panel, rows: Array
) -> Iterator[Arrays]:
    """Working arrays for a few of these turbines at a time, with a run over each one's memory."""
    if not len(rows):
        return
    lesson = arrays | allocator(LESSON, axes, np.empty)(min(len(rows), AT_ONCE) * WINDOW)
    lesson["outcome"].fill(Outcome.WARMING_UP)
    lesson["faults"].fill(0)
    panel.make_room(lesson)
    for first in range(0, len(rows), AT_ONCE):
        some = rows[first : first + AT_ONCE]
        runs = lesson["runs"] = np.empty(len(some), RUN)
        runs["row"], runs["start"] = some, np.arange(0, len(some) * WINDOW, WINDOW)
        runs["stop"] = runs["start"] + arrays["blocks"]["kept"][some]
        yield lesson


def learn(lesson: Arrays, panel: Panel) -> None:
    runs = lesson["runs"]
    blocks = lesson["blocks"][runs["row"]]
    regression.teach(lesson)
    regression.recall(lesson)
    if not blocks["start"].all():
        # There was no baseline while a first block came in, so its trends are followed now.
        first_blocks = lesson | {"runs": runs[blocks["start"] == 0]}
        neighbours.fill(first_blocks)
        trends.follow(first_blocks)
    history.record(lesson)
    trend_limits.renew(lesson)
    show(lesson)
    neighbours.relate(lesson)
    neighbours.retie(lesson)
    unseen = runs.copy()
    unseen["start"] += blocks["fresh"].astype(np.uint32)
    panel.score(lesson, unseen)
    calibration.calibrate(lesson)
    panel.learn(lesson)


def show(lesson: Arrays) -> None:
    """Turn the memory's residuals into what the detectors see."""
    neighbours.fill(lesson)
    neighbours.roughen(lesson)
