"""What a monitor has learned, as plain arrays."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class State:
    """Everything needed to go on exactly where some turbines left off."""

    turbine_ids: list[str]
    arrays: dict[str, NDArray[Any]]
    """Numeric arrays, each with a row per turbine."""
    layout: dict[str, list[str]]
    """Names along the arrays' other axes, so that a changed config keeps what still applies."""
