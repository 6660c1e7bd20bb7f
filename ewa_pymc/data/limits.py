"""Refuse a problem that cannot fit in memory, before anything large is allocated."""

from functools import cache
from pathlib import Path

import psutil

_COPIES_OF_X = 5
_SQUARE_MATRICES = 8  # each min(n, p) on a side
_COPIES_OF_DRAWS = 3
_CONTAINER_LIMITS = (  # cgroups 2 and 1
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


@cache
def memory_limit() -> int:
    """The machine's physical memory in bytes, or its container's limit if that is lower."""
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"


def require_memory(rows: int, columns: int, draws: int = 0) -> None:
    """Raise a MemoryError unless a fit of this size, keeping `draws` in all, can be held."""
    rows, columns, draws = int(rows), int(columns), int(draws)  # NumPy's integers overflow
    for_data = 8 * (_COPIES_OF_X * rows * columns + _SQUARE_MATRICES * min(rows, columns) ** 2)
    per_draw, limit = 8 * _COPIES_OF_DRAWS * columns, memory_limit()
    needed = for_data + draws * per_draw
    if needed <= limit:
        return
    if for_data > limit:
        remedy = (
            "Use fewer rows or columns, or a larger machine. Sparse X is made dense, and each "
            "level of a text column counts as a column."
        )
    else:
        remedy = (
            f"Lower draws × chains to at most {(limit - for_data) // per_draw:,}, "
            'or use method="ep", which keeps no draws.'
        )
    raise MemoryError(
        f"A fit of {rows:,} rows × {columns:,} columns{f' with {draws:,} draws' if draws else ''} "
        f"needs about {_gigabytes(needed)} of memory, but the limit is this machine's "
        f"{_gigabytes(limit)}. {remedy}"
    )
