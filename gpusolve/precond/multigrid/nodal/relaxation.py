"""What is left of a random displacement once the quick errors are gone."""

from collections.abc import Callable

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.norm import norm
from gpusolve.blas.level1.updates import combine, multiply
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.runtime import Array, noise
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator

LINKS = 4096  # in the sample


def sift(
    A: Matrix, x: Array, b: Array, correct: Callable[[], Array], sieve: parameters.Sieve
) -> None:
    """Chebyshev's iteration on A·x = 0. Unlike CG, it spares all the errors that are slow.

    `correct` applies a preconditioner to `b`.
    """
    run, step = A.device.run, A.device.zeros(x.size, x.dtype)
    centre, radius, rho = (1 + sieve.slow) / 2, (1 - sieve.slow) / 2, 0.0
    for k in range(sieve.steps):
        previous, rho = rho, 1 / (2 * centre / radius - rho) if k else radius / centre
        A.apply(x, b)
        run(combine, x.size, rho * previous, step, None, step)
        run(combine, x.size, -(2 if k else 1) * rho / radius, correct(), step, step)
        run(combine, x.size, 1.0, step, x, x)


def relaxed(system: MatrixSystem, count: int) -> Array:
    """Random vectors, as columns, after sweeps of l1-Jacobi."""
    device, (diagonal, others_size, _) = system.device, system.statistics.rows
    sizes = abs(diagonal) + others_size
    weights = ((system.sign or 1) / (sizes + (sizes == 0))).repeat(count)
    x, b = noise(device, weights.size), device.empty(weights.size, np.float64)

    def correct() -> Array:
        device.run(multiply, b.size, weights, b, b)
        return b

    sift(system.matrix.for_columns(count), x, b, correct, parameters.SWEEPS_SIEVE)
    return x.reshape(-1, count)


def needs_more_vectors(system: MatrixSystem, M: Operator) -> bool:
    """Whether scalar multigrid `M` is so slow that a search, at ten or more of its solves, pays."""
    return (
        _is_slow(system, M, *parameters.SHORT_TRIAL)
        and _has_several_fields(system)
        and _is_slow(system, M, *parameters.LONG_TRIAL)
    )


def _is_slow(system: MatrixSystem, M: Operator, sieve: parameters.Sieve, share: float) -> bool:
    """Whether cycles leave over this share of the displacement under a random load."""
    device = system.device
    b, z = noise(device, system.n), device.empty(system.n, np.float64)

    def correct() -> Array:
        M.apply(b, z)
        device.run(combine, z.size, 1 / parameters.TOP_OF_CYCLE, z, None, z)
        if system.nullspace:
            system.nullspace.project.in_place(z)
        return z

    before = norm(device, x := correct().copy())
    sift(system.matrix, x, b, correct, sieve)
    return not norm(device, x) <= share * before


def _has_several_fields(system: MatrixSystem) -> bool:
    """Sweeps bring a scalar problem's linked unknowns together, but not a solid's components."""
    device, xp, A = system.device, system.device.xp, system.matrix.pattern
    x = relaxed(system, 1).reshape(-1)
    if not norm(device, x) > parameters.LEAST_SMOOTH * system.n**0.5:
        return False
    entries = device.upload(np.random.default_rng(0).integers(A.size, size=LINKS, dtype=np.int32))
    rows, columns = xp.searchsorted(A.indptr, entries, side="right") - 1, A.indices[entries]
    own, other = device.download(x[rows]), device.download(x[columns])
    gaps = abs(own - other)[own != other] / (abs(own) + abs(other))[own != other]
    return bool(gaps.sum() > parameters.APART * gaps.size)
