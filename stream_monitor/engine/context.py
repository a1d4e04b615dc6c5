"""The operating context: its recent history, its regimes, and how familiar it is."""

import numpy as np

from stream_monitor.compiled import Array, Record, inlined, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import CONDITIONS, LAGS, REGIMES, UNKNOWN, Fault, Outcome

JUMP = 6.0  # usual swings; a move this sudden starts a transient that no fit can be trusted on
STRANGE = 1.0  # spreads outside the range seen, from which a transient lasts
SIGMAS = 4.0  # how far an input that is not being sent may have moved, in its spreads
RESTART = 24  # readings; a cold machine must not be learned, however new its context
REGIME_RADIUS = 0.4  # spreads; it grows with each regime founded, to keep room for a truly new one
REGIME_ROWS = 3  # a regime needs more than a stray reading or two


@stage
@loop
def describe(
    runs: Array, sources: Array, blocks: Array, inputs: Array, centres: Array,
    outcome: Array, values: Array, faults: Array,
    conditions: Array, doubts: Array, regime: Array, upset: Array, blind: Array,
) -> None:  # fmt: skip
    """Turn each usable reading's context into conditions."""
    for run in runs:
        block = blocks[run.row]
        for i in range(run.start, run.stop):
            if outcome[i] != Outcome.WARMING_UP:
                continue
            jumped = unknown = lost = False
            for k in range(len(sources)):
                state, c = inputs[run.row, k], sources[k].channel
                if faults[i, c] == Fault.NONE:
                    _take(state, values[i, c], sources[k].phase)
                else:
                    state.stale = min(state.stale + state.seen, 2**30)
                conditions[i, CONDITIONS * k] = state.held
                for lag in range(len(LAGS)):
                    state.lagged[lag] += (state.held - state.lagged[lag]) * (1 / LAGS[lag])
                    conditions[i, CONDITIONS * k + 1 + lag] = state.lagged[lag]
                doubt, past = strangeness(state, conditions[i], k)
                jumped |= state.swing > 0 and abs(state.held - state.lagged[1]) > JUMP * state.swing
                unknown |= max(doubt, past) > STRANGE
                if state.stale and state.spread:
                    swing = state.swing * state.per_spread
                    drift = swing * max(np.sqrt(2 * state.stale / LAGS[1]), swing)
                    moved = SIGMAS * min(drift, np.sqrt(2))
                    doubt, past, lost = doubt + moved, past + moved, lost or moved > SIGMAS
                doubts[i, k, 0], doubts[i, k, 1] = doubt, past
            block.upset = jumped or (block.upset and unknown)
            block.restarting = RESTART if upset[i] else max(block.restarting - 1, 0)
            if block.upset:
                upset[i] = UNKNOWN if unknown and not block.restarting else 1
            blind[i] = lost
            regime[i] = nearest(inputs[run.row], centres[run.row], block.regimes, conditions[i])[0]


@inlined
def _take(state: Record, value: float, phase: float) -> None:
    if not np.isnan(phase):
        value = np.sin(np.radians(value + phase))
    if not state.seen:
        state.origin, state.seen = value, True
    state.held, state.stale = value - state.origin, 0


@inlined
def strangeness(state: Record, conditions: Array, k: int) -> tuple[float, float]:
    """How far input `k`, and its averages, are outside the range learned, in its spreads."""
    now = past = np.float32(0)
    for lag in range(CONDITIONS):
        condition = conditions[CONDITIONS * k + lag]
        outside = max(condition - state.high[lag], state.low[lag] - condition, np.float32(0))
        now, past = (now, max(past, outside)) if lag else (outside, past)
    if not state.spread:  # it had never moved
        return SIGMAS * (now > 0), SIGMAS * (past > 0)
    return float(now * state.per_spread), float(past * state.per_spread)


@inlined
def nearest(inputs: Array, centres: Array, regimes: int, conditions: Array) -> tuple[int, float]:
    """The closest regime, and the squared distance to it in spreads."""
    best, least = 0, np.float32(np.inf)
    for r in range(regimes):
        distance = np.float32(0)
        for k in range(len(inputs)):
            distance += ((conditions[CONDITIONS * k] - centres[r, k]) * inputs[k].per_spread) ** 2
        best = r if distance < least else best
        least = min(least, distance)
    return best, float(least)


@inlined
def expand(inputs: Array, conditions: Array, features: Array) -> int:
    """Write the level, the conditions and their squares; return where the regimes' places begin.

    Outside the range learned a square goes on as a straight line.
    """
    count = CONDITIONS * len(inputs)
    features[0] = 1.0
    for k in range(len(inputs)):
        for lag in range(CONDITIONS):
            at = CONDITIONS * k + lag
            condition = np.float64(conditions[at])
            known = min(max(condition, inputs[k].low[lag]), inputs[k].high[lag])
            features[1 + at] = condition
            features[1 + count + at] = known * (2 * condition - known)
    return 1 + 2 * count


@loop
def survey(block: Record, inputs: Array, centres: Array, conditions: Array, memory: int) -> None:
    """Learn the range, spread and regimes of some rows of conditions."""
    weight = len(conditions) * block.stride
    share = weight / (block.weight + weight)
    for k in range(len(inputs)):
        state, total, squares, swings = inputs[k], 0.0, 0.0, 0.0
        for i in range(len(conditions)):
            row = conditions[i, CONDITIONS * k :]
            for lag in range(CONDITIONS):
                first = i == 0 and not block.weight
                state.low[lag] = row[lag] if first else min(state.low[lag], row[lag])
                state.high[lag] = row[lag] if first else max(state.high[lag], row[lag])
            total += row[0]
            squares += np.float64(row[0]) ** 2
            swings += (row[0] - row[2]) ** 2
        mean = total / len(conditions)
        variance = (
            max(squares / len(conditions) - mean**2, 0.0) + (1 - share) * (mean - state.mean) ** 2
        )
        state.mean += share * (mean - state.mean)
        state.spread = np.sqrt((1 - share) * state.spread**2 + share * variance)
        state.per_spread = 1 / state.spread if state.spread else 0.0
        state.swing = np.sqrt((1 - share) * state.swing**2 + share * swings / len(conditions))
    block.weight = min(block.weight + weight, memory)
    while len(inputs) and block.regimes < REGIMES and _found(block, inputs, centres, conditions):
        block.regimes += 1


@loop
def _found(block: Record, inputs: Array, centres: Array, conditions: Array) -> bool:
    """Put the next centre at the row farthest from all, if several rows are far enough."""
    radius = REGIME_RADIUS * (1 + max(block.regimes - 5, 0) * 2)
    far, farthest = 0, 0.0
    for i in range(len(conditions)):
        distance = nearest(inputs, centres, block.regimes, conditions[i])[1]
        far += distance > radius**2
        if distance > farthest:
            farthest = distance
            for k in range(len(inputs)):
                centres[block.regimes, k] = conditions[i, CONDITIONS * k]
    return far >= REGIME_ROWS or not block.regimes
