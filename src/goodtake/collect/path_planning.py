"""Plans the followers' path to a pose: straight if that is clear of the table, and else up, across and down.

Only the arms' own links and the table are known. Nothing that stands on the table is.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations
from math import ceil, degrees, radians

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.collect.control.approach import JointPath
from goodtake.collect.control.path_guard import PathGuard
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.limits import LimitsInForce
from goodtake.robots.embodiment import Arm
from goodtake.robots.kinematics import Floats, KinematicChain

LIFT_M = 0.10
"""How high above the table the fingertips must be to move sideways."""
MAX_BLIND_TURN_RAD = radians(15)
"""The most that a joint may turn where the kinematics are unknown, so that no path can be checked."""
_MAX_LIFT_M = 0.25
"""The highest lift. An OpenArm that hangs cannot fold much further."""
_SIDEWAYS_M = 0.015
"""How far low fingertips may stray from straight above where they begin or end."""
_DIP_M = 0.005
"""How far any part of an arm may sink below where it begins and ends."""
_HEADROOM_M = (0.01, 0.05, 0.10)
"""How much higher than needed to lift, tried in turn. A straight line in joint space can sag."""
_RANGE_TOLERANCE_RAD = 0.02
"""A target this far outside a joint's range is taken as its end, since measured poses are noisy."""
_SAMPLE_RAD, _SLACK_M = 0.01, 0.002
"""The joint step at which a path is checked, and the tolerance on its clearances."""
_LIFT_STEP_M, _LIFT_ITERATIONS, _MAX_ITERATION_RAD = 0.01, 8, 0.1
_TILT_M_PER_RAD, _DAMPING_M2 = 0.02, 1e-4
"""The weight of keeping the hand's orientation near the table, and the damping of a least-squares step."""
_UNFOLD_RAD = 0.05
"""How far a lift starts towards the path's other end. A straight arm cannot shorten until it is bent."""
_STANDING_M = 0.15
"""An arm whose first joint is this near the floor of its default workspace stands on the table."""
_FIRST_MOVING_POINT = 2


def plan_path(info: RigInfo, start_rad: Floats, goal_rad: Floats) -> JointPath:
    """Return a safe path between two poses [joints], or raise RefusedError with the reason why none is known.

    Grippers open before the arms move, so as to carry nothing along, and close after they have arrived.
    """
    limits = LimitsInForce(info.embodiment, info.limits)
    goal_rad = _within_range(info, limits, start_rad, goal_rad)
    closed_rad = np.array([joint.closed_rad or 0.0 for joint in info.embodiment.joints])
    opens = limits.is_gripper & (np.abs(goal_rad - closed_rad) > np.abs(start_rad - closed_rad))
    opened_rad = np.where(opens, goal_rad, start_rad)
    arrived_rad = np.where(limits.is_gripper, opened_rad, goal_rad)
    if info.embodiment.arms:
        between_rad = _clear_path(info, limits, opened_rad, arrived_rad)
    else:
        _require_near(info, opened_rad, arrived_rad)
        between_rad = [opened_rad, arrived_rad]
    return JointPath(tuple(tuple(pose.tolist()) for pose in (start_rad, *between_rad, goal_rad)))


def _within_range(info: RigInfo, limits: LimitsInForce, start_rad: Floats, goal_rad: Floats) -> Floats:
    joints = info.embodiment.joints
    if np.shape(goal_rad) != (len(joints),) or not np.isfinite(goal_rad).all():
        raise RefusedError(f"A pose of the rig {info.name} is {len(joints)} finite joint positions.")
    if not np.isfinite(start_rad).all():
        raise RefusedError("A follower's position is not known, so no path can be planned.")
    inside_rad = np.clip(goal_rad, limits.lower_rad, limits.upper_rad)
    for at in np.flatnonzero((np.abs(inside_rad - goal_rad) > _RANGE_TOLERANCE_RAD) & ~limits.is_gripper):
        raise RefusedError(
            f"That pose has {joints[at].name} at {degrees(goal_rad[at]):.0f}°, outside its range of "
            f"{degrees(limits.lower_rad[at]):.0f}° to {degrees(limits.upper_rad[at]):.0f}° on this rig."
        )
    is_locked = limits.max_speed_rad_s == 0
    for at in np.flatnonzero(is_locked & (np.abs(inside_rad - start_rad) > _RANGE_TOLERANCE_RAD)):
        raise RefusedError(f"That pose needs {joints[at].name} to move, and the rig's limits lock it.")
    return np.where(is_locked, start_rad, inside_rad)


