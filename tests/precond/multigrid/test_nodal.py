"""Multigrid on nodes.

Each shape of block compiles for seconds in each precision, so the tests share as few as they can.
The emulation runs only a few plane bodies.
"""

import re

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

import gpusolve
from gpusolve import Solver, gallery, rigid_body_modes
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.sparse.graph import renumbering
from tests.precond.multigrid.bodies import not_emulated, solved
from tests.reference import relative_error, true_residual

pytestmark = pytest.mark.usefixtures("several_levels")


def plane(device, **options):
    A, points = gallery.solid(*device.size((120, 40), (16, 8)), **options)
    return A, rigid_body_modes(points), points


def held(how, K, modes, points):
    """On rollers along two edges, or along one edge if nothing else is said."""
    is_free = (points != 0).ravel()
    free, fixed = sp.diags_array(1.0 * is_free), sp.diags_array(1.0 * ~is_free)
    kept = np.flatnonzero(np.repeat(points[:, 0] > 0, 2))
    if how in ("identity rows", "columns kept", "penalty"):
        A = {
            "identity rows": 1e9 * free @ K @ free + fixed,
            "columns kept": 1e9 * free @ K + fixed,
            "penalty": K + 1e30 * fixed,
        }[how]
        return sp.csr_array(A), 1.0 * is_free, modes
    rows = {"rollers": np.flatnonzero(is_free), "by component": kept.reshape(-1, 2).T.ravel()}
    rows = rows.get(how, kept)
    A = K[rows][:, rows] * {"negative": -1, "tiny": 1e-150}.get(how, 1)
    return A.tobsr((2, 2)) if how == "bsr" else A, np.ones(len(rows)), modes[rows]


@pytest.mark.parametrize(
    "how",
    [
        "rollers",
        "by component",
        "identity rows",
        "columns kept",
        "penalty",
        "negative",
        "tiny",
        "bsr",
    ],
)
def test_a_body_however_it_is_numbered_or_held(device, how):
    if device.kind == "emulated" and how != "penalty":
        pytest.skip("the others run the same kernels")
    A, b, modes = held(how, *plane(device, held=False))
    solver, _ = solved(device, A, b, modes, 22)
    assert "nodes of 2 unknowns" in str(solver)
    assert ("by component" in str(solver)) == (how == "by component")
    if device.kind == "emulated":
        return
    solver, _ = solved(device, A, b, None, 40)
    assert "3 near-null vectors found" in str(solver)
    assert "near_nullspace=" in str(solver)


@pytest.mark.parametrize("how", ["shuffled", "zeros dropped"])
def test_a_body_whose_components_are_not_known(device, rng, monkeypatch, how):
    if device.kind == "emulated":
        pytest.skip("the other tests run the same kernels")
    monkeypatch.setattr(parameters, "MOTIONS", 3)
    A, _ = gallery.solid(200, 20)  # on which scalar multigrid takes 47 and 52 iterations
    rows = rng.permutation(A.shape[0])
    if how == "zeros dropped":
        A.data[abs(A.data) < 1e-12] = 0
        A.eliminate_zeros()
        rows = np.delete(np.arange(A.shape[0]), [101, 3000])
    solver, _ = solved(device, A[rows][:, rows], np.ones(len(rows)), None, 44, rtol=1e-6)
    assert f"nodes of {2 if how == 'shuffled' else 1} unknown" in str(solver)


@not_emulated
def test_a_scattered_numbering(device, rng, monkeypatch):
    monkeypatch.setattr(renumbering, "FEWEST_ROWS", 0)
    A, modes, points = plane(device)
    rows = (2 * rng.permutation(len(points)) + [[0], [1]]).ravel()
    for given, most in ((modes[rows], 22), (None, 40)):
        solver, _ = solved(device, A[rows][:, rows], np.ones(len(rows)), given, most)
        assert "renumbered" in str(solver)
        assert "by component" in str(solver)


def test_the_cycle_is_symmetric_linear_and_repeatable(device, rng):
    A, modes, _ = plane(device)
    before = modes.copy()
    M, again = (gpusolve.precond.amg(A, near_nullspace=modes, device=device.name) for _ in "12")
    x, y = rng.standard_normal((2, A.shape[0]))
    assert np.array_equal(M @ x, again @ x)
    assert np.array_equal(modes, before)
    assert x @ (M @ y) == pytest.approx(y @ (M @ x), abs=1e-3 * x @ (M @ x))  # single precision
    assert relative_error(M @ (x + 3 * y), M @ x + 3 * (M @ y)) < 1e-3
    assert sla.cg(A, x, M=M, rtol=1e-8, maxiter=22)[1] == 0


def test_columns_share_the_cycle(device, rng):
    A, modes, _ = plane(device)
    solved(device, A, rng.standard_normal((A.shape[0], 4)), modes, 20)


