import json
import shutil
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes import disk_space
from goodtake.episodes.episode import ACTION, Ending
from goodtake.episodes.manifest import damaged_files, read_manifest
from goodtake.robots.kinematics import Box
from goodtake.robots.openarm import OPENARM_V2
from testbed.episodes import numbers_in
from testbed.toy_rig import PROVENANCE, START_RAD, NumberedCamera, ToyRig, follow, record, sealed


@pytest.fixture
def rig():
    return ToyRig(NumberedCamera(), calibration={"zeros": [0.5]})


@pytest.fixture
def station(rig, tmp_path):
    with open_station(rig, tmp_path) as station:
        follow(station)
        yield station


def free_space(monkeypatch, megabytes):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes * 10**6))


def test_a_take_is_sealed_with_all_that_is_known_of_it(station, tmp_path):
    take_id = station.start_take(PROVENANCE)
    station.advance(1)
    assert station.status().take.elapsed_s == pytest.approx(1, abs=0.04)
    assert station.status().cameras[0].fps == pytest.approx(30)
    folder = station.stop_take(Ending.FAILED)

    manifest = read_manifest(folder)
    assert folder == tmp_path / "episodes" / take_id and not list((tmp_path / "open").iterdir())
    assert (manifest.ending, manifest.provenance, manifest.rig) == (Ending.FAILED, PROVENANCE, "toy")
    assert manifest.simulated and manifest.calibration == {"zeros": [0.5]}
    assert set(manifest.sha256) == {path.name for path in folder.iterdir()} - {"episode.json"}
    assert damaged_files(folder) == [] and station.status().take is None
    capture = sealed(folder).capture
    started_s = (capture.row_mono_ns[0] + capture.unix_minus_mono_ns) / 1e9
    assert started_s == pytest.approx(manifest.started_at.timestamp()) == pytest.approx(time.time(), abs=60)


def test_a_robot_of_ones_own_without_cameras(tmp_path):
    joints = tuple(replace(joint, lerobot_per_rad=2.0) for joint in OPENARM_V2.joints)
    robot = replace(OPENARM_V2, name="mine", lerobot_type="my_follower", joints=joints, arms=())
    with open_station(ToyRig(leaders=START_RAD, embodiment=robot), tmp_path) as station:
        follow(station)
        episode = sealed(record(station, 1))
    assert (episode.rows, episode.cameras, episode.robot_type) == (30, {}, "my_follower")
    assert episode.embodiment == robot
    assert episode.columns[ACTION].values[0] == pytest.approx(2 * START_RAD)


def test_a_camera_name_never_becomes_a_path(tmp_path):
    with open_station(ToyRig(NumberedCamera("../up/é 1")), tmp_path) as station:
        follow(station)
        folder = record(station, 0.2)
    assert sealed(folder).cameras["../up/é 1"].path.parent == folder


def test_a_camera_may_not_take_the_name_of_anothers_depth(tmp_path):
    rig = ToyRig(NumberedCamera("head", depth=True), NumberedCamera("head_depth"))
    with pytest.raises(GoodtakeError, match="called head_depth"), open_station(rig, tmp_path):
        pass


def test_a_take_that_stops_at_once_is_still_whole(station):
    episode = sealed(record(station, 0))
    assert episode.rows == len(numbers_in(episode.cameras["head"])) == 2


def test_a_clipped_command_keeps_both_what_was_asked_and_what_was_sent(rig, station):
    began_s = (rig.now_mono_ns() - rig.toy.began_mono_ns) / 1e9
    rig.toy.leaders = lambda time_s: START_RAD + (np.arange(16) == 5) * min(time_s - began_s, 1.2)
    episode = sealed(record(station, 1.5))
    joints = episode.capture.joints
    assert (joints.leader_rad[-1, 5], joints.commanded_rad[-1, 5]) == pytest.approx((1.2, np.pi / 4))
    assert episode.columns[ACTION].values[-1, 5] == pytest.approx(45)


def test_a_tasks_bounds_hold_for_its_take_only(station):
    floor_m = OPENARM_V2.tools_m(START_RAD)[0, 2] - 0.01
    station.start_take(PROVENANCE, Box((-1, -1, floor_m), (1, 1, 1)))
    station.advance(3)
    folders = station.stop_take(Ending.COMPLETE), record(station, 3)
    lowest_m = [OPENARM_V2.tools_m(sealed(f).capture.joints.commanded_rad)[..., 2].min() for f in folders]
    assert lowest_m[0] >= floor_m - 1e-6 > lowest_m[1] + 0.01


@pytest.mark.parametrize(
    ("marks", "ending", "spans"),
    [
        (2, Ending.COMPLETE, [("reach", 0, 15), ("lift", 15, 30), ("place", 30, 45)]),
        (3, Ending.COMPLETE, [("reach", 0, 15), ("lift", 15, 30), ("place", 30, 60)]),
        (1, Ending.COMPLETE, [("reach", 0, 15)]),
        (1, Ending.FAILED, [("reach", 0, 15), ("lift", 15, 30)]),
        (0, Ending.COMPLETE, []),
    ],
)
def test_step_marks_become_subtasks_and_no_span_is_guessed(tmp_path, marks, ending, spans):
    with open_station(ToyRig(), tmp_path) as station:
        follow(station)
        station.start_take(PROVENANCE.model_copy(update={"steps": ("reach", "lift", "place")}))
        for _ in range(marks):
            station.advance(0.5)
            station.mark_step()
        station.advance(0.5)
        assert station.status().take.step == min(marks, 2)
        episode = sealed(station.stop_take(ending))
    assert [(subtask.text, subtask.start_row, subtask.stop_row) for subtask in episode.subtasks] == spans


