"""What each sensor should read in this context, and what is left unexplained."""

import numpy as np

from stream_monitor.compiled import Array, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.context import expand
from stream_monitor.engine.tables import Fault, Outcome

BAND = 4.0  # spreads each way in the band that is shown; about one healthy reading in 10**4 is out
UNSETTLED = 2.0  # spreads off after an upset, from which a sensor is given time to come back
SETTLING_SHARE = 8  # the slowest settling that is excused takes this share of a warm-up...
SHORTEST_SETTLING = 100  # ...or this many readings, to fall by a factor of e


@stage
@loop
def expect(
    runs: Array, settings: Array, sensors: Array, features: Array,
    inputs: Array, baselines: Array, coefficients: Array, effects: Array, calmness: Array,
    outcome: Array, values: Array, faults: Array, conditions: Array, doubts: Array,
    regime: Array, upset: Array, expected: Array, margin: Array, residuals: Array,
) -> None:  # fmt: skip
    fading = 1 - 1 / max(settings[0].warmup / SETTLING_SHARE, SHORTEST_SETTLING)
    for run in runs:
        row = run.row
        for i in range(run.start, run.stop):
            for s in range(len(sensors)):
                expected[i, s] = margin[i, s] = residuals[i, s] = np.nan
            if outcome[i] != Outcome.WARMING_UP:
                continue
            used = expand(inputs[row], conditions[i], features)
            for s in range(len(sensors)):
                baseline = baselines[row, s]
                if not baseline.spread:
                    continue
                level = predict(coefficients[row, s], features, used, regime[i])
                slack = 0.0
                for k in range(inputs.shape[1]):
                    slack += doubts[i, k] * effects[row, s, k]
                if faults[i, s] == Fault.NONE:
                    residual = difference(values[i, s], level, sensors[s].angle)
                    residual -= min(max(residual, -slack), slack)
                    if upset[i] or baseline.allowance:
                        excused = _settle(baseline, residual, upset[i], fading)
                        residual, slack = residual - excused, slack + abs(excused)
                    baseline.level += (residual - baseline.level) * (1 / 32)
                    residuals[i, s] = residual * calmness[row, regime[i], s]
                    if baseline.ready:
                        outcome[i] = Outcome.JUDGED
                if baseline.ready:
                    expected[i, s] = level % 360 if sensors[s].angle else level
                    margin[i, s] = (
                        BAND * baseline.point_spread / calmness[row, regime[i], s] + slack
                    )


@loop
def predict(coefficients: Array, features: Array, used: int, regime: int) -> float:
    linear = coefficients[0]
    curved = coefficients[used + regime] if used > 1 else 0.0
    half = np.uint32(used // 2)
    for f in range(np.uint32(1), half + np.uint32(1)):  # two sums, which run side by side
        linear += coefficients[f] * features[f]
        curved += coefficients[f + half] * features[f + half]
    return float(linear + curved)


@loop
def difference(value: float, level: float, angle: bool) -> float:
    return (value - level + 180) % 360 - 180 if angle else value - level


@loop
def _settle(baseline: Array, residual: float, upset: bool, fading: float) -> float:
    """Excuse what an upset did to a sensor until it is back where it was, or should have been."""
    moved = residual - baseline.level
    if upset and (abs(moved) > UNSETTLED * baseline.spread or baseline.allowance):
        baseline.allowance = moved + np.sign(moved) * UNSETTLED * baseline.spread
        baseline.settling = moved
    baseline.settling += (moved - baseline.settling) / 8
    baseline.allowance *= fading
    if baseline.settling * baseline.allowance <= 0 or abs(baseline.allowance) < baseline.spread / 4:
        baseline.allowance = 0.0
    return float(min(max(moved, min(baseline.allowance, 0.0)), max(baseline.allowance, 0.0)))
