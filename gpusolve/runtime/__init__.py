"""Devices, and how a primitive is declared, launched and replayed on them. Internal."""

from gpusolve.runtime.arrays import as_array, float_type, move, noise, wide
from gpusolve.runtime.cpu import CPU, UNCOMPILED, Uncompiled, jit, jit_apart, jit_by_type
from gpusolve.runtime.cuda.gpu import Gpu
from gpusolve.runtime.cuda.phases import workspace
from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.exchange import like, native
from gpusolve.runtime.kernel import (
    BLOCK,
    WARP,
    Kernel,
    cpu_kernel,
    gpu_kernel,
    kernel,
    numpy_form,
    task_kernel,
)
from gpusolve.runtime.reduction import LateSum, Max, Sum

__all__ = [
    "BLOCK",
    "CPU",
    "UNCOMPILED",
    "WARP",
    "Action",
    "Array",
    "Device",
    "Gpu",
    "Kernel",
    "LateSum",
    "Max",
    "Sum",
    "Uncompiled",
    "as_array",
    "cpu_kernel",
    "float_type",
    "gpu_kernel",
    "jit",
    "jit_apart",
    "jit_by_type",
    "kernel",
    "like",
    "move",
    "native",
    "noise",
    "numpy_form",
    "task_kernel",
    "wide",
    "workspace",
]
