"""What the columns of a list mean, and vertices with names."""

import csv
import tracemalloc

import numpy as np
import pytest

from gpusolve import solve
from gpusolve.io import FormatError, limits, read_graph, read_matrix, read_vectors, write_vectors
from tests.reference import laplacian

U, V, W = np.array([4, 5, 5, 6, 1]), np.array([6, 6, 7, 7, 7]), np.array([2.5, 1.5, 4, 0.5, 2])
WEIGHTED, UNWEIGHTED = laplacian(7, U - 1, V - 1, W).toarray(), laplacian(7, U - 1, V - 1).toarray()
PATH = laplacian(3, [0, 1], [1, 2]).toarray()


def listed(header, row):
    """In `row`, k counts the lines, and m is another whole number."""
    edges = enumerate(zip(U, V, W, strict=True), 1)
    lines = [row.format(k=k, u=u, v=v, w=w, m=k * k % 7 + 10) for k, (u, v, w) in edges]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,from,to,siemens", "{k},{u},{v},{w}"),
        ("conductance,from,to", "{w},{u},{v}"),
        ("cost,p,q", "{w},{u},{v}"),
        ("index,u,v", "{k},{u},{v}"),
        ("id,source,target,", "{k},{u},{v},"),
        ("id,source,target,", "{k},{u},{v}"),
        ("source,target,id", "{u},{v},{k}"),
        ("source,target,edge_id,year", "{u},{v},{m},20{m}"),
        ("source,target,weight,label", "{u},{v},{w},road"),
        ("source,target,weight,length", "{u},{v},{w},{m}"),
        ("label,Target,WEIGHT,Source", '"Road #{k}, north",{v},{w},{u}'),
        ("street;from_bus;to_bus;g (S)", "Main St #{k};{u};{v};{w}"),
        ("Source,Target,Type,Id,Label,timeset,Weight", "{u},{v},Undirected,{k},,,{w}"),
        ("source\ttarget\tlabel\tg", "{u}\t{v}\t\t{w}"),
        ("built,node1,node2,g", "2020-01-0{k},{u},{v},{w}"),
        ("edge id from node to node", "{k} {u} {v}"),
        ("Roads\nid,u,v,g\n[-],[-],[-],[S]", "{k},{u},{v},{w}"),
        ("# id source target", "{k} {u} {v}"),
        ("#,from,to", "{k},{u},{v}"),
        ('"from" "to"', '"{k}" {u} {v}'),
        ("from to weight", "{k} {u} {v} {w}"),
        ("from to", "{u} {v} {w}"),
        ("id,neighbour,g", "{u},{v},{w}"),
        ("", "{u} {v} {w} road"),
        ("source,target,num", "{u},{v},{w}"),
        ("source id target", "{u} {k} {v}"),
        ("cost p q", "{w} {u} {v}"),
        ("Weights of edges", "{u} {v} {w}"),
        ("Index of nodes", "{u} {v} {w}"),
        ("Road network type", "{u}\t{v}\t{w}"),
        ("Start to end", "{u} {v} {w}"),
        ("# Weighted edge list", "{u} {v} {w}"),
        ("# p,q,year", "{u},{v},20{m}"),
        ("# source target year\n# made by hand", "{u} {v} 20{m}"),
        ("weight,from,to\nS,,", "{w},{u},{v}"),
    ],
)
def test_the_header_says_what_each_column_means(saved, header, row):
    path, expected = saved(listed(header, row)), WEIGHTED if "{w}" in row else UNWEIGHTED
    L, labels = read_graph(path)
    assert np.array_equal(L.toarray(), expected) and labels.tolist() == [*range(1, 8)]
    assert np.array_equal(read_matrix(path).toarray(), expected)


@pytest.mark.parametrize(
    ("header", "row", "weight"),
    [
        ("source,target,number", "{u},{v},{m}", "none"),
        ("p q year", "{u} {v} 20{m}", "none"),
        ("source,target,lfd", "{u},{v},{k}", "none"),
        ("source,target,km,g", "{u},{v},{m},{w}", "g"),
        ("weight,source,target,weight", "{m},{u},{v},{w}", "4"),
    ],
)
def test_the_weight_settles_doubts(saved, header, row, weight):
    path = saved(listed(header, row))
    with pytest.raises(FormatError, match=r"line 2: .*weight= \(--weight\)"):
        read_matrix(path)
    expected = UNWEIGHTED if weight == "none" else WEIGHTED
    assert np.array_equal(read_matrix(path, weight=weight).toarray(), expected)


