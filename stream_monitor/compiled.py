"""How kernels are compiled, and the shapes of the arrays that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. No fastmath: results must repeat exactly."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def loop(function: Function) -> Function:
    """A kernel that allocates nothing. With no references to count it is faster to run and build."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(Function, compile_(function))


def record(**fields: DTypeLike) -> np.dtype[np.void]:
    """A dtype whose fields a kernel reads by name."""
    return np.dtype(list(fields.items()), align=True)


# Unsigned, so that compiled code need not test each index for being negative.
RUN = record(row="u4", start="u4", stop="u4")
"""One turbine's readings `start:stop`, and its row in the state."""


@dataclass(frozen=True)
class Table:
    """An array with one row per turbine or reading. `axes` are the further ones: sizes or names."""

    dtype: DTypeLike
    axes: tuple[int | str, ...] = ()
