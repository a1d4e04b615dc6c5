"""What a channel measures, as far as its name and its values tell."""

import re
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from stream_monitor.logs.names import words


class Quantity(Enum):
    """The value says in words what the channel seems to be."""

    SETTING = "a setting, a state or a calculated figure"
    DIRECTION = "a direction"
    AIR_TEMPERATURE = "the air temperature"
    AIR_PRESSURE = "the air pressure"
    HUMIDITY = "the humidity"
    WIND = "the wind speed"
    TEMPERATURE = "a temperature"
    VIBRATION = "vibration, noise or wear"
    GRID = "set by the grid"
    LOAD = "the load"
    SPEED = "the speed"
    OTHER = ""


_AIR = r"(amb|ambient|outdoor|outside|external|atmospheric|weather)"
_ANY = (-np.inf, np.inf)
# In order; the first whose words are in the name, and whose range holds the values, is taken.
_SIGNS: tuple[tuple[Quantity, str, tuple[float, float]], ...] = (
    (Quantity.SETTING, "set ?point|sp|status|state|mode|code|alarm|flag|quality|command", _ANY),
    (Quantity.SETTING, "theoretical|possible|psble|available|expected|est|estimated", _ANY),
    (Quantity.DIRECTION, r"(wind|nac\w*)?(dir|direction)|azimuth|heading", (-180, 360)),
    (Quantity.DIRECTION, r"(yaw|nacelle) (angle|pos|position)|yaw$", (-180, 360)),
    (Quantity.HUMIDITY, "humidity|hum|^[ar]h$", (0, 105)),
    (Quantity.WIND, "wind ?(speed|spd|velocity)|^wind$|ws", (0, 200)),
    (Quantity.AIR_PRESSURE, rf"{_AIR} ?press\w*|baro\w*", _ANY),
    (Quantity.AIR_PRESSURE, "^ap$", (800, 1100)),
    (Quantity.AIR_TEMPERATURE, rf"{_AIR} ?(air )?(temp\w*|t|c|f)|temp\w* {_AIR}", (-60, 130)),
    (Quantity.AIR_TEMPERATURE, rf"^({_AIR}|air temp\w*|at)$", (-60, 130)),
    (Quantity.TEMPERATURE, r"\w*temp(erature|eratur)?|tmp|thermo\w*", _ANY),
    (Quantity.VIBRATION, r"vib\w*|acc(el\w*)?|acoustic|noise|wear|particles?|debris", _ANY),
    (Quantity.GRID, r"react\w*|cos ?phi|power factor|(grid|grd|line) (\w+ )?(freq|volt)\w*", _ANY),
    (Quantity.LOAD, r"(active)?power|pwr|load|kw|mw|leistung", _ANY),
    (Quantity.SPEED, "rpm|speed|drehzahl", _ANY),
    (Quantity.VIBRATION, "bearing|brg", _ANY),
)
_UNIT_SAYS = {"°c": Quantity.TEMPERATURE, "°f": Quantity.TEMPERATURE, "mm/s": Quantity.VIBRATION}
_UNIT_SAYS |= {"kw": Quantity.LOAD, "mw": Quantity.LOAD, "rpm": Quantity.SPEED}
_UNIT_WORDS = {"c": "°C", "degc": "°C", "degf": "°F", "bar": "bar", "psi": "psi", "kpa": "kPa"}
_UNIT_WORDS |= {"rpm": "rpm", "db": "dB", "kw": "kW", "mw": "MW", "hz": "Hz", "pct": "%"}
_UNIT_WORDS |= {"amp": "A", "amps": "A", "deg": "°"}
# The customary unit, where the highest usual value fits it.
_CUSTOMARY = {
    Quantity.DIRECTION: ("°", 360),
    Quantity.HUMIDITY: ("%", 105),
    Quantity.WIND: ("m/s", 35),
    Quantity.AIR_TEMPERATURE: ("°C", 50),
    Quantity.TEMPERATURE: ("°C", 150),
}


def is_spread(name: str) -> bool:
    """Whether a channel holds an interval's extreme or scatter, not its level."""
    return bool(re.search(r"\b(min|max|std|stddev|stdev|sd|var)\b", words(name)))


def quantity_of(name: str, unit: str, values: NDArray[np.float64]) -> Quantity:
    low, high = np.quantile(values, (0.01, 0.99)) if len(values) else (0, 0)
    for quantity, pattern, (least, most) in _SIGNS:
        if re.search(rf"\b({pattern})\b", words(name)) and least <= low and high <= most:
            # Radians, sines and a direction's scatter do not wrap at 360.
            wraps = high - low > 7 and not re.search(r"\b(st?d\w*|var)\b", words(name))
            if quantity is not Quantity.DIRECTION or wraps:
                return quantity
    if unit in ("°", "deg") and 300 < high - low <= 360:
        return Quantity.DIRECTION
    return _UNIT_SAYS.get(unit.lower(), Quantity.OTHER)


def unit_in(name: str) -> str:
    """The unit in a name such as `oil_bar` or `Gen_RPM_Avg`."""
    found = [_UNIT_WORDS.get(word) for word in words(name).split()[1:] or [name.lower()]]
    if "°C" in found and not re.search(r"temp|amb|deg", name, re.IGNORECASE):  # phase C
        return ""
    return next(filter(None, reversed(found)), "")


def customary_unit(quantity: Quantity, values: NDArray[np.float64]) -> str:
    unit, most = _CUSTOMARY.get(quantity, ("", 0))
    return unit if len(values) and np.quantile(values, 0.99) <= most else ""