def test_holds_and_faults_during_a_take_are_kept_with_their_spans(rig, station):
    station.start_take(PROVENANCE)
    station.advance(0.5)
    station.hold()
    station.advance(0.3)
    follow(station)
    resumed_s = station.status().take.elapsed_s
    station.advance(0.5)
    rig.toy.faults[2] = "its bus is down"
    station.advance(0.5)
    episode = sealed(station.stop_take(Ending.COMPLETE))

    hold, fault = episode.capture.events
    assert (hold.kind, fault.kind) == ("hold", "fault") and "left_joint_3: its bus is down" in fault.message
    times_s = (hold.start_s, hold.end_s, fault.start_s, fault.end_s)
    assert times_s == pytest.approx((0.5, resumed_s, resumed_s + 0.5, episode.duration_s), abs=0.04)


def test_what_cannot_be_done_is_refused_with_the_reason(rig, station, monkeypatch, tmp_path):
    for action in (station.mark_step, lambda: station.stop_take(Ending.COMPLETE)):
        with pytest.raises(RefusedError, match="No take"):
            action()
    with monkeypatch.context() as patch, pytest.raises(RefusedError, match="has 300 MB free"):
        free_space(patch, 300)
        station.start_take(PROVENANCE)
    rig.cameras()[0].lose(1)
    station.advance(0.6)
    with pytest.raises(RefusedError, match="Camera head gives no pictures"):
        station.start_take(PROVENANCE)
    station.advance(0.6)
    station.hold()
    with pytest.raises(RefusedError, match="operator's request"):
        station.start_take(PROVENANCE)
    with pytest.raises(GoodtakeError, match="state hold, not follow"):
        station.wait_for(ArmState.FOLLOW)
    assert not list((tmp_path / "open").iterdir())
    follow(station)
    station.start_take(PROVENANCE)
    with pytest.raises(RefusedError, match="already"):
        station.start_take(PROVENANCE)


def test_a_filling_disk_stops_the_take_and_not_the_arms(station, monkeypatch):
    station.start_take(PROVENANCE)
    station.advance(1)
    free_space(monkeypatch, 50)
    station.advance(2)
    status = station.status()
    assert "disk is full" in status.take.failure and status.arms.state is ArmState.FOLLOW
    folder = station.stop_take(Ending.COMPLETE)

    episode = sealed(folder)
    assert read_manifest(folder).ending is Ending.INTERRUPTED and not (folder / disk_space.RESERVE).exists()
    assert 1 <= episode.duration_s <= 1.5 and len(numbers_in(episode.cameras["head"])) == episode.rows
    assert [event.kind for event in episode.capture.events] == ["disk_full"]


def test_ctrl_c_seals_the_take_as_interrupted_and_leaves_the_arms_holding(rig, tmp_path):
    with pytest.raises(KeyboardInterrupt), open_station(rig, tmp_path) as station:
        follow(station)
        station.start_take(PROVENANCE)
        station.advance(1)
        raise KeyboardInterrupt
    (folder,) = (tmp_path / "episodes").iterdir()
    assert read_manifest(folder).ending is Ending.INTERRUPTED and sealed(folder).rows >= 29
    assert station.status().arms.state is ArmState.HOLD and rig.toy.enabled


def test_a_screen_can_record_while_another_thread_advances(station):
    done = threading.Event()

    def run():
        while not done.is_set():
            station.advance(0.1)

    (thread := threading.Thread(target=run)).start()
    try:
        folders = []
        for _ in range(5):
            station.start_take(PROVENANCE)
            while station.status().take.elapsed_s < 0.3:
                assert station.previews()["head"].shape == (48, 64, 3)
                time.sleep(0.001)
            folders.append(station.stop_take(Ending.COMPLETE))
    finally:
        done.set()
        thread.join()
    for episode in map(sealed, folders):
        numbers = numbers_in(episode.cameras["head"])
        assert numbers == list(range(numbers[0], numbers[0] + episode.rows))
        assert set(np.diff(episode.capture.joints.tick_mono_ns)) == {5_000_000}


@pytest.mark.parametrize("name", ["joints.bin", "head.frames.bin"])
def test_a_sealed_log_that_was_cut_short_is_named(station, name):
    folder = record(station, 1)
    (folder / name).write_bytes((folder / name).read_bytes()[:700])
    with pytest.raises(DamagedError, match=name):
        sealed(folder)


def test_the_timing_report_is_plain_json(rig, station):
    rig.toy.lost_replies = 4
    station.advance(0.2)
    station.start_take(PROVENANCE)
    station.advance(0.5)
    rig.toy.lost_replies = 6
    rig.cameras()[0].lose(1 / 30)
    station.advance(0.5)
    timing = json.loads((station.stop_take(Ending.COMPLETE) / "episode.json").read_text())["timing"]
    assert (timing["control"]["lost_replies"], timing["control"]["missed_ticks"]) == (2, 0)
    assert (timing["cameras"]["head"]["camera_drops"], timing["events"]) == (1, [])
