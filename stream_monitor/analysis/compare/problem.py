"""A table as a question: which columns count, which rows teach, and which are judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stream_monitor.analysis.compare.features import Features, Rows, prepare
from stream_monitor.analysis.words import count
from stream_monitor.config import Config
from stream_monitor.errors import InputError
from stream_monitor.logs import Table, matching, select

_YES, _NO = ("yes", "y", "true", "t"), ("no", "n", "false", "f")


@dataclass(frozen=True)
class Normal:
    """Where known-normal rows come from. With none, methods learn from the whole table."""

    table: Table | None = None
    first_rows: int | None = None
    """The earliest rows of each turbine."""
    by_label: bool = False
    """Half of the rows labelled normal: the earlier half, where there is time."""


@dataclass(frozen=True)
class Problem:
    path: Path
    features: Features
    judged: NDArray[np.bool_]
    training: str
    labels: NDArray[np.bool_] | None
    outcome: Rows | None
    times: NDArray[np.datetime64] | None
    turbines: NDArray[np.object_] | None
    identity: pd.DataFrame
    """The columns that tell rows apart: ids, turbine and time."""
    notes: list[str]

    def name_of(self, row: int) -> str:
        cells = self.identity.iloc[row].dropna()
        return ", ".join(str(cell).removesuffix(".0").removesuffix("+00:00") for cell in cells)


def pose(
    path: Path,
    table: Table,
    normal: Normal,
    config: Config,
    *,
    outcome: str | None = None,
    context: Sequence[str] = (),
    rising: Sequence[str] = (),
    seed: int = 0,
) -> Problem:
    frame, roles = table.frame, table.roles
    columns = list(frame.columns)
    outcomes = matching([outcome] if outcome else [], columns, "outcome", path)
    names, given, rising = _roles(path, table, config, context, rising)
    names = [name for name in names if name not in outcomes]
    teaches, training = _teaching_rows(table, normal, seed)
    reference = frame[teaches] if teaches.any() else frame
    if normal.table:
        reference = normal.table.frame
        if absent := [n for n in (*names, *given) if n not in normal.table.roles.numbers]:
            raise InputError(f"The --normal table has no numeric column {', '.join(absent)}.")
    features = prepare(frame, reference, names, given, rising)
    if (~teaches).sum() < 2:
        raise InputError(f"Of the {count(len(frame), 'row')} of {path}, too few are left to judge.")

    ignored = matching(config.logs.ignore, columns, "ignore", path)
    used = {*roles.numbers, *roles.texts, *roles.time, roles.label, *outcomes, *ignored}
    spare = (name for name in columns if name not in used)
    ids = [name for name in spare if name == roles.turbine or frame[name].nunique() > 2]
    identity = frame[ids].reset_index(drop=True)
    if table.times is not None:
        identity = identity.assign(timestamp=pd.to_datetime(table.times, utc=True))
    return Problem(
        path=path,
        features=features,
        judged=~teaches,
        training=training,
        labels=table.labels,
        outcome=_outcome(frame[outcomes[0]]) if outcomes else None,
        times=table.times,
        turbines=table.turbines,
        identity=identity,
        notes=list(_notes(table, features, outcomes)),
    )


def _teaching_rows(table: Table, normal: Normal, seed: int) -> tuple[NDArray[np.bool_], str]:
    rows = len(table.frame)
    teaches = np.zeros(rows, bool)
    order = np.arange(rows) if table.times is None else np.argsort(table.times, kind="stable")
    if normal.table:
        return teaches, f"a table of {count(len(normal.table.frame), 'known-normal row')}"
    if normal.first_rows:
        turbines = pd.Series(np.zeros(rows) if table.turbines is None else table.turbines[order])
        teaches[order] = turbines.groupby(turbines, dropna=False).cumcount() < normal.first_rows
        each = "" if table.turbines is None else " of each turbine"
        return teaches, f"the first {count(normal.first_rows, 'row')}{each}, taken as normal"
    if normal.by_label:
        if table.labels is None:
            raise InputError("--train-on-normal needs labels: name their column with --label.")
        if table.times is None:
            order = np.random.default_rng(seed).permutation(rows)
        healthy = order[~table.labels[order]]
        teaches[healthy[: len(healthy) // 2]] = True
        half = "a random" if table.times is None else "the earlier"
        return teaches, f"{half} half of the rows labelled normal"
    return teaches, "the whole table, with no labels"


def _roles(
    path: Path, table: Table, config: Config, context: Sequence[str], rising: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """The columns to judge, the context and the rising ones, by the flags and the config."""
    columns, numbers = list(table.frame.columns), table.roles.numbers
    names = list(numbers)
    if "sensors" in config.model_fields_set:
        names = [name for sensor in config.sensors for name in select(sensor, numbers)]
        context = [*context, *(name for name in config.context if select(name, numbers))]
        rising = [
            *rising,
            *(n for n, s in config.sensors.items() if s.harmful == "rise" and select(n, numbers)),
        ]
    given = matching(context, columns, "context", path)
    if texts := [name for name in given if name not in numbers]:
        raise InputError(f"--context takes numeric columns, and {texts[0]!r} is not one.")
    return [n for n in names if n not in given], given, matching(rising, columns, "rising", path)


def _outcome(column: pd.Series) -> Rows:
    if not pd.api.types.is_numeric_dtype(column):
        words = column.astype("string").str.strip().str.lower().replace("", None)
        meanings = words.map(dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0))
        if len(unknown := column[words.notna() & meanings.isna()]):
            raise InputError(
                f"The outcome {column.name} holds {unknown.iloc[0]!r}. "
                "It must be numbers, yes and no, or true and false."
            )
        column = meanings
    return column.to_numpy(np.float64, na_value=np.nan)


def _notes(table: Table, features: Features, outcomes: Sequence[str]) -> Iterator[str]:
    if texts := [name for name in table.roles.texts if name not in outcomes]:
        yield f"Text columns were not used: {', '.join(texts)}."
    if features.constant:
        yield f"Columns that never change were not used: {', '.join(features.constant)}."
    if missing := int(np.isnan(features.observed).sum()):
        yield f"Taken as typical: {count(missing, 'missing value')}."
    for bad in table.rejected[:1]:
        yield (
            f"Left out as unreadable: {count(len(table.rejected), 'row')}, "
            f"first row {bad.position} ({bad.reason})."
        )
