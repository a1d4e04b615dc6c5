"""What can go wrong, and when it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_monitor.config.plant import TURBINETECH_SENSORS
from stream_monitor.errors import InputError
from stream_monitor.simulator.turbinetech import DAY, SENSORS, turbine_name


class Recipe(NamedTuple):
    readings: tuple[int, int]
    size: tuple[float, float]
    sensors: tuple[str, ...] = SENSORS
    together: bool = False
    """All of these sensors show it; otherwise one is drawn."""


_BEARING = ("vibration_rms", "acoustic_db", "temperature_c", "current_amp", "pressure_bar")
_COUPLED = ("vibration_rms", "acoustic_db", "pressure_bar", "current_amp")
RECIPES = {
    "spike": Recipe((1, 1), (5, 8)),
    "step": Recipe((2 * DAY, 5 * DAY), (1, 2)),
    "bearing_wear": Recipe((10 * DAY, 20 * DAY), (0.8, 1.1), _BEARING, together=True),
    "broken_correlation": Recipe((2 * DAY, 5 * DAY), (1, 1), _COUPLED),
    "rattle": Recipe((DAY, 3 * DAY), (1.5, 2.2), _BEARING[:2], together=True),
    "stuck_sensor": Recipe((DAY, 4 * DAY), (1, 1)),
    "drifting_sensor": Recipe((7 * DAY, 14 * DAY), (2, 3)),
}
KINDS = tuple(RECIPES)
_SIGNED = ("spike", "step", "drifting_sensor")
FAULTY_SHARE = 0.2  # of a large fleet, in each round


@dataclass(frozen=True)
class Fault:
    """One fault, from reading number `start` up to `end`. What is left out is drawn."""

    turbine: int
    """Its index in the fleet."""
    kind: str
    start: int
    end: int | None = None
    sensors: tuple[str, ...] = ()
    """Most affected first."""
    size: float | None = None
    """In healthy standard deviations; for wear, 1 ends at the degraded bearing's values."""

    @property
    def turbine_id(self) -> str:
        return turbine_name(self.turbine)


def recipe_of(kind: str) -> Recipe:
    if kind not in RECIPES:
        raise InputError(f"{kind!r} is not a kind of fault. Choose from {', '.join(KINDS)}.")
    return RECIPES[kind]


def complete(fault: Fault, random: np.random.Generator) -> Fault:
    recipe = recipe_of(fault.kind)
    drawn = (recipe.sensors[random.integers(len(recipe.sensors))],)
    sensors = tuple(fault.sensors) or (recipe.sensors if recipe.together else drawn)
    if not set(sensors) <= set(SENSORS):
        raise InputError(f"A fault's sensors must be among {', '.join(SENSORS)}.")
    size = random.uniform(*recipe.size)
    if fault.kind in _SIGNED and TURBINETECH_SENSORS[sensors[0]].harmful == "both":
        size *= 1 if random.random() < 0.5 else -1
    length = int(random.integers(*recipe.readings, endpoint=True))
    return replace(
        fault,
        end=fault.start + length if fault.end is None else fault.end,
        sensors=sensors,
        size=size if fault.size is None else fault.size,
    )


def deal(
    kinds: Sequence[str], turbines: int, span: range, random: np.random.Generator
) -> list[Fault]:
    """At most one fault for a turbine, with healthy readings of `span` before and after it."""
    margin = len(span) // 10
    room = len(span) - 2 * margin
    if not kinds or room < 1:
        return []
    count = min(turbines, max(len(kinds), round(turbines * FAULTY_SHARE)))
    order = random.permutation(len(kinds))
    faults = []
    for i, turbine in enumerate(random.choice(turbines, count, replace=False).tolist()):
        fault = complete(Fault(turbine, kinds[order[i % len(kinds)]], 0), random)
        length = min(fault.end or 0, room)
        start = span.start + margin + int(random.integers(room - length, endpoint=True))
        faults.append(replace(fault, start=start, end=start + length))
    return sorted(faults, key=lambda fault: fault.start)


class Cells(NamedTuple):
    """The faulty readings of a block, as parallel arrays."""

    step: NDArray[np.int64]
    turbine: NDArray[np.int64]
    kind: NDArray[np.int64]
    sensors: NDArray[np.bool_]
    size: NDArray[np.float64]
    progress: NDArray[np.float64]

    def of(self, kind: str) -> "Cells":
        chosen = self.kind == KINDS.index(kind)
        return Cells._make(column[chosen] for column in self)


class Schedule:
    """Faults as columns, so that thousands are applied at once."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        whole = [(f.turbine, KINDS.index(f.kind), f.start, f.end) for f in faults]
        self.turbine, self.kind, self.start, self.end = np.array(whole, np.int64).reshape(-1, 4).T
        self.size = np.array([fault.size for fault in faults], np.float64)
        named = [[name in fault.sensors for name in SENSORS] for fault in faults]
        self.sensors = np.array(named, np.bool_).reshape(-1, len(SENSORS))

    def cells(self, numbers: NDArray[np.int64]) -> Cells:
        """What is faulty at these reading numbers, which ascend."""
        near = np.flatnonzero((self.start <= numbers[-1]) & (self.end > numbers[0]))
        column = numbers[:, None]
        step, index = np.nonzero((self.start[near] <= column) & (column < self.end[near]))
        f = near[index]
        progress = (numbers[step] - self.start[f] + 1) / (self.end[f] - self.start[f])
        return Cells(step, self.turbine[f], self.kind[f], self.sensors[f], self.size[f], progress)

    def beginning(self, numbers: NDArray[np.int64], within: int) -> tuple[NDArray[np.int64], ...]:
        """The steps and turbines that are this close to a fault's start."""
        near = (self.start >= numbers[0] - within) & (self.start <= numbers[-1] + within)
        step, index = np.nonzero(abs(numbers[:, None] - self.start[near]) <= within)
        return step, self.turbine[near][index]
