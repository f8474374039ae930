"""Fits a make's bodies with friction, a motor at each joint, and a hand that can hold each joint."""

from dataclasses import dataclass, replace
from functools import partial

from goodtake.sim.sim_robot import SimRobot, mujoco
from goodtake.sim.twin.makes import ARMATURE_KG_M2, TwinMake

TIMESTEP_S = 0.001
_SERVO_LEADER_MASS_SHARE = 0.06
"""A DK1's leader is printed plastic and 18 g servos, at about this share of its follower's mass."""
_SERVO_JOINT = (2e-4, 0.004, 0.002)
_SERVO_TRIGGER = (1e-5, 4e-4, 2e-4)
"""The inertia, Coulomb friction and viscous friction of a servo. The trigger's are at the gripper's motor,
which turns five times as far."""
_FIRM_FRICTION = {"solimp_friction": (0.9999, 0.9999, 0.001, 0.5, 2), "solref_friction": (0.002, 1)}
"""With MuJoCo's default, a joint creeps under any load, however far below its friction."""


@dataclass(frozen=True)
class PlantErrors:
    """How far a twin's bodies are from the figures that the controllers use."""

    mass_scale: float = 1.0
    friction_scale: float = 1.0


def twin_bodies(make: TwinMake, errors: PlantErrors, *, is_leader: bool) -> SimRobot:
    """Return a make's followers or leaders. The first actuators are the motors, and the rest the hands.

    Leaders touch nothing, since they stand apart from the table.
    """
    return replace(make.bodies, spec=partial(_spec, make, errors, is_leader), timestep_s=TIMESTEP_S)


def _spec(make: TwinMake, errors: PlantErrors, is_leader: bool) -> "mujoco.MjSpec":
    spec, has_servos = make.bodies.spec(), is_leader and not make.has_motorised_leaders
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    mass_scale = errors.mass_scale * (_SERVO_LEADER_MASS_SHARE if has_servos else 1)
    for body in spec.bodies[1:]:
        body.gravcomp, body.mass = 0, body.mass * mass_scale
        body.inertia, body.fullinertia = body.inertia * mass_scale, body.fullinertia * mass_scale
    for joint in spec.joints:
        joint.actgravcomp, joint.actfrclimited = False, mujoco.mjtLimited.mjLIMITED_FALSE
        joint.armature, joint.frictionloss, joint.damping = 0, 0, joint.damping * 0
    for at, (name, per_rad) in enumerate(zip(make.bodies.joints, make.bodies.per_rad, strict=True)):
        joint, own = spec.joint(name), at % len(make.motors)
        figures = ARMATURE_KG_M2[make.motors[own]], make.coulomb_nm[own], make.viscous_nm_s[own]
        if has_servos:
            figures = _SERVO_TRIGGER if make.bodies.embodiment.joints[at].is_gripper else _SERVO_JOINT
        joint.armature = figures[0] / per_rad**2
        joint.frictionloss = figures[1] * errors.friction_scale / per_rad
        joint.damping[0] = figures[2] * errors.friction_scale / per_rad**2
        for key, value in _FIRM_FRICTION.items():
            setattr(joint, key, value)
    for _role in ("motor", "hand"):
        for name, per_rad in zip(make.bodies.joints, make.bodies.per_rad, strict=True):
            actuator = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.gear[0], actuator.biastype = 1 / per_rad, mujoco.mjtBias.mjBIAS_AFFINE
            actuator.forcelimited, actuator.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, (-1, 1)
            actuator.ctrllimited = mujoco.mjtLimited.mjLIMITED_FALSE
    if is_leader:
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    return spec
