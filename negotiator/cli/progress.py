"""Shows the progress of a long command: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from negotiator.cli.terminal import one_line, warn

LINE_SECONDS = 10


@contextmanager
def progress_of(name: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with the number of `unit` that are done, and their total."""
    if sys.stderr.isatty():
        from rich import console, markup, progress

        with progress.Progress(
            console=console.Console(stderr=True), transient=True, refresh_per_second=4
        ) as bar:
            task = bar.add_task(markup.escape(one_line(name)), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    last_line = time.monotonic()

    def print_line(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= LINE_SECONDS:
            last_line = time.monotonic()
            warn(f"{one_line(name)}: {done:,} of {total:,} {unit}")

    yield print_line
