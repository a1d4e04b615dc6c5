"""Taking on stored state under a config that may have changed since."""

import numpy as np

from stream_monitor.compiled import Array
from stream_monitor.engine import learning, neighbours, regression
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.panel import PREFIX, Panel
from stream_monitor.engine.state import Fleet, State

# What does not rest on the baseline, and so outlives a change of context.
INDEPENDENT = ("clocks", "fingerprints", "instruments", "hops", "alarms", "fault_alarms")


def restore(fleet: Fleet, plant: Arrays, panel: Panel, state: State) -> list[str]:
    old, new = state.layout, fleet.axes
    notes = [f"{name} is no longer watched." for name in old["sensor"] if name not in new["sensor"]]
    if old["input"] != new["input"]:
        rows = fleet.adopt(
            state, without=[name for name in fleet.tables if name not in INDEPENDENT]
        )
        fleet.arrays["clocks"]["usable"][rows] = 0
        _keep_incidents(fleet, state, rows)
        return [*notes, "The context has changed, so every baseline warms up again."]
    same_sensors = old["sensor"] == new["sensor"]
    rows = fleet.adopt(state, without=[] if same_sensors else [PREFIX])
    _keep_incidents(fleet, state, rows)
    added = [name for name in new["sensor"] if name not in old["sensor"]]
    for name in added:
        fleet.arrays["kept_values"][rows, :, new["sensor"].index(name)] = np.nan
    if not same_sensors or not set(new["detector"]) <= set(old["detector"]):
        started = rows[fleet.arrays["blocks"]["start"][rows] > 0]
        for lesson in learning.lessons(plant | fleet.arrays, new, panel, started):
            regression.recall(lesson)
            learning.show(lesson)
            if not same_sensors:
                neighbours.retie(lesson)
            panel.learn(lesson)
    return notes + [
        f"{name} is new, and warms up while the other sensors are judged." for name in added
    ]


def _keep_incidents(fleet: Fleet, state: State, rows: Array) -> None:
    """Hand an incident whose sensors are all gone to one that is left, so that it still closes."""
    for table in ("alarms", "fault_alarms"):
        stored, alarms = state.arrays[f"{table}.incident"], fleet.arrays[table]
        for k, c in np.argwhere(stored).tolist():
            mine = alarms[rows[k]]
            if stored[k, c] not in mine["incident"] and not mine["incident"].all():
                heir = mine[np.argmin(mine["incident"])]
                for field in ("incident", "opened", "onset", "critical"):
                    heir[field] = state.arrays[f"{table}.{field}"][k, c]
                heir["quiet"] = heir["strong"] = heir["pinned"] = 0
                fleet.arrays["hops"]["stirring"][rows[k]] = True
