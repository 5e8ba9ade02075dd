"""Each device's shortcuts must give what the general steps give."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery, precond
from gpusolve.precond.multigrid import fused
from gpusolve.precond.multigrid.fused import FusedCoarsener, small_visit
from gpusolve.precond.multigrid.fused.rounded import RoundedMatrix
from gpusolve.precond.multigrid.fused.stencil_table import TabledJacobi
from gpusolve.precond.multigrid.fused.usual_rows import UsualJacobi
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.coarsener import PairwiseCoarsener
from gpusolve.runtime import Sum
from gpusolve.sparse import prepare
from gpusolve.sparse.formats.packed.jagged import Jagged
from tests.reference import (
    grid,
    magnetic,
    neumann,
    random_vector,
    relative_error,
    star,
    true_residual,
)

pytestmark = pytest.mark.usefixtures("aggregation")


def with_dominant_rows(A):
    return sp.csr_array(A + sp.diags_array(100.0 * (np.arange(A.shape[0]) % 11 == 0)))


def twisted(m):
    links = sp.triu(grid(m), 1) * np.exp(0.1j)
    return sp.csr_array(links + links.conj().T + 4 * sp.eye_array(m * m))


def coarsen(kind, fine):
    settings = SimpleNamespace(unit=1.0, dense_limit=20, is_grid=False, is_hermitian=False)
    return kind(SimpleNamespace(hermitian=True), settings).coarsen(fine, 1)


MATRICES = {
    "cube": lambda n: gallery.poisson(*[round(n ** (1 / 3))] * 3),
    "complex": lambda n: magnetic(round(n**0.5)),
    "dominant rows": lambda n: with_dominant_rows(gallery.mesh(n)),
    "long rows": lambda n: gallery.mesh(n // 2, dimension=3),
    "hubs": lambda n: sp.block_diag([gallery.power_law(n), star(600)], "csr"),
}


@pytest.fixture
def card(device):
    if device.kind == "cpu":
        pytest.skip("this shortcut is for a GPU")
    return device


@pytest.mark.parametrize("name", MATRICES)
def test_one_launch_builds_the_same_levels(card, name):
    A = MATRICES[name](card.size(40_000, 1500))
    matrix = prepare(card.matrix(A))
    fine = Laplacian(matrix.pattern, matrix.values, card.array(A.sum(axis=1)))
    steps = coarsen(FusedCoarsener, fine)
    assert len(steps) >= (1 if name == "hubs" else 2)
    for coarsening, coarse in steps:
        [(expected, expected_coarse)] = coarsen(PairwiseCoarsener, fine)
        assert coarsening.drops_rows == expected.drops_rows
        for part in (
            lambda c: c.labels,
            lambda c: c.places,
            lambda c: c.pattern.indptr,
            lambda c: c.pattern.indices,
            lambda c: c.R.pattern.indptr,
            lambda c: c.R.pattern.indices,
        ):
            assert np.array_equal(card.host(part(coarsening)), card.host(part(expected)))
        assert np.array_equal(card.host(coarse.values), card.host(expected_coarse.values))
        assert np.allclose(card.host(coarse.row_sums), card.host(expected_coarse.row_sums))
        fine = coarse


def test_one_launch_stops_where_coarsening_stalls(card):
    A = with_dominant_rows(grid(30)) + 100 * sp.eye_array(900)
    matrix = prepare(card.matrix(sp.csr_array(A)))
    fine = Laplacian(matrix.pattern, matrix.values, card.array(A.sum(axis=1)))
    assert coarsen(FusedCoarsener, fine) == []


@pytest.mark.parametrize("name", ["cube", "complex", "dominant rows", "long rows"])
def test_fused_steps_give_the_same_cycle(card, rng, monkeypatch, name):
    A = MATRICES[name](card.size(60_000, 4000))
    r = random_vector(rng, A.shape[0], A.dtype)
    M = precond.amg(card.matrix(A))
    assert isinstance(M.hierarchy.levels[1].smoother, small_visit.FusedJacobi)
    monkeypatch.setattr(small_visit, "MOST_FUSED_ENTRIES", 0)
    assert relative_error(M @ r, precond.amg(card.matrix(A)) @ r) <= 1e-5


@pytest.mark.parametrize(
    "A",
    [neumann(70), -1e20 * gallery.poisson(17, 18, 19), with_dominant_rows(grid(70)), twisted(70)],
    ids=["singular", "cube", "dominant rows", "complex"],
)
def test_tabled_sweeps_give_the_same_cycle(device, rng, monkeypatch, A):
    r = A @ random_vector(rng, A.shape[0], np.complex128)
    M = precond.amg(device.matrix(A))
    assert isinstance(M.hierarchy.levels[0].smoother, TabledJacobi | UsualJacobi)
    for shortcut in ("tabled", "by_class"):
        monkeypatch.setattr(fused, shortcut, lambda level, smoother: None)
    assert relative_error(A @ (M @ r), A @ (precond.amg(device.matrix(A)) @ r)) <= 1e-5


@pytest.mark.parametrize("scale", [1e-200, -3.0, 1e200])
def test_a_cycle_s_image_stays_in_single_precision(device, rng, scale):
    A = scale * grid(70)
    M, r = precond.amg(device.matrix(A)), random_vector(rng, 4900, np.float64)
    z, unit = M.image(device.array(r))
    assert z.dtype == np.float32
    assert relative_error(scale * unit * device.host(z), scale * (M @ r)) <= 1e-6


ROUNDED = {
    "stencil": lambda n: gallery.jumps(round(n ** (1 / 3)), block=3),
    "four links": lambda n: shuffled(grid(round(n**0.5))) / 3,
    "mesh with empty rows": lambda n: sp.block_diag([gallery.mesh(n), sp.csr_array((9, 9))], "csr"),
    "long rows": lambda n: gallery.mesh(n // 4, dimension=3).astype(np.float32),
}


def shuffled(A):
    order = np.random.default_rng(0).permutation(A.shape[0])
    return A[order][:, order]


@pytest.mark.parametrize("name", ROUNDED)
def test_a_rounded_level_is_the_matrix_in_bfloat16(card, rng, monkeypatch, name):
    monkeypatch.setattr(sys.modules[fused.rounded.__module__], "FEWEST_ROUNDED", 0)
    A = sp.csr_array(ROUNDED[name](card.size(60_000, 5000)))
    solver = Solver(card.matrix(A), method="cg", precond="amg")
    for factor in (1, 1.7):
        solver.update(card.matrix(scaled := A * A.dtype.type(factor)))
        hierarchy = solver._chain.cache.preconditioners["amg"].hierarchy
        level, exact = hierarchy.levels[0].A, scaled.astype(float) * hierarchy.settings.unit
        assert "bfloat16" in level.storage
        links = sp.csr_array(exact - sp.diags_array(exact.diagonal()), dtype=np.float32)
        links.data = ((links.data.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
        expected = links + sp.diags_array(exact.sum(axis=1) - links.astype(float).sum(axis=1))
        for width in (1, 3):
            x = rng.standard_normal((A.shape[0], width)).astype(np.float32)
            y = card.array(np.zeros(x.size, np.float32))
            with card.backend.activate():
                (level.for_columns(width) if width > 1 else level).apply(card.array(x.ravel()), y)
            assert relative_error(card.host(y), (expected @ x).ravel()) <= 2e-6
    b = scaled @ rng.standard_normal(A.shape[0])
    assert true_residual(scaled, solver.solve(b, rtol=1e-6, maxiter=18).x, b) <= 1e-6


def test_rows_that_read_many_pages_of_x_keep_their_columns(card, rng):
    n = 140_001
    rows = np.repeat(np.r_[:600, n - 600 : n], 5)
    far, near = rng.integers(n, size=rows.size), rows - rng.integers(40_000, size=rows.size)
    columns = np.where(rows < n / 2, far, near)
    A = sp.csr_array((rng.integers(1, 9, rows.size) * 1.0, (rows, columns)), (n, n))
    matrix, x = prepare(card.matrix(A)), rng.integers(99, size=n).astype(np.float32)
    with card.backend.activate():
        form = Jagged.on(matrix.pattern, 5, card.array(A.sum(axis=1).astype(np.float32)))
        form.fill(matrix.pattern, matrix.values, 1.0)
        RoundedMatrix(matrix.pattern, form).apply(card.array(x), y := card.array(0 * x))
    assert (card.host(form.pages)[[0, n - 1]] == 65535).tolist() == [True, False]
    assert np.array_equal(card.host(y), A @ x)


@pytest.mark.parametrize("name", ["complex", "dominant rows", "hubs"])
@pytest.mark.parametrize("scale", [-1e-200, 3.0])
def test_the_last_sweep_takes_cg_s_inner_products(card, rng, name, scale):
    A = scale * MATRICES[name](card.size(40_000, 1500))
    M, (r, q) = precond.amg(card.matrix(A)), (random_vector(rng, A.shape[0], A.dtype) for _ in "rq")
    with card.backend.activate():
        z, unit = M.image_with_dots(card.array(r), card.array(q), dots := Sum(card.backend, 2))
        z, products = card.host(z).astype(A.dtype), np.array(dots.read()) / unit
    assert relative_error(scale * unit * z, scale * (M @ r)) <= 1e-6
    assert products == pytest.approx([np.vdot(r, z).real, -np.vdot(q, z).real], rel=1e-6)
