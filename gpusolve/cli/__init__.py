"""The `gpusolve` command. Internal: its flags, exit codes and JSON keys are the interface."""

from typing import Annotated

import typer

import gpusolve
from gpusolve.cli import eigen, info, inspect, solve, tune, warm
from gpusolve.cli.output import exiting_on_error, say

__all__ = ["main"]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (solve.solve, eigen.eigen, inspect.inspect, info.info, tune.tune, warm.warm):
    app.command()(exiting_on_error(command))


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gpusolve {gpusolve.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Solves large sparse linear systems, on a GPU or the CPU."""


def main() -> None:
    app(prog_name="gpusolve")
