"""The systems that are timed: float64, with a random right-hand side."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve import gallery

RTOL = 1e-8


def _side(n: int, dimension: int) -> int:
    return round(n ** (1 / dimension))


def _blobs(n: int) -> np.ndarray:
    """A noisy picture of regions with sharp edges."""
    from scipy.ndimage import gaussian_filter

    random, shape = np.random.default_rng(6), (_side(n, 2),) * 2
    regions = gaussian_filter(random.standard_normal(shape), 12)
    return np.digitize(regions / regions.std(), [-0.8, 0, 0.8]) + random.normal(0, 0.1, shape)


def _periodic(*shape: int) -> sp.csr_array:
    links = [-1.0, -1, 2, -1, -1]
    rings = (sp.diags_array(links, offsets=[1 - m, -1, 0, 1, m - 1], shape=(m, m)) for m in shape)
    return sp.csr_array(reduce(sp.kronsum, rings))


def _closed(m: int) -> sp.csr_array:
    A = gallery.poisson(m, m)
    return sp.csr_array(A - sp.diags_array(A.sum(axis=1)))


def _identity_rim(m: int) -> sp.csr_array:
    inside = np.pad(np.ones((m - 2, m - 2)), 1).ravel()
    return sp.csr_array(sp.diags_array(inside) @ gallery.poisson(m, m) + sp.diags_array(1 - inside))


def _disc(m: int) -> sp.csr_array:
    inside = np.flatnonzero(np.hypot(*np.indices((m, m)) - m / 2) < m / 2)
    return gallery.poisson(m, m)[inside][:, inside]


def _shuffled(m: int) -> sp.csr_array:
    order = np.random.default_rng(1).permutation(m * m)
    return gallery.poisson(m, m)[order][:, order].sorted_indices()


def _linked(m: int) -> sp.csr_array:
    ends = np.random.default_rng(1).choice(m * m, (2, 5))
    links = sp.coo_array((np.ones(5), ends), (m * m, m * m))
    return sp.csr_array(gallery.poisson(m, m) + sp.csgraph.laplacian(links + links.T))


# Each takes the size class: about that many unknowns, except where the name says otherwise.
BUILDERS: dict[str, Callable[[int], sp.csr_array]] = {
    "poisson2d": lambda n: gallery.poisson(*[_side(n, 2)] * 2),
    "poisson3d": lambda n: gallery.poisson(*[_side(n, 3)] * 3),
    "aniso2d": lambda n: gallery.poisson(*[_side(n, 2)] * 2, weights=(1.0, 1e-3)),
    "jumps3d": lambda n: gallery.jumps(_side(n, 3)),
    "mesh2d": gallery.mesh,
    "powerlaw": lambda n: gallery.power_law(n * 11 // 10),
    "poisson3d_17m": lambda n: gallery.poisson(*[round(2.56 * _side(n, 3))] * 3),
    "poisson3d_134m": lambda n: gallery.poisson(*[round(5.12 * _side(n, 3))] * 3),
    "odd2d": lambda n: gallery.poisson(_side(n, 2) - 3, _side(n, 2) + 3),
    "periodic3d": lambda n: _periodic(*[_side(n, 3)] * 3),
    "neumann": lambda n: _closed(_side(n, 2)),
    "identity_rim": lambda n: _identity_rim(_side(n, 2)),
    "disc": lambda n: _disc(_side(round(4 / np.pi * n), 2)),
    "long_links": lambda n: _linked(_side(n, 2)),
    "shuffled": lambda n: _shuffled(_side(n, 2)),
    "beam": lambda n: gallery.solid(4 * (m := _side(n // 12, 3)), m, m)[0],
    "sheet": lambda n: gallery.solid(2 * (m := _side(n // 4, 2)), m)[0],
    "rotated2d": lambda n: gallery.rotated_anisotropy(_side(n, 2)),
    "mesh3d": lambda n: gallery.mesh(n, dimension=3),
    "neighbours": gallery.nearest_neighbours,
    "tree": gallery.tree,
    "convection": lambda n: gallery.convection_diffusion(_side(n, 2)),
    "image": lambda n: gallery.image_grid(_blobs(n)),
}
USUAL = list(BUILDERS)[:7]
SINGULAR = {"periodic3d", "neumann", "powerlaw", "neighbours", "tree", "image"}


class Problem(NamedTuple):
    name: str
    A: sp.csr_array
    b: np.ndarray

    @property
    def csr_bytes(self) -> int:
        return int(self.A.data.nbytes + self.A.indices.nbytes + self.A.indptr.nbytes)

    def residual(self, x: np.ndarray) -> float:
        return float(np.linalg.norm(self.b - self.A @ x) / np.linalg.norm(self.b))


def build(name: str, size: int) -> Problem:
    A = BUILDERS[name](size)
    b = np.random.default_rng(0).standard_normal(A.shape[0])
    if name in SINGULAR:
        labels = sp.csgraph.connected_components(A, directed=False)[1]
        b -= (np.bincount(labels, b) / np.bincount(labels))[labels]
    return Problem(name, A, b)


def build_all(names: list[str], size: int) -> list[Problem]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: build(name, size), names))
