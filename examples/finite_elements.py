"""Twists a bar with an L-shaped section: scikit-fem assembles, and gpusolve solves.

Prandtl's stress function has -Δφ = 2 inside the section and φ = 0 on its edge. Twice its integral
is the torsion constant, and its slope is the shear stress, which peaks at the inner corner.
"""

from __future__ import annotations

import argparse

import numpy as np
import skfem
from matplotlib.figure import Figure
from skfem.models.poisson import laplace, unit_load

import gpusolve


def stress_function(refinements: int, device: str) -> tuple[skfem.Basis, np.ndarray, float]:
    basis = skfem.Basis(skfem.MeshTri.init_lshaped().refined(refinements), skfem.ElementTriP1())
    stiffness, load = laplace.assemble(basis), 2 * unit_load.assemble(basis)
    A, b, phi, inside = skfem.condense(stiffness, load, D=basis.get_dofs())
    print(f"Solving for {b.size:,} unknowns", flush=True)
    phi[inside] = gpusolve.solve(A, b, device=device)
    return basis, phi, float(load @ phi)


def draw(basis: skfem.Basis, phi: np.ndarray, path: str) -> None:
    figure, mesh = Figure(figsize=(10, 4), layout="constrained"), (*basis.mesh.p, basis.mesh.t.T)
    left, right = figure.subplots(1, 2)
    figure.colorbar(left.tricontourf(*mesh, phi, levels=14))
    stress = np.hypot(*basis.interpolate(phi).grad[:, :, 0])
    image = right.tripcolor(*mesh, facecolors=stress, cmap="magma", vmax=np.quantile(stress, 0.999))
    figure.colorbar(image, extend="max")
    left.set(title="stress function", aspect="equal", xticks=[], yticks=[])
    right.set(title="shear stress", aspect="equal", xticks=[], yticks=[])
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refinements", type=int, choices=range(1, 11), default=8)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--picture", default="finite_elements.png")
    options = parser.parse_args()

    basis, phi, torsion_constant = stress_function(options.refinements, options.device)
    print(f"torsion constant: {torsion_constant:.6f}")
    draw(basis, phi, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
