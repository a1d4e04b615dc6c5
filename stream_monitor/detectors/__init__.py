"""Detectors of single readings: one method a file, behind the contract in `base`."""

from stream_monitor.detectors.base import Detector
from stream_monitor.detectors.registry import BUILT_IN, create

__all__ = ["BUILT_IN", "Detector", "create"]
