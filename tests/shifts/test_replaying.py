"""`rig replay`: what it plays, when it holds, and what it finds of the outcome and the zeros."""

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.limits import Limits
from goodtake.shifts.replay_source import find_replay_source
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import DK1_TWIN, OPENARM_TWIN
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.replays import entered_take, expert_take, replayed, twin_with, waved_take
from testbed.sim_takes import sim_campaign
from testbed.toy_rig import START_RAD, ToyRig, follow


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace)
        yield workspace


def verdicts(report):
    return {each.joint: each.zero.verdict for each in report.joints}


def test_a_twin_repeats_a_take_and_its_wrist_camera_names_a_zero_that_no_torque_shows(workspace):
    campaign = add_campaign(workspace, **sim_campaign("l1").model_dump(exclude_unset=True))
    cameras = {"left_wrist": (320, 240)}
    source, succeeded = expert_take(workspace, campaign, twin_with(DK1_TWIN, "l1", cameras=cameras))
    twin = twin_with(DK1_TWIN, "l1", {"left_joint_6": 3}, cameras=cameras)
    report = replayed(workspace, source, twin).report()

    assert succeeded and source.scene.is_exact and report.is_outcome_repeated
    [found] = report.doubted_joints
    assert (found.joint, found.zero.shift_deg) == ("left_joint_6", pytest.approx(3, abs=0.7))
    assert found.rms_deg < 0.5, "Its own encoder shows nothing."
    assert (verdicts(report)["left_joint_1"], verdicts(report)["right_joint_1"]) == ("unchanged", "unknown")


def test_torques_name_a_shoulder_whose_zero_has_slipped_and_not_mere_friction(workspace):
    twin = twin_with(OPENARM_TWIN, "l1", cameras=False)
    with open_station(twin, workspace.root) as station:
        station.steer(twin.start_rad)
        follow(station)

        def sway():
            for time_s in np.arange(90) / 30:
                station.steer(twin.start_rad + 0.1 * np.sin(4 * time_s) * np.sign(twin.start_rad))
                station.advance(1 / 30)

        source = entered_take(workspace, station, sway)
    slipped = twin_with(OPENARM_TWIN, "l1", {"left_joint_1": -3}, PlantErrors(friction_scale=1.3), False)
    report = replayed(workspace, source, slipped).report()
    [found] = report.doubted_joints
    assert (found.joint, found.zero_evidence) == ("left_joint_1", ("torque",))
    assert found.zero.shift_deg == pytest.approx(-3, abs=0.7)
    assert verdicts(report)["right_joint_1"] == "unchanged"


def test_it_approaches_slowly_keeps_to_the_limits_and_measures_what_they_cost(workspace):
    source = waved_take(workspace)
    elbow_rad = source.targets_for(ToyRig().info.embodiment).target_rad[:, 3]
    lower_rad = np.where(np.arange(16) == 3, floor_rad := elbow_rad[0] - 0.02, -np.inf)
    rig = ToyRig(limits=Limits(lower_rad=tuple(lower_rad)))
    rig.toy.position_rad[6] += 0.3
    with EpisodeReplay(workspace, source, rig).open() as replay:
        replay.next_scene()
        replay.start()
        approach_rad = np.array(rig.toy.commands)
        replay.run_to_end()
        assert replay.station.status().arms.state is ArmState.HOLD
    joints = replay.report().joints

    assert 0 < 200 * np.abs(np.diff(approach_rad[:, :7], axis=0)).max() <= 0.4 + 1e-6
    assert np.array(rig.toy.commands)[:, 3].min() >= floor_rad
    assert joints[3].max_deg == pytest.approx(np.degrees(floor_rad - elbow_rad.min()), abs=0.3)
    assert [each.joint for each in joints if each.limited_share or each.max_deg > 0.5] == ["left_joint_4"]


def test_a_hold_on_the_way_to_the_start_plays_nothing(workspace):
    rig = ToyRig()
    rig.toy.position_rad[6] += 0.3
    with EpisodeReplay(workspace, waved_take(workspace), rig).open() as replay:
        step = rig.step

        def step_and_hold():
            step()
            if len(rig.toy.commands) == 30:
                replay.cancel_moves()

        rig.step = step_and_hold
        replay.next_scene()
        with pytest.raises(RefusedError, match="It was held"):
            replay.move(EpisodeReplay.start, replay.hold_count)
        assert replay.station.status().arms.state is ArmState.HOLD
    assert rig.toy.position_rad[6] > START_RAD[6] + 0.2 and replay.report() is None


def test_a_take_without_its_seed_gets_only_its_cell(workspace):
    campaign = add_campaign(workspace, **sim_campaign("l1").model_dump(exclude_unset=True))
    source = waved_take(workspace, campaign=campaign.name, cell={"position": "near-left"})
    assert source.scene.cell.position_m is not None and not source.scene.is_exact
    assert find_replay_source(workspace, source.id[:8]).id == source.id
    assert waved_take(workspace).scene is None


def test_the_command_reports_by_joint_and_refuses_another_robot(goodtake, workspace):
    source, at = waved_take(workspace, seconds=0.5), ("--workspace", workspace.root)
    played = goodtake("rig", "replay", "sim", source.id[:8], *at, "--json")
    assert (played.status, played.json["stopped_by"], played.json["outcome_repeated"]) == (0, None, None)
    assert played.json["rows_played"] == source.episode.rows
    assert [each["joint"] for each in played.json["joints"]][:2] == ["left_joint_1", "left_joint_2"]
    refused = goodtake("rig", "replay", "twin-dk1", source.id, *at)
    assert refused.status == 2 and "is of another robot" in refused.err
    refused = goodtake("rig", "replay", "sim", source.id, "--slip", "left_joint_1", 3, *at)
    assert refused.status == 2 and "slipped only on twin-openarm" in refused.err
