"""Conjugate gradients, for Hermitian definite systems.

Hestenes and Stiefel, J. Res. Nat. Bur. Standards 49 (1952), 409–436.
Flexible CG: Notay, SIAM J. Sci. Comput. 22 (2000), 1444–1460.
"""

import numpy as np

from gpusolve.blas.level1.updates import clear, combine
from gpusolve.blas.level1.vector import IN_FLIGHT
from gpusolve.krylov.method import Method, Problem
from gpusolve.krylov.monitor import (
    BREAKDOWN,
    NOT_POSITIVE_DEFINITE,
    RUNNING,
    STATUS,
    STEPS,
    weighted_square,
)
from gpusolve.precond.jacobi import as_scaling
from gpusolve.runtime import Array, LateSum, Sum, kernel


class ConjugateGradients(Method):
    """A diagonal M is fused into the kernels, with the textbook's rho = rᴴz, beta = rho / old rho.

    Any other M gets the flexible beta = −qᴴz / pᴴq, so that the error falls in every step even if
    M is rounded to single precision.
    """

    name = "cg"
    needs_hermitian = needs_definite = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.fused, self.scaling = as_scaling(self.M)
        self.p, self.q = self.vector(), self.vector()
        self.norms = LateSum(self.device, 2)  # rᴴ·scaling·r and ‖r‖²
        self.dots = Sum(self.device, 2)  # rᴴz and −qᴴz
        self.pq = LateSum(self.device, 1, problem.dtype)
        self.real_pq = self.pq.totals.view(np.float64)
        self.rho, self.old_rho, self.deferred_alpha = self._each(self.device.zeros(3, float))

    def start(self) -> None:
        self.device.run(clear, 1, self.deferred_alpha)
        if self.fused:
            self._inner_products(self.r, 1.0)
            self.device.run(combine, 1, 1.0, self.dots.totals, None, self.norms.totals)

    def step(self) -> None:
        # Besides A and M, this moves 5 + 2 + 3 vectors: 80 bytes a real unknown. A diagonal M adds
        # 16 bytes, and the inner products that any other needs add up to 24.
        z, unit = (self.r, 1.0) if self.fused else self._precondition()  # unit·z = M·r
        self._update_direction(z, unit)  # p = z + beta·p
        self.A.apply_dot(self.p, self.q, self.p, self.pq)  # q = A·p, and pᴴq in parts
        self.pq.collect()  # adds up the parts
        self._update_residual()  # alpha = rho / pᴴq, r −= alpha·q; x += alpha·p is deferred
        self.monitor.record(self.norms)  # stops if ‖r‖ is small enough

    def _precondition(self) -> tuple[Array, float]:
        """Also takes the inner products for beta and rho."""
        if (image := self.M.image_with_dots(self.r, self.q, self.dots)) is None:
            self._inner_products(*(image := self.M.image(self.r)))
        return image

    def _inner_products(self, z: Array, unit: float) -> None:
        self.device.run(inner_products, self.n, z, unit, self.scaling, self.r, self.q, self.dots)

    def _update_direction(self, z: Array, unit: float) -> None:
        """Also makes the last step's x += alpha·p, since it reads p anyway."""
        if self.fused:
            beta = (rz := self.norms.totals, self.old_rho)
        else:
            rz, minus_qz = self._each(self.dots.totals)
            beta = (minus_qz, self.real_pq)
        scalars = (self.monitor.state, *beta, rz, self.rho, self.deferred_alpha)
        self.device.run(update_direction, self.n, *scalars, z, unit, self.scaling, self.x, self.p)

    def _update_residual(self) -> None:
        state = (self.monitor.state, float(self.problem.sign))
        alpha = (self.rho, self.real_pq, self.old_rho, self.deferred_alpha)
        vectors = (self.q, self.scaling, self.problem.weights, self.r)
        self.device.run(update_residual, self.n, *state, *alpha, *vectors, self.norms)

    def _each(self, scalars: Array) -> list[Array]:
        return [self.device.part(scalars, k, 1) for k in range(scalars.size)]

    def solution(self) -> Array:
        x = self.device.empty(self.n, self.x.dtype)
        self.device.run(form_solution, self.n, self.deferred_alpha, self.x, self.p, x)
        return x


@kernel(reorder=True, overlaps=True, elementwise=True)
def inner_products(
    start: int, stop: int, z: Array, unit: float, scaling: Array | None, r: Array, q: Array
) -> tuple[float, float]:
    rz = minus_qz = 0.0
    for i in range(start, stop):
        zi = (unit if scaling is None else scaling[i]) * z[i]
        rz += (np.conj(r[i]) * zi).real
        minus_qz -= (np.conj(q[i]) * zi).real
    return rz, minus_qz


@kernel(items_per_thread=IN_FLIGHT, overlaps=True, elementwise=True)
def update_direction(
    start: int,
    stop: int,
    monitor: Array,
    numerator: Array,
    denominator: Array,
    rz: Array,
    rho: Array,
    deferred_alpha: Array,
    z: Array,
    unit: float,
    scaling: Array | None,
    x: Array,
    p: Array,
) -> None:
    first, beta, alpha = monitor[STEPS] == 0, numerator[0] / denominator[0], deferred_alpha[0]
    if start == 0:
        rho[0] = rz[0]
    for i in range(start, stop):
        zi = (unit if scaling is None else scaling[i]) * z[i]
        if alpha != 0:
            x[i] += alpha * p[i]
        p[i] = zi if first else zi + beta * p[i]


@kernel(items_per_thread=IN_FLIGHT, reorder=True, overlaps=True, elementwise=True)
def update_residual(
    start: int,
    stop: int,
    monitor: Array,
    sign: float,
    rho: Array,
    pq: Array,
    old_rho: Array,
    deferred_alpha: Array,
    q: Array,
    scaling: Array | None,
    weights: Array | None,
    r: Array,
) -> tuple[float, float]:
    alpha, indefinite = rho[0] / pq[0], sign != 0 and sign * pq[0] <= 0
    if monitor[STATUS] == RUNNING and (indefinite or alpha == 0 or not np.isfinite(alpha)):
        monitor[STATUS] = NOT_POSITIVE_DEFINITE if indefinite and rho[0] != 0 else BREAKDOWN
    running, rz, squared_norm = monitor[STATUS] == RUNNING, 0.0, 0.0
    old_rho[0], deferred_alpha[0] = rho[0], alpha if running else 0.0
    if running:
        for i in range(start, stop):
            r[i] = ri = r[i] - alpha * q[i]
            rz += (np.conj(ri) * (ri if scaling is None else scaling[i] * ri)).real
            squared_norm += weighted_square(ri, weights, i)
    return rz, squared_norm


@kernel(elementwise=True)
def form_solution(
    start: int, stop: int, deferred_alpha: Array, x: Array, p: Array, out: Array
) -> None:
    alpha = deferred_alpha[0]
    for i in range(start, stop):
        out[i] = x[i] + alpha * p[i] if alpha != 0 else x[i]
