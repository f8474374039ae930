"""The scripted operator's manipulation skills, such as approach, pick, carry and let go, with their mistakes.

Each is a generator that starts strokes and yields the seconds to wait.
"""

from collections.abc import Callable, Generator, Mapping
from math import atan2, pi

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim.inverse_kinematics import TILT_RAD, pinch_at, pointing
from goodtake.sim.operator_hand import OperatorHand
from goodtake.sim.operator_profile import OperatorMistake, OperatorProfile, SmoothFailure
from goodtake.sim.scene import OBJECT
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.world import PhysicsWorld

_AWAY_FROM_START_RAD = 0.05
"""A hand with any joint further than this from the start pose has left it."""
_UPRIGHT_AXIS_Z, _LEVEL_AXIS_Z = 0.7, 0.6
"""An object's axis counts as upright above the first vertical component, and as level below the second."""
_MAX_GRASP_YAW_RAD = 2
"""How far the hand turns from its most comfortable yaw to grasp."""
_MAX_REACH_ERROR_M = 0.014
"""A grasp that inverse kinematics misses by more than this is out of reach."""
_FALLEN_M = 0.02
"""An object this far below the table top has fallen off."""
_HOVER_M = (0.035, 0.11)
"""A hand within this range of a grasp, counting sideways distance threefold, is already poised above it."""

type Script[T] = Generator[float, None, T]

_LOWEST_PINCH_M = 0.027
"""The lowest grasp above the table. Any lower, and the corner of a tilted fingertip scrapes it."""
_WIDEST_GRASP_M = 0.06
_TRIES = 4


def up(height_m: float) -> Floats:
    return np.array([0.0, 0.0, height_m])


def go_home(hand: OperatorHand, duration_s: float) -> float:
    """Return a hand to the start pose, rising first so as to sweep nothing off, and return how long
    it takes.
    """
    goal = hand.goal
    rise_s = hand.move(goal.shifted(up(max(0.0, TABLE_Z_M + 0.125 - goal.position_m[2]))), 0.6 * duration_s)
    hand.turn_to(hand.start_rad, duration_s, 0.55 * rise_s)
    return hand.busy_s


