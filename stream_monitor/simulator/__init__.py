"""TurbineTech telemetry with known faults."""

from stream_monitor.simulator.draws import independent_draws
from stream_monitor.simulator.faults import KINDS, Fault
from stream_monitor.simulator.fleet import Fleet
from stream_monitor.simulator.turbinetech import CHANNELS, SENSORS

__all__ = ["CHANNELS", "KINDS", "SENSORS", "Fault", "Fleet", "independent_draws"]
