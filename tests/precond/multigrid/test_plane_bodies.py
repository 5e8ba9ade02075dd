"""Plane bodies, of one material or with stiffness over six decades."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gpusolve import Solver, gallery, precond, rigid_body_modes
from gpusolve.precond.multigrid.nodal import parameters
from tests.precond.multigrid.bodies import not_emulated
from tests.reference import true_residual

SHAPE = 200, 100


def blobs(length, seed):
    noise = gaussian_filter(np.random.default_rng(seed).standard_normal(SHAPE), length)
    return noise / noise.std()


BODIES = {
    "even": (lambda: 1.0, 15, 20),
    "soft holes, some with islands": (lambda: np.where(blobs(4, 2) > -0.3, 1, 1e-6), 24, 32),
    "a grey design": (lambda: 1e-6 + np.clip(0.5 + 3 * blobs(3, 1), 0, 1) ** 3, 33, 125),
}


@not_emulated
@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("has_modes", [True, False])
def test_few_iterations_under_their_own_weight(device, name, has_modes):
    young, with_modes, without = BODIES[name]
    A, points = gallery.solid(*SHAPE, young=young())
    b, modes = A.diagonal() * (np.arange(A.shape[0]) % 2), rigid_body_modes(points)
    options = {"near_nullspace": modes} if has_modes else {}
    solver = Solver(A, method="cg", precond="amg", device=device.name, **options)
    result = solver.solve(b, rtol=1e-6, maxiter=300)
    assert true_residual(A, result.x, b) <= 1e-6
    assert result.iterations <= (with_modes if has_modes else without)


def test_the_cycle_is_symmetric_but_for_rounding(rng, monkeypatch):
    """With the sweeps that single precision takes, but in double."""
    even = parameters.EVEN_PLANE
    light = even._replace(sweeps=even.light_sweeps, finest_sweeps=even.sweeps)
    monkeypatch.setattr(parameters, "EVEN_PLANE", light)
    monkeypatch.setattr(parameters, "LEAST_FOR_SINGLE", 1.0)
    A, points = gallery.solid(*SHAPE)
    M = precond.amg(A, near_nullspace=rigid_body_modes(points), device="cpu")
    x, y = rng.standard_normal((2, A.shape[0]))
    assert x @ (M @ y) == pytest.approx(y @ (M @ x), abs=1e-11 * x @ (M @ x))
