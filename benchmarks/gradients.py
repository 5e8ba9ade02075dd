"""A forward and a backward pass with a reused solver, over a bare solve.

python -m benchmarks.gradients [--device cuda] [--size 1000000] [--problem poisson2d]
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import cycle
from statistics import mean, median
from typing import Any

import numpy as np

import gpusolve
from benchmarks.measure import optional, wall_time
from benchmarks.problems import Problem, build

ROUNDS = 5
Passes = Iterator[tuple[str, Callable[[], Any]]]


def in_torch(solver: gpusolve.Solver, problem: Problem, weights: Any, device: str) -> Passes:
    torch, (_, A, b) = optional("torch"), problem
    values, b, weights = (torch.tensor(each, device=device) for each in (A.data, b, weights))
    both = b.requires_grad_(), values.requires_grad_()

    def gradients(wanted: Any, values: Any = None) -> Any:
        return torch.autograd.grad(gpusolve.torch.solve(solver, b, values=values), wanted, weights)

    yield "PyTorch, in b", lambda: gradients(b)
    yield "PyTorch, in b and the solver's own `values`", lambda: gradients(both, values)
    yield "PyTorch, in b and new `values`", lambda: gradients(both, values * _new_factor())


def in_jax(solver: gpusolve.Solver, problem: Problem, weights: Any, device: str) -> Passes:
    jax, sparse, (_, A, b) = optional("jax"), optional("jax.experimental.sparse"), problem
    jax.config.update("jax_enable_x64", True)
    arrays = A.data, A.indices, A.indptr, b, weights
    values, *pattern, b, weights = jax.device_put(arrays, jax.devices(device)[0])

    def loss(b: Any, values: Any, pattern: Any, weights: Any) -> Any:
        A = solver if values is None else sparse.BCSR((values, *pattern), shape=problem.A.shape)
        return gpusolve.jax.solve(A, b, **{} if A is solver else {"device": device}) @ weights

    gradients = jax.value_and_grad(loss, (0, 1))
    compiled = jax.jit(gradients)

    def run(function: Any, values: Any) -> Any:
        return jax.block_until_ready(function(b, values, pattern, weights))

    yield "JAX, in b, under `jit`", lambda: run(compiled, None)
    yield "JAX, in b, without `jit`", lambda: run(gradients, None)
    yield (
        "JAX, in b and new BCSR values, under `jit`",
        lambda: run(compiled, values * _new_factor()),
    )


def _new_factor() -> float:
    return np.random.default_rng().uniform(1, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--problem", default="poisson2d")
    options = parser.parse_args()
    problem, on_gpu = build(options.problem, options.size), options.device == "cuda"
    solver = gpusolve.Solver(problem.A, device=options.device)
    weights = np.random.default_rng(1).standard_normal(len(problem.b))
    sides = cycle(map(optional("cupy").asarray if on_gpu else np.asarray, (problem.b, weights)))
    passes: dict[str, Callable[[], Any]] = {"A bare solve": lambda: solver.solve(next(sides))}
    for name, framework in (("torch", in_torch), ("jax", in_jax)):
        if optional(name):
            passes.update(framework(solver, problem, weights, options.device))

    def in_a_loop(work: Callable[[], Any]) -> float:
        work()
        return mean(wall_time(work, on_gpu)[0] for _ in range(calls))

    # In turns, so that a busy host slows all alike.
    calls = 10 if on_gpu else 2
    rounds = [list(map(in_a_loop, passes.values())) for _ in range(ROUNDS)]
    times = [median(each) for each in zip(*rounds, strict=True)]
    print("| Pass | ms | Bare solves |\n|---|---|---|")
    for name, seconds in zip(passes, times, strict=True):
        print(f"| {name} | {1e3 * seconds:,.2f} | {seconds / times[0]:.2f} |")


if __name__ == "__main__":
    main()
