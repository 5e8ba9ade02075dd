"""Aggregates a grid with uneven coefficients in boxes of two points a side, with no matching.

The points of a box merge along x, then y, then z, wherever their links are strong. So a box that
straddles a jump falls into parts. Boxes leave fewer links between them than matches do.
"""

import numpy as np

from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregation import Graph, merge
from gpusolve.precond.multigrid.parameters import FEWEST_IN_BOX, WEAKEST_IN_BOX
from gpusolve.runtime import Array, Gpu, Sum, gpu_kernel, jit, task_kernel
from gpusolve.sparse.pattern import entries_of

CORNERS = 8  # bit k of a corner's number is its step along axis k
BOXES_A_TASK = 2048

split_boxes = gpu_kernel(__file__, "split_boxes")


def in_boxes(A: Laplacian, grid: Grid, sign: float, first: int = 0) -> Graph | None:
    """None if many boxes fall apart. A's rows are the grid's from the `first`."""
    device, axes = A.pattern.device, sum(axis.size > 1 for axis in grid)
    if axes < 2 or A.n == 0:
        return None
    line, lines = grid.x.size, grid.y.size if axes == 3 else 1  # a plane's y stands for z
    layer = 2 * line * lines
    skipped = first % layer
    boxes = -(-line // 2) * -(-lines // 2) * -(-(skipped + A.n) // layer)
    graph, leaders = Graph(*A.arrays[:3], A.sizes()), device.empty(A.n, np.int32)
    rule, found = (sign, WEAKEST_IN_BOX / axes), Sum(device, 2)
    arguments = (line, lines, skipped, A.n, *graph[:4], *rule, leaders)
    if isinstance(device, Gpu):
        device.run(split_boxes, boxes, *arguments, found)
    else:
        tasks = -(-boxes // BOXES_A_TASK)
        work = np.empty((tasks, 2, CORNERS), np.int64), np.empty((tasks, 4, CORNERS))
        device.run(_split_boxes, tasks, boxes, *arguments, *work, found)
    aggregates, members = found.read()
    if not 0 < FEWEST_IN_BOX * aggregates <= members:
        return None
    return merge(device, graph, leaders)


@jit
def _join(a: int, b: int, parts: Array, sizes: Array, links: Array, weakest: float) -> None:
    """Joins parts a and b if the link between them weighs enough, as matching would weigh it."""
    between = 0.0
    for axis in range(3):
        for low in range(CORNERS):
            p, q = parts[low], parts[low | 1 << axis]
            between += links[axis, low] * (min(p, q) == a and max(p, q) == b)
    if between / sizes[a] + between / sizes[b] >= weakest:
        sizes[a] += sizes[b]
        for corner in range(CORNERS):
            parts[corner] = a if parts[corner] == b else parts[corner]


@task_kernel
def _split_boxes(
    task: int,
    stop: int,
    boxes: int,
    line: int,
    lines: int,
    skipped: int,
    n: int,
    indptr: Array,
    indices: Array,
    values: Array,
    size: Array,
    sign: float,
    weakest: float,
    leaders: Array,
    integers: Array,
    numbers: Array,
) -> tuple[float, float]:
    """See boxes.cu. A twin cannot allocate, so each task is given its room."""
    rows, parts = integers[task, 0], integers[task, 1]
    sizes, links = numbers[task, 0], numbers[task, 1:]
    wide, deep, aggregates, members = (line + 1) // 2, (lines + 1) // 2, 0.0, 0.0
    for box in range(int(task) * BOXES_A_TASK, min(int(stop) * BOXES_A_TASK, boxes)):
        x, y, z = box % wide * 2, box // wide % deep * 2, box // wide // deep * 2
        for c in range(CORNERS):
            i = ((z + (c >> 2)) * lines + y + (c >> 1 & 1)) * line + x + (c & 1) - skipped
            is_inside = x + (c & 1) < line and y + (c >> 1 & 1) < lines and 0 <= i < n
            rows[c], sizes[c], parts[c] = i if is_inside else -1, size[i] if is_inside else 0, c
        links[:] = 0
        for c in range(CORNERS - 1):
            if sizes[c] <= 0:
                continue
            for k in entries_of(indptr, np.uint64(rows[c])):
                for axis in range(3):
                    other = c | 1 << axis
                    if indices[k] == rows[other] and other != c and sizes[other] > 0:
                        links[axis, c] = -sign * values[k].real
        for axis in range(3):
            for c in range(CORNERS):
                p, q = parts[c], parts[c | 1 << axis]
                if links[axis, c] > 0 and p != q:
                    _join(min(p, q), max(p, q), parts, sizes, links, weakest)
        for c in range(CORNERS):
            if rows[c] >= 0:
                is_kept = sizes[c] != 0
                leaders[rows[c]] = rows[parts[c]] if is_kept else -1
                aggregates, members = aggregates + (is_kept and parts[c] == c), members + is_kept
    return aggregates, members
