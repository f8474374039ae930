"""The edit `--rename`, which gives cameras, columns and joints other names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from goodtake.base.errors import RefusedError
from goodtake.datasets.formats.lerobot.info import BOOKKEEPING
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import (
    ACTION,
    CAMERA_PREFIX,
    SENSOR_FRESH_PREFIX,
    SENSOR_PREFIX,
    STATE,
    Episode,
)

JOINT_PREFIX = "joint:"
"""The prefix in `--rename joint:OLD=NEW` that picks a joint, where a camera or a column has the same name."""
_QUANTITY_SUFFIX = re.compile(r"\.(pos|vel|torque|external_torque|delta)$")


@dataclass
class NewNames:
    """The new names of one episode's cameras, columns and joints, by their old names."""

    cameras: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    joints: dict[str, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    """The old names that the episode lacks."""


def new_names(episode: Episode, mapping: Mapping[str, str]) -> NewNames:
    """Work out what each old name stands for: a camera, else a column, else a joint.

    A camera's depth and a sensor's column of fresh rows follow it. A joint that is named without `.pos` is
    renamed wherever it appears, so that `a=b` also turns `a.vel` into `b.vel`.
    """
    found = NewNames()
    joints = {name for column in episode.columns.values() for name in column.names or ()}
    for old, new in mapping.items():
        camera, joint = old.removeprefix(CAMERA_PREFIX), old.removeprefix(JOINT_PREFIX)
        if camera in episode.cameras:
            found.cameras[camera] = new = new.removeprefix(CAMERA_PREFIX)
            if f"{camera}_depth" in episode.cameras:
                found.cameras.setdefault(f"{camera}_depth", f"{new}_depth")
        elif old in episode.columns and old != ROW_TASK:
            found.columns[old] = new
            fresh = SENSOR_FRESH_PREFIX + old.removeprefix(SENSOR_PREFIX)
            if fresh in episode.columns and new.startswith(SENSOR_PREFIX):
                found.columns.setdefault(fresh, SENSOR_FRESH_PREFIX + new.removeprefix(SENSOR_PREFIX))
        elif own := [name for name in joints if joint in (name, _QUANTITY_SUFFIX.sub("", name))]:
            found.joints |= {name: new + name.removeprefix(joint) for name in own}
        else:
            found.unknown.append(old)
    return found


def unknown_names(episode: Episode, mapping: Mapping[str, str]) -> list[str]:
    """Return the old names that are none of the episode's cameras, columns or joints."""
    return new_names(episode, mapping).unknown


def renamed(episode: Episode, mapping: Mapping[str, str]) -> Episode:
    """Return an episode with the new names. All change at once, so two can be swapped.

    Raises RefusedError if two things would share a name, or the state or the actions would be gone.
    """
    new = new_names(episode, mapping)
    cameras = _distinct("cameras", (new.cameras.get(name, name) for name in episode.cameras))
    keys = _distinct("columns", (new.columns.get(key, key) for key in episode.columns))
    for key in new.columns.values():
        if key in (*BOOKKEEPING, ROW_TASK) or key.startswith(CAMERA_PREFIX):
            raise RefusedError(f"--rename cannot call a column {key!r}, which LeRobot keeps for another use.")
    for key in (STATE, ACTION):
        if key in episode.columns and key not in keys:
            raise RefusedError(
                f"--rename would leave no {key}, which every trainer looks for. Rename another column to it "
                "as well, or map the name in the trainer's configuration."
            )
    columns = []
    for key, column in episode.columns.items():
        if column.names and new.joints.keys() & column.names:
            names = _distinct(f"values of {key}", (new.joints.get(name, name) for name in column.names))
            column = replace(column, names=tuple(names))
        columns.append(column)
    keeps_joints = not new.joints and not new.columns.keys() & {STATE, ACTION}
    return replace(
        episode,
        cameras=dict(zip(cameras, episode.cameras.values(), strict=True)),
        columns=dict(zip(keys, columns, strict=True)),
        embodiment=episode.embodiment if keeps_joints else None,
        source_frames={new.cameras.get(name, name): count for name, count in episode.source_frames.items()},
    )


def _distinct(what: str, names: Iterable[str]) -> list[str]:
    listed = list(names)
    for name, count in Counter(listed).most_common(1):
        if count > 1:
            raise RefusedError(f"--rename would give two {what} the name {name!r}. Rename the other one too.")
    return listed
