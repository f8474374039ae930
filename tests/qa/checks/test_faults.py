"""Each kind of fault is named, in any unit and at any rate, and sound episodes pass."""

import re
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from goodtake.episodes.episode import ACTION, STATE, Column
from goodtake.qa import heuristics
from goodtake.qa.checks.peers import Population
from goodtake.qa.checks.registry import BUILT_IN
from goodtake.robots.openarm import OPENARM
from testbed.checking import (
    ARM,
    Carried,
    Filming,
    Swaying,
    demonstration,
    faults_in,
    filmed,
    judged,
    subject_of,
    with_fault,
)
from testbed.episodes import Pictures
from testbed.faults import FAULTS, Victim, late_video
from testbed.reported_faults import REPORTED_FAULTS

ROBOTS = {"radians-30hz": (30.0, 1.0), "degrees-10hz": (10.0, 57.3), "ticks-200hz": (200.0, 652.0)}
OF_JOINTS = [name for name, fault in FAULTS.items() if not fault.needs.startswith("camera")]
OF_VIDEO = [name for name in FAULTS if name not in OF_JOINTS]


@cache
def peers(fps=30.0, unit=1.0, cameras=()):
    return [subject_of(demonstration(index, fps=fps, unit=unit, cameras=cameras)) for index in range(5)]


def harmful(fault):
    return "plain" if FAULTS[fault].strengths[1] is not None else "severe"


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("fault", [name for name in OF_JOINTS if name != "duplicate"])
def test_a_fault_in_the_joints_is_named(fault, robot):
    fps, unit = ROBOTS[robot]
    episode = with_fault(demonstration(20, fps=fps, unit=unit), fault, harmful(fault))
    found = faults_in(judged(episode, peers(fps, unit)))
    named = [found[name] for name in FAULTS[fault].names if name in found]
    assert named, found
    assert named[0].start_s <= named[0].end_s
    assert named[0].message.endswith(".")


@pytest.mark.parametrize("robot", ["radians-30hz", "degrees-10hz"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("first row of the last take", "first row"),
        ("last row of the next take", "last row"),
        ("commands swapped", "swapped"),
        ("joints swapped", "swapped"),
        ("joints reversed", "reversed"),
        ("joint offset", "offset"),
        ("gripper inverted", "inverted"),
        ("radians among degrees", "another unit"),
        ("no reset", "not reset"),
        ("angle wraps", "whole turn"),
    ],
)
def test_a_joint_that_means_something_else_or_starts_elsewhere_is_named(fault, words, robot):
    (fps, unit), kind = ROBOTS[robot], REPORTED_FAULTS[fault]
    own, other = (demonstration(index, fps=fps, unit=unit) for index in (20, 0))
    victim = Victim(own, replace(ARM, turn=2 * np.pi * unit), np.random.default_rng(1), other)
    found = faults_in(judged(kind.inject(victim, kind.strengths[-1]), peers(fps, unit)))
    assert words in found[kind.names[0]].message


@pytest.mark.parametrize("fault", OF_VIDEO)
def test_a_fault_in_the_video_is_named_with_its_camera(fault):
    cameras = ("top", "side") if fault == "cameras swapped" else ("top",)
    episode = with_fault(demonstration(20, cameras=cameras), fault, harmful(fault))
    found = faults_in(judged(episode, peers(cameras=cameras)))
    assert "top" in found[FAULTS[fault].names[0]].message


@pytest.mark.parametrize(
    "fault",
    [
        "spike",
        "jump",
        "jitter",
        "frozen state",
        "NaN",
        "follower lag",
        "gripper chatter",
        "idle",
        "black video",
        "blurred",
        "frozen video",
        "video offset",
        "camera knocked",
    ],
)
def test_a_severe_fault_is_found_with_no_episode_to_compare(fault):
    episode = demonstration(20, cameras=("top",) if fault in OF_VIDEO else ())
    assert FAULTS[fault].names[0] in faults_in(judged(with_fault(episode, fault, "severe")))