def _require_near(info: RigInfo, start_rad: Floats, goal_rad: Floats) -> None:
    if (turns_rad := np.abs(goal_rad - start_rad)).max() > MAX_BLIND_TURN_RAD:
        raise RefusedError(
            f"No safe path is known, because this robot's kinematics are not. Lead every joint to within "
            f"{degrees(MAX_BLIND_TURN_RAD):.0f}° of the pose first: "
            f"{info.embodiment.joints[turns_rad.argmax()].name} is {degrees(turns_rad.max()):.0f}° away."
        )


def _clear_path(info: RigInfo, limits: LimitsInForce, start_rad: Floats, goal_rad: Floats) -> list[Floats]:
    """Return a path on which the arms move together if they can, and else one after the other."""
    guard, arms = PathGuard(info, start_rad, _SLACK_M), info.embodiment.arms
    if obstacle := guard.obstacle_in(goal_rad):
        raise RefusedError(f"In that pose {obstacle}.")
    routes = [_route(info, limits, arm, start_rad[arm.joints], goal_rad[arm.joints]) for arm in arms]
    for waypoints_rad in _schedules(arms, routes, start_rad):
        obstacle = next(filter(None, map(guard.obstacle_in, _sampled(waypoints_rad))), None)
        if obstacle is None:
            return waypoints_rad
    raise RefusedError(f"No safe path is known: on the way, {obstacle}. Lead the arms nearer first.")


type _Route = tuple[Floats, Floats, Floats]
"""One arm's waypoints [n, its joints] on its way up, across and down. The parts share their ends."""


def _route(info: RigInfo, limits: LimitsInForce, arm: Arm, start_rad: Floats, goal_rad: Floats) -> _Route:
    """Return one arm's way that stays clear of the table."""
    chain, ends_rad = arm.chain, np.array([start_rad, goal_rad])
    travel_z_m = _travel_height_m(info, chain, chain.points_m(ends_rad)[:, -1, 2])
    if _stays_clear(chain, ends_rad, travel_z_m):
        return ends_rad[:1], ends_rad, ends_rad[1:]
    range_rad = (
        np.minimum(limits.lower_rad[arm.joints], start_rad),
        np.maximum(limits.upper_rad[arm.joints], start_rad),
    )
    is_locked = limits.max_speed_rad_s[arm.joints] == 0
    lower_rad, upper_rad = (np.where(is_locked, start_rad, end_rad) for end_rad in range_rad)
    for headroom_m in _HEADROOM_M:
        up_rad = _lift(chain, start_rad, goal_rad, travel_z_m + headroom_m, lower_rad, upper_rad)
        down_rad = _lift(chain, goal_rad, start_rad, travel_z_m + headroom_m, lower_rad, upper_rad)[::-1]
        if _stays_clear(chain, np.concatenate([up_rad, down_rad]), travel_z_m):
            return up_rad, np.array([up_rad[-1], down_rad[0]]), down_rad
    whose = f"the {arm.name} arm" if len(info.embodiment.arms) > 1 else "the arm"
    raise RefusedError(
        f"No safe path is known: {whose} cannot be lifted clear of the table. Lead it up and nearer first."
    )


def _travel_height_m(info: RigInfo, chain: KinematicChain, ends_z_m: Floats) -> float:
    """Return the height from which the fingertips may move sideways, given theirs at the path's two ends.

    The table is the floor of a rig's own bounds, or what the arms stand on. Where neither says, the lower
    end may lie on the table, or hang below its edge.
    """
    workspace = info.workspace or info.embodiment.workspace
    if workspace and (info.workspace or chain.offsets_m[0][2] - workspace.low_m[2] < _STANDING_M):
        return workspace.low_m[2] + LIFT_M
    return float(ends_z_m.min() + np.clip(np.ptp(ends_z_m) - LIFT_M, LIFT_M, _MAX_LIFT_M))


