"""A part of a result that is computed on first use, so that a fit that only predicts is quick."""

import threading
from collections.abc import Callable
from typing import Any

from ewa_pymc.runtime.progress import progress_when_slow
from ewa_pymc.runtime.threads import serial_blas

_lock = threading.RLock()  # the parts of one result share their solvers


class Deferred[T]:
    """Until it is computed it holds on to the data. A copy or a pickle holds only the value."""

    def __init__(
        self, compute: Callable[[], T] | None, value: Any = None, *, label: str = ""
    ) -> None:
        """A slow computation shows a progress bar, if it has a `label`."""
        self._compute, self._value, self._label = compute, value, label

    @property
    def value(self) -> T:
        if self._compute is not None:
            with _lock, serial_blas(), progress_when_slow(self._label, bool(self._label)):
                if self._compute is not None:
                    self._value, self._compute = self._compute(), None
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (None, self.value)