@pytest.mark.parametrize("robot", [*ROBOTS.values(), (5.0, 1.0), (30.0, 1.0, ("top", "side"))])
def test_sound_episodes_pass_alone_and_together(robot):
    for subject in peers(*robot):
        for others in ([subject], peers(*robot)):
            assert not faults_in(heuristics.judge(subject, Population(others), BUILT_IN))


def test_a_quarter_with_the_same_fault_does_not_make_it_normal():
    bad = [subject_of(with_fault(demonstration(index), "jitter")) for index in (10, 11, 12)]
    good = [*peers(), *(subject_of(demonstration(index)) for index in range(5, 9))]
    population = Population([*good, *bad])
    assert [heuristics.judge(each, population, BUILT_IN).verdict for each in good + bad] == ["pass"] * 9 + [
        "flag"
    ] * 3


@pytest.mark.parametrize(
    ("fault", "strength", "verdict"),
    [
        ("NaN", "plain", "reject"),
        ("frozen state", "severe", "reject"),
        ("spike", "severe", "flag"),
        ("cut short", "plain", "flag"),
        ("black video", "severe", "reject"),
        ("black video", "plain", "flag"),
    ],
)
def test_only_what_is_certainly_unusable_is_rejected_and_only_its_cause_is_told(fault, strength, verdict):
    cameras = ("top",) if fault in OF_VIDEO else ()
    result = judged(with_fault(demonstration(20, cameras=cameras), fault, strength), peers(cameras=cameras))
    assert result.verdict == verdict
    assert list(faults_in(result)) == [FAULTS[fault].names[0]]


def test_a_video_one_frame_short_is_rejected():
    episode = with_fault(demonstration(20, cameras=("top",)), "short video")
    finding = faults_in(judged(episode))["frame_count"]
    assert (finding.verdict, finding.stream, finding.value) == ("reject", "top", episode.rows - 1)


@pytest.mark.parametrize("frames", [3, -6, 15])
def test_a_video_offset_is_measured_to_a_frame(frames):
    episode = late_video(Victim(demonstration(20, cameras=("top",)), ARM, None), frames / 30)
    finding = faults_in(judged(episode, peers(cameras=("top",))))["video_offset"]
    assert finding.value == pytest.approx(frames, abs=1)
    assert ("behind" if frames > 0 else "ahead of") in finding.message


def test_an_offset_that_all_share_is_one_finding_and_blames_no_episode():
    late = (late_video(Victim(demonstration(index, cameras=("top",)), ARM, None), 0.2) for index in range(6))
    population = Population(subjects := [subject_of(episode) for episode in late])
    assert not any(faults_in(heuristics.judge(subject, population, BUILT_IN)) for subject in subjects)
    [shared] = heuristics.shared_findings(population, BUILT_IN)
    assert (shared.check, shared.verdict, shared.value) == ("video_offset", "flag", pytest.approx(6, abs=1))


@pytest.mark.parametrize("index", [20, 21, 22])
def test_a_swaying_camera_is_timed_by_the_arm_in_its_view(index):
    episode = late_video(Victim(filmed(index, Swaying), ARM, None), 0.3)
    assert faults_in(judged(episode))["video_offset"].value == pytest.approx(9, abs=1)


def test_motion_that_fits_several_lags_is_timed_by_its_peers_pattern():
    episode = demonstration(20)
    wiping = 0.3 * np.sin(2 * np.pi * episode.time_s / 1.8)[:, None] * [1, 0.5, 0.8, 0.3, 0.6, 0.2]
    for column in episode.columns.values():
        column.values[:, :6] = wiping
    late = late_video(Victim(replace(episode, cameras={"top": Filming(wiping, 0)}), ARM, None), 0.3)
    assert "video_offset" in judged(late).not_run
    assert faults_in(judged(late, peers(cameras=("top",))))["video_offset"].value == pytest.approx(9, abs=1)


