"""From paths and a config to a log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from stream_monitor.config import Config
from stream_monitor.config.logs import EACH_FILE, Logs
from stream_monitor.config.plant import TURBINETECH_SENSORS
from stream_monitor.errors import InputError
from stream_monitor.logs.channels import a_third, fit_config
from stream_monitor.logs.formats import open_source
from stream_monitor.logs.log import Log
from stream_monitor.logs.names import key, pair, select
from stream_monitor.logs.part import Part, settle_dates
from stream_monitor.logs.paths import (
    ONE_TURBINE,
    expand,
    file_names,
    machine_in,
    turbine_names,
)
from stream_monitor.logs.roles import is_label, is_measurement
from stream_monitor.logs.source import Source
from stream_monitor.logs.survey import Survey
from stream_monitor.logs.table import check_patterns
from stream_monitor.logs.tally import Tally

_SHORT = 1.5  # warm-ups; with less, under a third of a log would be judged


def open_log(
    paths: Iterable[str | Path],
    config: Config | None = None,
    context: Sequence[str] = (),
    rising: Sequence[str] = (),
) -> Log:
    """Look at the files and fit the config to them. `context` and `rising` are columns or globs."""
    config = config or Config()
    settings, files = config.logs, expand(paths)
    where = f"{files[0]}" + (f" (and {len(files) - 1:,} more files)" if files[1:] else "")
    headers: dict[tuple[str, ...], list[Source]] = {}
    for source in (open_source(path, settings) for path in files):
        if len(source.sample()):  # a month with no data is no fault
            headers.setdefault(tuple(source.names), []).append(source)
    if not headers:
        raise InputError(f"{where} has no rows of data.")
    parts = []
    for sources in headers.values():
        roles = Survey(sources, settings, config.channels).roles()
        parts += [Part(source, roles, settings) for source in sources]
    place = {path: number for number, path in enumerate(files)}
    parts.sort(key=lambda part: place[part.source.path])
    if len({bool(part.clock) for part in parts}) > 1:
        timeless = next(part.source.path for part in parts if not part.clock)
        raise InputError(f"{timeless} has no time column, but the other files do. Give --time.")
    settle_dates(parts)

    held = [_open_tags(part, config) if part.roles.tag else part.source.names for part in parts]
    names = _merged(held)
    numbers = [*pair(_merged(part.roles.numbers for part in parts), names).values()]
    check_patterns(settings, names, where)
    units = {name: unit for part in parts for name, unit in part.source.units.items()}
    own_sensors = "sensors" in config.model_fields_set
    config = fit_config(config, names, numbers, units, context, rising, where)
    for part, columns in zip(parts, held, strict=True):
        # A column that is empty in one file is still that sensor's.
        taken = (*part.roles.time, part.roles.turbine, part.roles.label)
        part.columns = pair(config.channels, [name for name in columns if name not in taken])
        if not part.columns:
            raise InputError(f"{part.source.path} has none of the log's sensors. Leave it out.")
    _name_turbines([part for part in parts if not part.roles.turbine], settings)

    if not own_sensors and not set(config.sensors) <= set(TURBINETECH_SENSORS):
        config = _fit_warmup(config, parts)

    label = next(filter(None, (part.roles.label for part in parts)), None)
    roles = replace(parts[0].roles, label=label, numbers=tuple(numbers))
    used = {
        key(name or "")
        for part in parts
        for r in [part.roles]
        for name in (*r.time, r.turbine, r.label, r.tag, r.value, *part.columns.values())
    }
    return Log(parts, config, roles, [name for name in names if key(name) not in used])


def _merged(lists: Iterable[Sequence[str]]) -> list[str]:
    """The names of several files, each in its first spelling."""
    names: list[str] = []
    for more in dict.fromkeys(map(tuple, lists)):
        known = pair(more, names)
        names += [name for name in more if name not in known]
    return names


def _open_tags(part: Part, config: Config) -> list[str]:
    """Let the tags of a file in long form stand for columns. Returns all its names."""
    tags, settings = part.tags(), config.logs
    names = [*part.source.names, *tags]
    ignored = {name for pattern in settings.ignore for name in select(pattern, names)}
    labels = select(settings.label, names) if settings.label else [*filter(is_label, tags)]
    label = part.roles.label or next(iter(labels), None)
    named = pair(config.channels, list(tags)).values()
    usable = [
        tag for tag, numeric in tags.items() if (numeric and is_measurement(tag)) or tag in named
    ]
    numbers = tuple(tag for tag in usable if tag not in ignored and tag != label)
    part.roles = replace(part.roles, label=label, numbers=numbers)
    return names


def _fit_warmup(config: Config, parts: list[Part]) -> Config:
    """Shorten a warm-up that nobody chose, where it would use up most of the log."""
    if "warmup" in config.detection.model_fields_set:
        return config
    tally, counts = Tally(), np.zeros(0)
    for part in parts:
        for rows, _ in part.rows(config.channels, tally):
            counts = np.pad(counts, (0, len(tally.turbines.names) - len(counts)))
            each = len(part.columns) if part.roles.tag else 1
            counts += np.bincount(rows.turbine, minlength=len(counts)) / each
            tally.rejected.clear()
            if counts.max(initial=0) >= _SHORT * config.detection.warmup:
                return config
    warmup = a_third(float(np.median(counts)) if len(counts) else 0)
    return config.model_copy(
        update={"detection": config.detection.model_copy(update={"warmup": warmup})}
    )


def _name_turbines(parts: list[Part], settings: Logs) -> None:
    """Say whose readings the files with no turbine column hold."""
    if settings.turbine_id or not parts:
        return
    paths = [part.source.path for part in parts]
    names = turbine_names(paths)
    machines = [machine for name in names if (machine := machine_in(name))]
    if settings.turbine == EACH_FILE:
        names = file_names(paths)
    elif len(machines) == len(names) and not _run_together(parts, names, machines):
        names = machines
    elif not _run_together(parts, names, [ONE_TURBINE] * len(parts)):
        names = names if len(set(names)) == 1 else [ONE_TURBINE] * len(parts)
    for part, name in zip(parts, names, strict=True):
        part.turbine_id = name


def _run_together(parts: list[Part], names: list[str], turbines: list[str]) -> bool:
    """Whether files of different names would give one of these turbines two values at a time."""
    if len(set(names)) == len(set(turbines)):
        return False
    if not parts[0].clock:
        return True
    series: dict[tuple[str, str], list[tuple[int, int, str]]] = {}
    for part, name, turbine in zip(parts, names, turbines, strict=True):
        span = (*part.span(), name)
        for channel in part.columns:
            series.setdefault((turbine, channel), []).append(span)
    # Exports of one turbine may overlap a little.
    return any(
        name != other and 2 * (min(end, last) - later) > min(end - start, last - later)
        for spans in series.values()
        for (start, end, name), (later, last, other) in pairwise(sorted(spans))
    )
