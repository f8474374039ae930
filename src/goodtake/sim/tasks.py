"""The scripts and success conditions of the three simulated tasks: pick and place, hand-over, peg
insertion.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim import props, scene
from goodtake.sim.inverse_kinematics import pointing
from goodtake.sim.operator_hand import OperatorHand
from goodtake.sim.operator_moves import OperatorMoves, Script, up
from goodtake.sim.operator_profile import OperatorMistake, SmoothFailure
from goodtake.sim.scene import BLOCK, GOAL, OBJECT, Layout
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.solids import about_z
from goodtake.sim.world import PhysicsWorld

_TRIES = 3
_BATON_GRASP_M = 0.052
"""The distance from the baton's middle to where each hand takes it."""
_MAX_HEIGHT_IN_BOWL_M = 0.08
"""Leaves room for one object on top of the other."""
_MAX_HEIGHT_ON_MAT_M = 0.03
"""Only a baton that lies flat has its centre this low."""
_SEATED_OFF_AXIS_M, _SEATED_GAP_M = 0.008, 0.006
"""A peg is seated when its centre is this near the hole's axis, and its foot this near the table."""
_LINED_UP_M = 0.0012
"""The operator pushes the peg down once it is this near the hole's axis."""
_UPRIGHT_PEG_Z = 0.9
"""A peg whose axis has a smaller vertical component has fallen over, and is not grasped."""

_BESIDE_BOWL_M, _BESIDE_MAT_M, _BESIDE_SOCKET_M = 0.112, 0.11, 0.058
"""How far from the goal's centre an operator who fails smoothly puts the object: just clear of the goal."""


@dataclass(frozen=True)
class SimTask:
    """One simulated task: its scene layout, the operator's script, and the test of success."""

    layout: Layout
    script: Callable[[OperatorMoves], Script[None]]
    items: tuple[str, ...]
    """The props that must be moved."""
    is_placed: Callable[[PhysicsWorld, str], bool]
    needs_both_hands: bool = False
    """Whether each item must have been held by both hands for the task to succeed."""
    lining_up_s: float = 0.0
    """How much longer than usual the hands may seem still, because the work is fine."""

    @property
    def is_pick_and_place(self) -> bool:
        """True if each item is only carried to the goal by one hand, which the screen can then guide."""
        return self.layout is scene.pick_place


def _from_goal_m(world: PhysicsWorld, prop: str) -> tuple[float, float, float]:
    """Return a prop's centre in the goal's frame."""
    goal = world.pose(GOAL)
    x, y, z = goal.rotation.T @ (world.pose(prop).position_m - goal.position_m)
    return x, y, z


def _in_bowl(world: PhysicsWorld, prop: str) -> bool:
    x, y, z = _from_goal_m(world, prop)
    return bool(np.hypot(x, y) < props.BOWL_RADIUS_M - 0.01 and 0 < z < _MAX_HEIGHT_IN_BOWL_M)


def _on_mat(world: PhysicsWorld, prop: str) -> bool:
    x, y, z = _from_goal_m(world, prop)
    return bool(
        abs(x) < props.MAT_HALF_M[0] - 0.03
        and abs(y) < props.MAT_HALF_M[1] - 0.01
        and 0 < z < _MAX_HEIGHT_ON_MAT_M
    )


def _in_socket(world: PhysicsWorld, prop: str) -> bool:
    x, y, z = _from_goal_m(world, prop)
    return bool(
        np.hypot(x, y) < _SEATED_OFF_AXIS_M
        and z < props.PEG_HALF_M[2] - props.SOCKET_HEIGHT_M / 2 + _SEATED_GAP_M
    )


def _turned_to(
    moves: OperatorMoves, hand: OperatorHand, prop: str, position_m: Floats, yaw_rad: float
) -> Pose:
    """Return the hand's pose that brings the prop in it to a place, turned about the vertical to
    `yaw_rad`.
    """
    turn = about_z(yaw_rad - moves.world.pinch(hand.arm).yaw_rad)
    return moves.hand_pose_for(hand, prop, Pose(position_m, turn @ moves.believed_pose(prop).rotation))


