"""The examples, the benchmarks and the code in the docs, run small."""

import doctest
import importlib.util
import re
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import gpusolve
from gpusolve.cli import app
from tests.conftest import has_gpu
from tests.reference import laplacian, neumann, relative_error

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture(params=["cpu", "cuda"] if has_gpu() else ["cpu"])
def place(request, monkeypatch):
    """The emulation would add nothing here."""
    monkeypatch.setenv("GPUSOLVE_DEVICE", request.param)
    return request.param


@pytest.fixture
def example(place, capsys, monkeypatch, tmp_path):
    """Runs one as a script. Returns what it printed, and its names."""

    def run(name, options):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *options.split()])
        names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return capsys.readouterr().out, names

    return run


def number_after(label, output):
    return float(re.search(re.escape(label) + r": (\S+)", output)[1])


@pytest.mark.parametrize(("dimension", "sides"), [(2, (19, 39)), (3, (9, 19))])
def test_poisson_is_second_order(example, place, dimension, sides):
    errors = []
    for side in sides:
        output, _ = example("poisson", f"--dimension {dimension} --unknowns {side**dimension}")
        assert f"on {place}" in output
        errors.append(number_after("error (largest)", output))
    assert 3.5 < errors[0] / errors[1] < 4.7


def test_heat_follows_the_scheme_and_is_conserved(example, place):
    output, names = example("heat", "--side 30 --steps 3")
    assert abs(number_after("heat that is left", output) - 1) < 1e-6
    first, second = np.nonzero(np.triu(neumann(30).toarray(), 1))
    u = names["hot_spots"](30)
    for _ in range(3):
        L = laplacian(900, first, second, 0.005 + ((u[first] + u[second]) / 2) ** 2)
        u = np.linalg.solve(np.eye(900) + names["DURATION"] / 3 * 900 * L.toarray(), u)
    assert relative_error(names["simulate"](30, 3, place)[-1], u) < 1e-6


def test_finite_elements_agree_with_a_direct_solve(example, place):
    skfem = pytest.importorskip("skfem")
    output, names = example("finite_elements", "--refinements 5")
    basis, phi, _ = names["stress_function"](5, place)
    system = names["laplace"].assemble(basis), 2 * names["unit_load"].assemble(basis)
    assert relative_error(phi, skfem.solve(*skfem.condense(*system, D=basis.get_dofs()))) < 1e-6
    assert 0.85 < number_after("torsion constant", output) < 0.8564  # its limit, from below


def test_resistances_approach_those_of_the_pseudoinverse(example, place):
    output, names = example("resistances", "--vertices 200 --probes 16")
    assert abs(number_after("sum of resistances", output) / 199 - 1) < 0.1
    edges = names["network"](60)[1]
    (i, j), inverse = edges.T, np.linalg.pinv(laplacian(60, *edges.T).toarray(), hermitian=True)
    exact = inverse[i, i] + inverse[j, j] - 2 * inverse[i, j]
    assert relative_error(names["resistances"](60, edges, 200, place), exact) < 0.13


def test_segmentation_finds_each_coin(example):
    pytest.importorskip("skimage")
    assert number_after("coins found", example("segmentation", "--zoom 0.5")[0]) == 24


def test_the_move_from_scipy_changes_no_answer(example):
    assert number_after("largest difference", example("from_scipy", "--side 40")[0]) < 1e-6


def test_geodesics_on_a_flat_square_are_straight(example):
    output, names = example("geodesics", "--side 80")
    assert 1.42 < number_after("distance to the far corner", output) < 1.6
    vertices, triangles = names["surface"](80, 0)
    straight = np.linalg.norm(vertices, axis=1)
    assert abs(names["distances"](vertices, triangles) - straight).max() < 0.03


def test_clustering_finds_each_spiral(example):
    assert number_after("their own arm", example("clustering", "--points 4000")[0]) > 0.98


def test_the_cantilever_bends_as_beam_theory_says(example):
    pytest.importorskip("skfem")
    output, _ = example("cantilever", "--cells 2")
    assert 0.98 < number_after("over that of beam theory", output) < 1
    assert "converged after" in output


def test_topology_optimisation_stiffens_the_bracket(example):
    output, _ = example("topology", "--rows 20 --steps 15")
    assert number_after("times as stiff as at first", output) > 4
    counts = [int(each) for each in re.findall(r"converged in (\d+)", output)]
    assert len(counts) == 15
    assert max(counts) <= 40


def test_every_example_is_in_the_guide():
    guide = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    assert [each.name for each in (ROOT / "examples").glob("*.py") if each.name not in guide] == []


def test_the_benchmarks_run(device, capsys, monkeypatch, tmp_path):
    if device.kind == "emulated":
        pytest.skip("the emulation adds nothing here")
    options = f"--size 2000 --problems poisson3d mesh2d --device {device.name}"
    monkeypatch.setattr(sys, "argv", ["benchmarks", *options.split(), f"--chart={tmp_path}/c.svg"])
    runpy.run_module("benchmarks", run_name="__main__")
    output = capsys.readouterr().out
    assert (output.count("| poisson3d |"), output.count("| nrm2 |")) == (9, 1)
    assert "Where a peer wins" in output
    assert "mesh2d" in (tmp_path / "c.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "module", [gpusolve.solver.api, gpusolve.eigen.api, gpusolve.gallery, gpusolve.modes]
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert failed == 0 < attempted


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def can_run(code):
    needs = set(re.findall(r"\b(torch|jax|cupy)\b(?=\.|\n| as | import )", code))
    if "mpi4py" in code:  # tests/mpi runs that under mpiexec
        return False
    return all(has_gpu() if each == "cupy" else importlib.util.find_spec(each) for each in needs)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_code_in_the_docs(page, monkeypatch, tmp_path):
    """A page's blocks share their names. Those that need a framework or a GPU run where it is."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    pyplot.switch_backend("agg")
    runnable, names = list(filter(can_run, blocks(page, "python"))), {}
    if not runnable:
        pytest.skip("all of its code needs a framework or a GPU")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (.* support is in beta|invariant checks)")
        for code in runnable:
            exec(compile(code.replace("1000, 1000", "40, 40"), page.name, "exec"), names)
            assert all(each.converged for each in names.values() if type(each) is gpusolve.Result)
    pyplot.close("all")
    if page.name == "command.md":
        commands = re.findall(
            r"^gpusolve ((?!tune|warm)[^#\n]*)", "".join(blocks(page, "sh")), re.M
        )
        outcomes = [CliRunner().invoke(app, each.split()) for each in commands]
        assert outcomes and [each.output for each in outcomes if each.exit_code] == []