def test_update_keeps_the_aggregates_and_follows_the_values(device, rng):
    A, modes, points = plane(device)
    b = np.ones(A.shape[0])
    solver, _ = solved(device, A, b, modes, 22)
    levels = str(solver).partition("amg preconditioner")[2]
    A = plane(device, young=1e5 * rng.uniform(1, 4, points.max(axis=0).astype(int)))[0]
    solver.update(A)
    assert relative_error(solver.solve(b, maxiter=24).x, sla.spsolve(A, b)) < 1e-8
    assert str(solver).endswith(levels)


@not_emulated
def test_update_to_values_with_another_spectrum(device):
    A, modes, _ = plane(device)
    b, shifted = np.ones(A.shape[0]), A.copy()
    shifted.setdiag(A.diagonal() + 100)
    solver, result = solved(device, A, b, modes, 22)
    solver.update(shifted)
    solver.update(A)
    assert np.array_equal(solver.solve(b).x, result.x)


@not_emulated
def test_update_notices_that_a_support_has_gone(device):
    K, points = gallery.solid(14, 6, held=False)
    solver = None
    for springs, dimension in (
        ([0, 1, 12], 0),
        ([0, 1, 12, 20], 0),
        ([1, 21], 1),
        ([], 3),
        ([0, 1, 12], 0),
    ):
        A = K.copy()
        A.setdiag(K.diagonal() + np.isin(np.arange(K.shape[0]), springs))
        modes = rigid_body_modes(points)
        solver = solver or Solver(A, near_nullspace=modes, precond="amg", device=device.name)
        solver.update(A)
        assert re.findall(r"of dimension (\d)", str(solver)) == [str(dimension)] * (dimension > 0)


def test_free_bodies_get_the_solution_of_least_norm(device, rng):
    K, points = gallery.solid(14, 6, held=False)
    modes, n = rigid_body_modes(points + 50), K.shape[0]
    spring = sp.diags_array(1e-6 * (np.arange(n) == 0))  # leaves two of the three motions
    for bodies, dimension in (([K], 3), ([K, K[14:, 14:], K[2:, 2:], K + spring], 3 + 0 + 1 + 2)):
        if len(bodies) == 1 and device.kind == "emulated":
            continue
        A = sp.block_diag(bodies, "csr")
        given = np.vstack([modes[n - body.shape[0] :] for body in bodies])
        b = A @ rng.standard_normal(len(given))
        expected = np.linalg.pinv(A.toarray(), 1e-12, hermitian=True) @ b
        solver, result = solved(device, A, b, given, 30, rtol=1e-13)
        assert f"null space of dimension {dimension}" in str(solver)
        assert relative_error(result.x, expected) < 1e-4
        x = gpusolve.solve(A, b, near_nullspace=given, method="direct", device=device.name)
        assert relative_error(x, expected) < 1e-4


@not_emulated
def test_a_free_beam_converges_with_no_hint(device, rng):
    A, _ = gallery.solid(100, 10, held=False)
    solved(device, A, A @ rng.standard_normal(A.shape[0]), None, 60, method="cg")


@not_emulated
def test_stiffness_over_six_decades(device):
    x, y, z = np.indices((24, 12, 12)) // 2 % 3 == 0
    A, points = gallery.solid(24, 12, 12, young=np.where(x & y | y & z | z & x, 1, 1e-6))
    solved(device, A, A @ np.ones(A.shape[0]), rigid_body_modes(points), 25)


@not_emulated
def test_a_slender_beam(device):
    A, points = gallery.solid(180, 3, 3)
    b = np.tile([0.0, 1, 1], len(points))
    solved(device, A, b, rigid_body_modes(points), 40, rtol=1e-6)
    solved(device, A, b, None, 100, rtol=1e-6)


@not_emulated
@pytest.mark.parametrize(("length", "precision"), [(60, "single"), (480, "double")])
def test_bending_that_rounding_would_drown_gets_double_precision(device, length, precision):
    A, points = gallery.solid(length, 6)
    b = np.tile([0.0, 1], len(points))
    solver, _ = solved(device, A, b, rigid_body_modes(points), 24, rtol=1e-5)
    assert f"levels in {precision} precision" in str(solver)


@not_emulated
def test_near_incompressibility(device):
    A, modes, _ = plane(device, poisson_ratio=0.499)
    solved(device, A, np.ones(A.shape[0]), modes, 60, rtol=1e-6)
    solved(device, A, np.ones(A.shape[0]), None, 110, rtol=1e-6)


@not_emulated
def test_stiff_inclusions_with_no_hint(device):
    x, y = np.indices((120, 40)) % 20
    A, _, _ = plane(device, young=np.where((x - 10) ** 2 + (y - 10) ** 2 < 30, 1e6, 1))
    solved(device, A, np.ones(A.shape[0]), None, 30, rtol=1e-4)


