"""Right-hand sides, edge lists and matrices in text tables."""

import numpy as np
import pytest

from gpusolve.io import FormatError, limits, read_matrix, read_vectors
from tests.reference import laplacian, random_vector

ONE = [1.5, -2.0, 0.03]
TWO = [[1.5, 4.0], [-2.0, 5.25], [0.03, 6.0]]
WEIGHTED = laplacian(4, [0, 1, 0], [1, 2, 3], [1.5, 2, 4]).toarray()
UNWEIGHTED = laplacian(4, [0, 1, 0], [1, 2, 3]).toarray()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5\n-2\n.03", ONE),
        ("1.5 -2 0.03\n", ONE),
        ("1.5, -2, 0.03,\n", ONE),
        ("1,5;-2;0,03\n", ONE),
        ("\ufeff1.5\r\n\r\n-2\r\r\n3e-2\r\n", ONE),
        ("b\r\n1,5\r\n-2\r\n0,03\r\n".encode("utf-16"), ONE),
        ("2D load, in N/m²\nvalue\n1.5\n-2\n0.03\n".encode("latin-1"), ONE),
        ("# a\n% b\n! c\n// d\n1.5 # e\n-2 % f\n0.03 ! g\n", ONE),
        ("  0.15D+01\n -0.2d1\n  3.0-002\n", ONE),
        ("+1.5\n−2\n0.03\n", ONE),
        ("1,5\n-2,0\n0,03\n", ONE),
        ("1,50E+00\n-2,00E+00\n3,00E-02\n", ONE),
        ('"1,5"\n"-2"\n"0,03"\n', ONE),
        ("1,5;\n-2;\n;\n0,03;\n", ONE),
        ("b\n1,5\n2,5\n", [1.5, 2.5]),
        ("b1,b2\n1,5\n2,5\n", [[1, 5], [2, 5]]),
        ("1,5\n2,-5\n", [[1, 5], [2, -5]]),
        (",0\n0,1.5\n1,-2.0\n2,0.03\n", ONE),
        ("\t0\t1\n0\t1.5\t4\n1\t-2\t5.25\n2\t0.03\t6\n", TWO),
        (";b\n0;1,5\n1;-2\n2;0,03\n", ONE),
        ('"","x"\n"1",1.5\n"2",-2\n"3",0.03\n', ONE),
        ('"x"\n"1" 1.5\n"2" -2\n"3" 0.03\n', ONE),
        ("Node,Load\n1,1.5\n2,-2\n3,0.03\n", ONE),
        ("node_id,load\n1,1.5\n2,-2\n3,0.03\n", ONE),
        ("load;Bus No.\n1,5;1\n-2;2\n0,03;3\n", ONE),
        ("Node ID\tload\n[-]\t[kN]\n1\t1.5\n2\t-2\n3\t0.03\n", ONE),
        ("# node load\n1 1.5\n2 -2\n3 0.03\n", ONE),
        (",node,load,note\n7,1,1.5,\n8,2,-2,pump #2\n9,3,0.03,5\n", ONE),
        ("ann 1.5\nbo -2\ncy 0.03\n", ONE),
        ('"1,234"\n"0,500"\n', [1.234, 0.5]),
        ('"1,234"\n"2,50"\n', [1.234, 2.5]),
        ('"1,234"\n"1234,500"\n', [1.234, 1234.5]),
        ("1,234;2,500\n", [1.234, 2.5]),
        ('"1.5,4"\n"-2,5.25"\n"0.03,6"\n', TWO),
        ("b1,b2\n1,1.5\n2,-2\n3,0.03\n", [[1, 1.5], [2, -2], [3, 0.03]]),
        ("1.0 7\n2.0 7\n3.0 7\n", [[1, 7], [2, 7], [3, 7]]),
        ("sep=;\nu;v\n1,5;4\n-2;5,25\n;\n0,03;6\n", TWO),
        ("1,5\t4\n-2\t5,25\n0,03\t6\n", TWO),
        ("\t1.5\t4\n\t-2\t5.25\n\t0.03\t6\n", TWO),
        ('u,v\n"1,5",4\n-2,"5,25"\n"0,03",6\n', TWO),
        ("1.5 , 4\n  \n-2 ,5.25\n,\n0.03,\t6\n", TWO),
        ("1+2i\n3-400i\n5\n", [1 + 2j, 3 - 400j, 5]),
        ("inf\n1\n", [np.inf, 1]),
        ("b1,b2,\n4,5,\n6,7,\n,,\n", [[4, 5], [6, 7]]),
        ("1500,\n12,\n", [1500, 12]),
        ("Load, kN\n1,5\n-2\n0,03\n", ONE),
        ("node, load\n1,5\n2,7\n", [5, 7]),
        ('"";"v"\nkN;kN\n"1";"1.5"\n"2";"-2"\n"3";"0.03"\n', ONE),
        ("load,node\nkN/m2,\n1.5,1\n-2,2\n0.03,3\n", ONE),
        ("Data; final\n# ;load\n1;1.5\n2;-2\n3;0.03\n", ONE),
        ("# node load\n[-] [kN]\n1 1.5\n2 -2\n3 0.03\n", ONE),
        ("# b1,year,b2\n# of run 7\n1.5,2001,4\n-2,2001,5.25\n0.03,2001,6\n", TWO),
    ],
)
def test_vectors_as_people_save_them(saved, content, expected):
    assert read_vectors(saved(content)).tolist() == expected


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("separator", [" ", ",", "\t", ";"])
def test_what_numpy_writes(tmp_path, rng, dtype, separator):
    b = random_vector(rng, (6, 3), dtype)
    np.savetxt(tmp_path / "b.txt.gz", b, delimiter=separator, header="three loads")
    np.testing.assert_array_equal(read_vectors(tmp_path / "b.txt.gz"), b, strict=True)


