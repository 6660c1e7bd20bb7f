"""The `ewa-pymc` command: run one subcommand, and turn whatever happens into an exit status."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ewa_pymc.cli.arguments import build_parser
from ewa_pymc.inference.diagnostics.verdict import ConvergenceWarning

_ERROR, _FAILED_VERDICT, _INTERRUPTED, _PIPE_CLOSED = 1, 3, 130, 141


def _say(message: Any, *_: Any, **__: Any) -> None:
    print(f"ewa-pymc: {message}", file=sys.stderr)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | OSError | MemoryError):
        return str(error) or "There is not enough memory."
    return f"unexpected {type(error).__name__}: {error}. PYTHONDEVMODE=1 shows where."


def _run(arguments: Sequence[str] | None) -> bool:
    options = build_parser().parse_args(arguments)
    module, function = options.run
    with warnings.catch_warnings():
        warnings.showwarning = _say
        warnings.simplefilter("ignore", ConvergenceWarning)  # the commands print the verdict
        ok = getattr(import_module(f"ewa_pymc.cli.{module}"), function)(options)
    sys.stdout.flush()
    return ok


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    atexit.register(gc.freeze)  # collecting the libraries' objects at exit takes half a second
    if hasattr(sys.stdout, "reconfigure"):  # not every terminal can show λ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if _run(arguments):
            return 0
        _say("the verdict is NOT ok, so the results may be wrong.")
        return _FAILED_VERDICT
    except KeyboardInterrupt:
        _say("interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return _PIPE_CLOSED
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _say(f"error: {_explain(error)}")
        return _ERROR


if __name__ == "__main__":
    sys.exit(main())
