"""What the names in a header say about their columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import product
from typing import NamedTuple


class Role(Enum):
    VERTEX = auto()  # says which vertex a row belongs to
    COUNTER = auto()  # numbers the rows
    WEIGHT = auto()
    VALUE = auto()  # a quantity, which may be a weight
    NOTE = auto()  # no quantity, even if it is a number
    UNKNOWN = auto()


KEYS = (Role.VERTEX, Role.COUNTER)
NO_QUANTITIES = (*KEYS, Role.NOTE)
QUANTITIES = (Role.WEIGHT, Role.VALUE)


class Pair(NamedTuple):
    """The columns of an edge's two ends, or of an entry's row and column."""

    columns: tuple[int, int]
    layout: str | None  # that their names imply
    is_plain: bool  # unlike `city1,city2` or `valid_from,valid_to`, which only may be the ends

    @property
    def is_apart(self) -> bool:
        """As in the title `Roads from A to B`."""
        return abs(self.columns[0] - self.columns[1]) > 1


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


VERTICES = _set("node nodes vertex vertices bus dof")
COUNTERS = _set("id ids index idx no nr num number row edge key serial #")
FILLERS = VERTICES | COUNTERS | {"name", "label"}
WEIGHTS = _set("weight weights conductance siemens")
VALUES = _set(
    "value values val entry load rhs force current demand supply injection "
    "cost length distance capacity count strength resistance ohm ohms"
)
NOTES = _set(
    "name label comment note notes remark description type kind class category group layer "
    "color colour year month date timestamp"
)
SOURCES, TARGETS = _set("source src from origin von"), _set("target dst dest destination to nach")
# The words in which the names of a pair differ, the surest first.
PAIRS: dict[tuple[str, str], str | None] = {
    **dict.fromkeys(sorted(product(SOURCES, TARGETS)), "edges"),
    **dict.fromkeys(product(["row", "rows"], ["col", "cols", "column", "columns"]), "triplets"),
    **dict.fromkeys([("u", "v"), ("i", "j"), ("tail", "head"), ("start", "end"), ("f", "t")]),
    **dict.fromkeys([("v", "w"), ("1", "2"), ("a", "b")]),
}
THIRDS = {"2": "3", "b": "c"}  # with one, the names are a series and no pair
RUN_TOGETHER = re.compile(r"(nodes?|vertex|bus(?![a-hj-z])|^(?:source|target|edge|row)(?=id))")
MOST_COLUMNS, LONGEST_NAME = 200, 100  # that are looked at; so wide a table is no list


def words(name: str) -> tuple[str, ...]:
    """`FromNodeId`, `from_node_id` and `fromnodeid (-)` have the same."""
    name = re.sub(r"(?<=.)[(\[].*", "", name[:LONGEST_NAME])
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return tuple(re.findall(r"[^\W\d_]+|\d+|#", RUN_TOGETHER.sub(r" \1 ", name)))


def role(name: str) -> Role:
    found = () if name.endswith(":") else words(name)  # `Date:` begins a title
    if found and FILLERS.issuperset(found) and VERTICES.intersection(found):
        return Role.VERTEX
    if found[:1] == ("unnamed",) or found[-1:] == ("id",) or (found and set(found) <= COUNTERS):
        return Role.COUNTER
    if WEIGHTS.intersection(found[-1:]) or found == ("w",):
        return Role.WEIGHT
    if NOTES.intersection(found[-1:]):
        return Role.NOTE
    return Role.VALUE if (VALUES | WEIGHTS).intersection(found) else Role.UNKNOWN


def find_pair(names: Sequence[str]) -> Pair | None:
    """Two names that differ in one word, as `from_bus` and `to_bus` do."""
    if len(names) >= MOST_COLUMNS:
        return None
    split = [words(name) for name in names]
    found = []
    for k, name in enumerate(split):
        for at, (rank, (first, second)) in product(range(len(name)), enumerate(PAIRS)):
            if name[at] != first:
                continue
            before, after = name[:at], name[at + 1 :]
            partner, third = (*before, second, *after), (*before, THIRDS.get(second), *after)
            if partner in split and third not in split:
                is_plain = FILLERS.issuperset(before + after)
                pair = Pair((k, split.index(partner)), PAIRS[first, second], is_plain)
                found.append(((not is_plain, pair.layout is None, len(name) > 1, rank, k), pair))
    return min(found)[1] if found else None
