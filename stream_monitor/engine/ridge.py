"""Robust ridge regression of one sensor on the context, a block of rows at a time.

A fit's past is summed up in its Gram matrix, stored as the upper triangle row by row. A row of
the design holds the features that `context.expand` wrote, and the regime stands for the rest.
"""

import numpy as np

from stream_monitor.compiled import Array, Record, loop
from stream_monitor.engine.baseline import predict
from stream_monitor.engine.tables import CONDITIONS
from stream_monitor.numerics import factorise, quantile, solve

CLIP = 4.0  # spreads; a reading farther from the fit pulls no harder than one this far
PASSES = 4
# The share of a sensor's variance that one feature is believed to explain, before any data.
PRIOR_VALUE, PRIOR_LAG, PRIOR_SQUARE, PRIOR_REGIME = 0.3, 0.03, 0.01, 0.1
LEAST_SIGNAL = 0.05  # of the noise; the context is never written off entirely
UNUSED = 1e30  # the penalty on a feature that has never varied


@loop
def add_row(gram: Array, features: Array, used: int, regime: int, weight: float) -> None:
    at, width = 0, len(features)
    for f in range(used):
        scaled, target, rest = weight * features[f], gram[at : at + used - f], features[f:used]
        for g in range(len(rest)):
            target[g] += scaled * rest[g]
        if used > 1:
            gram[at + used - f + regime] += scaled
        at += width - f
    if used > 1:
        gram[_place(width, used + regime, used + regime)] += weight


@loop
def _place(width: int, f: int, g: int) -> int:
    return f * width - f * (f + 1) // 2 + g


@loop
def step(
    baseline: Record, fit: Array, penalty: Array, gram: Array, calmness: Array,
    errors: Array, design: Array, regime: Array, used: int, stride: int,
    matrix: Array, change: Array, pull: Array, work: Array,
) -> None:  # fmt: skip
    """Put in `change` what rows with these errors, already in `gram`, add to the fit."""
    new = not baseline.spread
    # A first fit starts as good as unpenalised, and learns from that how noisy the sensor is.
    noise = baseline.full_spread / 100 if new else baseline.spread
    for attempt in range(PASSES):
        if new or not attempt:
            signal = max(baseline.full_spread**2 - noise**2, LEAST_SIGNAL * noise**2, 1e-300)
            lagging = PRIOR_LAG * signal
            if attempt:
                found = _lag_signal(gram, change, used)
                lagging = min(lagging, max(found, PRIOR_LAG * LEAST_SIGNAL * noise**2, 1e-300))
            doubt = max(noise**2, 1e-9 * signal) * max(stride, baseline.correlated)
            _penalise(gram, fit, penalty, used, doubt / signal, doubt / lagging, matrix, pull)
            factorise(matrix)
        clipped = new or not attempt
        for i in range(len(errors)):
            known = predict(change, design[i], used, regime[i]) if attempt else 0.0
            reach = CLIP * noise / (calmness[regime[i]] or 1.0) if attempt else np.inf
            clipped |= abs(errors[i] - known) > reach
            work[i] = stride * (known + min(max(errors[i] - known, -reach), reach))
        if not clipped:
            break
        for f in range(len(fit)):
            change[f] = pull[f]
        for i in range(len(errors)):
            if not np.isnan(errors[i]):
                for f in range(used):
                    change[f] += work[i] * design[i, f]
                change[(used + regime[i]) % len(fit)] += work[i] if used > 1 else 0.0
        solve(matrix, change)
        if new:
            noise = _rough_spread(errors, change, design, regime, used, work)
    for f in range(len(fit)):
        penalty[f] = pull[len(fit) + f]
    if new:
        baseline.spread = noise


@loop
def _penalise(
    gram: Array,
    fit: Array,
    old: Array,
    used: int,
    ratio: float,
    lag_ratio: float,
    matrix: Array,
    pull: Array,
) -> None:
    """Unpack the Gram matrix and hold each feature back by its prior, given noise over signal.

    The fit so far balances the old penalty. `pull` gets what the new one adds, then the new one.
    """
    width, at, scale = len(fit), 0, 0.0
    for f in range(width):
        for g in range(f, width):
            matrix[f, g] = gram[at]
            at += 1
        square = matrix[f, f] / gram[0]
        variance = square - (gram[f] / gram[0]) ** 2
        lag = (f - 1) % CONDITIONS
        scale = max(scale, variance) if lag else variance  # an average is judged as its input is
        held = lag_ratio if lag else ratio / PRIOR_VALUE
        held *= (
            PRIOR_VALUE / PRIOR_SQUARE if f > used // 2 and not lag else 3 if f > used // 2 else 1
        )
        if f >= used:
            penalty = ratio / PRIOR_REGIME + 1e-9 * gram[0]
        elif variance > 1e-9 * square:
            penalty = held * scale + 1e-10 * matrix[f, f]
        else:
            penalty = UNUSED if f else 0.0
        pull[f], pull[width + f] = (old[f] - penalty) * fit[f], penalty
        matrix[f, f] += penalty


@loop
def _lag_signal(gram: Array, fit: Array, used: int) -> float:
    """The variance that a lag explains so far, so that a first fit can drop useless ones."""
    total = 0.0
    for f in range(1, used):
        if (f - 1) % CONDITIONS:
            variance = gram[_place(len(fit), f, f)] / gram[0] - (gram[f] / gram[0]) ** 2
            total += variance * fit[f] ** 2
    return total / used / 2


@loop
def _rough_spread(
    errors: Array, change: Array, design: Array, regime: Array, used: int, work: Array
) -> float:
    count = 0
    for i in range(len(errors)):
        if not np.isnan(errors[i]):
            work[count] = abs(errors[i] - predict(change, design[i], used, regime[i]))
            count += 1
    return quantile(work, count, 0.95) / 1.96  # high enough for a coarse sensor's rare steps


@loop
def freedom_used(matrix: Array, penalty: Array, work: Array) -> float:
    """How many parameters a fit has in effect, given the factor that `step` left in `matrix`."""
    used = 0.0
    for f in range(len(penalty)):
        for g in range(len(penalty)):
            work[g] = f == g
        solve(matrix, work[: len(penalty)])
        used += 1 - penalty[f] * work[f]
    return used


@loop
def mean_prediction(gram: Array, fit: Array) -> float:
    total = 0.0
    for f in range(len(fit)):
        total += gram[f] * fit[f]
    return float(total / gram[0])


@loop
def effect(gram: Array, fit: Array, k: int, inputs: int, past: int) -> float:
    """The spread of what input `k` adds to the prediction, by its value or by its past."""
    mean = square = 0.0
    for a in range(2 * CONDITIONS):
        f = 1 + CONDITIONS * (k + inputs * (a // CONDITIONS)) + a % CONDITIONS
        for b in range(a, 2 * CONDITIONS):
            g = 1 + CONDITIONS * (k + inputs * (b // CONDITIONS)) + b % CONDITIONS
            if (a % CONDITIONS > 0) == past and (b % CONDITIONS > 0) == past:
                mean += gram[f] * fit[f] if a == b else 0.0
                square += (1 + (a != b)) * gram[_place(len(fit), f, g)] * fit[f] * fit[g]
    return float(np.sqrt(max(square / gram[0] - (mean / gram[0]) ** 2, 0.0)))