@pytest.mark.parametrize("camera", ["wrist", "cam0"])
def test_a_camera_on_the_arm_that_shifts_on_its_mount_is_found_whatever_its_name(camera):
    others = [subject_of(filmed(index, Carried, camera)) for index in range(8)]
    episode = filmed(20, Carried, camera)
    assert not faults_in(judged(episode, others))
    moved, knocked = (
        faults_in(judged(with_fault(episode, fault), others))["camera_moved"]
        for fault in ("camera moved", "camera knocked")
    )
    assert "mount" in moved.message and moved.value == pytest.approx(0.08, abs=0.02)
    assert moved.start_s == 0 < knocked.start_s


def test_a_take_cut_off_before_the_arm_moved_is_told_to_be_short_as_well_as_idle():
    episode = Victim(demonstration(20), ARM, None).picked(np.zeros(60))
    assert {"idle", "episode_length"} <= faults_in(judged(episode, peers())).keys()


@pytest.mark.parametrize("is_quantised", [False, True])
def test_an_arm_that_never_moves_is_idle_and_its_sensor_noise_is_no_fault(is_quantised):
    episode = replace(demonstration(20), embodiment=OPENARM if is_quantised else None)
    noise = np.random.default_rng(0).normal(0, 0.3, (episode.rows, len(OPENARM.joints)))
    held = np.broadcast_to(OPENARM.to_lerobot((OPENARM.lower_rad + OPENARM.upper_rad) / 2), noise.shape)
    state = held + 0.022 * (noise.round() if is_quantised else noise)
    columns = {STATE: Column(state, OPENARM.lerobot_names), ACTION: Column(held, OPENARM.lerobot_names)}
    assert faults_in(judged(replace(episode, columns=columns))).keys() == {"idle"}


def test_a_spike_is_placed_and_sized():
    episode = demonstration(20)
    episode.columns["action"].values[120, 2] += 1.0
    finding = faults_in(judged(episode, peers()))["spike"]
    assert (finding.stream, finding.value) == ("action", pytest.approx(1, abs=0.05))
    assert finding.start_s <= 4 <= finding.end_s < finding.start_s + 0.2
    assert "joint_3" in finding.message


def test_the_follower_lag_is_measured():
    finding = faults_in(judged(with_fault(demonstration(20), "follower lag"), peers()))["follower_lag"]
    assert finding.value == pytest.approx(0.3, abs=0.02)
    assert np.allclose([int(ms) for ms in re.findall(r"(\d+) ms", finding.message)], [300, 100], atol=15)


@pytest.mark.parametrize("strength", ["plain", "severe"])
def test_the_later_of_two_copies_is_the_duplicate(strength):
    copy = subject_of(with_fault(demonstration(20), "duplicate", strength))
    population = Population([*peers(), copy])
    assert "of episode 0" in faults_in(heuristics.judge(copy, population, BUILT_IN))["duplicate"].message
    assert not faults_in(heuristics.judge(peers()[0], population, BUILT_IN))


def test_a_freeze_is_found_though_the_encoder_goes_on_sharpening_it():
    episode = demonstration(20)
    scene = cv2.resize(np.random.default_rng(0).integers(30, 220, (60, 450, 3), np.uint8), (1800, 240))
    frozen_at = episode.rows - 50
    pictures = np.stack([scene[:120, 6 * min(row, frozen_at) :][:, :160] for row in range(episode.rows)])
    pictures[frozen_at:] += (
        np.arange(episode.rows - frozen_at).clip(max=4).astype(np.uint8)[:, None, None, None] * 5
    )
    finding = faults_in(judged(replace(episode, cameras={"cam0": Pictures(pictures)})))["frozen_video"]
    assert finding.start_s == pytest.approx(frozen_at / 30, abs=0.2)
