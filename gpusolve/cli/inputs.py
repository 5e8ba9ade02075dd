"""The arguments that commands share, and the files they name."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, NamedTuple

import scipy.sparse as sp
import typer

from gpusolve.io.reading import read_matrix_and_layout
from gpusolve.io.text_matrix import LAYOUTS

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
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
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


def load_matrix(argument: str, layout: str | None) -> tuple[sp.csr_array, str]:
    """The matrix, and a few words on where it came from."""
    A, layout = read_matrix_and_layout(*Source.of(argument), layout)
    return A, argument + READ_AS.get(layout or "", "")
