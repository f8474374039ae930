"""The table of the values of `--with`, each of which adds something to the episodes that are written.

Functions are named and not imported, so that a command's help loads no NumPy.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from goodtake.base.errors import RefusedError


@dataclass(frozen=True)
class Extra:
    """One value of `--with`."""

    name: str
    adder: str
    """`module:name` within this package. Given an Episode and TrainingLabels, it returns an Episode."""
    description: str
    """What it adds, as a sentence for the datasheet."""
    label_kinds: tuple[str, ...] = ()
    """The kinds of label that it writes. goodtake's proposals of them stand in where an episode has none."""
    needs_gates: bool = False
    """True if `convert` has to run gates 1 and 2 for it."""


_TABLE = (
    Extra(
        "subtasks",
        "adding:with_subtasks",
        "Episodes without subtasks have those that goodtake proposes. LeRobot v3.0 holds subtasks and "
        "paraphrases in language_persistent, with the styles subtask and task_aug.",
        ("subtasks",),
    ),
    Extra(
        "outcome",
        "adding:with_outcome",
        "The column episode_outcome is 1 for a success, 0 for a failure and -1 if that is not known. "
        "next.done marks the last row, and next.success and next.reward the last row of a success.",
        ("outcome",),
        needs_gates=True,
    ),
    Extra(
        "quality",
        "adding:with_quality",
        "quality.progress rises from 0 to 1 over the untrimmed recording, and stands still in pauses and "
        "mistakes. quality.mistake marks the rows of a mistake. "
        "quality.score is gate 2's score of the episode, or -1 if it has none.",
        ("mistakes", "progress"),
        needs_gates=True,
    ),
)
EXTRAS = {extra.name: extra for extra in _TABLE}


def checked_extras(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return values of `--with` once each, in the table's order. Commas may separate several in one text."""
    texts = [names] if isinstance(names, str) else names
    wanted = {name.strip().lower() for text in texts for name in text.split(",")} - {""}
    if unknown := sorted(wanted - EXTRAS.keys()):
        raise RefusedError(f"{unknown[0]!r} cannot be added. Choose from: {', '.join(EXTRAS)}.")
    return tuple(name for name in EXTRAS if name in wanted)


def label_kinds_of(extras: Iterable[str]) -> set[str]:
    """Return the kinds of label that these values of `--with` write."""
    return {kind for name in extras for kind in EXTRAS[name].label_kinds}
