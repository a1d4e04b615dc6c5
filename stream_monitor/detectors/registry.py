"""Detectors by the names that the config uses."""

from importlib.metadata import EntryPoint

from stream_monitor.detectors.base import Detector
from stream_monitor.errors import InputError

# Named, not imported: some bring in libraries that take a second to load.
BUILT_IN = {
    "zscore": "zscore:ZScore",
    "iqr": "iqr:InterquartileRange",
    "mahalanobis": "mahalanobis:Mahalanobis",
    "half_space_trees": "half_space_trees:HalfSpaceTrees",
}


def create(name: str, sensors: int) -> Detector:
    if name not in BUILT_IN:
        raise InputError(
            f"detection.detectors: there is no detector {name!r}. Choose from {', '.join(BUILT_IN)}."
        )
    detector: Detector = EntryPoint(name, f"{__package__}.{BUILT_IN[name]}", "").load()(sensors)
    return detector
