"""A twin's plant: the emulated motors and buses, and the MuJoCo bodies that they move."""

from math import ceil
from pathlib import Path

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.sim.emulators.can_wire import CanWire
from goodtake.sim.emulators.damiao_motor import DamiaoMotor
from goodtake.sim.emulators.dynamixel import DynamixelChain, Xl330
from goodtake.sim.emulators.serial_wire import SerialWire
from goodtake.sim.emulators.usb_can_adapter import UsbCanAdapter
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import SIDES, mujoco
from goodtake.sim.twin.bodies import TIMESTEP_S, PlantErrors, twin_bodies
from goodtake.sim.twin.drives import DamiaoDrives, DynamixelDrives
from goodtake.sim.twin.hands import HoldingHands
from goodtake.sim.twin.makes import TwinMake
from goodtake.sim.world import PhysicsWorld

_MOST_STEPS_AT_ONCE = 5
"""How many steps of the physics may pass before the motors' loops, time-outs and readings are updated."""
_SUPPORT_TIMES_HAND = 3
"""A person who supports a follower holds it this much more firmly than a leader."""
_SUPPORT_NM_RAD = 4.0
_SMOOTHING_S = 0.025
_DEFAULT_SETTINGS = SimSettings()
_NO_ERRORS = PlantErrors()


class TwinPlant:
    """Two followers at a table and two leaders, with their motors, their wires and a person's hands.

    Both pairs start in `position_rad`. The leaders are held there, and the followers are not, so they fall
    unless that is a rest pose or `supporting_hands` take hold. With a `folder`, the wires are sockets and
    ptys in it, which their owner must serve. Without one, only this process can reach them.
    """

    def __init__(
        self,
        make: TwinMake,
        position_rad: Floats,
        errors: PlantErrors = _NO_ERRORS,
        settings: SimSettings = _DEFAULT_SETTINGS,
        folder: Path | None = None,
    ) -> None:
        self.make = make
        self.wires: dict[str, CanWire | SerialWire] = {}
        """By name, such as `left-follower`."""
        self.follower_motors: list[DamiaoMotor] = []
        self.leader_motors: list[DamiaoMotor] = []
        self.leader_servos: list[Xl330] = []
        for side in SIDES:
            self._add_arms(side, folder)
        self.followers = PhysicsWorld(
            Scene(), settings, position_rad, twin_bodies(make, errors, is_leader=False)
        )
        self.leaders = PhysicsWorld(
            Scene(), settings, position_rad, twin_bodies(make, errors, is_leader=True)
        )
        stiffness_nm_rad = np.tile(make.hand_stiffness_nm_rad, 2)
        self.leading_hands = HoldingHands(stiffness_nm_rad, position_rad)
        self.supporting_hands = HoldingHands(
            np.maximum(_SUPPORT_TIMES_HAND * stiffness_nm_rad, _SUPPORT_NM_RAD), position_rad
        )
        self.supporting_hands.let_go()
        self._follower_drives = DamiaoDrives(
            self.follower_motors, make.signs * 2, _SMOOTHING_S if folder else 0.0
        )
        self._leader_drives = (
            DamiaoDrives(self.leader_motors, make.signs * 2)
            if self.leader_motors
            else DynamixelDrives(self.leader_servos)
        )
        self._owed_s = 0.0
        self._sense()

    def put_at(self, position_rad: Floats, scene: Scene, settings: SimSettings) -> None:
        """Put both pairs straight into a pose, in a fresh scene, with the hands on the leaders."""
        self.followers = PhysicsWorld(scene, settings, position_rad, self.followers.robot)
        self.leaders = PhysicsWorld(Scene(), settings, position_rad, self.leaders.robot)
        self.leading_hands.hold_at(position_rad)
        self._sense()

    def advance(self, seconds: float) -> None:
        """Let time pass. What is less than one step of the physics is carried over."""
        self._owed_s += seconds
        steps = int(self._owed_s / TIMESTEP_S + 1e-6)
        self._owed_s -= steps * TIMESTEP_S
        for done in range(ceil(steps / _MOST_STEPS_AT_ONCE)):
            self._step(min(_MOST_STEPS_AT_ONCE, steps - done * _MOST_STEPS_AT_ONCE))

    def _step(self, steps: int) -> None:
        seconds = steps * TIMESTEP_S
        for wire in self.wires.values():
            if isinstance(wire, CanWire):
                wire.let_time_pass(seconds)
        for world, drives, hands in self._pairs():
            drives.act(world, seconds)
            hands.act(world, seconds)
            mujoco.mj_step(world.model, world.data, steps)
        self._sense()

    def _sense(self) -> None:
        for world, drives, hands in self._pairs():
            drives.sense(world)
            hands.sense(world)

    def _pairs(self) -> list[tuple[PhysicsWorld, DamiaoDrives | DynamixelDrives, HoldingHands]]:
        return [
            (self.followers, self._follower_drives, self.supporting_hands),
            (self.leaders, self._leader_drives, self.leading_hands),
        ]

    def _add_arms(self, side: str, folder: Path | None) -> None:
        def motors() -> list[DamiaoMotor]:
            return [DamiaoMotor(number, model) for number, model in enumerate(self.make.motors, 1)]

        follower, leader, own = f"{side}-follower", f"{side}-leader", motors()
        self.follower_motors += own
        if self.make.has_motorised_leaders:
            self.wires[follower] = CanWire(folder and folder / follower, own)
            self.wires[leader] = CanWire(folder and folder / leader, own := motors())
            self.leader_motors += own
        else:
            self.wires[follower] = UsbCanAdapter(folder and folder / follower, own)
            self.wires[leader] = chain = DynamixelChain(folder and folder / leader)
            self.leader_servos += chain.servos.values()
