"""A table's numeric columns, made ready for every method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stream_monitor.errors import InputError

Rows = NDArray[np.float64]

FEWEST_ROWS = 20
IQR_PER_SD = 1.349  # of a normal distribution
FAR = 1e6  # spreads; a sentinel is still the worst row, and its square still fits a float32
WILD = 100  # times the range of the middle 98%: beyond it a value would swamp a mean or variance


@dataclass(frozen=True)
class Features:
    names: list[str]
    observed: Rows
    """As in the table, with NaN where missing."""
    typical: Rows
    """The median, or what the row's context predicts. It broadcasts against `observed`."""
    scaled: Rows
    """The distance from typical, in standard deviations. A missing value counts as typical."""
    reference: Rows
    """The rows that methods learn from, scaled likewise."""
    constant: list[str]
    """Columns that were left out, since they never change."""


def prepare(
    frame: pd.DataFrame,
    reference: pd.DataFrame,
    names: Sequence[str],
    context: Sequence[str] = (),
    rising: Sequence[str] = (),
) -> Features:
    """Scale the columns `names` of a frame by what they are in the rows of `reference`."""
    if len(reference) < FEWEST_ROWS:
        raise InputError(
            f"There are {len(reference)} rows to learn from; the methods need {FEWEST_ROWS}."
        )
    rows, known = _numbers(frame, names), _numbers(reference, names)
    both = rows if reference is frame else np.concatenate([rows, known])
    varies = (np.fmax.reduce(both) > np.fmin.reduce(both)) & np.isfinite(known).any(axis=0)
    if not varies.any():
        raise InputError("The table has no numeric column that varies, so no row can stand out.")
    rows, known = rows[:, varies], known[:, varies]
    typical = known_typical = np.nanmedian(known, axis=0, keepdims=True)
    if context:
        typical, known_typical = _predict(
            np.where(np.isnan(known), typical, _tamed(known)),
            _numbers(reference, context),
            _numbers(frame, context),
        )
    spread = np.nanstd(_tamed(known - known_typical), axis=0)
    # A column that is level in the normal rows: any change in it is far out.
    level = spread <= 1e-12 * np.abs(typical[0])
    spread[level] = np.nanmax(np.abs(rows - typical)[:, level], axis=0) / 10
    kept = [name for name, keep in zip(names, varies, strict=True) if keep]
    lowest = np.where(np.isin(kept, rising), -1.0, -FAR)  # a harmless fall looks ordinary

    def scale(deviations: Rows) -> Rows:
        return np.ascontiguousarray(np.nan_to_num(deviations / spread).clip(lowest, FAR))

    constant = [name for name in names if name not in kept]
    return Features(
        kept, rows, typical, scale(rows - typical), scale(known - known_typical), constant
    )


def robust_spread(rows: Rows) -> Rows:
    """Each column's standard deviation, going by its quartiles. Where they are equal, 1."""
    low, high = np.quantile(rows, [0.25, 0.75], axis=0)
    return np.where(high > low, (high - low) / IQR_PER_SD, 1.0)


def _numbers(frame: pd.DataFrame, names: Sequence[str]) -> Rows:
    values = frame[list(names)].to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _tamed(values: Rows) -> Rows:
    low, high = np.nanquantile(values, [0.01, 0.99], axis=0)
    reach = np.where(high > low, WILD * (high - low), np.inf)
    return np.asarray(values.clip(low - reach, high + reach))


def _predict(targets: Rows, known_context: Rows, context: Rows) -> tuple[Rows, Rows]:
    """What a ridge on the context and its products expects of the rows, and of the known rows."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    model = make_pipeline(imputer, StandardScaler(), PolynomialFeatures(2), Ridge())
    model.fit(known_context, targets)
    return (
        model.predict(context).reshape(len(context), -1),
        model.predict(known_context).reshape(targets.shape),
    )
