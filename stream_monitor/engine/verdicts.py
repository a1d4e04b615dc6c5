"""What an operator's verdict does to a turbine's state."""

from collections.abc import Iterator

import numpy as np

from stream_monitor.engine import rebaseline
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.drift import Move, Reason
from stream_monitor.engine.narrator import Narrator, id_of
from stream_monitor.events import Feedback, IncidentEvent
from stream_monitor.events.messages import Kind, Verdict

KINDS: dict[Kind, str] = {"machine": "alarms", "sensor": "fault_alarms"}
ENDING: tuple[Verdict, ...] = ("false-alarm", "new-normal")


def apply(arrays: Arrays, narrator: Narrator, row: int, feedback: Feedback) -> list[IncidentEvent]:
    """The verdict's own event, then any re-baselines and the incident's end."""
    time = int(arrays["clocks"][row]["now"])  # in a replay the wall clock is years away
    for kind, table in KINDS.items():
        alarms = arrays[table][row]
        members = [
            c
            for c, alarm in enumerate(alarms)
            if alarm["incident"] and id_of(feedback.turbine_id, alarm, kind) == feedback.incident_id
        ]
        if not members:
            continue
        alarm = alarms[members[0]].copy()
        events = [action := narrator.action(feedback, alarm, members)]
        if kind == "sensor":
            _on_instruments(arrays, row, members, feedback.verdict)
        else:
            for move in _on_machine(arrays, row, members, feedback.verdict):
                events += narrator.move(arrays, move, time)
        if feedback.verdict in ENDING:
            summary = f"Closed: {action.summary}"
            events.append(narrator.event(row, alarm, kind, "closed", time, action.sensors, summary))
        return events
    return [narrator.action(feedback, None, [])]


def _on_machine(arrays: Arrays, row: int, members: list[int], verdict: Verdict) -> Iterator[Move]:
    """Apply a verdict to the sensors of an open machine incident."""
    if verdict == "confirm":
        arrays["alarms"]["pinned"][row, members] = True
        arrays["baselines"]["barred"][row, members] = arrays["clocks"][row]["usable"]
    if verdict not in ENDING:
        return
    onset = int(arrays["alarms"][row, members[0]]["onset"])
    threshold = arrays["settings"][0]["threshold"]
    # Sensors on their way to joining the incident would otherwise open the next one.
    rising = np.flatnonzero(arrays["pulses"]["evidence"][row] >= threshold / 2).tolist()
    others = [s for s in rising if not arrays["alarms"][row, s]["incident"]]
    for s in sorted(members + others):
        deviation = float(arrays["watches"][row, s]["deviation"])
        fitted = arrays["baselines"][row, s]["spread"] > 0
        if fitted and verdict == "new-normal":
            rebaseline.widen(arrays, row, s, _noise(arrays, row, s))
            rebaseline.shift(arrays, row, s, deviation)
            yield Move(row, s, deviation, Reason.OPERATOR, onset)
        elif fitted:
            rebaseline.excuse(arrays, row, s, abs(deviation))
        rebaseline.start_afresh(arrays, row, s)


def _noise(arrays: Arrays, row: int, s: int) -> float:
    """The jitters are clipped and slow to rise, so a young rattle shows better in its scatter."""
    noise, watch = rebaseline.extra_noise(arrays, row, s), arrays["watches"][row, s]
    scatter = np.sqrt(max(watch["square"] - watch["deviation"] ** 2, 0))
    return float(max(noise, scatter / arrays["baselines"][row, s]["spread"]) if noise > 1 else 1)


def _on_instruments(arrays: Arrays, row: int, members: list[int], verdict: Verdict) -> None:
    """Apply a verdict to the channels of an open sensor incident."""
    for c in members if verdict in ENDING else ():
        instrument = arrays["instruments"][row, c]
        instrument["resting"], instrument["frozen"] = instrument["frozen"], False
        instrument["longest_run"] = max(instrument["longest_run"], instrument["run"])
        instrument["longest_absence"] = max(instrument["longest_absence"], instrument["absence"])
        arrays["fault_alarms"][row, c]["incident"] = 0
