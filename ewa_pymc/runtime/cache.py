"""numba's disk cache, keyed on the source of all the kernels.

numba keys a function on its own file alone, though its machine code takes in the kernels that it
calls and the constants that it reads. After an upgrade it would run old code without a word.
"""

import hashlib
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_PACKAGE = Path(__file__).parents[1]
_COMPILES = re.compile(r"^\s*(from|import) (numba|ewa_pymc\.runtime\b.*\bjit)\b", re.MULTILINE)
_IMPORT = re.compile(
    r"^\s*(?:from|import) ewa_pymc\.([\w.]+)(?: import (\([^)]*|.*))?", re.MULTILINE
)
_FOLDER = "ewa-kernels-"


@cache
def source_digest() -> str:
    """A hash of the files that define kernels, and of all that they import from the package."""
    sources = {
        ".".join(path.relative_to(_PACKAGE).with_suffix("").parts): path.read_text("utf-8")
        for path in _PACKAGE.rglob("[a-z_]*.py")
    }
    found = sorted(name for name, text in sources.items() if _COMPILES.search(text))
    for name in found:  # which grows
        for module, names in _IMPORT.findall(sources[name]):
            inner = (f"{module}.{part}" for part in ["__init__", *re.findall(r"\w+", names)])
            found += sorted({module, *inner} & sources.keys() - set(found))
    return hashlib.sha256("".join(sources[name] for name in found).encode()).hexdigest()[:16]


@cache
def _announce(how_often: str) -> None:
    print(f"ewa-pymc is compiling its numerical kernels, {how_often}.", file=sys.stderr, flush=True)


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce("as it must in every process until NUMBA_CACHE_DIR names a writable folder")


class _DiskCache(FunctionCache):
    """A subfolder of numba's own choice of folder, named after the digest."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._ours = function.__module__.startswith("ewa_pymc.")
        self._folder = Path(self.cache_path, _FOLDER + source_digest())
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(str(self._folder), name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
        _announce("which can take a minute. Later runs reuse them")
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            for stale in set(self._folder.parent.glob(_FOLDER + "*")) - {self._folder}:
                shutil.rmtree(stale, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            super().save_overload(sig, data)
            for stale in self._folder.parent.glob("*.nb[ci]") if self._ours else ():
                stale.unlink()  # numba's own cache, of an earlier version


def cache_for(function: Callable[..., Any]) -> Any:
    """What numba should keep `function`'s machine code in."""
    try:
        return _DiskCache(function)
    except RuntimeError:  # numba found no folder that it can write to
        return _NoCache()
