"""Check a command's output files before the work starts, and put them in place together."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ewa_pymc.runtime.atomic import atomic_paths


@dataclass(frozen=True)
class Outputs:
    """Files to write later. Making one checks that they may be written."""

    paths: Sequence[Path]
    overwrite: bool
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        self._check()

    def _check(self) -> None:
        for path in self.paths:
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir():
                raise NotADirectoryError(f"Cannot write {path}: {folder} is not a folder.")
            if path.is_dir():
                raise IsADirectoryError(f"Cannot write {path}: it is a folder. Name a file.")
            if path.exists() and not path.is_file():
                raise OSError(f"Cannot write {path}: it is not an ordinary file.")
            if not os.access(folder, os.W_OK | os.X_OK):
                raise PermissionError(f"Cannot write {path}: {folder} is not writable.")
            if path.exists() and any(file.exists() and path.samefile(file) for file in self.inputs):
                raise FileExistsError(f"Cannot write {path}: it is this command's input.")
        if not self.overwrite and (taken := [str(path) for path in self.paths if path.exists()]):
            raise FileExistsError(
                f"Earlier results are in the way: {', '.join(taken)}. Write somewhere else, or "
                "pass --overwrite."
            )

    def announce(self) -> None:
        print("Saved", ", ".join(map(str, self.paths)))

    @contextmanager
    def writing(self) -> Iterator[list[Path]]:
        """Yield a temporary path for each file. Either all are put in place, or none is."""
        for path in self.paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as afterwards, atomic_paths(self.paths) as temporaries:
            yield temporaries
            self._check()  # another run may have finished meanwhile
            # From here on, Ctrl-C would leave new files beside old ones.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            afterwards.callback(signal.signal, signal.SIGINT, handler)
