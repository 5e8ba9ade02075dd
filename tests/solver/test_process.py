"""A solver inside a long-running program: threads, workers, Ctrl-C, memory and broken installs."""

import _thread
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery, solve
from gpusolve.krylov.monitor import Monitor
from gpusolve.sparse.pattern import LARGEST_INDEX
from tests.conftest import has_gpu
from tests.reference import grid, line, neumann, star, true_residual, windy

needs_gpu = pytest.mark.skipif(not has_gpu(), reason="needs a GPU")
COMBINATIONS = [
    ("cg", "amg"),
    ("minres", "ic"),
    ("bicgstab", "ilu"),
    ("gmres", "amg"),
    ("block_cg", "amg"),
]


def python(program, **environment):
    return subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
        timeout=600,
    ).stdout


def test_threads_get_the_bits_of_one(device, rng):
    A = gallery.mesh(device.size(3000, 200)) if device.kind != "cpu" else grid(230)
    B = rng.standard_normal((A.shape[0], 2))

    def work(combination):
        solver = Solver(A, method=combination[0], precond=combination[1], device=device.name)
        return solver.solve(B, maxiter=6).x

    expected = list(map(work, COMBINATIONS))
    with ThreadPoolExecutor(5) as pool:
        found = list(pool.map(work, COMBINATIONS * device.size(3, 1)))
    for k, x in enumerate(found):
        assert x.any()
        assert np.array_equal(x, expected[k % len(expected)])


def test_threads_may_share_a_solver(device, rng):
    A, columns = grid(20), rng.standard_normal((4, 400))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(Solver(A, device=device.name).solve, columns))
    for b, result in zip(columns, results, strict=True):
        assert true_residual(A, result.x, b) <= 1e-8


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:os.fork")
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods()[:2])
def test_workers(start, rng):
    A, b = grid(230), rng.standard_normal(230**2)
    solve(A, b)  # so that the parent has threads, and has used any GPU
    with multiprocessing.get_context(start).Pool(1) as pool:
        x = pool.apply_async(solve, (A, b)).get(timeout=300)
    assert true_residual(A, x, b) <= 1e-8


def test_the_cpus_bits_do_not_depend_on_any_thread_count():
    program = f"""if True:
        import hashlib, numpy, gpusolve
        A = gpusolve.gallery.poisson(400, 400)
        B = numpy.cos(numpy.arange(320000.0) ** 2).reshape(-1, 2)
        for method, precond in {COMBINATIONS}:
            solver = gpusolve.Solver(A, method=method, precond=precond, device="cpu")
            print(hashlib.sha256(solver.solve(B, maxiter=5).x).hexdigest())"""
    one, five = (python(program, GPUSOLVE_NUM_THREADS=n, OMP_NUM_THREADS=n) for n in "15")
    assert len(set(one.split())) == len(COMBINATIONS)
    assert one == five


