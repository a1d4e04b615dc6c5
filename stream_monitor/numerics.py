"""Small compiled routines. LAPACK would round differently from one processor to the next."""

import numpy as np

from stream_monitor.compiled import Array, kernel, loop


@loop
def factorise(matrix: Array) -> None:
    """Overwrite a positive definite matrix's upper triangle with its Cholesky factor."""
    for i in range(len(matrix)):
        row = matrix[i, i:]
        pivot = np.sqrt(max(row[0], 1e-300))
        for j in range(len(row)):
            row[j] /= pivot
        for k in range(1, len(row)):
            factor, above, below = row[k], row[k:], matrix[i + k, i + k :]
            if factor:
                for j in range(len(below)):
                    below[j] -= factor * above[j]


@loop
def solve(factor: Array, vector: Array) -> None:
    """Overwrite `vector` with the solution, given a matrix from `factorise`."""
    size = len(vector)
    for i in range(size):
        vector[i] /= factor[i, i]
        for j in range(i + 1, size):
            vector[j] -= factor[i, j] * vector[i]
    for i in range(size - 1, -1, -1):
        total = vector[i]
        for j in range(i + 1, size):
            total -= factor[i, j] * vector[j]
        vector[i] = total / factor[i, i]


@kernel
def shrunk_inverse(covariance: Array, rows: float, least_variance: float) -> Array:
    """Invert a covariance, trusting its correlations only as far as `rows` samples allow."""
    size = len(covariance)
    trust = rows / (rows + size)
    factor, inverse = np.empty((size, size)), np.zeros((size, size))
    for i in range(size):
        for j in range(size):
            factor[i, j] = trust * covariance[i, j]
        factor[i, i] = max(covariance[i, i], least_variance)
        inverse[i, i] = 1.0
    factorise(factor)
    for i in range(size):
        solve(factor, inverse[i])
    return inverse


@loop
def quantile(values: Array, count: int, share: float) -> float:
    """NumPy's linear quantile of the first `count` values, which it reorders."""
    position = share * (count - 1)
    rank = int(position)
    low, high = 0, count - 1
    while low < high:
        pivot, split = values[(low + high) // 2], low
        for i in range(low, high + 1):  # no branch here for the processor to mispredict
            value = values[i]
            values[i], values[split] = values[split], value
            split += value < pivot
        if rank < split:
            high = split - 1
            continue
        low = split
        for i in range(split, high + 1):
            value = values[i]
            values[i], values[low] = values[low], value
            low += not value > pivot
        if rank < low:
            break
    above = values[min(rank + 1, count - 1)]
    for i in range(rank + 2, count):
        above = min(above, values[i])
    return float(values[rank] + (position - rank) * (above - values[rank]))
