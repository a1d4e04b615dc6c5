"""Teaching the baseline at the end of a block, and recalling the memory under it."""

import numpy as np

from stream_monitor.compiled import Array, Record, kernel, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.baseline import difference, predict
from stream_monitor.engine.context import expand, nearest, strangeness, survey
from stream_monitor.engine.ridge import (
    CLIP,
    add_row,
    effect,
    freedom_used,
    mean_prediction,
    step,
)  # fmt: skip
from stream_monitor.engine.tables import CONDITIONS, REGIMES
from stream_monitor.numerics import quantile

LEAST_ROWS = 10  # for a sensor's first fit
WIDEST = 10.0  # spreads of the sensor itself, past which a value is brought in
WILD = 3.0  # widths of the central range outside it, from which a first value is a glitch
REGIME_PRIOR = 40.0  # rows' worth of belief that a regime is as noisy as the rest
TRUSTED = 0.85  # share of an extrapolation that may be wrong
IGNORANCE = 0.6  # spreads that an unknown condition may add, even where none has had an effect


@stage
@kernel
def teach(
    runs: Array, settings: Array, sensors: Array, instruments: Array, blocks: Array,
    inputs: Array, centres: Array, baselines: Array, coefficients: Array, penalties: Array,
    effects: Array, calmness: Array, regime_history: Array, grams: Array, familiar: Array,
    kept_ordinal: Array, kept_values: Array, kept_conditions: Array,
) -> None:  # fmt: skip
    """Learn the rows that have waited a block; during the warm-up, all of them."""
    memory = settings[0].memory
    rows, width = kept_ordinal.shape[1], coefficients.shape[2]
    design, regime, strange = np.empty((rows, width)), np.empty(rows, np.uint8), np.empty(rows)
    added, matrix = np.empty(grams.shape[2]), np.empty((width, width))
    values, work = np.empty(rows), np.empty(max(rows, width))
    change, pull = np.empty(width), np.empty(2 * width)
    for run in runs:
        row, block = run.row, blocks[run.row]
        first, stop = block.taught, block.kept if block.start < settings[0].warmup else block.fresh
        block.untaught, block.taught = first, max(stop, first)
        if stop <= first:
            continue
        lately = block.stop // 4 if block.stop < settings[0].warmup / 2 else memory
        conditions, errors = kept_conditions[row, first:stop], values[: stop - first]
        for i in range(len(errors)):
            strange[i] = _strangest(inputs[row], conditions[i])
        survey(block, inputs[row], centres[row], conditions, memory)
        for pair in range(len(added)):
            added[pair] = 0.0
        for i in range(len(errors)):
            used = expand(inputs[row], conditions[i], design[i])
            regime[i] = nearest(inputs[row], centres[row], block.regimes, conditions[i])[0]
            add_row(added, design[i], used, regime[i], float(block.stride))
        for s in range(len(sensors)):
            baseline, fit, gram = baselines[row, s], coefficients[row, s], grams[row, s]
            for i in range(len(errors)):
                barred = kept_ordinal[row, first + i] < baseline.barred
                errors[i] = np.nan if barred else kept_values[row, first + i, s]
            _extend(baseline, familiar[row, s], inputs[row], conditions, errors)
            if not _prepare(block, baseline, fit, gram, sensors[s].angle, errors, work):
                continue
            fade = min(1.0, memory / (gram[0] + added[0]))
            for pair in range(len(added)):
                gram[pair] = fade * gram[pair] + added[pair]
            for f in range(width):
                penalties[row, s, f] *= fade
            for i in range(len(errors)):
                level = predict(fit, design[i], used, regime[i])
                errors[i] = difference(errors[i], level, sensors[s].angle)
                if np.isnan(errors[i]):
                    add_row(gram, design[i], used, regime[i], -float(block.stride))
            step(baseline, fit, penalties[row, s], gram, calmness[row, :, s],
                 errors, design, regime, used, block.stride,
                 matrix, change, pull, work)  # fmt: skip
            # Errors measured on the rows that were fitted understate those to come.
            young = gram[0] < 8 * width * block.stride
            spent = freedom_used(matrix, penalties[row, s], work) if young else 0.0
            share = min(spent * block.stride / gram[0], 0.8)
            optimism = np.sqrt((1 + share) / (1 - share))
            for i in range(len(errors)):
                errors[i] = optimism * (errors[i] - predict(change, design[i], used, regime[i]))
            for f in range(width):
                fit[f] += change[f]
            baseline.followed += mean_prediction(gram, change) if baseline.ready else 0.0
            baseline.resolution = _resolution(instruments[row, s])
            _learn_spreads(baseline, regime_history[row, :, s], calmness[row, :, s],
                           errors, regime, strange, block.stride, lately)  # fmt: skip
            for k in range(inputs.shape[1]):
                for past in range(2):
                    known = effect(gram, fit, k, inputs.shape[1], past)
                    effects[row, s, k, past] = TRUSTED * known + IGNORANCE * baseline.spread


