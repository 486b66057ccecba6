"""A progress bar for fits that turn out to be long."""

import sys
import time
from collections.abc import Sequence
from typing import Any, Self

from stagewise.boosting.recipe import Callback
from stagewise.boosting.stopping import Progress

_QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.1


class ProgressBar:
    """A callback. With `verbose=None` it appears on a terminal after two seconds of rounds."""

    def __init__(self, verbose: bool | None, total: int | None) -> None:
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._enabled = on_terminal if verbose is None else verbose
        self._verbose, self._total = verbose, total
        self._due: float | None = None
        self._bar: Any = None
        self._latest: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar and self._latest:
            self._draw(self._latest)
            self._bar.stop()

    def after(self, callbacks: Sequence[Callback]) -> list[Callback]:
        """The callbacks and, if it can ever appear, the bar."""
        return [*callbacks, self] if self._enabled else [*callbacks]

    def __call__(self, progress: Progress) -> None:
        if not self._enabled:
            return
        self._latest, now = progress, time.monotonic()
        if self._due is None:
            self._due = now if self._verbose else now + _QUIET_SECONDS
        if now >= self._due:
            self._due = now + _REFRESH_SECONDS
            self._draw(progress)

    def _draw(self, progress: Progress) -> None:
        if self._bar is None:
            from rich import console
            from rich import progress as bars

            self._bar = bars.Progress(
                "boosting",
                bars.BarColumn(),
                bars.MofNCompleteColumn(),
                bars.TimeElapsedColumn(),
                "{task.description}",
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=not self._verbose,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=self._total)
            self._bar.start()
        losses = f"loss {progress.train_loss:.5g}"
        if progress.validation_loss is not None:
            losses += f", held out {progress.validation_loss:.5g}"
        task = self._bar.task_ids[0]
        self._bar.update(task, completed=progress.n_rounds, description=losses, refresh=True)
