"""What the detectors that are fitted to a sample, and not updated, have in common."""

import math
from abc import abstractmethod

import numpy as np

from stream_monitor.compiled import RUN, Array, Table, record
from stream_monitor.detectors import yardstick
from stream_monitor.detectors.base import NO_CULPRIT, WINDOW, Detector, Tables

SAMPLE = 2 * WINDOW
REPLACED = SAMPLE // 32  # rows that each window swaps into a full sample
REFIT_EVERY = 128  # windows; the baseline follows slow change, so residuals keep their shape
PROGRESS = record(windows="i8", kept="i4", fitted_on="i4", since_fit="i4")


class Fitted(Detector):
    """Keeps a bounded, seeded sample of each turbine's accepted readings, and fits to it.

    A fit is due at first, when the sample has doubled, after a re-baseline, and now and then.
    That depends on the turbine's own readings alone, so a replay fits at the same points.
    """

    probes = 2048
    """Simulated readings that each new model is tried on."""
    enough = SAMPLE
    """Rows beyond which a larger sample is no reason to fit again."""

    @abstractmethod
    def model_tables(self) -> dict[str, Table]:
        """One turbine's fitted model."""

    @abstractmethod
    def fit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        """Fit to the sample, and write the model into this row of the state."""

    @abstractmethod
    def raw_scores(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        """As `score`, on the method's own scale."""

    def tables(self) -> dict[str, Table]:
        return {
            "sample": Table("f4", (SAMPLE, self.sensors)),
            "progress": Table(PROGRESS),
            "marks": Table("f8", (len(yardstick.TAILS),)),
            **self.model_tables(),
        }

    def score(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        self.raw_scores(state, runs, residuals, scores, culprits)
        yardstick.to_rarity(state["marks"], runs, scores)

    def gaussian_quantile(self, tail: float) -> float:
        return -math.log(tail)

    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        for row, start, stop in runs.tolist():
            sample, progress = state["sample"][row], state["progress"][row]
            window, kept, seed = residuals[start:stop], int(progress["kept"]), progress["windows"]
            new = window[len(window) // 2 :] if kept else window  # the first half was seen before
            if kept < SAMPLE:
                new = new[: SAMPLE - kept]
                sample[kept : kept + len(new)] = new
                progress["kept"] = kept = kept + len(new)
            else:
                random = np.random.default_rng(seed)
                chosen = random.permutation(len(new))[:REPLACED]
                sample[random.permutation(SAMPLE)[: len(chosen)]] = new[chosen]
            progress["windows"] += 1
            progress["since_fit"] += 1
            outgrown = 2 * progress["fitted_on"] <= min(kept, self.enough)
            if kept > 1 and (outgrown or progress["since_fit"] >= REFIT_EVERY):
                self._refit(state, row, sample[:kept].astype(np.float64), int(seed))
                progress["fitted_on"], progress["since_fit"] = kept, 0

    def rebaselined(self, state: Tables, row: int) -> None:
        progress = state["progress"][row]
        progress["kept"] = progress["fitted_on"] = 0

    def _refit(self, state: Tables, row: int, sample: Array, seed: int) -> None:
        sample = yardstick.inliers(sample)
        self.fit(state, row, sample, seed)
        rows, weights = yardstick.probes(sample, self.probes, seed)
        scores, culprits = np.empty(len(rows), np.float32), np.full(len(rows), NO_CULPRIT, np.int16)
        self.raw_scores(state, np.array([(row, 0, len(rows))], RUN), rows, scores, culprits)
        state["marks"][row] = yardstick.marks(scores, weights)
