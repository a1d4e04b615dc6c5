"""Which column is the time, the turbine, the label or a measurement."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stream_monitor.logs.dates import NO_TIME, read_dates
from stream_monitor.logs.names import key, words
from stream_monitor.logs.numbers import NO_VALUE, Numbers, distinct

# Each is matched against a whole name, as `words` spells it.
TIME = re.compile(
    r"(.* )?(time ?stamp|date ?time|zeitstempel)( .*)?|((event|local|utc|unix|elapsed|log) )?"
    r"(time|date|ts|epoch|zeit|datum|fecha)( (utc|local|s|sec|seconds|ms|us|ns|min|h|hours))?"
    r"|(time (in )?)?cycles?"
)
_ID = "(id|name|no|nr|num|number|code)"
TURBINE = re.compile(
    r"((wind|gas) )?(turbine|wtg|wt|wea|asset|machine|unit|engine|device|equipment|pump|anlage)"
    rf"( ?{_ID})?"
)
LABEL = re.compile(
    r"(.* )?(labels?|anomaly|anomalous|change ?point|outlier|fault|failure|rul)|(label|is) .*"
    r"|(anomaly|fault|failure) (type|kind|code|class|flag)|class|target|ground truth|attack"
)
INDEX = re.compile(
    r"(.* )?(id|uuid|idx)|id .*|.* (no|nr|num|number)|(row |record )?index|index level \d+|level 0"
    r"|unnamed \d+( \d+)?|row|record|seq|sequence|serial|nr"
)
TAG = re.compile(rf"(tag|sensor|signal|variable|channel|point|parameter|metric)( ?{_ID})?|name")
VALUE = re.compile(r"(tag |sensor )?(value|val|reading|wert)")


class Kind(Enum):
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()
    EMPTY = auto()
    """No value so far: blanks, or the likes of `Bad Input`."""


@dataclass(frozen=True)
class Roles:
    """Which columns were taken for what."""

    time: tuple[str, ...]
    turbine: str | None
    label: str | None
    numbers: tuple[str, ...]
    """Numeric columns that are no time, turbine, label, index or id, and are not ignored."""
    texts: tuple[str, ...]
    """Text columns, likewise."""
    tag: str | None = None
    """With one value a row, the column that names the sensor."""
    value: str | None = None

    def describe(self) -> list[tuple[str, str]]:
        taken = {"time": " + ".join(self.time), "turbine": self.turbine, "label": self.label}
        return [(role, name) for role, name in taken.items() if name]


def kind_of(column: pa.Array, numbers: Numbers) -> Kind:
    if pa.types.is_temporal(column.type):
        return Kind.TIME
    values, texts = numbers.read(column)
    values = values[np.isfinite(values)]
    wordy = [text for text in set(texts) if not NO_VALUE.search(text)]
    if len(values) > len(texts) or len(np.unique(values)) > len(wordy):
        return Kind.NUMBER
    some = pa.array(texts[:50], pa.string())
    for order in ("day-first", "month-first") if texts else ():
        if np.mean(read_dates(some, order).time != NO_TIME) > 0.5:
            return Kind.TIME
    return Kind.TEXT if wordy else Kind.EMPTY


def is_measurement(name: str) -> bool:
    return not (LABEL.fullmatch(words(name)) or INDEX.fullmatch(words(name)))


def is_label(name: str) -> bool:
    """Whether a name leaves no doubt that 1 means anomalous."""
    return key(name).removeprefix("is") in ("label", "anomaly", "anomalous", "outlier", "fault")


def labels_of(column: pa.Array, numbers: Numbers) -> NDArray[np.bool_]:
    """True for a positive number, and for any word but those that mean healthy."""
    values, texts = numbers.read(column)
    if not texts:
        return values > 0
    healthy = re.compile(r"normal|nominal|healthy|ok|good|no|n|none|benign|inlier|n/?a|#.*|-")
    faults = {text for text in set(texts) if not healthy.fullmatch(text.lower().rstrip("."))}
    cells, codes = distinct(column)
    return np.where(np.array([cell in faults for cell in cells])[codes], True, values > 0)
