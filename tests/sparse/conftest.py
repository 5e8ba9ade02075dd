import pytest

from gpusolve.runtime import threads


@pytest.fixture(params=[1, 2, 7])
def thread_count(request, monkeypatch):
    monkeypatch.setenv("GPUSOLVE_NUM_THREADS", str(request.param))
    threads._forget_threads()
    yield request.param
    threads._forget_threads()
