"""The detectors of a config: running them, and counting their votes."""

import numpy as np

from stream_monitor import detectors
from stream_monitor.compiled import Array, Record, Table, loop
from stream_monitor.detectors.base import NO_CULPRIT, Tables
from stream_monitor.engine import calibration
from stream_monitor.engine.arrays import Arrays, stage
from stream_monitor.engine.calibration import rarity
from stream_monitor.engine.tables import TREND_DETECTORS, Fault, Outcome

PREFIX = "detector:"
CRITICAL = 3.0  # times the threshold
NOTABLE = 1.5  # spreads; a culprit nearer to expected than this is no fault, however rare
WARNING, TRIP = 1, 2
TELLING = 2.0  # a score from which it matters which sensor is behind it


class Panel:
    """The detectors that score single readings."""

    def __init__(self, names: list[str], sensors: int) -> None:
        self._members = {name: detectors.create(name, sensors) for name in names}
        self.tables: dict[str, Table] = {}
        self._keys: dict[str, dict[str, str]] = {}
        for name, member in self._members.items():
            own = member.tables()
            self._keys[name] = {table: f"{PREFIX}{name}:{table}" for table in own}
            self.tables |= {self._keys[name][table]: own[table] for table in own}
        members = self._members.values()
        gaussian = [[m.gaussian_quantile(tail) for tail in calibration.TAILS] for m in members]
        self.theory = {
            "gaussian": np.array(gaussian, np.float64).reshape(len(names), len(calibration.TAILS)),
            "widest": np.array([member.widest for member in members], np.float64),
        }

    def make_room(self, arrays: Arrays) -> None:
        shape = len(self._members), len(arrays["standard"])
        arrays["raw"] = np.empty(shape, np.float32)
        arrays["culprits"] = np.full(shape, NO_CULPRIT, np.int16)

    def score(self, arrays: Arrays, runs: Array) -> None:
        for d, (name, member) in enumerate(self._members.items()):
            outputs = arrays["raw"][d], arrays["culprits"][d]
            member.score(self._state(name, arrays), runs, arrays["standard"], *outputs)

    def learn(self, arrays: Arrays) -> None:
        for name, member in self._members.items():
            member.learn(self._state(name, arrays), arrays["runs"], arrays["standard"])

    def rebaselined(self, arrays: Arrays, row: int) -> None:
        for name, member in self._members.items():
            member.rebaselined(self._state(name, arrays), row)

    def _state(self, name: str, arrays: Arrays) -> Tables:
        return {table: arrays[key] for table, key in self._keys[name].items()}


@stage
@loop
def vote(
    runs: Array, settings: Array, sensors: Array, voters: Array, tails: Array,
    outcome: Array, values: Array, faults: Array, residuals: Array, standard: Array,
    raw: Array, culprits: Array, trend_scores: Array,
    evidence: Array, detector_scores: Array, score: Array, flagged: Array, critical: Array,
) -> None:  # fmt: skip
    """Score each reading by its strongest evidence, or the k-th strongest where k must agree."""
    rule = settings[0]
    for run in runs:
        for i in range(run.start, run.stop):
            strongest = np.float32(0 if outcome[i] == Outcome.JUDGED else np.nan)
            for v in range(len(voters)):
                d = voters[v] - len(TREND_DETECTORS)
                if outcome[i] != Outcome.JUDGED:
                    opinion = np.float32(np.nan)
                elif d < 0:
                    opinion = trend_scores[i, voters[v]]
                else:
                    opinion = np.float32(rarity(tails[run.row, d], raw[d, i]))
                    if opinion > min(TELLING, rule.threshold):
                        s = _culprit(culprits[d, i], residuals[i], standard[i])
                        if standard[i, s] * sensors[s].harm < 0 or abs(standard[i, s]) < NOTABLE:
                            opinion = np.float32(min(TELLING, rule.threshold / 2))
                        elif opinion > abs(evidence[i, s]):
                            evidence[i, s] = opinion
                detector_scores[i, v] = opinion
                strongest = opinion if opinion > strongest else strongest
            if outcome[i] != Outcome.JUDGED:
                for s in range(len(sensors)):
                    evidence[i, s] = 0
            elif rule.votes > 1:
                strongest = _seconded(detector_scores[i], rule.votes)
                for s in range(len(sensors)):
                    evidence[i, s] = min(evidence[i, s], strongest)
            score[i] = strongest
            if rule.has_limits and outcome[i] != Outcome.REPEAT:
                _apply_limits(
                    rule, sensors, outcome[i], values[i], faults[i], evidence[i], score[i:]
                )
            flagged[i] = score[i] >= np.float32(rule.threshold)
            critical[i] = score[i] >= np.float32(CRITICAL * rule.threshold)


@loop
def _culprit(named: int, residuals: Array, standard: Array) -> int:
    if 0 <= named < len(standard) and not np.isnan(residuals[named]):
        return int(named)
    culprit, farthest = 0, -1.0
    for s in range(len(standard)):
        if abs(standard[s]) > farthest and not np.isnan(residuals[s]):
            culprit, farthest = s, abs(standard[s])
    return culprit


@loop
def _seconded(opinions: Array, votes: int) -> np.float32:
    best = np.float32(0)
    for opinion in opinions:
        backers = 0
        for other in opinions:
            backers += other >= opinion
        best = opinion if backers >= votes and opinion > best else best
    return best


@loop
def past_limit(sensor: Record, value: float, fault: int, outcome: int) -> int:
    """Which fixed limit a value is past, if any. A stopped turbine may read as low as it likes."""
    if fault == Fault.MISSING or fault > Fault.FROZEN:
        return 0
    running = outcome != Outcome.STOPPED
    if value > sensor.trip_above or (running and value < sensor.trip_below):
        return TRIP
    return WARNING if value > sensor.warn_above or (running and value < sensor.warn_below) else 0


@loop
def _apply_limits(
    rule: Record, sensors: Array, outcome: int, values: Array, faults: Array,
    evidence: Array, score: Array,
) -> None:  # fmt: skip
    for s in range(len(sensors)):
        past = past_limit(sensors[s], values[s], faults[s], outcome)
        if past:
            least = np.float32(CRITICAL * rule.threshold if past == TRIP else rule.threshold)
            evidence[s] = max(evidence[s], least)
            score[0] = score[0] if score[0] > least else least
