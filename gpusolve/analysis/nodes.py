"""Finds the nodes of a system: the unknowns, one of each component, that share a place.

Three kinds of evidence serve, and all are first tried on a sample of the rows. Moving a body along
one axis costs no force, so a row's entries cancel within each component, which a scalar problem's
do not. A node's rows have the same columns, unless zeros were dropped. And a mesh so regular that
it has zeros also has, in each row, entries that are each other's negatives.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.analysis.hints import Hints
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.runtime import Array, jit, kernel
from gpusolve.sparse.graph.renumbering import Numbering
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import entries_of, scramble

SAMPLE = 512  # rows
USUAL_SIZES = (2, 3, 6)  # plane bodies; solids and plates; shells and frames
LEAST_COUPLING = 1.01  # a Laplacian has at most 1
SHORTEST_MEAN, SHORTEST_LONGEST = 8, 10  # rows; a plane body has 10 entries or more in most of them
BARS = 7.2, 8.5  # the mean row of a plane truss or frame without zeros; a scalar mesh's is 7 or 9
OWN_SUM, OTHER_SUM = 0.02, 1e-5  # of an absolute sum, to count as zero; a mass adds to the first
LEAST_SCORE = 0.25  # components that cancel, in a mean row; a plate's reach 1/3 or more
WHOLE_SCORE = 0.6  # of the other components: a solid's reach 0.8, and a shell's thirds 0.5
CLEARLY = 1.2  # better, for a less likely layout to win
MISALIGNED = -10_000  # a row's score that rules a layout out
PROBES, LEAST_OPPOSITES = 16, 4  # of a row's entries; a solid's have a negative in 30% or more
LEAST_ALIKE_OR_OPPOSITE = 0.88  # of the rows; cubic elements of a scalar problem reach 0.8
MOST_PADDING = 1.4  # slots for each unknown
LEAST_AGREEMENT = 0.9  # of two ways to find nodes; at an edge, two nodes' rows may be alike
# In most rows. Entries that cancel give a solid 1.9 or more; quadratic scalar elements have 1.6.
HEAVY_COUPLING = 1.75
# The mean row of a solid on tetrahedra is longer. A biharmonic stencil is shorter, and a search
# for its vectors would double the time.
SHORTEST_HEAVY = 28


class Nodes(NamedTuple):
    """Node k has the slots from `k * size` on. A slot is empty where a constraint removed it."""

    size: int
    rows: Array  # in each slot, or -1
    slots: Array  # of each row
    components: Array  # of each row; None if they are not known, nor that A is a system at all
    layout: str  # for display

    @property
    def total(self) -> int:
        return int(self.rows.size) // self.size


class Layout(NamedTuple):
    """The caller's row i is of component `i // run % size`."""

    size: int
    run: int


