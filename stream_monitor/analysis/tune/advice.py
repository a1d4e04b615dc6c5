"""The outcome of tuning, as YAML: the change to make, under comments that give the reasons."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from stream_monitor.analysis.clock import Clock
from stream_monitor.analysis.metrics import share
from stream_monitor.analysis.tune.goals import Goal
from stream_monitor.analysis.tune.search import Search, with_sensitivity
from stream_monitor.analysis.tune.trial import Part, Trial
from stream_monitor.analysis.words import number, percent
from stream_monitor.config import Config

ANALYSED = {"sensors", "context", "running", "detection", "logs"}


def reasons(goal: Goal, search: Search, chosen: Trial | None, clock: Clock) -> str:
    """The trade-off, and how the choice fared on later data, as comment lines."""
    start, middle, end = map(
        clock.moment, (search.split.start, search.split.middle, search.split.end)
    )
    lines = textwrap.wrap(f"Goal: {goal}.", 96)
    if search.verdicts:
        lines.append("Precision, recall and costs count incidents that have a verdict.")
    lines += ["", f"Each row is a run of the monitor, measured from {start} to {middle}:", ""]
    lines += _table(search, chosen, clock)
    if chosen is search.current:
        lines += ["", "No other setting serves the goal better, so the current one stays."]
    if chosen:
        lines += [
            "",
            f"Where it was tuned: {goal.result(chosen.earlier)}.",
            f"On later data, to {end}: {goal.result(chosen.later)}.",
            f"There, the current setting gives {goal.result(search.current.later)}.",
        ]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def change(chosen: Trial) -> str:
    return f"detection:\n  flag_one_in: {_setting(chosen.flag_one_in)}\n"


def whole_config(config: Config, chosen: Trial, base: Path | None) -> str:
    """All that the trials ran with. The rest is copied from `base` as written, secrets included."""
    tuned = with_sensitivity(config, chosen.flag_one_in)
    data: dict[str, Any] = tuned.model_dump(mode="json", include=ANALYSED, exclude_defaults=True)
    data.setdefault("detection", {})["flag_one_in"] = chosen.flag_one_in
    if "sensors" in data:
        data.setdefault("context", tuned.model_dump(mode="json")["context"])
    document: Any = yaml.compose(yaml.safe_dump(data, sort_keys=False))
    if base and (written := yaml.compose(base.expanduser().read_bytes())):
        document.value += [(k, v) for k, v in written.value if k.value.lower() not in ANALYSED]
    return str(yaml.serialize(document, allow_unicode=True))


def _setting(flag_one_in: float) -> str:
    # YAML wants a point and a sign in an exponent.
    return f"{flag_one_in:.10g}" if flag_one_in < 1e10 else f"{flag_one_in:.1e}"


def _table(search: Search, chosen: Trial | None, clock: Clock) -> Iterator[str]:
    labelled = search.current.earlier.confusion.recall is not None

    def cells(part: Part) -> dict[str, str]:
        per, days = ("", 1.0) if clock.step else ("/day", part.days)
        row = {"flagged": percent(share(part.alerts, part.judged))}
        for unit in ("alerts", "incidents", "reviews"):
            row[unit + per] = number(getattr(part, unit) / days)
        found = part.confusion
        return row | (
            {"precision": number(found.precision), "recall": number(found.recall)}
            if labelled
            else {}
        )

    yield "".join(f"{name:>14}" for name in ("flag_one_in", *cells(search.current.earlier)))
    for trial in search.trials:
        row = (_setting(trial.flag_one_in), *cells(trial.earlier).values())
        marks = ["current"] * (trial is search.current) + ["chosen"] * (trial is chosen)
        yield "".join(f"{cell:>14}" for cell in row) + (f"  < {', '.join(marks)}" if marks else "")
