"""The CPU back end: runs each primitive's twin over fixed chunks, on several threads."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Reduction
from gpusolve.runtime.threads import pool

SMALLEST_CHUNK = 24_576  # less work than this does not repay waking a thread
CACHED_CHUNK = 131_072  # a twin's second pass over a chunk this long still finds it in the cache


@lru_cache(maxsize=256)
def chunks(n: int, serial: bool) -> list[tuple[np.uint64, np.uint64]]:
    """Cuts 0..n by its length alone, so that no result depends on the number of threads."""
    count = 1 if serial else max(min(n // SMALLEST_CHUNK, 16), n // CACHED_CHUNK)
    count = max(count - count % 2, 1)
    return list(pairwise(np.uint64(n * k // count) for k in range(count + 1)))


class Cpu(Device):
    name = "cpu"
    xp = np
    reduction_blocks = 0

    def upload(self, array: np.ndarray) -> Array:
        return np.array(array, order="C")

    def download(self, array: Array) -> np.ndarray:
        return array

    def copy(self, source: Array, target: Array) -> None:
        source, target, spans = source.reshape(-1), target.reshape(-1), chunks(source.size, False)
        parts = [slice(*span) for span in spans]
        pool().map(lambda k: np.copyto(target[parts[k]], source[parts[k]]), len(parts))

    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Action:
        twin, spans = kernel.twin.compiled, chunks(n, kernel.serial)
        reduction = arguments[-1] if isinstance(arguments[-1], Reduction) else None
        if reduction is not None:
            arguments = arguments[:-1]

        def launch() -> None:
            if len(spans) == 1:
                result = twin(*spans[0], *arguments)
                if reduction is not None:
                    reduction.totals[:] = result
                return
            parts = pool().map(lambda k: twin(*spans[k], *arguments), len(spans))
            if reduction is not None:
                with np.errstate(all="ignore"):
                    reduction.totals[:] = reduction.combine.reduce(parts)

        return launch


CPU = Cpu()
