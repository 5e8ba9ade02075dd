"""The bar and the plot."""

import sys
import types

import numpy as np
import pytest
from matplotlib.figure import Figure
from rich import console

from gpusolve import Solver
from gpusolve.solver.report.progress import Progress
from tests.reference import grid


@pytest.mark.parametrize(
    ("target", "steps", "shown"),
    [
        (1e-8, [(1, 0.1), (2, 1e-3)], "3.0 of 8.0 digits, residual 1.0e-03, iteration 2"),
        (1e-8, [(1, 1e-4), (2, 1e-2)], "4.0 of 8.0 digits, residual 1.0e-02"),
        (1e-8, [(9, 1e-9), (1, 0.1)], "1.0 of 8.0 digits"),
        (1e-8, [(1, 0.0)], "8.0 of 8.0 digits"),
        (1e-8, [(1, 50.0), (2, np.inf), (3, np.nan)], "0.0 of 8.0 digits, residual nan"),
        (0.0, [(1200, 1e-5)], "5.0 of 16.0 digits, residual 1.0e-05, iteration 1,200"),
        (np.inf, [(0, 1.0)], " 0.0 of 0.0 digits"),
        (1.0, [(0, 1.0)], " 0.0 of 0.0 digits"),
    ],
)
def test_the_bar_counts_digits(capsys, monkeypatch, target, steps, shown):
    monkeypatch.setenv("COLUMNS", "100")
    with Progress(target) as bar:
        for step in steps:
            bar.update(*step)
    out, err = capsys.readouterr()
    assert shown in err
    assert out == ""


def test_on_a_terminal_prints_stay_on_stdout_and_the_cursor_comes_back(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(KeyboardInterrupt), Progress(1e-8):
        print("from a callback")
        raise KeyboardInterrupt
    out, err = capsys.readouterr()
    assert out == "from a callback\n"
    assert err.rindex("\x1b[?25h") > err.rindex("\x1b[?25l")


def test_a_notebook_gets_one_output_that_is_redrawn(monkeypatch):
    outputs = []

    def display(table, display_id):
        outputs.append([table])
        return types.SimpleNamespace(update=outputs[-1].append)

    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    with Progress(1e-6) as bar:
        bar.update(1, 0.1)
        bar.update(2, 1e-7)
    (drawings,) = outputs
    assert "6.0 of 6.0 digits" in drawings[-1]._repr_mimebundle_([], [])["text/html"]


def test_the_plot_shows_each_history():
    ax = Figure().subplots()
    results = [Solver(grid(12), precond=p).solve(np.ones(144)) for p in ("none", "jacobi")]
    assert results[0].plot(ax) is ax
    assert ax.get_title() == f"converged after {results[0].iterations} iterations"
    results[1].plot(ax)
    assert (ax.get_yscale(), ax.get_title()) == ("log", "")
    for line, result in zip(ax.lines, results, strict=True):
        assert result.precond in line.get_label()
        shown = result.history > 0
        assert (line.get_ydata()[shown] == result.history[shown]).all()


def test_a_residual_of_zero_can_be_drawn(tmp_path):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = Solver(grid(3)).solve(np.zeros(9)).plot()
    ax.figure.savefig(tmp_path / "zero.png")  # would warn if nothing were positive
    pyplot.close(ax.figure)


def test_plotting_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        Solver(grid(3)).solve(np.ones(9)).plot()
