"""The MuJoCo simulation of one scene: both arms, the table and the props, which move only by contact."""

from math import cos, sin

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim.arm_model import OPENARM_BODIES
from goodtake.sim.props import Prop
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TABLE_Z_M, TICK_S, SimSettings
from goodtake.sim.sim_robot import PROP_CONTACT, SimRobot, mujoco
from goodtake.sim.textures import TABLE_X_M, TABLE_Y_M

_FLOOR_Z_M = -1.15
_PAD_CONDIM = 4
"""Among an arm's solids, only the fingertips' pads resist twisting."""


class PhysicsWorld:
    """A compiled MuJoCo model and its state, stepped one control period at a time."""

    def __init__(
        self, scene: Scene, settings: SimSettings, position_rad: Floats, robot: SimRobot = OPENARM_BODIES
    ) -> None:
        self.scene, self.settings, self.robot = scene, settings, robot
        self.model = model = _compile(scene, settings, robot)
        self.data = mujoco.MjData(model)
        self._positions = np.array([model.joint(name).qposadr[0] for name in robot.joints])
        self._velocities = np.array([model.joint(name).dofadr[0] for name in robot.joints])
        self._per_rad, grippers = np.array(robot.per_rad), [arm.gripper for arm in robot.embodiment.arms]
        self._arm_dofs = len(robot.joints) + len(grippers)
        self._hands = [model.body(name).id for name in robot.hands]
        self._fingers = [{model.body(name).id for name in fingers} for fingers in robot.fingers]
        self.data.qpos[self._positions] = position_rad * self._per_rad
        self.data.qpos[self._positions[grippers] + 1] = self.data.qpos[self._positions[grippers]]
        self.data.ctrl[: len(position_rad)] = position_rad[: model.nu]  # A model only to draw has no motors.
        model.dof_damping[: self._arm_dofs] *= settings.damping_scale
        mujoco.mj_forward(model, self.data)

    def with_scene(self, scene: Scene, settings: SimSettings) -> "PhysicsWorld":
        """Return a world of another scene, in which the arms carry on as they are in this one."""
        world = PhysicsWorld(scene, settings, self.position_rad, self.robot)
        for name in ("qpos", "qvel"):
            getattr(world.data, name)[: self._arm_dofs] = getattr(self.data, name)[: self._arm_dofs]
        world.data.ctrl[:] = self.data.ctrl
        mujoco.mj_forward(world.model, world.data)
        return world

    def step(self, target_rad: Floats) -> None:
        """Simulate one control period with these joint targets."""
        self.data.ctrl = target_rad
        mujoco.mj_step(self.model, self.data, round(TICK_S / self.robot.timestep_s))

    @property
    def position_rad(self) -> Floats:
        return np.asarray(self.data.qpos[self._positions] / self._per_rad)

    @property
    def velocity_rad_s(self) -> Floats:
        return np.asarray(self.data.qvel[self._velocities] / self._per_rad)

    @property
    def torque_nm(self) -> Floats:
        return np.asarray(self.data.qfrc_actuator[self._velocities] * self._per_rad)

    @property
    def bias_torque_nm(self) -> Floats:
        """The torque that each joint needs against gravity, and the centrifugal and Coriolis forces."""
        return np.asarray(self.data.qfrc_bias[self._velocities] * self._per_rad)

    def pose(self, prop: str) -> Pose:
        body = self.data.body(prop)
        return Pose(body.xpos.copy(), body.xmat.reshape(3, 3).copy())

    def tracked(self, prop: str) -> Floats:
        """Return a prop's position and quaternion [7], or zeros if the scene has none of that name."""
        if all(other.name != prop for other in self.scene.props):
            return np.zeros(7)
        return np.concatenate([self.data.body(prop).xpos, self.data.body(prop).xquat])

    def pinch(self, arm: int) -> Pose:
        """Return the pose of the point between an arm's fingertips."""
        rotation = self.data.xmat[self._hands[arm]].reshape(3, 3).copy()
        return Pose(self.data.xpos[self._hands[arm]] + rotation @ self.robot.pinch_m, rotation)

    def holders(self, prop: str) -> set[int]:
        """Return the arms that touch a prop with both fingers."""
        touching = self._bodies_touching(prop)
        return {arm for arm, fingers in enumerate(self._fingers) if fingers <= touching}

    def touches(self, prop: str, other: str) -> bool:
        return self.model.body(other).id in self._bodies_touching(prop)

    def _bodies_touching(self, prop: str) -> set[int]:
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        return set(pairs[(pairs == self.model.body(prop).id).any(axis=1)].ravel().tolist())


def _compile(scene: Scene, settings: SimSettings, robot: SimRobot) -> "mujoco.MjModel":
    spec = robot.spec()
    spec.option.timestep = robot.timestep_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.tolerance = 1e-6
    for geom in spec.geoms:
        if geom.condim == _PAD_CONDIM:
            geom.friction[0] = settings.friction
    (near, far), half_thickness = TABLE_X_M, 0.02
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=((far - near) / 2, TABLE_Y_M[1], half_thickness),
        pos=((far + near) / 2, 0, TABLE_Z_M - half_thickness),
        friction=(0.5, 0, 0),
        solref=(0.008, 1),
        **PROP_CONTACT,
    )
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, _FLOOR_Z_M), **PROP_CONTACT
    )
    for prop in scene.props:
        _add(spec, prop, settings.mass_scale)
    return spec.compile()


def _turned(yaw_rad: float) -> tuple[float, ...]:
    return cos(yaw_rad / 2), 0.0, 0.0, sin(yaw_rad / 2)


def _add(spec: "mujoco.MjSpec", prop: Prop, mass_scale: float) -> None:
    position = (*prop.position_m, TABLE_Z_M + prop.height_m)
    body = spec.worldbody.add_body(name=prop.name, pos=position, quat=_turned(prop.yaw_rad))
    if prop.mass_kg is not None:
        body.add_freejoint()
    # What lies flat is as thin as paper, and only drawn.
    for shape in (shape for shape in prop.shapes if not shape.flat):
        x, _, z = shape.half_m
        body.add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{shape.form.upper()}"),
            size=(x, z, 0) if shape.form == "cylinder" else shape.half_m,
            pos=shape.centre_m,
            quat=_turned(shape.yaw_rad),
            mass=(prop.mass_kg or 1.0) * mass_scale / len(prop.shapes),
            # Without rolling friction a ball would never come to rest.
            condim=3 if shape.form == "box" else 6,
            friction=(0.4, 0.003, 0.001),
            solref=(0.008, 1),
            **PROP_CONTACT,
        )
