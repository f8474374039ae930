"""Gives subtasks the form in which lerobot's reward model SARM reads them, as the stages of a task."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

_HEADS = ("sparse", "dense")
"""SARM has a head for coarse stages and one for fine ones. goodtake has one level, and gives it to both."""
_TYPES = {"names": pa.string(), "start_frames": pa.int64(), "end_frames": pa.int64()}
STAGE_COLUMNS = {f"{head}_subtask_{part}": pa.list_(_TYPES[part]) for head in _HEADS for part in _TYPES}
"""The columns of the table of episodes, with their types."""


class SarmStages:
    """Collects the episodes' subtasks, to say what share of an episode each usually takes."""

    def __init__(self) -> None:
        self._shares: dict[str, float] = defaultdict(float)
        self._starts: dict[str, list[float]] = defaultdict(list)

    def add(self, subtasks: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        """Count one episode's subtasks, and return its values of STAGE_COLUMNS. An end is the last row."""
        ordered = sorted(subtasks, key=lambda each: each["start_row"])
        labelled_rows = sum(each["stop_row"] - each["start_row"] for each in ordered)
        for place, each in enumerate(ordered):
            self._shares[each["text"]] += (each["stop_row"] - each["start_row"]) / max(labelled_rows, 1)
            self._starts[each["text"]].append(place / len(ordered))
        parts = {
            "names": [each["text"] for each in ordered],
            "start_frames": [each["start_row"] for each in ordered],
            "end_frames": [each["stop_row"] - 1 for each in ordered],
        }
        return {f"{head}_subtask_{part}": values for head in _HEADS for part, values in parts.items()}

    def files(self) -> dict[str, dict[str, float]]:
        """Return the contents of the files of proportions, by path. SARM takes their order for the task's."""
        names = sorted(self._starts, key=lambda name: sum(self._starts[name]) / len(self._starts[name]))
        total = sum(self._shares.values())
        proportions = {name: self._shares[name] / total for name in names if total}
        return {f"meta/temporal_proportions_{head}.json": proportions for head in _HEADS if proportions}
