import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpusolve import Solver, blas
from gpusolve.blas.level1.updates import axpy, multiply
from gpusolve.blas.level1.vector import Vector
from gpusolve.precond.multigrid.fused import small_levels
from gpusolve.runtime import select
from gpusolve.runtime.cache import PACKAGE
from gpusolve.runtime.cuda import ahead, compiler, transfers
from gpusolve.runtime.cuda.signature import KERNEL_MACRO, instantiate
from gpusolve.runtime.kernel import KERNELS
from gpusolve.sparse.formats.columns import Columns
from gpusolve.sparse.formats.csr import Csr
from gpusolve.sparse.formats.diagonals import Diagonals
from gpusolve.sparse.pattern import Entries
from gpusolve.sparse.products import Computed
from tests.conftest import has_gpu
from tests.emulation import HAS_NVRTC
from tests.reference import grid, true_residual

needs_nvrtc = pytest.mark.skipif(not HAS_NVRTC, reason="needs CuPy's NVRTC")


def test_every_cuda_kernel_is_declared():
    written = {
        (path, name)
        for path in PACKAGE.rglob("*.cu")
        for name in re.findall(KERNEL_MACRO + r"\s+(\w+)", path.read_text(encoding="utf-8"))
    }
    if "gpusolve.mpi" not in sys.modules:
        written -= {each for each in written if each[0].parent.name == "mpi"}  # it would start MPI
    assert written == {(kernel.source, kernel.name) for kernel in KERNELS}


@pytest.mark.parametrize("twin", [Columns, Computed, Csr, Diagonals, Entries, Vector])
def test_a_struct_has_the_members_of_its_twin(twin):
    header = Path(inspect.getfile(twin)).with_suffix(".cuh")
    text = (header if header.exists() else header.with_stem("entries")).read_text(encoding="utf-8")
    members = re.search(rf"struct {twin.__name__} {{\n((?:    [^(\n]*;.*\n)+)", text)[1]
    assert tuple(re.findall(r"(\w+)(?:\[\w+\])?[,;]", re.sub("//.*", "", members))) == twin._fields


def test_arguments_are_checked_against_the_declaration():
    doubles, floats = np.ones(2), np.ones(2, np.float32)
    found = instantiate(multiply, (2, floats, doubles, doubles), id)
    assert found.expression == "multiply<float, double>"
    with pytest.raises(TypeError, match="double where it was given float"):
        instantiate(multiply, (2, floats, doubles, floats), id)
    with pytest.raises(TypeError, match="4 arguments"):
        instantiate(multiply, (2, floats, doubles), id)


