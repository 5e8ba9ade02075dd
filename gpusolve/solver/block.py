"""A block solve: one run that corrects several columns, each of which then judges its own part."""

import math
from typing import cast

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.krylov.block_cg import BlockCg
from gpusolve.krylov.driver import Driver, Review
from gpusolve.krylov.monitor import Limits
from gpusolve.runtime import CPU, UNCOMPILED, Array
from gpusolve.solver.arguments import Request
from gpusolve.solver.cache import Cache
from gpusolve.solver.choice import Choice
from gpusolve.solver.direct.rent import Rent
from gpusolve.solver.refinement import Observers, Refinement
from gpusolve.solver.report.timings import Stopwatch
from gpusolve.solver.stopping import buys, last_step, next_look, stagnation_window

WIDEST_BLOCK, LARGEST_BLOCK = 16, 2**26  # in columns, and in numbers
NARROWEST_ON_CPU = 4  # fewer columns are faster one by one
SHARED_STEP = 0.6  # a column's part of a block's step, over a step of its own


def block_width(cache: Cache, choice: Choice, columns: int) -> int:
    """Blocks are of equal width; of 1 where sharing the passes over A would not pay."""
    system = cast(MatrixSystem, cache.system)
    if columns < 2 or choice.block_method is None or choice.misfit(system):
        return 1
    if system.device is UNCOMPILED:
        return 1
    widest = max(min(WIDEST_BLOCK, LARGEST_BLOCK // max(system.n, 1)), 1)
    width = -(-columns // -(-columns // widest))
    width = min(width + width % 2, widest)  # a GPU takes columns in pairs
    if choice.method == "block_cg" or not cache.is_all_ours(choice):
        pays = choice.method == "block_cg"
    elif system.matrix.is_tabled:  # only launches are left to share
        pays = system.device is not CPU and choice.uses_multigrid
    else:
        pays = system.device is not CPU or width >= NARROWEST_ON_CPU
    return width if pays else 1


def solve_block(
    cache: Cache,
    choice: Choice,
    columns: list[Refinement],
    width: int,
    rent: Rent | None,
    request: Request,
    observers: Observers,
    stopwatch: Stopwatch,
) -> Choice | None:
    """Gives the columns one run together, and returns what it used; or leaves them alone."""
    is_plain = width > 1 and all(column.weights is None for column in columns)
    if not (is_plain and request.maxiter and any(column.can_improve for column in columns)):
        return None
    if rent and buys(rent, 0, rent.usual(choice)):
        return None

    def review(excesses: list[float]) -> int:
        step = SHARED_STEP * rent.step(choice) if rent else 0.0
        count = next_look(rent, step, len(excesses) * step, excesses) if rent else math.inf
        return math.ceil(min(count, request.maxiter))

    with stopwatch.timing("setup"):
        driver = cache.driver(choice, request.home, request.dtype, width=width)
    steps, window = last_step(choice, 0, request.maxiter), stagnation_window(choice, cache.system.n)
    _correct(columns, driver, steps, window, observers, review)
    return choice._replace(method=choice.block_method or choice.method)


def _correct(
    columns: list[Refinement],
    driver: Driver,
    steps: int,
    window: int,
    observers: Observers,
    review: Review,
) -> None:
    """Columns that need no correction, and those that pad the block, take part as zeros."""
    method, (callback, progress) = cast(BlockCg, driver.method), observers
    device, width = method.device, method.width
    residuals, goals = device.zeros((width, method.n), method.r.dtype), np.ones(width)
    aims = {c: each.aim(residuals[c]) for c, each in enumerate(columns) if each.can_improve}
    for c, aim in aims.items():
        goals[c] = aim.target
    method.r.reshape(-1, width)[...], method.goals[...] = residuals.T, device.upload(goals)
    del residuals

    def corrections() -> Array:
        return method.x.reshape(-1, width).T.copy()

    def report() -> None:
        if callback is not None:
            parts = corrections()
            callback(
                [
                    each.corrected(aims[c], parts[c]) if c in aims else each.x.copy()
                    for c, each in enumerate(columns)
                ]
            )

    def show(excesses: list[float]) -> None:
        if progress is not None:
            progress(len(excesses), excesses[-1] * max(a.target * a.unit for a in aims.values()))

    first = max(aim.first / aim.target for aim in aims.values())
    limits = Limits(first, 1.0, steps, window)
    ending, excesses = driver.run(limits, callback and report, show, review)
    parts = corrections()
    for c, aim in aims.items():
        norms = [excess * aim.target for excess in excesses]
        columns[c].accept(aim, columns[c].corrected(aim, parts[c]), norms, ending)
