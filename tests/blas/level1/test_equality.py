import numpy as np
import pytest

from gpusolve.blas.level1.equality import same_bits


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float64, np.complex128])
def test_one_changed_number_is_noticed(device, dtype):
    first, backend = np.arange(3001).astype(dtype), device.backend
    with backend.activate():
        assert same_bits(backend, device.array(first), device.array(first.copy()))
        for k in (0, 3000):
            changed = first + (np.arange(3001) == k).astype(dtype)
            assert not same_bits(backend, device.array(first), device.array(changed))
