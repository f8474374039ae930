"""What a check depends on is declared, measured, and part of its version."""

from dataclasses import replace
from functools import cache

import pytest

from goodtake.qa import heuristics
from goodtake.qa.checks.camera_moved import CAMERA_MOVED
from goodtake.qa.checks.camera_swapped import CAMERA_SWAPPED
from goodtake.qa.checks.check import JOINTS
from goodtake.qa.checks.following import FOLLOWER_LAG
from goodtake.qa.checks.peers import MeasuredEpisode, Population
from goodtake.qa.checks.registry import BUILT_IN
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.checks.stored_measurements import pack, unpack
from testbed.checking import demonstration, faults_in, with_fault

CAMERAS = ("top", "side")


def measured(episode, checks, earlier=None):
    packed = heuristics.measure(Signals(episode, TaskLimits()), checks, earlier and earlier.measurements)
    return MeasuredEpisode(str(episode.index), packed, episode.task)


def test_swapped_cameras_are_found_while_camera_moved_is_off():
    checks = [CAMERA_SWAPPED, replace(CAMERA_MOVED, enabled=False)]
    episodes = [demonstration(index, cameras=CAMERAS, fps=10.0) for index in range(5)]
    episodes[4] = with_fault(episodes[4], "cameras swapped", "severe")
    subjects = [measured(episode, checks) for episode in episodes]
    result = heuristics.judge(subjects[4], Population(subjects), checks)
    assert list(faults_in(result)) == ["camera_swapped"]
    assert result.not_run == {"camera_moved": "switched off"}


def test_a_changed_dependency_changes_its_dependants_versions():
    changed = replace(CAMERA_SWAPPED, depends_on=(JOINTS, replace(CAMERA_MOVED, version="99")))
    assert heuristics.measuring_version([changed]) != heuristics.measuring_version([CAMERA_SWAPPED])
    assert heuristics.judging_versions([changed]) != heuristics.judging_versions([CAMERA_SWAPPED])


@cache
def filmed_episode():
    return demonstration(0, cameras=CAMERAS, fps=10.0)


@pytest.mark.parametrize("check", [c for c in BUILT_IN if JOINTS not in c.depends_on], ids=lambda c: c.name)
def test_a_check_that_does_not_declare_the_joints_does_not_read_them(check):
    signals = Signals(filmed_episode(), TaskLimits())
    signals.joints = None
    assert list(unpack(heuristics.measure(signals, [check]))["failed"]) == ["motion-events"]


def test_peers_that_were_measured_by_another_version_are_left_out():
    def outdated(subject):
        stored = unpack(subject.measurements)
        stored["versions"]["follower_lag"] = "0"
        stored["readings"]["follower_lag"]["observation.state"] = {"lag_s": 100, "in": "milliseconds"}
        return replace(subject, measurements=pack(stored))

    *peers, own = (measured(demonstration(index), [FOLLOWER_LAG]) for index in range(9))
    population = Population([*map(outdated, peers), own])
    assert heuristics.judge(own, population, [FOLLOWER_LAG]).findings == ()
    assert "version" in heuristics.judge(outdated(own), population, [FOLLOWER_LAG]).not_run["follower_lag"]


@pytest.mark.parametrize(("numbers_change", "verdict"), [(False, "pass"), (True, "flag")])
def test_a_changed_dependency_reopens_a_settled_verdict_only_if_the_numbers_change(numbers_change, verdict):
    late = with_fault(demonstration(20), "follower lag", "mild")
    before = measured(late, [FOLLOWER_LAG])
    settled = heuristics.judge(before, Population([before]), [FOLLOWER_LAG])
    assert settled.verdict == "pass"

    checks = [replace(FOLLOWER_LAG, depends_on=(replace(JOINTS, measuring_version="next"),))]
    after = measured(with_fault(late, "follower lag", "mild") if numbers_change else late, checks, before)
    population = Population([*(measured(demonstration(index), checks) for index in range(8)), after])
    assert heuristics.judge(after, population, checks).verdict == "flag"
    result = heuristics.judge(after, population, checks, settled)
    assert (result.verdict, result.versions) == (verdict, heuristics.judging_versions(checks))
