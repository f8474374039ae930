"""A twin with no table, cameras or scripted operator, whose hands a test moves."""

from dataclasses import replace

from goodtake.rigs.calibration import Calibration
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.rig_file import parse_rig_file
from goodtake.rigs.setup.weighing import stock_weights
from goodtake.rigs.stepped import SteppedRig
from goodtake.sim.sim_robot import SIDES
from goodtake.sim.twin.stepped import SteppedWiring
from goodtake.sim.twin.table_twin_rig import exact_zeros


def twin_file_rig(name, make, wiring, settings="", tables=""):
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

    def __init__(self, plant, settings="", tables=""):
        self.plant, self._wiring = plant, SteppedWiring(plant)
        self._rig = twin_file_rig("twin", plant.make, self._wiring, settings, tables)
        self.info = replace(self._rig.info, simulated=True, devices=())

    def arms(self):
        return self._rig.arms()

    def cameras(self):
        return []

    def now_mono_ns(self):
        return self._wiring.now_mono_ns()

    def step(self):
        self._wiring.sleep(1 / self.info.control_rate_hz)
