"""A progress bar for terminals and notebooks."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import count

_SLOW = 1.0  # seconds
_allowed = ContextVar("progress", default=False)


@contextmanager
def progress_bar(label: str, total: float | None, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done so far."""
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    """Say whether the slow steps within may show a bar. Elsewhere they show none."""
    token = _allowed.set(shown)
    try:
        yield
    finally:
        _allowed.reset(token)


@contextmanager
def progress_when_slow(label: str) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of an unknown number of steps.

    A bar appears once they have taken a second, so a quick fit neither flickers nor imports one.
    """
    start, steps = time.monotonic(), count(1)
    updates: list[Callable[[float], None]] = []

    def advance() -> None:
        if not updates and _allowed.get() and time.monotonic() - start > _SLOW:
            updates.append(stack.enter_context(progress_bar(label, None, shown=True)))
        done = next(steps)
        for update in updates:
            update(done)

    with ExitStack() as stack:
        yield advance
