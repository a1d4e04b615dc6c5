"""Fitting the config's sensors and context to a log's columns."""

from collections.abc import Mapping, Sequence

from stream_monitor.config import Channel, Config, Sensor
from stream_monitor.config.limits import MAX_CONTEXT, MAX_SENSORS
from stream_monitor.config.plant import TURBINETECH_RUNNING
from stream_monitor.errors import InputError
from stream_monitor.logs.names import listed, matching, pair, split_unit

_FEWEST = 20  # the shortest warm-up that the monitor takes


def a_third(readings: float) -> int:
    """The longest warm-up for a turbine with this many readings, as a round number."""
    third = int(readings / 3)
    return max(third - third % int(10 ** max(len(str(third)) - 2, 0)), _FEWEST)


def fit_config(
    config: Config,
    names: Sequence[str],
    numbers: Sequence[str],
    units: Mapping[str, str],
    context: Sequence[str],
    rising: Sequence[str],
    where: str,
) -> Config:
    """`names` are all of the log's columns, and `numbers` those that may be channels."""
    known = {column: name for name, column in pair(config.channels, names).items()}
    present = [known.get(column, column) for column in numbers]

    def chosen(flag: str, patterns: Sequence[str]) -> list[str]:
        found = []
        for pattern in patterns:
            columns = matching([pattern], names, flag, where)
            if not (usable := [known.get(c, c) for c in columns if c in numbers]):
                raise InputError(
                    f"--{flag} {pattern!r} matches only {listed(columns)}, which cannot be used: "
                    "text, ignored, or taken for the time, turbine, label or an id."
                )
            found += usable
        return found

    def unit(name: str) -> str:
        return units.get(name) or split_unit(name)[1]

    withheld = {name for name in known.values() if name not in present}
    sensors = {n: sensor for n, sensor in config.sensors.items() if n not in withheld}
    given = {n: channel for n, channel in config.context.items() if n not in withheld}
    others = [name for name in present if name not in config.channels]
    explaining = chosen("context", context)
    extra = [name for name in others if name not in explaining]
    running = config.running
    # A log with only TurbineTech's sensors keeps the whole default, as the live monitor has it.
    if "sensors" not in config.model_fields_set and (extra or not set(sensors) & set(present)):
        if running == TURBINETECH_RUNNING and not set(sensors) <= set(present):
            running = None
        sensors = {name: sensor for name, sensor in sensors.items() if name in present}
        sensors |= {name: Sensor(unit=unit(name)) for name in extra}
        if "context" not in config.model_fields_set:
            given = {name: channel for name, channel in given.items() if name in present}
    for name in explaining:
        was = sensors.pop(name, None) or given.get(name) or Channel(unit=unit(name))
        given[name] = Channel(**was.model_dump(include=set(Channel.model_fields)))
    for name in set(chosen("rising", rising)) & set(sensors):
        sensors[name] = sensors[name].model_copy(update={"harmful": "rise"})

    if not set(sensors) & set(present):
        problem = "has no numeric column to judge"
        if "sensors" in config.model_fields_set:
            problem = f"has none of the config's sensors ({listed(config.sensors, 6)})"
        raise InputError(
            f"{where} {problem}. Its columns are {listed(names)}. "
            "If those are not its names, see --separator and --columns."
        )
    for what, count, most in (("sensors", sensors, MAX_SENSORS), ("context", given, MAX_CONTEXT)):
        if len(count) > most:
            raise InputError(
                f"{where} has {len(count):,} columns as {what}, and the limit is {most}. "
                "Leave some out with --ignore, or name the ones to use in a config."
            )
    if running == TURBINETECH_RUNNING:
        running = running if TURBINETECH_RUNNING.channel in sensors | given else None
    elif running and running.channel not in present:
        raise InputError(
            f"The config's running rule needs {running.channel!r}, "
            f"which {where} lacks or which is ignored."
        )
    return config.model_copy(update={"sensors": sensors, "context": given, "running": running})
