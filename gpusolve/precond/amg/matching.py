"""One pass of aggregation: neighbours pair up, and a row left alone may join a pair.

An edge weighs `-a[i,j] * (1/size[i] + 1/size[j])`. No merge below an absolute bound is made,
however few are left: without that bound, graphs with wide-ranging weights do not converge.
"""

from __future__ import annotations

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import jit, kernel
from gpusolve.sparse.components import number_by_leader
from gpusolve.sparse.pattern import Entries, entries_of, rows_within

ROUNDS = 3
WEAKEST_PAIR = WEAKEST_JOIN = 0.125  # the rest are as in matching.cu
GRADE_SHIFT, ROUND_SHIFT, FACTOR_OF_FOUR = 52, 61, 4
LOW_HALF = 0xFFFFFFFF


def match(
    device: Device, entries: Entries, values: Array, size: Array, sign: float, symmetric: bool
) -> tuple[Array, int]:
    """Each row's aggregate, or -1 where `size` is 0, and the number of aggregates."""
    n, count, A = size.size, values.size, device.struct(entries)
    best, later, hosts, mate, chosen = device.scratch(*[(n, np.uint64)] * 3, *[(n, np.int32)] * 2)
    for round_ in range(ROUNDS):
        proposals = later if round_ else best
        device.run(propose, count, A, values, size, sign, symmetric, round_, mate, best, proposals)
        device.run(accept, n, proposals, mate)
    device.run(find_hosts, count, A, values, size, sign, mate, hosts)
    leaders = device.empty(n, np.int32)
    device.run(choose_leaders, n, size, mate, hosts, leaders, chosen)
    return leaders, number_by_leader(device, leaders, chosen)


@jit
def _bits(x: float) -> np.int64:
    return np.int64(np.float32(x).view(np.uint32))


@jit
def _tie_break(low: int, distance: int) -> int:
    lot = (low * 31337 + distance) & LOW_HALF
    for _ in range(2):
        lot = ((lot ^ lot >> 16) * 0x45D9F3B) & LOW_HALF
    nearness = 31 + 1023 - (np.float64(distance).view(np.int64) >> 52)
    is_even = ~np.int64(np.uint32(low) // np.uint32(distance)) & 1
    return is_even << 51 | nearness << 46 | ((lot ^ lot >> 16) & 0x3FFF) << 32


@kernel(serial=True)
def propose(
    start: int,
    stop: int,
    A: Entries,
    values: Array,
    size: Array,
    sign: float,
    symmetric: bool,
    round_: int,
    mate: Array,
    best: Array,
    proposals: Array,
) -> None:
    indptr, indices = A.indptr, A.indices
    best, proposals = best.view(np.int64), proposals.view(np.int64)
    for i in rows_within(indptr, start, stop):
        if mate[i] or size[i] == 0:
            continue
        for k in entries_of(indptr, i):
            j = np.uint64(indices[k])
            if (j <= i if symmetric else j == i) or (round_ and mate[j]) or size[j] == 0:
                continue
            link = -sign * values[k].real
            weight = np.float32(link / size[i] + link / size[j])
            if not weight >= WEAKEST_PAIR:
                continue
            level = _bits(np.float32(1.04) * weight) >> 22 & 511
            if round_ and level + FACTOR_OF_FOUR < max(best[i], best[j]) >> GRADE_SHIFT:
                continue
            row, column = np.int64(i), np.int64(j)
            key = round_ << ROUND_SHIFT | level << GRADE_SHIFT
            key |= _tie_break(min(row, column), abs(row - column))
            proposals[i] = max(proposals[i], key | column)
            proposals[j] = max(proposals[j], key | row)


@kernel()
def accept(start: int, stop: int, proposals: Array, mate: Array) -> None:
    for i in range(start, stop):
        key = proposals[i]
        j = key & np.uint64(LOW_HALF)
        if key and not mate[i] and proposals[j] == (key - j | i):
            mate[i] = j + 1


@kernel()
def find_hosts(
    start: int, stop: int, A: Entries, values: Array, size: Array, sign: float, mate: Array, hosts: Array
) -> None:
    indptr, indices = A.indptr, A.indices
    for i in rows_within(indptr, start, stop):
        if mate[i] or size[i] == 0:
            continue
        for k in entries_of(indptr, i):
            share = np.float32(-sign * values[k].real / size[i])
            if share >= WEAKEST_JOIN and mate[indices[k]]:
                hosts[i] = max(hosts[i], np.uint64(_bits(share) << 32 | indices[k]))


@kernel()
def choose_leaders(
    start: int, stop: int, size: Array, mate: Array, hosts: Array, leaders: Array, chosen: Array
) -> None:
    for i in range(start, stop):
        member = np.int64(hosts[i]) & LOW_HALF if hosts[i] else np.int64(i)
        leaders[i] = leader = min(member, mate[member] - 1) if mate[member] else member
        chosen[i] = leader == np.int64(i) and size[i] != 0
