"""The arguments that commands share, and the files they name."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import scipy.sparse as sp
import typer

from gpusolve.cli.output import warn
from gpusolve.io.reading import matrix_in, vectors_in
from gpusolve.io.text.matrix import LAYOUTS
from gpusolve.modes import rigid_body_modes
from gpusolve.precond.base import PRECONDITIONERS
from gpusolve.runtime import CPU
from gpusolve.runtime.select import choose_device
from gpusolve.solver import arguments

Matrix = Annotated[
    str,
    typer.Argument(
        metavar="MATRIX",
        help="A Matrix Market, .npz, .npy, .mat or text file. FILE:NAME picks a variable.",
        show_default=False,
    ),
]
Layout = Annotated[
    str | None,
    typer.Option(help=f"What a text table lists, if that is not plain: {', '.join(LAYOUTS)}."),
]
Weight = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of a list's weights or values, or 'none'."),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="MARK", help="The decimal mark, '.' or ',', where 1,234 leaves a doubt."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Precond = Annotated[str, typer.Option(help=f"auto, none, {', '.join(PRECONDITIONERS)}.")]
Points = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A solid's nodes, a row each, for its rigid-body modes."),
]
Progress = Annotated[
    bool | None, typer.Option(help="Show a bar. Default: on a terminal.", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]

READ_AS = {
    "edges": ", an edge list read as its Laplacian",
    "triplets": ", read as triplets",
    "dense": ", read as dense rows",
}


class Source(NamedTuple):
    path: Path
    name: str | None  # of a variable in it

    @classmethod
    def of(cls, argument: str) -> Source:
        path, _, name = argument.rpartition(":")
        is_variable = not os.path.exists(argument) and os.path.exists(path)
        return cls(Path(path), name) if is_variable else cls(Path(argument), None)


def check_options(
    method: str, precond: str, device: str, rtol: float | None, maxiter: int | None
) -> None:
    """All that can be refused without the files is refused before they are read."""
    arguments.check_names(method, precond)
    choose_device(device, CPU, 0)
    arguments.tolerances(rtol, 0.0, np.dtype(float))
    arguments.iteration_limit(maxiter)


def load_matrix(
    argument: str, layout: str | None, weight: str | None = None, decimal: str | None = None
) -> tuple[sp.csr_array, str]:
    """The matrix, and a few words on where it came from."""
    return load_system(argument, layout, weight, decimal)[:2]


def load_system(
    argument: str, layout: str | None, weight: str | None, decimal: str | None
) -> tuple[sp.csr_array, str, np.ndarray | None]:
    """And the labels of its rows, if it is a graph's Laplacian."""
    with _printing_warnings():
        reading = matrix_in(*Source.of(argument), layout, weight, decimal)
    origin = argument + READ_AS.get(reading.layout or "", "")
    return reading.matrix, origin + f" ({reading.columns})" * bool(reading.columns), reading.labels


def load_vectors(
    argument: str, n: int, labels: np.ndarray | None, decimal: str | None
) -> tuple[np.ndarray, bool]:
    """And whether their rows were placed by the labels."""
    with _printing_warnings():
        return vectors_in(*Source.of(argument), n, labels, decimal)


def load_modes(argument: str, n: int, decimal: str | None) -> np.ndarray:
    """The rigid-body modes of the points in a file."""
    with _printing_warnings():
        points, _ = vectors_in(*Source.of(argument), None, None, decimal)
    if points.size != n:
        raise ValueError(
            f"{argument} holds points of shape {points.shape}, but A has {n:,} unknowns. List the "
            "nodes that A keeps; if it keeps only some of a node's unknowns, use --near-nullspace"
        )
    return rigid_body_modes(points)


@contextmanager
def _printing_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for each in caught:
        warn(str(each.message))
