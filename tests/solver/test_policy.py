import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery
from gpusolve.analysis.tied_pairs import tied_pairs
from gpusolve.blas.level1.updates import combine, multiply
from gpusolve.precond.base import PRECONDITIONERS, Preconditioner
from gpusolve.precond.multigrid.preconditioner import Multigrid
from gpusolve.solver import policy
from tests.reference import grid, laplacian, true_residual


@pytest.fixture(autouse=True)
def without_factoring(monkeypatch):
    monkeypatch.setenv("GPUSOLVE_FACTOR_GB", "0")


def social(n):
    random = np.random.default_rng(1)
    ends = (n * random.random((2, 6 * n)) ** 2).astype(int)
    return laplacian(n, *ends)


@pytest.mark.parametrize(
    ("build", "expected", "reason"),
    [
        (lambda: grid(40), "amg", "many iterations"),
        (lambda: gallery.power_law(2000), "amg", "many iterations"),
        (lambda: sp.csr_array(grid(40) + sp.eye_array(1600)), "jacobi", "dominates"),
        (lambda: social(2000), "jacobi", "well connected"),
    ],
)
def test_auto_picks_what_finishes_sooner(device, rng, build, expected, reason):
    A = build()
    b, solver = A @ rng.standard_normal(A.shape[0]), Solver(device.matrix(A))
    result = solver.solve(b)
    assert (result.status, result.precond) == ("converged", expected)
    assert result.iterations <= 50
    assert reason in str(solver)


def test_multigrid_takes_over_from_a_slow_jacobi(device, rng, monkeypatch):
    monkeypatch.setattr(policy, "DOMINANT_COUPLING", 2)
    monkeypatch.setattr(policy, "JACOBI_BUDGET", 20)
    A, b = grid(30), rng.standard_normal(900)
    solver = Solver(A, device=device.name)
    result = solver.solve(b)
    assert (result.status, result.precond) == ("converged", "amg")
    assert true_residual(A, result.x, b) <= 1e-8
    assert 20 < result.iterations <= 45
    assert np.array_equal(solver.solve(b).x, result.x)
    assert solver.solve(b, maxiter=20).precond == "jacobi"


def test_jacobi_takes_over_from_a_broken_multigrid(device, rng, monkeypatch):
    class Broken(Multigrid):
        def apply(self, r, z):
            pass

    monkeypatch.setitem(PRECONDITIONERS, "amg", Broken)
    A, b = grid(20), rng.standard_normal(400)
    result = Solver(A, device=device.name).solve(b)
    assert (result.status, result.precond) == ("converged", "jacobi")
    assert true_residual(A, result.x, b) <= 1e-8


def test_print_shows_the_levels(device):
    text = str(Solver(grid(40), device=device.name))
    for part in (
        "cg with amg",
        "if that fails",
        "operator complexity 1.",
        "1,600",
        "dense inverse",
    ):
        assert part in text


def test_a_new_preconditioner_needs_only_its_own_class(device, rng, request):
    request.addfinalizer(lambda: PRECONDITIONERS.pop("neumann"))

    class NeumannSeries(Preconditioner):
        name = "neumann"

        def __init__(self, system):
            super().__init__(system)
            self._A, self._inverse = system.matrix, system.statistics.inverse_diagonal()

        def apply(self, r, z):
            first, run = self.device.empty(r.size, r.dtype), self.device.run
            run(multiply, r.size, self._inverse, r, first)
            self._A.residual(first, r, z)
            run(multiply, r.size, self._inverse, z, z)
            run(combine, r.size, 1.0, first, z, z)

    A, b = grid(20), rng.standard_normal(400)
    ours, plain = (Solver(A, precond=p, device=device.name).solve(b) for p in ("neumann", "jacobi"))
    assert true_residual(A, ours.x, b) <= 1e-8
    assert ours.precond == "neumann"
    assert ours.iterations <= 0.6 * plain.iterations


@pytest.mark.parametrize("scale", [1.0, -1e150])
def test_tied_pairs_spare_the_trial_of_jacobi(device, rng, monkeypatch, scale):
    """Pairs that stand alone are only singular."""
    n, tied = 2000, 150
    ends = 2 * np.arange(tied) + 1000
    ties = laplacian(n, ends, ends + 1, 1e5)
    alone = sp.kron(sp.eye_array(200), [[1.0, -1], [-1, 1]])
    A = sp.csr_array(scale * sp.block_diag([social(n) + ties, alone]))
    monkeypatch.setattr(policy, "_predicted_jacobi_steps", None)
    b, solver = A @ rng.standard_normal(A.shape[0]), Solver(device.matrix(A))
    is_short = np.diff(A.indptr)[ends + 1] <= 32
    assert tied_pairs(solver._chain.system.statistics) == is_short.sum() > 100
    result = solver.solve(b)
    assert (result.status, result.precond) == ("converged", "amg")
    assert true_residual(A / scale, result.x, b / scale) <= 1e-8