@loop
def _extend(
    baseline: Record, familiar: Array, inputs: Array, conditions: Array, values: Array
) -> None:
    """Note the range of the context in which this sensor has been learned."""
    baseline.behind = False
    for k in range(len(inputs)):
        own, state = familiar[k], inputs[k]
        if not baseline.spread:
            own.low, own.high = np.inf, -np.inf
        for i in range(len(values)):
            if not np.isnan(values[i]):
                own.low = min(own.low, conditions[i, CONDITIONS * k])
                own.high = max(own.high, conditions[i, CONDITIONS * k])
        baseline.behind |= max(own.low - state.low[0], state.high[0] - own.high) > state.spread / 4


@loop
def _prepare(
    block: Record,
    baseline: Record,
    fit: Array,
    gram: Array,
    angle: bool,
    values: Array,
    work: Array,
) -> bool:
    """Note how widely the sensor itself varies. Returns whether there is enough to learn from."""
    new, count = not baseline.spread, 0
    for i in range(len(values)):
        if not np.isnan(values[i]):
            work[count] = values[i]
            count += 1
    if count < (LEAST_ROWS if new else 1):
        return False
    if new:
        baseline.since = block.start
        _centre(fit, values, work, count, angle)
    usual, squares = fit[0] if new else mean_prediction(gram, fit), 0.0
    widest = np.inf if new else WIDEST * max(baseline.full_spread, baseline.spread)
    for i in range(len(values)):
        if not np.isnan(values[i]):
            values[i] = usual + min(max(difference(values[i], usual, angle), -widest), widest)
            squares += (values[i] - usual) ** 2
    share = count * block.stride / (gram[0] + count * block.stride)
    baseline.full_spread = np.sqrt((1 - share) * baseline.full_spread**2 + share * squares / count)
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
def _learn_spreads(
    baseline: Record, history: Record, calmness: Array,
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
    weight = logs = pooled = 0.0
    for r in range(REGIMES):
        weight += history[r].weight
        logs += history[r].weight * np.log(max(history[r].variance, floor))
    wild = WILD**2 * np.exp(logs / weight)  # one wild regime must not set the tone for the rest
    for r in range(REGIMES):
        pooled += history[r].weight / weight * min(max(history[r].variance, floor), wild)
    baseline.spread = np.sqrt(pooled)
    for r in range(REGIMES):
        own = history[r].variance
        trust = history[r].weight / (history[r].weight + REGIME_PRIOR * stride)
        variance = own if own > wild else trust * own + (1 - trust) * pooled
        calmness[r] = np.sqrt(pooled / max(variance, floor))
        history[r].weight *= min(1.0, memory / weight)


@loop
def _resolution(instrument: Record) -> float:
    """The smallest step that the sensor can show; a guess while it has hardly moved."""
    size = max(abs(instrument.low), abs(instrument.high)) if instrument.changes else 0.0
    level = instrument.low if instrument.changes else instrument.last
    guess = 1.0 if level == np.rint(level) else abs(level) / 50
    step = instrument.step if instrument.changes > 4 else min(instrument.step or guess, guess)
    return float(max(step, 1e-12 * size, 1e-15))


@loop
def _strangest(inputs: Array, conditions: Array) -> float:
    strangest = 0.0
    for k in range(len(inputs)):
        now, past = strangeness(inputs[k], conditions, k)
        strangest = max(strangest, now, past)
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
