"""A twin at the simulated table, on a stepped clock, with the scripted operator's hands on its leaders."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.rigs.calibration import Calibration
from goodtake.rigs.composed_arms import ComposedArms
from goodtake.rigs.schema.rig import RigFile
from goodtake.robots.kinematics import Floats
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TICK_NS, TICK_S, SimSettings
from goodtake.sim.table_rig import CameraSizes, TableRig
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.faults import PlantFaults
from goodtake.sim.twin.makes import TwinMake
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.rehearsals import RehearsedFault
from goodtake.sim.twin.stands import ArmStands
from goodtake.sim.twin.stepped import SteppedWiring
from goodtake.sim.twin.table_twin_rig import TableTwinRig
from goodtake.sim.twin.twin_file import parse_twin_file
from goodtake.sim.world import PhysicsWorld

_DEFAULT_SETTINGS, _NO_ERRORS = SimSettings(), PlantErrors()
_GIVING_UP_S, _TAKING_BACK_S = 2.0, 0.15
"""How long a hand takes to give a leader's weight to its motors, which take it up slowly, and to get it
back once they are off."""


class TwinTableArms:
    """A plant as `TableArms`. It sees what the motors were told, and nothing of the control loop."""

    def __init__(self, plant: TwinPlant, wiring: SteppedWiring) -> None:
        self._plant, self._wiring, self._stands = plant, wiring, ArmStands(plant)
        self.idle_s, self.target_rad = 0.0, plant.followers.position_rad
        self._stands.update()

    @property
    def world(self) -> PhysicsWorld:
        return self._plant.followers

    @property
    def now_mono_ns(self) -> int:
        return self._wiring.now_mono_ns()

    @property
    def leaders_rad(self) -> Floats:
        return self._plant.leaders.position_rad

    def tick(self) -> None:
        """Note the followers' targets and see to their stands, once in each of the operator's ticks."""
        self._stands.update()
        if motors := self._plant.leader_motors:  # A person soon stops carrying a leader that carries itself.
            hands, is_limp = self._plant.leading_hands, np.array([not motor.enabled for motor in motors])
            change = np.where(is_limp, TICK_S / _TAKING_BACK_S, -TICK_S / _GIVING_UP_S)
            hands.weight_share = np.clip(hands.weight_share + change, 0, 1)
        shafts_rad = [
            motor.command.position_rad - motor.encoder_offset_rad
            if motor.command and motor.enabled
            else np.nan
            for motor in self._plant.follower_motors
        ]
        heard_rad = np.multiply(shafts_rad, self._plant.make.signs * 2)
        target_rad = np.where(np.isnan(heard_rad), self.target_rad, heard_rad)
        moving = [arm.joints for arm in self.world.robot.embodiment.arms]
        is_new = any((target_rad[joints] != self.target_rad[joints]).any() for joints in moving)
        self.target_rad, self.idle_s = target_rad, 0.0 if is_new else self.idle_s + TICK_S

    def lay_out(self, scene: Scene, settings: SimSettings) -> None:
        self._plant.followers = self.world.with_scene(scene, settings)

    def put_at(self, position_rad: Floats, scene: Scene, settings: SimSettings) -> None:
        if any(motor.enabled for motor in self._plant.follower_motors):
            raise RefusedError("The simulated arms are put back only while switched off. Release them first.")
        self._plant.put_at(position_rad, scene, settings)
        self._plant.supporting_hands.let_go()
        self._stands, self.target_rad = ArmStands(self._plant), position_rad
        self._stands.update()


class OperatedTwin(TableRig):
    """A twin that does the simulator's tasks through the real drivers.

    `rig_settings` and `rig_tables` are further lines of its rig file, unless a whole `file` is given. With a
    `folder` its wires lie there, for the drivers of another process. `leader` is that of `--leader`.
    """

    def __init__(
        self,
        make: TwinMake,
        task: str = "l1",
        *,
        cameras: CameraSizes = True,
        size: tuple[int, int] = (320, 240),
        settings: SimSettings = _DEFAULT_SETTINGS,
        errors: PlantErrors = _NO_ERRORS,
        rig_settings: str = "",
        rig_tables: str = "",
        file: RigFile | None = None,
        folder: Path | None = None,
        leader: str | None = None,
    ) -> None:
        self.plant = TwinPlant(make, make.bodies.start_rad, errors, settings, folder)
        self._wiring, self._faults = SteppedWiring(self.plant), PlantFaults(self.plant)
        self._file_rig = TableTwinRig(
            make.name,
            file or parse_twin_file(make, f"{rig_settings}\n{rig_tables}", f"The rig file of {make.name}"),
            Calibration(),
            self._wiring,
            origin_m=make.bodies.origin_m,
            stands_rad=tuple(make.bodies.start_rad.tolist()),
        )
        if leader:
            self._file_rig = self._file_rig.led_by(leader)
        self.info = replace(self._file_rig.info, simulated=True)
        self._twin_arms, self._unticked_ns = TwinTableArms(self.plant, self._wiring), 0
        super().__init__(self._twin_arms, task, cameras, size, settings)

    def arms(self) -> ComposedArms:
        return self._file_rig.arms()

    def step(self) -> None:
        self.let_time_pass(1 / self.info.control_rate_hz)

    def let_time_pass(self, seconds: float) -> None:
        """Advance the plant. The operator and the cameras keep their own rate."""
        self._wiring.sleep(seconds)
        self._unticked_ns += round(seconds * 1e9)
        while self._unticked_ns >= TICK_NS:
            self._unticked_ns -= TICK_NS
            self._twin_arms.tick()
            self._faults.let_time_pass(TICK_S)
            self.plant.leading_hands.target_rad = self._operator.tick()
            self._look_after_the_table()

    def slip_encoder(self, joint: str, by_rad: float) -> None:
        """Make a follower's encoder read so much too much. Only its emulated motor knows."""
        names = [each.name for each in self.info.embodiment.joints]
        if joint not in names:
            raise RefusedError(f"{self.info.name} has no joint {joint!r}. Choose from {', '.join(names)}.")
        at = names.index(joint)
        self.plant.follower_motors[at].encoder_offset_rad = by_rad * (self.plant.make.signs * 2)[at]

    def strike(self, fault: RehearsedFault) -> None:
        self._faults.strike(fault, self.plant.followers.scene.near_arm)
        self.stalled_camera = self._faults.stalled_camera

    def mend(self) -> None:
        self._faults.mend()
        self.stalled_camera = None
