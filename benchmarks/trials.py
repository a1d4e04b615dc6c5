"""The accuracy trials. docs/accuracy.md states each protocol and credits its data."""

import operator
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from methods import Method

from stream_monitor import Config
from stream_monitor.simulator import KINDS, Fault, Fleet, independent_draws

DAY = pd.Timedelta(days=1)
READINGS_A_YEAR = 52_560
EDP_CONTEXT = ["Grd_Prod_Pwr_Avg", "Gen_RPM_Avg", "Amb_WindSpeed_Avg", "Amb_Temp_Avg"]
_GENERATOR = "Gen_Phase1 Gen_Phase2 Gen_Phase3 Gen_SlipRing Gen_Bear Gen_Bear2"
EDP_PARTS = {
    component: [f"{name}_Temp_Avg" for name in names.split()]
    for component, names in {
        "GEARBOX": "Gear_Oil Gear_Bear",
        "GENERATOR": _GENERATOR,
        "GENERATOR_BEARING": _GENERATOR,
        "TRANSFORMER": "HVTrafo_Phase1 HVTrafo_Phase2 HVTrafo_Phase3",
        "HYDRAULIC_GROUP": "Hyd_Oil",
    }.items()
}
EDP = Config(
    sensors={name: {"harmful": "rise"} for part in EDP_PARTS.values() for name in part},
    context=EDP_CONTEXT,
    detection={"warmup": 8640},
)
# Each is 60 healthy days. Every gearbox and generator temperature is worn in every one.
WEAR_STARTS = [("T01", "2016-11-01"), ("T01", "2017-03-15"), ("T07", "2016-12-15")]
LATER_STARTS = ["2016-02-15", "2016-06-01", "2016-09-01", "2016-11-15"]
WEAR_PER_DAY, WEAR_DAYS = 0.25, 60
SEEDS = range(9000, 9010)  # the defaults were chosen on seeds below 100


class Figure(NamedTuple):
    name: str
    value: float
    holds: Callable[[float, float], bool] | None = None
    target: float = np.nan

    @property
    def met(self) -> bool:
        return self.holds is None or self.holds(self.value, self.target)

    @property
    def wanted(self) -> str:
        return {operator.ge: "≥ {:g}", operator.le: "≤ {:g}", None: ""}[self.holds].format(
            self.target
        )


def skab(method: Method, data: Path) -> Iterator[Figure]:
    truth, flags = [], []
    for path in sorted(data.glob("skab/*/*.csv")):
        frame = pd.read_csv(path, sep=";", index_col="datetime")
        config = Config(sensors=list(frame.columns[:8]), detection={"warmup": 400})
        flags.append(method(config, frame).flagged[400:])
        truth.append(frame.anomaly.to_numpy(bool)[400:])
    faulty, flagged = np.concatenate(truth), np.concatenate(flags)
    f1 = 2 * (faulty & flagged).sum() / (faulty.sum() + flagged.sum())
    yield Figure("SKAB F1", f1, operator.ge, 0.82)
    yield Figure("SKAB false alarm rate, %", 100 * flagged[~faulty].mean(), operator.le, 8)


@cache
def edp_turbine(data: Path, turbine: str) -> pd.DataFrame:
    frame = pd.read_csv(data / f"edp/{turbine}.csv.gz", index_col="Timestamp", parse_dates=True)
    return frame.loc[frame.Grd_Prod_Pwr_Avg > 50, list(EDP.channels)]


def edp_counts(method: Method, data: Path, starts: list[str]) -> tuple[int, float, float]:
    """Failures warned, false incidents a year and the percentage flagged, over these starts."""
    logbook = pd.read_csv(data / "edp/failures.csv", sep=";", parse_dates=["Timestamp"])
    warned = false = healthy_readings = flagged = 0
    for (turbine, failures), start in product(logbook.groupby("Turbine_ID"), starts):
        frame = edp_turbine(data, turbine).loc[start:]
        found = method(EDP, frame)
        healthy = found.judged.copy()
        for failure in failures.itertuples():
            ahead = (failure.Timestamp - frame.index) / DAY
            healthy &= (ahead > 60) | (ahead < -30)
            named = found.machine[found.machine.sensor.isin(EDP_PARTS[failure.Component])]
            warned += any(1 <= ahead[reading] <= 60 for reading in named.reading)
        false += healthy[found.machine.reading].sum()
        healthy_readings += healthy.sum()
        flagged += (healthy & found.flagged).sum()
    return warned, false / healthy_readings * READINGS_A_YEAR, 100 * flagged / healthy_readings


def edp_failures(method: Method, data: Path) -> Iterator[Figure]:
    warned, false, flagged = edp_counts(method, data, ["2016-01-01"])
    yield Figure("EDP failures warned, of 9", warned, operator.ge, 6)
    yield Figure("EDP false incidents per turbine-year", false, operator.le, 4)
    yield Figure("EDP healthy readings flagged, %", flagged, operator.le, 1)


def edp_later_starts(method: Method, data: Path) -> Iterator[Figure]:
    """Warming up in other seasons shows how much the figures above owe to one start."""
    _, false, flagged = edp_counts(method, data, LATER_STARTS)
    yield Figure("EDP, later starts: false incidents per turbine-year", false)
    yield Figure("EDP, later starts: healthy readings flagged, %", flagged)


