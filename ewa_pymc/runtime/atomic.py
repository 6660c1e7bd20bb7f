"""Write files so that either all are replaced whole, or all are left as they were."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp

type PathName = str | os.PathLike[str]


def _target(path: PathName) -> Path:
    target = Path(path).expanduser().resolve()  # write through a link, as open() does
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    return target


def _replace_all(temporaries: Sequence[Path], targets: Sequence[Path], kept: set[Path]) -> None:
    """Rename each temporary to its target, and undo that if one fails.

    A folder is in `kept` for as long as it holds the only copy of an earlier file.
    """

    def restore(earlier: Path, target: Path) -> None:
        earlier.replace(target)
        kept.remove(earlier.parent)

    with ExitStack() as undo:
        for k, (temporary, target) in enumerate(zip(temporaries, targets, strict=True), 1):
            if not target.exists():
                temporary.replace(target)
                undo.callback(target.unlink)
                continue
            if k < len(targets):  # nothing can fail after the last
                earlier = temporary.with_name(f"earlier-{target.name}")
                target.replace(earlier)
                kept.add(earlier.parent)
                undo.callback(restore, earlier, target)
            temporary.replace(target)
        undo.pop_all()
    kept.clear()


@contextmanager
def atomic_paths(paths: Sequence[PathName]) -> Iterator[list[Path]]:
    """Yield temporary paths, whose files replace `paths` if the block ends without an exception.

    Each has its target's name, so writers that go by the suffix work.
    """
    targets = [_target(path) for path in paths]
    temporaries: list[Path] = []
    kept: set[Path] = set()
    try:
        for target in targets:
            # Beside the target, since a rename is atomic only within one file system.
            temporaries.append(Path(mkdtemp(prefix=".ewa-", dir=target.parent), target.name))
        yield list(temporaries)
        for temporary, target in zip(temporaries, targets, strict=True):
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                temporary.chmod(target.stat().st_mode)  # a private file stays private
        _replace_all(temporaries, targets, kept)
    except OSError as error:
        # Name the user's file, not the temporary one. A full disk names none.
        named = dict(zip(map(str, temporaries), map(str, targets), strict=False))
        if error.errno and (not error.filename or error.filename in named):
            name = named.get(error.filename, os.path.commonpath(targets))
            raise OSError(error.errno, error.strerror, name) from error
        raise
    finally:
        for folder in {temporary.parent for temporary in temporaries} - kept:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_path(path: PathName) -> Iterator[Path]:
    """`atomic_paths`, for one file."""
    with atomic_paths([path]) as (temporary,):
        yield temporary
