"""`gpusolve warm`. All of it takes minutes, so the whole is only run on request."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpusolve import blas
from gpusolve.cli import app, warm

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("GPUSOLVE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_workers_fill_the_cache(cache, monkeypatch):
    work = {"a sum": partial(blas.dot, [0.0] * 9000, [0.0] * 9000), "no luck": partial(str, "why")}
    monkeypatch.setattr(warm, "usual_work", lambda: work)
    monkeypatch.setenv("GPUSOLVE_NUM_THREADS", "1")
    outcome = CliRunner().invoke(app, ["warm", "--device", "cpu"])
    assert outcome.exit_code == 0
    assert "1/2 a sum" in outcome.stdout and str(cache) in outcome.stdout
    assert outcome.stderr == "warning: why\n"
    assert list(cache.rglob("dot_*")) and list(cache.rglob("_help_*"))


def test_a_cache_that_cannot_be_written_is_an_error(cache):
    cache.touch()
    outcome = CliRunner().invoke(app, ["warm", "--device", "cpu"])
    assert outcome.exit_code == 2
    assert str(cache) in outcome.stderr


@pytest.mark.skipif(not os.environ.get("GPUSOLVE_TEST_WARM"), reason="set GPUSOLVE_TEST_WARM=1")
def test_after_it_no_example_compiles(cache, tmp_path):
    subprocess.run([sys.executable, "-m", "gpusolve", "warm"], check=True)
    known, compiled = set(cache.rglob("*")), {}
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    for example in sorted(EXAMPLES.glob("*.py")):
        launcher = [mpiexec, "-n", "2"] if "mpi" in example.name else []
        subprocess.run([*launcher, sys.executable, example], cwd=tmp_path, check=True)
        if new := set(cache.rglob("*")) - known:
            compiled[example.name], known = sorted(each.name for each in new), known | new
    assert compiled == {}