def _resting_on_goal(moves: OperatorMoves, prop: str, aside_m: float = 0.0) -> Floats:
    height_m = moves.world.scene.prop(prop).height_m + 0.005
    place = moves.world.pose(GOAL).position_m + moves.position_noise_m(0.003, 0.006) * (1, 0.5, 0)
    return np.asarray(place + np.array([0.0, aside_m, height_m]))


def _pass_over(moves: OperatorMoves, hand: OperatorHand, prop: str) -> Script[None]:
    """Take an open hand to a prop and on to the goal, in about the time that fetching it would take."""
    if (grasp := moves.grasp_of(hand, prop)) is not None:
        yield 0.8 * moves.approach(hand, grasp)
        yield hand.move(grasp.shifted(up(0.045)), moves.seconds(0.7)) + moves.seconds(0.4)
        over = Pose(_resting_on_goal(moves, prop, hand.side * 0.031), pointing(-hand.side * 0.75))
        yield moves.travel(hand, over.shifted(up(0.09)))
        yield hand.move(over.shifted(up(0.05)), moves.seconds(0.55)) + moves.seconds(0.5)


def _put_in_bowl(
    moves: OperatorMoves, hand: OperatorHand, prop: str, step: int, meanwhile: Callable[[], None]
) -> Script[bool]:
    for _ in range(_TRIES):
        if not (yield from moves.pick(hand, prop, lambda: moves.grasp_of(hand, prop))):
            return False
        moves.reach_step(step + 1)
        place = _resting_on_goal(moves, prop, hand.side * 0.031) + up(0.004)
        if moves.fails_with(prop, SmoothFailure.BESIDE):
            bearing_rad = hand.side * moves.rng.uniform(1.2, 2.4)
            place[:2] = moves.world.pose(GOAL).position_m[:2]
            place += about_z(bearing_rad) @ (_BESIDE_BOWL_M, 0, 0)
        release = _turned_to(moves, hand, prop, place, -hand.side * moves.rng.uniform(0.6, 0.9))
        if (yield from moves.carry(hand, prop, release.shifted(up(0.05)))):
            meanwhile()
            yield hand.move(release, moves.seconds(0.55))
            yield from moves.let_go(hand)
            if _in_bowl(moves.world, prop) or moves.fails_with(prop):
                return True
            yield hand.move(release.shifted(up(0.07)), moves.seconds(0.5))
    return False


def _pick_and_place(moves: OperatorMoves) -> Script[None]:
    quits, eager = (
        moves.makes_mistake(OperatorMistake.QUIT),
        moves.rng.random() > 0.25 + 0.5 * moves.profile.clumsiness,
    )

    yield from moves.release_unneeded_hands({moves.near: OBJECT, moves.far: BLOCK})
    jobs = [(moves.near, OBJECT), (moves.far, BLOCK)]
    jobs = [job for job in jobs if moves.holds(*job) or not _in_bowl(moves.world, job[1])]
    jobs.sort(key=lambda job: not moves.holds(*job))
    if moves.failure is SmoothFailure.SKIPPED or (moves.failure and moves.rng.random() < 0.5):
        moves.failing_prop = BLOCK

    def look_ahead() -> None:
        if eager and not quits and jobs and not moves.holds(*jobs[0]) and (grasp := moves.grasp_of(*jobs[0])):
            moves.approach(jobs[0][0], grasp)

    while jobs:
        step = 4 - 2 * len(jobs)
        moves.reach_step(step)
        hand, prop = jobs.pop(0)
        if moves.fails_with(prop, SmoothFailure.SKIPPED):
            yield from _pass_over(moves, hand, prop)
        elif not (yield from _put_in_bowl(moves, hand, prop, step, look_ahead)) or quits:
            return
        yield from moves.withdraw(hand, 0.5 if jobs else 1.0)


