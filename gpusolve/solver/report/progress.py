"""A bar that advances in digits of residual, since the number of iterations is not known."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

SMALLEST_TARGET = 1e-16  # stands in for a tolerance of zero
NOTEBOOK_INTERVAL = 0.2  # seconds between redraws, each of which is a message to the browser


class Progress:
    """Shows the way from a relative residual of 1 to `target`, on stderr or in a notebook."""

    def __init__(self, target: float) -> None:
        from rich import progress  # only those who ask for a bar pay for the import
        from rich.console import Console

        self._digits = math.log10(1 / min(max(target, SMALLEST_TARGET), 1))
        self._gained, self._iterations = 0.0, 0
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,  # or a callback's prints would move to stderr
        )
        self._task = self._bar.add_task("starting", total=1)
        self._cell: Any = None
        self._drawn_at = 0.0

    def __enter__(self) -> Self:
        if self._bar.console.is_jupyter:  # Rich's own live display would need ipywidgets
            from IPython.display import display

            self._cell = display(self._table(), display_id=True)
        else:
            self._bar.start()
        return self

    def update(self, iterations: int, relative_residual: float) -> None:
        """The bar holds its best so far, until a lower count says that a new column has begun."""
        if iterations < self._iterations:
            self._gained = 0.0
        self._iterations = iterations
        if relative_residual < 1:  # which NaN is not
            digits = -math.log10(max(relative_residual, SMALLEST_TARGET))
            self._gained = min(max(self._gained, digits), self._digits)
        self._bar.update(
            self._task,
            completed=self._gained / self._digits if self._digits else 1,
            description=f"{self._gained:.1f} of {self._digits:.1f} digits, "
            f"residual {relative_residual:.1e}, iteration {iterations:,}",
        )
        if self._cell is not None and time.monotonic() > self._drawn_at + NOTEBOOK_INTERVAL:
            self._cell.update(self._table())
            self._drawn_at = time.monotonic()

    def __exit__(self, *exception: object) -> None:
        if self._cell is not None:
            self._cell.update(self._table())
        else:
            self._bar.stop()

    def _table(self) -> Any:
        return self._bar.make_tasks_table(self._bar.tasks)


@contextmanager
def progress_bar(is_shown: bool, target: float) -> Iterator[Callable[[int, float], None] | None]:
    """Gives the function that advances it."""
    if not is_shown:
        yield None
        return
    with Progress(target) as bar:
        yield bar.update
