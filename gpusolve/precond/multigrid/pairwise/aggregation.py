"""One pass of aggregation: match the rows of a graph, and merge each match into one row."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.multigrid.pairwise.contraction import contract
from gpusolve.precond.multigrid.pairwise.matching import match
from gpusolve.precond.multigrid.parameters import CANDIDATES, ROUNDS
from gpusolve.runtime import Array, Device, Gpu, cpu_kernel, gpu_kernel, wide, workspace
from gpusolve.runtime.cuda.signature import cuda_type
from gpusolve.sparse.pattern import Entries
from gpusolve.sparse.primitives.grouping import table_sizes
from gpusolve.sparse.primitives.leaders import number_by_leader

CUT_UNIT = 2.0**24  # shares add as integers, so in any order

plan_pass = gpu_kernel(__file__, "plan_pass")
plan_by_leaders = gpu_kernel(__file__, "plan_by_leaders")
finish_pass = gpu_kernel(__file__, "finish_pass")


class Graph(NamedTuple):
    """A level's matrix after some passes. Merged graphs store no diagonal."""

    indptr: Array
    indices: Array
    values: Array
    size: Array  # the sum of the level's diagonal over each row's members; 0 leaves it out
    labels: Array | None = None  # where each of the level's rows has gone, or -1
    places: Array | None = None  # and each of its entries
    cut_share: float = 1.0  # the mean share of a row's size that lies on links between rows
    short_rows: bool = True  # known of these rows, and of their groups of members
    drops_rows: bool = False  # whether any label is -1


@singledispatch
def pair_up(device: Device, graph: Graph, sign: float, symmetric: bool, origin: int = 0) -> Graph:
    """The graph after one more pass. It takes over `graph`'s labels and places.

    `origin` is a row that begins a plane, if the graph is a grid's.
    """
    entries, rule = Entries(graph.indptr, graph.indices, None), (sign, symmetric, origin)
    return _contracted(device, graph, *match(device, entries, graph.values, graph.size, *rule))


@singledispatch
def merge(device: Device, graph: Graph, leaders: Array) -> Graph:
    """As `pair_up`, but each row goes with its leader, or is left out by -1. It takes them over."""
    return _contracted(device, graph, leaders, number_by_leader(leaders, np.empty_like(leaders)))


def _contracted(device: Device, graph: Graph, labels: Array, count: int) -> Graph:
    merged = contract((graph.indptr, graph.indices, graph.values, graph.size), labels, count)
    drops_rows = graph.drops_rows or bool(labels.min() < 0)
    trail = _then(device, graph.labels, labels), _then(device, graph.places, merged.places)
    return Graph(*merged[:4], *trail, merged.cut_shares.sum() / labels.size, False, drops_rows)


def _then(device: Device, first: Array | None, second: Array) -> Array:
    if first is None:
        return second
    device.run(_compose, first.size if second.size else 0, first, second)
    return first


@cpu_kernel
def _compose(start: int, stop: int, indices: Array, mapping: Array) -> None:
    for k in range(start, stop):
        old = indices[k]  # with no branch, -1 stays -1
        indices[k] = mapping[np.uint64(max(old, 0))] | old >> 31


class _Trail(NamedTuple):
    """See aggregation.cuh."""

    rows: int = 0
    entries: int = 0
    labels: Array | None = None
    places: Array | None = None

    @property
    def cuda_type(self) -> str:
        return "Trail"


class _Graph(NamedTuple):
    """See matching.cuh."""

    rows: int
    A: Entries
    values: Array
    size: Array

    @property
    def cuda_type(self) -> str:
        return f"Graph<{cuda_type(self.values)}>"


def matching_sizes(rows: int) -> tuple[int, ...]:
    """The bytes of each array of matching.cuh's `Matching`."""
    return 4 * ROUNDS, 8 * rows, 8 * CANDIDATES * rows, 8 * rows, 8 * rows, 4 * rows + 4


def pass_sizes(rows: int, entries: int) -> tuple[int, ...]:
    """The same for aggregation.cuh's `Pass`."""
    return 48, *table_sizes(rows, max(rows, entries))


@pair_up.register
def _(device: Gpu, graph: Graph, sign: float, symmetric: bool, origin: int = 0) -> Graph:
    def plan(threads: int, old: Any, labels: Array, tables: Any) -> None:
        matching = workspace(device, "Matching", *matching_sizes(labels.size), zeroed=0)
        memory = (labels, matching.arrays, tables, matching.barrier)
        device.run(plan_pass, threads, old, sign, symmetric, origin, *memory)

    return _pass(device, graph, device.empty(graph.size.size, np.int32), plan)


@merge.register
def _(device: Gpu, graph: Graph, leaders: Array) -> Graph:
    def plan(threads: int, old: Any, labels: Array, tables: Any) -> None:
        device.run(plan_by_leaders, threads, old, labels, tables, workspace(device).barrier)

    return _pass(device, graph, leaders, plan)


def _pass(device: Gpu, graph: Graph, labels: Array, launch_plan: Callable[..., None]) -> Graph:
    n, stored = graph.size.size, graph.values.size
    places = device.empty(stored, np.int32)
    entries = Entries(graph.indptr, graph.indices, places)
    old = device.struct(_Graph(n, entries, graph.values, graph.size))
    plan, threads = workspace(device, "Pass", *pass_sizes(n, stored), zeroed=0), max(n, stored)
    launch_plan(threads, old, labels, plan.arrays)
    trail = _Trail(labels=labels, places=places)
    if graph.labels is not None and graph.places is not None:
        trail = _Trail(graph.labels.size, graph.places.size, graph.labels, graph.places)
    last = (device.struct(trail), plan.barrier)

    summary = device.download(device.part(plan.memory, 0, 10))
    count, found, any_long, cut, drops = summary.view(np.int64).tolist()
    indptr, indices = device.empty(count + 1, np.int32), device.empty(found, np.int32)
    sums = device.empty(found, wide(graph.values.dtype)), device.empty(count, np.float64)
    device.run(finish_pass, threads, old, labels, plan.arrays, indptr, indices, *sums, *last)
    facts = cut / CUT_UNIT / n, graph.short_rows and not any_long, graph.drops_rows or bool(drops)
    return Graph(indptr, indices, *sums, trail.labels, trail.places, *facts)
