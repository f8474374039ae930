"""Puts into a few lines how a dataset's joints were read, for the terminal and the HTML report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from goodtake.base.listing import some_of
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE
from goodtake.episodes.joint_names import Quantity, ReadFrom
from goodtake.episodes.joint_summary import DimensionSummary, JointSummary

_MOST_NAMES = 3
_EVIDENCE = {
    ReadFrom.SETTINGS: "your settings",
    ReadFrom.EMBODIMENT: "the robot's model",
    ReadFrom.METADATA: "the robot's type",
    ReadFrom.NAMES: "the names",
    ReadFrom.NUMBERS: "the numbers",
    ReadFrom.ORDER: "their order",
}
_NOUNS = {
    Quantity.POSITION: ("joint", "joints"),
    Quantity.POSE: ("pose coordinate", "pose coordinates"),
    Quantity.VELOCITY: ("velocity", "velocities"),
    Quantity.EFFORT: ("effort", "efforts"),
    Quantity.OTHER: ("other reading", "other readings"),
}


@dataclass(frozen=True)
class JointReading:
    """The way in which most of a dataset's episodes were read. Each episode is read by itself."""

    usual: JointSummary
    episodes: int
    """How many were read exactly so."""
    other_episodes: int

    @classmethod
    def of(cls, summaries: Counter[JointSummary]) -> Self | None:
        """Return the most common reading, or None if no episode has joints."""
        return next(
            (cls(each, count, summaries.total() - count) for each, count in summaries.most_common(1)), None
        )

    def as_json(self) -> dict[str, Any]:
        """Return the value of `joints` in `goodtake check --json`."""
        return self.usual.as_json() | {"episodes": self.episodes, "other_episodes": self.other_episodes}

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yield the subject and the text of each line."""
        usual, columns = self.usual, dict(self.usual.columns)
        limits = ", with its joint limits" if usual.has_limits else ""
        yield (
            "robot",
            f"{usual.robot}{limits}{_source([usual.robot_read_from])}" if usual.robot else "unknown",
        )
        for key, dimensions in columns.items():
            yield "state" if key == STATE else "action", _contents(dimensions)
        grippers = [each for column in columns.values() for each in column if _is_opening(each)]
        yield (
            "grippers",
            f"{_names_of(grippers)}{_source(each.read_from for each in grippers)}"
            if grippers
            else "none found",
        )
        if usual.action_kind is ActionKind.UNKNOWN:
            yield "kind", "unknown"
        elif usual.action_kind:
            units = " in the state's units" if usual.in_state_units else ""
            yield "kind", f"{usual.action_kind}{units}{_source([usual.kind_read_from])}"
        if len(columns) == 2:
            yield "pairs", _pairs(columns[ACTION])
        if self.other_episodes:
            total = self.episodes + self.other_episodes
            yield (
                "differs",
                f"{self.other_episodes} of the {total} episodes gave another reading in some detail",
            )


def _is_opening(dimension: DimensionSummary) -> bool:
    return dimension.gripper and dimension.quantity is Quantity.POSITION


def _source(evidence: Iterable[ReadFrom | None]) -> str:
    return f" (from {' and '.join(_EVIDENCE[each] for each in dict.fromkeys(evidence) if each)})"


def _names_of(dimensions: Sequence[DimensionSummary]) -> str:
    return some_of(dict.fromkeys(each.name for each in dimensions), _MOST_NAMES)


def _contents(dimensions: Sequence[DimensionSummary]) -> str:
    counts: Counter[tuple[str, str, str | None]] = Counter()
    for each in dimensions:
        one, many = ("gripper joint", "gripper joints") if _is_opening(each) else _NOUNS[each.quantity]
        counts[("ignored", "ignored", None) if each.ignored else (one, many, each.unit)] += 1
    return ", ".join(
        f"{count} {one if count == 1 else many}{f' in {unit}' if unit else ''}"
        for (one, many, unit), count in counts.items()
    )


def _pairs(actions: Sequence[DimensionSummary]) -> str:
    paired = [each for each in actions if each.paired_with]
    if not paired:
        return "no action could be paired with the state"
    text = f"{len(paired)} of {len(actions)} actions{_source(each.pair_read_from for each in paired)}"
    if renamed := next((each for each in paired if each.paired_with != each.name), None):
        text += f", such as {renamed.name} with {renamed.paired_with}"
    unpaired = [each for each in actions if not each.paired_with and not each.ignored]
    return f"{text}. Not paired: {_names_of(unpaired)}" if unpaired else text
