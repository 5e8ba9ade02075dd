"""What a set-up was made from. A pickle holds that, in plain arrays, and loading sets up again."""

import logging
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gpusolve.analysis.hints import NO_HINTS, Hints
from gpusolve.analysis.system import MatrixSystem, OperatorSystem, System
from gpusolve.runtime import CPU, Device, as_array, move, select
from gpusolve.sparse.graph.renumbering import renumbered
from gpusolve.sparse.matrix import Matrix

FORMAT = 1  # of the dictionary that `saved` gives; every later release must still load it

log = logging.getLogger("gpusolve")


class Source(NamedTuple):
    """In the caller's order. It may share its arrays with a system."""

    A: Any
    hints: Hints
    nullspace: Any
    device: str  # as `device=` takes it

    @classmethod
    def of(cls, system: System, nullspace: Any, device: str) -> Self:
        """The system's device is active."""
        if isinstance(system, OperatorSystem):
            return cls(system.A, NO_HINTS, nullspace, device)
        assert isinstance(system, MatrixSystem)
        hints = system.hints.reordered(system.numbering.place) if system.numbering else system.hints
        return cls(callers_matrix(system), hints, nullspace, device)

    def saved(self, place: Device) -> dict[str, Any]:
        """Copies on the host. `place` is where the set-up is, and is active."""
        A = self.A
        if isinstance(A, Matrix):
            A = tuple(map(_on_host, (A.values, A.pattern.indices, A.pattern.indptr)))
        return {
            "format": FORMAT,
            "A": A,
            "nullspace": _on_host(self.nullspace),
            "near_nullspace": _on_host(self.hints.vectors),
            "block_size": self.hints.block_size,
            "device": self.device,
            "place": place.name,
        }

    @classmethod
    def loaded(cls, state: dict[str, Any]) -> Self:
        if isinstance(A := state["A"], tuple):
            A = sp.csr_array(A, shape=(len(A[2]) - 1,) * 2)
        hints = Hints(state["near_nullspace"], state["block_size"])
        return cls(A, hints, state["nullspace"], _device_here(state["device"], state["place"]))


def callers_matrix(system: MatrixSystem) -> Matrix:
    """A with sorted rows, in the caller's order."""
    A, numbering = system.matrix, system.numbering
    return renumbered(A, numbering.place)[0] if numbering else A


def check_format(state: dict[str, Any]) -> None:
    if (found := state.get("format")) != FORMAT:
        raise ValueError(
            f"this pickle has format {found}, but this gpusolve reads format {FORMAT}; "
            "load it with the release that wrote it"
        )


def _on_host(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return list(map(_on_host, data))
    if data is None or isinstance(data, str) or np.isscalar(data):
        return data
    return move(as_array(data), CPU, copy=True)


def _device_here(asked: str, place: str) -> str:
    """The same card if this process can use it, since it may have been chosen by A's arrays."""
    if asked == "auto" and (place == CPU.name or select.meaning_of(asked)[0] != "auto"):
        return asked
    try:
        return select.choose_device(place, CPU, 0).name
    except select.NoGpuError as error:
        log.info("loading with device='auto' what was set up on %s: %s", place, error)
        return "auto"
