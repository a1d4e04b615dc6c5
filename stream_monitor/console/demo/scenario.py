"""What happens to the demo's fleet."""

import threading
from collections.abc import Iterator
from datetime import timedelta

from stream_monitor.config import Config
from stream_monitor.console.incidents import Incident
from stream_monitor.events import ReadingBatch
from stream_monitor.events.times import to_datetime
from stream_monitor.simulator import KINDS, Fault, Fleet
from stream_monitor.simulator.turbinetech import DAY

TURBINES = 24
STEP_SECONDS = 0.1  # for each ten minutes of plant time
SETTLING = 3 * DAY  # after the warm-up, which stops make longer


class Scenario:
    """A past that is run through at once, and then a present with faults in it, for ever."""

    def __init__(self, config: Config) -> None:
        self.now = self._live = live = config.detection.warmup + SETTLING
        """The number of the reading that the fleet has reached."""
        lasting = live + 20 * DAY  # about five minutes, to leave time for a look and an answer
        opening = [
            Fault(6, "step", live + 3, lasting, ("temperature_c",), size=3),
            Fault(11, "stuck_sensor", live, lasting, ("pressure_bar",)),
            Fault(16, "bearing_wear", live - DAY, live + 10 * DAY),
            Fault(2, "rattle", live + 30, live + 4 * DAY, size=2.5),
            Fault(20, "broken_correlation", live + 60, lasting, ("current_amp",)),
        ]
        # The simulator deals its own faults after what it takes for the warm-up.
        self._fleet = Fleet(TURBINES, None, faults=[*opening, *KINDS], warmup=live + 2 * DAY)
        self._steps = self._fleet.batches(size=TURBINES * DAY)
        self._rest: ReadingBatch | None = None

    def past(self) -> Iterator[ReadingBatch]:
        for batch in self._steps:
            old = batch.time < self._fleet.time_of(self._live)
            if old.any():
                yield batch[old]
            if not old.all():
                self._rest = batch[~old]
                return

    def present(self, stop: threading.Event) -> Iterator[ReadingBatch]:
        """One reading of each turbine at a time. It goes on from `past`."""
        batch = self._rest
        while batch:
            for start in range(0, len(batch), TURBINES):
                if stop.wait(STEP_SECONDS):
                    return
                yield batch[start : start + TURBINES]
                self.now += 1
            batch = next(self._steps)

    def faults(self) -> list[Fault]:
        """The lasting faults that have begun."""
        return [f for f in self._fleet.faults if f.start < self.now and f.kind != "spike"]

    def delay(self, fault: Fault, incident: Incident) -> timedelta | None:
        """How long after the fault's start the incident opened, if it blames its sensor most."""
        start, end = (to_datetime(self._fleet.time_of(n or 0)) for n in (fault.start, fault.end))
        about = incident.turbine_id == fault.turbine_id and any(
            sensor.name in fault.sensors for sensor in incident.sensors[:1]
        )
        opened = incident.opened
        return opened - start if about and opened and start <= opened <= end else None
