"""Whole shifts through the real drivers, the control process and the recorder, on emulated workstations."""

import os
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import Provenance, read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.qa.findings import Verdict
from goodtake.rigs import python_rigs
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup import calibrating, camera_checks
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import preflight
from goodtake.shifts.shift import open_shift
from goodtake.shifts.workspace_rigs import calibrate_rig, find_rig
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.filmed_rig import FilmedRig, FilmingCamera
from testbed.workstation import Workstation

pytestmark = pytest.mark.realtime

TAKE_S = 4.0
DK1_NAMES = [
    f"{side}_{joint}.pos"
    for side in ("left", "right")
    for joint in [*(f"joint_{n}" for n in range(1, 7)), "gripper"]
]
OPENARM_NAMES = [
    f"{side}_{joint}.pos"
    for side in ("left", "right")
    for joint in [*(f"joint_{n}" for n in range(1, 8)), "gripper"]
]


def reach_and_grasp(bench):
    """Every joint goes 0.2 rad and the grippers close, smoothly; then all stay."""
    grippers = [joint.closed_rad for joint in bench.embodiment.joints]
    end_rad = np.array(
        [
            start + 0.2 if closed is None else closed
            for start, closed in zip(bench.start_rad, grippers, strict=True)
        ]
    )

    def pose(time_s):
        share = min(time_s / (TAKE_S - 0.5), 1)
        return bench.start_rad + (end_rad - bench.start_rad) * share**2 * (3 - 2 * share)

    return pose


@pytest.mark.parametrize(
    ("robot", "ker", "robot_type", "names", "last_left"),
    [
        ("dk1", False, "bi_dk1_follower", DK1_NAMES, [0.2, 1.2, 1.2, 0.2, 0.2, 0.2, 1]),
        (
            "openarm-v2",
            False,
            "bi_openarm_follower",
            OPENARM_NAMES,
            [-5.7, 0, 11.5, 85.9, 11.5, 11.5, 11.5, 0],
        ),
        (
            "openarm-v1",
            True,
            "bi_openarm_follower",
            OPENARM_NAMES,
            [-5.7, 0, 11.5, 85.9, 11.5, 11.5, 11.5, 0],
        ),
    ],
    ids=["dk1", "openarm", "ker"],
)
def test_report_each_two_arm_driver_records_a_take_that_passes_and_loads_in_lerobot(
    tmp_path, goodtake, monkeypatch, robot, ker, robot_type, names, last_left
):
    monkeypatch.setattr(python_rigs, "_added", {})
    monkeypatch.setattr(calibrating, "SETTLING_S", 0.3)
    monkeypatch.setattr(camera_checks, "PROBING_S", 0.7)
    workspace = staffed_workspace(tmp_path / "lab")
    add_campaign(workspace)
    with Workstation(robot, tmp_path, ker=ker) as bench:
        cameras = [FilmingCamera("head", bench), FilmingCamera("right_wrist", bench, (8, 9), seed=1)]
        python_rigs.add_rig("filmed", lambda: FilmedRig(bench.rig_file, cameras))
        calibrate_rig(find_rig(workspace.root, "filmed"), workspace.root, Mock(), ["views"])
        preflight(workspace, rig := find_rig(workspace.root, "filmed"))
        with open_shift(workspace, assign(workspace, "cubes", "junior-1"), rig) as shift:
            shift.next_scene()
            shift.engage()
            shift.start()
            bench.move_leaders(reach_and_grasp(bench))
            shift.advance(TAKE_S)
            outcome = shift.stop()
            shift.station.release()
        bench.wait_until(lambda: not bench.enabled.any())

    gate_1 = outcome.results[0]
    assert gate_1.verdict is Verdict.PASS, "\n".join(finding.message for finding in gate_1.findings)
    calibration = read_manifest(workspace.episode_folder(outcome.take.id)).calibration
    assert calibration["zeros"]["robot"] == robot

    here = "--workspace", workspace.root
    assert goodtake("qa", "run", "cubes", *here).status == 0
    assert (
        goodtake("review", "submit", outcome.take.id, "--reviewer", "lead-1", "--accept", *here).status == 0
    )
    assert (exported := goodtake("export", "cubes", tmp_path / "out", *here)).status == 0, exported.err

    dataset = pytest.importorskip("lerobot.datasets").LeRobotDataset(
        "local/take", tmp_path / "out", video_backend="pyav"
    )
    assert dataset.meta.robot_type == robot_type
    assert dataset.features["observation.state"]["names"] == dataset.features["action"]["names"] == names
    last = dataset[len(dataset) - 1]
    assert last["observation.images.right_wrist"].shape == (3, 240, 320)
    for key in ("observation.state", "action"):
        np.testing.assert_allclose(
            last[key][: len(last_left)], last_left, atol=0.01 if robot == "dk1" else 0.5
        )


