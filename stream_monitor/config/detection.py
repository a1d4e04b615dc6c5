"""How readings are judged."""

import math
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from stream_monitor.config.section import Duration, Section


class Detection(Section):
    """How readings are judged."""

    warmup: int = Field(default=1000, ge=20)
    """Readings of a running turbine that are learned before any is judged."""
    flag_one_in: float = Field(default=10_000, ge=2)
    """The sensitivity: flag what healthy running would show less than once in this many readings.
    A larger number is quieter."""
    detectors: tuple[str, ...] = Field(
        default=(
            *("zscore", "iqr", "mahalanobis", "half_space_trees"),
            *("trend", "neighbours", "rattle"),
        ),
        min_length=1,
    )
    """The detectors that vote: built-in names, River class names or installed plug-ins."""
    votes: int = Field(default=1, ge=1)
    """How many detectors must agree to flag a reading. With 1, the strongest evidence decides."""
    drift: Literal["adwin", "page_hinkley", "kswin"] = "adwin"
    """River's test for whether a sensor's level has moved, and whether it has settled."""
    accept_after: Duration = timedelta(days=30)
    """How long a harmful step must stay level before it becomes the new normal."""

    @property
    def threshold(self) -> float:
        """The score from which a reading is flagged. A score of s means "one in 10**s"."""
        return math.log10(self.flag_one_in)

    @model_validator(mode="after")
    def _votes_can_be_reached(self) -> Self:
        if len(set(self.detectors)) < len(self.detectors):
            raise ValueError("detectors names one detector twice")
        if self.votes > len(self.detectors):
            raise ValueError(f"votes is {self.votes}, but only {len(self.detectors)} detectors run")
        return self