def _pass_baton(moves: OperatorMoves) -> Script[bool]:
    giver, taker = moves.near, moves.far
    if not (yield from moves.pick(giver, OBJECT, lambda: moves.grasp_of(giver, OBJECT, _BATON_GRASP_M))):
        return False
    moves.reach_step(1)
    middle = np.array([0.27, 0.0, TABLE_Z_M + 0.1]) + moves.position_noise_m(0.007, 0.01)
    offer = _turned_to(moves, giver, OBJECT, middle, -giver.side * (pi / 2 + moves.rng.normal(0, 0.05)))
    waiting = Pose(middle + np.array([0.0, taker.side * 0.11, 0.045]), pointing(-taker.side * pi / 2))
    taker.grip(0.48, moves.seconds(0.6))
    taker.move(waiting, moves.seconds(1.6))
    if not (yield from moves.carry(giver, OBJECT, offer)):
        yield from moves.withdraw(taker, 0.0)
        return False
    yield max(giver.busy_s, 0.7 * taker.busy_s)
    baton = moves.believed_pose(OBJECT)
    along = baton.rotation[:, 0] * np.sign(baton.rotation[1, 0] * taker.side)
    grasp = Pose(
        baton.position_m + along * _BATON_GRASP_M + up(0.003), pointing(np.arctan2(-along[1], -along[0]))
    )
    yield taker.move(grasp.shifted(moves.position_noise_m(0.001, 0.003)), moves.seconds(0.85))
    yield taker.grip(0.01, moves.seconds(0.35)) + moves.seconds(0.2)
    moves.take_over(taker, OBJECT)
    yield giver.grip(0.42, moves.seconds(0.35))
    yield 0.7 * giver.move(giver.goal.shifted((0.0, giver.side * 0.06, 0.04)), moves.seconds(0.6))
    yield from moves.withdraw(giver, 0.5)
    return moves.holds(taker, OBJECT)


def _hand_over(moves: OperatorMoves) -> Script[None]:
    taker = moves.far
    passed = moves.holds(taker, OBJECT)
    yield from moves.release_unneeded_hands({moves.near: GOAL if passed else OBJECT, taker: OBJECT})
    for _ in range(_TRIES):
        if moves.holds(taker, OBJECT) or (yield from _pass_baton(moves)):
            break
    else:
        return
    moves.reach_step(2)
    place = _resting_on_goal(moves, OBJECT)
    if moves.makes_mistake(OperatorMistake.QUIT):
        place[:2] = moves.believed_pose(OBJECT).position_m[:2]
    elif moves.fails_with(OBJECT, SmoothFailure.SKIPPED):
        place[:2] = moves.believed_pose(OBJECT).position_m[:2]
        yield taker.move(taker.goal.shifted((0.0, taker.side * 0.04, 0.02)), moves.seconds(0.4))
    elif moves.fails_with(OBJECT, SmoothFailure.BESIDE):
        place[1] -= taker.side * _BESIDE_MAT_M
    release = _turned_to(moves, taker, OBJECT, place, -taker.side * moves.rng.uniform(0.0, 0.25))
    if (yield from moves.carry(taker, OBJECT, release.shifted(up(0.04)))):
        yield taker.move(release, moves.seconds(0.6))
        yield from moves.let_go(taker)
    yield from moves.withdraw(taker)


def _seated(moves: OperatorMoves, height_m: float) -> Pose:
    """Return the peg's pose upright over the hole, its foot this far above the table, turned as suits the
    hand.
    """
    socket, peg = moves.world.pose(GOAL), moves.believed_pose(OBJECT)
    hand_yaw, wanted_yaw = moves.world.pinch(moves.near.arm).yaw_rad, -moves.near.side * 0.7
    quarters = round((peg.yaw_rad + wanted_yaw - hand_yaw - socket.yaw_rad) / (pi / 2))
    centre = socket.position_m + up(height_m + props.PEG_HALF_M[2] - props.SOCKET_HEIGHT_M / 2)
    if moves.fails_with(OBJECT, SmoothFailure.BESIDE):
        centre += socket.rotation @ (0, moves.near.side * _BESIDE_SOCKET_M, 0)
    return Pose(centre, about_z(socket.yaw_rad + quarters * pi / 2))


