"""Adds up the processor time of each stage of an experiment, over all the runs that it took."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from goodtake.base.atomic_writes import write_atomically


class ComputeLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.cpu_s: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Count this process's time and its finished children's, also if it is stopped with Ctrl-C."""
        began_s = sum(os.times()[:4])
        try:
            yield
        finally:
            self.cpu_s[name] = self.cpu_s.get(name, 0.0) + sum(os.times()[:4]) - began_s
            write_atomically(self._path, json.dumps(self.cpu_s))