def test_the_number_of_rows_settles_doubts(saved):
    assert read_vectors(saved("0\n1.5\n-2\n0.03\n"), rows=3).tolist() == ONE
    assert read_vectors(saved("0\n1.5\n-2\n0.03\n"), rows=4).tolist() == [0, *ONE]
    assert read_vectors(saved("0,1\n1.5,4\n-2,5.25\n0.03,6\n"), rows=3).tolist() == TWO
    assert read_vectors(saved("1.5 2\n"), rows=1).tolist() == [[1.5, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("# nothing\nwords\n", "no rows of numbers"),
        ("#\n1,5\n2,5\n3,5\n", "line 2: '1,5' may be one number with a decimal comma, or two"),
        ("0 1.5\n1 2.5\n2 3.5\n", "line 1: the first column counts the rows"),
        ("0,1.5\n1,2.5\n2,3.5\n", "line 1: the first column counts the rows"),
        ("node,b\n0,1.5\n\n7,2.5\n2,1\n", "line 4: the first column is named as an index"),
        ("node load\n2 1.5\n1 2\n3 4\n", "line 2: the first column is named as an index"),
        ("node,load\n1,2,5\n2,3,5\n", "line 2: the header names 2 columns, but the rows have 3"),
        ("site,load\nann,1\nbo,2\nSum,3\n", "line 4: this seems to sum up"),
        (",b\n0.5,1\n1.5,2\n2.5,3\n", "line 2: the first column is named as an index"),
        ("1.5,abc,3\n", "line 1: value 2 is not a number"),
        ("1.5 million\n2 million\n", "line 1: value 2 is not a number"),
        ("a,b\nNA,1\n2,3\n", "line 2: value 1 is not a number"),
        ("a,b\n1.5,NA\n2,NA\n", "line 2: value 2 is not a number"),
        ("a,b\n1.5,5%\n2,6%\n", "line 2: value 2 is not a number"),
        ("x,1.5\n2,3\n4,5\n", "line 1: value 1 is not a number"),
        ('b,note\n1,"open\n2,shut\n3,x\n', "line 2: a quote opens"),
        ("1.5x\n2\n3\n", "line 1: value 1 is not a number.*'1.5x'"),
        ("b\n1\n\nNA\n3\n", "line 4: value 1 is not a number"),
        ("1\n(2)\n3\n", "line 2: value 1 is not a number"),
        ("1\n#N/A\n3\n", "line 2: value 1 is not a number"),
        ("10%\n20%\n30%\n", "line 1: value 1 is not a number"),
        ("10 %\n20 %\n30 %\n", "line 1: value 2 is not a number"),
        ("1.5,2,3\n4,,6\n", "line 2: value 2 is missing"),
        ("1.5,2\n3\n", "line 2: the number of values is 1, but on line 1 it is 2"),
        ("1.234,5;2\n", "line 1: .*no marks between thousands"),
        ('12.5\n"1,234"\n', "line 2: .*comma inside a number, but line 1 has a point"),
        ("1\n2\x1b[31m\n", r"line 2: .*'2\\x1b\[31m'"),
        ("1.5\n2\n", "it holds 2 values, but the matrix has 3 rows$"),
        ("3\n1.5\n2\n4\n", "if the first line is a count"),
        ("1.5 2 3\n4 5 6\n", "2 x 3 values.*transpose it"),
    ],
)
def test_faults_in_vectors_are_named(saved, content, message):
    with pytest.raises(FormatError, match=message):
        read_vectors(saved(content), rows=3)


@pytest.mark.parametrize(
    "cell",
    [
        "#DIV/0!",
        "#NULL!",
        "#SPILL!",
        "#WERT!",
        "#NV",
        "NA",
        "n/a",
        "null",
        "-",
        "?",
        '""',
        "$5",
        "<1",
    ],
)
@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize("top", [[], ["load"], ["Run of May", "Kraft"]])
@pytest.mark.parametrize("others", [["1.5", "2"], ["1", "2"]])
def test_a_bad_cell_is_never_dropped(saved, cell, row, top, others):
    lines = [*top, *others[:row], cell, *others[row:]]
    with pytest.raises(FormatError, match=f"line {len(top) + row + 1}: value 1 is"):
        read_vectors(saved("\n".join(lines)))


@pytest.mark.parametrize(
    ("content", "with_comma", "with_point"),
    [
        ('"1,234"\n"2,500"\n"12"\n', [1.234, 2.5, 12], [1234, 2500, 12]),
        ("1,234\n2,500\n12\n", [1.234, 2.5, 12], [1234, 2500, 12]),
        ("load\n1,234\n-2,500\n", [1.234, -2.5], [1234, -2500]),
        ('node,load\n1,"1,234"\n2,12\n', [1.234, 12], [1234, 12]),
        ("1,234\t7\n8\t2,500\n", [[1.234, 7], [8, 2.5]], [[1234, 7], [8, 2500]]),
        ('"1,234.5"\n"2,500.25"\n', None, [1234.5, 2500.25]),
        ("load\n1,234.5\n2,500.25\n", None, [1234.5, 2500.25]),
        ("load\n1.234,5\n2.500,25\n", [1234.5, 2500.25], None),
        ('"1,234,567"\n"2,500"\n', None, [1234567, 2500]),
        ("1.234,5;2\n", [1234.5, 2], None),
        ("4,5,\n-6,25,\n", [4.5, -6.25], [[4, 5], [-6, 25]]),
        ("load\n4,5, # a\n-6,25,\n", [4.5, -6.25], [[4, 5], [-6, 25]]),
        ("load\n4,5\n,,\n-6,25\n", [4.5, -6.25], [[4, 5], [-6, 25]]),
        ("Load, kN\n4,5\n-6,25\n", [4.5, -6.25], [[4, 5], [-6, 25]]),
        ("b1,b2\n4,05\n-6,25\n", [4.05, -6.25], [[4, 5], [-6, 25]]),
        ("%%MatrixMarket matrix array real general\n1 1\n1,234\n", [1.234], [1234]),
    ],
)
def test_the_decimal_mark_settles_doubts(saved, content, with_comma, with_point):
    path = saved(content)
    for decimal, expected in {None: None, ",": with_comma, ".": with_point}.items():
        if expected is None:
            with pytest.raises(FormatError, match=r"line \d: .*decimal=.*--decimal"):
                read_vectors(path, decimal=decimal)
        else:
            assert read_vectors(path, decimal=decimal).tolist() == expected


