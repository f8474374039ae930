import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.episodes import get_episode, list_episodes
from goodtake.collect.status import ArmState
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.demo.campaign import add_demo_people
from goodtake.demo.unattended import review_by_truth
from goodtake.episodes.episode import EpisodeKind
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.evaluations import create_follow_up, evaluation_status, plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import load_policies, open_trials, run_unattended
from goodtake.review.qa_run import run_qa
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.rig import SimRig
from testbed.arm_policy import ArmPolicy
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.sim_takes import sim_campaign
from testbed.tracked_campaigns import delivered_ids, demonstrations, record, truth_of

PLACES = {"near": [25, 15], "far": [35, 20], "other side": [24, -28]}


@pytest.fixture
def lab(tmp_path):
    with staffed_workspace(tmp_path / "lab") as workspace:
        yield workspace


def planned(lab, policy="policies:one", longest_s=1.0, **design):
    task = sim_campaign().task.model_dump() | {"length_s": (0, longest_s)}
    add_campaign(
        lab,
        task=task,
        grid={"position": list(PLACES)},
        positions_cm=PLACES,
        target=6,
        plan={"hold_out_cells": {"position": "other side"}},
    )
    plan_evaluation(
        lab,
        "first",
        "cubes",
        [policy],
        "sim",
        TrialDesign(**{"trials": 4, "per_object": 0, "warm_ups": 1} | design),
    )


def trials_with(lab, policy):
    return open_trials(lab, "first", "lead-1", SimRig(cameras=False), {"policies:one": policy})


def hold_still(observation):
    return observation["observation.state"]


def test_a_policy_trained_on_a_delivery_is_evaluated_and_its_failures_are_recorded(lab, tmp_path):
    planned(lab, longest_s=20, trials=8, batch=4)
    with lab.writing() as tx:
        add_demo_people(tx)
    record(lab, "cubes", lambda number: "lead-1", 0, 6)
    run_qa(lab, "cubes")
    review_by_truth(lab, "cubes", lambda episode_id: truth_of(lab, episode_id))
    delivery = deliver(lab, DeliveryOrder(campaigns=("cubes",)), tmp_path / "delivery").path
    policy = ArmPolicy(demonstrations(lab, delivery, delivered_ids(delivery)), steps=1500, seed=0)

    run_unattended(lab, "first", "lead-1", rig=SimRig(cameras=False), policies={"policies:one": policy})
    done = evaluation_status(lab, "first")
    assert (done.results.overall.trials, done.results.warm_ups, done.results.waiting) == (8, 1, 0)
    assert 0 < done.results.overall.successes < 8
    with lab.reading() as tx:
        recordings = [get_episode(tx, trial.episode_id) for trial in done.trials]
    assert {(row.kind, row.status) for row in recordings} == {(EpisodeKind.TRIAL, None)}

    follow_up = create_follow_up(lab, "first", "more", 10)
    most_wanted, _ = max(follow_up.quotas, key=lambda entry: entry[1])
    assert any(trial.cell.items() <= most_wanted.items() for trial in done.trials if not trial.success)
    assert record(lab, "more", lambda number: "lead-1", 0, 1) == 1


