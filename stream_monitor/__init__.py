"""Online anomaly detection for turbine telemetry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_monitor.config import Config
    from stream_monitor.engine import Monitor, Result
    from stream_monitor.events import ReadingBatch

__all__ = ["Config", "Monitor", "ReadingBatch", "Result"]
_HOMES = {"Config": "config", "Monitor": "engine", "Result": "engine", "ReadingBatch": "events"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
