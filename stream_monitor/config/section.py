"""What every part of the config has in common."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_CENTURY = timedelta(days=36_525)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SHORT_DURATION = re.compile(
    r"(\d+(?:\.\d+)?)\s*(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)"
)


def _duration(value: object) -> object:
    if isinstance(value, str) and (match := _SHORT_DURATION.fullmatch(value.strip())):
        return float(match[1]) * _SECONDS[match[2][0]]
    return value


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0), le=_CENTURY)]
"""Seconds, or a number with a unit: `90s`, `10m`, `8h`, `30d`."""


class Section(BaseModel):
    """A mistyped key is an error, and a field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )
