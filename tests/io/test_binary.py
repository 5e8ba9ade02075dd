"""NumPy's, SciPy's and MATLAB's files, and writing."""

import gzip
import io
import os
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from gpusolve.io import FormatError, limits, read_matrix, read_vectors, write_vectors, writing
from tests.reference import DTYPES, grid, magnetic, random_vector

A, B = sp.csr_array(sp.triu(magnetic(2))), np.arange(4.0)


def content_of(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return content_of(np.lib.format.write_array_header_1_0, header) + bytes(16)


def csc_file(indices, indptr, shape=(2, 2)):
    arrays = {"indices": np.array(indices, int), "indptr": indptr, "data": np.ones(len(indices))}
    return content_of(np.savez, format=b"csc", shape=shape, **arrays)


MATRICES = {
    **{
        f"{f}.npz": content_of(sp.save_npz, A.asformat(f))
        for f in ("csr", "csc", "coo", "dia", "bsr")
    },
    "A.NPY": content_of(np.save, A.toarray()),
    "big-endian.npy": content_of(np.save, np.asfortranarray(A.toarray()).astype(">c16")),
    "misnamed.mtx": gzip.compress(content_of(np.save, A.toarray())),
    "several.npz": content_of(np.savez, K=A.toarray(), f=B, note="text", n=4),
    "v4.mat": content_of(scipy.io.savemat, {"K": A}, format="4"),
    "v5.mat": content_of(scipy.io.savemat, {"M": grid(2), "A": A, "b": B}),
    "nested.mat": content_of(
        scipy.io.savemat, {"Problem": {"title": "t", "A": A, "id": 3}}, do_compression=True
    ),
}


@pytest.mark.parametrize("name", MATRICES)
def test_matrices(saved, name):
    found = read_matrix(saved(MATRICES[name], name))
    assert isinstance(found, sp.csr_array)
    np.testing.assert_array_equal(found.toarray(), A.toarray(), strict=True)


def test_vectors(saved):
    for name in ("several.npz", "v5.mat"):
        assert read_vectors(saved(MATRICES[name], name)).tolist() == B.tolist()
    for b in (B, B[None], B[:, None], B.astype(">f4")):
        assert read_vectors(saved(content_of(np.save, b))).tolist() == B.tolist()
    for b in (sp.csc_array(B[:, None]), sp.coo_array(B)):
        assert read_vectors(saved(content_of(sp.save_npz, b))).tolist() == B.tolist()
    path = saved(content_of(np.savez, f=B, times=np.arange(9)))
    assert read_vectors(path, rows=4).tolist() == B.tolist()


def test_a_variable_is_chosen_by_name(saved):
    path = saved(content_of(scipy.io.savemat, {"K": A, "M": grid(2)}))
    assert (read_matrix(path, name="M") != grid(2)).nnz == 0
    with pytest.raises(FormatError, match=r"which variable is A; .* 'K' \(4, 4\), 'M' \(4, 4\)"):
        read_matrix(path)
    with pytest.raises(FormatError, match="it has no 'C'"):
        read_matrix(path, name="C")
    with pytest.raises(FormatError, match="which variable is b"):
        read_vectors(saved(MATRICES["nested.mat"]), rows=4)
    with pytest.raises(FormatError, match="no named variables"):
        read_matrix(saved(MATRICES["csr.npz"]), name="K")
    with pytest.raises(FormatError, match="its own layout"):
        read_matrix(saved(MATRICES["csr.npz"]), layout="edges")


def tar_file():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("A.mtx"))
    return file.getvalue()


FAULTS = {
    "claims 8,000,000,000,000 bytes, but 16 follow": claiming((10**6, 10**6)),
    "claims 800 bytes": zipped("A.npy", claiming((10, 10))),
    "npy file is damaged": claiming((-2, 1)),
    "unpacking it would need": content_of(np.savez_compressed, np.zeros((999, 999))),
    "reading it would need": gzip.compress(b"1\n" * 10**6),
    "matrix, which would need": csc_file([0], [0, 1, 1], (10**8, 2)),
    "damaged.*indices must be < 2": csc_file([0, 9], [0, 1, 2]),
    "damaged.*indptr": csc_file([], [0, 9, 0]),
    "npz file is damaged": MATRICES["csr.npz"][:-30],
    "mat file is damaged": MATRICES["v5.mat"][:200],
    "by rows or by columns": content_of(np.savez, data=A.data, indices=A.indices, indptr=A.indptr),
    "spreadsheet": zipped("xl/workbook.xml", ""),
    "tar archive": tar_file(),
    "with -v7": b"MATLAB 7.3".ljust(124) + b"\0\2IM",
    "HDF5": b"\x89HDF\r\n",
    "Octave's own": b"# Created by Octave 9\n# name: A\n1 2\n",
    "no plain array of numbers": content_of(np.save, np.array([["a"]])),
    r"shape \(4,\), not a matrix": content_of(np.save, B),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(saved, monkeypatch, message):
    monkeypatch.setattr(limits, "memory", lambda: 10**6)
    with pytest.raises(FormatError, match=message):
        read_matrix(saved(FAULTS[message]))


def test_pickles_are_never_loaded(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    array = np.array([Trap()])
    for content in (pickle.dumps(Trap()), content_of(np.save, array), content_of(np.savez, array)):
        with pytest.raises(FormatError, match="pickle"):
            read_matrix(saved(content))
    assert not (tmp_path / "sprung").exists()


def test_the_memory_is_known_here():
    assert 10**8 < limits.memory() < 10**15 or os.name == "nt"


@pytest.mark.parametrize("suffix", [".NPY", ".mtx", ".mat", ".csv", ".tsv", ".txt"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(4,), (4, 2)])
def test_what_is_written_reads_back_to_the_last_bit(tmp_path, rng, suffix, dtype, shape):
    x, path = random_vector(rng, shape, dtype), tmp_path / f"x{suffix}"
    write_vectors(path, x)
    readers = {
        ".NPY": np.load,
        ".mtx": scipy.io.mmread,
        ".mat": lambda path: scipy.io.loadmat(path, spmatrix=False)["x"],
        ".csv": lambda path: np.loadtxt(path, dtype, delimiter=","),
    }
    theirs = readers.get(suffix, lambda path: np.loadtxt(path, dtype))(path)
    assert (theirs.astype(dtype).reshape(shape) == x).all()
    np.testing.assert_array_equal(read_vectors(path).astype(dtype), x, strict=True)
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_the_old_file(saved, monkeypatch, tmp_path):
    def write_half(file, x):
        file.write(b"half")
        raise KeyboardInterrupt

    path = saved("old", "x.csv")
    monkeypatch.setitem(writing.WRITERS, ".csv", write_half)
    with pytest.raises(KeyboardInterrupt):
        write_vectors(path, B)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_writing_keeps_links_and_modes(saved, tmp_path):
    target, link = saved("old", "x.txt"), tmp_path / "link.txt"
    target.chmod(0o640)
    link.symlink_to(target)
    write_vectors(link, B)
    assert link.is_symlink()
    assert (np.loadtxt(target).tolist(), target.stat().st_mode & 0o777) == (B.tolist(), 0o640)


def test_what_cannot_be_written_says_why(tmp_path):
    with pytest.raises(ValueError, match=r"must end in one of \.npy"):
        write_vectors(tmp_path / "x.xlsx", B)
    with pytest.raises(ValueError, match="x has shape"):
        write_vectors(tmp_path / "x.npy", np.ones((2, 2, 2)))
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        write_vectors(tmp_path / "missing" / "x.npy", B)
