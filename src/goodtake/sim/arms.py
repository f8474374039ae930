"""The simulator's `Arms`. Commands arrive late, and readings are noisy and quantised as a Damiao
motor's are.
"""

from collections import deque

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.rigs.interface import FollowerSample, LeaderSample
from goodtake.robots.kinematics import Floats
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TICK_NS, TICK_S, SimSettings
from goodtake.sim.world import PhysicsWorld

_FULL_SCALE = np.array(
    [[12.5] * 16, [45, 45, 10, 10, 30, 30, 30, 30] * 2, [54, 54, 28, 28, 10, 10, 10, 10] * 2]
)
"""Full scale of position, velocity and torque for DM8009, DM4340 and DM4310 motors, as OpenArm has them."""
_STEP = 2 * _FULL_SCALE / np.array([[2**16 - 1], [2**12 - 1], [2**12 - 1]])
_NOISE_STEPS = np.array([[0.35], [0.6], [1.2]])
_NOISE_TICKS = 4099
_REPLY_AGE_NS = np.tile(np.arange(8, 0, -1, dtype=np.int64) * 60_000, 2)
"""How old each motor's reading is, since the motors of an arm answer in turn."""
_ROOM_C, _RISE_AT_FULL_TORQUE_C, _WARMING_S = 27.0, 900.0, 300.0


def _quantised(values: Floats, span: Floats, step: Floats) -> Floats:
    return np.asarray(np.rint((values + span) / step) * step - span)


class SimArms:
    """The simulated leaders and followers, and the simulated clock. Followers that are off stay put, as if
    propped.
    """

    def __init__(self, world: PhysicsWorld, settings: SimSettings) -> None:
        self.world = world
        self.now_mono_ns = 1_000_000_000
        self.leaders_rad = START_RAD
        self.idle_s = 0.0
        """How long the followers have had no new target."""
        self._enabled = False
        self.target_rad: Floats = START_RAD
        self._delayed_targets = deque([START_RAD] * round(settings.command_delay_s / TICK_S))
        self._noise = np.random.default_rng(0).standard_normal((_NOISE_TICKS, 3, 16)) * _NOISE_STEPS * _STEP
        self._noise[:, 0] += np.random.default_rng(1).normal(
            settings.joint_offset_rad, settings.joint_noise_rad, (_NOISE_TICKS, 16)
        )
        self._rise_c = np.zeros(16)

    def tick(self, leaders_rad: Floats) -> None:
        """Step the physics by one control period, and put the leaders in this pose."""
        self._delayed_targets.append(self.target_rad)
        self.world.step(self._delayed_targets.popleft())
        self.leaders_rad = leaders_rad
        self.now_mono_ns += TICK_NS
        self.idle_s += TICK_S
        if self.now_mono_ns % 1_000_000_000 == 0:
            steady_c = _RISE_AT_FULL_TORQUE_C * (self.world.torque_nm / _FULL_SCALE[2]) ** 2
            self._rise_c += (steady_c - self._rise_c) / _WARMING_S

    def lay_out(self, scene: Scene, settings: SimSettings) -> None:
        self.world = self.world.with_scene(scene, settings)

    def put_at(self, position_rad: Floats, scene: Scene, settings: SimSettings) -> None:
        if self._enabled:
            raise RefusedError("The simulated arms are put back only while switched off. Release them first.")
        self.world = PhysicsWorld(scene, settings, position_rad)
        self.target_rad = self.world.position_rad
        self._delayed_targets = deque([self.target_rad] * len(self._delayed_targets))

    def connect(self) -> None:
        """Do nothing: there is no bus to open."""

    def read_leaders(self) -> LeaderSample:
        return LeaderSample(
            self.now_mono_ns - int(_REPLY_AGE_NS[0]), _quantised(self.leaders_rad, _FULL_SCALE[0], _STEP[0])
        )

    def read_followers(self) -> FollowerSample:
        world = self.world
        true = np.array([world.position_rad, world.velocity_rad_s, world.torque_nm * self._enabled])
        noise = self._noise[self.now_mono_ns // TICK_NS % _NOISE_TICKS]
        position, velocity, torque = _quantised(true + noise, _FULL_SCALE, _STEP)
        return FollowerSample(
            self.now_mono_ns - _REPLY_AGE_NS, position, velocity, torque, np.rint(_ROOM_C + self._rise_c)
        )

    def enable(self) -> None:
        self._enabled = True

    def command(self, position_rad: Floats) -> None:
        if self._enabled and (position_rad != self.target_rad).any():
            self.target_rad, self.idle_s = position_rad.copy(), 0.0

    def disable(self) -> None:
        self._enabled = False

    def clear_faults(self) -> None:
        """Do nothing: simulated motors have no faults."""

    def close(self) -> None:
        """Do nothing: there is no bus to close."""
