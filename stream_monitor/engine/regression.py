"""Teaching the baseline: a robust ridge regression of each sensor on the context, by blocks."""

import numpy as np

from stream_monitor.compiled import Array, kernel, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.baseline import difference, predict
from stream_monitor.engine.context import expand, nearest, strangeness, survey
from stream_monitor.engine.tables import CONDITIONS, REGIMES
from stream_monitor.numerics import factorise, quantile, solve

MEMORY_WARMUPS = 8  # the baseline remembers this many warm-ups...
LEAST_MEMORY = 16_384  # ...or readings
LEAST_ROWS = 10  # for a sensor's first fit
CLIP = 4.0  # spreads; a reading farther out pulls no harder than one this far
WILD = 3.0  # widths of the central range outside it, from which a first value is a glitch
# The share of a sensor's variance that one feature is believed to explain, before any data.
PRIOR_VALUE, PRIOR_LAG, PRIOR_SQUARE, PRIOR_REGIME = 0.3, 0.03, 0.03, 0.003
REGIME_PRIOR = 20.0  # rows' worth of belief that a regime is as noisy as the rest
IGNORANCE = 0.3  # spreads that an unknown condition may add, even where none has had an effect


@stage
@kernel
def teach(
    runs: Array, settings: Array, sensors: Array, instruments: Array, blocks: Array,
    inputs: Array, centres: Array, baselines: Array, coefficients: Array, effects: Array,
    calmness: Array, regime_history: Array, gram: Array,
    kept_ordinal: Array, kept_values: Array, kept_conditions: Array,
) -> None:  # fmt: skip
    """Learn the rows that have waited."""
    memory = max(MEMORY_WARMUPS * settings[0].warmup, LEAST_MEMORY)
    rows, width = kept_ordinal.shape[1], gram.shape[1]
    design, regime, strange = np.empty((rows, width)), np.empty(rows, np.uint8), np.empty(rows)
    added, matrix = np.empty((width, width)), np.empty((width, width))
    errors, work, change = np.empty(rows), np.empty(rows), np.empty(width)
    for run in runs:
        row, block = run.row, blocks[run.row]
        first, stop = block.taught, block.kept if block.start < settings[0].warmup else block.fresh
        weight = float(max(stop - first, 0) * block.stride)
        block.untaught, block.taught = first, max(stop, first)
        if not weight:
            continue
        for i in range(first, stop):
            strange[i] = _strangest(inputs[row], kept_conditions[row, i])
        survey(block, inputs[row], centres[row], kept_conditions[row, first:stop], weight)
        _clear(added)
        for i in range(first, stop):
            used = expand(inputs[row], kept_conditions[row, i], design[i])
            regime[i] = nearest(inputs[row], centres[row], block.regimes, kept_conditions[row, i])[
                0
            ]
            _add_row(added, design[i], used, regime[i], block.stride)
        for s in range(len(sensors)):
            baseline, fit, angle = baselines[row, s], coefficients[row, s], sensors[s].angle
            for i in range(first, stop):
                barred = kept_ordinal[row, i] < baseline.barred
                errors[i] = np.nan if barred else kept_values[row, i, s]
            lesson = errors[first:stop], design[first:stop], regime[first:stop], strange[first:stop]
            if _learn(block, baseline, fit, angle, gram[row], added, *lesson, used,
                      calmness[row, :, s], matrix, change, work):  # fmt: skip
                baseline.resolution = _resolution(instruments[row, s])
                _learn_spreads(baseline, regime_history[row, :, s], calmness[row, :, s],
                               lesson[0], lesson[2], lesson[3], block.stride, memory)  # fmt: skip
        block.weight += weight
        fade = min(1.0, memory / block.weight)
        block.weight *= fade
        for f in range(width):
            for g in range(f, width):
                gram[row, f, g] = fade * (gram[row, f, g] + added[f, g])
        for s in range(len(sensors)):
            baselines[row, s].weight *= fade
            for k in range(inputs.shape[1]):
                effect = _effect(gram[row], coefficients[row, s], k, inputs.shape[1])
                effects[row, s, k] = effect + IGNORANCE * baselines[row, s].spread


@loop
def _clear(matrix: Array) -> None:
    for f in range(len(matrix)):
        for g in range(len(matrix)):
            matrix[f, g] = 0.0


@loop
def _strangest(inputs: Array, conditions: Array) -> float:
    strangest = 0.0
    for k in range(len(inputs)):
        strangest = max(strangest, strangeness(inputs[k], conditions, k))
    return strangest