def test_the_decimal_mark_changes_only_what_is_in_doubt(saved):
    assert read_vectors(saved("1.500\n12\n"), decimal=",").tolist() == [1500, 12]
    assert read_vectors(saved("1.500\n2.5\n"), decimal=",").tolist() == [1.5, 2.5]
    market = "%%MatrixMarket matrix array real general\n1 1\n1.500\n"
    assert read_vectors(saved(market), decimal=",").tolist() == [1.5]
    assert read_vectors(saved("1,5\n2,5\n"), decimal=",").tolist() == [1.5, 2.5]
    assert read_vectors(saved("1,5\n2,5\n"), decimal=".").tolist() == [[1, 5], [2, 5]]
    with pytest.raises(ValueError, match="decimal is ';'"):
        read_vectors(saved("1"), decimal=";")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Knoten,Last\n1,1.5\n2,-2\n3,4\n", "column 'Knoten' may number the rows"),
        ("2 1.5\n1 -2\n4 4\n3 1\n", "column 1 may number the rows"),
        ("1 5.5\n2 -4\n", "column 1 may number the rows"),
        ("2,6\n3,-2\n1,0.5\n", "column 1 may number the rows"),
        ("Data; final\n2;6\n3;-2\n1;0.5\n", "column 'Data' may number the rows"),
        ("b1,b2\n4,5,2,25\n6,5,1,75\n", "the header names 2 columns, but the rows have 4"),
        ("load\nabc\n1\n2\n", "line 2: 'abc' was passed over"),
        ("b\nabout 1.5\n1\n2\n", "line 2: 'about 1.5' was passed over"),
        ("b\n~1.5 kN\n1\n2\n", "line 2: '~1.5 kN' was passed over"),
        ("x,6,2\n5,6,1\n", "line 1: 'x,6,2' was passed over"),
    ],
)
def test_what_may_be_misread_is_said(saved, content, message):
    with pytest.warns(UserWarning, match=f"file.txt: {message}") as caught:
        read_vectors(saved(content))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("title", ["Bus data", "Load type", "Test number"])
@pytest.mark.parametrize("rows", ["5 2\n3 4\n", '"5,0" "2,0"\n"3" "4,0"\n', "5\t2\n3\t4\n"])
def test_a_title_takes_no_column_away(saved, title, rows):
    with pytest.warns(UserWarning, match=f"'{title}' was taken for a title"):
        assert read_vectors(saved(f"{title}\n{rows}")).tolist() == [[5, 2], [3, 4]]


@pytest.mark.parametrize("line", ["-", "--", "-;", "kN"])
def test_the_number_of_rows_tells_a_unit_from_a_bad_first_value(saved, line):
    path = saved(f"load\n{line}\n1.5\n-2\n0.03\n")
    assert read_vectors(path, rows=3).tolist() == ONE
    with pytest.raises(FormatError, match=f"line 2: .*'{line}'"):
        read_vectors(path, rows=4)


def test_a_fault_is_found_deep_in_a_file(saved):
    good = 4000
    with pytest.raises(FormatError, match=f"line {2 * good + 2}: the number of values is 2"):
        read_vectors(saved("b\n" + "1.5\n\n" * good + "1 2\n" * good))
    with pytest.raises(FormatError, match=f"line {2 * good + 2}: value 1 is not a number"):
        read_vectors(saved("b\n" + "1.5\n\n" * good + "x\n1\n" * good))


def test_long_lines_are_searched_once(saved):
    """Anew from each of their places, it would take hours."""
    assert read_vectors(saved("#" + " " * 10**6 + "\n#" + "x" * 10**6 + "\n5")).tolist() == [5]
    with pytest.raises(FormatError, match="a cell is too long"):
        read_matrix(saved("0 1 " + "{" * 10**6))


