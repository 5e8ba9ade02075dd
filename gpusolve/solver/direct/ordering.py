"""An order of elimination with little fill, and a count of that fill, from the pattern alone.

Approximate minimum degree: Amestoy, Davis and Duff, SIAM J. Matrix Anal. Appl. 17 (1996). A pivot
becomes an element, which stands for the clique of its neighbours. SuperLU has such an order too,
but does not tell its fill until it has factored.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import Array, jit

HUB = 10  # times √n neighbours; such a vertex would be visited by most pivots, so it goes last
# Meshes take under 10 visits a link. A well-connected graph takes thousands, and fills up anyway.
MOST_VISITS, SPARE_VISITS = 15, 10**7


class Elimination(NamedTuple):
    order: np.ndarray  # empty to leave it to SuperLU
    fill: float  # the entries of L
    products: float  # the sum of its columns' squared lengths


class _Graph(NamedTuple):
    """The quotient graph. A variable's links are its elements, and then other variables."""

    links: Array
    members: Array  # of the elements
    start: Array  # of a variable's links, or of an element's members
    length: Array
    elements: Array  # among a variable's links
    weight: Array  # the vertices that a variable stands for; 0 once it is gone
    degree: Array  # of an element: the weight of its members
    parent: Array  # what has absorbed it, or −1
    seen: Array  # by which pivot, last
    outside: Array  # an element's weight outside the pivot's, or a variable's hash
    first: Array  # the lists of variables of each degree
    after: Array
    before: Array
    bucket: Array  # by hash; these lists go on in `after` too
    mark: Array
    pivots: Array
    width: Array  # the vertices that were eliminated with a pivot


def minimum_degree(pattern: sp.csr_array) -> Elimination:
    """For a symmetric pattern with no diagonal."""
    n, size = pattern.shape[0], pattern.nnz
    fields = {name: np.full(n + 1, -1, np.int32) for name in _Graph._fields}
    graph = _Graph(**fields)._replace(
        links=pattern.indices.astype(np.int32),
        members=np.empty(2 * (size + n), np.int32),
        start=pattern.indptr.astype(np.int64),
        elements=np.zeros(n, np.int32),
        width=np.zeros(n, np.int32),
    )
    graph.length[:n] = graph.degree[:n] = np.diff(pattern.indptr)
    graph.weight[:n] = graph.length[:n] <= HUB * n**0.5
    count, fill, products = _eliminate(graph, n, MOST_VISITS * size + SPARE_VISITS)
    order, left = np.empty(n, np.int32), float(n - graph.width.sum())
    _postorder(graph, n, count, order)
    return Elimination(order, fill + left * (left + 1) / 2, products + left**3 / 3)


@jit
def _eliminate(g: _Graph, n: int, budget: int) -> tuple[int, float, float]:
    """Until no variable is left, or `budget` links were visited. Counts the pivots and fill."""
    left = 0
    for i in range(n):
        if g.weight[i]:
            _enlist(g, i)
            left += 1
    hubs, count, least, top, fill, products = n - left, 0, 0, 0, 0.0, 0.0
    while left and budget > 0:
        while g.first[least] < 0:
            least += 1
        p = g.first[least]
        if top + n > len(g.members):
            top = _compact(g, count)
        begin, top = top, _make_element(g, p, top)
        front = g.members[begin:top]
        budget -= _update_links(g, p, front)
        budget -= _merge_alike(g, front)
        g.pivots[count], count, left = p, count + 1, left - g.width[p]
        top, size = begin, 0
        for i in front:
            size += g.weight[i]
        for i in front:
            if g.weight[i]:
                g.degree[i] = min(g.degree[i] + size, left) - g.weight[i]
                _enlist(g, i)
                g.members[top], top, least = i, top + 1, min(least, g.degree[i])
        g.start[p], g.length[p], g.degree[p] = begin, top - begin, size
        for k in range(g.width[p]):
            column = 1.0 + k + size + hubs
            fill, products = fill + column, products + column**2
    return count, fill, products


@jit
def _enlist(g: _Graph, i: int) -> None:
    head = g.first[g.degree[i]]
    g.first[g.degree[i]], g.after[i], g.before[i] = i, head, -1
    if head >= 0:
        g.before[head] = i


@jit
def _delist(g: _Graph, i: int) -> None:
    if g.after[i] >= 0:
        g.before[g.after[i]] = g.before[i]
    if g.before[i] >= 0:
        g.after[g.before[i]] = g.after[i]
    else:
        g.first[g.degree[i]] = g.after[i]