@not_emulated
def test_a_plane_truss_with_no_stored_zeros(device):
    node = np.arange(120 * 30).reshape(120, 30)
    bars = []
    for dx, dy in ((1, 0), (0, 1), (1, 1)):
        tails, heads = node[: 120 - dx, : 30 - dy].ravel(), node[dx:, dy:].ravel()
        same = sp.eye_array(node.size, format="csr")
        bars.append(sp.kron(same[heads] - same[tails], [[dx, dy]], "csr"))
    D = sp.vstack(bars, "csr")[:, 60:]
    (A := sp.csr_array(D.T @ D)).eliminate_zeros()
    solver, _ = solved(device, A, np.ones(A.shape[0]), None, 25, rtol=1e-6)
    assert "nodes of 2 unknowns" in str(solver)


@not_emulated
def test_scalar_multigrid_is_kept_if_it_passes_its_trial(device, rng):
    A, _ = gallery.solid(50, 50)
    rows, b = rng.permutation(A.shape[0]), np.ones(A.shape[0])
    solver, _ = solved(device, A := A[rows][:, rows], b, None, 36)
    assert solver._chain.system.nodes.components is None
    assert "vectors found" not in str(solver)
    solver.update(3 * A)
    assert true_residual(3 * A, solver.solve(b, maxiter=36).x, b) <= 1e-8


@not_emulated
def test_one_unknown_a_node_with_several_vectors(device):
    """A thin plate, whose smooth vectors are 1, x and y."""
    side = 60
    bend = sp.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(side - 2, side))
    slope, same = (
        sp.diags_array([-1.0, 1], offsets=[0, 1], shape=(side - 1, side)),
        sp.eye_array(side),
    )
    D = sp.vstack([sp.kron(bend, same), sp.kron(same, bend), 2**0.5 * sp.kron(slope, slope)])
    A = sp.csr_array(D.T @ D)[2 * side :, 2 * side :]
    vectors = np.c_[np.ones(side**2), *np.indices((side, side)).reshape(2, -1)][2 * side :]
    solver, _ = solved(device, A, np.ones(len(vectors)), vectors, 60, rtol=1e-6)
    assert "nodes of 1 unknown;" in str(solver)


@not_emulated
@pytest.mark.parametrize("kind", ["repeated", "huge", "tiny", "zero", "random"])
def test_poor_vectors_cost_only_speed(device, rng, kind):
    A, points = gallery.solid(24, 12)
    modes = rigid_body_modes(points)
    poor = {
        "repeated": modes[:, [0, 1, 0]],
        "huge": modes / abs(modes).max() * 1e308,  # their norm overflows
        "tiny": 1e-300 * modes,
        "zero": 0 * modes,
        "random": rng.normal(size=modes.shape),
    }
    solved(device, A, np.ones(A.shape[0]), poor[kind], 120 if kind in ("zero", "random") else 40)


@pytest.mark.parametrize(
    ("hint", "cause"),
    [
        ({"near_nullspace": np.ones((3, 12))}, r"shape \(3, 12\), but A needs \(12, m\)"),
        ({"near_nullspace": np.ones((6, 2))}, "rigid_body_modes"),
        ({"near_nullspace": np.ones((12, 0))}, "shape"),
        ({"near_nullspace": np.ones((12, 17))}, "17 vectors"),
        ({"near_nullspace": np.r_[np.ones(11), np.nan]}, "NaN or infinity in row 11"),
        ({"near_nullspace": np.full(12, 1j)}, "complex"),
        ({"block_size": 5}, "does not divide"),
        ({"block_size": 2.0}, "unknowns of one node"),
        ({"block_size": 0}, "unknowns of one node"),
    ],
)
def test_a_bad_hint_is_refused(device, hint, cause):
    A = gallery.solid(3, 1)[0]
    for build in (Solver, gpusolve.precond.amg):
        with pytest.raises(ValueError, match=cause):
            build(A, device=device.name, **hint)
    with pytest.raises(ValueError, match="needs A's entries"):
        Solver(sla.aslinearoperator(A), **hint)


def test_rigid_body_modes_keep_distances(device, rng):
    points = rng.standard_normal((5, 3))
    modes = device.host(rigid_body_modes(device.array(points)))
    moves = modes.reshape(5, 3, 6)
    assert np.linalg.matrix_rank(modes) == 6
    assert (
        abs(np.einsum("ija,ijam->ijm", points[:, None] - points, moves[:, None] - moves)).max()
        < 1e-14
    )
    with pytest.raises(ValueError, match="transpose"):
        rigid_body_modes(points.T)
    with pytest.raises(ValueError, match="finite"):
        rigid_body_modes(points * np.nan)
