"""From the caller's b, on any device and with any number of columns, to x."""

from __future__ import annotations

from gpusolve.engine import Engine, Outcome, Request
from gpusolve.krylov.refinement import Observers
from gpusolve.runtime.arrays import move, wide
from gpusolve.runtime.device import Array


def solve_columns(
    engine: Engine, b: Array, x0: Array | None, request: Request, observers: Observers
) -> tuple[Array, list[Outcome]]:
    device, stopwatch, dtype = engine.system.device, request.stopwatch, request.dtype

    def as_rows(array: Array) -> Array:
        return stopwatch.move(array[None] if b.ndim == 1 else array.T, device, wide(dtype))

    rows, guesses = as_rows(b), None if x0 is None else as_rows(x0)
    solutions: list[Array] = []

    def assemble(done: list[Array]) -> Array:
        if b.ndim == 1:
            return done[0]
        x = device.zeros(b.shape, dtype)
        for k, column in enumerate(done):
            x[:, k] = column
        return x

    if callback := observers.callback:
        observers = observers._replace(
            callback=lambda x: callback(move(assemble([*solutions, x]), request.home))
        )
    outcomes = []
    for k in range(len(rows)):
        guess = None if guesses is None else guesses[k]
        x, outcome = engine.solve(rows[k], guess, request, observers)
        solutions.append(x)
        outcomes.append(outcome)
    x = stopwatch.move(assemble(solutions), request.home)
    device.synchronize()
    return x, outcomes
