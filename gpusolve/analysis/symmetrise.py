"""Finds the row scaling that makes a matrix symmetric, if there is one.

Dividing rows by cell volumes or degrees is common, and multigrid fails unless it is undone. The
scales s must satisfy s[i]·a[i,j] = s[j]·a[j,i]. A spanning forest fixes them, and the other links
then agree or do not. The forest grows by Borůvka's method (1926), in a few parallel rounds.
"""

import math

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.runtime import Array, kernel
from gpusolve.sparse.pattern import Entries, find_entry

MISMATCH = 0.01  # between a link's two directions; a preconditioner can ignore that much
WIDEST = math.log(1e12)  # steady convection asks for scales that grow exponentially


def symmetrising_scales(system: MatrixSystem) -> Array | None:
    """Positive scales, at most 1. Links into rows that only fix a boundary value do not count."""
    device, xp, pattern = system.device, system.device.xp, system.matrix.pattern
    entries = Entries(pattern.indptr, pattern.indices, pattern.rows())
    ratios, is_sorted = device.empty(pattern.size, np.float64), system.numbering is None
    device.run(
        link_ratios, pattern.size, device.struct(entries), system.matrix.values, is_sorted, ratios
    )
    is_fixed = system.statistics.penalty_rows
    ratios = xp.where(is_fixed[entries.rows] | is_fixed[entries.indices], math.nan, ratios)
    if bool((ratios == math.inf).any()):
        return None
    logs = _along_a_forest(system, entries, ratios)
    gaps = xp.abs(logs[entries.indices] - logs[entries.rows] - ratios)
    if bool((xp.isfinite(ratios) & (gaps > MISMATCH)).any()):
        return None
    logs -= logs.max()
    return xp.exp(logs) if float(logs.min()) >= -WIDEST else None


def _along_a_forest(system: MatrixSystem, entries: Entries, ratios: Array) -> Array:
    """log s, relative to the first row of each tree."""
    device, xp = system.device, system.device.xp
    everyone = xp.arange(system.n, dtype=np.int32)
    roots, logs = everyone, device.zeros(system.n, np.float64)
    while True:
        best = device.zeros(system.n, np.int64)
        device.run(choose_links, ratios.size, device.struct(entries), ratios, roots, best)
        if not bool(best.any()):
            return logs
        link = best & 0xFFFFFFFF
        step = logs[entries.indices[link]] - logs[entries.rows[link]] - ratios[link]
        parents, steps = everyone - (best >> 32).astype(np.int32), xp.where(best > 0, step, 0)
        while bool(((further := parents[parents]) != parents).any()):
            parents, steps = further, steps + steps[parents]
        roots, logs = parents[roots], logs + steps[roots]


@kernel()
def link_ratios(
    start: int, stop: int, A: Entries, values: Array, is_sorted: bool, ratios: Array
) -> None:
    for k in range(start, stop):
        mirror = find_entry(A.indptr, A.indices, A.indices[k], A.rows[k], is_sorted)
        other = 0.0 if mirror < 0 else abs(values[mirror])
        ratios[k] = np.log(1.0 * abs(values[k])) - np.log(other)


@kernel(serial=True)
def choose_links(
    start: int, stop: int, A: Entries, ratios: Array, roots: Array, best: Array
) -> None:
    for k in range(start, stop):
        own, other = np.int64(roots[A.rows[k]]), np.int64(roots[A.indices[k]])
        if other < own and np.isfinite(ratios[k]):
            best[own] = max(best[own], (own - other) << 32 | np.int64(k))
