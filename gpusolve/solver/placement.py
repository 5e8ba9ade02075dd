"""Which device a solve runs on."""

from typing import Any

import numpy as np

from gpusolve.analysis.system import callers_device
from gpusolve.precond.base import Preconditioner
from gpusolve.runtime import CPU, UNCOMPILED, Device, as_array, native, select
from gpusolve.sparse.ingest import entry_count, is_sparse
from gpusolve.sparse.operator import is_operator

# A system within both takes milliseconds in NumPy and SciPy, and at worst a dense LU of 0.5 s.
SMALL_ROWS, SMALL_ENTRIES = 3_000, 250_000


def device_for(A: Any, b: Any, precond: Any, name: str = "auto", method: Any = None) -> Device:
    """The device called `name`; "auto" follows A, then our own preconditioner, and then b.

    A small system is spared all compiling, unless the caller names an iteration.
    """
    home = callers_device(A)
    if home is CPU and isinstance(precond, Preconditioner):
        home = precond.device
    is_small = home is CPU and _names_no_iteration(method, precond) and _is_small(A)
    stays_on_host = is_small or is_operator(A) or isinstance(precond, Preconditioner)
    home = select.device_of(native(b)) if home is CPU else home
    device = select.choose_device(name, home, 0 if stays_on_host else entry_count(A))
    return UNCOMPILED if is_small and device is CPU else device


def _names_no_iteration(method: Any, precond: Any) -> bool:
    are_names = isinstance(method, str) and isinstance(precond, str)
    return are_names and (method == "direct" or method == precond == "auto")


def _is_small(A: Any) -> bool:
    if is_operator(A) or max(np.shape(A), default=0) > SMALL_ROWS:
        return False
    if entry_count(A) <= SMALL_ENTRIES:
        return True
    return not is_sparse(A) and int(np.count_nonzero(as_array(A))) <= SMALL_ENTRIES
