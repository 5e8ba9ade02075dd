"""`gpusolve warm`"""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context

from gpusolve.cli import inputs
from gpusolve.cli.output import say, warn
from gpusolve.cli.usual import usual_work
from gpusolve.runtime import CPU, select
from gpusolve.runtime.cache import cache_folder, cpu_cache_folder
from gpusolve.runtime.notice import never_say_so
from gpusolve.runtime.threads import thread_count

MOST_PROCESSES = 6  # each takes up to 0.7 GB


def warm(device: inputs.Device = "auto") -> None:
    """Compile the kernels for the usual types and methods now, so that no first solve waits."""
    place = select.choose_device(device, CPU, select.SMALLEST_FOR_GPU)
    folder = cpu_cache_folder() if place is CPU else cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # a solve would not complain that it cannot write
    processes = min(thread_count(), MOST_PROCESSES)
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _begin, (place.name,))
    try:
        jobs = {pool.submit(work): name for name, work in usual_work().items()}
        for done, job in enumerate(as_completed(jobs), 1):
            say(jobs[job], f"{done}/{len(jobs)} ")
            if trouble := job.result():
                warn(trouble)
    finally:
        pool.shutdown(cancel_futures=True)
    say(f"The kernels for {place.name} are in {folder}")


def _begin(device: str) -> None:
    # With one thread, the code of a team's helpers would be left out.
    os.environ.update(GPUSOLVE_DEVICE=device, GPUSOLVE_NUM_THREADS="2")
    never_say_so()