@pytest.mark.parametrize("header", ["from to", "id p q", "id,p,q", "kante,p,q"])
@pytest.mark.parametrize("weight", [None, "none"])
def test_a_row_number_is_never_taken_for_a_vertex(saved, header, weight):
    path = saved(listed(header, "{k},{u},{v}" if "," in header else "{k} {u} {v}"))
    with pytest.raises(FormatError, match="line 2: it is not clear which two columns"):
        read_matrix(path, weight=weight)


@pytest.mark.parametrize(
    "header",
    ["Weights of edges", "Start to end", "Test case number", "user_id item_id g", "p q num"],
)
def test_whole_weights_under_doubtful_names_are_settled_by_their_column(saved, header):
    path = saved(f"{header}\n1 2 7\n2 3 5\n3 4 9\n4 5 2\n")
    with pytest.raises(FormatError, match=r"line 2: .*weight= \(--weight\)"):
        read_matrix(path)
    expected = laplacian(5, [0, 1, 2, 3], [1, 2, 3, 4], [7.0, 5, 9, 2]).toarray()
    assert np.array_equal(read_matrix(path, weight="3").toarray(), expected)


@pytest.mark.parametrize(
    ("header", "row"),
    [("col,row,value", "{v},{u},{w}"), ("value;j;i", "{w};{v};{u}"), ("", "{u} {v} {w}")],
)
def test_triplets_follow_their_header_and_one_triangle_is_pointed_out(saved, header, row):
    with pytest.warns(UserWarning, match="only the upper triangle"):
        A = read_matrix(saved(listed(header, row)), layout="triplets")
    assert np.array_equal(A.toarray(), -np.triu(WEIGHTED, 1))


