"""Finding the nodes of a system, and telling it from a scalar problem."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import gallery
from gpusolve.analysis.nodes import _lie_within
from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.jacobi import Jacobi
from gpusolve.precond.multigrid import nodal
from gpusolve.sparse.ingest import read_matrix
from tests.reference import REAL_MATRICES

K, POINTS = gallery.solid(8, 8, 8, held=False)
ALL, BY_COMPONENT = np.arange(K.shape[0]), np.arange(K.shape[0]).reshape(-1, 3).T.ravel()
IS_FREE = (POINTS != 0).ravel()  # on rollers, which leave as many unknowns of each component
KEPT = {
    "by node": ALL,
    "by component": BY_COMPONENT,
    "rollers": ALL[IS_FREE],
    "rollers by component": BY_COMPONENT[IS_FREE[BY_COMPONENT]],
    "three pins": np.delete(ALL, [30, 31, 1400]),
    "shuffled": np.random.default_rng(0).permutation(ALL),
}


def system_of(A, device):
    return MatrixSystem(read_matrix(A, device.backend))


def outline_of(system):
    """With a rival that fails its trial on any problem."""
    return nodal.outline_of(system, lambda: Jacobi(system))


@pytest.mark.parametrize("has_zeros", [True, False])
@pytest.mark.parametrize("how", KEPT)
def test_a_node_holds_unknowns_of_one_point(device, how, has_zeros):
    kept = KEPT[how]
    A = K[kept][:, kept]
    if not has_zeros:
        A.data[abs(A.data) < 1e-12] = 0
        A.eliminate_zeros()
    nodes = system_of(A, device).nodes
    assert nodes.size == (3 if has_zeros or how.startswith("by") else 1)
    rows = device.host(nodes.rows).reshape(-1, nodes.size)
    points = kept[rows] // 3
    assert ((points == points[:, :1]) | (rows < 0)).all()
    if nodes.size == 1 or how == "shuffled":
        assert nodes.components is None
    else:
        assert np.mean(device.host(nodes.components) == kept % 3) > 0.97  # edges are guessed


def test_a_layout_stands_only_if_the_pattern_agrees(device):
    by_node, by_component = (
        system_of(K[rows][:, rows], device).nodes for rows in (ALL, BY_COMPONENT)
    )
    assert by_component.layout == ", numbered by component"
    assert not _lie_within(by_node, by_component)


def test_a_shuffled_body_is_a_system(device, rng):
    A, _ = gallery.solid(24, 12)
    rows = rng.permutation(A.shape[0])
    assert outline_of(system_of(A[rows][:, rows], device)).nodes.size == 2


def test_a_solid_that_shows_only_its_weight_is_a_system(device, rng):
    rows, scales = KEPT["shuffled"], sp.diags_array(rng.uniform(1, 1.1, len(ALL)))
    A = sp.csr_array(scales @ K[rows][:, rows] @ scales)
    A.data[abs(A.data) < 1e-12] = 0
    A.eliminate_zeros()
    assert (system := system_of(A, device)).nodes is None
    assert outline_of(system).count == 6


def test_two_nodes_of_rubber_are_not_taken_for_one(device):
    A, _ = gallery.solid(6, 5, 5, poisson_ratio=0.499)
    assert system_of(A, device).nodes.size == 3


def test_a_shell_in_its_own_coordinates_is_a_system(device):
    path = REAL_MATRICES.parent / "field-matrices" / "s1rmq4m1.npz"
    if device.kind == "emulated" or not path.exists():
        pytest.skip("needs the public matrices, and a device that is quick")
    assert outline_of(system_of(sp.load_npz(path), device))


@pytest.mark.parametrize("stored", [3, 9])
def test_stored_blocks_give_way_to_the_values(device, stored):
    assert system_of(K.tobsr((stored, stored)), device).nodes.size == 3


def test_stored_blocks_are_nodes_if_the_values_show_none(device, rng):
    A, points = gallery.solid(24, 12)
    axes, each = (
        np.linalg.qr(rng.standard_normal((len(points), 2, 2)))[0],
        np.arange(len(points) + 1),
    )
    turns = sp.bsr_array((axes, each[:-1], each))
    outline = outline_of(system_of((turns @ A @ turns.T).tobsr((2, 2)), device))
    assert (outline.nodes.size, outline.nodes.layout) == (2, "")


def full_tensor(side):
    """Diffusion along a diagonal of a cube. Its mixed derivatives give opposite entries."""
    slope = sp.diags_array([-0.5, 0.5], offsets=[-1, 1], shape=(side, side))
    pair, same = sp.kron(slope, slope), sp.eye_array(side)
    mixed = sp.kron(pair, same) + sp.kron(same, pair) + sp.kron(slope, sp.kron(same, slope))
    return sp.csr_array(gallery.poisson(side, side, side) - 1.2 * mixed)


@pytest.mark.parametrize(
    "A",
    [
        gallery.mesh(600, 3),
        sp.csr_array(gallery.poisson(30, 30) @ gallery.poisson(30, 30)),
        gallery.poisson(30, 30).tobsr((3, 3)),
        full_tensor(10),
        full_tensor(10).tobsr((2, 2)),
    ],
)
def test_a_scalar_problem_is_no_system(device, A):
    assert outline_of(system_of(A, device)) is None


def test_coupled_scalar_fields_are_no_system(device):
    A = sp.kron(gallery.rotated_anisotropy(12), [[2, 1], [1, 2]]).tocsr()
    A += sp.kron(sp.eye_array(144), [[1, -1], [-1, 1]])
    system = system_of(A, device)
    assert (system.nodes.size, system.nodes.components) == (2, None)  # only the sweeps can tell
    assert outline_of(system) is None


@pytest.mark.parametrize(
    "A", [gallery.mesh(600, 3), sp.csr_array(gallery.poisson(30, 30) @ gallery.poisson(30, 30))]
)
def test_a_scalar_problem_has_no_nodes(device, A):
    assert system_of(A, device).nodes is None
