"""What a turbine measures."""

from typing import Literal, Self

from pydantic import model_validator

from stream_monitor.config.section import Section


class Channel(Section):
    """One measured quantity."""

    unit: str = ""
    """Shown beside its values."""
    valid_range: tuple[float, float] | None = None
    """Lowest and highest value that the instrument can truly give. Others are sensor faults."""
    angle: bool = False
    """A direction in degrees, so that 359 is next to 1."""

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        if self.valid_range and self.valid_range[0] >= self.valid_range[1]:
            raise ValueError("valid_range must be [lowest, highest]")
        return self


class Sensor(Channel):
    """A channel that is judged."""

    harmful: Literal["rise", "fall", "both"] = "both"
    """The direction that means harm. A settled step the other way becomes the new normal."""
    warn_above: float | None = None
    """A fixed limit that no learning moves: readings above it are flagged."""
    warn_below: float | None = None
    """The same, for readings below it."""
    trip_above: float | None = None
    """A fixed limit: one reading above it opens a critical incident."""
    trip_below: float | None = None
    """The same, for a reading below it."""


class Running(Section):
    """When the turbine counts as running. Other readings are not judged or learned."""

    channel: str
    """A sensor or context channel, such as power or speed."""
    above: float
    """The turbine runs while the channel is above this."""


TURBINETECH_SENSORS = {
    "vibration_rms": Sensor(unit="mm/s", harmful="rise"),
    "temperature_c": Sensor(unit="°C", harmful="rise"),
    "pressure_bar": Sensor(unit="bar"),
    "rotation_rpm": Sensor(unit="rpm"),
    "acoustic_db": Sensor(unit="dB", harmful="rise"),
    "current_amp": Sensor(unit="A"),
}
TURBINETECH_CONTEXT = {"load_pct": Channel(unit="%"), "ambient_c": Channel(unit="°C")}
TURBINETECH_RUNNING = Running(channel="rotation_rpm", above=1800)  # half of synchronous speed
