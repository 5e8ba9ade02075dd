"""What the command prints, and how it ends. Nothing is read as markup or as terminal codes."""

import json
import math
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from gpusolve.runtime.select import NoGpuError

CANNOT_RUN, BAD_INPUT, NOT_CONVERGED = 1, 2, 3


def say(text: str, label: str = "", style: str = "bold", *, stderr: bool = False) -> None:
    """One line, never wrapped, so that a path or a command can be copied from it."""
    console = Console(stderr=stderr, soft_wrap=True)
    plain = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    plain = plain.encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.print(Text.assemble((label, style), plain))


def print_rows(rows: list[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in rows) + 2
    for label, text in rows:
        say(text, label.ljust(width))


def print_json(facts: dict[str, Any]) -> None:
    """JSON has no NaN or infinity, so those become null."""
    unfit = [key for key, v in facts.items() if isinstance(v, float) and not math.isfinite(v)]
    print(json.dumps(facts | dict.fromkeys(unfit), indent=2, allow_nan=False))


def warn(message: str) -> None:
    say(message, "warning: ", "bold yellow", stderr=True)


def failure(message: str, code: int) -> typer.Exit:
    say(message, "error: ", "bold red", stderr=True)
    return typer.Exit(code)


def is_terminal() -> bool:
    return sys.stderr.isatty()


def exiting_on_error(command: Callable[..., None]) -> Callable[..., None]:
    """Turns the errors that a user can mend into one line and an exit code."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except ValueError as error:
            raise failure(str(error), BAD_INPUT) from None
        except BrokenPipeError:
            raise  # Typer ends quietly, as `| head` expects
        except OSError as error:
            if error.filename is None:  # such as a full disk
                raise failure(str(error), CANNOT_RUN) from None
            raise failure(f"{error.filename}: {error.strerror}", BAD_INPUT) from None
        except NoGpuError as error:
            raise failure(
                f"{gpu_cause(error)}. Run 'gpusolve info' for the fix", CANNOT_RUN
            ) from None
        except MemoryError as error:
            raise failure(f"out of memory. {error}", CANNOT_RUN) from None
        except ImportError as error:
            raise failure(str(error), CANNOT_RUN) from None

    return run


def gpu_cause(error: NoGpuError) -> str:
    """Without the general advice that follows it, since `info` has better."""
    cause, found, _ = " ".join(str(error).split()).rpartition("): ")
    return f"{cause})" if found else str(error)
