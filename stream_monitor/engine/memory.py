"""A thinned sample of recent readings, which waits here before it teaches."""

import numpy as np

from stream_monitor.compiled import Array, loop
from stream_monitor.detectors.base import WINDOW
from stream_monitor.engine.arrays import stage
from stream_monitor.engine.tables import Fault, Outcome

BLOCK_ROWS = WINDOW // 2
LONGEST_STRIDE = 8  # so that a mature turbine learns every 1,024 readings
HISTORY_SHARE = 2  # a block is at most this share of the history before it


@stage
@loop
def keep(
    runs: Array, blocks: Array, kept_ordinal: Array, kept_values: Array, kept_conditions: Array,
    outcome: Array, ordinal: Array, values: Array, faults: Array, blind: Array,
    conditions: Array,
) -> None:  # fmt: skip
    for run in runs:
        row, block = run.row, blocks[run.row]
        for i in range(run.start, run.stop):
            # An uneven choice within each stride, so that no cycle in the readings is locked on to.
            slot, turn = block.kept - block.fresh, block.kept * 40503 >> 13
            due = block.start + slot * block.stride + (turn & (block.stride - 1))
            if outcome[i] > Outcome.WARMING_UP or ordinal[i] != due:
                continue
            kept_ordinal[row, block.kept] = ordinal[i]
            for s in range(kept_values.shape[2]):
                good = faults[i, s] == Fault.NONE and not blind[i]
                kept_values[row, block.kept, s] = values[i, s] if good else np.nan
            for k in range(conditions.shape[1]):
                kept_conditions[row, block.kept, k] = conditions[i, k]
            block.kept += 1


@stage
@loop
def begin_blocks(
    runs: Array, settings: Array, blocks: Array,
    kept_ordinal: Array, kept_values: Array, kept_conditions: Array,
) -> None:  # fmt: skip
    """Make room in the memory, and plan each turbine's next block. One ends with the warm-up."""
    for run in runs:
        row, block = run.row, blocks[run.row]
        dropped = max(block.kept - BLOCK_ROWS, 0)
        block.kept -= dropped
        block.taught, block.fresh = max(block.taught - dropped, 0), block.kept
        for i in range(block.kept):
            kept_ordinal[row, i] = kept_ordinal[row, i + dropped]
            for s in range(kept_values.shape[2]):
                kept_values[row, i, s] = kept_values[row, i + dropped, s]
            for k in range(kept_conditions.shape[2]):
                kept_conditions[row, i, k] = kept_conditions[row, i + dropped, k]
        block.start = block.stop
        while block.stride < LONGEST_STRIDE and (
            2 * block.stride * BLOCK_ROWS * HISTORY_SHARE <= block.start
        ):
            block.stride *= 2
        block.stop = block.start + BLOCK_ROWS * block.stride
        if block.start < settings[0].warmup < block.stop:
            block.stop = settings[0].warmup
