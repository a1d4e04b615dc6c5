"""Numbers in sentences and tables."""

import numpy as np

UNDEFINED = "n/a"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def number(value: float | None, digits: int = 3) -> str:
    """To some significant digits, with an exponent only at the extremes."""
    if value is None or not np.isfinite(value):
        return UNDEFINED
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return f"{value:,.0f}" if whole else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    return UNDEFINED if share is None else f"{number(100 * share, 3 if share >= 0.1 else 2)}%"
