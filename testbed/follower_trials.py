"""Trials of the followers' control on a twin: lifting a sheet, and swinging into a post."""

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.sim.inverse_kinematics import pointing, solve
from goodtake.sim.props import Prop, Shape
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.bodies import PlantErrors
from testbed.twins import following, lead

HEAVY, LIGHT = PlantErrors(1.15, 1.5), PlantErrors(0.85, 0.5)
IMPEDANCE = 'control_mode = "impedance"'
DK1_LIMITS_NM = np.array([9, 21, 14, 5, 5, 5])


def lead_hands_to(plant, station, poses, seconds):
    """`poses` has the wanted pose of some arms' fingertips, by arm."""
    robot, target_rad = plant.followers.robot, plant.leading_hands.target_rad.copy()
    for arm, pose in poses.items():
        joints = robot.embodiment.arms[arm].joints
        target_rad[joints] = solve(robot, arm, pose, target_rad[joints], target_rad[joints])
    lead(plant, station, target_rad - plant.leading_hands.target_rad, seconds)


def lead_gripper_to(plant, station, opening_rad):
    robot, change_rad = plant.followers.robot, np.zeros_like(plant.leading_hands.target_rad)
    gripper = robot.embodiment.arms[0].gripper
    change_rad[gripper] = robot.gripper_rad(0, opening_rad) - plant.leading_hands.target_rad[gripper]
    lead(plant, station, change_rad, 0.4)
    station.advance(0.2)


def lifted_sheet_m(make, errors, root):
    """Pinch a sheet of 1 mm and 100 g that stands on its edge, and raise the hand by 6 cm."""
    with following(make, root, errors) as (plant, station):
        grasp = Pose(np.array([0.3, 0.22, TABLE_Z_M + 0.09]), pointing(0))
        lead_hands_to(plant, station, {0: grasp}, 1)
        station.advance(0.3)
        pinch = plant.followers.pinch(0)
        sheet = Prop("sheet", (Shape("box", (0.015, 0.0005, 0.05), (200, 200, 200)),), 0.05, 0.1)
        scene = Scene((sheet.at(tuple(pinch.position_m[:2] - 0.005 * pinch.rotation[:2, 0]), pinch.yaw_rad),))
        plant.followers = plant.followers.with_scene(scene, plant.followers.settings)
        # Damping keeps it from toppling until it is gripped. A person squeezes a trigger against its stop.
        plant.followers.model.dof_damping[-3:] = 0.05
        lead_gripper_to(plant, station, 0)
        plant.leading_hands.target_rad[plant.followers.robot.embodiment.arms[0].gripper] += {
            "openarm": -0.1,
            "dk1": 1,
        }[make]
        station.advance(0.3)
        plant.followers.model.dof_damping[-3:] = 0
        lead_hands_to(plant, station, {0: grasp.shifted((0, 0, 0.06))}, 0.6)
        station.advance(0.5)
        return plant.followers.pose("sheet").position_m[2] - TABLE_Z_M - 0.05


def swing_into_post(settings, errors, seconds, root):
    """Swing an arm into a post. Return the peak share of a torque limit, the status and the last push."""
    with following("dk1", root, errors, settings) as (plant, station):
        x_m, y_m, _ = plant.followers.pinch(0).position_m
        post = Prop("post", (Shape("box", (0.12, 0.02, 0.2), (0, 0, 0)),), 0.2).at((x_m - 0.03, y_m + 0.13))
        plant.followers = plant.followers.with_scene(Scene((post,)), plant.followers.settings)
        peaks_nm, start_rad = np.zeros(6), plant.leading_hands.target_rad.copy()
        for time_s in np.arange(0, seconds + 0.5, 0.005):
            plant.leading_hands.target_rad = start_rad + np.eye(14)[0] * 0.9 * min(time_s / seconds, 1)
            station.advance(0.005)
            peaks_nm = np.maximum(peaks_nm, abs(plant.followers.torque_nm[:6]))
        return (peaks_nm / DK1_LIMITS_NM).max(), station.status().arms, abs(plant.followers.torque_nm[0])
