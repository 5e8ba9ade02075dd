"""A rank's rows of the system, and what set-up has learnt about the whole of it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.analysis.singularity import decide
from gpusolve.analysis.symmetry import allowed_asymmetry, symmetry_of
from gpusolve.analysis.system import MatrixSystem, Timing
from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.matrix import RankMatrix
from gpusolve.mpi.nullspace import find_nullspace
from gpusolve.mpi.ranks import Ranks
from gpusolve.runtime import CPU, wide
from gpusolve.runtime.agreement import all_or_none
from gpusolve.sparse.ingest import read_matrix
from gpusolve.sparse.validate import same_pattern


class RankSystem(MatrixSystem):
    """`n` and `matrix` are the rank's own. The facts are the same on all ranks."""

    def __init__(
        self, A: Any, ranks: Ranks, nullspace: str | None, transfer: Timing, old: RankSystem | None
    ) -> None:
        """A must have the pattern of `old`, if there is one."""
        self.comm = comm = ranks.comm
        self.device, self.peers = ranks.device, ranks
        with all_or_none(comm):
            rows = read_matrix(A, CPU, keep=False)
        self.n, starts = rows.shape[0], ranks.starts(rows.shape[0])
        self.dtype = np.result_type(*comm.allgather(rows.dtype))
        with all_or_none(comm):
            if rows.shape[1] != starts[-1]:
                raise ValueError(
                    f"A has {rows.shape[1]:,} columns, but the ranks hold {starts[-1]:,} rows in "
                    "all; pass each rank's own rows, with global column numbers"
                )
            arrays = (
                rows.values.astype(self.dtype, copy=False),
                rows.pattern.indices,
                rows.pattern.indptr,
            )
            own, outer = _split(
                sp.csr_array(arrays, rows.shape), *starts[comm.rank : comm.rank + 2]
            )
            block = read_matrix(own, self.device, timing=transfer).fastest()
            del own
        self.coupling = Coupling(ranks, starts, *outer)
        self.matrix = RankMatrix(block, self.coupling)
        with all_or_none(comm):
            if old and not self._has_pattern_of(old):
                raise ValueError(
                    "update needs the same pattern and the same blocks of rows. Keep entries that "
                    "have become zero as stored zeros, or pass rebuild=True"
                )
        elsewhere = self.device.upload(self.coupling.row_totals(wide(self.dtype)))
        statistics = RowStatistics(block, None, elsewhere, ranks)
        is_mirrored = self._coupling_is_mirrored(statistics)
        is_mirrored = is_mirrored and symmetry_of(block, statistics, True).whole
        self.hermitian = self.hermitian_inside = all(comm.allgather(is_mirrored))
        search = partial(find_nullspace, block, self.coupling)
        self._learn(decide(statistics, search, comm, nullspace if self.hermitian else "none"))
        if nullspace == "constant" and self.hermitian and not self.nullspace:
            raise ValueError("A's rows do not sum to zero; correct A, or leave nullspace out")

    @property
    def size(self) -> int:
        return self.matrix.extent.rows

    def __str__(self) -> str:
        return f"{self.size:,} unknowns; this rank's block is {super().__str__()}"

    def _has_pattern_of(self, old: RankSystem) -> bool:
        def outer(coupling: Coupling) -> tuple[np.ndarray, ...]:
            return coupling.starts, coupling.halo, *coupling.entries()[:2]

        is_same = map(np.array_equal, outer(self.coupling), outer(old.coupling))
        return all(is_same) and same_pattern(self.matrix.pattern, old.matrix.pattern)

    def _coupling_is_mirrored(self, statistics: RowStatistics) -> bool:
        coupling, (diagonal, others_size, _) = self.coupling, statistics.rows
        rows, places, values = coupling.entries()
        shape = (self.n, coupling.starts[-1])
        ours = sp.csr_array((values, (rows, coupling.halo[places])), shape)
        rows, columns, values = coupling.mirrored()
        theirs = sp.csr_array((values.conj(), (rows, columns)), shape)

        gaps = abs(ours - theirs).tocoo()
        sizes = self.device.download(abs(diagonal) + others_size)
        return bool((gaps.data <= allowed_asymmetry(self.dtype) * sizes[gaps.row]).all())


def _split(A: sp.csr_array, first: int, last: int) -> tuple[sp.csr_array, tuple[np.ndarray, ...]]:
    """The block of columns `first` to `last`; and the other entries' rows, columns and values."""
    outer = np.flatnonzero((A.indices < first) | (A.indices >= last))
    rows = np.searchsorted(A.indptr, outer, side="right") - 1
    return A[:, first:last], (rows, A.indices[outer].astype(np.int64), A.data[outer])
