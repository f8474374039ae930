"""A shift between its takes: the start pose, breaks, the countdown, problem reports and the summary."""

import os
import sys
import time
import tomllib
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.campaigns.problem_reports import ProblemKind, open_problems
from goodtake.campaigns.registration import register
from goodtake.catalog.leases import live_leases
from goodtake.cli import prompted
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import ACTION, Ending
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.qa.findings import GateResult, Verdict
from goodtake.robots.openarm import OPENARM_V2
from goodtake.shifts.assignment import assign
from goodtake.shifts.clock import ShiftClock
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import open_shift
from goodtake.shifts.summary import summarise
from testbed.amending import amend
from testbed.catalogue import add_campaign, add_take, manifest_of, staffed_workspace
from testbed.toy_rig import START_RAD, ToyRig
from tests.support.control_bench import moved
from tests.support.shifts import start_pose_deg, takes


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield workspace


@contextmanager
def ready(workspace, campaign="cubes"):
    rig = ToyRig(leaders=START_RAD, simulated=False, control_rate_hz=50)
    with open_shift(workspace, assign(workspace, campaign, "junior-1"), rig) as shift:
        shift.next_scene()
        shift.engage()
        yield shift


def discarded_take(shift):
    shift.start()
    shift.advance(0.2)
    return shift.stop(Ending.DISCARDED).take


def leases(workspace):
    with workspace.reading() as tx:
        return live_leases(tx).total()


def test_a_lead_gets_a_start_pose_from_a_take_and_the_arms_go_there(workspace, goodtake):
    here = "--workspace", workspace.root
    assert "--practice" in goodtake("campaign", "start-pose", "cubes", *here).err
    with ready(workspace) as shift:
        with pytest.raises(RefusedError, match="goodtake campaign start-pose cubes"):
            shift.go_to_start()
        discarded_take(shift)
        text = (
            goodtake("campaign", "file", "cubes", *here).out
            + goodtake("campaign", "start-pose", "cubes", *here).out
        )
        assert tomllib.loads(text)["task"]["start_pose_deg"]["left_joint_4"] == 74.5
        (file := workspace.root / "cubes.toml").write_text(text)
        assert goodtake("campaign", "amend", "cubes", file, "--by", "lead-1", *here).status == 0

        shift.rig.toy.leaders = moved(4, 0.4)
        shift.advance(0.3)
        shift.next_scene()
        assert shift.state.needs_start_pose
        shift.go_to_start()
        shift.station.wait_for(ArmState.HOLD)
        shift.tick()
        assert not shift.state.needs_start_pose
        np.testing.assert_allclose(shift.rig.toy.position_rad, START_RAD, atol=0.001)

        shift.station.release_clutch()
        shift.station.wait_for(ArmState.FOLLOW)
        folder = workspace.episode_folder(discarded_take(shift).id)
    assert read_manifest(folder).provenance.leader_offset_rad[4] == pytest.approx(-0.4, abs=0.001)
    episode = open_episode(folder)
    np.testing.assert_allclose(
        OPENARM_V2.from_lerobot(episode.columns[ACTION].values[-1]), START_RAD, atol=0.001
    )
    np.testing.assert_allclose(episode.capture.joints.leader_rad[-1], START_RAD, atol=0.001)


@pytest.mark.parametrize(
    ("pose_deg", "reason"),
    [
        ({"elbow": 3}, "names elbow, which this rig does not have"),
        ({"left_joint_1": 3}, "lacks this rig's left_joint_2"),
    ],
)
def test_another_robots_start_pose_moves_nothing(workspace, pose_deg, reason):
    add_campaign(workspace, "other", task={"instruction": "Wave.", "start_pose_deg": pose_deg})
    with ready(workspace, "other") as shift:
        with pytest.raises(RefusedError, match=reason):
            shift.go_to_start()
        assert (shift.station.status().arms.state, shift.state.needs_start_pose) == (ArmState.FOLLOW, False)


def test_a_break_holds_the_arms_frees_the_cell_and_keeps_the_scene(workspace):
    now_s = [0.0]
    with ready(workspace) as shift:
        shift.clock, scene = ShiftClock(lambda: now_s[0]), shift.scene
        shift.begin_break()
        assert (shift.station.status().arms.state, leases(workspace)) == (ArmState.HOLD, 0)
        shift.engage()
        with pytest.raises(RefusedError, match="on a break"):
            shift.start()
        now_s[0] = 200
        shift.end_break()
        assert (shift.scene, leases(workspace), shift.station.incidents_written) == (scene, 1, 0)
        first = discarded_take(shift)
        shift.next_scene()
        second = discarded_take(shift)
        shift.next_scene()
        shift.begin_break()
        amend(workspace, "cubes", task={"instruction": "Put it elsewhere."})
        shift.notify = (told := []).append
        shift.end_break()
        assert "changed during the break" in told[-1]
    breaks_s = [
        read_manifest(workspace.episode_folder(each.id)).provenance.break_s for each in (first, second)
    ]
    assert breaks_s == [200, 0]


def test_another_operators_turn_at_the_rig_is_not_counted_as_work(workspace):
    def work_s(operator, at_s, rig="bench"):
        return add_take(tx, "cubes", operator, rig=rig, started_at=began_at + timedelta(seconds=at_s)).work_s

    began_at = datetime.now(UTC)
    with workspace.writing() as tx:
        work_s("junior-1", 0)
        work_s("senior-1", 100)
        work_s("lead-1", 105, rig="other")
        assert work_s("junior-1", 130) == pytest.approx(10 + 20)


