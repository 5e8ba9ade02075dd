"""What the frameworks' front ends share. Only here does it meet an emulated card."""

import numpy as np
import pytest

from gpusolve.autodiff import _are_equal


@pytest.mark.parametrize("dtype", [np.int32, np.float64, np.complex128])
def test_one_changed_number_is_noticed(device, dtype):
    first = np.arange(3000).astype(dtype)
    with device.backend.activate():
        assert _are_equal(device.array(first), device.array(first.copy()))
        for k in (0, 2999):
            changed = first + (np.arange(3000) == k).astype(dtype)
            assert not _are_equal(device.array(first), device.array(changed))
