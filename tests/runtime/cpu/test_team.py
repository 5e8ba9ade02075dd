"""The CPU's threads: every chunk runs once, in the order of the launches, whoever takes it."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpusolve.runtime import threads
from gpusolve.runtime.cpu import CPU
from gpusolve.runtime.cpu import backend as cpu
from gpusolve.runtime.cpu.team import Team, _help
from gpusolve.runtime.kernel import cpu_kernel
from gpusolve.runtime.reduction import Max, Sum

MODULUS = 1_000_003


@cpu_kernel
def mix(start, stop, source, target):
    """Reads another chunk's items, and spoils its own if it runs twice."""
    for i in range(np.int64(start), np.int64(stop)):
        target[i] = (3 * target[i] + source[len(source) - 1 - i]) % MODULUS


@cpu_kernel
def first_and_count(start, stop, x):
    return x[start], float(stop - start)


@cpu_kernel
def refuse_negatives(start, stop, x):
    for i in range(start, stop):
        if x[i] < 0:
            raise ValueError


@pytest.fixture(params=[1, 2, 7])
def team(request, monkeypatch):
    team = Team(request.param)
    monkeypatch.setattr(cpu, "team", lambda: team)
    return team


def check_mixing(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.integers(MODULUS, size=(2, 150_000))
    expected, lengths = vectors.copy(), rng.choice([0, 1, 5000, 9000, 30_000, 150_000], 60)

    def launches():
        for k, n in enumerate(lengths.tolist()):
            CPU.run(mix, n, vectors[k % 2], vectors[1 - k % 2])

    replay = CPU.replayer(CPU.record(launches))
    for run in (replay, launches, replay):
        run()
        for k, n in enumerate(lengths):
            target = expected[1 - k % 2, :n]
            target[:] = (3 * target + expected[k % 2, ::-1][:n]) % MODULUS
    assert np.array_equal(vectors, expected)


def test_launches_of_any_length_run_once_and_in_order(team):
    check_mixing(0)


def test_several_callers_at_once(team):
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(check_mixing, range(6)))


def test_python_steps_keep_their_place_in_a_replay(team):
    ones, x = np.ones(20_000, np.int64), np.zeros(20_000, np.int64)

    def steps():
        CPU.run(mix, x.size, ones, x)
        CPU.perform(lambda: np.multiply(x, 10, out=x))
        CPU.run(mix, x.size, ones, x)

    CPU.replayer(CPU.record(steps))()
    assert (x == 31).all()


def test_reductions_take_in_every_chunk(team):
    x, total, largest = np.zeros(100_000), Sum(CPU, 2), Max(CPU, 2)
    x[0] = np.nan
    CPU.run(first_and_count, x.size, x, total)
    CPU.run(first_and_count, x.size, x, largest)
    assert total.read()[1] == x.size
    assert largest.read()[1] < x.size
    assert np.isnan(largest.read()[0])


@pytest.mark.parametrize("where", [0, -1])
def test_a_twin_s_error_reaches_the_caller(team, where):
    x = np.ones(100_000)
    x[where] = -1
    with pytest.raises(RuntimeError, match="kernel failed"):
        CPU.run(refuse_negatives, x.size, x)
    CPU.run(refuse_negatives, x.size, abs(x))


def test_idle_helpers_go_to_sleep(team):
    before = threading.active_count()
    check_mixing(0)
    assert threading.active_count() - before >= team.threads - 1
    deadline = time.monotonic() + 120  # only a helper that never sleeps comes near it
    while any(awake.is_set() for awake in team._awake):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_call_that_comes_as_a_helper_leaves_is_not_lost(monkeypatch):
    leaving, called, is_back = (threading.Event() for _ in range(3))

    def help_(board, rank, idle_time):
        if idle_time:
            (is_back if leaving.is_set() else leaving).set()
            called.wait()

    monkeypatch.setattr("gpusolve.runtime.cpu.team._help", help_)
    (team := Team(2))._wake(1)
    assert leaving.wait(60)
    team._wake(1)
    called.set()
    assert is_back.wait(60)


def test_a_helper_spins_for_a_time_and_not_for_a_count():
    board = Team(2)._board
    _help(board, 1, 0)
    started = time.perf_counter()
    _help(board, 1, 20_000_000)
    assert 0.02 <= time.perf_counter() - started < 60


@pytest.mark.parametrize(
    ("quota", "bound", "processes", "expected"),
    [(3, 64, 1, 3), (64, 64, 4, 16), (8, 64, 4, 2), (64, 4, 16, 4), (64, 32, 16, 4), (2, 64, 4, 1)],
)
def test_processes_share_64_cores(monkeypatch, quota, bound, processes, expected):
    monkeypatch.delenv("GPUSOLVE_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "cpu_count", lambda: min(quota, bound))
    monkeypatch.setattr(threads, "_processes", processes)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(bound), raising=False)
    assert threads.thread_count() == expected
