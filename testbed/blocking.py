"""An experiment on an emulated workstation: a follower that grips something is led into an obstacle.

Everything is measured at the emulated motors, and nothing is taken from goodtake's own account.
"""

import time
from dataclasses import dataclass
from math import inf

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmsStatus
from goodtake.rigs.rig_file import load_rig
from testbed.bench_motors import Obstacle
from testbed.recording_process import kill_control_process
from testbed.toy_rig import follow
from testbed.workstation import Workstation

# The defaults, as docs/safety.md states them.
MOST_NM = {"dk1": [9, 21, 14, 5, 5, 5, inf], "openarm-v2": [25, 25, 14, 14, 5, 5, 5, inf]}
MOST_ERROR_DEG = {"dk1": [20] * 7, "openarm-v2": [20] * 4 + [30] * 4}
_CLEARANCE_RAD, _TRAVEL_RAD = 0.1, 0.9


@dataclass(frozen=True)
class Blocked:
    joint_name: str
    arms: ArmsStatus
    reaction_s: float
    """From passing either limit until the motor's target was taken back."""
    most_push_nm: float
    push_after_nm: float
    furthest_drift_deg: float
    """Of any joint, from where it was when the blocked one met the obstacle."""
    grip_before_nm: float
    grip_after_nm: float
    all_on: bool


def block(robot, folder, joint, direction, stiffness_nm_rad, speed_rad_s=1.0):
    with Workstation(robot, folder) as bench:
        rig = load_rig(bench.rig_file)
        try:
            with open_station(rig, folder) as station:
                follow(station)
                obstacle = Obstacle(
                    bench.start_rad[joint] + direction * _CLEARANCE_RAD, direction, stiffness_nm_rad
                )
                return _lead_into(obstacle, bench, station, joint, speed_rad_s)
        finally:
            kill_control_process(rig.info)


def _lead_into(obstacle, bench, station, joint, speed_rad_s):
    width = len(bench.motors) // 2
    at = joint // width * width + width - 1
    motor, gripper, gripping_rad = bench.motors[joint], bench.motors[at], bench.start_rad.copy()
    gripper.stops_rad = (gripper.position_rad,) * 2
    gripping_rad[at] = bench.embodiment.joints[at].closed_rad
    bench.move_leaders(gripping_rad)
    time.sleep(0.4)
    grip_before_nm, touching_rad = abs(gripper.torque_nm), bench.position_rad
    touching_rad[joint], motor.obstacle = obstacle.angle_rad, obstacle
    onward = obstacle.direction * (np.arange(len(gripping_rad)) == joint)
    bench.move_leaders(lambda time_s: gripping_rad + onward * min(speed_rad_s * time_s, _TRAVEL_RAD))

    samples, began_s = [], time.monotonic()
    while time.monotonic() - began_s < _TRAVEL_RAD / speed_rad_s + 0.8:
        samples.append((time.monotonic(), motor.targets[-1], motor.position_rad, motor.torque_nm))
        time.sleep(0.002)
    time_s, target_rad, position_rad, torque_nm = np.array(samples).T
    over = (np.abs(torque_nm) > MOST_NM[bench.robot][joint % width]) | (
        np.degrees(np.abs(target_rad - position_rad)) > MOST_ERROR_DEG[bench.robot][joint % width]
    )
    # The last moment at which the target was still at its furthest into the obstacle.
    onward_rad = obstacle.direction * target_rad
    driven_on = onward_rad >= onward_rad.max() - 0.001
    return Blocked(
        joint_name=bench.embodiment.joints[joint].name,
        arms=station.status().arms,
        reaction_s=time_s[driven_on][-1] - time_s[over][0],
        most_push_nm=max(abs(obstacle.torque_nm(angle)) for angle in position_rad),
        push_after_nm=abs(obstacle.torque_nm(motor.position_rad)),
        furthest_drift_deg=np.degrees(np.abs(bench.position_rad - touching_rad).max()),
        grip_before_nm=grip_before_nm,
        grip_after_nm=abs(gripper.torque_nm),
        all_on=bench.enabled.all(),
    )
