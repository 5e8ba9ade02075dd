"""The twin of matching.cuh: neighbours pair up, and a row left alone may join a pair.

An edge weighs `-a[i,j] * (1/size[i] + 1/size[j])`. Handshakes are as in Naumov et al.,
AmgX, SIAM J. Sci. Comput. 37 (2015).
"""

from dataclasses import replace

import numpy as np

from gpusolve.precond.multigrid.parameters import FEW_LEFT, ROUNDS, WEAKEST_JOIN, WEAKEST_PAIR
from gpusolve.runtime import Array, Device, cpu_kernel, jit
from gpusolve.sparse.pattern import Entries, entries_of, scramble
from gpusolve.sparse.primitives.leaders import number_by_leader

GRADE_SHIFT, ROUND_SHIFT = 52, 61  # in a proposal
FACTOR_OF_FOUR = 4  # in grades
LOW_HALF = 0xFFFFFFFF


def match(
    device: Device,
    entries: Entries,
    values: Array,
    size: Array,
    sign: float,
    symmetric: bool,
    origin: int,
) -> tuple[Array, int]:
    """Each row's aggregate, or -1 where `size` is 0, and their number."""
    n, matrix = size.size, (entries.indptr, entries.indices, values)
    best, later, mate = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int32)
    strides, inverse_size = _strides(entries, origin), np.empty(n)
    device.run(_begin, n, size, inverse_size, best, later, mate)
    rule = (inverse_size, sign, not symmetric, strides)
    propose = _propose_by_row if symmetric else replace(_propose_by_row, serial=True)
    for round_ in range(ROUNDS):
        proposals = later if round_ else best
        device.run(propose, n, *matrix, *rule, round_, mate, best, proposals)
        device.run(_accept, n, proposals, mate)
        goes_on = int(n - np.count_nonzero(mate)) > (0 if round_ else n // FEW_LEFT)
        if not goes_on:
            break
    labels = np.empty(n, np.int32)
    device.run(_choose_leaders, n, *matrix, size, sign, goes_on, mate, labels)
    return labels, number_by_leader(labels, mate)


def _strides(entries: Entries, origin: int) -> tuple[int, int, int]:
    i = (entries.indptr.size - 1) // 2
    distances = np.abs(entries.indices[entries.indptr[i] : entries.indptr[i + 1]][:27] - i)
    line, plane = [*np.unique(distances[distances > 1]).tolist(), LOW_HALF, LOW_HALF][:2]
    period = next(each for each in (plane, line, 1) if each != LOW_HALF)
    return line, plane, -origin % period


@jit
def _bits(x: float) -> np.int64:
    return np.int64(np.float32(x).view(np.uint32))


@jit
def _tie_break(low: int, distance: int, strides: tuple[int, int, int]) -> int:
    nearness = 31 + 1023 - (np.float64(distance).view(np.int64) >> 52)
    along = np.uint32(low)
    if distance == 1:
        along = np.uint32(along % np.uint32(strides[0]))
    else:
        if distance == strides[0] and along >= strides[1]:
            along = np.uint32(along % np.uint32(strides[1]))
        along = np.uint32(along // np.uint32(distance))
    is_even = ~np.int64(along) & 1
    return is_even << 51 | nearness << 46 | (scramble(low * 31337 + distance) & 0x3FFF) << 32


@cpu_kernel
def _begin(
    start: int, stop: int, size: Array, inverse: Array, best: Array, later: Array, mate: Array
) -> None:
    for i in range(start, stop):
        inverse[i] = 1 / size[i] if size[i] > 0 else 0.0
        best[i] = later[i] = mate[i] = 0


@cpu_kernel
def _propose_by_row(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    inverse_size: Array,
    sign: float,
    both_ends: bool,
    strides: tuple[int, int, int],
    round_: int,
    mate: Array,
    best: Array,
    proposals: Array,
) -> None:
    """In a symmetric matrix each row sees all its edges, so threads need not write to others."""
    for i in range(start, stop):
        if mate[i] or inverse_size[i] == 0:
            continue
        row, top, own = np.int64(i), proposals[i], inverse_size[i]
        for k in entries_of(indptr, i):
            j = np.uint64(indices[k])
            column, other = np.int64(j), inverse_size[j]
            weight = np.float32(-sign * values[k].real * (own + other))
            if not weight >= WEAKEST_PAIR or j == i or other == 0 or (round_ and mate[j]):
                continue
            level = _bits(np.float32(1.04) * weight) >> 22 & 511
            key = round_ << ROUND_SHIFT | level << GRADE_SHIFT
            if key >> GRADE_SHIFT < top >> GRADE_SHIFT and not both_ends:
                continue
            if round_ and level + FACTOR_OF_FOUR < max(best[i], best[j]) >> GRADE_SHIFT:
                continue
            key |= _tie_break(min(row, column) + strides[2], abs(row - column), strides)
            top = max(top, key | column)
            if both_ends:
                proposals[j] = max(proposals[j], key | row)
        proposals[i] = top


@cpu_kernel
def _accept(start: int, stop: int, proposals: Array, mate: Array) -> None:
    for i in range(start, stop):
        key = proposals[i]
        j = key & LOW_HALF
        if key and not mate[i] and proposals[j] == (key - j | np.int64(i)):
            mate[i] = j + 1


@cpu_kernel
def _choose_leaders(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    size: Array,
    sign: float,
    may_join: bool,
    mate: Array,
    leaders: Array,
) -> None:
    for i in range(start, stop):
        member, host = np.int64(i), 0
        if may_join and not mate[i] and size[i] > 0:
            for k in entries_of(indptr, i):
                share = np.float32(-sign * values[k].real / size[i])
                if share >= WEAKEST_JOIN and mate[indices[k]]:
                    host = max(host, _bits(share) << 32 | indices[k])
            member = host & LOW_HALF if host else member
        leaders[i] = min(member, mate[member] - 1) if mate[member] else member if size[i] else -1
