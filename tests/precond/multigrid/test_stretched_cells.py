"""Multigrid on nodes, for flat or long cells."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import Delaunay

from gpusolve import Solver, gallery, rigid_body_modes
from gpusolve.cli import usual
from tests.precond.multigrid.bodies import not_emulated, solved

pytestmark = pytest.mark.usefixtures("several_levels")


def stretched(cells, sizes, element=None, poisson_ratio=0.3):
    """A free box of cells whose sides have these sizes, its modes, and each unknown's x."""
    skfem = pytest.importorskip("skfem")
    axes = [
        np.r_[0, np.broadcast_to(size, n).cumsum()] for n, size in zip(cells, sizes, strict=True)
    ]
    element = element or {2: "Quad1", 3: "Hex1"}[len(cells)]
    mesh = getattr(skfem, f"Mesh{element.rstrip('P12')}").init_tensor(*axes)
    return assembled(mesh, getattr(skfem, f"Element{element}")(), poisson_ratio)


def assembled(mesh, element, poisson_ratio=0.3):
    skfem, models = map(pytest.importorskip, ("skfem", "skfem.models.elasticity"))
    basis = skfem.Basis(mesh, skfem.ElementVector(element), intorder=4)
    points = basis.doflocs.T[:: mesh.dim()]
    A = models.linear_elasticity(*models.lame_parameters(1, poisson_ratio)).assemble(basis)
    return sp.csr_array(A), rigid_body_modes(points), basis.doflocs[0]


def plain_steps(solver):
    return solver._chain.cache.preconditioners["amg"].hierarchy.outline.plain_steps


@not_emulated
@pytest.mark.parametrize(
    ("shape", "plain", "most"),
    [
        (((24, 24, 4), (1, 1, 0.1)), 2, (23, 25)),
        (((50, 7, 7), (5, 1, 1)), 2, (24, 55)),
        (((80, 80), [np.geomspace(0.02, 2, 80)] * 2), 2, (28, 27)),
        (((40, 40), (8, 1), "Quad2"), 2, (31, 32)),
        (((40, 7, 7), (8, 1, 1), "TetP1"), 2, (28, 31)),
        (((100, 3, 3), (4, 1, 1)), 2, (18, 32)),
        (((80, 80), (1, 1)), 0, (15, 22)),
        (((50, 20), (1, 1), "Quad2", 0.49), 0, (34, 47)),
    ],
    ids=["flat", "long", "graded", "quadratic", "tetrahedra", "thin", "even", "quadratic rubber"],
)
def test_aggregates_follow_stretched_cells(device, shape, plain, most):
    K, modes, x = stretched(*shape)
    A = K[x > 0][:, x > 0]
    for given, bound in zip((modes[x > 0], None), most, strict=True):
        solver, _ = solved(device, A, np.ones(A.shape[0]), given, bound, rtol=1e-6)
        assert plain_steps(solver) == plain


@not_emulated
@pytest.mark.parametrize("shape", usual.SOLIDS)
def test_warming_reaches_stretched_cells(device, shape):
    A, points = gallery.solid(*shape)
    A, modes = usual._stretched(A, shape), rigid_body_modes(points)
    assert plain_steps(Solver(A, near_nullspace=modes, precond="amg", device=device.name))


@not_emulated
def test_irregular_tetrahedra_are_not_taken_for_stretched_cells(device, rng):
    skfem, points = pytest.importorskip("skfem"), np.indices((21, 11, 11), float).reshape(3, -1)
    is_inside = (points > 0) & (points < points.max(axis=1, keepdims=True))
    points += is_inside * rng.uniform(-0.3, 0.3, points.shape)
    mesh = skfem.MeshTet(points, Delaunay(points.T).simplices.T.copy())
    K, modes, x = assembled(mesh, mesh.elem())
    solver, _ = solved(device, K[x > 0][:, x > 0], np.ones((x > 0).sum()), modes[x > 0], 18)
    assert plain_steps(solver) == 0


def test_stretched_cells_with_a_penalty_and_an_update(device):
    K, modes, x = stretched(device.size((40, 60), (8, 20)), (6, 1))
    A, b = sp.csr_array(K + sp.diags_array(1e20 * (x == 0))), 1.0 * (x > 0)
    solver, result = solved(device, A, b, modes, device.size(33, 26))
    assert plain_steps(solver) == 2
    solver.update(4 * A)
    assert np.array_equal(4 * solver.solve(b).x, result.x)


@not_emulated
def test_a_free_body_of_stretched_cells(device, rng):
    A, modes, _ = stretched((30, 40), (6, 1))
    solver, result = solved(device, A, A @ rng.standard_normal(len(modes)), modes, 21)
    assert plain_steps(solver) == 2
    assert abs(modes.T @ result.x).max() < 1e-9 * abs(modes).max()
