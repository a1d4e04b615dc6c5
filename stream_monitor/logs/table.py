"""Any table, whole: with or without times, and with its text columns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stream_monitor.config.logs import Logs
from stream_monitor.errors import InputError
from stream_monitor.events import Rejected
from stream_monitor.logs.formats import open_source
from stream_monitor.logs.names import listed, matching
from stream_monitor.logs.numbers import distinct
from stream_monitor.logs.part import Part, settle_dates
from stream_monitor.logs.roles import Roles, labels_of
from stream_monitor.logs.survey import Survey
from stream_monitor.logs.tally import Names, blank_rows, totals

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """A whole file, in its own row order."""

    frame: pd.DataFrame
    """Every column by its name: numbers as floats, the rest as text."""
    roles: Roles
    times: NDArray[np.datetime64] | None
    """UTC, in microseconds; NaT where a row has none."""
    turbines: NDArray[np.object_] | None
    labels: NDArray[np.bool_] | None
    rejected: list[Rejected]

    def describe(self) -> list[tuple[str, str]]:
        """Which columns were taken for what, as topics and their text."""
        roles = self.roles
        taken = {*roles.time, roles.turbine, roles.label, *roles.numbers, *roles.texts}
        lines = [
            ("numbers", listed(roles.numbers)),
            ("text", listed(roles.texts)),
            ("unused", listed(name for name in self.frame if name not in taken)),
            ("rejected", describe_rejected(len(self.rejected), self.rejected[:1])),
        ]
        return roles.describe() + [line for line in lines if line[1]]


def describe_rejected(count: int, first: list[Rejected]) -> str:
    rows = f"{count:,} rows. The first is" if count > 1 else "1 row:"
    return "".join(f"{rows} row {r.position} of {r.source}: {r.reason}." for r in first)


def check_patterns(settings: Logs, names: list[str], where: object) -> None:
    """A mistyped --label or --ignore would let the column through as a sensor."""
    matching(filter(None, [settings.label]), names, "label", where)
    matching(settings.ignore, names, "ignore", where)


def read_table(path: str | Path, settings: Logs | None = None) -> Table:
    """Read one file into memory. Rows with no time or turbine are kept."""
    import pandas as pd

    settings = settings or Logs()
    source = open_source(Path(path), settings)
    if not len(source.sample()):
        raise InputError(f"{path} has no rows of data.")
    check_patterns(settings, source.names, path)
    survey = Survey([source], settings)
    roles = survey.roles(is_log=False)
    part = Part(source, roles, settings)
    settle_dates([part])
    numeric = {n for n in source.names if survey.is_numeric(n)} - {roles.turbine, *roles.time}
    frames, times, turbines, labels, rejected = [], [], [], [], []
    names, local = Names(), part.local_time()
    for piece in source.pieces(source.names, numeric, part.numbers.mark):
        summed = totals(piece.table)
        rejected += piece.rejected
        rejected += [source.reject(int(p), "it holds totals", "") for p in piece.positions[summed]]
        table = piece.table.filter(~(blank_rows(piece.table) | summed))
        columns: dict[str, Any] = {}
        for name in source.names:
            if name in numeric:
                values = part.numbers.read(table[name])[0]
                columns[name] = np.where(np.isfinite(values), values, np.nan)
            else:
                cells, codes = distinct(table[name])
                columns[name] = np.array([c or None for c in cells])[codes]
        frames.append(pd.DataFrame(columns))
        turbine = names.codes(table[roles.turbine]) if roles.turbine else np.zeros(len(table), int)
        turbines.append(turbine)
        times.append(part.times(table, turbine, local))
        if roles.label:
            labels.append(labels_of(table[roles.label], part.numbers))
    ids = np.array([*names.names, settings.turbine_id or ""], object)
    return Table(
        pd.concat(frames, ignore_index=True).infer_objects(),
        roles,
        np.concatenate(times).view("datetime64[us]") if roles.time else None,
        ids[np.concatenate(turbines)] if roles.turbine or settings.turbine_id else None,
        np.concatenate(labels) if roles.label else None,
        rejected,
    )
