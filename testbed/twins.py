"""A stepped twin whose followers are switched on and following, for tests and benchmarks."""

from contextlib import contextmanager

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import DK1_TWIN, OPENARM_TWIN
from goodtake.sim.twin.plant import TwinPlant
from testbed.stepped_twin import SteppedTwin

MAKES = {"openarm": OPENARM_TWIN, "dk1": DK1_TWIN}
RAISED_RAD = {"openarm": START_RAD, "dk1": np.array([0, 1.0, 1.0, -0.5, 0, 0, 1.0] * 2)}


@contextmanager
def following(make, root, errors=None, settings="", tables=""):
    """Yield the plant and its station. Someone supported the raised followers until they were on."""
    plant = TwinPlant(MAKES[make], RAISED_RAD[make], errors or PlantErrors())
    plant.supporting_hands.hold_at(RAISED_RAD[make])
    with open_station(SteppedTwin(plant, settings, tables), root) as station:
        station.engage()
        plant.supporting_hands.let_go()
        station.wait_for(ArmState.FOLLOW)
        yield plant, station


def lead(plant, station, change_rad, seconds):
    """Have the hands move the leaders by so much, smoothly."""
    start_rad, steps = plant.leading_hands.target_rad.copy(), round(seconds / 0.005)
    for share in (1 - np.cos(np.linspace(0, np.pi, steps))) / 2:
        plant.leading_hands.target_rad = start_rad + share * np.asarray(change_rad)
        station.advance(0.005)


def heights_m(plant):
    """Each follower's fingertips' height."""
    return np.array([plant.followers.pinch(arm).position_m[2] for arm in (0, 1)])
