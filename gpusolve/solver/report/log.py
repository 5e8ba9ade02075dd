"""What goes to the logger "gpusolve". It is all INFO, which `logging` shows only if asked to."""

import logging

from gpusolve.solver.choice import Choice

_log = logging.getLogger("gpusolve")


def set_up(chain: object, times: dict[str, float], is_update: bool) -> None:
    if _log.isEnabledFor(logging.INFO):  # text, or a kept record would keep the solver's memory
        verb = "updated" if is_update else "set up"
        _log.info("%s in %.3g s on %s", verb, sum(times.values()), str(chain))


def fallback(last: Choice, status: str, following: Choice, steps: int, residual: float) -> None:
    ending = "stopped" if following.is_direct else f"ended as {status!r}"  # it may only be halted
    message = "%s %s at iteration %d, with a residual of %.2e; going on by %s"
    _log.info(message, str(last), ending, steps, residual, str(following))


def refused(choice: Choice, error: Exception) -> None:
    _log.info("%s could not be set up: %s", str(choice), str(error))


def factored(reason: str, memory: float) -> None:
    _log.info("factored A into about %.3g MB: %s", memory / 1e6, reason)