def test_a_break_is_not_counted_as_work(workspace):
    began_at = datetime.now(UTC)
    later = manifest_of(started_at=began_at + timedelta(seconds=10 + 200 + 30))
    later = later.model_copy(update={"provenance": later.provenance.model_copy(update={"break_s": 200})})
    with workspace.writing() as tx:
        add_take(tx, started_at=began_at)
        assert register(tx, later).work_s == pytest.approx(10 + 30)


def test_a_countdown_starts_the_take_on_time_unless_the_arms_are_held(workspace):
    (workspace.root / "goodtake.toml").write_text("[shift]\ncountdown_s = 2\n")
    with ready(workspace) as shift:
        for hold in (shift.cancel_moves, shift.station.hold):
            shift.start_after_countdown()
            shift.tick(1.9)
            assert (shift.countdown.left_s, shift.state.mid_take) == (1, False)
            hold()
            shift.tick(0.2)
            shift.engage()
            shift.tick(3)
            assert (shift.countdown.left_s, shift.state.mid_take) == (None, False)
        shift.start_after_countdown()
        shift.tick(2)
        assert (shift.countdown.left_s, shift.state.mid_take) == (None, True)


def test_a_report_waits_offline_reaches_the_lead_and_is_closed_once(workspace, goodtake):
    here = "--workspace", workspace.root
    add_campaign(workspace, "other")
    with ready(workspace) as shift:
        workspace._retry_at_mono_s = time.monotonic() + 600
        assert "kept here" in shift.report_problem(ProblemKind.CAMERA, "Knocked\n it")
        workspace._retry_at_mono_s = 0
        assert "Reported" in shift.report_problem(ProblemKind.SCENE)
        with pytest.raises(RefusedError, match="Shorten it to 500"):
            shift.report_problem(ProblemKind.OTHER, "x" * 501)
        cell = shift.scene.number
    with ready(workspace) as shift:
        assert "Knocked it" in shift._reporter.reminder()
    first, second = goodtake("campaign", "status", "cubes", "--json", *here).json["notices"]
    assert "Problem 1 (toy, junior-1" in first and "looks wrong: Knocked it" in first
    assert f"Problem 2 (toy, cell {cell}, junior-1" in second
    assert [each.number for each in open_problems(workspace, "other")] == [1]
    assert "reported: 2" in goodtake("rig", "incidents", *here).out

    def close(number, by):
        return goodtake("rig", "close-problem", number, "--by", by, "--note", "Tightened.", *here)

    assert "Only a lead" in close(1, "junior-1").err and "no problem 3" in close(3, "lead-1").err
    assert close(1, "lead-1").status == 0 and "closed already, by lead-1" in close(1, "lead-2").err
    assert [each["about"] for each in goodtake("rig", "problems", "--json", *here).json["problems"]] == [
        "scene"
    ]
    assert "Closed by lead-1. Tightened." in goodtake("rig", "problems", "toy", "--all", *here).out


def test_the_summary_leaves_breaks_out_of_the_rate_and_reviews_out_altogether():
    def outcome(verdict, status, ending=Ending.COMPLETE):
        findings = [Mock(verdict=verdict, check="too_slow")] * (verdict is Verdict.FLAG)
        results = (Mock(GateResult, verdict=verdict, findings=findings),) if verdict else ()
        take = Mock(duration_s=20, ending=ending, status=status)
        return TakeOutcome(take, results, coaching_by_check={"too_slow": "Keep moving."})

    now_s = [0.0]
    clock = ShiftClock(lambda: now_s[0])
    for now_s[0], step in ((600, clock.begin_break), (1500, clock.end_break), (2700, clock.begin_break)):
        step()
    now_s[0] = 3000
    pending, rejected = (
        summarise(
            [*(outcome(each, status) for each in [Verdict.PASS] * 4 + [Verdict.FLAG]), discard], clock, 0
        )
        for discard in [outcome(None, None, Ending.DISCARDED)]
        for status in ("pending", "rejected")
    )
    assert pending == rejected
    assert pending.tally == "4 pass, 1 flag, 1 discarded"
    assert pending.lines() == [
        "Past the gates: 5, with 100 s of motion, 10 an hour",
        "At work: 30 min",
        "Breaks: 2, 20 min in all",
        "Commonest fault: too slow, in 1 of 6. Keep moving.",
    ]


def test_the_prompts_offer_the_start_pose_a_break_a_report_and_the_countdown(workspace, monkeypatch):
    add_campaign(
        workspace, "posed", task={"instruction": "Wave.", "start_pose_deg": start_pose_deg(moved(4, 0.2))}
    )
    dialogue = [
        ("Enter starts", "r"), ("A number reports", "2"),
        ("Enter starts", "n"), ("On a break", "p"), ("Enter parks", ""),
        ("On a break", ""), ("Enter engages", ""),
        ("Enter starts", "o"), ("to the start pose", ""), ("follow from there", ""),
        ("Enter starts", ""), ("Recording.", "d"), ("Enter parks", "q"),
    ]  # fmt: skip
    with ExitStack() as stack:
        shift, said = stack.enter_context(ready(workspace, "posed")), []
        shift.countdown.length_s = 1
        stdin, keyboard = (stack.enter_context(os.fdopen(*end)) for end in zip(os.pipe(), "rw", strict=True))

        def answer(text, **_):
            said.append(text)
            if "Enter" in text:
                wanted, key = dialogue.pop(0)
                assert wanted in text
                print(key, file=keyboard, flush=True)

        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr("goodtake.cli.prompts.click", Mock(echo=answer))
        assert len(list(prompted.prompted_takes(shift, 1))) == 1
    assert not dialogue and any("starts in 1 s" in text for text in said)
    assert shift.rig.toy.position_rad[4] == pytest.approx(0.2)
    assert (len(takes(workspace)), len(shift.summary().breaks_s)) == (1, 1)
    assert open_problems(workspace)[0].report.about is ProblemKind.GRIPPER
