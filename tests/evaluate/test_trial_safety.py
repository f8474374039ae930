"""What a policy is shown, and which rigs it may drive."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.trials import Trial, insert_evaluation
from goodtake.collect.status import ArmState
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.evaluations import evaluation_status, plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import load_policies, open_trials, run_unattended
from goodtake.rigs import python_rigs
from goodtake.robots.openarm import OPENARM_V2
from goodtake.shifts.workspace_rigs import find_rig
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.rig import SimRig
from goodtake.sim.settings import SimSettings
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.episodes import number_in
from testbed.filmed_rig import FilmedRig
from testbed.sim_takes import sim_campaign
from testbed.toy_rig import NumberedCamera, ToyRig, follow
from testbed.workstation import Workstation

STATE, HEAD = "observation.state", "observation.images.head"
STILL = "tests.support.trials:hold_still"
CELL = {"position": "near"}
FEW = TrialDesign(trials=4, per_object=0, warm_ups=0)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(python_rigs, "_added", {})
    places = {"near": [25, 15], "far": [35, 20], "other side": [24, -28]}
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(
            workspace,
            task=sim_campaign().task.model_dump() | {"length_s": (0, 20)},
            grid={"position": list(places)},
            positions_cm=places,
            target=6,
            plan={"hold_out_cells": {"position": "other side"}},
        )
        yield workspace


def store_evaluation(lab, rig, simulated, name="first", success=None):
    trials = [Trial(number, start=number, policy=STILL, cell=CELL, success=success) for number in (1, 2)]
    with lab.writing() as tx:
        columns = {"rig": rig, "simulated": simulated, "policies": {STILL: ""}}
        insert_evaluation(tx, name, trials, campaign_id=get_campaign(tx, "cubes").id, **columns)


@contextmanager
def trial_on(lab, rig, policy):
    store_evaluation(lab, rig.info.name, rig.info.simulated)
    with open_trials(lab, "first", "lead-1", rig, {STILL: policy}) as run:
        run.next_scene()
        run.station.advance(0.2)
        yield run


class Sweep:
    """Turns a wrist steadily, a chunk at a time, and keeps what it was shown."""

    def __init__(self, embodiment=OPENARM_V2, chunk=1):
        self.seen, self._embodiment, self._chunk = [], embodiment, chunk

    def reset(self):
        self.seen = []

    def __call__(self, observation):
        self.seen.append(observation)
        steps = (len(self.seen) - 1) * self._chunk + np.arange(1, self._chunk + 1)
        target_rad = np.tile(self._embodiment.from_lerobot(self.seen[0][STATE]), (self._chunk, 1))
        target_rad[:, 4] += 0.02 * steps
        return self._embodiment.to_lerobot(target_rad)


def test_report_a_policy_sees_the_same_joints_beside_a_picture_as_the_recorded_row_has(lab):
    camera, policy = NumberedCamera(latency_s=0.08), Sweep()
    with trial_on(lab, ToyRig(camera, simulated=False), policy) as run:
        run.start()
        for _ in range(30):
            assert not run.advance()
        run.stop()
    episode = open_episode(lab.episode_folder(evaluation_status(lab, "first").trials[0].episode_id))
    rows = dict(zip(episode.capture.frames["head"].counter, episode.columns[STATE].values, strict=True))
    apart_deg = [np.abs(seen[STATE] - rows[number_in(seen[HEAD])]).max() for seen in policy.seen[5:]]
    assert max(apart_deg) < 0.01


def test_report_a_stalled_camera_holds_the_arms_in_the_middle_of_a_chunk(lab):
    camera = NumberedCamera()
    with trial_on(lab, ToyRig(camera, simulated=False), Sweep(chunk=50)) as run:
        run.start()
        camera.lose(0.1)
        assert not any(run.advance() for _ in range(10))
        camera.lose(10)
        assert any(run.advance() for _ in range(9))
        assert run.station.status().arms.state is ArmState.HOLD
        assert (
            "Camera head has stalled" in run.state.early_end.reason
            and "exclude this trial" in run.state.early_end.reason
        )


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda rig: rig.toy.silent.add(3), "joint state is .* s old"),
        (lambda rig: rig.cameras()[0].lose(10), "Camera head has stalled"),
    ],
    ids=["joints", "camera"],
)
def test_report_a_trial_does_not_start_on_stale_data(lab, mishap, words):
    rig, policy = ToyRig(NumberedCamera(), simulated=False), Sweep()
    with trial_on(lab, rig, policy) as run:
        mishap(rig)
        run.station.advance(0.6)
        with pytest.raises(GoodtakeError, match=words):
            run.start()
        assert not rig.toy.commands and not policy.seen


def test_a_hold_within_a_trial_is_in_the_log_once_it_is_stopped_and_a_routine_end_is_not(lab):
    from goodtake.catalog.incidents import list_incidents

    with trial_on(lab, ToyRig(simulated=False), Sweep()) as run:
        for is_held in (False, True):
            run.next_scene()
            run.start()
            assert not run.advance()
            if is_held:
                run.station.hold()
                run.station.advance(0.5)
            run.stop()
            run.score("other")
            with lab.reading() as tx:
                assert len(list_incidents(tx)) == is_held


def test_a_motor_that_falls_silent_is_named_although_the_joints_are_stale_too(lab):
    rig = ToyRig(simulated=False)
    with trial_on(lab, rig, Sweep()) as run:
        run.start()
        rig.toy.silent.add(3)
        run.station.advance(0.5)
        assert run.advance() and "left_joint_4 does not answer" in run.state.early_end.reason


def test_a_policy_takes_the_arms_where_they_are_and_not_where_its_picture_shows_them(lab):
    rig = ToyRig(NumberedCamera(latency_s=0.15), simulated=False)
    with trial_on(lab, rig, Sweep()) as run:
        follow(run.station)
        run.station.advance(1)
        present_rad = rig.toy.position_rad.copy()
        run.start()
        np.testing.assert_allclose(rig.toy.position_rad, present_rad, atol=0.003)


@pytest.mark.parametrize("cameras", [False, {"head": (64, 48)}])
def test_a_policy_sees_the_joints_of_the_new_scene_after_a_reset(lab, cameras):
    rig, policy = SimRig(cameras=cameras, settings=SimSettings(camera_latency_s=0.18)), Sweep()
    shown_rad = []

    def watched(observation):
        shown_rad.append(OPENARM_V2.from_lerobot(observation[STATE]))
        return policy(observation)

    with trial_on(lab, rig, watched) as run:
        run.start()
        assert not any(run.advance() for _ in range(25))
        run.stop()
        run.score("timeout")
        assert abs(shown_rad[-1][4] - START_RAD[4]) > 0.2
        run.next_scene()
        policy.reset()
        run.start()
    assert abs(shown_rad[-1][4] - START_RAD[4]) < 0.05


@pytest.mark.realtime
def test_report_a_relative_checkpoint_does_not_run_away_on_real_arms(lab, tmp_path):
    from tests.support.checkpoints import save_checkpoint, statistics, tiny_config

    with Workstation("dk1", tmp_path) as bench:
        # Every action of the chunk says: 0.05 rad on from where joint 5 was.
        offset = bench.embodiment.to_lerobot(bench.start_rad) * ([0] * 6 + [1, 0] + [0] * 5 + [1])
        offset[4] = 0.05
        save_checkpoint(
            tmp_path / "checkpoint",
            tiny_config("act", 14, chunk_size=40, n_action_steps=30),
            statistics(14, [HEAD], offset, 1e-6),
            relative_to=bench.embodiment.lerobot_names,
        )
        python_rigs.add_rig("filmed", lambda: FilmedRig(bench.rig_file, [NumberedCamera()]))
        plan_evaluation(lab, "first", "cubes", [str(tmp_path / "checkpoint")], "filmed", FEW)
        policies = load_policies(lab, "first")
        with open_trials(lab, "first", "lead-1", find_rig(lab.root, "filmed"), policies) as run:
            try:
                run.next_scene()
                run.start()
                for _ in range(60):
                    assert not run.advance(), run.state.early_end
                run.stop()
                moved_rad = bench.position_rad - bench.start_rad
            finally:
                run.station.release()
    np.testing.assert_allclose(moved_rad, np.eye(14)[4] * 2 * 0.05, atol=0.02)


@pytest.mark.realtime
def test_report_real_arms_are_seen_at_the_pictures_time_and_hold_when_the_camera_stalls(lab, tmp_path):
    camera = NumberedCamera(latency_s=0.15)
    with Workstation("dk1", tmp_path) as bench:
        policy = Sweep(bench.embodiment)
        with trial_on(lab, FilmedRig(bench.rig_file, [camera]), policy) as run:
            try:
                run.start()
                for _ in range(30):
                    assert not run.advance(), run.state.early_end
                times_s, poses_rad = zip(*bench.history.copy(), strict=True)
                moving = policy.seen[12:]
                camera.lose(60)
                stalled_s = time.monotonic()
                while not run.advance() and time.monotonic() < stalled_s + 1.5:
                    pass
                state, ended_by = run.station.status().arms.state, run.state.early_end.reason
                run.stop()
            finally:
                run.station.release()
    exposed_s = [camera.exposed_mono_ns(number_in(seen[HEAD])) / 1e9 for seen in moving]
    true_rad = np.interp(exposed_s, times_s, np.array(poses_rad)[:, 4])
    assert np.median(np.abs([seen[STATE][4] for seen in moving] - true_rad)) < 0.02
    assert state is ArmState.HOLD and "Camera head has stalled" in ended_by


@pytest.fixture
def bench_with_a_video(lab, tmp_path):
    """A rig file with real arms, whose head camera plays a file."""
    (video := tmp_path / "rehearsal.mp4").touch()
    with Workstation("dk1", lab.root, extra=f'[cameras.head]\ndriver = "uvc"\npath = "{video}"') as bench:
        yield bench


def test_report_a_policy_may_not_drive_real_arms_by_a_video(lab, bench_with_a_video):
    with pytest.raises(RefusedError, match="video file in place of these cameras: head"):
        plan_evaluation(lab, "first", "cubes", [STILL], "bench", FEW)
    store_evaluation(lab, "bench", simulated=True)
    with (
        pytest.raises(RefusedError, match="without seeing them"),
        open_trials(lab, "first", "lead-1", find_rig(lab.root, "bench"), load_policies(lab, "first")),
    ):
        pass
    assert not bench_with_a_video.enabled.any()


@pytest.mark.parametrize("stand_in", [None, SimRig(cameras=False)], ids=["planned", "given"])
def test_report_trials_planned_on_real_arms_never_run_unattended(lab, bench_with_a_video, stand_in):
    store_evaluation(lab, "bench", simulated=True)
    with pytest.raises(RefusedError, match="never drives a real rig unattended"):
        run_unattended(lab, "first", "lead-1", rig=stand_in, policies={STILL: lambda seen: 1 / 0})
    assert evaluation_status(lab, "first").results.waiting == 2


def test_report_a_real_rig_cannot_stand_in_for_the_simulator(lab):
    store_evaluation(lab, "sim", simulated=True)
    with pytest.raises(RefusedError, match="never drives a real rig unattended"):
        run_unattended(lab, "first", "lead-1", rig=ToyRig(simulated=False))


@pytest.mark.parametrize("simulated", [False, True])
def test_report_a_rig_that_has_become_real_or_simulated_since_the_plan_is_refused(lab, simulated):
    store_evaluation(lab, "toy", simulated)
    with (
        pytest.raises(RefusedError, match="would be marked wrongly"),
        open_trials(lab, "first", "lead-1", ToyRig(simulated=not simulated), load_policies(lab, "first")),
    ):
        pass


def test_report_a_stored_simulated_mark_neither_silences_a_warning_nor_counts_as_simulation(lab, goodtake):
    store_evaluation(lab, "bench", simulated=True, name="earlier", success=True)
    store_evaluation(lab, "bench", simulated=True)
    assert "has not been tried in simulation" in evaluation_status(lab, "first").notes[0]
    with pytest.raises(RefusedError, match="may have been real"):
        plan_evaluation(lab, "again", "cubes", [STILL], "sim", FEW, baseline="earlier")
    assert (
        "had a video file as a camera" in goodtake("eval", "report", "earlier", "--workspace", lab.root).out
    )