def _stays_clear(chain: KinematicChain, waypoints_rad: Floats, travel_z_m: float) -> bool:
    """True if the fingertips move sideways only from this height, and nothing dips towards the table."""
    points_m = chain.points_m(_sampled(waypoints_rad))
    tool_m = points_m[:, -1]
    sideways_m = np.linalg.norm(tool_m[:, None, :2] - tool_m[[0, -1], :2], axis=-1).min(axis=1)
    drags = (tool_m[:, 2] < travel_z_m) & (sideways_m > _SIDEWAYS_M)
    lowest_m = points_m[:, _FIRST_MOVING_POINT:, 2].min(axis=1)
    return bool(not drags.any() and lowest_m.min() >= min(lowest_m[0], lowest_m[-1], travel_z_m) - _DIP_M)


def _lift(
    chain: KinematicChain,
    from_rad: Floats,
    towards_rad: Floats,
    z_m: float,
    lower_rad: Floats,
    upper_rad: Floats,
) -> Floats:
    """Return poses [n, joints] that take the fingertips straight up to a height, as far as they can go."""
    points_m, turns = chain.frames(from_rad)
    tool_m, hand, poses_rad = points_m[-1], turns[-1], [from_rad]
    steps = max(ceil((z_m - tool_m[2]) / _LIFT_STEP_M), 0)
    pose_rad = from_rad + (towards_rad - from_rad).clip(-_UNFOLD_RAD, _UNFOLD_RAD)
    for height_m in np.linspace(tool_m[2], z_m, steps + 1)[1:]:
        tilt_m_per_rad = _TILT_M_PER_RAD * (height_m - tool_m[2] <= LIFT_M)
        for _ in range(_LIFT_ITERATIONS):
            points_m, turns = chain.frames(pose_rad)
            tilt_rad = np.cross(turns[-1].T, hand.T).sum(axis=0) / 2
            error_m = np.r_[np.r_[tool_m[:2], height_m] - points_m[-1], tilt_m_per_rad * tilt_rad]
            axes = (turns @ np.array(chain.axes, dtype=float)[..., None])[..., 0].T
            slopes = np.vstack([chain.jacobian(points_m, turns, points_m[-1]), tilt_m_per_rad * axes])
            push = error_m @ slopes
            slopes[:, ((pose_rad <= lower_rad) & (push < 0)) | ((pose_rad >= upper_rad) & (push > 0))] = 0
            turn_rad = np.linalg.solve(slopes.T @ slopes + _DAMPING_M2 * np.eye(len(push)), error_m @ slopes)
            turn_rad *= _MAX_ITERATION_RAD / max(np.abs(turn_rad).max(), _MAX_ITERATION_RAD)
            pose_rad = (pose_rad + turn_rad).clip(lower_rad, upper_rad)
        poses_rad.append(pose_rad)
    return np.array(poses_rad)


def _schedules(arms: Sequence[Arm], routes: Sequence[_Route], start_rad: Floats) -> Iterator[list[Floats]]:
    """Yield the whole robot's waypoints: with all arms crossing at once, and then in each order."""
    everyone = list(range(len(arms)))
    for turns in [[everyone], *([[at] for at in order] for order in permutations(everyone))]:
        waypoints_rad = [start_rad]
        for part, movers in ((0, everyone), *((1, turn) for turn in turns), (2, everyone)):
            for step in range(1, max(len(routes[at][part]) for at in movers)):
                waypoints_rad.append(pose_rad := waypoints_rad[-1].copy())
                for at in movers:
                    pose_rad[arms[at].joints] = routes[at][part][min(step, len(routes[at][part]) - 1)]
        yield waypoints_rad


def _sampled(waypoints_rad: Floats | list[Floats]) -> Floats:
    """Return poses along a path, both ends included, between which no joint turns by more than a sample."""
    return np.concatenate(
        [
            np.linspace(first, second, ceil(np.abs(second - first).max() / _SAMPLE_RAD) + 1)
            for first, second in pairwise(waypoints_rad)
        ]
    )
