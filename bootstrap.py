"""Sets up a virtual environment for this checkout, then runs the example or the tests in it.

    python3 bootstrap.py example [options of examples/poisson.py]
    python3 bootstrap.py test [options of pytest]

The environment is `.venv`, or the folder that GPUSOLVE_VENV names.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = Path(os.environ.get("GPUSOLVE_VENV") or ROOT / ".venv")
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def cuda_extra() -> str | None:
    """The extra that suits the NVIDIA driver, if there is one."""
    try:
        report = subprocess.run(["nvidia-smi"], capture_output=True, text=True).stdout
    except OSError:
        return None
    found = re.search(r"CUDA (?:UMD )?Version: (\d+)", report)
    return f"cuda{min(int(found[1]), 13)}" if found and int(found[1]) >= 12 else None


def install(*extras: str | None) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    target = f"{ROOT}[{','.join(filter(None, extras))}]"
    print(f"Installing {target} into {ENVIRONMENT}", flush=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", target]):
        sys.exit("pip could not install the project; its messages are above")


def main() -> int:
    task, *options = sys.argv[1:] or [""]
    if task == "example":
        install("plot", cuda_extra())
        return subprocess.call([PYTHON, ROOT / "examples" / "poisson.py", *options])
    if task == "test":
        # Without a GPU, the extra still brings NVRTC, with which the tests compile the kernels.
        install("test", cuda_extra() or ("cuda13" if sys.platform == "linux" else None))
        workers = ["--numprocesses", str(min(os.cpu_count() or 1, 8))]
        return subprocess.call([PYTHON, "-m", "pytest", *workers, *options], cwd=ROOT)
    print(__doc__)
    return 2


if __name__ == "__main__":
    sys.exit(main())
