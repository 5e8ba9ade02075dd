"""Whether two arrays hold the same bits."""

from gpusolve.runtime import Array, Device, Gpu, Max, gpu_kernel

differ = gpu_kernel(__file__, "differ")


def same_bits(device: Device, first: Array, second: Array) -> bool:
    """They have one shape and type. On a GPU this is one launch, where CuPy takes three."""
    word = "i4" if first.itemsize >= 4 else "u1"
    first, second = first.ravel().view(word), second.ravel().view(word)
    if not isinstance(device, Gpu):
        return bool((first == second).all())
    device.run(differ, first.size, first, second, differs := Max(device))
    return not differs.read()[0]
