"""MINRES, for Hermitian systems that need not be definite.

Paige and Saunders, SIAM J. Numer. Anal. 12 (1975), 617–629.
"""

import math

import numpy as np

from gpusolve.krylov.method import Method, Problem
from gpusolve.krylov.monitor import BREAKDOWN, NEGLIGIBLE, RUNNING, STATUS, weighted_square
from gpusolve.precond.jacobi import made_definite
from gpusolve.runtime import Array, LateSum, Sum, kernel

# The scalars that a step leaves for the next, and then the coefficients of its update.
SIGN, BETA, OLD_BETA, COSINE, SINE, D_BAR, NEXT_EPSILON, PHI_BAR = range(8)
EPSILON, DELTA, GAMMA, PHI = range(8, 12)


class Minres(Method):
    """One step, with u the Lanczos vector times beta, and z = M·u / beta:

        q = A·z    alpha = zᴴq    u = q − (alpha / beta)·u − (beta / old beta)·old u
        beta = √(uᴴ·M·u)          a Givens rotation gives epsilon, delta, gamma, phi and sine
        w = (z − epsilon·old w − delta·w) / gamma
        x += phi·w                r = sine²·r − (phi / gamma)·u

    The method minimises r in M's norm. Carrying r itself lets it stop on the 2-norm.
    """

    name = "minres"
    needs_hermitian = True
    copies_m = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.M = made_definite(self.M)
        self.u, self.old_u, self.z, self.w, self.old_w, self.q = (self.vector() for _ in range(6))
        self.scalars = self.device.zeros(PHI + 1, np.float64)
        self.alpha, self.umu = (Sum(self.device, 1, problem.dtype) for _ in range(2))
        self.norms = LateSum(self.device, 2)

    def start(self) -> None:
        run, mu = self.device.run, self.q
        self.M.apply_dot(self.r, mu, self.r, self.umu)
        run(start_scalars, 1, self.umu.totals.view(np.float64), self.scalars)
        vectors = (self.u, self.old_u, self.z, self.w, self.old_w)
        run(start_vectors, self.n, self.scalars, self.r, mu, *vectors)

    def step(self) -> None:
        run, n, state, scalars = self.device.run, self.n, self.monitor.state, self.scalars
        u, z, q = self.u, self.z, self.q
        alpha, umu = self.alpha.totals.view(np.float64), self.umu.totals.view(np.float64)
        self.A.apply_dot(z, q, z, self.alpha)
        run(lanczos, n, state, scalars, alpha, q, u, self.old_u)
        self.M.apply_dot(u, q, u, self.umu)  # q is free again
        run(givens_rotation, 1, state, alpha, umu, scalars)
        updated = (z, self.w, self.old_w, self.x, self.r)
        run(update_solution, n, state, scalars, u, q, self.problem.weights, *updated, self.norms)
        self.monitor.record(self.norms)


@kernel(elementwise=True)
def start_scalars(start: int, stop: int, umu: Array, s: Array) -> None:
    s[SIGN] = -1 if umu[0] < 0 else 1
    s[BETA] = s[OLD_BETA] = s[PHI_BAR] = math.sqrt(abs(umu[0]))
    s[COSINE], s[SINE], s[D_BAR], s[NEXT_EPSILON] = -1, 0, 0, 0


@kernel(elementwise=True)
def start_vectors(
    start: int,
    stop: int,
    s: Array,
    r: Array,
    mu: Array,
    u: Array,
    old_u: Array,
    z: Array,
    w: Array,
    old_w: Array,
) -> None:
    scale = s[SIGN] / s[BETA] if s[BETA] > 0 else 0.0
    for i in range(start, stop):
        u[i], z[i] = r[i], scale * mu[i]
        old_u[i] = w[i] = old_w[i] = 0


@kernel(overlaps=True, elementwise=True)
def lanczos(
    start: int, stop: int, monitor: Array, s: Array, alpha: Array, q: Array, u: Array, old_u: Array
) -> None:
    if monitor[STATUS] == RUNNING and s[BETA] > 0:
        along, along_old = alpha[0] / s[BETA], s[BETA] / s[OLD_BETA]
        for i in range(start, stop):
            new = q[i] - along * u[i] - along_old * old_u[i]
            old_u[i], u[i] = u[i], new


@kernel(overlaps=True, elementwise=True)
def givens_rotation(
    start: int, stop: int, monitor: Array, alpha: Array, umu: Array, s: Array
) -> None:
    if monitor[STATUS] != RUNNING:
        return
    square = s[SIGN] * umu[0]
    beta = math.sqrt(square) if square > 0 else 0.0
    gamma_bar = s[SINE] * s[D_BAR] - s[COSINE] * alpha[0]
    gamma, column = math.hypot(gamma_bar, beta), math.hypot(alpha[0], math.hypot(s[D_BAR], beta))
    indefinite = square < -NEGLIGIBLE * column * column
    if indefinite or not math.isfinite(square) or not (s[BETA] > 0 and gamma > NEGLIGIBLE * column):
        monitor[STATUS] = BREAKDOWN
        return
    s[EPSILON], s[DELTA] = s[NEXT_EPSILON], s[COSINE] * s[D_BAR] + s[SINE] * alpha[0]
    s[NEXT_EPSILON], s[D_BAR] = s[SINE] * beta, -s[COSINE] * beta
    s[COSINE], s[SINE], s[GAMMA] = gamma_bar / gamma, beta / gamma, gamma
    s[PHI], s[PHI_BAR] = s[COSINE] * s[PHI_BAR], s[SINE] * s[PHI_BAR]
    s[OLD_BETA], s[BETA] = s[BETA], beta


@kernel(reorder=True, overlaps=True, elementwise=True)
def update_solution(
    start: int,
    stop: int,
    monitor: Array,
    s: Array,
    u: Array,
    mu: Array,
    weights: Array | None,
    z: Array,
    w: Array,
    old_w: Array,
    x: Array,
    r: Array,
) -> tuple[float, float]:
    squared_norm = 0.0
    if monitor[STATUS] == RUNNING:
        epsilon, delta, shrink, phi = s[EPSILON], s[DELTA], 1 / s[GAMMA], s[PHI]
        kept, scale = s[SINE] ** 2, s[SIGN] / s[BETA] if s[BETA] > 0 else 0.0
        for i in range(start, stop):
            direction = shrink * (z[i] - epsilon * old_w[i] - delta * w[i])
            old_w[i], w[i], z[i] = w[i], direction, scale * mu[i]
            x[i] += phi * direction
            r[i] = kept * r[i] - phi * shrink * u[i]
            squared_norm += weighted_square(r[i], weights, i)
    return 0.0, squared_norm