class OperatorMoves:
    """The skills of one operator in one take. `near` is the hand on the object's side, and `far`
    the other.
    """

    def __init__(
        self,
        world: PhysicsWorld,
        hands: tuple[OperatorHand, OperatorHand],
        skill: float,
        rng: np.random.Generator,
        failure: SmoothFailure | None = None,
    ) -> None:
        self.world = world
        self.failure, self.failing_prop = failure, OBJECT
        self._imagined: dict[str, tuple[OperatorHand, Pose, Pose]] = {}
        """For a prop that is wrongly believed to be held: the hand, and the prop's pose at one of its own."""
        self.near, self.far = hands[world.scene.near_arm], hands[1 - world.scene.near_arm]
        self.rng = rng
        self.profile = OperatorProfile.draw(skill, rng)
        self.step = 0
        self._pending_mistakes = list(self.profile.mistakes)
        self._tilt_rad = TILT_RAD + rng.uniform(-0.03, 0.08)
        self._yaw_habit_rad = rng.normal(0, 0.08)
        for hand in hands:
            hand.exact = False
            hand.posture_rad = hand.robot.posture_rad + rng.normal(0, 0.13, len(hand.posture_rad))

    def reach_step(self, step: int) -> None:
        self.step = max(self.step, step)

    def seconds(self, usual_s: float) -> float:
        """Return how long this operator takes over what usually takes `usual_s`."""
        return usual_s * self.profile.pace * self.rng.uniform(0.88, 1.14)

    def makes_mistake(self, mistake: OperatorMistake, likelihood: float = 1.0) -> bool:
        """True if a mistake that was drawn for this take happens now. It is then used up."""
        if mistake in self._pending_mistakes and self.rng.random() < likelihood:
            self._pending_mistakes.remove(mistake)
            return True
        return False

    def position_noise_m(self, expert_m: float, beginner_m: float) -> Floats:
        """Draw an aiming error, whose spread lies between an expert's and a beginner's."""
        spread = expert_m + (beginner_m - expert_m) * self.profile.clumsiness
        return np.asarray(np.clip(self.rng.normal(0, 1, 3), -2, 2) * spread * (1, 1, 0.4))

    def holds(self, hand: OperatorHand, prop: str) -> bool:
        """True if the operator believes that the prop is in this hand."""
        if prop in self._imagined:
            return self._imagined[prop][0] is hand
        return hand.arm in self.world.holders(prop)

    def fails_with(self, prop: str, *ways: SmoothFailure) -> bool:
        """True if this take is to fail smoothly with this prop: in one of these ways, if any are given."""
        return prop == self.failing_prop and self.failure in (ways or tuple(SmoothFailure))

    def believed_pose(self, prop: str) -> Pose:
        """Return where the operator takes a prop to be, which is where it is unless they lost it unawares."""
        if prop not in self._imagined:
            return self.world.pose(prop)
        hand, pose, pinch = self._imagined[prop]
        return pose.carried(pinch, self.world.pinch(hand.arm))

    def take_over(self, hand: OperatorHand, prop: str) -> None:
        """Note that a hand has closed on a prop in the other, so that an imagined one changes hands too."""
        if prop in self._imagined:
            self._imagined[prop] = hand, self.believed_pose(prop), self.world.pinch(hand.arm)

    def release_unneeded_hands(self, unless_holding: Mapping[OperatorHand, str]) -> Script[None]:
        """After a take-over, send home the hands that are not already doing their part."""
        for hand, prop in unless_holding.items():
            if np.abs(hand.goal_rad - hand.start_rad).max() > _AWAY_FROM_START_RAD and not self.holds(
                hand, prop
            ):
                yield from self.let_go(hand)
                yield go_home(hand, self.seconds(0.95))

    def grasp_of(
        self, hand: OperatorHand, prop: str, along_m: float = 0.0, rise_m: float = 0.0, tilt_rad: float = 0.0
    ) -> Pose | None:
        """Return the most comfortable reachable grasp of a prop, or None.

        On a long object, `along_m` moves the grasp towards the hand.
        """
        pose, shape = self.world.pose(prop), self.world.scene.prop(prop).shapes[0]
        x, y, z = pose.position_m
        easiest = atan2(y - hand.side * 0.22, x + 0.05) + self._yaw_habit_rad
        if shape.form == "sphere" or (
            shape.form == "cylinder" and abs(pose.rotation[2, 2]) > _UPRIGHT_AXIS_Z
        ):
            yaws = [easiest]
        else:
            level = [axis for axis in range(3) if abs(pose.rotation[2, axis]) < _LEVEL_AXIS_Z]
            axes = [axis for axis in level if 2 * shape.half_m[axis] < _WIDEST_GRASP_M]
            if shape.form == "cylinder":
                axes = [2]
            across = [atan2(-pose.rotation[0, axis], pose.rotation[1, axis]) for axis in axes]
            yaws = [
                yaw + turn
                for yaw in across
                for turn in (-pi, 0, pi)
                if abs(yaw + turn - easiest) < _MAX_GRASP_YAW_RAD
            ]
        grasps = [
            Pose(
                np.array(
                    [
                        x - along_m * np.cos(yaw),
                        y - along_m * np.sin(yaw),
                        max(z + rise_m, TABLE_Z_M + _LOWEST_PINCH_M),
                    ]
                ),
                pointing(yaw, tilt_rad + self._tilt_rad),
            )
            for yaw in sorted(yaws, key=lambda yaw: abs(yaw - easiest))
        ]
        in_reach = (grasp for grasp in grasps if self.shortfall_m(hand, grasp) < _MAX_REACH_ERROR_M)
        return next(in_reach, None) if z > TABLE_Z_M - _FALLEN_M else None

    def shortfall_m(self, hand: OperatorHand, pose: Pose) -> float:
        return float(
            np.linalg.norm(
                pinch_at(hand.robot, hand.arm, hand.angles_for(pose)[:-1]).position_m - pose.position_m
            )
        )

    def approach(self, hand: OperatorHand, grasp: Pose) -> float:
        """Start moving to above a grasp, opening the gripper on the way, and return how long it takes."""
        hover = grasp.shifted(up(self.rng.uniform(0.055, 0.08)) + self.position_noise_m(0.004, 0.012))
        hand.grip(self.rng.uniform(0.44, 0.54), self.seconds(0.6))
        return self.travel(hand, hover)

    def travel(self, hand: OperatorHand, pose: Pose) -> float:
        """Start a long stroke, and return how long it takes. It curves, and an unpractised one overshoots."""
        way = pose.position_m - hand.goal.position_m
        duration_s = self.seconds(0.55 + 2.4 * float(np.linalg.norm(way)))
        if self.rng.random() < 0.08 + 0.6 * self.profile.clumsiness:
            beyond = way * (1, 1, 0) * self.rng.uniform(0.1, 0.18 + 0.2 * self.profile.clumsiness)
            duration_s = hand.move(pose.shifted(beyond), 0.9 * duration_s)
            return 0.9 * duration_s + hand.move(pose, self.seconds(0.5), 0.9 * duration_s)
        bow = (self.position_noise_m(0.05, 0.09) + up(self.rng.uniform(0, 0.1))) * np.linalg.norm(way)
        duration_s = hand.move(pose.shifted(bow), duration_s)
        return 0.5 * duration_s + hand.move(pose, 0.55 * duration_s, 0.5 * duration_s)

    def maybe_pause(self, hand: OperatorHand, likelihood: float) -> Script[None]:
        """Hesitate or freeze, if that mistake happens now."""
        if self.makes_mistake(OperatorMistake.FREEZE, likelihood):
            yield hand.busy_s + self.rng.uniform(3.6, 6.0)
        elif self.makes_mistake(OperatorMistake.HESITATE, likelihood):
            yield hand.busy_s
            pause_s = self.rng.uniform(1.2, 2.4)
            hand.move(hand.goal.shifted(self.position_noise_m(0.002, 0.003)), pause_s)
            yield pause_s

    def pick(
        self, hand: OperatorHand, prop: str, find: Callable[[], Pose | None], lift_m: float = 0.07
    ) -> Script[bool]:
        """Grasp and begin to lift, trying again after a miss. False if the operator gives up."""
        if self.holds(hand, prop):
            yield hand.grip(0.0, self.seconds(0.2))
            is_low = hand.goal.position_m[2] < TABLE_Z_M + 0.1
            yield hand.move(hand.goal.shifted(up(lift_m * is_low)), self.seconds(0.6))
            return True
        for _ in range(_TRIES):
            if (grasp := find()) is None:
                return False
            away_m = np.linalg.norm((grasp.position_m - hand.goal.position_m) * (3, 3, 1))
            if not _HOVER_M[0] < away_m < _HOVER_M[1]:
                yield 0.8 * self.approach(hand, grasp)
            else:
                hand.grip(0.5, self.seconds(0.3))
                yield 0.7 * hand.busy_s
            yield from self.maybe_pause(hand, 0.5)
            grasp = find() or grasp
            aim = grasp.shifted(self.position_noise_m(0.001, 0.003) * (1, 1, 0.3))
            misses_unawares = self.fails_with(prop, SmoothFailure.MISSED)
            if misses_unawares:
                self._imagined[prop] = hand, self.world.pose(prop), grasp
            if misses_unawares or self.makes_mistake(OperatorMistake.MISS, 0.7):
                # Depth is hard to judge from behind the arms: the fingers close short of the object.
                aim = aim.shifted(aim.rotation[:, 2] * 0.03 + up(self.rng.uniform(0.022, 0.03)))
            yield 0.92 * hand.move(aim, self.seconds(0.7))
            yield hand.grip(self.rng.uniform(0.0, 0.03), self.seconds(0.35)) + self.seconds(0.08)
            yield 0.6 * hand.move(aim.shifted(up(lift_m)), self.seconds(0.6))
            if self.holds(hand, prop):
                return True
            yield hand.busy_s + self.seconds(0.2)
        return False

    def hand_pose_for(self, hand: OperatorHand, prop: str, goal: Pose) -> Pose:
        """Return where the hand must be for the prop in it to be at `goal`."""
        return self.world.pinch(hand.arm).carried(self.believed_pose(prop), goal)

    def carry(self, hand: OperatorHand, prop: str, pose: Pose) -> Script[bool]:
        """Take the hand to `pose`. False if the prop does not arrive with it."""
        if self.fails_with(prop, SmoothFailure.SLIPPED) and prop not in self._imagined:
            self._imagined[prop] = hand, self.world.pose(prop), self.world.pinch(hand.arm)
            hand.grip(self._opening_rad(hand) + 0.06, 0.2)
            hand.grip(0.0, 0.3, 0.45)
        elif self.makes_mistake(OperatorMistake.LOOSEN, 0.7):
            hand.grip(0.36, 0.25, 0.1)
        yield 0.85 * self.travel(hand, pose)
        if not self.holds(hand, prop):
            yield hand.busy_s + self.seconds(0.5)
            return False
        yield from self.maybe_pause(hand, 0.6)
        return True

    def _opening_rad(self, hand: OperatorHand) -> float:
        return float(hand.robot.openings_rad(self.world.position_rad)[hand.arm])

    def let_go(self, hand: OperatorHand) -> Script[None]:
        opening_rad = self._opening_rad(hand) + self.rng.uniform(0.1, 0.14)
        yield hand.grip(min(opening_rad, 0.75), self.seconds(0.3)) + self.seconds(0.05)

    def withdraw(self, hand: OperatorHand, likelihood: float = 1.0) -> Script[None]:
        """Set off for the start pose, perhaps carelessly, and go on once the hand is out of the way."""
        lunges = self.makes_mistake(OperatorMistake.LUNGE, likelihood)
        if lunges or self.makes_mistake(OperatorMistake.STRAY, likelihood):
            yield hand.busy_s
            yield 0.8 * hand.move(hand.goal.shifted(up(0.08)), self.seconds(0.45))
            start = pinch_at(hand.robot, hand.arm, hand.start_rad[:-1])
            if lunges:
                beyond = hand.angles_for(start.shifted((0.0, hand.side * 0.02, 0.05)))
                yield hand.lunge_to(beyond, self.rng.uniform(1.3, 2.0)) + self.seconds(0.3)
            else:
                aside = (0.0, hand.side * self.rng.uniform(0.2, 0.28), self.rng.uniform(0.04, 0.14))
                wide = Pose(start.position_m + aside, pointing(hand.side * 0.5, 1.0))
                yield hand.move(wide, self.seconds(1.3)) + self.seconds(0.2)
        yield 0.45 * go_home(hand, self.seconds(0.95))