def edp_wear(method: Method, data: Path) -> Iterator[Figure]:
    rises, shares = [], []
    for turbine, start in WEAR_STARTS:
        healthy = edp_turbine(data, turbine)
        days = ((healthy.index - pd.Timestamp(start, tz="UTC")) / DAY).to_numpy()
        healthy, days = healthy[days < WEAR_DAYS], days[days < WEAR_DAYS]
        rise = WEAR_PER_DAY * days.clip(0)
        for sensor in EDP_PARTS["GEARBOX"] + EDP_PARTS["GENERATOR"]:
            found = method(EDP, healthy.assign(**{sensor: np.rint(healthy[sensor] + rise)}))
            named = found.machine.reading[found.machine.sensor == sensor]
            rises.append(min((rise[i] for i in named if days[i] > 0), default=np.inf))
            shares.append(found.flagged[days >= WEAR_DAYS - 10].mean())
    yield Figure("EDP wear: median rise when named, °C", np.median(rises), operator.le, 4)
    yield Figure(f"EDP wear: missed, of {len(rises)}", np.isinf(rises).sum(), operator.le, 0)
    yield Figure("EDP wear: last 10 days flagged, %", 100 * np.mean(shares), operator.ge, 90)


def ims(method: Method, data: Path) -> Iterator[Figure]:
    frame = pd.read_csv(data / "ims/test2.csv").filter(like="Bearing")
    found = method(Config(sensors=list(frame), detection={"warmup": 400}), frame)
    named = min(found.machine.reading[found.machine.sensor == "Bearing 1"], default=len(frame))
    turning = len(frame) - 2  # the last two rows are the stopped rig
    yield Figure("IMS row at which bearing 1 is named", named, operator.le, 560)
    yield Figure(
        "IMS rows not flagged after that", (~found.flagged[named:turning]).sum(), operator.le, 0
    )
    yield Figure("IMS rows flagged before row 500", found.flagged[:500].sum(), operator.le, 0)


def cmapss(method: Method, data: Path, subset: str = "FD001") -> Iterator[Figure]:
    table = pd.read_csv(data / f"cmapss/train_{subset}.txt.gz", sep=r"\s+", header=None)
    table.columns = names = [f"column_{number + 1}" for number in table.columns]
    config = Config(sensors=names[5:], context=names[2:5], detection={"warmup": 50})
    warned, early = [], []
    for _, engine in table.groupby(names[0]):
        found = method(config, engine.set_index(names[1]))
        left = np.arange(len(engine))[::-1]
        warned.append((left[found.machine.reading] >= 25).any())
        early += found.flagged[found.judged & (left > 150)].tolist()
    yield Figure(
        f"C-MAPSS {subset} warned 25 cycles ahead, %", 100 * np.mean(warned), operator.ge, 95
    )
    yield Figure(f"C-MAPSS {subset} early rows flagged, %", 100 * np.mean(early), operator.le, 2)


def cmapss_regimes(method: Method, data: Path) -> Iterator[Figure]:
    return (Figure(figure.name, figure.value) for figure in cmapss(method, data, "FD002"))


def simulated_faults(method: Method, _: Path) -> Iterator[Figure]:
    right = []
    for seed in SEEDS:
        faults = [Fault(t, kind, 1500 + 300 * (seed % 10)) for t, kind in enumerate(KINDS)]
        fleet = Fleet(len(KINDS), 8000, seed, faults)
        frame = fleet.frame()
        for fault in fleet.faults:
            found = method(Config(), frame[frame.turbine_id == fault.turbine_id])
            opened = found.opened[found.opened.reading.between(fault.start, fault.end + 10)]
            kind = "sensor" if fault.kind == "stuck_sensor" else "machine"
            if fault.kind == "spike":
                right.append(found.flagged[fault.start] and opened.empty)
            else:
                blamed = opened.sensor.isin(fault.sensors) & (opened.kind == kind)
                right.append(1 <= len(opened) <= 2 and blamed.all())
    yield Figure(
        f"Simulated faults found and blamed, of {len(right)}", sum(right), operator.ge, len(right)
    )


def simulated_health(method: Method, _: Path) -> Iterator[Figure]:
    frame = Fleet(10, READINGS_A_YEAR, SEEDS[0], faults=()).frame()
    found = [method(Config(), turbine) for _, turbine in frame.groupby("turbine_id")]
    rate = 1e5 * sum(len(f.opened) for f in found) / sum(f.judged.sum() for f in found)
    yield Figure("Simulated false incidents per 100,000", rate, operator.le, 2)
    flagged = np.concatenate([f.flagged[f.judged] for f in found])
    yield Figure("Simulated healthy readings flagged, %", 100 * flagged.mean())


def lone_readings(method: Method, _: Path) -> Iterator[Figure]:
    truth, flags = [], []
    for seed in SEEDS:
        batch, degraded = independent_draws(10_000, seed)
        frame = pd.DataFrame(batch.values, columns=Config().channels)
        flags.append(method(Config(context={}), frame).flagged[1000:])
        truth.append(degraded[1000:])
    faulty, flagged = np.concatenate(truth), np.concatenate(flags)
    yield Figure("Lone degraded readings: precision", faulty[flagged].mean(), operator.ge, 0.9)
    yield Figure("Lone degraded readings: recall", flagged[faulty].mean(), operator.ge, 0.9)


TRIALS = [
    *(skab, edp_failures, edp_later_starts, edp_wear, ims, cmapss, cmapss_regimes),
    *(simulated_faults, simulated_health, lone_readings),
]
