"""Knocks and hard presses are flagged from a joint log, efforts or a sensor, and little else is."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.episodes.capture import SensorLog
from goodtake.episodes.episode import Column
from goodtake.episodes.sealed import open_episode
from goodtake.qa import heuristics
from goodtake.qa.checks.contact import COLLISION, EXCESS_FORCE
from goodtake.qa.checks.peers import Population
from goodtake.qa.checks.registry import BUILT_IN
from goodtake.qa.report.efforts import effort_plots
from testbed.checking import demonstration, subject_of
from testbed.contacts import as_foreign, contact_bench, contact_findings, contact_results, knock, press


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """Four insertions, a hand-over, a knock by the right arm and a press by the left, with true forces."""
    plan = [
        *(("l3", seed, None) for seed in range(4)),
        ("l2", 0, None),
        (None, 1, knock(0.025, 0.25)),
        (None, 2, press(0.01)),
    ]
    with contact_bench("sim", tmp_path_factory.mktemp("contact")) as bench:
        made = [bench.take(task, 1.0, seed, planted) for task, seed, planted in plan]
    return [(open_episode(folder), truth) for folder, truth in made]


def test_a_knock_and_a_press_are_flagged_with_their_arm_and_time_and_ordinary_contact_is_not(takes):
    *ordinary, knocked, pressed = contact_findings([episode for episode, _ in takes])
    assert ordinary == [[]] * 5
    (episode, truth), hit = takes[-2], knocked[0]
    touched_s = (truth[truth[:, 2] > 1][0, 0] - episode.capture.row_mono_ns[0]) / 1e9
    assert hit.check == "collision" and hit.message.startswith("The right arm hit")
    assert hit.start_s == pytest.approx(touched_s, abs=0.1)
    [push] = pressed
    assert push.check == "excess_force" and push.message.startswith("The left arm pushed")
    assert push.value == pytest.approx(takes[-1][1][:, 1].max(), rel=0.25)


def test_a_knock_in_newtons_needs_no_peers(takes):
    [result] = contact_results([takes[-2][0]])
    assert [each.check for each in result.findings] == ["collision"]
    assert "too few" in result.not_run["excess_force"]


def test_an_unknown_robots_efforts_are_compared_with_its_peers(takes):
    *ordinary, knocked, _ = contact_findings([as_foreign(episode) for episode, _ in takes])
    assert ordinary == [[]] * 5 and "collision" in [each.check for each in knocked]
    assert "too few" in contact_results([as_foreign(takes[-2][0])])[0].not_run["collision"]


def test_the_torque_of_an_arm_whose_masses_are_unknown_names_the_joint(takes):
    unknown = [replace(episode, embodiment=replace(episode.embodiment, arms=())) for episode, _ in takes]
    *ordinary, knocked, _ = contact_findings(unknown)
    assert ordinary == [[]] * 5 and "the torque of right_joint_" in knocked[0].message
    assert list(effort_plots(unknown[0], 48)) == ["Torque, N·m"]


def test_a_sensor_is_read_at_its_own_rate(takes):
    episode, names = takes[0][0], ("force_x_n", "force_z_n", "torque_x_nm")
    times_ns = episode.capture.row_mono_ns[0] + np.arange(3000) * 1_000_000
    values = np.random.default_rng(0).normal(40, 0.2, (3000, 3)).astype(np.float32)
    values[1510:1515, 1] += 80  # Between two rows.
    episode = replace(
        episode,
        columns={**episode.columns, "sensor.wrist": Column(np.full((episode.rows, 3), 40.0), names)},
        capture=replace(episode.capture, sensors={"wrist": SensorLog(names, times_ns, values)}),
    )
    [[hit]] = contact_findings([episode])
    assert "force_z_n in sensor.wrist" in hit.message and hit.start_s == pytest.approx(1.51, abs=0.06)


def test_the_plots_have_the_force_and_the_external_torque(takes):
    force, torque, external = effort_plots(takes[-1][0], 48).items()
    assert "fingertips" in force[0] and "left arm" in force[1]
    assert torque[0] == "Torque, N·m" and external[0].startswith("External torque")


def with_efforts(index, key="observation.effort", names=None, pushed=None, by=9.0):
    episode = demonstration(index)
    efforts = 2 * np.sin(episode.columns["observation.state"].values)
    efforts[:, 6] = 0
    if pushed is not None:
        efforts[60:120, pushed] += by * np.hanning(60)
    return replace(episode, columns={**episode.columns, key: Column(efforts, names)})


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"pushed": 2}, "the effort of joint_3"),
        ({"pushed": 2, "key": "observation.wrench", "names": tuple("abcdefg")}, "c in observation.wrench"),
        ({"pushed": 6}, None),
        ({"pushed": 2, "by": 0.5}, None),
    ],
    ids=["a joint", "a wrench", "a firm grip", "a carried object"],
)
def test_a_push_in_a_column_of_efforts(options, named):
    peers = [with_efforts(index, **{**options, "pushed": None}) for index in range(8)]
    *sound, own = contact_findings([*peers, with_efforts(8, **options)])
    pushes = [each for each in own if each.check == "excess_force"]
    assert sound == [[]] * 8
    if named:
        assert named in pushes[0].message and 2 < pushes[0].start_s < 3 < pushes[0].end_s < 4
    else:
        assert not own


def test_efforts_within_the_state_are_matched_to_their_joints():
    def within_state(episode):
        state, efforts = episode.columns["observation.state"], episode.columns["observation.effort"]
        names = (*state.names, *(name.replace(".pos", ".torque") for name in state.names))
        both = Column(np.hstack([state.values, efforts.values]), names)
        return replace(episode, columns={"observation.state": both, "action": episode.columns["action"]})

    pushed = [*[None] * 8, 6, 1]
    *sound, own = contact_findings(
        within_state(with_efforts(at, pushed=each)) for at, each in enumerate(pushed)
    )
    assert sound == [[]] * 9 and "the effort of joint_2" in own[0].message


@pytest.mark.parametrize("values", [0.0, np.nan, None])
@pytest.mark.parametrize("key", ["observation.effort", "action.effort"])
def test_without_measured_efforts_the_checks_say_so(key, values):
    episode = with_efforts(0, key) if key.startswith("action") else demonstration(0)
    if values is not None:
        episode = replace(
            episode, columns={**episode.columns, key: Column(np.full((episode.rows, 7), values))}
        )
    [result] = contact_results([episode])
    assert not result.findings and all(
        "has none" in result.not_run[name] for name in ("collision", "excess_force")
    )


def test_a_verdict_from_before_these_checks_stands_and_gets_a_remark(takes):
    subject = subject_of(takes[-2][0])
    population = Population([subject])
    older = [check for check in BUILT_IN if check.name == "not_a_number"]
    checks = [*older, COLLISION, EXCESS_FORCE]
    assert heuristics.judge(subject, population, checks).verdict == "flag"
    settled = heuristics.judge(subject, population, older)
    for _ in range(2):
        settled = heuristics.judge(subject, population, checks, settled)
        assert settled.verdict == "pass" and "verdict, which stands" in settled.findings[0].message
