"""The example, the benchmarks and the code in the docs, run small."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

import gpusolve

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(("dimension", "sides"), [(2, (19, 39)), (3, (9, 19))])
def test_the_example_is_second_order(device, capsys, monkeypatch, tmp_path, dimension, sides):
    if device.kind == "emulated":
        pytest.skip("the emulation adds nothing here")
    errors, picture = [], tmp_path / "picture.png"
    for side in sides:
        options = f"--dimension {dimension} --unknowns {side**dimension} --device {device.name}"
        monkeypatch.setattr(sys, "argv", ["poisson.py", *options.split(), f"--picture={picture}"])
        runpy.run_path(str(ROOT / "examples" / "poisson.py"), run_name="__main__")
        output = capsys.readouterr().out
        assert f"on {device.backend.name}" in output
        errors.append(float(re.search(r"error \(largest\): (\S+)", output)[1]))
    assert 3.5 < errors[0] / errors[1] < 4.7
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_benchmarks_run(device, capsys, monkeypatch):
    if device.kind == "emulated":
        pytest.skip("the emulation adds nothing here")
    options = f"--size 2000 --problems poisson3d mesh2d --device {device.name}"
    monkeypatch.setattr(sys, "argv", ["benchmarks", *options.split()])
    runpy.run_module("benchmarks", run_name="__main__")
    output = capsys.readouterr().out
    assert (output.count("| poisson3d |"), output.count("| nrm2 |")) == (3, 1)


@pytest.mark.parametrize("module", [gpusolve.solver, gpusolve.gallery])
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", ["README.md", "docs/interface.md"])
def test_code_in_the_docs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    names = {}
    exec("\n".join(blocks).replace("1000, 1000", "40, 40"), names)
    assert names["result"].converged
