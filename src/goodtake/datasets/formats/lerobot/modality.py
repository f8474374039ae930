"""Builds GR00T's `meta/modality.json`, which names slices of the state and action, the cameras and the
annotations.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_names import JointDimension, ReadFrom, read_names
from goodtake.episodes.joint_signals import JointSignals

ANNOTATION = "annotation."
_TASK_ANNOTATIONS = ("human.task_description", "human.action.task_description")


def modality(
    features: Mapping[str, Any],
    cameras: Mapping[str, str],
    given: Mapping[str, Any],
    example: Episode | None = None,
) -> dict[str, Any]:
    """Return the content of `modality.json` for a dataset with these features.

    The entries that the source dataset had (`given`) are kept if they still refer to something in `features`.
    Otherwise the groups follow `JointSignals` on an example of the episodes, or without one the names alone.
    """

    def entries(section: str) -> dict[str, dict[str, Any]]:
        found = given.get(section)
        return {n: e for n, e in found.items() if isinstance(e, dict)} if isinstance(found, dict) else {}

    def resolves(entry: Mapping[str, Any], key: str) -> bool:
        column, start, end = str(entry.get("original_key") or key), entry.get("start"), entry.get("end")
        width = features[column]["shape"][0] if column in features else 0
        return isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= width

    content: dict[str, Any] = {}
    for section, key in (("state", STATE), ("action", ACTION)):
        kept = {name: entry for name, entry in entries(section).items() if resolves(entry, key)}
        content[section] = kept or (_groups(_parts(features[key], key, example)) if key in features else {})
    aliases = {str(entry.get("original_key")): name for name, entry in entries("video").items()}
    content["video"] = {aliases.get(key, name): {"original_key": key} for name, key in cameras.items()}
    annotations: dict[str, Any] = {name: {"original_key": "task_index"} for name in _TASK_ANNOTATIONS}
    annotations |= {
        k.removeprefix(ANNOTATION): {}
        for k in features
        if k.startswith(ANNOTATION) and features[k]["dtype"] == "int64"
    }
    annotations |= {n: e for n, e in entries("annotation").items() if str(e.get("original_key")) in features}
    return content | {"annotation": annotations}


def _groups(parts: Sequence[str]) -> dict[str, dict[str, int]]:
    """Group neighbouring joints of one part. Parts that recur, as arms of no known side do, get numbers."""
    runs = [(part, len(list(run))) for part, run in groupby(parts)]
    counts, seen = Counter(part for part, _ in runs), Counter[str]()
    groups, start = {}, 0
    for part, width in runs:
        seen[part] += 1
        name = part if counts[part] == 1 else f"{part.removeprefix('single_')}_{seen[part]}"
        groups[name] = {"start": start, "end": (start := start + width)}
    return groups


def _parts(feature: Mapping[str, Any], key: str, example: Episode | None) -> list[str]:
    """Return the part of the robot that each value of a column belongs to."""
    if example and (track := JointSignals(example).tracks.get(key)):
        dimensions = list(track.dimensions)
    else:
        dimensions = read_names(feature.get("names") or ())
    if not any(each.is_named or _is_surely_gripper(each) for each in dimensions):
        return ["joints"] * int(feature["shape"][0])
    return list(map(_part, dimensions))


def _is_surely_gripper(dimension: JointDimension) -> bool:
    """True unless the gripper was guessed from one episode's numbers, which another may contradict."""
    return dimension.is_gripper and dimension.read_from is not ReadFrom.NUMBERS


def _part(dimension: JointDimension) -> str:
    """Return GR00T's name for a joint's part: `left_arm` or `left_gripper`, or `single_arm` or `gripper`."""
    end_effector = None
    if _is_surely_gripper(dimension):
        end_effector = "hand" if "hand" in dimension.name.lower() else "gripper"
    return f"{dimension.side}_{end_effector or 'arm'}" if dimension.side else end_effector or "single_arm"
