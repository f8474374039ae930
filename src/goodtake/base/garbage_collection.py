"""Spares a process that imports large libraries most of its time in Python's garbage collector."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""By default Python looks for garbage far more often, which takes a fifth of the time spent on imports."""


def collect_garbage_seldom() -> None:
    """Look for garbage seldom from now on, and not at all when leaving. Call it before the large imports.

    Each pause is then longer, so it is not for a process that drives or records real arms.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