def test_rows_and_columns_with_a_diagonal_are_triplets(saved):
    lower = "col,row,value\n1,1,2\n1,2,-1\n2,2,3\n"
    with pytest.warns(UserWarning, match="only the lower triangle"):
        assert read_matrix(saved(lower)).toarray().tolist() == [[2, 0], [-1, 3]]
    assert read_matrix(saved(lower + "2,1,5\n")).toarray().tolist() == [[2, 5], [-1, 3]]
    with pytest.raises(FormatError, match=r"no diagonal.*layout= \(--layout\)"):
        read_matrix(saved(listed("row,col,value", "{u},{v},{w}")))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("ann bo\nbo cy\n", "ann|bo|cy"),
        ("a,b\nb,c\n", "a|b|c"),
        ("node1,node2\nnode2,node3\n", "node1|node2|node3"),
        ("node1,node2\nann,bo\nbo,cy\n", "ann|bo|cy"),
        ("source,target\nu,v\nv,source\n", "u|v|source"),
        ("A B 1\nB C 1\n", "A|B|C"),
        ("a b {'weight': 1}\nb c {}\n", "a|b|c"),
        ("Friends of mine\nperson,friend,g\nann,bo,1\nbo,cy,1 # old\n", "ann|bo|cy"),
        ("from,to\nBus #1,Bus #2\n# spare\nBus #2,Bus #3\n", "Bus #1|Bus #2|Bus #3"),
        ('from, to\n"NA", "#2"\n"#2", "a ""b"", c"\n', 'NA|#2|a "b", c'),
        ("New York\tRome\t1,0\nRome\tSan José\t1,0\n", "New York|Rome|San José"),
        ("from;to\r\nKöln;Zürich\r\nZürich;Åre\r\n".encode("cp1252"), "Köln|Zürich|Åre"),
        ("from,to\nØ,−\n−,東京\n", "Ø|−|東京"),
        ("from,to\nann,K\u00f6ln\nKo\u0308ln,cy\n", "ann|K\u00f6ln|cy"),
        ("from,to\n0,n1\nn1,n2\n", "0|n1|n2"),
        ('from,to\n007,7\n7,"GND"\n', "007|7|GND"),
    ],
)
def test_vertices_with_names(saved, content, names):
    L, labels = read_graph(saved(content))
    assert labels.tolist() == names.split("|") and np.array_equal(L.toarray(), PATH)
    assert np.array_equal(read_matrix(saved(content)).toarray(), PATH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,to\n1,2\n2,3x\n3,4\n", "line 3: '3x' is not a number like the other vertices"),
        ('"from","to"\n"1","2"\n"2","NA"\n"3","4"\n', "line 3: 'NA' is not a number"),
        ("from,to\nann,bo\nbo,NA\n", "line 3: 'NA' may be a missing value"),
        ("from,to\nann,bo\nbo,cy # old\n", "line 3: .*or a comment"),
        ("from,to,g\nann,bo,1\nbo,,1\n", "line 3: a vertex is missing"),
        ("from,to,g\nann,bo,NA\nbo,cy,1\n", "line 2: value 3 is not a number"),
        ("from,to,g\nann,bo,\nbo,cy,1\n", "line 2: value 3 is missing"),
        ("from,to,weight\n1,2,heavy\n2,3,light\n", "line 2: value 3 is not a number"),
        ("from,to,g\n1,2,2.5 S\n2,3,1 S\n", "line 2: value 3 is not a number"),
        ("from;to;g\n1;2;1\u00a0500\n2;3;2\u00a0500\n", "line 2: value 3 is not a number"),
        ("from,to,g\n1,2,1/2\n2,3,1/4\n", "line 2: value 3 is not a number"),
        ("id,year,name,friend,w\n0,2003,ann,bo,1\n1,2006,bo,cy,2\n", "line 2: it is not clear"),
        ("ann,bo,heavy\nbo,cy,1\ncy,di,2\n", "line 1: .*names a vertex"),
        ("NA,6,2.5\n5,6,1\n7,8,1\n", "line 1: 'NA' is not a number"),
        ("person,friend\nann,bo\nbo,cy\n", "line 1: this may be a header or an edge"),
        ("from,to\nann,bo\nfrom,to\nbo,cy\n", "line 3: this repeats the header"),
        ("road,4,6\nrail,5,6\nroad,5,7\n", "line 1: it is not clear which two columns"),
        ("id,from,to,g\n1,4,6,2\n2,5,6,1\nTotal,9,12,3\n", "line 4: this seems to sum up"),
        ("from,to,from\n1,2,3\n", "line 2: it is not clear which two columns"),
        ("from,to,weight\n1,2,2,5\n2,3,1,5\n", "line 2: the header .* names 3 columns"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", "not an edge list"),
    ],
)
def test_faults_in_graphs_are_named(saved, content, message):
    with pytest.raises(FormatError, match=message):
        read_graph(saved(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,to\nann,Bonn\nBONN,cy\n", "'Bonn' and 'BONN' are two vertices"),
        ("from,to\nann,Bonn.\nBonn,cy\n", "'Bonn.' and 'Bonn' are two vertices"),
        ("from,to\nann,New\u00a0York\nNew York,cy\n", "'New.xa0York' and 'New York' are two"),
        ("Run no 7\nann bo 1\nbo cy 2\n", "line 1: 'Run no 7' was read as an edge"),
    ],
)
def test_vertices_that_may_not_be_meant_are_pointed_out(saved, content, message):
    with pytest.warns(UserWarning, match=f"file.txt: {message}") as caught:
        read_graph(saved(content))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("node,load\ncy,3\nann,1\nbo,2\n", ["ann", "bo", "cy"]),
        ("cy 3\nann 1\nbo 2\n", ["ann", "bo", "cy"]),
        (",0\ncy,3\nann,1\nbo,2\n", ["ann", "bo", "cy"]),
        ("id;kind;load;city\n1;x;3,0;cy\n2;y;1;ann\n3;x;2;bo\n", np.array(["ann", "bo", "cy"])),
        ("bus,load\n7,2\n007,1\nGND,3\n", ["007", "7", "GND"]),
        ("index,node_id,load\n0,3,3\n1,1,1\n2,2,2\n", [1, 2, 3]),
        ("label,load\n3,3\n1,1\n2,2\n", [1, 2, 3]),
        (",id,load\n0,3,3\n1,1,1\n2,2,2\n", [1, 2, 3]),
        ("# name,load\n3,3.0\n1,1.0\n2,2.0\n", [1, 2, 3]),
        ("node,load\ncy,3\nK\u00f6ln,1\nZu\u0308rich,2\n", ["Ko\u0308ln", "Z\u00fcrich", "cy"]),
        (",load\n0,1\n1,2\n2,3\n", [1, 2, 3]),
    ],
)
def test_a_right_hand_side_is_put_in_the_order_of_the_labels(saved, content, labels):
    assert read_vectors(saved(content), labels=labels).tolist() == [1, 2, 3]


