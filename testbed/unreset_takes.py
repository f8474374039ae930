"""A simulated shift in which the operator sometimes starts a take without resetting the table."""

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import Provenance
from goodtake.sim.rig import SimRig
from testbed.sim_takes import random_cell, record_take, sim_campaign

_SKILLS = (1.0, 0.8, 0.9, 0.5, 0.7)


def shift_with_unreset_takes(root, count, unreset, *, task="l1", seed=0, backgrounds=None, **rig_options):
    """The folders of the takes, in order. Those whose numbers are in `unreset` show the last take's table.

    As in a campaign, the background changes rarely. A third of the takes repeat the cell before.
    """
    campaign, rig, folders = sim_campaign(task), SimRig(task, **rig_options), []
    backgrounds, chance = backgrounds or campaign.grid["background"], np.random.default_rng(seed)
    values = random_cell(campaign, seed).values
    with open_station(rig, root) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        for number in range(count):
            take_seed = seed * 100_000 + number
            if chance.random() > 1 / 3:
                values = random_cell(campaign, take_seed).values
            cell = campaign.cell({**values, "background": backgrounds[number * len(backgrounds) // count]})
            if number in unreset:
                station.advance(2.0)
                station.start_take(Provenance(campaign=campaign.name, task=campaign.task.instruction), None)
                station.advance(1.0)
                folders.append(station.stop_take(Ending.COMPLETE))
            else:
                skill = _SKILLS[number % len(_SKILLS)]
                folders.append(record_take(station, rig, campaign, cell, skill, take_seed).folder)
    return folders