def _nudge(moves: OperatorMoves, height_m: float) -> Pose:
    """Return the hand's next goal: its present one, corrected by the error seen at the peg."""
    return moves.near.goal.carried(moves.believed_pose(OBJECT), _seated(moves, height_m))


def _insert(moves: OperatorMoves) -> Script[bool]:
    hand, above_m = moves.near, props.SOCKET_HEIGHT_M + 0.008
    for _ in range(_TRIES):
        yield hand.busy_s
        for _ in range(4):
            aim = _nudge(moves, above_m)
            if np.linalg.norm((aim.position_m - hand.goal.position_m)[:2]) < _LINED_UP_M:
                break
            yield hand.move(aim.shifted(moves.position_noise_m(0.0002, 0.0012)), moves.seconds(0.45)) + 0.1
        yield hand.move(_nudge(moves, above_m - 0.02), moves.seconds(0.5)) + 0.05
        entered_m = props.PEG_HALF_M[2] + props.SOCKET_HEIGHT_M / 2 - 0.004
        if _from_goal_m(moves.world, OBJECT)[2] < entered_m or moves.fails_with(OBJECT):
            yield hand.move(_nudge(moves, 0.002), moves.seconds(0.6))
            return True
        yield hand.move(hand.goal.shifted(up(0.02)), moves.seconds(0.4)) + 0.1
    return False


def _peg_insertion(moves: OperatorMoves) -> Script[None]:
    hand, holder, world = moves.near, moves.far, moves.world
    hand.exact = True

    def handle() -> Pose:
        socket = world.pose(GOAL)
        return Pose(
            socket.position_m + socket.rotation @ (-props.SOCKET_HANDLE_M, 0, 0.007), pointing(socket.yaw_rad)
        )

    def upright_peg() -> Pose | None:
        return (
            moves.grasp_of(hand, OBJECT, rise_m=0.028, tilt_rad=0.36)
            if world.pose(OBJECT).rotation[2, 2] > _UPRIGHT_PEG_Z
            else None
        )

    yield from moves.release_unneeded_hands({hand: OBJECT, holder: GOAL})
    if _in_socket(world, OBJECT) or not (yield from moves.pick(holder, GOAL, handle, lift_m=0.0)):
        return
    moves.reach_step(1)
    for _ in range(_TRIES):
        if not (yield from moves.pick(hand, OBJECT, upright_peg, lift_m=0.06)):
            return
        moves.reach_step(2)
        above = moves.hand_pose_for(hand, OBJECT, _seated(moves, props.SOCKET_HEIGHT_M + 0.016))
        if (yield from moves.carry(hand, OBJECT, above.shifted(moves.position_noise_m(0.002, 0.006)))):
            break
    else:
        return
    quits = moves.makes_mistake(OperatorMistake.QUIT) or moves.fails_with(OBJECT, SmoothFailure.SKIPPED)
    if not quits and (yield from _insert(moves)):
        moves.reach_step(3)
    else:
        peg = world.scene.prop(OBJECT)
        back = Pose(
            np.array([*peg.position_m, TABLE_Z_M + peg.height_m + 0.002]),
            moves.believed_pose(OBJECT).rotation,
        )
        yield hand.busy_s
        release = moves.hand_pose_for(hand, OBJECT, back)
        yield moves.travel(hand, release.shifted(up(0.06)))
        yield hand.move(release, moves.seconds(0.6))
    yield from moves.let_go(hand)
    yield from moves.withdraw(hand, 0.5)
    yield from moves.let_go(holder)
    yield from moves.withdraw(holder)


TASKS = {
    "l1": SimTask(scene.pick_place, _pick_and_place, (OBJECT, BLOCK), _in_bowl),
    "l2": SimTask(scene.hand_over, _hand_over, (OBJECT,), _on_mat, needs_both_hands=True),
    "l3": SimTask(scene.peg_insertion, _peg_insertion, (OBJECT,), _in_socket, lining_up_s=1.0),
}