@pytest.mark.parametrize("typed_ahead", [False, True])
def test_recording_by_prompts_moves_the_arms_only_on_an_answer(tmp_path, goodtake, monkeypatch, typed_ahead):
    monkeypatch.setattr(python_rigs, "_added", {})
    monkeypatch.setattr(calibrating, "SETTLING_S", 0.3)
    monkeypatch.setattr(camera_checks, "PROBING_S", 0.7)
    add_campaign(workspace := staffed_workspace(tmp_path / "lab"))
    with Workstation("dk1", tmp_path) as bench, ExitStack() as stack:
        python_rigs.add_rig("filmed", lambda: FilmedRig(bench.rig_file, [FilmingCamera("head", bench)]))
        calibrate_rig(find_rig(workspace.root, "filmed"), workspace.root, Mock(), ["views"])
        stdin, keyboard = (stack.enter_context(os.fdopen(*end)) for end in zip(os.pipe(), "rw", strict=True))
        monkeypatch.setattr(sys, "stdin", stdin)
        enabled_when_asked = []

        def answer(text, **_):
            if "Enter" in text:
                enabled_when_asked.append(bench.enabled.any())
                time.sleep(1 if "Recording" in text else 0)
                print("q" if typed_ahead else "", file=keyboard, flush=True)

        monkeypatch.setattr("goodtake.cli.prompts.click", Mock(echo=answer))
        print("\n" * 4 * typed_ahead, end="", file=keyboard, flush=True)
        options = "--campaign", "cubes", "--operator", "junior-1", "--rig", "filmed", "--episodes", 1
        done = goodtake("record", *options, "--headless", "--json", "--workspace", workspace.root)
        bench.wait_until(lambda: not bench.enabled.any())
        keyboard.close()
    assert done.json["recorded"] == (not typed_ahead)
    assert enabled_when_asked == ([False] if typed_ahead else [False, True, True, True])


def silence_a_motor(bench):
    bench.motors[2].silent = True


@pytest.mark.parametrize(
    ("robot", "mishap", "words"),
    [
        ("openarm-v2", silence_a_motor, "left_joint_3 does not answer"),
        ("dk1", lambda bench: bench.unplug("left"), "left-follower has failed"),
    ],
    ids=["lost replies", "dead bus"],
)
def test_report_a_lasting_loss_holds_both_arms_within_200_ms_and_marks_the_take(
    tmp_path, robot, mishap, words
):
    with Workstation(robot, tmp_path) as bench, open_station(load_rig(bench.rig_file), tmp_path) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        station.start_take(Provenance(campaign="cubes", task="Hold still."))
        bench.motors[-2].lose_replies = 1
        bench.wait_until(lambda: station.status().arms.lost_replies == 1)
        assert station.status().arms.state is ArmState.FOLLOW

        happened_ns = time.monotonic_ns()
        mishap(bench)
        arms = bench.wait_until(lambda: (arms := station.status().arms).state is ArmState.FAULT and arms)
        assert words in arms.reason
        assert arms.since_mono_ns - happened_ns < 200e6
        bench.move_leaders(bench.start_rad + 0.2)
        station.advance(0.3)
        right = slice(len(bench.motors) // 2, None)
        assert bench.enabled[right].all()
        np.testing.assert_allclose(bench.position_rad[right], bench.start_rad[right], atol=0.02)
        folder = station.stop_take(Ending.COMPLETE)
        with pytest.raises(RefusedError, match="may still be on"):
            station.release()
        assert not bench.enabled[right].any()
    assert [event.kind for event in open_episode(folder).capture.events] == ["fault"]


def test_report_one_silent_motor_blocks_engaging_and_is_named(tmp_path):
    with (
        Workstation("openarm-v2", tmp_path) as bench,
        open_station(load_rig(bench.rig_file), tmp_path) as station,
    ):
        bench.motors[9].silent = True
        station.advance(0.2)
        with pytest.raises(RefusedError, match="right_joint_2 does not answer"):
            station.engage()
        assert not bench.enabled.any()


def test_parking_brings_the_arms_to_rest_before_it_switches_them_off(tmp_path):
    with (
        Workstation("openarm-v2", tmp_path) as bench,
        open_station(load_rig(bench.rig_file), tmp_path) as station,
    ):
        bench.move_leaders(bench.start_rad + 0.3)
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        station.park()
        station.wait_for(ArmState.OFF)
        bench.wait_until(lambda: not bench.enabled.any())
    np.testing.assert_allclose(
        [motor.targets[-1] for motor in bench.motors[:7]], bench.start_rad[:7], atol=0.002
    )
