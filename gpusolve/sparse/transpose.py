"""The transpose of a pattern."""

from __future__ import annotations

from gpusolve.runtime.device import Array
from gpusolve.sparse.merge import group
from gpusolve.sparse.pattern import Pattern


def transposed(pattern: Pattern) -> tuple[Pattern, Array]:
    """With rows in no particular order, and for each entry the one of `pattern` that it mirrors."""
    by_column = group(pattern.device, pattern.indices, pattern.shape[1])
    sources = by_column.indices
    columns = pattern.rows()[sources]
    return Pattern(pattern.device, pattern.shape[0], by_column.indptr, columns), sources
