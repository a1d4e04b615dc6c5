"""How load, weather, heat, age and faults become sensor values.

Arrays are (step, turbine, ...). A step is ten minutes of plant time. Sensors are worked out as
deviations, in units of their healthy spread, and turned into real units last.
"""

import numpy as np
from numpy.typing import NDArray

from stream_monitor.compiled import kernel
from stream_monitor.simulator import turbinetech as plant
from stream_monitor.simulator.faults import Schedule
from stream_monitor.simulator.turbinetech import DAY, SPREAD, TEMPERATURE, Floats

YEAR = 365 * DAY
MEAN_LOAD, LOAD_SPREAD, MEAN_AMBIENT, AMBIENT_SPREAD = 70.0, 12.5, 12.0, 7.5

# An entry per sensor: vibration, temperature, pressure, rotation, acoustic, current.
BY_LOAD = np.array([0.55, 0.8, 0.8, -0.5, 0.6, 0.9])
BY_LOAD_SQUARED = np.array([0.05, 0.06, -0.04, 0, -0.03, 0.03])
BY_AMBIENT = np.array([0, 0.5, -0.3, 0, 0, 0.1])
BY_AGE = np.array([0.4, 0.4, 0, 0, 0.4, 0])  # gained from one repair to the next
NOISE = np.array([0.75, 0.25, 0.42, 0.8, 0.72, 0.35])
SHARED_SHAKING = np.array([0.9, 0.3, 0, 0, 0.88, 0])  # correlation with a common cause
SHARED_FLOW = np.array([0, 0.2, 0.8, 0.75, 0, 0.8])
OWN_NOISE = np.sqrt(1 - SHARED_SHAKING**2 - SHARED_FLOW**2)
AT_REST = np.array([0.15, 0, 1.0, 0, 45, 0.4])
NOISE_AT_REST = np.array([0.02, 1.25, 0.02, 0, 1.0, 0.02])
STEPS_PER_UNIT = 10.0 ** np.array([3, 2, 2, 1, 2, 2, 1, 1])  # resolution of each channel

BUILD_SPREAD = 0.2  # no two turbines are alike
TAIL_FREEDOM = 8  # of the noise's Student's t
NOISE_MEMORY = 0.3  # correlation from one reading to the next
METAL_LAG, CASING_LAG, CASING_SHARE = 3, 12, 0.2  # 30 minutes, and 2 hours
STOP_EVERY, SHORTEST_STOP, LONGEST_STOP = 14 * DAY, 12, 48
REPAIR_EVERY, REPAIR_STOP = YEAR // 2, 36
CLEAR_START = 24  # no stop hides the start of a fault


@kernel
def _follow(target: Floats, rate: Floats, level: Floats) -> Floats:
    out = np.empty_like(target)
    for step in range(target.shape[0]):
        for i in range(target.shape[1]):
            level[i] = level[i] * (1 - rate[step, i]) + target[step, i] * rate[step, i]
            out[step, i] = level[i]
    return out