@stage
@loop
def recall(
    runs: Array, sensors: Array, features: Array, blocks: Array, inputs: Array, centres: Array,
    baselines: Array, coefficients: Array, calmness: Array,
    kept_ordinal: Array, kept_values: Array, kept_conditions: Array,
    deviations: Array, residuals: Array,
) -> None:  # fmt: skip
    """Work out the residuals of the whole memory under the present baseline."""
    for run in runs:
        row = run.row
        for i in range(run.stop - run.start):
            conditions = kept_conditions[row, i]
            used = expand(inputs[row], conditions, features)
            regime = nearest(inputs[row], centres[row], blocks[row].regimes, conditions)[0]
            known = _strangest(inputs[row], conditions) < 1
            for s in range(len(sensors)):
                baseline = baselines[row, s]
                level = predict(coefficients[row, s], features, used, regime)
                deviation = difference(kept_values[row, i, s], level, sensors[s].angle)
                good = known and baseline.spread and kept_ordinal[row, i] >= baseline.barred
                deviations[run.start + i, s] = deviation
                residuals[run.start + i, s] = (
                    deviation * calmness[row, regime, s] if good else np.nan
                )


@loop
def _add_row(gram: Array, features: Array, used: int, regime: int, weight: float) -> None:
    """Add to the upper triangle. Of the regimes' features only one is not 0."""
    for f in range(used):
        scaled, target, rest = weight * features[f], gram[f, f:used], features[f:used]
        for g in range(len(target)):
            target[g] += scaled * rest[g]
        if used > 1:
            gram[f, used + regime] += scaled
    if used > 1:
        gram[used + regime, used + regime] += weight


@loop
def _learn(
    block: Array, baseline: Array, fit: Array, angle: bool, gram: Array, added: Array,
    errors: Array, design: Array, regime: Array, strange: Array, used: int, calmness: Array,
    matrix: Array, change: Array, work: Array,
) -> bool:  # fmt: skip
    """Update one sensor's fit. `errors` comes as its values and leaves as their residuals."""
    new, count = not baseline.spread, 0
    for i in range(len(errors)):
        if not np.isnan(errors[i]):
            work[count] = errors[i]
            count += 1
    if count < (LEAST_ROWS if new else 1):
        return False
    if new:
        baseline.since = block.start
        _centre(fit, errors, work, count, angle)
    weight, squares = float(count * block.stride), 0.0
    usual = _mean_prediction(gram, fit) if baseline.weight else fit[0]
    for i in range(len(errors)):
        if not np.isnan(errors[i]):
            squares += difference(errors[i], usual, angle) ** 2
            errors[i] = difference(errors[i], predict(fit, design[i], used, regime[i]), angle)
    share = weight / (baseline.weight + weight)
    baseline.full_spread = np.sqrt((1 - share) * baseline.full_spread**2 + share * squares / count)
    past = baseline.weight / block.weight if baseline.weight else 0.0
    # A first fit starts as good as unpenalised, and learns from each pass how noisy the sensor is.
    noise, clip = (baseline.full_spread / 100, 1e6) if new else (baseline.spread, CLIP)
    for f in range(len(change)):
        change[f] = 0.0
    for _ in range(3 if new else 1):
        for f in range(len(fit)):
            for g in range(f, len(fit)):
                matrix[f, g] = past * gram[f, g] + added[f, g]
        for i in range(len(errors)):
            known = predict(change, design[i], used, regime[i]) if new else 0.0
            if np.isnan(errors[i]):
                _add_row(matrix, design[i], used, regime[i], -block.stride)
                work[i] = 0.0
            else:
                reach = clip * noise if new else clip * noise / calmness[regime[i]]
                reach += 0.0 if new else CLIP * strange[i] * (baseline.full_spread + abs(errors[i]))
                work[i] = block.stride * (known + min(max(errors[i] - known, -reach), reach))
        ratio = block.stride * (noise / baseline.full_spread) ** 2 if baseline.full_spread else 1.0
        _ridge(matrix, design, regime, work, used, max(ratio, 1e-9), change)
        if new:
            noise, clip = _rough_spread(errors, change, design, regime, used, work), CLIP
    for f in range(len(fit)):
        fit[f] += change[f]
    for i in range(len(errors)):
        errors[i] -= predict(change, design[i], used, regime[i])
    if baseline.ready:
        baseline.followed += _mean_prediction(gram, change)
    if new:
        baseline.spread = noise
    baseline.weight += weight
    return True


