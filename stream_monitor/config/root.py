"""The whole config."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from stream_monitor.config.console import Console
from stream_monitor.config.detection import Detection
from stream_monitor.config.kafka import Kafka
from stream_monitor.config.limits import MAX_CONTEXT, MAX_SENSORS
from stream_monitor.config.logs import Logs
from stream_monitor.config.plant import (
    TURBINETECH_CONTEXT,
    TURBINETECH_RUNNING,
    TURBINETECH_SENSORS,
    Channel,
    Running,
    Sensor,
)
from stream_monitor.config.section import Section

RESERVED_NAMES = ("turbine_id", "timestamp")


class Config(Section):
    """Stream Monitor's settings."""

    sensors: dict[str, Sensor] = Field(
        default=TURBINETECH_SENSORS, min_length=1, max_length=MAX_SENSORS
    )
    """The channels to judge, by name. A plain list of names works too."""
    context: dict[str, Channel] = Field(default=TURBINETECH_CONTEXT, max_length=MAX_CONTEXT)
    """Channels that explain the sensors, such as load and weather. They are not judged."""
    running: Running | None = None
    """When a turbine counts as running. With no rule, stops are learned from the context.
    Where `rotation_rpm` comes with all of TurbineTech's sensors, the default is above 1800."""
    detection: Detection = Detection()
    logs: Logs = Logs()
    kafka: Kafka = Kafka()
    console: Console = Console()

    @property
    def channels(self) -> tuple[str, ...]:
        """The columns of a reading batch: sensors, then context."""
        return (*self.sensors, *self.context)

    @model_validator(mode="before")
    @classmethod
    def _own_sensors_have_own_context(cls, data: Any) -> Any:
        if isinstance(data, dict) and "sensors" in data and "context" not in data:
            named = data["sensors"] if isinstance(data["sensors"], dict | list | tuple) else ()
            if not any(name in named for name in TURBINETECH_SENSORS):
                return {**data, "context": {}}
            kept = {name: c for name, c in TURBINETECH_CONTEXT.items() if name not in named}
            return {**data, "context": kept}
        return data

    @model_validator(mode="before")
    @classmethod
    def _turbinetech_runs_at_speed(cls, data: Any) -> Any:
        if isinstance(data, dict) and "running" not in data:
            named = data.get("sensors", TURBINETECH_SENSORS)
            if isinstance(named, dict | list | tuple) and all(
                n in named for n in TURBINETECH_SENSORS
            ):
                return {**data, "running": TURBINETECH_RUNNING}
        return data

    @field_validator("sensors", "context", mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and all(isinstance(v, str | int) for v in value):
            value = dict.fromkeys(value)
        if isinstance(value, dict):
            return {str(name): {} if entry is None else entry for name, entry in value.items()}
        return {} if value is None else value

    @model_validator(mode="after")
    def _names_fit_together(self) -> Self:
        for name in self.channels:
            if name in RESERVED_NAMES:
                raise ValueError(f"{name!r} is a field of every reading and cannot name a channel")
            if name in self.sensors and name in self.context:
                raise ValueError(f"{name!r} is under both sensors and context; keep one")
        if self.running and self.running.channel not in self.channels:
            raise ValueError(
                f"running.channel {self.running.channel!r} is not under sensors or context"
            )
        return self
