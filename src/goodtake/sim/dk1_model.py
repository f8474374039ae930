"""Builds two DK1 arms in MuJoCo from the dimensions and masses in the maker's URDF.

The links are plain boxes around the joints, and use none of the maker's meshes. The URDF's inertias are not
used: each link has that of a box of its mass.
"""

from functools import cache

import numpy as np

from goodtake.robots import dk1
from goodtake.robots.embodiment import Arm
from goodtake.robots.kinematics import Vector
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.sim_robot import SIDES, SimRobot, arm_contact, mujoco
from goodtake.sim.solids import Colour, VisualPart, box

SPACING_M = 0.5
FINGER_TRAVEL_M = 0.045
_EMBODIMENT = dk1.mounted_dk1(SPACING_M)
_ORIGIN_M = (0.0, 0.0, TABLE_Z_M)
_BLACK, _SILVER, _RUBBER = (52, 54, 60), (196, 200, 208), (236, 122, 40)
_LINK_BOXES: tuple[tuple[Vector, Vector, Colour], ...] = (
    ((0.01, 0, 0.025), (0.035, 0.035, 0.035), _BLACK),
    ((-0.132, 0, 0), (0.155, 0.025, 0.022), _SILVER),
    ((0.122, 0, 0.055), (0.14, 0.022, 0.02), _SILVER),
    ((0.035, 0, 0.025), (0.045, 0.028, 0.028), _BLACK),
    ((0.005, 0, -0.03), (0.027, 0.028, 0.03), _BLACK),
    ((0.045, 0, 0), (0.04, 0.055, 0.025), _BLACK),
)
"""The centre, half size and colour of the box that stands for each link, in its joint's frame."""
_FINGER_KG, _FINGER_HALF_M, _FINGER_X_M = 0.05, (0.042, 0.004, 0.008), 0.125
_GRIPPER_PER_OPENING = dk1.GRIPPER_TRAVEL_RAD * 0.19 / (2 * FINGER_TRAVEL_M)
_HAND_QUAT = (np.sqrt(0.5), 0.0, -np.sqrt(0.5), 0.0)
"""Turns the last link's frame, whose x runs along the fingers, into a hand's."""


@cache
def _built() -> tuple["mujoco.MjSpec", tuple[VisualPart, ...]]:
    spec, parts = mujoco.MjSpec(), list[VisualPart]()
    spec.compiler.degree = False
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    for arm in _EMBODIMENT.arms:
        _add_arm(spec, arm, parts)
    return spec, tuple(parts)


def _add_arm(spec: "mujoco.MjSpec", arm: Arm, parts: list[VisualPart]) -> None:
    def add_box(
        body: "mujoco.MjsBody", centre_m: Vector, half_m: Vector, colour: Colour, **more: object
    ) -> None:
        solid = {"type": mujoco.mjtGeom.mjGEOM_BOX, "pos": centre_m, "size": half_m, "friction": (0.5, 0, 0)}
        body.add_geom(**solid | arm_contact(arm.name) | more)
        parts.append(VisualPart(body.name, box(half_m).moved(centre_m, np.eye(3)), colour))

    name, joints = f"dk1_{arm.name}", _EMBODIMENT.joints[arm.joints]
    body = spec.worldbody.add_body(name=f"{name}_base", pos=_ORIGIN_M)
    _, base_y_m, base_z_m = arm.chain.offsets_m[0]
    add_box(body, (0, base_y_m, base_z_m / 2), (0.04, 0.04, base_z_m / 2), _BLACK)
    links = zip(joints, arm.chain.offsets_m, arm.chain.axes, dk1.LINKS, _LINK_BOXES, strict=True)
    for number, (joint, offset_m, axis, (mass_kg, centre_m), solid) in enumerate(links, 1):
        body = body.add_body(name=f"{name}_link{number}", pos=offset_m, explicitinertial=True)
        body.mass, body.ipos, body.inertia = mass_kg, centre_m, _inertia_of_box(mass_kg, solid[1])
        body.add_joint(name=f"{name}_joint{number}", axis=axis, range=(joint.lower_rad, joint.upper_rad))
        add_box(body, *solid)
    body.add_body(name=f"{name}_hand", quat=_HAND_QUAT)
    for number, side in ((1, 1), (2, -1)):
        finger = body.add_body(name=f"{name}_finger{number}", explicitinertial=True)
        finger.mass, finger.ipos = _FINGER_KG, (dk1.FINGERS_CENTRE_M[0], side * 0.04, 0)
        finger.inertia = _inertia_of_box(_FINGER_KG, _FINGER_HALF_M)
        slide = {"type": mujoco.mjtJoint.mjJNT_SLIDE, "axis": (0, -side, 0), "range": (0, FINGER_TRAVEL_M)}
        finger.add_joint(name=f"{name}_finger_joint{number}", solref_limit=(0.004, 1), **slide)
        centre_m = (_FINGER_X_M, side * (FINGER_TRAVEL_M + _FINGER_HALF_M[1]), 0)
        add_box(finger, centre_m, _FINGER_HALF_M, _RUBBER, condim=4, friction=(1, 0.01, 0))
    mirrored = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT,
        name1=f"{name}_finger_joint1",
        name2=f"{name}_finger_joint2",
        solref=(0.004, 1),
    )
    mirrored.data[:2] = 0, 1


def _inertia_of_box(mass_kg: float, half_m: Vector) -> list[float]:
    squares = np.square(half_m)
    return list(mass_kg / 3 * (squares.sum() - squares))


DK1_BODIES = SimRobot(
    _EMBODIMENT,
    lambda: _built()[0].copy(),
    lambda: _built()[1],
    joints=tuple(
        f"dk1_{side}_{joint}"
        for side in SIDES
        for joint in (*(f"joint{n}" for n in range(1, 7)), "finger_joint1")
    ),
    per_rad=(*[1.0] * 6, FINGER_TRAVEL_M / dk1.GRIPPER_TRAVEL_RAD) * 2,
    hands=tuple(f"dk1_{side}_hand" for side in SIDES),
    fingers=tuple((f"dk1_{side}_finger1", f"dk1_{side}_finger2") for side in SIDES),
    pinch_m=(0.0, 0.0, -0.155),
    start_rad=np.array([0, 0.95, 0.95, -0.85, 0, 0, 1.7] * 2),
    posture_rad=np.array([0, 1.2, 1.0, -0.8, 0, 0]),
    mirror=np.array([-1, 1, 1, 1, -1, -1]),
    elbow=(2, 0.03),
    gripper_per_opening=(-_GRIPPER_PER_OPENING,) * 2,
    hand_rotation=np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
    origin_m=_ORIGIN_M,
)
