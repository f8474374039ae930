"""Checkpoints that were trained on a delivery with edits, in the workspace that made it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.drafting import draft_campaign_file
from goodtake.datasets.formats.registry import open_dataset
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import Column
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import load_policies
from goodtake.robots.openarm import OPENARM_V2
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accept, accepted_takes, seal
from testbed.episodes import make_episode
from tests.support.checkpoints import HEAD, STATE, save_checkpoint, statistics, tiny_config


@pytest.fixture
def lab(tmp_path, goodtake):
    with staffed_workspace(tmp_path / "lab") as workspace:
        draft_campaign_file(tmp_path / "bowl.toml", "sim-l1")
        goodtake("campaign", "create", tmp_path / "bowl.toml", "--workspace", workspace.root)
        add_campaign(workspace)
        yield workspace


def name_training_data(checkpoint, repo_id):
    checkpoint.mkdir(exist_ok=True)
    (checkpoint / "train_config.json").write_text(json.dumps({"dataset": {"repo_id": repo_id}}))
    return str(checkpoint)


def test_the_rigs_pictures_are_resized_as_the_delivery_resized_them(lab, tmp_path):
    [episode_id] = accepted_takes(lab, [0], width=128, height=64)
    delivery = deliver(lab, DeliveryOrder(campaigns=("cubes",), resize=(64, 48)), tmp_path / "delivery").path
    [recorded] = open_episode(lab.episode_folder(episode_id)).cameras["head"].images(5, 6)
    [delivered] = open_dataset(delivery).episode(0).cameras["head"].images(5, 6)
    checkpoint = tmp_path / "checkpoint"
    model_inputs = []
    save_checkpoint(checkpoint, tiny_config("act", 3, chunk_size=2, n_action_steps=1), statistics(3, [HEAD]))

    def run(name, repo_id):
        plan_evaluation(lab, name, "bowl", [name_training_data(checkpoint, repo_id)], "sim", TrialDesign())
        [policy] = load_policies(lab, name).values()
        policy._model.model.backbone.register_forward_pre_hook(lambda _, given: model_inputs.extend(given))
        policy({STATE: np.zeros(3, np.float32), HEAD: recorded, "task": ""})

    run("first", "local/cubes-v1")
    [seen] = model_inputs
    assert np.abs(seen[0].permute(1, 2, 0).numpy() * 255 - delivered).mean() < 3  # The video's compression.
    with pytest.raises(GoodtakeError, match=r"of shape \(48, 64, 3\), not \(64, 128, 3\)"):
        run("second", "someone/else")


def test_actions_that_the_rig_would_misread_are_refused(lab, tmp_path):
    episode = make_episode(joints=16, robot_type=OPENARM_V2.lerobot_type)
    columns = {
        key: Column(50 * each.values, OPENARM_V2.lerobot_names) for key, each in episode.columns.items()
    }
    accept(lab, [seal(lab, replace(episode, columns=columns))])
    cases = [
        ({"fps": 10}, "--fps 10, so the arms would move at 3 times"),
        ({"units": "rad"}, "--units rad"),
        ({"actions": "delta"}, "--actions delta"),
        ({"fps": 30, "units": "deg", "actions": "joints"}, None),
    ]
    for version, (edits, _) in enumerate(cases, 1):
        deliver(lab, DeliveryOrder(campaigns=("cubes",), afresh=True, **edits), tmp_path / f"v{version}")
    for version, (_, words) in enumerate(cases, 1):
        checkpoint = name_training_data(tmp_path / "checkpoint", f"local/cubes-v{version}")
        for name in ("config.json", "model.safetensors"):
            (tmp_path / "checkpoint" / name).touch()
        if words:
            with pytest.raises(GoodtakeError, match=words):
                plan_evaluation(lab, "first", "bowl", [checkpoint], "sim", TrialDesign())
        else:
            assert plan_evaluation(lab, "first", "bowl", [checkpoint], "sim", TrialDesign()).trials
