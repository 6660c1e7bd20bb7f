"""Refuse a problem that cannot fit in memory, before anything large is allocated."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

_COPIES_OF_X = 5
_SQUARE_MATRICES = 8  # each min(n, p) on a side
_COPIES_OF_DRAWS = 3


def _cgroup_files(root: Path) -> Iterator[Path]:
    """Where the process's own control group and its ancestors keep their limits: cgroups(7)."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if not controllers:  # version 2
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"


@cache
def cgroup_limit(root: Path = Path("/")) -> int | None:
    """The least memory limit, in bytes, of the control groups that hold this process."""
    texts = [file.read_text().strip() for file in _cgroup_files(root) if os.access(file, os.R_OK)]
    return min((int(text) for text in texts if text.isdigit()), default=None)


def memory_limit() -> tuple[int, str]:
    """The most bytes that a fit may take, and words for what sets that limit."""
    limits = [(psutil.virtual_memory().total, "this machine has")]
    if (allowed := cgroup_limit()) is not None:
        limits.append((allowed, "the container or job (its cgroup) is allowed"))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        allowed = process.rlimit(psutil.RLIMIT_AS)[0]
        if allowed != psutil.RLIM_INFINITY:  # libraries and threads count against it too
            limits.append((max(allowed - process.memory_info().vms, 0), "ulimit -v leaves"))
    return min(limits)


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"


def require_memory(rows: int, columns: int, draws: int = 0) -> None:
    """Raise a MemoryError unless a fit of this size, keeping `draws` in all, can be held."""
    rows, columns, draws = int(rows), int(columns), int(draws)  # NumPy's integers overflow
    for_data = 8 * (_COPIES_OF_X * rows * columns + _SQUARE_MATRICES * min(rows, columns) ** 2)
    per_draw = 8 * _COPIES_OF_DRAWS * columns
    limit, source = memory_limit()
    needed = for_data + draws * per_draw
    if needed <= limit:
        return
    if for_data > limit:
        remedy = (
            "Use fewer rows or columns, or get more memory. Sparse X is made dense, and each "
            "level of a text column counts as a column."
        )
    else:
        remedy = (
            f"Lower draws × chains to at most {(limit - for_data) // per_draw:,}, "
            'or use method="ep", which keeps no draws.'
        )
    raise MemoryError(
        f"A fit of {rows:,} rows × {columns:,} columns{f' with {draws:,} draws' if draws else ''} "
        f"needs about {_gigabytes(needed)} of memory, but {source} {_gigabytes(limit)}. {remedy}"
    )