@pytest.mark.parametrize("separator", ", ")
def test_a_wide_table_keeps_its_names_and_labels(saved, separator):
    b = np.arange(2 * 22_000).reshape(2, -1) / 4
    lines = [["node", *(f"b{k}" for k in range(b.shape[1]))], ["ann", *b[0]], ["bo", *b[1]]]
    path = saved("\n".join(separator.join(map(str, line)) for line in lines))
    assert np.array_equal(read_vectors(path, labels=["bo", "ann"]), b[::-1])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0 1\n1 2\n0 3\n", UNWEIGHTED),
        ("1,2\n2,3\n1,4\n", UNWEIGHTED),
        ("# Nodes: 4\n# From\tTo\n0\t1\n1\t0\n2\t1\n0\t3\n0\t3\n2\t2\n", UNWEIGHTED),
        ("0,1,{}\n1,2,{}\n0,3,{'a': 1, 'b': 2}\n", UNWEIGHTED),
        ("0 1 {}\n1 2 {}\n0 3 {'kind': 'road'}\n", UNWEIGHTED),
        (
            "0 1 {'weight': 1.5}\n1 2 {'a': 1, 'weight': 2}\n0 3 {'weight': np.float64(4.0)}",
            WEIGHTED,
        ),
        ("% sym\n1 2 1.5\n2 1 1.5\n2 3 2\n1 4 3\n1 4 1\n", WEIGHTED),
        ("von;nach;Leitwert\r\n1;2;1,5\r\n2;3;2\r\n1;4;3\r\n1;4;1\r\n", WEIGHTED),
        ("0 1 1,5\n1 0 1,5\n1 2 2\n3 0 4\n", WEIGHTED),
        ("Source,Target,Ohms\n0,1,1.5\n1,2,2\n0,3,4\n", WEIGHTED),
        (",weight,source,target\n7,1.5,0,1\n8,2,1,2\n3,4,0,3\n", WEIGHTED),
        ("id,from,to\n0,0,1\n1,1,2\n2,0,3\n", UNWEIGHTED),
        ("0.0e+00 1.0e+00\n1.0e+00 2.0e+00\n0.0e+00 3.0e+00\n", UNWEIGHTED),
        ("0 1\n3 4\n1 0\n", laplacian(5, [0, 3], [1, 4]).toarray()),
        ("2.5,-1\n-1,2\n", [[2.5, -1], [-1, 2]]),
        ("0,1\n2.5,-1\n-1,2\n", [[2.5, -1], [-1, 2]]),
        ('"0","1"\n2.5,-1\n-1,2\n', [[2.5, -1], [-1, 2]]),
        (",0,1\n0,2.5,-1\n1,-1,2\n", [[2.5, -1], [-1, 2]]),
        ("U,V,W\n-1,0,0\n0,1,0\n0,0,1\n", np.diag([-1, 1, 1])),
        ("Flows from A to B\n" + "0.5 0.5 0.5 0.5 0.5\n" * 5, np.full((5, 5), 0.5)),
        ("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n", np.eye(4)),
    ],
)
def test_matrices_as_people_save_them(saved, content, expected):
    assert np.array_equal(read_matrix(saved(content)).toarray(), expected)


def test_the_layout_settles_doubts(saved):
    content = "1 1 4\n1 2 3\n2 2 5\n"
    with pytest.warns(UserWarning, match="only the upper triangle"):
        assert read_matrix(saved(content), layout="triplets").toarray().tolist() == [[4, 3], [0, 5]]
    assert read_matrix(saved(content), layout="dense").toarray()[2].tolist() == [2, 2, 5]
    for A in (read_matrix(saved(content), layout="edges"), read_matrix(saved(content, "a.EDGES"))):
        assert A.toarray().tolist() == [[3, -3], [-3, 3]]
    with pytest.raises(ValueError, match="layout is 'graph'"):
        read_matrix(saved(content), layout="graph")
    with pytest.raises(FormatError, match="row, column and value on a line, not 2"):
        read_matrix(saved("1 2\n"), layout="triplets")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1 1\n1 2 1\n2 3 1\n", "line 1: this may be a small matrix or a list"),
        ("1 2 -1\n2 2 4\n", "line 2: this may be a diagonal entry of a matrix or a loop"),
        ("0 1 1\n\n1 2 1\n2 1 3\n2 3 1\n", "line 3: .*the other way with another weight"),
        ("4 3\n0 1\n1 2\n2 3\n", "line 1: this may give the size"),
        ("0,1,2\n4,1,0\n1,4,1\n0,1,4\n", "line 1: this may be a small matrix or a list"),
        ("0 1\n1 2.5\n2 3\n", "line 2: 2.5 is not a vertex"),
        ("0 1\n1 2\n-1 3\n", "line 3: -1 is not a vertex"),
        ("0 1\n1 2\n2 123456789012\n", "line 3: 123456789012 is not a vertex"),
        ("0 1\n1 999999999\n2 3\n", "line 2: .*200.0 GB.*renumber"),
        ("0 1 1\n1 2 nan\n", "line 2: a weight must be real and finite"),
        ("0 1 heavy\n1 2 1\n", "line 1: value 3 is not a number"),
        ("1 2 1 1999\n2 3 1 2001\n", "line 1: a table of 2 x 4 values is neither"),
    ],
)
def test_faults_in_matrices_are_named(saved, monkeypatch, content, message):
    monkeypatch.setattr(limits, "memory", lambda: 10**9)
    with pytest.raises(FormatError, match=message):
        read_matrix(saved(content))
