"""Compiles a first solve's kernels side by side, instead of each when it is first launched."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from gpusolve.runtime.cache import PACKAGE
from gpusolve.runtime.cuda.compiler import compile_kernel, is_compiled
from gpusolve.runtime.threads import thread_count

# What double-precision multigrid needs on any mesh or on any grid, in about the order of need.
USUAL = {
    "coarsen_levels<double>": "precond/multigrid/fused/small_levels.cu",
    "plan_pass<double>": "precond/multigrid/pairwise/aggregation.cu",
    "count_faults<double, int>": "sparse/validate.cu",
    "measure_rows<double, double>": "analysis/row_statistics.cu",
    "classify_rows<double>": "sparse/formats/stencil.cu",
    "count_uneven<double>": "precond/multigrid/grid/evenness.cu",
    "coarse_stencil<double>": "precond/multigrid/grid/galerkin.cu",
    "restrict<float, float>": "precond/multigrid/grid/interpolation.cu",
    "interpolate<float>": "precond/multigrid/grid/interpolation.cu",
    "group_items": "sparse/primitives/grouping.cu",
    "finish_pass<double, double>": "precond/multigrid/pairwise/aggregation.cu",
    "add_skew_parts<double>": "analysis/symmetry.cu",
    "size_rows<double, double>": "precond/multigrid/laplacian.cu",
    "product<Csr<float, int, 0>, double>": "sparse/products.cu",
    "weaken_links": "precond/multigrid/pairwise/anisotropy.cu",
    "invert_dense<double>": "precond/multigrid/coarse_solver.cu",
    "cast_rows<double, double, float, float>": "precond/multigrid/laplacian.cu",
    "cast_diagonals<double, double, float, float>": "precond/multigrid/laplacian.cu",
    "sum_squares<double>": "blas/level1/norm.cu",
    "load_product<Groups, float, float>": "precond/multigrid/equation.cu",
    "residual_and_restrict<float, float, float>": "precond/multigrid/fused/small_visit.cu",
    "apply_inverse<double, float, float>": "precond/multigrid/coarse_solver.cu",
    "prolong_and_sweep<float, float, float>": "precond/multigrid/fused/small_visit.cu",
    "load_residual<Csr<float, int, 1>, float, float>": "precond/multigrid/equation.cu",
    "inner_products<float, double>": "krylov/cg.cu",
    "update_direction<float, double>": "krylov/cg.cu",
    "update_residual<double>": "krylov/cg.cu",
    "record": "krylov/monitor.cu",
}
FIRST = "count_faults<double, int>"  # every such solve begins with it


class CompilerAhead:
    def __init__(self, architecture: int) -> None:
        self._architecture = architecture
        self._jobs: dict[tuple[Path, str], Future[tuple[str, bytes]]] = {}

    def get(self, source: Path, expression: str) -> tuple[str, bytes]:
        """As `compile_kernel`."""
        if expression == FIRST and not is_compiled(source, expression, self._architecture):
            pool = ThreadPoolExecutor(min(thread_count(), 8))
            for key in ((PACKAGE / path, usual) for usual, path in USUAL.items()):
                self._jobs[key] = pool.submit(compile_kernel, *key, self._architecture)
            pool.shutdown(wait=False)
        job = self._jobs.pop((source, expression), None)
        if job is None or job.cancel():
            return compile_kernel(source, expression, self._architecture)
        return job.result()
