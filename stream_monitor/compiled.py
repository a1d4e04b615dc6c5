"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first call and cache on disk. No fastmath: results must repeat exactly."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
