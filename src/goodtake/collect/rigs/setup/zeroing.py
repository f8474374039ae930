"""Guided zeroing. A person moves the limp arms; the only thing that is ever driven is a DK1's gripper."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from math import radians

import numpy as np

from goodtake.collect.rigs.calibration import Zeros
from goodtake.collect.rigs.damiao_rig import DamiaoRig
from goodtake.collect.rigs.hardware.dk1_follower import home_gripper
from goodtake.collect.rigs.hardware.pair import ArmPair
from goodtake.collect.rigs.sections import Dk1File
from goodtake.collect.rigs.setup.guide import Guide
from goodtake.collect.rigs.setup.watching import connected, ticks
from goodtake.errors import GoodtakeError
from goodtake.robots.kinematics import Floats

_ARMS = ("left follower", "right follower", "left leader", "right leader")
_MOVED_RAD = radians(15)
_STILL_RAD = radians(1)
_PATIENCE_S = 60.0
_STILL_S = 0.2


def measure_zeros(rig: DamiaoRig, guide: Guide, keep_motor_zeros: bool = False) -> Zeros:
    """With `keep_motor_zeros`, the arms were zeroed with their maker's tool, and are only told apart."""
    is_dk1 = isinstance(rig.file, Dk1File)
    poses_rad = np.concatenate([rig.zero_pose_rad, 0 * rig.zero_pose_rad]).reshape(len(_ARMS), -1)
    zeros_rad = -poses_rad
    with connected(rig.unzeroed_arms()) as arms:
        require_limp(arms)
        # A KER has one cable, so its sides cannot be mixed up, and its own jig zeroes it better than a hand.
        for index, arm in enumerate(_ARMS[:2] if rig.file.shared_leader else _ARMS):
            _identify(rig, arms, guide, arm)
            if not keep_motor_zeros:
                request = f"Put the {arm} {_pose_in_words(is_dk1, poses_rad[index])}."
                zeros_rad[index] += _still_reading(rig, arms, index, guide.ask, request)
        if is_dk1:
            zeros_rad[:, -1] = 0  # The triggers' ends are fixed by their build.
            guide.ask("Both grippers will now OPEN under power, to find their end stops. Keep clear of them.")
            zeros_rad[:2, -1] = [home_gripper(follower) for follower in arms.followers]
    followers_rad, leaders_rad = zeros_rad.reshape(2, -1).tolist()
    return Zeros(
        measured_at=datetime.now(UTC),
        robot=rig.file.robot,
        devices=rig.addresses,
        followers_rad=followers_rad,
        leaders_rad=leaders_rad,
    )


def require_limp(arms: ArmPair) -> None:
    for follower in arms.followers:
        if any(motor.state.enabled for motor in follower.bus.motors):
            raise GoodtakeError(
                f"The {follower.bus.label} was left switched on, so it cannot be moved by hand. "
                "Support it, and switch its power off and on."
            )


def _pose_in_words(is_dk1: bool, pose_rad: Floats) -> str:
    if pose_rad.any():
        return "in its jig" if is_dk1 else "in its jig, with the gripper closed"
    if is_dk1:
        return "in its folded rest pose, facing straight ahead with the wrist level and unturned"
    return "hanging straight down, untwisted, with the gripper closed"


def _read(arms: ArmPair) -> Floats:
    """[arm, joint], in the order of _ARMS."""
    followers, leaders = arms.read_followers(), arms.read_leaders()
    return np.concatenate([followers.position_rad, leaders.position_rad]).reshape(len(_ARMS), -1)


def _identify(rig: DamiaoRig, arms: ArmPair, guide: Guide, arm: str) -> None:
    """Swapped plugs would have a leader drive the other side's follower, or switch a leader on."""
    _await_answers(rig, arms)
    before = _read(arms)
    guide.say(f"Move the {arm} a little, by hand.")
    for _ in ticks(rig, _PATIENCE_S):
        moved_rad = np.abs(_read(arms) - before)[:, :-1].max(axis=1)
        if moved_rad.max() > _MOVED_RAD:
            if (found := _ARMS[moved_rad.argmax()]) != arm:
                raise GoodtakeError(
                    f"The arm that moved is the one that the rig file calls the {found}. "
                    f"If you moved the {arm}, exchange those two devices in the rig file."
                )
            return
    _await_answers(rig, arms)
    raise GoodtakeError(f"No arm moved in {_PATIENCE_S:g} s. Is the {arm} one of this rig's?")


def _still_reading(
    rig: DamiaoRig, arms: ArmPair, index: int, ask: Callable[[str], None], request: str
) -> Floats:
    ask(request)
    while True:
        _await_answers(rig, arms)
        readings = np.array([_read(arms)[index] for _ in ticks(rig, _STILL_S)])
        if np.ptp(readings, axis=0).max() < _STILL_RAD:
            return np.asarray(readings.mean(axis=0))
        ask(f"It was still moving. {request}")


def _await_answers(rig: DamiaoRig, arms: ArmPair) -> None:
    """What was last heard dates from before the question, and a silent motor would be zeroed at that."""
    since_ns = time.monotonic_ns()
    for _ in ticks(rig, 2.0):
        followers, leaders = arms.read_followers(), arms.read_leaders()
        if min(followers.captured_mono_ns.min(), leaders.captured_mono_ns) > since_ns:
            return
    silent = rig.info.embodiment.joints[followers.captured_mono_ns.argmin()].name
    raise GoodtakeError(
        f"{leaders.problem or f'The motor of {silent} has gone silent.'} Nothing was changed."
    )
