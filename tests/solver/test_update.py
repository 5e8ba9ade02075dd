import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

from gpusolve import Solver, gallery, rigid_body_modes
from gpusolve.precond.base import PRECONDITIONERS, Preconditioner
from gpusolve.precond.multigrid import hierarchy
from gpusolve.precond.multigrid.fused import FusedCoarsener
from tests.reference import grid, neumann, true_residual, windy


def reweighted(A, rng):
    scale = sp.diags_array(rng.uniform(0.7, 1.4, A.shape[0]))
    links = scale @ (A - sp.diags_array(A.diagonal())) @ scale
    return sp.csr_array(links + sp.diags_array(A.sum(axis=1) - links.sum(axis=1)))


@pytest.mark.parametrize("precond", ["jacobi", "amg", "auto"])
def test_each_update_rechecks_the_matrix(device, rng, precond):
    m = device.size(320, 66) if precond != "jacobi" else 66
    solver = Solver(device.matrix(grid(m)), precond=precond)
    assert "stencil table" in str(solver)
    for A, fact in [
        (reweighted(grid(m), rng), "stored as diagonals"),
        (neumann(m), "singular"),
        (-1e9 * grid(m), "stencil table"),
    ]:
        solver.update(device.matrix(A))
        assert fact in str(solver)
        assert ("singular" in str(solver)) == (fact == "singular")
        b = A @ rng.standard_normal(m * m)
        result = solver.solve(b, rtol=1e-6)
        assert true_residual(A, result.x, b) <= 1e-6
        assert precond == "jacobi" or result.iterations <= 30


def test_update_reuses_the_coarsening(device, rng, monkeypatch, aggregation):
    A = grid(device.size(100, 30))
    b = rng.standard_normal(A.shape[0])
    solver = Solver(A, precond="amg", device=device.name)
    before = solver.solve(b)
    monkeypatch.setattr(FusedCoarsener, "coarsen", None)
    solver.update(2 * A)
    after = solver.solve(b)
    assert after.iterations == before.iterations
    assert after.x == pytest.approx(before.x / 2, abs=1e-7)


def test_update_notices_lost_symmetry(device):
    A = grid(5)
    solver = Solver(A, method="cg", device=device.name)
    A.data[1] = -0.5
    solver.update(A)
    assert solver.solve(np.ones(25)).status == "not_symmetric"


@pytest.mark.parametrize("step", [1, -1])
def test_update_neither_changes_nor_keeps_the_given_arrays(device, step):
    A, b = windy(7), np.ones(49)
    solver = Solver(A, device=device.name)
    order = np.concatenate([row[::step] for row in np.split(np.arange(A.nnz), A.indptr[1:-1])])
    arrays = (2 * A.data[order], A.indices[order], A.indptr)
    given = device.matrix(sp.csr_array(arrays, copy=True))
    solver.update(given)
    for array, before in zip((given.data, given.indices, given.indptr), arrays, strict=True):
        assert np.array_equal(device.host(array), before)
        array.fill(0)
    assert true_residual(2 * A, solver.solve(b).x, b) <= 1e-8


def update_and_spoil(device, solver, A):
    """Nothing may still refer to the given values, even through a view."""
    given = device.matrix(A.copy())
    values = given.data
    solver.update(given)
    assert np.array_equal(device.host(values), A.data)
    values.fill(np.nan)
    while getattr(values, "base", None) is not None:
        values = values.base
    alive = weakref.ref(values)
    del given, values
    assert alive() is None


@pytest.mark.parametrize(
    "options",
    [{"precond": name} for name in ("auto", "none", "jacobi", "ic", "amg")]
    + [{"method": "direct"}, {"method": "minres", "precond": "jacobi"}],
    ids=lambda options: "-".join(options.values()),
)
@pytest.mark.parametrize("name", ["stencil", "singular", "solid"])
def test_update_lets_go_of_the_given_values(device, rng, options, name):
    if name == "solid":
        first, points = gallery.solid(10, 4, 4)
        first, options = first.tocsr(), options | {"near_nullspace": rigid_body_modes(points)}
    else:
        m = 66 if options.get("precond") in ("auto", "amg") else 9
        first = reweighted({"stencil": grid, "singular": neumann}[name](m), rng)
    solver = Solver(device.matrix(first), **options)
    for A in (3 * first, first.astype(np.float32)):
        update_and_spoil(device, solver, A)
        b = A @ rng.standard_normal(A.shape[0])
        assert true_residual(A, solver.solve(b, rtol=1e-3).x, b) <= 1e-3


def test_a_subclass_may_hold_on_to_updated_values(device, monkeypatch):
    class Holder(Preconditioner):
        def __init__(self, system):
            super().__init__(system)
            self.values = system.matrix.values

        def apply(self, r, z):
            self.device.copy(r, z)

    monkeypatch.setattr(Holder, "name", "holder", raising=False)
    monkeypatch.setitem(PRECONDITIONERS, "holder", Holder)
    update_and_spoil(device, Solver(grid(9), precond="holder", device=device.name), 2 * grid(9))


