"""Guided zeroing of the encoders. A person poses the limp arms; only a DK1's grippers are ever driven."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from math import radians, tau

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.calibration import EncoderZeros
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import Arms
from goodtake.rigs.schema.rig import DeviceSlot, FollowerSlot
from goodtake.rigs.setup.passive_recording import connected, ticks
from goodtake.rigs.setup.prompter import CalibrationPrompter
from goodtake.rigs.stepped import clock_of
from goodtake.rigs.wire import encoder_zero
from goodtake.rigs.zero_pose import ZeroPose
from goodtake.robots.embodiment import Joint
from goodtake.robots.kinematics import Floats

_MOVED_RAD = radians(15)
"""How far a joint must turn for its arm to count as the one that was moved. A bump moves it less."""
_MOVE_TIMEOUT_S = 60.0
"""How long a person gets to walk to an arm and move it."""
_STILL_RAD, _STILL_S = radians(1), 0.2
"""An arm is held still if no joint moves this far in this time."""
_ANSWER_TIMEOUT_S = 2.0
"""How long to wait for every motor to answer anew before one counts as silent."""
_BY_HAND_RAD = radians(3)
"""About how well a person poses a joint by eye. A motor's zero that is this close is the better one."""
_AGAINST_A_STOP_RAD = radians(1)
"""How far a motor's zero may be off, and still be kept, in a jig or for a closed gripper.

Only backlash is left there.
"""


def measure_zeros(
    rig: FileRig, prompter: CalibrationPrompter, keep_motor_zeros: bool = False
) -> EncoderZeros:
    """Find what each encoder reads at its joint's zero, and tell the person where each zero came from.

    A motor keeps its own zero where the held pose agrees with it, and the pose gives the others.
    With `keep_motor_zeros` no pose is asked for, and only a zero that cannot be right is refused.
    """
    zeros_rad = np.zeros((2, len(rig.info.embodiment.joints)))
    with connected(rig.unzeroed_arms()) as arms:
        require_limp(rig, arms)
        poses = [(slot, rig.file.zero_pose) for slot in rig.follower_slots]
        for slot, pose in [*poses, *((slot, slot.settings.zero_pose) for slot in rig.leader_slots)]:
            if pose:
                _identify(rig, arms, prompter, slot)
                found_rad = _zeros_of(rig, arms, prompter, slot, pose, keep_motor_zeros)
                _part_of(zeros_rad, slot)[: len(found_rad)] = found_rad
        if keep_motor_zeros:
            prompter.say(
                "The motors' own zeros were kept without comparing them with a pose. To have them compared, "
                "calibrate without --keep-motor-zeros."
            )
        if rig.file.zero_pose and not rig.file.zero_pose.includes_gripper:
            grippers = [slot.span.stop - 1 for slot in rig.follower_slots]
            zeros_rad[0, grippers] = rig.file.home_grippers(arms.followers, prompter.ask)
    followers_rad, leaders_rad = map(tuple, zeros_rad.tolist())
    return EncoderZeros(
        measured_at=datetime.now(UTC),
        robot=rig.file.robot,
        devices=rig.info.devices,
        followers_rad=followers_rad,
        leaders_rad=leaders_rad,
    )


def require_limp(rig: FileRig, arms: Arms) -> None:
    """Raise GoodtakeError if a follower's motor is on, since the arm then cannot be moved by hand."""
    switched_on = arms.read_followers().switched_on
    for slot in rig.follower_slots:
        if any(slot.span.start <= joint < slot.span.stop for joint in switched_on):
            raise GoodtakeError(
                f"The {slot.label} was left switched on, so it cannot be moved by hand. "
                "Support it, and switch its power off and on."
            )


def _zeros_of(
    rig: FileRig,
    arms: Arms,
    prompter: CalibrationPrompter,
    slot: DeviceSlot,
    pose: ZeroPose,
    keep_motor_zeros: bool,
) -> Floats:
    """Return the zeros of one arm's joints, without its gripper's if the pose leaves that out."""
    joints = slot.joints if pose.includes_gripper else slot.joints[:-1]
    jig_pose_deg = slot.jig_pose_deg if isinstance(slot, FollowerSlot) else None
    pose_rad = np.radians(jig_pose_deg or [0.0] * len(joints))[: len(joints)]
    if keep_motor_zeros:
        if isinstance(slot, FollowerSlot):
            _require_plausible(slot.label, joints, _part_of(_read(arms), slot)[: len(joints)] + pose_rad)
        return -pose_rad
    in_jig = any(jig_pose_deg or ())
    jig = "in its jig, with the gripper closed" if pose.includes_gripper else "in its jig"
    request = f"Put the {slot.label} {jig if in_jig else pose.in_words}."
    reading_rad = _still_reading(rig, arms, slot, prompter.ask, request)[: len(joints)]
    offsets_rad, summary = _choose_zeros(joints, reading_rad, in_jig)
    prompter.say(f"{slot.label.capitalize()}: {summary}")
    return np.asarray(offsets_rad - pose_rad)


