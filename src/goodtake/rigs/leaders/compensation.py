"""The torques and damping that make an OpenArm leader weightless and let it push back, within caps."""

from collections.abc import Sequence
from math import tanh

from goodtake.rigs.calibration import LeaderWeight
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.damiao import CanFrame, ControlMode, Register
from goodtake.rigs.wire.motor_bus import Motor
from goodtake.robots import openarm
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Floats, KinematicChain

MAX_TORQUE_NM = (16.0, 16.0, 7.0, 7.0, 1.5, 1.5, 1.5, 0.1)
"""The most that is fed forward to each motor: the arm's weight at full reach, and about a third more."""
MAX_FEEDBACK_NM = (5.0, 5.0, 3.0, 3.0, 0.7, 0.7, 0.7, 0.0)
"""The most that a contact adds. It makes about 10 N at the hand of an outstretched arm."""
MAX_SPEED_RAD_S = (2.0, 2.0, 3.3, 3.3, 6.3, 6.3, 6.3, 20.0)
"""The followers' top speed. A leader's joint that gets there against its brake has run away."""
FULL_KD = (5.0, 5.0, 4.0, 4.0, 0.6, 0.6, 0.6, 0.05)
"""The damping of a leader that brakes or sinks. The motors allow no more than 5."""
_BRAKE_FROM_SHARE, _FULL_BRAKE_SHARE = 0.35, 0.75
"""The shares of the top speed at which braking begins, and at which it has all that damping."""
MAX_FELT_KP = (35.0, 35.0, 35.0, 30.0, 5.0, 5.0, 5.0)
"""The most that the feedback's gain times the follower's stiffness may be."""
_CONTACT_KD = (2.5, 2.5, 1.5, 1.5, 0.3, 0.3, 0.3, 0.0)
"""The damping during a contact. Feedback is a delayed spring, and needs stiffness times delay."""
_FULL_CONTACT_SHARE = 0.15
"""The share of its cap from which feedback gets all of that damping."""
_MOST_FRICTION_SCALE = 1.5
"""How much more friction than the maker measured a follower may have, without that being felt."""
_FRICTION_SHARE = 0.6
"""How much of the friction is cancelled. What is left holds a leader still, and keeps the law passive."""
_SLIDING_RAD_S = 0.1
"""The speed at which most of that is applied. It is several steps of the motors' speed readings."""
_NO_LINKS = ((0.0, (0.0, 0.0, 0.0)),) * 7


class LeaderCompensation:
    """A `MotorController` with no stiffness: it feeds forward weight, friction and feedback, and damps.

    The damping is the motors' own, so it does not depend on the control loop's delay.
    """

    signs = (1,) * 8
    settings = ({Register.MODE: float(ControlMode.MIT)},) * 8

    def __init__(self, chain: KinematicChain, weight: LeaderWeight | None) -> None:
        self.support_share = 0.0
        """How much of the weight is carried."""
        self.damping_share = 1.0
        """The least share of FULL_KD that is applied."""
        self.contact_share = 0.0
        """How much of the damping for a contact is applied."""
        self.feedback_nm = [0.0] * 8
        self._gravity = GravityModel(chain, weight.links if weight else _NO_LINKS)
        self._friction = [
            (_FRICTION_SHARE * scale * coulomb_nm, _FRICTION_SHARE * scale * viscous_nm_s)
            for scale, coulomb_nm, viscous_nm_s in zip(
                weight.friction_scales if weight else [0.0] * 8,
                openarm.COULOMB_FRICTION_NM,
                openarm.VISCOUS_FRICTION_NM_S,
                strict=True,
            )
        ]

    def feel(self, external_nm: Floats, gain: float, motors: Sequence[Motor]) -> None:
        """Feed back a share of the world's torque on the follower, less what may only be its friction."""
        for at, torque_nm in enumerate(external_nm.tolist()[:-1]):
            sliding_nm = openarm.VISCOUS_FRICTION_NM_S[at] * abs(motors[at].state.velocity_rad_s)
            friction_nm = _MOST_FRICTION_SCALE * (openarm.COULOMB_FRICTION_NM[at] + sliding_nm)
            felt_nm = _within(gain * (torque_nm - _within(torque_nm, friction_nm)), MAX_FEEDBACK_NM[at])
            self.feedback_nm[at] = felt_nm
            if felt_nm:
                contact = abs(felt_nm) / (_FULL_CONTACT_SHARE * MAX_FEEDBACK_NM[at])
                self.contact_share = max(self.contact_share, min(contact, 1.0))

    def reset(self) -> None:
        """Do nothing: it keeps no earlier target."""

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        weights_nm = [*self._gravity.holding_torque_nm(joint_rad[:-1]).tolist(), 0.0]
        frames = []
        for at, motor in enumerate(motors):
            speed_rad_s, (coulomb_nm, viscous_nm_s) = motor.state.velocity_rad_s, self._friction[at]
            braking = (abs(speed_rad_s) / MAX_SPEED_RAD_S[at] - _BRAKE_FROM_SHARE) / (
                _FULL_BRAKE_SHARE - _BRAKE_FROM_SHARE
            )
            damping = min(max(braking, self.damping_share), 1.0)
            friction_nm = coulomb_nm * tanh(speed_rad_s / _SLIDING_RAD_S) + viscous_nm_s * speed_rad_s
            torque_nm = self.support_share * weights_nm[at] + (1 - damping) * friction_nm
            torque_nm += self.feedback_nm[at]
            kd = max(damping * FULL_KD[at], self.contact_share * _CONTACT_KD[at])
            if motor.scales:
                frames.append(
                    damiao.mit(
                        motor.id, motor.scales, 0.0, 0.0, 0.0, kd, _within(torque_nm, MAX_TORQUE_NM[at])
                    )
                )
        return frames


def _within(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value
