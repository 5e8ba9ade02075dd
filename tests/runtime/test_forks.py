"""A fork while another thread is busy: the child must get its answer."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

FORK_WHILE_BUSY = """
import os, signal, sys, threading, time
import numpy, gpusolve
from gpusolve.runtime import forks

busy, x = threading.Event(), numpy.ones(100_000)

def linger():
    if threading.current_thread() is not threading.main_thread() and not busy.is_set():
        busy.set()
        time.sleep(0.5)

def work():
    assert gpusolve.blas.dot(x, x) == x.size

{set_up}

threading.Thread(target=work).start()
assert busy.wait(300)
if os.fork() == 0:
    signal.alarm(120)
    work()
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""
SET_UPS = {
    "importing": """
sys.addaudithook(lambda event, names: event == "import" and names[0] == "numba.core" and linger())
""",
    "compiling": """
gpusolve.blas.nrm2(x)
from gpusolve.runtime.cpu import machine
load = machine.load
machine.load = lambda *arguments: linger() or load(*arguments)
""",
    "leading the team": """
from gpusolve.runtime.cpu import team
work()
lead = team._lead
team._lead = lambda *arguments: linger() or lead(*arguments)
""",
    "in a cached property": """
class Slow:
    value = forks.cached_property(lambda self: linger())
def work():
    Slow().value
""",
}


@pytest.mark.parametrize("state", SET_UPS)
def test_a_child_does_not_wait_for_its_parent_s_threads(state):
    program = FORK_WHILE_BUSY.format(set_up=SET_UPS[state])
    environment = os.environ | {"GPUSOLVE_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=600)