@needs_nvrtc
def test_a_damaged_or_unwritable_cache_only_costs_time(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUSOLVE_CACHE_DIR", str(tmp_path))
    compiled = compiler.compile_kernel(axpy.source, "axpy<float>", 75)
    (stored,) = (tmp_path / "kernels").iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert compiler.compile_kernel(axpy.source, "axpy<float>", 75) == compiled
    monkeypatch.setenv("GPUSOLVE_CACHE_DIR", str(stored))
    assert compiler.compile_kernel(axpy.source, "axpy<float>", 75) == compiled


@needs_nvrtc
def test_an_unknown_card_gets_the_newest_ptx_that_it_can_run():
    assert b".target sm_80" in compiler.compile_kernel(axpy.source, "axpy<float>", 81)[1]
    assert b".entry" in compiler.compile_kernel(axpy.source, "axpy<float>", 990)[1]


def test_a_thread_that_outlives_the_main_one_can_start_work():
    program = """if True:
        import threading, gpusolve
        def work():
            threading.main_thread().join()
            print(gpusolve.blas.dot([1.0, 2], [3.0, 4]))
        threading.Thread(target=work).start()"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"11.0"


@pytest.mark.skipif(not has_gpu(), reason="needs a real GPU")
def test_cuda_work_follows_the_current_stream(rng):
    import cupy

    A, b = grid(200), rng.standard_normal(40_000)
    solver = Solver(A, device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        ballast = cupy.zeros(2**27)
        for _ in range(20):
            ballast += 1
        late = cupy.asarray(b) + (ballast[:40_000] - 20)
        assert float(blas.nrm2(late)) == pytest.approx(np.linalg.norm(b))
        assert true_residual(A, solver.solve(late).x.get(), b) <= 1e-8


def test_disabling_numba_s_compiler_is_explained():
    command = [
        sys.executable,
        "-c",
        "import gpusolve; gpusolve.solve([[2.0]], [1.0], method='cg', device='cpu')",
    ]
    run = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True)
    assert b"RuntimeError: NUMBA_DISABLE_JIT is set" in run.stderr


def test_a_damaged_numba_cache_only_costs_time(tmp_path):
    program = "import gpusolve; print(gpusolve.blas.dot([1.0, 2], [3.0, 4]))"
    for _ in range(2):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        assert (
            subprocess.check_output([sys.executable, "-c", program], env=environment) == b"11.0\n"
        )
        files = list(tmp_path.rglob("dot_*"))
        assert files
        for file in files:
            file.write_bytes(file.read_bytes()[:-40])


def test_an_edit_to_a_helper_replaces_the_compiled_code(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "gpusolve")
    environment = os.environ | {"GPUSOLVE_CACHE_DIR": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    program = "import gpusolve; print(gpusolve.sparse.spmv([[2.0]], [3.0]))"

    def product():
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, env=environment, cwd=tmp_path).strip()

    assert product() == b"[6.]"
    assert list((tmp_path / "cache").rglob("product_*"))
    (helper,) = package.rglob("csr.py")
    text = helper.read_text(encoding="utf-8")
    helper.write_text(text.replace("values[k] * factor", "values[k] + factor"), encoding="utf-8")
    assert product() == b"[5.]"


def test_a_later_process_loads_each_type_and_compiles_nothing(tmp_path):
    program = """if True:
        import gpusolve, numpy, sys
        print([float(gpusolve.blas.dot(*numpy.array([[1, 2], [3, 4]], t))) for t in "fd"])
        print(sys.modules["gpusolve.runtime.cpu.lowering"].lowered.cache_info().misses > 0)"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for compiles in ("True", "False"):
        found = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        assert found.splitlines() == ["[11.0, 11.0]", compiles]


def test_only_kernels_that_a_solve_launches_are_compiled_ahead(device, monkeypatch):
    if device.kind == "cpu":
        pytest.skip("the CPU compiles under one lock")
    loaded, load = {}, device.backend.load

    def noting(kernel, expression):
        loaded[expression] = kernel.source.relative_to(PACKAGE).as_posix()
        return load(kernel, expression)

    monkeypatch.setattr(device.backend, "_functions", {})
    monkeypatch.setattr(device.backend, "load", noting)
    A = grid(device.size(500, 130))
    monkeypatch.setattr(small_levels, "MOST_ENTRIES_AT_ONCE", A.nnz // 2)
    order = np.random.default_rng(0).permutation(A.shape[0])
    for each in (A, A[order][:, order]):
        Solver(each, device=device.name).solve(np.ones(A.shape[0]), maxiter=1)
    assert ahead.USUAL.items() <= loaded.items()
    assert next(iter(loaded)) == ahead.FIRST


def test_compiling_ahead_gives_the_same_code(monkeypatch, tmp_path):
    pytest.importorskip("cupy")
    monkeypatch.setenv("GPUSOLVE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        ahead, "USUAL", {"axpy<float>": "blas/level1/updates.cu", "reset": "krylov/monitor.cu"}
    )
    monkeypatch.setattr(ahead, "FIRST", "axpy<float>")
    early = ahead.CompilerAhead(75)
    for expression, path in ahead.USUAL.items():
        assert early.get(PACKAGE / path, expression) == compiler.compile_kernel(
            PACKAGE / path, expression, 75
        )
    assert len(list((tmp_path / "kernels").iterdir())) == 2


def test_importing_loads_no_compiler_and_no_framework():
    program = "import gpusolve, sys; print({'numba', 'cupy', 'rich', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


@pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
def test_cuda_transfers_in_pieces(rng, monkeypatch):
    card = select.gpu()
    for name, size in (("SMALLEST_STAGED", 1), ("PIECE", 80)):
        monkeypatch.setattr(transfers, name, size)
    for array in (rng.random(3), rng.random((267, 3)), rng.integers(9, size=3001, dtype="i4")[::2]):
        assert np.array_equal(card.upload(array).get(), array)
        assert np.array_equal(card.download(card.xp.asarray(array)), array)
