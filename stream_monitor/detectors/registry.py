"""Detectors by the names that the config uses."""

from importlib.metadata import EntryPoint, entry_points

from stream_monitor.detectors.base import Detector
from stream_monitor.errors import InputError

PLUG_INS = "stream_monitor.detectors"
"""The entry point group in which other packages name their detectors."""

# Named, not imported: some bring in libraries that take a second to load.
BUILT_IN = {
    "zscore": "zscore:ZScore",
    "iqr": "iqr:InterquartileRange",
    "mahalanobis": "mahalanobis:Mahalanobis",
    "half_space_trees": "half_space_trees:HalfSpaceTrees",
    "isolation_forest": "isolation_forest:IsolationForest",
    "lof": "lof:LocalOutlierFactor",
    "one_class_svm": "one_class_svm:OneClassSvm",
    "autoencoder": "autoencoder:Autoencoder",
}


def create(name: str, sensors: int) -> Detector:
    """A built-in detector, an installed plug-in, or a class of `river.anomaly`, in that order."""
    if name in BUILT_IN:
        return _load(EntryPoint(name, f"{__package__}.{BUILT_IN[name]}", ""), sensors)
    plug_ins = entry_points(group=PLUG_INS)
    if name in plug_ins.names:
        return _load(plug_ins[name], sensors)

    from stream_monitor.detectors.from_river import CLASSES, FromRiver

    kind = CLASSES.get(name.removeprefix("river.").removeprefix("anomaly."))
    if kind is None:
        raise InputError(
            f"detection.detectors: there is no detector {name!r}. Choose from "
            f"{', '.join([*BUILT_IN, *sorted(plug_ins.names)])}, or River's {', '.join(CLASSES)}."
        )
    return FromRiver(kind, sensors)


def _load(entry: EntryPoint, sensors: int) -> Detector:
    where = f"detection.detectors: {entry.name} ({entry.value})"
    try:
        kind = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"{where} cannot be loaded: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Detector)):
        raise InputError(f"{where} must be a subclass of stream_monitor.detectors.Detector.")
    return kind(sensors)
