"""Records takes to replay, and makes twins whose encoders have slipped."""

import numpy as np

from goodtake.campaigns.registration import register
from goodtake.catalog.operators import get_operator, update_operator
from goodtake.collect.station import open_station
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import read_manifest
from goodtake.shifts.assignment import assign
from goodtake.shifts.replay_source import find_replay_source
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.operated import OperatedTwin
from testbed.toy_rig import PROVENANCE, ToyRig, follow

WRISTS = {"left_wrist": (320, 240), "right_wrist": (320, 240)}


def twin_with(make, task, offsets_deg=None, errors=None, cameras=WRISTS):
    """Each joint in `offsets_deg` reads so much too much. Only the emulated motor knows."""
    twin = OperatedTwin(make, task, cameras=cameras, errors=errors or PlantErrors())
    for joint, by_deg in (offsets_deg or {}).items():
        twin.slip_encoder(joint, np.radians(by_deg))
    return twin


def expert_take(workspace, campaign, twin):
    """Return a take as a replay's source, and whether the physics says that it succeeded."""
    with workspace.writing() as tx:
        update_operator(tx, get_operator(tx, "lead-1").id, simulated_skill=1.0)
    with open_shift(workspace, assign(workspace, campaign.name, "lead-1"), twin) as shift:
        [outcome] = scripted_takes(shift, 1)
    return find_replay_source(workspace, outcome.take.id), twin.truth().succeeded


def entered_take(workspace, station, move, **provenance):
    """Record while `move` runs, by default for the campaign `cubes`, and return the take as a source."""
    station.start_take(PROVENANCE.model_copy(update={"campaign": "cubes", **provenance}))
    move()
    manifest = read_manifest(station.stop_take(Ending.COMPLETE))
    with workspace.writing() as tx:
        register(tx, manifest)
    return find_replay_source(workspace, manifest.id)


def waved_take(workspace, seconds=1.5, **provenance):
    with open_station(ToyRig(), workspace.root) as station:
        follow(station)
        return entered_take(workspace, station, lambda: station.advance(seconds), **provenance)


def replayed(workspace, source, rig):
    with EpisodeReplay(workspace, source, rig).open() as replay:
        replay.next_scene()
        replay.start()
        replay.run_to_end()
    return replay
