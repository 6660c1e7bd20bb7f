"""Progress bars, for terminals and notebooks."""

import html
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_SLOW = 1.0  # seconds, after which a step of unknown length shows its bar
_REFRESH = 0.2  # seconds

type _Update = Callable[[str, float], None]  # takes the label, and the amount done

_on_step: ContextVar[Callable[[str], None] | None] = ContextVar("on_step", default=None)


@contextmanager
def _in_notebook(label: str, total: float | None) -> Iterator[_Update]:
    """rich would need ipywidgets here, and warns without it."""
    from IPython.display import HTML, display

    def bar(text: str, done: float) -> HTML:
        amount = "" if total is None else f' value="{done}" max="{total}"'
        return HTML(f"<progress{amount}></progress> {html.escape(text)}")

    handle, last = display(bar(label, 0), display_id=True), time.monotonic()

    def update(text: str, done: float) -> None:
        nonlocal last
        if time.monotonic() - last > _REFRESH:
            handle.update(bar(text, done))
            last = time.monotonic()

    try:
        yield update
    finally:
        handle.update(HTML(""))


@contextmanager
def _in_terminal(label: str, total: float | None) -> Iterator[_Update]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(label, total=total)
        yield lambda text, done: progress.update(task, description=text, completed=done)


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[_Update]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    with (_in_notebook if hasattr(shell, "kernel") else _in_terminal)(label, total) as update:
        yield update


@contextmanager
def progress_bar(label: str, total: float, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done so far."""
    if not shown:
        yield lambda done: None
        return
    with _bar(label, total) as update:
        yield lambda done: update(label, done)


@contextmanager
def progress_when_slow(label: str, shown: bool) -> Iterator[None]:
    """Show a bar for work of unknown length, once it has taken a second.

    So a quick call neither flickers nor imports one. `note_step` says how far the work has come.
    """
    if not shown or _on_step.get():
        yield
        return
    updates: list[_Update] = []

    def on_step(step: str) -> None:
        for update in updates:
            update(f"{label}: {step}", 0)

    with ExitStack() as stack:
        timer = threading.Timer(
            _SLOW, lambda: updates.append(stack.enter_context(_bar(label, None)))
        )
        token = _on_step.set(on_step)
        try:
            timer.start()
            yield
        finally:
            _on_step.reset(token)
            timer.cancel()
            if timer.is_alive():
                timer.join()


def note_step(step: str) -> None:
    """Name the present step in the bar of `progress_when_slow`, if there is one."""
    if on_step := _on_step.get():
        on_step(step)
