"""Taking on stored state under a config that may have changed since."""

import numpy as np

from stream_monitor.compiled import Array
from stream_monitor.engine import learning, neighbours, regression
from stream_monitor.engine.arrays import Arrays
from stream_monitor.engine.panel import PREFIX, Panel
from stream_monitor.engine.state import Fleet, State

# What does not rest on the baseline, and so outlives a change of context.
INDEPENDENT = ("clocks", "fingerprints", "instruments", "alarms", "fault_alarms")


def restore(fleet: Fleet, plant: Arrays, panel: Panel, state: State) -> list[str]:
    old, new = state.layout, fleet.axes
    if set(old["input"]) != set(new["input"]):
        rows = fleet.adopt(
            state, without=[name for name in fleet.tables if name not in INDEPENDENT]
        )
        fleet.arrays["clocks"]["usable"][rows] = 0
        return ["The context has changed, so every baseline warms up again."]
    same_sensors = old["sensor"] == new["sensor"]
    rows = fleet.adopt(state, without=[] if same_sensors else [PREFIX])
    if old["input"] != new["input"]:
        fleet.arrays["gram"][rows] = _upper(fleet.arrays["gram"][rows])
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
    return [f"{name} is new, and warms up while the other sensors are judged." for name in added]


def _upper(gram: Array) -> Array:
    """Move to the upper triangle what a new order of features has put below it."""
    upper: Array = np.triu(gram) + np.tril(gram, -1).transpose(0, 2, 1)
    return upper
