"""Compiled code does what the same function does in Python."""

import gc
from typing import NamedTuple

import numba
import numpy as np
import pytest

from gpusolve.runtime import CPU, Sum, cpu_kernel, jit, jit_apart
from gpusolve.runtime.cpu import machine


class Fields(NamedTuple):
    array: np.ndarray
    nothing: None
    numbers: tuple


@jit
def swap_corners(x, i, j):
    x[i, j], x[-1 - i, -1 - j] = x[-1 - i, -1 - j], x[i, j]
    x[np.uint8(1)][-2] = x[np.uint64(0), np.int32(-1)]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float32, np.complex128])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda x: x[::-1, ::2]])
def test_elements_in_any_layout(rng, dtype, view):
    found = rng.integers(2 if dtype is bool else 99, size=(5, 8)).astype(dtype)
    expected = found.copy()
    for i, j in np.ndindex(2, 3):
        swap_corners(view(found), i, j)
        swap_corners.function(view(expected), i, j)
    assert np.array_equal(found, expected)


@jit
def unpack(fields, flag, z, small):
    return fields.array[-1] + fields.numbers[len(fields.array)], not flag, z * 2, small + small


@pytest.mark.parametrize("count", [4, 32])
def test_arguments_and_results_of_every_kind(count):
    fields = CPU.struct(Fields(np.arange(3.0), None, tuple(range(-5, count - 5))))
    assert unpack(fields, True, 1 + 2j, np.float32(0.25)) == (0.0, False, 2 + 4j, 0.5)


@jit
def scaled(x, factor=3):
    return factor * x


@jit_apart
def total_of(x, start, stop):
    total = 0.0
    for i in range(start, stop):
        total += scaled(x[i]) + scaled(x[i], 1) + scaled(x[i], factor=2)
    return total


def test_a_helper_apart_is_compiled_once_for_all_callers(monkeypatch):
    made, make, x = [], machine.machine_code, np.arange(10_000.0)
    monkeypatch.setattr(machine, "machine_code", lambda *a: made.append(a[1]) or make(*a))

    def twin(weight):
        return cpu_kernel(lambda start, stop, x: weight * total_of(x, start, stop))

    for weight in (1, 2):
        CPU.run(twin(weight), x.size, x, total := Sum(CPU))
        assert total.read() == [6 * weight * x.sum()]
    assert sum("total_of" in name for name in made) == 1
    assert gc.isenabled()


def test_what_cannot_leave_compiled_code_is_refused():
    x = np.ones(3)
    with pytest.raises(TypeError, match="only numbers"):
        jit(lambda x: x)(x)
    with pytest.raises(TypeError, match="mixes types"):
        CPU.run(cpu_kernel(lambda start, stop, x: (x[0], start)), 3, x, Sum(CPU, 2))
    with pytest.raises(RuntimeError, match="kernel failed"):
        jit(lambda pair, k: pair[k])((1, 2), 2)


def test_a_caller_s_own_numba_code_is_not_disturbed():
    """Numba keeps the code of a complex quotient, among others, for all who compile after."""

    def quotient(a, b):
        return a / b + max(a.real, b.real)

    for compile_ in (jit, numba.njit, jit):
        assert compile_(quotient)(2 + 2j, 1j) == 4 - 2j
    assert numba.njit(lambda n: np.arange(n)[::-1].copy())(3).tolist() == [2, 1, 0]
