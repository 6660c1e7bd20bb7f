"""Hold Ctrl-C back while numba runs Python code on behalf of C code that ignores its errors.

That happens when a kernel returns an array, whose type numba unpickles in Python, and when LLVM
calls back for cached machine code. A KeyboardInterrupt there is lost, or becomes a SystemError.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Holder:
    """A signal handler that only takes note."""

    def __init__(self, handler: Any) -> None:
        self.handler = handler
        self.held: tuple[Any, ...] = ()

    def __call__(self, *arguments: Any) -> None:
        self.held = arguments


@contextmanager
def holding_interrupts() -> Iterator[None]:
    """Deliver Ctrl-C when this block, or one nested in it, ends."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield  # Python runs its handlers on the main thread alone
        return
    holder = previous if isinstance(previous, _Holder) else _Holder(previous)
    try:
        signal.signal(signal.SIGINT, holder)
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        held, holder.held = holder.held, ()
        if held:
            holder.handler(*held)