def find_nodes(
    statistics: RowStatistics, hints: Hints, numbering: Numbering | None
) -> Nodes | None:
    """None for a scalar problem that has no near-null vectors given."""
    A, given = statistics.matrix, hints.block_size
    n, blocks = A.shape[0], A.pattern.blocks
    stored = n // blocks.shape[0] if blocks else 1  # SciPy's BSR may also hold a scalar problem
    may_be_system = hints.vectors is not None
    if given != 1 and (given or _has_room(statistics)):
        likely = [given] if given else sorted({*USUAL_SIZES, stored} - {1})
        sizes = [size for size in likely if n % size == 0]
        # A wrong layout can tie with the right one, which this order puts first.
        layouts = [Layout(size, 1) for size in sizes[::-1]] + [Layout(k, n // k) for k in sizes]
        sample = _sample(A, layouts, numbering and numbering.order)
        layout = _best(layouts, sample.scores)
        regular = _regular(A, layout or layouts[0], numbering) if given or layout else None
        if given or (layout and layout.run == 1):
            return regular
        may_be_system |= stored > 1 or sample.is_like_a_solid
        size = int(np.median(sample.alike))
        nodes = _by_pattern(A, size) if stored == 1 < size <= max(USUAL_SIZES) else None
        # Rollers shift one component against the next, whose entries still cancel.
        if nodes and not (regular and _lie_within(nodes, regular)):
            trial = [Layout(size, 1)]
            if hints or _best(trial, _sample(A, trial, nodes.components).scores):
                return nodes
            if may_be_system and not regular:
                return nodes._replace(components=None)
        if regular:
            return regular
    return in_order(A, given or stored, numbering) if may_be_system else None


def in_order(A: Matrix, size: int, numbering: Numbering | None) -> Nodes:
    """Nodes of `size` rows in turn, whose components are not known."""
    return _regular(A, Layout(size, 1), numbering)._replace(components=None)


def is_heavily_coupled(statistics: RowStatistics) -> bool:
    """As a solid is even if nothing else shows it, and few scalar problems are."""
    rows, entries = statistics.matrix.extent
    if statistics.facts.coupling < HEAVY_COUPLING or entries < SHORTEST_HEAVY * rows:
        return False
    return statistics.share_coupled_over(HEAVY_COUPLING) > 0.5


def _has_room(statistics: RowStatistics) -> bool:
    """Whether A's rows are long enough for a system, and not diagonally dominant."""
    facts, (rows, entries) = statistics.facts, statistics.matrix.extent
    is_long = entries >= SHORTEST_MEAN * rows and facts.longest_row >= SHORTEST_LONGEST
    has_bars = BARS[0] * rows < entries < BARS[1] * rows
    return facts.coupling >= LEAST_COUPLING and (is_long or has_bars)


def _lie_within(pieces: Nodes, nodes: Nodes) -> bool:
    firsts = pieces.rows[pieces.slots - pieces.slots % pieces.size]
    agree = nodes.slots[firsts] // nodes.size == nodes.slots // nodes.size
    return bool(agree.mean() > LEAST_AGREEMENT)


class Sample(NamedTuple):
    alike: np.ndarray  # how many rows have the same columns
    opposites: np.ndarray  # the probed entries whose negative is in the row too
    scores: np.ndarray  # for each layout

    @property
    def is_like_a_solid(self) -> bool:
        is_in_node = (self.alike > 1) & (self.alike <= max(USUAL_SIZES))
        is_like = is_in_node | (self.opposites >= LEAST_OPPOSITES)
        return bool(is_like.mean() >= LEAST_ALIKE_OR_OPPOSITE)


def _sample(A: Matrix, layouts: list[Layout], labels: Array) -> Sample:
    device, pattern, count = A.device, A.pattern, len(layouts)
    found = device.empty((SAMPLE, count + 2), np.int32)
    tried = device.upload(np.array(layouts, np.int32).reshape(-1, 2))
    arrays = (pattern.indptr, pattern.indices, A.values, labels)
    device.run(sample_rows, found.size, A.shape[0], *arrays, count, tried, found)
    table = device.download(found).T
    return Sample(table[-2], table[-1], table[:count].mean(axis=1))


def _best(layouts: list[Layout], scores: np.ndarray) -> Layout | None:
    best, to_beat = None, LEAST_SCORE
    # In rubber, the entries of two nodes in turn cancel apart, and so pass for one larger node.
    scored = list(zip(layouts, scores, strict=True))
    whole = [each.size for each, score in scored if score > WHOLE_SCORE * (each.size - 1)]
    for layout, score in scored:
        is_multiple = any(layout.size > size and layout.size % size == 0 for size in whole)
        if score > to_beat and not is_multiple:
            best, to_beat = layout, CLEARLY * score
    return best


def _regular(A: Matrix, layout: Layout, numbering: Numbering | None) -> Nodes:
    (size, run), xp, n = layout, A.device.xp, A.shape[0]
    rows = slots = xp.arange(n, dtype=np.int32)
    if run > 1 or numbering:
        table = rows.reshape(size, -1).T if run > 1 else rows.reshape(-1, size)
        if numbering:
            table = numbering.place[table]
            table = table[xp.argsort(table[:, 0])]  # neighbours together, as the rows are
        rows, slots = table.flatten(), A.device.empty(n, np.int32)
        slots[rows] = xp.arange(n, dtype=np.int32)
    return Nodes(
        size, rows, slots, slots % np.int32(size), ", numbered by component" if run > 1 else ""
    )


def _by_pattern(A: Matrix, size: int) -> Nodes | None:
    """Nodes of up to `size` rows that have the same columns."""
    device, xp, n = A.device, A.device.xp, A.shape[0]
    graph = (A.pattern.indptr, A.pattern.indices)
    leaders, ranks, known, components = device.empty((4, n), np.int32)
    device.run(match_rows, n, *graph, size, leaders, ranks, known)
    numbers = xp.cumsum(ranks == 0, dtype=np.int32)
    if (count := int(numbers[-1])) * size > MOST_PADDING * n:
        return None
    slots, rows = (
        (numbers[leaders] - 1) * np.int32(size) + ranks,
        xp.full(count * size, -1, np.int32),
    )
    rows[slots] = xp.arange(n, dtype=np.int32)
    device.run(guess_components, n, *graph, A.values, size, known, components)
    return Nodes(size, rows, slots, components.copy(), ", found from the pattern")


@jit
def _alike(indptr: Array, indices: Array, i: int, size: int) -> tuple[int, int, int]:
    """Of the rows with i's columns, in groups of `size`: its leader, its rank, their number."""
    begin, length = indptr[i], indptr[i + 1] - indptr[i]
    leader, first, rank, count = i, i, -1, 0
    for k in range(begin, begin + length):
        j, same = np.int64(indices[k]), 0
        if indptr[j + 1] - indptr[j] != length:
            continue
        while same < length and indices[indptr[j] + same] == indices[begin + same]:
            same += 1
        if same == length:
            first = j if count % size == 0 else first
            if j == i:
                leader, rank = first, count
            count += 1
    return (leader, rank, count) if rank >= 0 else (i, 0, 1)


@jit
def _label(labels: Array | None, i: int) -> int:
    if labels is None:
        return np.int64(i)
    return np.int64(labels[i])


@jit
def _opposites(row: Array) -> int:
    count = 0
    for probe in range(PROBES if len(row) else 0):
        entry, is_matched = row[probe * len(row) // PROBES], False
        for other in row:
            is_matched |= abs(entry + other) < OTHER_SUM * abs(entry)
        count += is_matched
    return count


@jit
def _starts_nodes(columns: Array, labels: Array | None, size: int) -> bool:
    """Whether the columns would fall into no fewer nodes if those began elsewhere."""
    least = 0
    for shift in range(size):
        nodes, last = 0, -1
        for j in columns:
            node = (_label(labels, j) + shift) // size
            nodes, last = nodes + (node != last), node
        if nodes < least:
            return False
        least = least if shift else nodes
    return True


@jit
def _repeats_a_node(columns: Array, labels: Array | None, run: int) -> bool:
    for k in range(len(columns)):
        for earlier in columns[:k]:
            if (_label(labels, columns[k]) - _label(labels, earlier)) % run == 0:
                return True
    return False


@kernel()
def sample_rows(
    start: int,
    stop: int,
    rows: int,
    indptr: Array,
    indices: Array,
    values: Array,
    labels: Array | None,
    count: int,
    layouts: Array,
    found: Array,
) -> None:
    for item in range(np.int64(start), np.int64(stop)):
        place, trial = divmod(item, count + 2)
        i = scramble(place + 1) % rows
        columns, row = indices[indptr[i] : indptr[i + 1]], values[indptr[i] : indptr[i + 1]]
        if trial >= count:
            is_last = trial > count
            found[place, trial] = _opposites(row) if is_last else _alike(indptr, indices, i, 1)[2]
            continue
        size, run = layouts[trial, 0], layouts[trial, 1]
        own, score, is_held = _label(labels, i) // run % size, 0, False
        for component in range(size):
            total = absolute = 0.0
            for k in range(len(row)):
                if _label(labels, columns[k]) // run % size == component:
                    total, absolute = total + row[k], absolute + abs(row[k])
            if component == own:
                is_held = abs(total) > OWN_SUM * absolute
            else:
                score += abs(total) < OTHER_SUM * absolute
        score = 0 if is_held else score
        if run == 1:
            is_aligned = _starts_nodes(columns, labels, size)
        else:
            is_aligned = score == 0 or _repeats_a_node(columns, labels, run)
        found[place, trial] = score if is_aligned else MISALIGNED


@kernel()
def match_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    size: int,
    leaders: Array,
    ranks: Array,
    components: Array,
) -> None:
    for i in range(np.int64(start), np.int64(stop)):
        leaders[i], rank, count = _alike(indptr, indices, i, size)
        ranks[i], components[i] = rank % size, rank % size if count % size == 0 else -1


@kernel()
def guess_components(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    size: int,
    known: Array,
    components: Array,
) -> None:
    for i in range(start, stop):
        components[i], strongest = max(known[i], 0), 0.0
        for component in range(size if known[i] < 0 else 0):
            pull = diagonal = 0.0
            for k in entries_of(indptr, i):
                pull -= values[k] if known[indices[k]] == component else 0
                diagonal += values[k] if np.uint64(indices[k]) == i else 0
            if (pull := pull if diagonal > 0 else -pull) > strongest:
                components[i], strongest = component, pull