@loop
def _centre(fit: Array, values: Array, present: Array, count: int, angle: bool) -> None:
    """Start a fit at the middle of its first values, and blank the glitches among them."""
    for f in range(len(fit)):
        fit[f] = 0.0
    if angle:
        east = north = 0.0
        for i in range(count):
            east += np.sin(np.radians(present[i]))
            north += np.cos(np.radians(present[i]))
        fit[0] = np.degrees(np.arctan2(east, north))
        return
    fit[0] = quantile(present, count, 0.5)
    trim = max(0.02, 1 / (count - 1))
    low, high = quantile(present, count, trim), quantile(present, count, 1 - trim)
    reach = WILD * (high - low)
    for i in range(len(values)):
        if not low - reach <= values[i] <= high + reach:
            values[i] = np.nan


@loop
def _ridge(
    matrix: Array, design: Array, regime: Array, targets: Array, used: int, ratio: float,
    solution: Array,
) -> None:  # fmt: skip
    """Solve with each feature held back by its prior, given the ratio of noise to signal."""
    for f in range(len(solution)):
        solution[f] = 0.0
    for i in range(len(design)):
        for f in range(used):
            solution[f] += targets[i] * design[i, f]
        if used > 1:
            solution[used + regime[i]] += targets[i]
    for f in range(1, len(solution)):
        square = matrix[f, f] / matrix[0, 0]
        variance = square - (matrix[0, f] / matrix[0, 0]) ** 2
        prior = PRIOR_VALUE if (f - 1) % CONDITIONS == 0 else PRIOR_LAG
        prior = PRIOR_SQUARE if f > used // 2 else prior
        if f >= used:
            matrix[f, f] += ratio / PRIOR_REGIME + 1e-9 * matrix[0, 0]
        elif variance > 1e-9 * square:
            matrix[f, f] += ratio * variance / prior + 1e-10 * matrix[f, f]
        else:
            matrix[f, f] = 1e200  # a feature that has never varied gets no weight
    factorise(matrix)
    solve(matrix, solution)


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
def _learn_spreads(
    baseline: Array, history: Array, calmness: Array,
    errors: Array, regime: Array, strange: Array, stride: int, memory: float,
) -> None:  # fmt: skip
    """The healthy spread of each regime, and of all together."""
    for i in range(len(errors)):
        if np.isnan(errors[i]):
            continue
        past = history[regime[i]]
        reach = CLIP * baseline.spread / (calmness[regime[i]] or 1.0)
        error = errors[i] if calmness[0] and strange[i] > 1 else min(abs(errors[i]), reach)
        past.weight += stride
        past.variance += (error**2 - past.variance) * stride / past.weight
    floor = (baseline.resolution / 2) ** 2
    weight = logs = 0.0
    for r in range(REGIMES):
        weight += history[r].weight
        logs += history[r].weight * np.log(max(history[r].variance, floor))
    # A geometric mean, so that one wild regime does not set the tone for the rest.
    typical = np.exp(logs / weight)
    baseline.spread = np.sqrt(typical)
    for r in range(REGIMES):
        trust = history[r].weight / (history[r].weight + REGIME_PRIOR * stride)
        variance = trust * history[r].variance + (1 - trust) * max(typical, history[r].variance)
        calmness[r] = np.sqrt(typical / max(variance, floor))
        history[r].weight *= min(1.0, memory / weight)


@loop
def _resolution(instrument: Array) -> float:
    """The smallest step that the sensor can show; a guess while it has hardly moved."""
    size = max(abs(instrument.low), abs(instrument.high)) if instrument.changes else 0.0
    level = instrument.low if instrument.changes else instrument.last
    guess = 1.0 if level == np.rint(level) else abs(level) / 50
    step = instrument.step if instrument.changes > 4 else min(instrument.step or guess, guess)
    return float(max(step, 1e-12 * size, 1e-15))


@loop
def _mean_prediction(gram: Array, fit: Array) -> float:
    total = 0.0
    for f in range(len(fit)):
        total += gram[0, f] * fit[f]
    return float(total / gram[0, 0])


@loop
def _effect(gram: Array, fit: Array, k: int, inputs: int) -> float:
    """The spread of all that input `k` adds to the prediction."""
    mean = square = 0.0
    for a in range(2 * CONDITIONS):
        f = 1 + CONDITIONS * (k + inputs * (a // CONDITIONS)) + a % CONDITIONS
        mean += gram[0, f] * fit[f] / gram[0, 0]
        for b in range(2 * CONDITIONS):
            g = 1 + CONDITIONS * (k + inputs * (b // CONDITIONS)) + b % CONDITIONS
            square += gram[min(f, g), max(f, g)] * fit[f] * fit[g] / gram[0, 0]
    return float(np.sqrt(max(square - mean**2, 0.0)))
