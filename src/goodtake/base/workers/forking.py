"""Lets a command start its workers by forking, so that they need not import every library again."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from goodtake.base.garbage_collection import collect_garbage_seldom

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
"""Keeps each worker's numerical libraries to one thread, since the workers already fill the cores."""
_NO_ALLOCATOR_THREAD = {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
"""Without this, importing pyarrow starts a thread."""
_is_allowed = False


def share_cores_with_workers() -> None:
    """Keep this process's libraries to one thread, and collect garbage seldom. Call it before NumPy loads."""
    os.environ.update(ONE_THREAD)
    collect_garbage_seldom()


@contextmanager
def forked_workers() -> Iterator[None]:
    """Fork the local workers that start in this block, where that is safe. Enter it before NumPy is imported.

    It is for a command that has the process to itself, whose numerical libraries then keep to one thread for
    good. A forked worker inherits every open file, so the command must hold no catalogue, lock or device. It
    has no effect except on Linux: on macOS the system's libraries do not survive a fork.
    """
    global _is_allowed
    if sys.platform != "linux" or "numpy" in sys.modules:
        yield
        return
    share_cores_with_workers()
    os.environ.update(_NO_ALLOCATOR_THREAD)
    _is_allowed = True
    try:
        yield
    finally:
        _is_allowed = False


def can_fork() -> bool:
    """Return whether forking is allowed, and this process has no other thread, not even a library's own.

    Another thread may hold a lock, which nobody would release in the copy.
    """
    with suppress(OSError):
        return _is_allowed and len(list(Path("/proc/self/task").iterdir())) == 1
    return False
