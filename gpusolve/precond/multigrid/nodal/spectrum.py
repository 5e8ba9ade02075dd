"""A level's eigenvalues: the largest sets the weights of its sweeps, and the rest their number."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from gpusolve.precond.multigrid.nodal.parameters import LANCZOS_STEPS, MARGIN
from gpusolve.runtime import Array, Sum, kernel
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import scramble

EXHAUSTED = 1e-10  # a squared norm that only rounding left


class Spectrum(NamedTuple):
    """Gauss's quadrature of the eigenvalues' distribution."""

    largest: float
    points: tuple[float, ...] = ()  # over the largest
    shares: tuple[float, ...] = ()

    def left_by(self, sweeps: tuple[float, ...]) -> float:
        """The share of a random error's square that sweeps with these weights leave."""
        return float(np.prod(1 - np.outer(sweeps, self.points), axis=0) ** 2 @ self.shares)


def spectrum_of(A: Matrix) -> Callable[[], Spectrum]:
    """Launches a few steps of Lanczos's method, for an A with ones on its diagonal.

    What it returns waits for them, and gives the estimate.
    """
    device, n = A.device, A.shape[0]
    v, y, previous = (device.empty(n, A.dtype) for _ in range(3))
    vv, vy = Sum(device, 1, A.dtype), Sum(device, 1, A.dtype)
    tridiagonal = device.zeros((2, LANCZOS_STEPS), np.float64)

    def step() -> None:
        A.apply_dot(v, y, v, vy)
        device.run(lanczos_step, n, vv.totals, vy.totals, tridiagonal, y, previous, v, vv)

    device.run(lanczos_start, n, previous, v, vv)
    device.perform(*device.record(step) * LANCZOS_STEPS)
    fetched = device.download_later(tridiagonal.reshape(-1))
    return cache(lambda: _estimate(*fetched().reshape(2, -1)))


def _estimate(alphas: np.ndarray, betas: np.ndarray) -> Spectrum:
    if not np.isfinite(alphas @ betas):  # A is far from definite, as CG will find
        return Spectrum(1.0)
    values, vectors = np.linalg.eigh(np.diag(alphas) + np.diag(betas[1:], -1))
    largest = MARGIN * max(float(values[-1]), 1)
    return Spectrum(largest, tuple(values / largest), tuple(vectors[0] ** 2))


@kernel()
def lanczos_start(start: int, stop: int, previous: Array, v: Array) -> float:
    squares = 0.0
    for i in range(start, stop):
        previous[i], v[i] = 0, scramble(np.int64(i)) / 2**31 - 1
        squares += v[i] ** 2
    return squares


@kernel(reorder=True)
def lanczos_step(
    start: int,
    stop: int,
    vv: Array,
    vy: Array,
    tridiagonal: Array,
    y: Array,
    previous: Array,
    v: Array,
) -> float:
    beta = np.sqrt(vv[0])
    scale = 1 / beta if vv[0] > EXHAUSTED else 0.0
    alpha, squares = vy[0] * scale**2, 0.0
    if start == 0:
        for k in range(LANCZOS_STEPS - 1):
            tridiagonal[0, k], tridiagonal[1, k] = tridiagonal[0, k + 1], tridiagonal[1, k + 1]
        tridiagonal[0, -1], tridiagonal[1, -1] = alpha, beta
    for i in range(start, stop):
        previous[i], v[i] = scale * v[i], scale * (y[i] - alpha * v[i]) - beta * previous[i]
        squares += v[i] ** 2
    return squares