def test_keys_that_do_not_fit_the_graph_are_named(saved):
    names = ["ann", "bo", "cy"]
    with pytest.warns(UserWarning, match="leaves out 2 of the 3 vertices, such as 'ann'"):
        assert read_vectors(saved("node,load\nbo,5\n"), labels=names).tolist() == [0, 5, 0]
    with pytest.warns(UserWarning, match="names no vertices"):
        assert read_vectors(saved("1\n2\n4\n"), labels=names).tolist() == [1, 2, 4]
    with pytest.raises(FormatError, match="line 3: the graph has no vertex 'Bo'"):
        read_vectors(saved("node,load\nann,1\nBo,2\n"), labels=names)
    with pytest.raises(FormatError, match="line 3: the graph has no vertex '0'"):
        read_vectors(saved("node,load\n2,1\n0,2\n"), labels=[1, 2, 3])
    with pytest.raises(FormatError, match="line 1: column 1 may number the rows"):
        read_vectors(saved("2 1.5\n1 -2\n4 4\n3 1\n"), labels=[1, 2, 3, 4])
    with pytest.raises(FormatError, match="line 2: the columns 'id' and 'name' both name"):
        read_vectors(saved("id,name,load\n1,2,5\n2,1,6\n"), labels=[1, 2])
    with pytest.raises(FormatError, match="line 4: vertex 'ann' is listed again"):
        read_vectors(saved("node,load\nann,1\nbo,2\nann,3\n"), labels=names)


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t"), ("txt", " ")])
@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("unit", [1, 1j])
def test_labels_are_no_formulas_and_read_back(tmp_path, rng, suffix, separator, shape, unit):
    labels = ["=1+1", "'=1+1", "+x", "-5", "@SUM(A1)", 'a,"b";=c', "# 5", "NA", "007", "Łódź", "'t"]
    x, path = rng.standard_normal((len(labels), *shape)) * unit, tmp_path / f"x.{suffix}"
    write_vectors(path, x, labels=labels)
    with path.open(encoding="utf-8") as file:
        _, *written = [row[0] for row in csv.reader(file, delimiter=separator)]
    assert written == ["'" + label for label in labels[:5]] + labels[5:]
    assert np.array_equal(read_vectors(path), x)
    assert np.array_equal(read_vectors(path, labels=labels[::-1]), x[::-1])


def test_labels_that_cannot_be_written_are_refused(tmp_path):
    for name, labels, message in [
        ("x.npy", ["a", "b"], "can hold labels"),
        ("x.csv", ["a"], "one for each"),
        ("x.csv", ["a", "a"], "repeats"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_vectors(tmp_path / name, np.ones(2), labels=labels)


def solve_from(path):
    L = read_matrix(path, layout="edges")
    solve(L, np.eye(L.shape[0], 1)[:, 0] - np.eye(L.shape[0], 1, -1)[:, 0], device="cpu")


@pytest.mark.parametrize(
    ("content", "use"),
    [
        ("1 2\n2 3\n3 300000\n", solve_from),
        ("".join(f"{k % 997} {k // 997}\n" for k in range(100_000)), read_graph),
        ("".join(f"a{k} b{k} 1\n" for k in range(30_000)), read_graph),
    ],
    ids=["lone vertices", "numbers", "names"],
)
def test_the_size_guard_counts_what_is_used(saved, monkeypatch, content, use):
    path = saved(content)
    use(path)  # which may compile
    tracemalloc.start()
    try:
        use(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(limits, "memory", lambda: 3 * peak)
    read_graph(path)
    monkeypatch.setattr(limits, "memory", lambda: peak)
    with pytest.raises(FormatError, match="would need"):
        read_graph(path)