class Physics:
    """A fleet's hidden state. The values do not depend on how time is cut into blocks."""

    def __init__(
        self, seed: int, first_repair: NDArray[np.int64], day_of_year: int, *, stops: bool
    ) -> None:
        self._turbines, self._first_repair = len(first_repair), first_repair
        self._season, self._stops = (day_of_year - 20) * DAY, stops  # coldest in late January
        self._seed = seed
        self._streams: dict[str, np.random.Generator] = {}
        self._levels: dict[str, Floats] = {}
        self._build = BUILD_SPREAD * self._normal("build", self._turbines, len(SPREAD))
        self._stopped_until = np.zeros(self._turbines, np.int64)

    def advance(self, numbers: NDArray[np.int64], faults: Schedule, *, repairs: bool) -> Floats:
        """The channels at the next reading numbers."""
        since_repair = numbers[:, None] - self._first_repair + REPAIR_EVERY
        stopped = self._stopped(numbers)
        if repairs:
            since_repair %= REPAIR_EVERY
            stopped |= self._stops & (since_repair >= REPAIR_EVERY - REPAIR_STOP)
        stopped[faults.beginning(numbers, CLEAR_START)] = False
        load, ambient = self._load(numbers), self._ambient(numbers)

        effort = ((load - MEAN_LOAD) / LOAD_SPREAD)[..., None]
        heat = ((ambient - MEAN_AMBIENT) / AMBIENT_SPREAD)[..., None]
        level = effort * BY_LOAD + (effort**2 - 1) * BY_LOAD_SQUARED + heat * BY_AMBIENT
        level += (since_repair / REPAIR_EVERY - 0.5)[..., None] * BY_AGE + self._build
        unit_noise = self._noise(len(numbers))
        noise = unit_noise * NOISE
        misreading, frozen = self._add_faults(level, noise, faults, numbers)

        level, noise = plant.HEALTHY + level * SPREAD, noise * SPREAD
        level[stopped], noise[stopped] = AT_REST, unit_noise[stopped] * NOISE_AT_REST
        settles_at = np.where(stopped, ambient, level[..., TEMPERATURE])
        level[..., TEMPERATURE] = (1 - CASING_SHARE) * self._lag("metal", settles_at, 1 / METAL_LAG)
        level[..., TEMPERATURE] += CASING_SHARE * self._lag("casing", settles_at, 1 / CASING_LAG)
        sensors = level + noise + misreading * SPREAD
        sensors[..., plant.VIBRATION] = abs(sensors[..., plant.VIBRATION])
        sensors = self._lag("shown", sensors, np.where(frozen, 0.0, 1.0))
        values = np.dstack([sensors, np.where(stopped, 0, load), ambient])
        rounded: Floats = np.rint(values * STEPS_PER_UNIT) / STEPS_PER_UNIT + 0.0  # no -0.0
        return rounded

    def _add_faults(
        self, level: Floats, noise: Floats, faults: Schedule, numbers: NDArray[np.int64]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Change the machine's level and noise. Returns the instruments' error, and which stick."""
        misreading, frozen = np.zeros_like(level), np.zeros(level.shape, np.bool_)
        cells = faults.cells(numbers)
        for kind, target in (("spike", noise), ("step", level)):
            c = cells.of(kind)
            target[c.step, c.turbine] += c.sensors * c.size[:, None]

        c = cells.of("bearing_wear")
        worn = c.sensors * (c.size * c.progress**2)[:, None]  # slowly at first
        level[c.step, c.turbine] += worn * (plant.DEGRADED - plant.HEALTHY) / SPREAD
        noise[c.step, c.turbine] *= 1 + worn * (plant.DEGRADED_SPREAD / SPREAD - 1)

        c = cells.of("broken_correlation")  # its usual range, but with no tie to the rest
        loose = self._build[c.turbine] + self._normal("loose", *c.sensors.shape) * c.size[:, None]
        level[c.step, c.turbine] = np.where(c.sensors, loose, level[c.step, c.turbine])
        noise[c.step, c.turbine] *= ~c.sensors

        c = cells.of("rattle")
        noise[c.step, c.turbine] += (
            c.sensors * self._normal("rattle", len(c.size), 1) * c.size[:, None]
        )

        c = cells.of("drifting_sensor")
        misreading[c.step, c.turbine] += c.sensors * (c.size * c.progress)[:, None]
        c = cells.of("stuck_sensor")
        frozen[c.step, c.turbine] = c.sensors
        return misreading, frozen

    def _load(self, numbers: NDArray[np.int64]) -> Floats:
        daily = -9 * np.cos(2 * np.pi * (numbers / DAY - 1 / 8))  # lowest at 03:00
        demand = daily[:, None] + 6 * self._wander("demand", (len(numbers), 1), DAY / 2)
        share = 9 * self._wander("share", (len(numbers), self._turbines), DAY / 8)
        load: Floats = np.clip(MEAN_LOAD + demand + share, 25, 100)
        return load

    def _ambient(self, numbers: NDArray[np.int64]) -> Floats:
        season = -9 * np.cos(2 * np.pi * (numbers + self._season) / YEAR)
        daily = -4 * np.cos(2 * np.pi * (numbers / DAY - 1 / 6))
        weather = 3 * self._wander("weather", (len(numbers), 1), 2 * DAY)
        local = 0.7 * self._wander("local", (len(numbers), self._turbines), DAY / 8)
        ambient: Floats = MEAN_AMBIENT + (season + daily)[:, None] + weather + local
        return ambient

    def _noise(self, steps: int) -> Floats:
        """Of unit variance: correlated across sensors and in time, with heavy tails."""
        shape = (steps, self._turbines)
        causes = self._wander("noise", (*shape, len(SPREAD) + 2), 1 / (1 - NOISE_MEMORY))
        mixed = causes[..., :1] * SHARED_SHAKING + causes[..., 1:2] * SHARED_FLOW
        mixed += causes[..., 2:] * OWN_NOISE
        gusts = (TAIL_FREEDOM - 2) / self._stream("gusts").chisquare(TAIL_FREEDOM, (*shape, 1))
        noise: Floats = mixed * np.sqrt(gusts)
        return noise

    def _stopped(self, numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
        # A draw below 1 starts a stop, and says how long it lasts.
        draw = self._stream("stops").uniform(0, STOP_EVERY, (len(numbers), self._turbines))
        length = (SHORTEST_STOP + draw * (LONGEST_STOP - SHORTEST_STOP)).astype(np.int64)
        ends = np.where(self._stops & (draw < 1), numbers[:, None] + length, 0)
        until = np.maximum(np.maximum.accumulate(ends), self._stopped_until)
        self._stopped_until = until[-1]
        stopped: NDArray[np.bool_] = numbers[:, None] < until
        return stopped

    def _wander(self, name: str, shape: tuple[int, ...], memory: float) -> Floats:
        """A process of unit variance that forgets over about `memory` steps."""
        if name not in self._levels:
            self._levels[name] = self._normal(name, *shape[1:]).ravel()
        return self._lag(name, self._normal(name, *shape) * np.sqrt(2 * memory - 1), 1 / memory)

    def _lag(self, name: str, target: Floats, rate: float | Floats) -> Floats:
        """Follow the target by this share of the gap at each step."""
        flat = np.ascontiguousarray(target).reshape(len(target), -1)
        rates = np.full(target.shape, rate).reshape(flat.shape)
        level = self._levels.setdefault(name, flat[0].copy())
        return _follow(flat, rates, level).reshape(target.shape)

    def _normal(self, name: str, *shape: int) -> Floats:
        return self._stream(name).standard_normal(shape)

    def _stream(self, name: str) -> np.random.Generator:
        # A stream for each use, so that a fault changes nothing but its own readings.
        if name not in self._streams:
            self._streams[name] = np.random.default_rng([self._seed, *name.encode()])
        return self._streams[name]