def test_update_makes_no_room_for_the_new_values():
    A = sp.csr_array(gallery.solid(20, 8, 8)[0])
    solver = Solver(A, precond="jacobi", device="cpu")
    solver.update(A)  # compiles
    tracemalloc.start()
    try:
        solver.update(A)
        assert tracemalloc.get_traced_memory()[1] < A.data.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_refused_update_leaves_the_solver_usable(device, rng):
    A, order = grid(5), rng.permutation(25)
    solver = Solver(A, device=device.name)
    for other, message in [
        (grid(6), "pattern"),
        (A[order][:, order], "pattern"),
        (A * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            solver.update(other)
    assert true_residual(A, solver.solve(np.ones(25)).x, np.ones(25)) <= 1e-8


@pytest.mark.parametrize(
    ("method", "precond"),
    [("cg", "amg"), ("cg", "ic"), ("cg", "jacobi"), ("minres", "jacobi"), ("gmres", "ilu")],
)
def test_an_update_gives_what_a_new_solver_gives(device, rng, method, precond):
    first = reweighted(grid(device.size(70, 12)), rng) if precond != "amg" else grid(66)
    b, options = rng.standard_normal(first.shape[0]), {"method": method, "precond": precond}
    solver = Solver(first, device=device.name, **options)
    second = 3 * first if precond == "amg" else reweighted(first, rng)
    for A in (second, second.astype(np.float32), -second):
        solver.update(A)
        found = solver.solve(b, maxiter=5).x
        expected = Solver(A, device=device.name, **options).solve(b, maxiter=5).x
        assert np.array_equal(found, expected)


def test_values_that_the_preconditioner_refuses_leave_the_solver_as_it_was(device, rng):
    A, b = grid(12), rng.standard_normal(144)
    solver = Solver(A, precond="ic", device=device.name)
    before, skewed = solver.solve(b), A.copy()
    skewed.data[1] = -0.5
    with pytest.raises(ValueError, match="ic needs a symmetric"):
        solver.update(skewed)
    assert np.array_equal(solver.solve(b).x, before.x)


def test_an_interrupted_update_leaves_the_old_matrix(device, rng, monkeypatch):
    A, b = grid(66), rng.standard_normal(66**2)
    solver = Solver(A, device=device.name)
    before = solver.solve(b)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hierarchy, "schedule", interrupt)
        solver.update(5 * A)
    assert np.array_equal(solver.solve(b).x, before.x)


def test_update_coarsens_what_had_nothing_to_coarsen(device, rng):
    A = grid(device.size(100, 30))
    solver = Solver(A + 100 * sp.eye_array(A.shape[0]), precond="amg", device=device.name)
    assert "1 levels" in str(solver)
    solver.update(A)
    assert solver.solve(rng.standard_normal(A.shape[0]), maxiter=25).converged


@pytest.mark.parametrize("name", ["grid", "neumann", "mesh"])
def test_update_keeps_the_graph(device, rng, monkeypatch, aggregation, name):
    m = device.size(150, 66)
    first = (
        gallery.mesh(m * m // 4) if name == "mesh" else {"grid": grid, "neumann": neumann}[name](m)
    )
    first = reweighted(first, rng)
    solver = Solver(device.matrix(first), precond="amg")
    monkeypatch.setattr(device.backend, "replayer", None)
    for factor in (300, 1 / 300):
        A = factor * reweighted(first, rng)
        given = device.matrix(A)
        solver.update(given)
        b = A @ rng.standard_normal(A.shape[0])
        result = solver.solve(b, rtol=1e-6)
        assert true_residual(A, result.x, b) <= 1e-6
        assert result.iterations <= 25
        assert np.array_equal(device.host(given.data), A.data)


def test_a_rebuild_gives_what_a_new_solver_gives(device, rng):
    options = {"method": "gmres", "precond": "ilu", "restart": 3, "device": device.name}
    solver = Solver(grid(5), **options)
    for A in (windy(7), reweighted(grid(6), rng)):
        solver.update(A, rebuild=True)
        b = rng.standard_normal(A.shape[0])
        found, expected = (each.solve(b, maxiter=5) for each in (solver, Solver(A, **options)))
        assert np.array_equal(found.x, expected.x)


def test_a_rebuild_coarsens_afresh(rng, aggregation):
    along, across = (gallery.poisson(80, 80, weights=each) for each in [(1, 1e-3), (1e-3, 1)])
    solver, b = Solver(along, precond="amg", device="cpu"), rng.standard_normal(6400)
    solver.update(across)
    stale = solver.solve(b).iterations
    solver.update(across, rebuild=True)
    fresh = Solver(across, precond="amg", device="cpu").solve(b).iterations
    assert solver.solve(b).iterations == fresh < stale / 2


def test_a_rebuild_takes_operators():
    solver = Solver(aslinearoperator(grid(3)))
    with pytest.raises(ValueError, match="rebuild=True"):
        solver.update(grid(3))
    for A in (windy(4), aslinearoperator(grid(4))):
        solver.update(A, rebuild=True)
        assert np.linalg.norm(A @ solver.solve(np.ones(16)).x - 1) <= 4e-8


def test_a_refused_rebuild_leaves_the_solver_usable():
    A, points = gallery.solid(3, 3)
    solver = Solver(A, near_nullspace=rigid_body_modes(points), device="cpu")
    with pytest.raises(ValueError, match="near_nullspace has shape"):
        solver.update(grid(3), rebuild=True)
    b = np.ones(A.shape[0])
    assert true_residual(A, solver.solve(b).x, b) <= 1e-8
