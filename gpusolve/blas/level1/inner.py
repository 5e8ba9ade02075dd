"""Twin of the inner product."""

import numpy as np

from gpusolve.blas.level1.vector import IN_FLIGHT
from gpusolve.runtime import Array, kernel


@kernel(items_per_thread=IN_FLIGHT, reorder=True, elementwise=True)
def dot(start: int, stop: int, x: Array, y: Array) -> complex:
    total = 0.0
    for i in range(start, stop):
        total += np.conj(1.0 * x[i]) * y[i]  # 1.0 widens single precision
    return total
