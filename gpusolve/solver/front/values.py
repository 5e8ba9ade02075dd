"""The order of a matrix's values, which must be known if new ones come without their indices."""

from typing import Any

from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.sparse.ingest import home_of


def lists_by_rows(given: Any, A: Any, system: System) -> bool:
    """Whether `given` has no list of values in another order than sorted CSR's. `A` is its view."""
    if not isinstance(system, MatrixSystem):
        return False
    is_tensor = hasattr(given, "sparse_dim")  # whose view is already CSR
    form = str(given.layout).rpartition("_")[2] if is_tensor else getattr(A, "format", "")
    if form != "coo":
        return form not in ("csc", "bsr", "bsc") and system.matrix.pattern.was_canonical
    with home_of(A).activate():
        rows, columns = given._indices() if is_tensor else (A.row, A.col)
        is_later = (rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1])
        return bool(((rows[1:] > rows[:-1]) | is_later).all())
