"""The line that says why a first run is slow."""

import io
import sys
import threading

import pytest

from gpusolve.runtime import jit, notice


@pytest.fixture
def clock(monkeypatch):
    """As in a new process, in which each compile takes 0.4 s."""
    ticks = iter(range(1000))
    monkeypatch.setattr(notice, "perf_counter", lambda: 0.4 * next(ticks))
    monkeypatch.setattr(notice, "_seconds", [])
    monkeypatch.setattr(notice, "_unsaid", threading.Lock())


def compile_anew(value):
    function = jit(lambda: value)  # a closure is never kept on disk
    assert function() == function() == value


def test_it_is_said_once_after_a_second_on_the_current_stderr(clock, monkeypatch):
    """A notebook replaces `sys.stderr` too."""
    monkeypatch.setattr(sys, "stderr", cell := io.StringIO())
    lines = []
    for value in range(5):
        compile_anew(value)
        lines.append(cell.getvalue().splitlines())
    assert lines == [[], [], *[[notice.NOTICE]] * 3]


def test_without_a_stderr_nothing_goes_to_stdout(clock, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        for value in range(3):
            compile_anew(value)
    assert capsys.readouterr() == ("", "")
