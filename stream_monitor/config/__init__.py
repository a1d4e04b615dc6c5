"""Settings, validated by pydantic. The defaults are TurbineTech's."""

from stream_monitor.config.detection import Detection
from stream_monitor.config.plant import Channel, Running, Sensor
from stream_monitor.config.root import Config

__all__ = ["Channel", "Config", "Detection", "Running", "Sensor"]
