"""Every test that takes `device` runs on the CPU, and on a GPU: the real one, or the emulation."""

import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gpusolve.precond.multigrid.grid import GridCoarsener
from gpusolve.precond.multigrid.nodal import Outline
from gpusolve.runtime import select
from gpusolve.runtime.cpu import CPU
from gpusolve.solver import placement
from tests.emulation import DeviceArray, Emulated

pytest.register_assert_rewrite("tests.precond.multigrid.bodies")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The files whose tests leave the method to `auto`, and hold whichever it picks.
ALSO_SMALL = {"api", "faults", "linalg", "nullspace", "properties", "singularity", "update"}


@cache
def has_gpu():
    try:
        select.gpu()
    except select.NoGpuError:
        return False
    return True


class Bench:
    """Puts a test's arrays on one device, and fetches results from it."""

    def __init__(self, kind, backend):
        self.kind, self.backend = kind, backend
        self.name = "cpu" if kind == "cpu" else "cuda"

    def array(self, host):
        return self.backend.upload(np.asarray(host))

    def matrix(self, A):
        """With its arrays exactly as they are, sorted or not."""
        if self.kind == "cpu":
            return A
        names = ("row", "col") if A.format == "coo" else ("indptr", "indices")
        arrays = {name: self.array(getattr(A, name)) for name in (*names, "data")}
        if self.kind == "emulated":
            facts = {"shape": A.shape, "dtype": A.dtype, "nnz": A.data.size, "format": A.format}
            return SimpleNamespace(**facts, **arrays, tocsr=None)
        import cupyx.scipy.sparse

        matrix = getattr(cupyx.scipy.sparse, f"{A.format}_matrix")(A.shape)
        for name, array in arrays.items():
            setattr(matrix, name, array)
        return matrix

    def host(self, array):
        """Also checks that the result came back on this device."""
        if self.kind != "emulated" or np.ndim(array):
            assert select.device_of(array) is self.backend
        return np.asarray(array.get() if hasattr(array, "get") else array)

    def size(self, full, emulated):
        return emulated if self.kind == "emulated" else full


@pytest.fixture(scope="session")
def emulated():
    if shutil.which("g++") is None:
        pytest.skip("the emulation needs g++")
    return Emulated()


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        kind = getattr(item, "callspec", SimpleNamespace(params={})).params.get("device")
        return kind != "small" or item.path.stem.removeprefix("test_") in ALSO_SMALL

    items[:] = filter(is_wanted, items)


@pytest.fixture(params=["cpu", "small", "cuda" if has_gpu() else "emulated"])
def device(request, monkeypatch):
    """Only "small" lets the CPU solve a small system uncompiled, as it does for users."""
    monkeypatch.delenv("GPUSOLVE_DEVICE", raising=False)
    if request.param != "small":
        monkeypatch.setattr(placement, "SMALL_ROWS", -1)
    if request.param in ("cpu", "small"):
        monkeypatch.setattr(select, "SMALLEST_FOR_GPU", float("inf"))
        return Bench("cpu", CPU)
    if request.param == "cuda":
        return Bench("cuda", select.gpu())
    card = request.getfixturevalue("emulated")
    monkeypatch.setattr(select, "gpu", lambda index=None: card)
    monkeypatch.setattr(select, "device_of", lambda a: card if isinstance(a, DeviceArray) else CPU)
    return Bench("emulated", card)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def aggregation(monkeypatch):
    """Grids are the handiest matrices, but would be coarsened by their geometry."""
    monkeypatch.setattr(GridCoarsener, "finest", lambda self, A: A)
    monkeypatch.setattr(GridCoarsener, "uneven_grid", lambda self, A, depth: None)


@pytest.fixture
def several_levels(monkeypatch):
    monkeypatch.setattr(Outline, "dense_limit", 60)
