"""Faults that people have reported in public datasets are named on real episodes, and sound variants pass."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import ACTION, STATE, Column
from goodtake.episodes.video import VideoClip
from goodtake.qa import heuristics
from goodtake.qa.checks.peers import Population
from goodtake.qa.checks.registry import BUILT_IN
from testbed.checking import G1, encoded, faults_in, subject_of
from testbed.faults import Victim
from testbed.reported_faults import REPORTED_FAULTS, Edited

FAULTY, CAMERA = 5, "cam_high"
ARMS, HAND, WRIST = np.arange(14), list(G1.hand), 11
CHECKS = [check for check in BUILT_IN if check.name != "scene_not_reset"]
"""Episode 5 really starts with the bottle where episode 4 left it, which has its own test."""


@pytest.fixture(scope="module")
def takes(real_data, tmp_path_factory):
    """Twelve episodes of a humanoid that lifts a bottle, at 160x120."""
    dataset, folder, episodes = open_dataset(real_data / "g1-bottle-v21"), tmp_path_factory.mktemp("g1"), []
    for episode in map(dataset.episode, range(12)):
        frames = episode.cameras[CAMERA].frames(threads=1)
        small = np.array([frame.to_ndarray(width=160, height=120, format="rgb24") for frame in frames])
        video = encoded(Edited(small), folder / f"{episode.index}.mp4", episode.fps)
        episodes.append(replace(episode, cameras={CAMERA: video}))
    return episodes


@pytest.fixture(scope="module")
def sound(takes):
    return [subject_of(episode) for episode in takes]


@pytest.fixture
def victim(takes):
    return Victim(takes[FAULTY], G1, np.random.default_rng(0), takes[FAULTY - 1])


def flags_of(subjects):
    """Each flagged episode's findings, by its place."""
    population = Population(subjects)
    found = (faults_in(heuristics.judge(subject, population, CHECKS)) for subject in subjects)
    return {at: faults for at, faults in enumerate(found) if faults}


def shared_of(subjects):
    return {each.check: each for each in heuristics.shared_findings(Population(subjects), CHECKS)}


@pytest.fixture
def among_sound(sound, tmp_path):
    """Encodes an episode's video as a recorder would, and gives the flags with it in the fifth's place."""

    def flags(episode):
        if not isinstance(video := episode.cameras[CAMERA], VideoClip):
            episode = replace(episode, cameras={CAMERA: encoded(video, tmp_path / "take.mp4", episode.fps)})
        return flags_of([*sound[:FAULTY], subject_of(episode), *sound[FAULTY + 1 :]])

    return flags


def with_values(episode, change, keys=(STATE, ACTION)):
    changed = {key: replace(episode.columns[key], values=change(episode.columns[key].values)) for key in keys}
    return replace(episode, columns={**episode.columns, **changed})


def injected(name):
    return lambda victim, _: REPORTED_FAULTS[name].inject(victim, REPORTED_FAULTS[name].strengths[-1])


def stale_lower_half(victim, _):
    frames = np.array(list(victim.episode.cameras[CAMERA].images()))
    torn = frames.copy()
    torn[4 * 30 : 6 * 30, 60:] = np.roll(frames, 15, axis=0)[4 * 30 : 6 * 30, 60:]
    return victim.filmed(lambda _: Edited(torn))


def arms_commands_swapped(victim, _):
    order = [*np.roll(ARMS, 7), *range(14, 26)]
    return with_values(victim.episode, lambda values: values[:, order], [ACTION])


def hand_inverted(victim, takes):
    ever = np.vstack([episode.columns[STATE].values for episode in takes])
    is_hand = np.isin(np.arange(26), HAND)
    return with_values(
        victim.episode, lambda values: np.where(is_hand, ever.min(0) + ever.max(0) - values, values)
    )


def wrist_command_wraps(victim, _):
    return victim.changed(
        lambda values: np.subtract.at(values, (slice(150, None), WRIST), 2 * np.pi), [ACTION]
    )


