"""A config that suits a log, for a person to review."""

from dataclasses import dataclass, field

import numpy as np

from stream_monitor.config import Channel, Config, Running, Sensor
from stream_monitor.config.limits import MAX_CONTEXT
from stream_monitor.config.plant import TURBINETECH_SENSORS
from stream_monitor.logs.channels import a_third
from stream_monitor.logs.log import Log
from stream_monitor.logs.profile import Profile
from stream_monitor.logs.quantities import (
    Quantity,
    customary_unit,
    is_spread,
    quantity_of,
    unit_in,
)

_WEATHER = (Quantity.WIND, Quantity.AIR_TEMPERATURE, Quantity.AIR_PRESSURE, Quantity.HUMIDITY)
_DRIVE = (Quantity.LOAD, Quantity.SPEED)
_RISING = (Quantity.TEMPERATURE, Quantity.VIBRATION)
_IDLE = {Quantity.LOAD: 0.025, Quantity.SPEED: 0.1}  # below this share of the top, it stands still
_DAY = 86_400
_SEASON_DAYS, _SEASON_READINGS = 60, 8_640  # enough weather; 60 days of 10-minute averages
_FEWEST = 20  # rows, for a correlation to mean anything


@dataclass
class Proposal:
    sensors: dict[str, Sensor]
    context: dict[str, Channel]
    running: Running | None
    warmup: int
    left_out: dict[str, Sensor] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a channel stands where it does."""
    stopped: float = 0.0
    """The share of readings that the running rule leaves out."""


def propose(log: Log, seen: Profile, given: Config, context: bool, rising: bool) -> Proposal:
    """Keep what the `given` config says; `context` and `rising` say whether to propose those."""
    config = log.config
    plan = Proposal(dict(config.sensors), dict(config.context), config.running, 0)
    kinds = {}
    for name, channel in (*config.sensors.items(), *config.context.items()):
        unit = channel.unit or unit_in(name)
        kinds[name] = kind = quantity_of(name, unit, seen.finite(name))
        if name not in given.channels:
            guess: dict[str, object] = {"angle": kind is Quantity.DIRECTION}
            guess["unit"] = unit or customary_unit(kind, seen.finite(name))
            if name in plan.context:
                plan.context[name] = channel.model_copy(update=guess)
                continue
            guess |= {"harmful": "rise"} if rising and kind in _RISING else {}
            plan.sensors[name] = plan.sensors[name].model_copy(update=guess)
    new = {name: kinds[name] for name in plan.sensors if name not in given.channels}
    _sort_out(plan, seen, new, context and not plan.context)
    _find_running(plan, seen, kinds)
    plan.warmup = given.detection.warmup
    if "warmup" not in given.detection.model_fields_set:
        if log.dated and seen.cadence and not set(plan.sensors) <= set(TURBINETECH_SENSORS):
            season = min(_SEASON_DAYS * _DAY / seen.cadence, _SEASON_READINGS)
            plan.warmup = round(max(season, _DAY / max(seen.cadence, 1), plan.warmup))
        plan.warmup = min(plan.warmup, a_third(seen.readings * (1 - plan.stopped)))
    return plan


def _sort_out(plan: Proposal, seen: Profile, kinds: dict[str, Quantity], context: bool) -> None:
    """Move what tells of conditions to the context, and what tells of nothing aside."""
    aside = {name: "never changes" for name in kinds if len(np.unique(seen.finite(name))) < 2}
    aside |= {name: "a running total" for name in kinds if name in seen.totals}
    for name, kind in kinds.items():
        if kind in (Quantity.SETTING, Quantity.GRID):
            aside.setdefault(name, kind.value)
    live = {name: kind for name, kind in kinds.items() if name not in aside}
    outside = (*_WEATHER, Quantity.DIRECTION)
    # With nothing else to watch, output is the sensor and the weather explains it.
    inner = set(plan.sensors) - set(aside) - {n for n in live if live[n] in (*outside, *_DRIVE)}
    moved: dict[str, str] = {}
    for kind in (*(_DRIVE if inner else ()), *outside) if context else ():
        names = [name for name in live if live[name] is kind]
        names.sort(key=lambda name: (is_spread(name), "wind" not in name.lower(), len(name)))
        moved |= dict.fromkeys(names[:1], kind.value)
        if kind in outside:
            aside |= dict.fromkeys(names[1:], f"{kind.value}, as is {next(iter(names), '')}")
    if len(aside) + len(moved) >= len(plan.sensors):  # a weather mast, say
        aside, moved = {n: why for n, why in aside.items() if n not in live and live}, {}
    for name in [name for name in plan.sensors if name in aside]:
        plan.left_out[name] = plan.sensors.pop(name)
    for name in list(moved)[: MAX_CONTEXT - len(plan.context)]:
        sensor = plan.sensors.pop(name)
        plan.context[name] = Channel(unit=sensor.unit, angle=sensor.angle)
    plan.reasons = aside | moved
    if context and not any(kinds[name] in _DRIVE for name in moved):
        _hint_at_load(plan, seen)


def _hint_at_load(plan: Proposal, seen: Profile) -> None:
    """Point out sensors that move with most others. Only a person knows which is the cause."""
    early = np.array([seen.values[name] for name in plan.sensors])
    early = early[:, : early.shape[1] // 3]  # later on, wear also moves sensors together
    early = early[:, np.isfinite(early).all(axis=0)]
    if len(early) < 4 or early.shape[1] < _FEWEST:
        return
    with np.errstate(all="ignore"):
        followers = (abs(np.corrcoef(early)) > 0.7).sum(axis=1) - 1
    for name, count in zip(plan.sensors, followers, strict=True):
        if 2 * count >= len(early):
            plan.reasons[name] = f"moves with {count} others; if it is the load, make it context"


def _find_running(plan: Proposal, seen: Profile, kinds: dict[str, Quantity]) -> None:
    for kind, idle in _IDLE.items():
        for name in (n for n in (*plan.context, *plan.sensors) if kinds[n] is kind):
            if not plan.running and len(values := seen.finite(name)) and not is_spread(name):
                above = float(f"{idle * np.quantile(values, 0.99):.1g}")
                if above > 0 and 0.005 < np.mean(values <= above) < 0.9:
                    plan.running = Running(channel=name, above=above)
    if plan.running:
        plan.stopped = float(np.mean(seen.values[plan.running.channel] <= plan.running.above))
