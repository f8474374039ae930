"""The centre lines of an arm's links, and where two such lines come nearest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodtake.robots.kinematics import Floats, KinematicChain

_FINGER_M = 0.06
"""How much of a hand's end is left out, so that fingers can meet in a handover or on one object."""
_SHORTEST_LINK_M = 1e-6


@dataclass(frozen=True)
class LinkSegments:
    """The centre lines of one arm's links, from its first joint to the start of its fingers."""

    chain: KinematicChain

    @cached_property
    def joints(self) -> list[int]:
        """For each segment, the last joint that moves it."""
        lengths_m = np.linalg.norm([*self.chain.offsets_m[1:], self.chain.tool_m], axis=1)
        return [at for at in range(len(lengths_m)) if lengths_m[at] > _SHORTEST_LINK_M]

    @cached_property
    def ends(self) -> Floats:
        """The matrix [2, segments, points] that turns the chain's points into each segment's two ends."""
        points, joints = np.eye(len(self.chain.axes) + 1), self.joints
        ends = np.array([points[joints], points[np.add(joints, 1)]])
        if joints[-1] == len(self.chain.axes) - 1:
            share = max(1 - _FINGER_M / float(np.linalg.norm(self.chain.tool_m)), _SHORTEST_LINK_M)
            ends[1, -1] = ends[0, -1] + share * (ends[1, -1] - ends[0, -1])
        return ends


def closest_points(first_m: Floats, second_m: Floats) -> tuple[Floats, Floats]:
    """Return where each of some segments [2, m, 3] comes nearest to each of some others [2, n, 3].

    The result is the points on the first and those on the second, each [m, n, 3].
    """
    start, other_start = first_m[0][:, None], second_m[0][None]
    along, other_along = (first_m[1] - first_m[0])[:, None], (second_m[1] - second_m[0])[None]
    apart = start - other_start
    square, other_square = (along * along).sum(-1), (other_along * other_along).sum(-1)
    cross, lead, other_lead = (
        (along * other_along).sum(-1),
        (along * apart).sum(-1),
        (other_along * apart).sum(-1),
    )
    # The nearest points of the two lines, each then moved onto its segment in turn.
    share = (cross * other_lead - lead * other_square) / np.maximum(square * other_square - cross**2, 1e-18)
    other_share = ((cross * share.clip(0, 1) + other_lead) / other_square).clip(0, 1)
    share = ((cross * other_share - lead) / square).clip(0, 1)
    return start + share[..., None] * along, other_start + other_share[..., None] * other_along
