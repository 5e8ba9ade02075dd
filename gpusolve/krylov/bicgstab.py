"""BiCGSTAB, for any square system, in little memory.

Van der Vorst, SIAM J. Sci. Stat. Comput. 13 (1992), 631–644.
"""

import numpy as np

from gpusolve.blas.level1.inner import dot
from gpusolve.blas.level1.vector import IN_FLIGHT, strided
from gpusolve.krylov.method import GeneralMethod, Problem
from gpusolve.krylov.monitor import BEST, BREAKDOWN, NEGLIGIBLE, RUNNING, STATUS, STEPS
from gpusolve.precond.jacobi import as_scaling
from gpusolve.runtime import Array, LateSum, Sum, jit, kernel

RHO, ALPHA, OMEGA, BETA, SHADOW_NORM, RESTARTS = range(6)


class Bicgstab(GeneralMethod):
    """One step, preconditioned from the right:

        rho = shadowᴴr    beta = (rho / old rho)·(alpha / omega)    p = r + beta·(p − omega·v)
        v = A·M·p         alpha = rho / shadowᴴv                    r −= alpha·v
        t = A·M·r         omega = tᴴr / tᴴt
        x += alpha·M·p + omega·M·r                                  r −= omega·t

    If rho or omega vanishes, r becomes the new shadow. If shadowᴴv does, the method breaks down.
    """

    name = "bicgstab"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.fused, self.scaling = as_scaling(self.M)
        self.shadow, self.p, self.v, self.t = (self.vector() for _ in range(4))
        is_identity = self.fused and self.scaling is None
        self.mp, self.mr = (self.p, self.r) if is_identity else (self.vector(), self.vector())
        self.scalars = self.device.zeros(RESTARTS + 1, problem.dtype)
        self.rho, self.shadow_v = (Sum(self.device, 1, problem.dtype) for _ in range(2))
        self.dots, self.norms = Sum(self.device, 2, problem.dtype), LateSum(self.device, 2)

    def step(self) -> None:
        device, run, n = self.device, self.device.run, self.n
        state, s = self.monitor.state, self.scalars
        r, p, v, t, mp, mr, shadow = self.r, self.p, self.v, self.t, self.mp, self.mr, self.shadow
        run(dot, n, strided(device, shadow), strided(device, r), self.rho)
        run(compute_beta, 1, state, self.rho.totals, self.norms.totals, s)
        run(update_direction, n, state, s, r, v, self.scaling, shadow, p, mp)
        if not self.fused:
            self.M.apply(p, mp)
        self.A.apply_dot(mp, v, shadow, self.shadow_v)
        run(half_step, n, state, s, self.shadow_v.totals, v, self.scaling, r, mr)
        if not self.fused:
            self.M.apply(r, mr)
        self.A.apply(mr, t)
        run(inner_products, n, t, r, self.dots)
        run(update_solution, n, state, s, self.dots.totals, mp, mr, t, self.x, r, self.norms)
        self.monitor.record(self.norms)


@jit
def _quotient(a: complex, b: complex) -> complex:
    """Numba raises on a complex division by zero."""
    return a / b if b != 0 else np.nan


@kernel(overlaps=True, elementwise=True)
def compute_beta(start: int, stop: int, monitor: Array, rho: Array, norms: Array, s: Array) -> None:
    if monitor[STATUS] != RUNNING:
        return
    first = monitor[STEPS] == 0
    norm = monitor[BEST] if first else np.sqrt(norms[1])
    beta = _quotient(rho[0], s[RHO]) * _quotient(s[ALPHA], s[OMEGA])
    vanishes = abs(rho[0]) <= NEGLIGIBLE * norm * s[SHADOW_NORM].real
    restarts = first or vanishes or not np.isfinite(beta)
    s[RESTARTS], s[BETA], s[RHO] = 1.0 * restarts, beta, norm * norm if restarts else rho[0]
    if restarts:
        s[SHADOW_NORM] = norm


@kernel(items_per_thread=IN_FLIGHT, overlaps=True, elementwise=True)
def update_direction(
    start: int,
    stop: int,
    monitor: Array,
    s: Array,
    r: Array,
    v: Array,
    scaling: Array | None,
    shadow: Array,
    p: Array,
    mp: Array,
) -> None:
    if monitor[STATUS] != RUNNING:
        return
    beta, omega, restarts = s[BETA], s[OMEGA], s[RESTARTS] != 0
    for i in range(start, stop):
        if restarts:
            p[i] = shadow[i] = r[i]
        else:
            p[i] = r[i] + beta * (p[i] - omega * v[i])
        if scaling is not None:
            mp[i] = scaling[i] * p[i]


@kernel(items_per_thread=IN_FLIGHT, overlaps=True, elementwise=True)
def half_step(
    start: int,
    stop: int,
    monitor: Array,
    s: Array,
    shadow_v: Array,
    v: Array,
    scaling: Array | None,
    r: Array,
    mr: Array,
) -> None:
    if monitor[STATUS] != RUNNING:
        return
    s[ALPHA] = alpha = _quotient(s[RHO], shadow_v[0])
    if alpha == 0 or not np.isfinite(alpha):
        monitor[STATUS] = BREAKDOWN
        return
    for i in range(start, stop):
        r[i] -= alpha * v[i]
        if scaling is not None:
            mr[i] = scaling[i] * r[i]


@kernel(items_per_thread=IN_FLIGHT, reorder=True, overlaps=True, elementwise=True)
def inner_products(start: int, stop: int, t: Array, r: Array) -> tuple[complex, complex]:
    tr = tt = t.dtype.type(0)
    for i in range(start, stop):
        tr += np.conj(t[i]) * r[i]
        tt += np.conj(t[i]) * t[i]
    return tr, tt


@kernel(items_per_thread=IN_FLIGHT, reorder=True, overlaps=True, elementwise=True)
def update_solution(
    start: int,
    stop: int,
    monitor: Array,
    s: Array,
    dots: Array,
    mp: Array,
    mr: Array,
    t: Array,
    x: Array,
    r: Array,
) -> tuple[float, float]:
    alpha, omega, squared_norm = s[ALPHA], dots[0] / dots[1] if dots[1] != 0 else 0.0, 0.0
    if monitor[STATUS] == RUNNING and not np.isfinite(omega):
        monitor[STATUS] = BREAKDOWN
    if monitor[STATUS] == RUNNING:
        s[OMEGA] = omega
        for i in range(start, stop):
            x[i] += alpha * mp[i] + omega * mr[i]
        for i in range(start, stop):
            r[i] -= omega * t[i]
            squared_norm += (np.conj(r[i]) * r[i]).real
    return 0.0, squared_norm
