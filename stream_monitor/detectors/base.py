"""The contract between the engine and a detector."""

from abc import ABC, abstractmethod
from typing import TypeAlias

from stream_monitor.compiled import Array, Table

WINDOW = 256
"""The most readings that one call of `learn` gets for a turbine."""
NO_CULPRIT = -1

Tables: TypeAlias = dict[str, Array]


class Detector(ABC):
    """Scores single readings for a whole fleet. Higher always means more anomalous.

    `residuals` has a row per reading and a column per sensor: how far each is from expected, in
    healthy standard deviations, as finite float32. Each of `runs` says that the rows
    `start:stop` belong to the turbine whose state is at `row`.

    All that a detector learns must be in `state`, which holds the arrays that `tables` asks for,
    with a row per turbine and zero at first. The engine stores and restores them.
    """

    widest = 2.5
    """How far a heavy tail may raise its Gaussian limit, so that extremes are still flagged."""

    def __init__(self, sensors: int) -> None:
        self.sensors = sensors

    @abstractmethod
    def tables(self) -> dict[str, Table]:
        """The state of one turbine."""

    @abstractmethod
    def learn(self, state: Tables, runs: Array, residuals: Array) -> None:
        """Take in each turbine's window of accepted readings, which advances by half each time."""

    @abstractmethod
    def score(
        self, state: Tables, runs: Array, residuals: Array, scores: Array, culprits: Array
    ) -> None:
        """Fill `scores` for the runs, on any scale, with NaN until ready. Change no state.

        `culprits` may be set to the sensor most to blame; otherwise it is the farthest one.
        """

    def gaussian_quantile(self, tail: float) -> float | None:
        """The score that a share `tail` of Gaussian residuals exceeds, if theory knows it.

        With it, the detector votes before its scores have been observed, and its limit is never
        tighter than this.
        """
        return None

    def rebaselined(self, state: Tables, row: int) -> None:  # noqa: B027 - optional
        """Hear that a turbine has a new normal, before the next `learn`."""