def test_a_policy_is_held_to_a_persons_limits(lab):
    planned(lab, longest_s=2)

    def race_on(observation):
        return observation["observation.state"] + np.eye(16)[6] * np.linspace(20, 1200, 60)[:, None]

    with trials_with(lab, race_on) as run:
        next(run.unattended())
    joints = open_episode(
        lab.episode_folder(evaluation_status(lab, "first").trials[0].episode_id)
    ).capture.joints
    assert (
        joints.leader_rad[:, 6].max()
        > 2 * OPENARM_V2.upper_rad[6]
        > 2 * joints.commanded_rad[:, 6].max() - 1e-5
    )
    assert np.abs(np.diff(joints.commanded_rad[:, 6])).max() * 200 == pytest.approx(
        OPENARM_V2.max_speed_rad_s[6], rel=0.01
    )


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda state: state * np.nan, "olicy"),
        (lambda state: state + 170, "jumped"),
        (lambda state: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_policy_that_goes_wrong_stops_the_arms_and_fails_its_trial(lab, answer, said):
    planned(lab)
    calls = iter(range(1000))
    with trials_with(
        lab, lambda seen: (answer if next(calls) > 5 else np.copy)(seen["observation.state"])
    ) as run:
        assert next(run.unattended()).failure == "unsafe" and said in run.state.early_end.reason
        assert run.station.status().arms.state is ArmState.HOLD
    commanded = open_episode(
        lab.episode_folder(evaluation_status(lab, "first").trials[0].episode_id)
    ).capture.joints.commanded_rad
    assert np.ptp(commanded, axis=0).max() < 0.2


def test_a_policy_for_another_robot_moves_nothing(lab):
    planned(lab)
    with trials_with(lab, lambda observation: np.zeros(14)) as run:
        run.next_scene()
        with pytest.raises(GoodtakeError, match="this rig has 16 joints"):
            run.start()
        assert run.station.status().arms.state is ArmState.OFF


def test_a_take_over_becomes_a_correction_and_is_no_success(lab):
    planned(lab, longest_s=30)
    with trials_with(lab, hold_still) as run:
        assert run.next_scene() and run.state.trial.policy == ""
        run.start()
        run.advance()
        run.stop()
        run.take_over()
        while not run.state.correction:
            run.tick()
        correction = run.state.correction.take
        with pytest.raises(GoodtakeError, match="A person finished"):
            run.score(None)
        run.score("no_attempt")
    with lab.reading() as tx:
        assert [row.kind for row in list_episodes(tx)] == [EpisodeKind.TRIAL, EpisodeKind.CORRECTION]
    assert (
        correction.status == "pending"
        and evaluation_status(lab, "first").trials[0].correction_id == correction.id
    )


def test_a_trial_that_was_never_scored_is_excluded_in_the_open(lab):
    planned(lab, warm_ups=0)
    for _ in range(2):
        with trials_with(lab, hold_still) as run:
            run.next_scene()
            run.start()
            run.advance()
            run.stop()
    assert evaluation_status(lab, "first").results.exclusions == {"never scored": 1}


def test_a_file_of_python_runs_from_the_command_line_until_it_changes(lab, tmp_path, goodtake):
    code = (
        "class Still:\n    def __call__(self, seen):\n        assert seen['observation.images.head'].any()\n"
    )
    (path := tmp_path / "mine.py").write_text(code + "        return seen['observation.state']\n")
    planned(lab, f"{path}:Still", longest_s=0.2)
    result = goodtake(
        "eval", "run", "first", "--operator", "lead-1", "--headless", "--json", "--workspace", lab.root
    )
    assert (result.json["trials"], result.json["failures"]) == (4, {"timeout": 4})
    path.write_text(code)
    with pytest.raises(GoodtakeError, match="has changed since"):
        load_policies(lab, "first")


def test_a_lerobot_checkpoint_drives_the_rig(lab, tmp_path):
    import torch
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.factory import make_pre_post_processors

    from goodtake.sim.inverse_kinematics import START_RAD

    inputs = {
        "observation.state": PolicyFeature(FeatureType.STATE, (16,)),
        "observation.images.head": PolicyFeature(FeatureType.VISUAL, (3, 240, 320)),
    }
    small = {
        "dim_model": 32,
        "dim_feedforward": 32,
        "n_encoder_layers": 1,
        "use_vae": False,
        "pretrained_backbone_weights": None,
    }
    config = ACTConfig(
        input_features=inputs,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (16,))},
        device="cpu",
        **small,
    )
    # Untrained, it stays at the mean of its actions, which only its own statistics hold.
    wanted_rad = START_RAD + np.eye(16)[3] * 0.1
    joints = {"mean": torch.tensor(np.degrees(wanted_rad)).float(), "std": torch.full((16,), 0.01)}
    pixels = {"mean": torch.zeros(3, 1, 1), "std": torch.ones(3, 1, 1)}
    stats = {"action": joints, "observation.state": joints, "observation.images.head": pixels}
    for part in (ACTPolicy(config), *make_pre_post_processors(config, dataset_stats=stats)):
        part.save_pretrained(tmp_path / "checkpoint")

    planned(lab, str(tmp_path / "checkpoint"), longest_s=0.5)
    with open_trials(lab, "first", "lead-1", SimRig(), load_policies(lab, "first")) as run:
        assert next(run.unattended()).failure == "timeout"
        assert run.station.status().arms.position_rad == pytest.approx(wanted_rad, abs=0.03)