@jit
def _compact(g: _Graph, count: int) -> int:
    """Drops the members of absorbed elements. Returns the new end."""
    top = 0
    for e in g.pivots[:count]:
        if g.parent[e] < 0:
            for k in range(g.length[e]):
                g.members[top + k] = g.members[g.start[e] + k]
            g.start[e], top = top, top + g.length[e]
    return top


@jit
def _make_element(g: _Graph, p: int, top: int) -> int:
    """Appends p's neighbours to the members, and absorbs its elements. Returns the new end."""
    _delist(g, p)
    g.width[p], g.weight[p] = g.weight[p], 0
    for k in range(g.start[p], g.start[p] + g.length[p]):
        neighbours = g.links[k : k + 1]
        if k < g.start[p] + g.elements[p]:
            e = g.links[k]
            neighbours, g.parent[e] = g.members[g.start[e] : g.start[e] + g.length[e]], p
        for i in neighbours:
            if g.weight[i] and g.seen[i] != p:
                _delist(g, i)
                g.seen[i], g.members[top], top = p, i, top + 1
    return top


@jit
def _update_links(g: _Graph, p: int, front: Array) -> int:
    """Puts p in place of the links that it covers, and counts each degree outside the front."""
    visits = 0
    for i in front:
        for e in g.links[g.start[i] : g.start[i] + g.elements[i]]:
            if g.seen[e] != p:
                g.seen[e], g.outside[e] = p, g.degree[e]
            g.outside[e] -= g.weight[i]
    for i in front:
        links = g.links[g.start[i] : g.start[i] + g.length[i]]
        kept = degree = total = 0
        for e in links[: g.elements[i]]:
            if g.parent[e] < 0 and g.outside[e]:
                links[kept], kept, degree, total = e, kept + 1, degree + g.outside[e], total + e
            else:
                g.parent[e] = p
        elements = kept
        for j in links[g.elements[i] :]:
            if g.weight[j] and g.seen[j] != p:
                links[kept], kept, degree, total = j, kept + 1, degree + g.weight[j], total + j
        visits += len(links)
        if degree:
            links[kept] = links[elements]
            links[elements], g.elements[i], g.length[i] = p, elements + 1, kept + 1
            g.degree[i], g.outside[i] = min(g.degree[i], degree), total % len(g.bucket)
        else:  # it has no neighbour that p lacks, so it goes with p
            g.parent[i], g.width[p], g.weight[i] = p, g.width[p] + g.weight[i], 0
    return visits


@jit
def _merge_alike(g: _Graph, front: Array) -> int:
    """Variables with the same links become one. Returns the links visited."""
    visits = 0
    for i in front:
        if not g.weight[i]:
            continue
        j, links = g.bucket[g.outside[i]], g.links[g.start[i] : g.start[i] + g.length[i]]
        if j >= 0:
            for k in links:
                g.mark[k] = i
        while j >= 0 and g.weight[i]:
            is_alike = g.length[j] == g.length[i] and g.elements[j] == g.elements[i]
            for k in g.links[g.start[j] : g.start[j] + is_alike * g.length[j]]:
                is_alike, visits = is_alike and g.mark[k] == i, visits + 1
            if is_alike:
                g.parent[i], g.weight[j], g.weight[i] = j, g.weight[j] + g.weight[i], 0
            j = g.after[j]
        for k in links:
            g.mark[k] = -1
        if g.weight[i]:
            g.after[i], g.bucket[g.outside[i]] = g.bucket[g.outside[i]], i
    for i in front:
        if g.weight[i]:
            g.bucket[g.outside[i]] = -1
    return visits


@jit
def _postorder(g: _Graph, n: int, count: int, order: Array) -> None:
    """Each subtree of pivots together, which gives SuperLU wide supernodes."""
    total, free, place, done = g.degree, g.after, g.before, 0
    for p in g.pivots[:count]:
        total[p] = g.width[p]
    for p in g.pivots[:count]:
        if g.parent[p] >= 0:
            total[g.parent[p]] += total[p]
    for k in range(count - 1, -1, -1):
        p = g.pivots[k]
        if g.parent[p] < 0:
            done = end = done + total[p]
        else:
            end = free[g.parent[p]]
            free[g.parent[p]] -= total[p]
        free[p] = place[p] = end - g.width[p]
    for i in range(n):
        p = i
        while not g.width[p] and g.parent[p] >= 0:
            p = g.parent[p]
        if g.width[p]:
            order[place[p]], place[p] = i, place[p] + 1
        else:  # a hub, or the budget ran out
            order[done], done = i, done + 1
