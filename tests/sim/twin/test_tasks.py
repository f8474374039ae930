"""The scripted operator does the simulator's tasks on the twins, through the real drivers."""

import pytest

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.operated import OperatedTwin
from testbed.sim_takes import random_cell, sim_campaign, wait_until
from testbed.twins import MAKES, heights_m


@pytest.mark.parametrize("task", ["l2", "l3"])  # test_built_in_rigs.py records l1.
@pytest.mark.parametrize("make", MAKES)
def test_an_expert_does_each_task(make, task, tmp_path):
    rig = OperatedTwin(MAKES[make], task, cameras=False)
    with open_station(rig, tmp_path) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        rig.set_scene(random_cell(sim_campaign(task), 0), 0)
        wait_until(station, lambda: rig.ready, 10)
        rig.start_operator(1.0, 0)
        wait_until(station, lambda: rig.operator_done, 30)
        assert rig.truth().good and station.status().arms.state is ArmState.FOLLOW


@pytest.mark.parametrize("make", MAKES)
def test_followers_that_are_off_rest_on_their_stands_until_they_are_on(make, tmp_path):
    rig = OperatedTwin(MAKES[make], cameras=False)
    with open_station(rig, tmp_path) as station:
        station.advance(0.5)
        assert (heights_m(rig.plant) > TABLE_Z_M + 0.1).all()
        station.engage()
        station.advance(0.1)
        assert not rig.plant.supporting_hands.is_holding.any()
        station.park()
        station.wait_for(ArmState.OFF)
        station.advance(0.5)
        assert (heights_m(rig.plant) > TABLE_Z_M + 0.1).all()
