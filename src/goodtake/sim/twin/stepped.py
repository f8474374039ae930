"""A twin on a stepped clock, in which the real drivers and the plant take turns in one thread."""

from dataclasses import replace
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.calibration import Calibration
from goodtake.rigs.cameras.interface import Camera
from goodtake.rigs.composed_arms import ComposedArms
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.rig_file import parse_rig_file
from goodtake.rigs.setup.weighing import stock_weights
from goodtake.rigs.stepped import SteppedRig
from goodtake.rigs.wire.wiring import SerialLink, Wiring
from goodtake.sim.emulators.can_wire import CanWire
from goodtake.sim.emulators.serial_wire import InProcessPort, SerialWire
from goodtake.sim.sim_robot import SIDES
from goodtake.sim.twin.makes import TwinMake
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.table_twin_rig import exact_zeros


class SteppedWiring(Wiring):
    """Leads to a plant's wires by their names, and to nothing else. Waiting lets the plant's time pass."""

    def __init__(self, plant: TwinPlant) -> None:
        self._plant, self._now_mono_ns = plant, 1_000_000_000

    def now_mono_ns(self) -> int:
        return self._now_mono_ns

    def sleep(self, seconds: float) -> None:
        self._now_mono_ns += round(seconds * 1e9)
        self._plant.advance(seconds)

    def open_can_bus(self, channel: str, interface: str) -> Any:
        from goodtake.sim.emulators.python_can import EmulatedBus

        if not isinstance(wire := self._plant.wires.get(channel), CanWire) or not wire.is_plugged:
            raise OSError("the twin has no such bus")
        return EmulatedBus(wire)

    def serial_port(self, path: str, baud: int, low_latency: bool = False) -> SerialLink:
        if not isinstance(wire := self._plant.wires.get(path), SerialWire):
            raise GoodtakeError(
                f"The twin has no serial port {path}. It has: {', '.join(self._plant.wires)}."
            )
        return InProcessPort(wire, path)


def twin_file_rig(name: str, make: TwinMake, wiring: Wiring, settings: str = "", tables: str = "") -> FileRig:
    """Return the rig of a twin's rig file, with its encoders zeroed.

    `settings` are further lines for the top of the file, and `tables` for its end.
    """
    arms = (f'[{side}]\nfollower = "{side}-follower"\nleader = "{side}-leader"' for side in SIDES)
    text = "\n".join([f'robot = "{make.robot}"', make.settings, settings, *arms, tables])
    rig = FileRig(name, parse_rig_file(text, f"The rig file of {name}"), Calibration(), wiring)
    rig = replace(rig, calibration=Calibration(zeros=exact_zeros(rig)))
    return replace(rig, calibration=Calibration(zeros=rig.zeros, leader_weights=stock_weights(rig)))


class SteppedTwin(SteppedRig):
    """A plant with the drivers of a rig file. It has no cameras, and a test moves its hands."""

    def __init__(self, plant: TwinPlant, settings: str = "", tables: str = "") -> None:
        self.plant, self._wiring = plant, SteppedWiring(plant)
        self._rig = twin_file_rig("twin", plant.make, self._wiring, settings, tables)
        self.info = replace(self._rig.info, simulated=True, devices=())

    def arms(self) -> ComposedArms:
        return self._rig.arms()

    def cameras(self) -> list[Camera]:
        return []

    def now_mono_ns(self) -> int:
        return self._wiring.now_mono_ns()

    def step(self) -> None:
        self._wiring.sleep(1 / self.info.control_rate_hz)
