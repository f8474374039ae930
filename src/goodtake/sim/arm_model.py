"""Loads Enactic's MuJoCo model of the OpenArm v2, and simplifies each link to one solid for collision and
drawing.
"""

from functools import cache
from pathlib import Path

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.inverse_kinematics import MIRROR, START_RAD
from goodtake.sim.settings import PINCH_M
from goodtake.sim.sim_robot import SIDES, SimRobot, arm_contact, mujoco
from goodtake.sim.solids import Colour, Solid, VisualPart, bevelled_bounding_box, box

JOINTS = tuple(
    f"openarm_{side}_{joint}"
    for side in SIDES
    for joint in (*(f"joint{n}" for n in range(1, 8)), "finger_joint1")
)

_BLACK, _GREY, _SILVER, _RUBBER = (52, 54, 60), (88, 92, 100), (196, 200, 208), (236, 122, 40)
_COLOURS: dict[str, Colour] = {"link2": _SILVER, "link4": _SILVER, "link6": _SILVER, "finger": _GREY}
_PAD_HALF_M = (0.0275, 0.00425, 0.0066)
_GRIP_LIMIT_NM = 2.2
_BIG_JOINT_DAMPING_NM_S = 5.0
"""The velocity gain that LeRobot gives the shoulder and the elbow."""
_BIG_JOINT_GAIN = 100
"""In the maker's model, only the shoulder and the elbow have a higher position gain."""


def arms_spec() -> "mujoco.MjSpec":
    """Return a fresh MuJoCo specification of both arms, for a scene to be added to."""
    return _reduced()[0].copy()


def arm_parts() -> tuple[VisualPart, ...]:
    """Return the solids by which the arms are drawn."""
    return _reduced()[1]


@cache
def _reduced() -> tuple["mujoco.MjSpec", tuple[VisualPart, ...]]:
    from openarm_mujoco.v2 import openarm_bimanual_xml

    path = Path(openarm_bimanual_xml())
    if not path.is_file():
        raise GoodtakeError(f"The simulated arms' model is missing: {path}. Reinstall openarm-mujoco.")
    spec = mujoco.MjSpec.from_file(str(path))
    for geom in [geom for geom in spec.geoms if "collision" not in geom.name]:
        spec.delete(geom)
    for mesh in [mesh for mesh in spec.meshes if "collision" not in mesh.name]:
        spec.delete(mesh)
    model = spec.compile()
    parts = tuple(_replace(spec, model, index) for index in range(model.ngeom))
    _tune_motors(spec)
    return spec, parts


def _replace(spec: "mujoco.MjSpec", model: "mujoco.MjModel", index: int) -> VisualPart:
    """Swap one of the maker's meshes for its reduced solid."""
    geom, rotation = model.geom(index), np.empty((3, 3))
    mujoco.mju_quat2Mat(rotation.ravel(), geom.quat)
    mesh = model.mesh(geom.dataid[0])
    points = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] @ rotation.T + geom.pos
    body = spec.body(model.body(geom.bodyid[0]).name)
    spec.delete(spec.geom(geom.name))
    spec.delete(spec.mesh(mesh.name))

    contact = {"name": geom.name, **arm_contact("left" if "left" in geom.name else "right")}
    solid: Solid
    if geom.name.startswith("finger") and geom.name.endswith("00"):
        # A box meets a flat face at several points, which holds an object steadier than a mesh does.
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        pad = {"size": _PAD_HALF_M, "pos": centre, "condim": 4, "friction": (1, 0.01, 0.0)}
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **pad, **contact)
        return VisualPart(body.name, box(_PAD_HALF_M).moved(centre, np.eye(3)), _RUBBER)
    solid = bevelled_bounding_box(points, rotation if geom.name.startswith("finger") else np.eye(3))
    spec.add_mesh(name=mesh.name, uservert=solid.vertices_m.ravel())
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, friction=(0.5, 0, 0), **contact)
    return VisualPart(body.name, solid, _COLOURS.get(geom.name.split("_")[0], _BLACK))


def _tune_motors(spec: "mujoco.MjSpec") -> None:
    """Feed gravity forward and limit the gripper's torque, as the maker's own software does."""
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in spec.joints:
        joint.actgravcomp = True
        if "finger" in joint.name:
            joint.damping = joint.damping * 0.15
    for actuator in spec.actuators:
        if "finger" in actuator.name:
            actuator.forcerange = (-_GRIP_LIMIT_NM, _GRIP_LIMIT_NM)
        elif actuator.gainprm[0] > _BIG_JOINT_GAIN:
            actuator.biasprm[2] = -_BIG_JOINT_DAMPING_NM_S


OPENARM_BODIES = SimRobot(
    OPENARM_V2,
    arms_spec,
    arm_parts,
    JOINTS,
    per_rad=(1.0,) * len(JOINTS),
    hands=tuple(f"openarm_{side}_ee_base_link" for side in SIDES),
    fingers=tuple((f"openarm_{side}_ee_inner_finger", f"openarm_{side}_ee_outer_finger") for side in SIDES),
    pinch_m=PINCH_M,
    start_rad=START_RAD,
    posture_rad=np.array([0.0, -0.3, 0.0, 1.4, 0.0, 0.0, 0.0]),
    mirror=MIRROR[:7],
    elbow=(3, 0.3),  # A straight elbow is a singularity.
    gripper_per_opening=(1, -1),
)
