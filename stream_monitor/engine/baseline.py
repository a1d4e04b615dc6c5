"""What each sensor should read in this context, and what is left unexplained."""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.context import expand
from stream_monitor.engine.tables import CONDITIONS, UNKNOWN, Fault, Outcome

BAND = 4.0  # spreads each way in the band that is shown; about one healthy reading in 10**4 is out
UNSETTLED = 2.0  # spreads off after an upset, from which a sensor is given time to come back
SETTLED = 0.5  # spreads off, under which it is back
SETTLING_SHARE = 8  # the slowest settling that is excused takes this share of a warm-up...
SHORTEST_SETTLING = 100  # ...or this many readings, to fall by a factor of e


@stage
@loop
def expect(
    runs: Array, settings: Array, sensors: Array, features: Array,
    inputs: Array, baselines: Array, coefficients: Array, effects: Array, calmness: Array,
    familiar: Array, outcome: Array, values: Array, faults: Array, conditions: Array, doubts: Array,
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
                    slack += doubts[i, k, 0] * effects[row, s, k, 0]
                    slack += doubts[i, k, 1] * effects[row, s, k, 1]
                if baseline.behind:
                    slack = max(
                        slack,
                        _unlearned(familiar[row, s], inputs[row], effects[row, s], conditions[i]),
                    )
                if faults[i, s] == Fault.NONE:
                    residual = difference(values[i, s], level, sensors[s].angle)
                    residual -= min(max(residual, -slack), slack)
                    settling = False
                    if upset[i] or baseline.allowance:
                        settling = _settle(baseline, residual, upset[i], fading)
                        slack += abs(baseline.allowance)
                    if settling:
                        faults[i, s] = Fault.SETTLING if upset[i] < UNKNOWN else Fault.NONE
                    else:
                        baseline.level += (residual - baseline.level) * (1 / 32)
                        residuals[i, s] = residual * calmness[row, regime[i], s]
                    if baseline.ready:
                        outcome[i] = Outcome.JUDGED
                if baseline.ready:
                    expected[i, s] = level % 360 if sensors[s].angle else level
                    margin[i, s] = (
                        BAND * baseline.point_spread / calmness[row, regime[i], s] + slack
                    )


@inlined
def predict(coefficients: Array, features: Array, used: int, regime: int) -> float:
    linear = coefficients[0]
    curved = coefficients[used + regime] if used > 1 else 0.0
    half = np.uint32(used // 2)
    for f in range(np.uint32(1), half + np.uint32(1)):  # two sums, which run side by side
        linear += coefficients[f] * features[f]
        curved += coefficients[f + half] * features[f + half]
    return float(linear + curved)


@inlined
def difference(value: float, level: float, angle: bool) -> float:
    return (value - level + 180) % 360 - 180 if angle else value - level


@loop
def _unlearned(familiar: Array, inputs: Array, effects: Array, conditions: Array) -> float:
    """The slack of a sensor that has not been learned in conditions that the others have."""
    slack = 0.0
    for k in range(len(inputs)):
        condition = conditions[CONDITIONS * k]
        outside = max(condition - familiar[k].high, familiar[k].low - condition, 0.0)
        slack += outside * inputs[k].per_spread * (effects[k, 0] + effects[k, 1])
    return slack


@loop
def _settle(baseline: Record, residual: float, upset: int, fading: float) -> bool:
    """Whether a sensor is still on its way back from an upset, to where it was or should be."""
    moved = residual - min(max(residual, min(baseline.level, 0.0)), max(baseline.level, 0.0))
    if upset and abs(moved) > UNSETTLED * baseline.spread:
        baseline.allowance, baseline.settling = moved, moved
    reach = BAND * baseline.spread
    baseline.settling = min(max(baseline.settling + (moved - baseline.settling) / 5, -reach), reach)
    baseline.allowance *= fading
    side = np.sign(baseline.allowance)
    if min(baseline.settling * side, abs(baseline.allowance)) < SETTLED * baseline.spread:
        baseline.allowance = 0.0
    return bool(baseline.allowance and -reach < moved * side < abs(baseline.allowance) + reach)