@pytest.fixture
def sigint_handler():
    """A background job starts with SIGINT ignored, and Python then installs none."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("sigint_handler")
@pytest.mark.parametrize(("method", "precond"), COMBINATIONS)
def test_ctrl_c_leaves_the_solver_usable(device, rng, monkeypatch, method, precond):
    A, B = grid(16), rng.standard_normal((256, 2))
    solver = Solver(A, method=method, precond=precond, device=device.name)
    expected, read = solver.solve(B).x, Monitor.read
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Monitor, "read", lambda *a: _thread.interrupt_main() or read(*a))
        solver.solve(2 + B)
    assert np.array_equal(solver.solve(B).x, expected)


@pytest.mark.parametrize(("method", "precond"), COMBINATIONS)
def test_later_edits_and_solves_change_nothing(device, rng, method, precond):
    A, B = device.matrix(grid(9)), rng.standard_normal((81, 2))
    solver = Solver(A, method=method, precond=precond)
    first = solver.solve(device.array(B[:, 0]))
    kept = device.host(first.x).copy()
    A.data[:], A.indices[:] = np.nan, 0
    assert true_residual(grid(9), solver.solve(B).x, B) <= 1e-8
    assert np.array_equal(device.host(first.x), kept)


@pytest.mark.parametrize("build", [neumann, windy])
def test_memory_is_freed_without_the_collector(device, rng, build):
    A = build(device.size(60, 15))
    B = A @ rng.standard_normal((A.shape[0], 4))

    def work(rounds):
        for _ in range(rounds):
            for precond in ("amg", "ilu"):
                solver = Solver(A, precond=precond, device=device.name)
                solver.update(A)
                solver.solve(B, maxiter=2, callback=len)

    def held_after(rounds):
        work(rounds)
        on_card = (
            device.backend.xp.get_default_memory_pool().used_bytes() if device.kind == "cuda" else 0
        )
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        return on_card, sum(
            t.size for t in tracemalloc.take_snapshot().filter_traces([arrays]).traces
        )

    work(1)  # tracing would slow the compiler down
    tracemalloc.start()
    gc.disable()
    try:
        assert held_after(1) == held_after(3)
    finally:
        gc.enable()
        tracemalloc.stop()


@needs_gpu
def test_cuda_out_of_memory_is_explained_and_survived(rng):
    import cupy

    A, pool = grid(500), cupy.get_default_memory_pool()
    b = rng.standard_normal(A.shape[0])
    for megabytes in (12, 22, 32):
        pool.free_all_blocks()
        pool.set_limit(size=pool.total_bytes() + megabytes * 2**20)
        try:
            with pytest.raises(
                MemoryError, match=r"[\d,]+ more bytes .* [\d,]+ bytes free"
            ) as kept:
                solve(A, b, device="cuda")
            assert true_residual(grid(9), solve(grid(9), b[:81], device="cuda"), b[:81]) <= 1e-8
            assert kept.value
        finally:
            pool.set_limit(size=0)
    assert true_residual(A, solve(A, b, device="cuda"), b) <= 1e-8


@pytest.mark.parametrize("fault", ["raise OSError('unusable cache')", "pass"])
def test_a_broken_cupy_and_an_unwritable_cache_leave_the_cpu(tmp_path, fault):
    (tmp_path / "cupy.py").write_text(fault)
    (tmp_path / "file").touch()
    program = f"""if True:
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import numpy, gpusolve
        A = gpusolve.gallery.poisson(200, 200)
        print(gpusolve.Solver(A, precond="jacobi").solve(numpy.ones(40000)))
        try:
            gpusolve.Solver(A, device="cuda")
        except RuntimeError as error:
            print(error)"""
    output = python(
        program, GPUSOLVE_CACHE_DIR=str(tmp_path / "file" / "cache"), GPUSOLVE_DEVICE=""
    )
    assert "converged" in output and "on cpu" in output
    assert "CuPy cannot be imported" in output and "pip install" in output


def test_too_many_entries_are_refused_before_any_work(device):
    count = 2**31 + 5
    arrays = {name: np.broadcast_to(np.int64(0), count) for name in ("row", "col", "data")}
    A = SimpleNamespace(shape=(9, 9), nnz=count, format="coo", dtype=float, tocsr=None, **arrays)
    with pytest.raises(ValueError, match=f"at most {LARGEST_INDEX:,}"):
        Solver(A, device=device.name)
    wraps = line(3)
    wraps.indices = wraps.indices + np.int64(2**32)
    with pytest.raises(ValueError, match="out of range"):
        Solver(wraps, device=device.name)


@pytest.mark.parametrize("precond", ["auto", "ilu"])
def test_a_hub_costs_no_more_than_its_edges(device, precond):
    n = device.size(500_000, 2000)
    b = np.zeros(n)
    b[1:3] = 1, -1
    result = Solver(sp.csr_array(star(n)), precond=precond, device=device.name).solve(b)
    assert result.iterations <= 5
    assert abs(result.x - b).max() <= 1e-8
