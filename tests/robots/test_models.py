import json

import mujoco
import numpy as np
import pytest
from openarm_mujoco.v2 import openarm_bimanual_xml
from scipy.spatial.transform import Rotation

from goodtake.robots.description import describe, from_description
from goodtake.robots.dk1 import DK1, mounted_dk1
from goodtake.robots.openarm import OPENARM, OPENARM_V1, OPENARM_V2, weight_of


@pytest.fixture(scope="module")
def model():
    return mujoco.MjModel.from_xml_path(openarm_bimanual_xml())


def poses(embodiment, count=20):
    return np.random.default_rng(0).uniform(
        embodiment.lower_rad, embodiment.upper_rad, (count, len(embodiment.joints))
    )


def posed(model, arm, pose):
    data = mujoco.MjData(model)
    joints = [data.joint(f"openarm_{arm.name}_joint{number}") for number in range(1, 8)]
    for joint, angle in zip(joints, pose[arm.joints], strict=True):
        joint.qpos = angle
    mujoco.mj_forward(model, data)
    return data, joints


@pytest.mark.parametrize("arm", OPENARM_V2.arms, ids=lambda arm: arm.name)
class TestOpenArmV2AgainstItsMakersModel:
    def test_joints_and_hand_are_in_the_same_places(self, model, arm):
        for pose in poses(OPENARM_V2):
            data, joints = posed(model, arm, pose)
            points, turns = arm.chain.frames(pose[arm.joints])
            np.testing.assert_allclose(points[:-1], [joint.xanchor for joint in joints], atol=1e-6)
            np.testing.assert_allclose(
                turns[-1].ravel(), data.body(f"openarm_{arm.name}_ee_base_link").xmat, atol=1e-6
            )

    def test_limits(self, model, arm):
        ranges = [model.joint(f"openarm_{arm.name}_joint{number}").range for number in range(1, 8)]
        ours = np.transpose([OPENARM_V2.lower_rad, OPENARM_V2.upper_rad])
        np.testing.assert_allclose(ours[arm.joints], ranges, atol=1e-4)
        finger = model.joint(f"openarm_{arm.name}_finger_joint1").range
        assert np.array_equal(np.sign(ours[arm.gripper]), np.sign(finger))

    def test_the_tool_point_lies_between_the_closed_fingertips(self, model, arm):
        data, _ = posed(model, arm, np.zeros(16))
        tips = []
        for finger in ("inner", "outer"):
            geom = model.geom(f"finger_{finger}_{arm.name}_collision_00")
            start, count = model.mesh_vertadr[geom.dataid[0]], model.mesh_vertnum[geom.dataid[0]]
            placed = data.geom(geom.id)
            tips.append(model.mesh_vert[start : start + count] @ placed.xmat.reshape(3, 3).T + placed.xpos)
        tips = np.concatenate(tips)
        offset = arm.chain.points_m(np.zeros(7))[-1] - (tips.min(axis=0) + tips.max(axis=0)) / 2
        assert np.all(np.abs(offset) < [0.003, 0.003, 0.015])

    def test_holding_torque(self, model, arm):
        for pose in poses(OPENARM_V2):
            _, joints = posed(model, arm, pose)
            # The model's two arms are not quite mirror images: their centres of mass differ by a millimetre.
            ours = weight_of(OPENARM_V2, arm).holding_torque_nm(pose[arm.joints])
            np.testing.assert_allclose(ours, [joint.qfrc_bias[0] for joint in joints], atol=0.03)


def urdf_tool(joints, angles, tool):
    """As a URDF is read: each joint is an offset, a roll and an axis in its parent's frame."""
    place, turn = np.zeros(3), Rotation.identity()
    for (offset, roll, axis), angle in zip(joints, angles, strict=True):
        place += turn.apply(offset)
        turn = turn * Rotation.from_euler("x", roll) * Rotation.from_rotvec(np.multiply(axis, angle))
    return place + turn.apply(tool)


@pytest.mark.parametrize(("arm", "reflect"), [(OPENARM_V1.arms[0], -1), (OPENARM_V1.arms[1], 1)])
def test_openarm_v1_agrees_with_its_urdf(arm, reflect):
    joints = [
        ((0, -0.031 * reflect, 0), reflect * np.pi / 2, (0, 0, 0)),
        ((0, 0, 0.0625), 0, (0, 0, 1)),
        ((-0.0301, 0, 0.06), reflect * np.pi / 2, (-1, 0, 0)),
        ((0.0301, 0, 0.06625), 0, (0, 0, 1)),
        ((0, 0.0315, 0.15375), 0, (0, 1, 0)),
        ((0, -0.0315, 0.0955), 0, (0, 0, 1)),
        ((0.0375, 0, 0.1205), 0, (1, 0, 0)),
        ((-0.0375, 0, 0), 0, (0, reflect, 0)),
    ]
    for pose in poses(OPENARM_V1):
        expected = urdf_tool(joints, [0, *pose[arm.joints]], (0, 0, 0.1801))
        np.testing.assert_allclose(arm.chain.points_m(pose[arm.joints])[-1], expected, atol=2e-4)


def test_a_dk1_rests_folded_and_reaches_out_when_shoulder_and_elbow_open():
    dk1 = mounted_dk1(0.5)
    np.testing.assert_allclose(
        dk1.tools_m(np.zeros(14)), [[0.252, 0.25, 0.16], [0.252, -0.25, 0.16]], atol=1e-3
    )
    stretched = np.array([0, np.pi, np.pi, 0, 0, 0, 0, np.pi / 2, np.pi, np.pi, 0, 0, 0, 0])
    np.testing.assert_allclose(dk1.tools_m(stretched), [[0.78, 0.25, 0.16], [0, 0.53, 0.16]], atol=1e-3)


def test_lerobot_has_a_dk1_in_radians_with_grippers_from_0_open_to_1_closed():
    assert DK1.lerobot_names[5:8] == ("left_joint_6.pos", "left_gripper.pos", "right_joint_1.pos")
    np.testing.assert_allclose(
        DK1.to_lerobot([0.5] * 6 + [DK1.joints[6].closed_rad] + [0] * 7)[5:8], [0.5, 1, 0]
    )


@pytest.mark.parametrize(
    "embodiment", [OPENARM_V2, OPENARM_V1, OPENARM, DK1, mounted_dk1(0.45)], ids=lambda e: e.name
)
def test_a_description_survives_json(embodiment):
    assert from_description(json.loads(json.dumps(describe(embodiment)))) == embodiment
