"""Undoes the real-time priority that the AV1 encoder takes when it is run by root."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SVT_AV1_PRIORITY = 99


@contextmanager
def at_own_priority() -> Iterator[None]:
    """Open an SVT-AV1 encoder within this, so that its threads and the caller keep the caller's scheduling.

    As root, SVT-AV1 gives them all the highest SCHED_FIFO priority, which is above the control loop's. Every
    process that the caller starts afterwards inherits that, and one that spins then freezes the computer.
    """
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        for thread_id in (int(task.name) for task in Path("/proc/self/task").iterdir()):
            with suppress(ProcessLookupError):
                if os.sched_getparam(thread_id).sched_priority == _SVT_AV1_PRIORITY:
                    os.sched_setscheduler(thread_id, policy, priority)
