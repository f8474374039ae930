"""The table of the values of `--with`, each of which adds something to the episodes that are written.

Functions are named and not imported, so that a command's help loads no NumPy.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from goodtake.base.errors import RefusedError

JOINT_LOG, STREAMS, INTRINSICS, FAILURES = "joint-log", "streams", "intrinsics", "failures"
LEADER_TORQUE = "leader-torque"
NEEDS_A_WORKSPACE = (JOINT_LOG, STREAMS, INTRINSICS, FAILURES)
"""What only `export` can add, since a dataset no longer has it."""


@dataclass(frozen=True)
class Extra:
    """One value of `--with`."""

    name: str
    adder: str | None
    """For a label: `module:name` within this package, which adds TrainingLabels to an Episode."""
    description: str
    """What it adds, as a sentence for the datasheet."""
    label_kinds: tuple[str, ...] = ()
    """The kinds of label that it writes. goodtake's proposals of them stand in where an episode has none."""
    needs_gates: bool = False
    """True if `convert` has to run gates 1 and 2 for it."""
    column: str | None = None
    """For a signal: its column, `signal.NAME`. The function NAME in `reshaping.signals` makes it."""


_TABLE = (
    Extra("velocity", None, "signal.velocity has each joint's velocity.", column="signal.velocity"),
    Extra("torque", None, "signal.torque has each motor's torque, unfiltered.", column="signal.torque"),
    Extra(
        "external-torque",
        None,
        "signal.external_torque is each motor's torque less what the arm's own weight needs in that pose, by "
        "the maker's masses. Contact shows in it, and so do friction, acceleration and a carried object.",
        column="signal.external_torque",
    ),
    Extra(
        "pose",
        None,
        "signal.pose has each arm's end-effector pose, by forward kinematics of the measured joints.",
        column="signal.pose",
    ),
    Extra(
        "leader",
        None,
        "signal.leader has the leaders' positions, before the safety limits made actions of them.",
        column="signal.leader",
    ),
    Extra(
        LEADER_TORQUE,
        None,
        "signal.leader_torque is what the leaders' motors exerted: their own weight, and any feedback. "
        "A DK1's is its trigger's, worked out from the current that was asked for. With the joint log, "
        "full_rate/joints.parquet has it too, beside the external torque that the control loop estimated.",
        column="signal.leader_torque",
    ),
    Extra(
        JOINT_LOG,
        None,
        "full_rate/joints.parquet has every control tick, in radians and newton metres whatever the "
        "dataset's units are. Its time_s counts from the episode's first row.",
    ),
    Extra(STREAMS, None, "full_rate/sensor.NAME.parquet has every sample of each sensor, at its own time."),
    Extra(
        INTRINSICS,
        None,
        "intrinsics.json has each camera's lens in OpenCV's convention, at the size that is "
        "delivered, and says where the figures come from.",
    ),
    Extra(
        FAILURES,
        None,
        "The split 'failed' holds takes that their operator ended as failed, which no gate or reviewer has "
        "looked at, and takes that a reviewer rejected as not done. Do not imitate them.",
    ),
    Extra(
        "subtasks",
        "adding:with_subtasks",
        "Episodes without subtasks have those that goodtake proposes. LeRobot v3.0 holds subtasks and "
        "paraphrases in language_persistent, with the styles subtask and task_aug, and the subtasks also as "
        "SARM's stages. v2.1 holds them in meta/episodes.jsonl, where GR00T reads sub_tasks.",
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
        "takeovers",
        "adding:with_takeovers",
        "The column intervention is true in the rows in which a person had taken over from a policy.",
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
    wanted = {name.strip().lower().replace("_", "-") for text in texts for name in text.split(",")} - {""}
    if unknown := sorted(wanted - EXTRAS.keys()):
        raise RefusedError(f"{unknown[0]!r} cannot be added. Choose from: {', '.join(EXTRAS)}.")
    return tuple(name for name in EXTRAS if name in wanted)


def label_kinds_of(extras: Iterable[str]) -> set[str]:
    """Return the kinds of label that these values of `--with` write."""
    return {kind for name in extras for kind in EXTRAS[name].label_kinds}
