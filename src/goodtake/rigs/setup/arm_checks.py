"""The part of `rig check` that listens to the arms. It switches nothing on."""

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.composed_arms import ComposedArms
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.followers.lerobot import LeRobotFollower
from goodtake.rigs.health import HealthMonitor
from goodtake.rigs.interface import FollowerSample, LeaderSample, Rig
from goodtake.rigs.setup.guard_checks import check_guards
from goodtake.rigs.setup.passive_recording import connected, ticks
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.rigs.setup.weighing import powered_slots
from goodtake.rigs.stepped import clock_of
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.rigs.wire import encoder_zero
from goodtake.robots.kinematics import Floats

_LISTENING_S = 0.5
"""How long the arms are read to count lost replies, and then at most again for a clean sample."""
_MAX_LOST_SHARE = 0.01
"""The share of the motors' replies that may be lost before the wiring is suspected."""


def check_arms(rig: Rig) -> tuple[list[RigCheckResult], Floats | None]:
    """Read the arms, and return what is wrong with them, and the followers' pose if they could be read."""
    health, asked = HealthMonitor(rig.info), 0
    now_ns = clock_of(rig)
    try:
        with connected(rig.arms()) as arms:
            for _ in ticks(rig, _LISTENING_S):
                followers, leaders, asked = arms.read_followers(), arms.read_leaders(), asked + 1
            # A busy computer can make one sample look old, but only a silent motor makes all of them.
            for _ in ticks(rig, _LISTENING_S):
                followers, leaders = arms.read_followers(), arms.read_leaders()
                troubles = [
                    health.follower_problem(followers, now_ns()),
                    health.leader_problem(leaders, now_ns()),
                ]
                if not any(troubles):
                    break
    except GoodtakeError as error:
        return [RigCheckResult("arms", "fail", line) for line in str(error).splitlines()], None

    results = [_result_of(trouble) for trouble in (*troubles, health.overheating(followers)) if trouble]
    if all(result.status != "fail" for result in results):
        results += _wrong_zeros(rig, followers, leaders)
        warnings = (*health.warnings(followers), *leaders.warnings, *health.left_on(followers))
        results += [RigCheckResult("arms", "warn", warning) for warning in warnings]
    results += _unweighed_leaders(rig)
    parts = arms.followers if isinstance(arms, ComposedArms) else ()
    if any(isinstance(part, LeRobotFollower) and not part.can_switch_off for part in parts):
        message = "LeRobot gives no way to switch this robot's motors off, so park and release leave them on."
        results.append(RigCheckResult("arms", "warn", message, "Cut its power before you handle it."))
    joints = len(followers.position_rad)
    if followers.lost_replies > max(_MAX_LOST_SHARE * asked * joints, joints):
        message = f"{followers.lost_replies} of about {asked * joints} replies from the followers were lost."
        results.append(RigCheckResult("arms", "warn", message, "Check the CAN cables and their termination."))
    hottest_c = np.fmax.reduce(followers.temperature_c)
    heat = "" if np.isnan(hottest_c) else f"; the warmest motor is at {hottest_c:.0f} °C"
    leaders_too = "All" if rig.info.jog_leader else "The leaders and all"
    fine = RigCheckResult("arms", "ok", f"{leaders_too} {joints} joints of the followers answer{heat}.")
    return [*(results or [fine]), *check_guards(rig, followers)], followers.position_rad


def _result_of(trouble: StopReason) -> RigCheckResult:
    """Return a problem with the arms as a check's result. A tripped motor only warns: the station
    clears it.
    """
    if trouble.cause is StopCause.MOTOR_FAULT:
        return RigCheckResult(
            "arms", "warn", trouble.reason, "Clear the fault at the station before you engage."
        )
    return RigCheckResult("arms", "fail", trouble.reason)


def _unweighed_leaders(rig: Rig) -> list[RigCheckResult]:
    """Return a failure for each leader that is to be powered, and whose weight is not known."""
    advice = f"Run `goodtake rig calibrate {rig.info.name} --only leaders`."
    return [
        RigCheckResult("arms", "fail", f"The {slot.label} has not been weighed since it was zeroed.", advice)
        for slot in powered_slots(rig)
        if isinstance(rig, FileRig) and rig.zeros and not rig.weight_of(slot)
    ]


def _wrong_zeros(rig: Rig, followers: FollowerSample, leaders: LeaderSample) -> list[RigCheckResult]:
    """Return a result for each zeroed joint that reads so far outside its range that its zero is wrong."""
    if not isinstance(rig, FileRig) or rig.zeros is None:
        return []
    advice = f"Run `goodtake rig calibrate {rig.name} --only zeros`."
    # A leader can be pushed past its follower's limits, so there it is only a suspicion.
    readings = [("leader", leaders.position_rad)]
    if rig.file.zero_pose:
        readings.insert(0, ("follower", followers.position_rad))
    return [
        RigCheckResult(
            "arms",
            "fail" if role == "follower" else "warn",
            encoder_zero.wrong_zero_message(
                slot.label.replace("follower", role), slot.joints[index], position_rad[slot.span][index]
            ),
            advice,
        )
        for role, position_rad in readings
        for slot in rig.follower_slots
        for index in encoder_zero.implausible(slot.joints, position_rad[slot.span])
    ]