def _choose_zeros(joints: Sequence[Joint], reading_rad: Floats, in_jig: bool) -> tuple[Floats, str]:
    """Return each encoder's offset from its reading in the zero pose, and a summary of which were kept."""
    turns_rad = np.round(reading_rad / tau) * tau
    error_rad = reading_rad - turns_rad
    tolerances_rad = [_AGAINST_A_STOP_RAD if in_jig or joint.is_gripper else _BY_HAND_RAD for joint in joints]
    agrees = np.abs(error_rad) <= tolerances_rad
    kept = [encoder_zero.short_name(joints[index]) for index in np.flatnonzero(agrees)]
    posed = [
        f"{encoder_zero.short_name(joints[index])} ({np.degrees(error_rad[index]):+.0f}°)"
        for index in np.flatnonzero(~agrees)
    ]
    parts = [f"kept the motor's own zero for {', '.join(kept)}, where the pose agrees"] if kept else []
    if posed:
        parts.append(f"took the zero from the pose for {', '.join(posed)}, where the motor's own differs")
    return np.where(agrees, turns_rad, reading_rad), f"{'; '.join(parts)}."


def _require_plausible(label: str, joints: Sequence[Joint], position_rad: Floats) -> None:
    position_rad = position_rad - encoder_zero.whole_turns_rad(joints, position_rad)
    if wrong := encoder_zero.implausible(joints, position_rad):
        reading = encoder_zero.wrong_zero_message(label, joints[wrong[0]], position_rad[wrong[0]])
        raise GoodtakeError(f"{reading} Its own zero is wrong: calibrate without --keep-motor-zeros.")


def _read(arms: Arms) -> Floats:
    """Return the angles [2, joints] of the followers and of the leaders."""
    return np.array([arms.read_followers().position_rad, arms.read_leaders().position_rad])


def _part_of(angles_rad: Floats, slot: DeviceSlot) -> Floats:
    """Return a view of one device's angles among those [2, joints] of the followers and the leaders."""
    return angles_rad[0 if isinstance(slot, FollowerSlot) else 1, slot.span]


def _identify(rig: FileRig, arms: Arms, prompter: CalibrationPrompter, slot: DeviceSlot) -> None:
    """Have the person move one arm, and raise GoodtakeError if another moves.

    Swapped plugs would have a leader drive the other side's follower, or switch a leader on.
    """
    slots = [*rig.follower_slots, *rig.leader_slots]
    is_arm = [not joint.is_gripper for joint in rig.info.embodiment.joints]
    _await_answers(rig, arms)
    before = _read(arms)
    prompter.say(f"Move the {slot.label} a little, by hand.")
    for _ in ticks(rig, _MOVE_TIMEOUT_S):
        moved_rad = np.abs(_read(arms) - before) * is_arm
        if moved_rad.max() > _MOVED_RAD:
            if (found := slots[np.argmax([_part_of(moved_rad, each).max() for each in slots])]) != slot:
                raise GoodtakeError(
                    f"The arm that moved is the one that the rig file calls the {found.label}. "
                    f"If you moved the {slot.label}, exchange those two devices in the rig file."
                )
            return
    _await_answers(rig, arms)
    raise GoodtakeError(f"No arm moved in {_MOVE_TIMEOUT_S:g} s. Is the {slot.label} one of this rig's?")


def _still_reading(
    rig: FileRig, arms: Arms, slot: DeviceSlot, ask: Callable[[str], None], request: str
) -> Floats:
    """Ask for a pose until the arm is held still, and return its mean reading."""
    ask(request)
    while True:
        _await_answers(rig, arms)
        readings = np.array([_part_of(_read(arms), slot) for _ in ticks(rig, _STILL_S)])
        if np.ptp(readings, axis=0).max() < _STILL_RAD:
            return np.asarray(readings.mean(axis=0))
        ask(f"It was still moving. {request}")


def _await_answers(rig: FileRig, arms: Arms) -> None:
    """Wait until every device answers anew, or a silent motor would be zeroed at an old reading."""
    since_ns = clock_of(rig)()
    for _ in ticks(rig, _ANSWER_TIMEOUT_S):
        followers, leaders = arms.read_followers(), arms.read_leaders()
        if min(followers.captured_mono_ns.min(), leaders.captured_mono_ns) > since_ns:
            return
    silent = rig.info.embodiment.joints[followers.captured_mono_ns.argmin()].name
    raise GoodtakeError(
        f"{leaders.problem or f'The motor of {silent} has gone silent.'} Nothing was changed."
    )
