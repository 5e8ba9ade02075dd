"""Conjugate gradients, for Hermitian definite systems."""

from __future__ import annotations

import numpy as np

from gpusolve.blas.updates import clear
from gpusolve.blas.vector import IN_FLIGHT
from gpusolve.krylov.method import Method, Problem
from gpusolve.krylov.monitor import (
    BREAKDOWN,
    NOT_POSITIVE_DEFINITE,
    RUNNING,
    STATUS,
    STEPS,
    weighted_square,
)
from gpusolve.precond.diagonal import as_scaling
from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import kernel
from gpusolve.runtime.reduction import Sum


class ConjugateGradients(Method):
    """One step:

        z = M·r          rho = rᴴz
        p = z + beta·p   q = A·p         alpha = rho / pᴴq
        x += alpha·p     r −= alpha·q

    A diagonal M is applied inside the kernels, with beta = rho / previous rho. Any other gets the
    flexible beta = −qᴴz / pᴴq, which tolerates a cycle that runs in single precision.
    """

    name = "cg"
    needs_hermitian = needs_definite = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.fused, self.scaling = as_scaling(self.M)
        self.p, self.q = self.vector(), self.vector()
        self.z = self.r if self.fused else self.vector()
        self.norms = Sum(self.device, 2)  # rᴴ·scaling·r and ‖r‖²
        self.alignment = self.norms if self.fused else Sum(self.device, 2)  # rho and −qᴴz
        self.curvature = Sum(self.device, 1, problem.dtype)  # pᴴq
        self.previous_rho, self.owed_alpha = self.device.zeros((2, 1), np.float64)

    def start(self) -> None:
        self.device.run(clear, 1, self.owed_alpha)
        if self.fused:
            self.device.run(align, self.n, self.z, self.scaling, self.r, self.q, self.alignment)

    def step(self) -> None:
        run, n, state = self.device.run, self.n, self.monitor.state
        x, r, z, p, q, scaling = self.x, self.r, self.z, self.p, self.q, self.scaling
        rho, curvature = self.alignment.totals[:1], self.curvature.totals.view(np.float64)
        if self.fused:
            beta = rho, self.previous_rho
        else:
            self.M.apply(r, z)
            run(align, n, z, None, r, q, self.alignment)
            beta = self.alignment.totals[1:], curvature
        run(turn, n, state, *beta, self.owed_alpha, z, scaling, x, p)
        self.A.apply_dot(p, q, p, self.curvature)
        scalars = (state, float(self.problem.sign), rho, curvature, self.previous_rho)
        run(advance, n, *scalars, self.owed_alpha, q, scaling, self.problem.weights, r, self.norms)
        self.monitor.record(self.norms.totals[1:])

    def solution(self) -> Array:
        x = self.device.empty(self.n, self.x.dtype)
        self.device.run(settle, self.n, self.owed_alpha, self.x, self.p, x)
        return x


@kernel(items_per_thread=IN_FLIGHT, reorder=True, overlaps=True)
def align(
    start: int, stop: int, z: Array, scaling: Array | None, r: Array, q: Array
) -> tuple[float, float]:
    with_r = with_q = 0.0
    for i in range(start, stop):
        zi = z[i] if scaling is None else scaling[i] * z[i]
        with_r += (np.conj(r[i]) * zi).real
        with_q -= (np.conj(q[i]) * zi).real
    return with_r, with_q


@kernel(items_per_thread=IN_FLIGHT, overlaps=True)
def turn(
    start: int,
    stop: int,
    monitor: Array,
    numerator: Array,
    denominator: Array,
    owed_alpha: Array,
    z: Array,
    scaling: Array | None,
    x: Array,
    p: Array,
) -> None:
    first, beta, alpha = monitor[STEPS] == 0, numerator[0] / denominator[0], owed_alpha[0]
    for i in range(start, stop):
        zi = z[i] if scaling is None else scaling[i] * z[i]
        if alpha != 0:
            x[i] += alpha * p[i]
        p[i] = zi if first else zi + beta * p[i]


@kernel(items_per_thread=IN_FLIGHT, reorder=True, overlaps=True)
def advance(
    start: int,
    stop: int,
    monitor: Array,
    sign: float,
    rho: Array,
    curvature: Array,
    previous_rho: Array,
    owed_alpha: Array,
    q: Array,
    scaling: Array | None,
    weights: Array | None,
    r: Array,
) -> tuple[float, float]:
    alpha, indefinite = rho[0] / curvature[0], sign != 0 and sign * curvature[0] <= 0
    if monitor[STATUS] == RUNNING and (indefinite or alpha == 0 or not np.isfinite(alpha)):
        monitor[STATUS] = NOT_POSITIVE_DEFINITE if indefinite and rho[0] != 0 else BREAKDOWN
    running, next_rho, squared_norm = monitor[STATUS] == RUNNING, 0.0, 0.0
    previous_rho[0], owed_alpha[0] = rho[0], alpha if running else 0.0
    if running:
        for i in range(start, stop):
            r[i] = ri = r[i] - alpha * q[i]
            next_rho += (np.conj(ri) * (ri if scaling is None else scaling[i] * ri)).real
            squared_norm += weighted_square(ri, weights, i)
    return next_rho, squared_norm


@kernel()
def settle(start: int, stop: int, owed_alpha: Array, x: Array, p: Array, out: Array) -> None:
    alpha = owed_alpha[0]
    for i in range(start, stop):
        out[i] = x[i] + alpha * p[i] if alpha != 0 else x[i]