CASES = {
    "torn frames": (stale_lower_half, "torn_frames", "torn"),
    "red and blue swapped": (injected("red and blue swapped"), "camera_colour", "red and blue swapped"),
    "upside down": (injected("upside down"), "camera_framing", "upside down"),
    "first frame of the last take": (
        injected("first frame of the last take"),
        "stray_frame",
        "episode before",
    ),
    "first row of the last take": (injected("first row of the last take"), "stray_row", "episode before"),
    "arms swapped": (arms_commands_swapped, "action_mismatch", "follows the command for kLeft"),
    "gripper inverted": (hand_inverted, "gripper_inverted", "open and closed"),
    "no reset": (injected("no reset"), "start_pose", "not reset"),
    "wrist wraps": (wrist_command_wraps, "angle_wrap", "kRightWristRoll wraps around by a whole turn"),
    "mirrored": (injected("mirrored"), "camera_framing", "mirrored"),
    "greyscale": (injected("greyscale"), "camera_colour", "greyscale"),
    "partly covered": (injected("partly covered"), "camera_covered", "covered"),
    "noisy": (injected("noisy"), "noisy_video", "noisy"),
    "corrupt frame": (injected("corrupt frame"), "torn_frames", "straight line"),
    "joints reversed": (injected("joints reversed"), "joint_meaning", "reversed"),
    "actions copy the state": (injected("actions copy the state"), "copied_actions", "stand still"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_fault_is_named_alone_and_blames_no_other_episode(case, victim, takes, among_sound):
    make, check, words = CASES[case]
    flags = among_sound(make(victim, takes))
    assert {at: list(found) for at, found in flags.items()} == {FAULTY: [check]}
    assert words in flags[FAULTY][check].message


@pytest.mark.parametrize(
    ("fault", "check"), [("red and blue swapped", "camera_colour"), ("upside down", "camera_framing")]
)
def test_a_picture_that_goes_wrong_halfway_is_named_too(fault, check, victim, among_sound):
    finding = among_sound(REPORTED_FAULTS[fault].inject(victim, 0.5))[FAULTY][check]
    assert fault in finding.message and finding.start_s > 0.45 * victim.episode.duration_s


def test_a_person_who_reaches_in_while_the_robot_waits_is_found(victim, among_sound):
    flags = among_sound(REPORTED_FAULTS["person reaches in"].inject(victim, 2.0))
    finding = flags[FAULTY]["scene_disturbed"]
    assert "person" in finding.message and 1 < finding.end_s - finding.start_s < 2.5


def test_radians_among_degrees_are_called_a_unit_and_not_idle(takes, sound):
    subjects = [subject_of(with_values(episode, np.degrees)) for episode in takes]
    flags = flags_of([*subjects[:FAULTY], sound[FAULTY], *subjects[FAULTY + 1 :]])
    assert {at: list(found) for at, found in flags.items()} == {FAULTY: ["value_range"]}
    assert "radians among degrees" in flags[FAULTY]["value_range"].message


@pytest.mark.parametrize(
    ("rows_later", "verdict", "words"), [(0, "flag", "stand still"), (1, "pass", "next state")]
)
def test_actions_that_all_copy_the_state_are_one_finding(takes, rows_later, verdict, words):
    def copying(episode):
        rows = (np.arange(episode.rows) + rows_later).clip(max=episode.rows - 1)
        return with_values(episode, lambda _: episode.columns[STATE].values[rows], [ACTION])

    subjects = [subject_of(copying(episode)) for episode in takes]
    finding = shared_of(subjects)["copied_actions"]
    assert not flags_of(subjects) and finding.verdict == verdict and words in finding.message


def test_red_and_blue_swapped_throughout_shows_by_the_colour_that_the_task_names(real_data):
    def swapped(episode):
        frames = np.array(list(episode.cameras["top"].images()))[:, ::4, ::4, ::-1]
        return replace(episode, cameras={"top": Edited(np.ascontiguousarray(frames))})

    episodes = map(open_dataset(real_data / "cr5-banana-v21").episode, range(4))
    assert "'banana'" in shared_of([subject_of(swapped(each)) for each in episodes])["camera_colour"].message


def as_velocities(episode):
    return with_values(episode, lambda values: np.gradient(values, axis=0) * episode.fps, [ACTION])


def without_names(episode):
    names = tuple(f"joint_{at}" for at in range(26))
    return replace(
        episode, columns={key: Column(episode.columns[key].values, names) for key in (STATE, ACTION)}
    )


@pytest.mark.parametrize("guise", [as_velocities, without_names])
def test_sound_episodes_pass_in_another_guise(takes, guise):
    assert not flags_of([subject_of(guise(episode)) for episode in takes])


def test_a_parked_ending_with_a_last_twitch_is_a_trim_and_no_pause(victim, sound):
    last = victim.episode.rows - 1
    rows = [*range(last), *[last] * 181, *range(last, last - 12, -1)]
    frames = np.array(list(victim.episode.cameras[CAMERA].images()))
    parked = subject_of(replace(victim.picked(rows), cameras={CAMERA: Edited(frames[rows])}))
    result = heuristics.judge(parked, Population([*sound[:FAULTY], parked, *sound[FAULTY + 1 :]]), CHECKS)
    assert result.verdict == "pass" and "idle_ends" in [finding.check for finding in result.findings]


def real_subjects(folder):
    dataset = open_dataset(folder)
    return [subject_of(dataset.episode(index)) for index in dataset.indices]


def test_close_ups_and_velocity_actions_pass_while_real_gaps_and_a_stale_row_do_not(real_data):
    subjects = real_subjects(real_data / "cr5-banana-v21")
    assert {at: set(found) for at, found in flags_of(subjects).items()} == {
        2: {"timestamp_gap", "frame_rate"},
        3: {"timestamp_gap"},
        7: {"frame_rate"},
        11: {"stray_row"},
    }
    assert not {"follower_lag", "blurred_video", "camera_colour"} & shared_of(subjects).keys()


def test_a_mostly_covered_view_without_the_arm_is_not_frozen(real_data):
    assert not flags_of(real_subjects(real_data / "bi-so101-tape-v21"))


def test_a_bottle_that_was_left_where_no_other_take_starts_is_flagged(sound):
    population = Population(sound)
    flags = {each.label: list(faults_in(heuristics.judge(each, population, BUILT_IN))) for each in sound}
    assert {label: names for label, names in flags.items() if names} == {"5": ["scene_not_reset"]}
