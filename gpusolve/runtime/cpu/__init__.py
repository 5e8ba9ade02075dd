"""The back end for the CPU."""

from gpusolve.runtime.cpu.backend import CPU
from gpusolve.runtime.cpu.lazy import jit, jit_apart, jit_by_type
from gpusolve.runtime.cpu.uncompiled import UNCOMPILED, Uncompiled

__all__ = ["CPU", "UNCOMPILED", "Uncompiled", "jit", "jit_apart", "jit_by_type"]
