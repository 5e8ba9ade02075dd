"""A random graph or keyed vector, written with extra columns in any order, is itself or refused.

GPUSOLVE_TEST_TABLES sets how many tables are tried.
"""

import csv
import io
import os
import random
from itertools import combinations

import numpy as np

from gpusolve.io import FormatError, read_graph, read_matrix, read_vectors

TABLES = int(os.environ.get("GPUSOLVE_TEST_TABLES", 400))
ENDS = "source,target from,to u,v i,j node1,node2 FromNodeId,ToNodeId src_id,dst_id city_a,city_b"
WEIGHTS = ["weight", "siemens", "conductance", "w", "value", "g", "Leitwert", "Weight (S)"]
NAMES = ["ann", "bo", "New York", "Köln", "Bus #1", "Bus #2", "a,b", "n7", "u", "x;y", "O'Neil"]
NAMES += ["node1", "load", "=cy"]
TITLES = ["", "", "Network\n", "# exported\n\n", "Weights of edges\n", "Bus data\n", "Load, kN\n"]
CAUSES = ["weight= (--weight)", "layout= (--layout)", "'source' and 'target'", "'source,target'"]
CAUSES += ["names a vertex"]  # the header does, so it may be a damaged edge


def extra_columns(chance, m):
    start = chance.choice([0, 1])
    return {
        chance.choice(["id", "index", "edge_id", "No."]): range(start, start + m),
        "record_id": chance.sample(range(1000), m),
        "year": chance.choices(range(1990, 2030), k=m),
        "label": chance.choices(["road", "", "12", "a, b", 'the "old" one', "NA"], k=m),
        "street": chance.choices(["Main St", "High St; north", "Pier #4"], k=m),
        "built": [f"2020-01-{day:02}" for day in chance.choices(range(1, 29), k=m)],
        "empty": [""] * m,
    }


def random_table(chance):
    """The text, and the weight of each edge between labels."""
    labels = chance.choice([range(12), range(1, 12), NAMES])
    edges = chance.sample(list(combinations(labels, 2)), chance.randint(2, 12))
    m = len(edges)
    ends = chance.choice(ENDS.split()).split(",")
    columns = dict(zip(ends, zip(*edges, strict=True), strict=True))
    columns |= chance.sample(list(extra_columns(chance, m).items()), chance.randint(0, 4))
    weights = [1] * m
    if chance.random() < 0.7:
        step, mark = chance.choice([1, 0.25]), chance.choice("..,")
        weights = [step * chance.randint(1, 40) for _ in edges]
        columns[chance.choice(WEIGHTS)] = [str(each).replace(".", mark) for each in weights]
        if chance.random() < 0.2:
            columns["height"] = [f"{chance.randint(1, 99)}{mark}5" for _ in edges]
    return written(columns, chance), dict(zip(edges, weights, strict=True))


def written(columns, chance):
    separator = chance.choice(",;\t ")
    order = chance.sample(list(columns), len(columns))
    case = chance.choice([str, str, str.upper, str.lower])
    file = io.StringIO(chance.choice(TITLES))
    file.seek(0, io.SEEK_END)
    quoting = (
        csv.QUOTE_ALL if separator == " " else chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([map(case, order), *zip(*(columns[name] for name in order), strict=True)])
    return file.getvalue()


def test_a_table_reads_as_its_graph_or_is_refused_with_the_cause(saved):
    chance, refused = random.Random(0), 0
    for _ in range(TABLES):
        text, edges = random_table(chance)
        path = saved(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        try:
            L, labels = read_graph(path)
            rows = {label: k for k, label in enumerate(labels.tolist())}
            links = np.zeros(L.shape)
            for (u, v), weight in edges.items():
                links[rows[u], rows[v]] = links[rows[v], rows[u]] = weight
            assert np.array_equal(L.toarray(), np.diag(links.sum(axis=1)) - links), text
            assert np.array_equal(read_matrix(path).toarray(), L.toarray()), text
        except FormatError as error:
            assert any(cause in str(error) for cause in CAUSES), (text, error)
            refused += 1
    assert refused < TABLES / 5


def test_a_keyed_table_reads_as_its_vector_or_is_refused_with_the_cause(saved):
    chance, refused = random.Random(1), 0
    for _ in range(TABLES):
        labels = list(chance.choice([range(12), range(1, 12), NAMES]))
        keys = chance.sample(labels, len(labels))
        step, mark = chance.choice([1, 0.25]), chance.choice("..,")
        b = {label: step * chance.randint(-40, 40) for label in labels}
        columns = dict(chance.sample(list(extra_columns(chance, len(b)).items()), 2))
        columns[chance.choice(["node", "Vertex", "bus_id", "name", "Node ID"])] = keys
        columns[chance.choice(["load", "b", "Kraft"])] = [
            str(b[k]).replace(".", mark) for k in keys
        ]
        text = written(columns, chance)
        try:
            assert read_vectors(saved(text), labels=labels).tolist() == list(b.values()), text
        except FormatError as error:
            assert "both name vertices" in str(error), (text, error)
            refused += 1
    assert refused < TABLES / 20
