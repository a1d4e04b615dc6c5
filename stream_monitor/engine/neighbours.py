"""How the sensors' residuals move together, so that each can be told from the others."""

import numpy as np

from stream_monitor.compiled import Array, inlined, kernel, loop
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import Outcome
from stream_monitor.numerics import shrunk_inverse

MEMORY = 2048  # rows
SWEEPS = 4  # enough for several unknown sensors to agree with each other
CLIP = 4.0  # spreads; a row with a residual farther out is shrunk to this
LEAST_VARIANCE = 0.25  # so that a sensor that hardly moves tells nothing about the others
HARMLESS = 3.0  # spreads the harmless way, from which the detectors are not shown a sensor
FARTHEST = 1e6  # spreads; keeps the detectors' sums finite
_DRAWS = np.random.default_rng(0).standard_normal(1009).astype(np.float32)


@inlined
def told_by_others(ties: Array, residuals: Array, s: int) -> np.float32:
    total = np.float32(0)
    for other in range(len(residuals)):
        total += ties[s, other] * residuals[other]
    return total


@loop
def infer(ties: Array, residuals: Array, unknown: Array) -> None:
    """Replace the unknown residuals with what the known ones make most likely."""
    count = 0
    for s in range(len(residuals)):
        residuals[s] = 0 if unknown[s] else residuals[s]
        count += unknown[s]
    for _ in range(SWEEPS if count > 1 else count):
        for s in range(len(residuals)):
            if unknown[s]:
                residuals[s] = told_by_others(ties, residuals, s)


@stage
@loop
def fill(
    runs: Array, sensors: Array, unknown: Array, baselines: Array, ties: Array,
    outcome: Array, residuals: Array, filled: Array, standard: Array,
) -> None:  # fmt: skip
    """Give the detectors complete rows, in spreads, with nothing harmless standing out."""
    for run in runs:
        row = run.row
        for i in range(run.start, run.stop):
            missing = hidden = False
            for s in range(len(sensors)):
                filled[i, s], unknown[s] = residuals[i, s], np.isnan(residuals[i, s])
                missing |= unknown[s]
            if missing:
                infer(ties[row], filled[i], unknown)
            for s in range(len(sensors)):
                standard[i, s] = filled[i, s]
                harmless = filled[i, s] * sensors[s].harm < -HARMLESS * baselines[row, s].spread
                unknown[s] |= harmless or (
                    outcome[i] == Outcome.JUDGED and not baselines[row, s].ready
                )
                hidden |= unknown[s]
            if hidden:
                infer(ties[row], standard[i], unknown)
            for s in range(len(sensors)):
                spread = baselines[row, s].point_spread
                distance = standard[i, s] / spread if spread else 0.0
                standard[i, s] = min(max(distance, -FARTHEST), FARTHEST)


@stage
@loop
def roughen(
    runs: Array, baselines: Array, gap_spreads: Array, kept_ordinal: Array,
    residuals: Array, filled: Array, standard: Array,
) -> None:  # fmt: skip
    """Give inferred residuals their natural scatter, so that none is learned as too well known."""
    for run in runs:
        for i in range(run.start, run.stop):
            for s in range(residuals.shape[1]):
                spread = baselines[run.row, s].point_spread
                if np.isnan(residuals[i, s]) and spread:
                    draw = (kept_ordinal[run.row, i - run.start] * 31 + s * 97) % len(_DRAWS)
                    scatter = _DRAWS[draw] * (gap_spreads[run.row, s] or spread)
                    filled[i, s] += scatter
                    standard[i, s] += scatter / spread


@stage
@kernel
def relate(runs: Array, blocks: Array, baselines: Array, covariance: Array, filled: Array) -> None:
    """Learn the residuals' covariance from the rows just taught."""
    sensors = filled.shape[1]
    spreads, scaled = np.empty(sensors), np.empty(sensors)
    for run in runs:
        row, block = run.row, blocks[run.row]
        count = block.taught - block.untaught
        if count <= 0:
            continue
        scatter = np.zeros((sensors, sensors))
        for s in range(sensors):
            spreads[s] = baselines[row, s].spread or 1.0
        for i in range(run.start + block.untaught, run.start + block.taught):
            farthest = CLIP
            for s in range(sensors):
                scaled[s] = filled[i, s] / spreads[s]
                farthest = max(farthest, abs(scaled[s]))
            for s in range(sensors):
                weighted = scaled[s] * (CLIP / farthest) ** 2
                for other in range(sensors):
                    scatter[s, other] += weighted * scaled[other]
        block.related = min(block.related + count, MEMORY)
        for s in range(sensors):
            for other in range(sensors):
                unit = spreads[s] * spreads[other]
                old = covariance[row, s, other]
                covariance[row, s, other] += (
                    scatter[s, other] * unit - count * old
                ) / block.related


@stage
@kernel
def retie(
    runs: Array, blocks: Array, baselines: Array, covariance: Array, ties: Array, gap_spreads: Array
) -> None:
    """Work out each sensor's regression on the others."""
    sensors = baselines.shape[1]
    spreads, scaled = np.empty(sensors), np.empty((sensors, sensors))
    for run in runs:
        row = run.row
        for s in range(sensors):
            spreads[s] = baselines[row, s].spread or 1.0
        for s in range(sensors):
            for other in range(sensors):
                scaled[s, other] = covariance[row, s, other] / (spreads[s] * spreads[other])
        precision = shrunk_inverse(scaled, blocks[row].related, LEAST_VARIANCE)
        for s in range(sensors):
            gap_spreads[row, s] = spreads[s] / np.sqrt(precision[s, s])
            for other in range(sensors):
                tie = -precision[s, other] / precision[s, s] * spreads[s] / spreads[other]
                ties[row, s, other] = 0.0 if other == s else tie
