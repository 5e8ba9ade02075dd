"""Finds the bottlenecks of a network from the effective resistance of every edge.

One solve for each edge would be exact. Spielman and Srivastava's random projection estimates them
all from a few dozen right-hand sides, which share one set-up of the singular Laplacian.
"""

from __future__ import annotations

import argparse

import numpy as np
import scipy.sparse as sp
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import gpusolve

NEIGHBOURS = 4


def network(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Random places, and the pairs that are joined: each to its nearest few."""
    places = np.random.default_rng(0).random((n, 2))
    nearest = KDTree(places).query(places, range(2, NEIGHBOURS + 2))[1]
    pairs = np.column_stack([np.arange(n).repeat(NEIGHBOURS), nearest.ravel()])
    return places, np.unique(np.sort(pairs), axis=0)


def resistances(n: int, edges: np.ndarray, probes: int, device: str) -> np.ndarray:
    """Of each edge, in a network of 1-ohm resistors. It is 1 where there is no other way round."""
    m = len(edges)
    incidence = sp.csr_array((np.tile([1.0, -1.0], m), edges.ravel(), 2 * np.arange(m + 1)), (m, n))
    currents = incidence.T @ np.random.default_rng(1).choice([-1.0, 1.0], (m, probes))
    voltages = gpusolve.solve(incidence.T @ incidence, currents, rtol=1e-6, device=device)
    return ((incidence @ voltages) ** 2).mean(axis=1)


def draw(places: np.ndarray, edges: np.ndarray, ohms: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(8, 7), layout="constrained")
    ax = figure.subplots()
    widths = 0.4 + 1.6 * np.minimum(ohms, 1) ** 3
    lines = LineCollection(list(places[edges]), array=ohms, cmap="YlOrRd", linewidths=widths)
    lines.set_clim(0.1, 1)
    figure.colorbar(ax.add_collection(lines), label="effective resistance, in ohms")
    ax.set(
        title="the darker an edge, the fewer ways round it", aspect="equal", xticks=[], yticks=[]
    )
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=5000)
    parser.add_argument("--probes", type=int, default=96, help="right-hand sides")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--picture", default="resistances.png")
    options = parser.parse_args()
    if options.vertices <= NEIGHBOURS or options.probes < 1:
        parser.error(f"--vertices must be over {NEIGHBOURS}, and --probes 1 or more")

    places, edges = network(options.vertices)
    ohms = resistances(options.vertices, edges, options.probes, options.device)
    print(f"{len(edges):,} edges, each to within about {(2 / options.probes) ** 0.5:.0%}")
    print(f"sum of resistances: {ohms.sum():.1f} (in theory, the vertices less the components)")
    draw(places, edges, ohms, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
