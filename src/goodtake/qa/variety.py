"""Says how varied a set's starting scenes and grasp points really are, from gate 1's measurements.

It needs no markers and no grid, so it serves imported data too.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from goodtake.qa.checks.peers import current_measurements
from goodtake.qa.checks.scene_pictures import SMALLEST_THING_PX, ScenePicture
from goodtake.qa.checks.scene_reset import SCENE_NOT_RESET
from goodtake.qa.checks.stored_measurements import unpack_measurements
from goodtake.qa.proposals.events import GraspPoint
from goodtake.qa.proposals.labels import stored_events

_MOST_EPISODES = 100
"""A larger set is sampled, since every episode is compared with every other."""
_SAME_POINT_M, _SAME_POSE_SHARE = 0.03, 0.1
"""Two grasps are at one point within this distance, or this share of the arm's travel in every joint."""
_SPREAD_PERCENTILES = (5, 95)


@dataclass(frozen=True)
class StartVariety:
    """How many different scenes one camera shows as the episodes start."""

    camera: str
    episodes: int
    distinct: int
    commonest: int
    """How many episodes have the most frequent scene."""


@dataclass(frozen=True)
class GraspVariety:
    """At how many different points one hand makes its first grasp."""

    hand: str
    episodes: int
    distinct: int
    commonest: int
    spread_cm: tuple[float, ...] | None
    """The range of nine tenths of the points along x, y and z. None if the robot's kinematics are unknown."""
    widest_joint: str
    spread_share: float
    """That range for the joint in which it is widest, as a share of how far the arm travels in an episode."""


@dataclass(frozen=True)
class Variety:
    """How varied the starting scenes and the grasp points of some episodes are."""

    starts: tuple[StartVariety, ...]
    grasps: tuple[GraspVariety, ...]

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yield a subject and a sentence for each camera and hand."""
        for start in self.starts:
            yield f"camera {start.camera}", _counted("starting scene", start)
        for grasp in self.grasps:
            spread = (
                f"{' x '.join(f'{each:.0f}' for each in grasp.spread_cm)} cm"
                if grasp.spread_cm
                else f"{grasp.spread_share:.0%} of the arm's travel, in {grasp.widest_joint}"
            )
            yield grasp.hand, f"{_counted('grasp point', grasp)} They spread over {spread}."


def sampled_for_variety[T](episodes: Sequence[T]) -> list[T]:
    """Return the episodes that are compared: all, or a random sample that is the same each time."""
    picks = np.random.default_rng(0).permutation(len(episodes))[:_MOST_EPISODES]
    return [episodes[at] for at in sorted(picks)]


def variety_of(measurements: Sequence[bytes], cameras: Container[str] | None = None) -> Variety | None:
    """Return the variety in episodes' gate 1 measurements, or None if there is nothing to compare."""
    starts: dict[str, list[ScenePicture]] = defaultdict(list)
    points: dict[tuple[str, ...], list[GraspPoint]] = defaultdict(list)
    for stored in map(unpack_measurements, sampled_for_variety(measurements)):
        for camera, ends in current_measurements(stored, SCENE_NOT_RESET).items():
            starts[camera].append(ScenePicture.decoded(ends.start))
        for point in events.grasp_points if (events := stored_events(stored)) else ():
            points[point.hand, *point.names].append(point)
    variety = Variety(
        tuple(
            StartVariety(camera, len(own), *_count_groups(own, _is_same_scene))
            for camera, own in sorted(starts.items())
            if len(own) > 1 and (cameras is None or camera in cameras)
        ),
        tuple(_grasp_variety(own) for _, own in sorted(points.items()) if len(own) > 1),
    )
    return variety if variety.starts or variety.grasps else None


def _is_same_scene(first: ScenePicture, second: ScenePicture) -> bool:
    return first.other_things_px(second) < SMALLEST_THING_PX


def _grasp_variety(points: Sequence[GraspPoint]) -> GraspVariety:
    poses = np.array([each.joints for each in points]) / np.median([each.travel for each in points])
    shares, spread_cm = np.ptp(np.percentile(poses, _SPREAD_PERCENTILES, axis=0), axis=0), None
    if len(tools_m := [each.tool_m for each in points if each.tool_m is not None]) == len(points):
        counts = _count_groups(tools_m, lambda a, b: bool(np.linalg.norm(a - b) < _SAME_POINT_M))
        spread_m = np.ptp(np.percentile(tools_m, _SPREAD_PERCENTILES, axis=0), axis=0)
        spread_cm = tuple(round(100 * float(each), 1) for each in spread_m)
    else:
        counts = _count_groups(list(poses), lambda a, b: bool(np.abs(a - b).max() < _SAME_POSE_SHARE))
    widest = points[0].names[int(shares.argmax())]
    return GraspVariety(
        points[0].hand, len(points), *counts, spread_cm, widest, round(float(shares.max()), 3)
    )


def _count_groups[T](items: Sequence[T], is_same: Callable[[T, T], bool]) -> tuple[int, int]:
    """Return the number of groups and the largest one's size. An item joins the first that is like it."""
    groups: list[list[T]] = []
    for item in items:
        if (group := next((each for each in groups if is_same(each[0], item)), None)) is None:
            groups.append(group := [])
        group.append(item)
    return len(groups), max(map(len, groups))


def _counted(noun: str, found: StartVariety | GraspVariety) -> str:
    if found.distinct == 1:
        return f"The same {noun} in all of {found.episodes} episodes."
    repeats = f", the commonest in {found.commonest}" if found.commonest > 1 else ""
    return f"{found.distinct} different {noun}s in {found.episodes} episodes{repeats}."
