"""Each primitive's form in NumPy agrees with its twin."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve.analysis.projection import WithinComponents
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.analysis.symmetry import symmetry_of
from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.norm import norm
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Problem
from gpusolve.krylov.monitor import Limits
from gpusolve.precond.jacobi import Jacobi
from gpusolve.runtime import CPU, UNCOMPILED
from gpusolve.solver.choice import KRYLOV
from gpusolve.sparse.graph.components import components
from gpusolve.sparse.ingest import read_matrix
from gpusolve.sparse.primitives.grouping import group
from gpusolve.sparse.validate import same_pattern, validate
from tests.reference import laplacian, magnetic, random_vector, with_identity_rim

DEVICES = CPU, UNCOMPILED


def matrices(rng):
    """Laplacians in pieces, rounded, grounded, penalised and spoilt in many ways."""
    yield from (sp.csr_array((3, 3)), with_identity_rim(5), magnetic(4))
    for _ in range(120):
        n = rng.integers(2, 90)
        ends = rng.integers(n, size=(2, rng.integers(1, 2 * n)))
        ends[0] *= rng.random() < 0.8  # a star
        A = laplacian(n, *ends, rng.random(ends.shape[1]))
        size = [0, 0, 1e-15, -1e-15, 1e-7, -1e-7, 1, -9, 1e6, 1j][rng.integers(10)]
        A = sp.csr_array(A + sp.diags_array(1.0 * size * (rng.random(n) < 0.2)))
        A.data[rng.random(A.nnz) < 0.05] *= rng.choice([1, 1, 0, 1 + 1e-13, 2])
        yield A.astype(np.float32) if A.dtype == float and rng.random() < 0.3 else A


def analysis(device, A):
    matrix = read_matrix(A, device)
    statistics = RowStatistics(matrix)
    symmetry = symmetry_of(matrix, statistics, True)
    graph = device, matrix.pattern.entries(), matrix.values, symmetry.whole
    parts = components(*graph, statistics.rows.sums)
    members = group(device, parts.labels, int(parts.total[0]))
    rows = *statistics.rows, statistics.inverse_diagonal(3.0), matrix.pattern.rows()
    found = statistics.facts, symmetry, *rows, *parts, *components(*graph, None)
    return *found, members.indptr, members.indices


def test_the_analysis(rng):
    facts = []
    for A in matrices(rng):
        expected, found = (analysis(device, A) for device in DEVICES)
        for ours, twins in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, twins, rtol=1e-14, equal_nan=False)
        facts.append(expected[0])
    assert np.ptp(facts, axis=0).all()  # each was seen both ways


@pytest.mark.parametrize("width", [1, 3])
def test_removing_pieces(rng, width):
    labels, x = rng.integers(-1, 4, 40, np.int32), random_vector(rng, 40 * width, complex)
    for vector in (None, random_vector(rng, 40, complex) * (labels != 2)):
        projections = [WithinComponents(device, labels, 4, vector) for device in DEVICES]
        expected, found = (each.for_columns(width)(x) for each in projections)
        np.testing.assert_allclose(found, expected, rtol=1e-12, equal_nan=False)


def test_validation(rng):
    def outcome(device, *arrays):
        try:
            return validate(device, (4, 300), *arrays)
        except ValueError as error:
            return str(error)

    seen = set()
    for _ in range(300):
        size = rng.choice([6, 280])
        indptr = np.array([0, *np.sort(rng.integers(7, size=3)), size])
        arrays = [indptr, np.arange(size), np.ones(size)]
        k = rng.integers(3)
        arrays[k][rng.integers(1, 4)] = rng.choice([[-1, 5, 999], [-1, 1, 300], [np.nan] * 3][k])
        seen.add(str(expected := outcome(CPU, *arrays))[:26])
        assert outcome(UNCOMPILED, *arrays) == expected
    assert len(seen) >= 6
    patterns = [read_matrix(A, UNCOMPILED).pattern for A in (np.eye(2), np.eye(2), 1 - np.eye(2))]
    assert [same_pattern(patterns[0], each) for each in patterns[1:]] == [True, False]


@pytest.mark.parametrize("unit", [0, 1e-310, 1e-200, 1, 1e200, 1e200j])
def test_the_norm_neither_overflows_nor_underflows(unit):
    assert norm(UNCOMPILED, unit * np.array([3.0, -4])) == pytest.approx(5 * abs(unit), abs=0)
    assert np.isnan(norm(UNCOMPILED, np.array([unit, np.nan])))


@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab"])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_steps_of_a_method(rng, name, dtype, is_weighted):
    A = magnetic(8) if dtype is complex else magnetic(8).real
    A, b = A + sp.diags_array(rng.random(64)), random_vector(rng, 64, dtype)
    weights = rng.uniform(1, 2, 64) if is_weighted else None

    def run(device):
        system = MatrixSystem(read_matrix(A, device))
        method = KRYLOV[name](Problem(system.matrix, Jacobi(system), b.dtype, 1, weights))
        method.r[:] = b
        ending, norms = Driver(method).run(Limits(np.linalg.norm(b), 0, 6, 6))
        assert ending == "maxiter"
        return np.append(norms, method.solution())

    np.testing.assert_allclose(run(UNCOMPILED), run(CPU), rtol=1e-9, equal_nan=False)
