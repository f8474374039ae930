"""The commands in a delivery's own card, run by the real lerobot with the models shrunk."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import load_file

from goodtake.cli.main import cli
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import STATE, Column
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accept, seal, small_delivery
from testbed.episodes import Pictures, make_episode

BRIEF = "--steps=2 --batch_size=2 --num_workers=0 --log_freq=1 --policy.device=cpu"
SMALL = {
    "act": "--policy.dim_model=32 --policy.dim_feedforward=32 --policy.n_encoder_layers=1 "
    "--policy.n_vae_encoder_layers=1 --policy.chunk_size=4 --policy.n_action_steps=4",
    "diffusion": "--policy.down_dims=[16,32] --policy.horizon=8 --policy.n_action_steps=4 "
    "--policy.use_separate_rgb_encoder_per_camera=false",
}
# Each command's own entry point, called in one process because importing lerobot costs more than the steps.
# SmolVLA and pi0 need downloads, so their commands are only parsed, and a checkpoint has no weights.
TRAIN = """
import json, runpy, sys
from goodtake.base.garbage_collection import collect_garbage_seldom
collect_garbage_seldom()
from lerobot.configs import parser
from lerobot.configs.train import TrainPipelineConfig
from lerobot.scripts.lerobot_train import main

@parser.wrap()
def parse(config: TrainPipelineConfig):
    config.validate()
    config.policy.save_pretrained(config.output_dir / "checkpoints/last/pretrained_model")

for name, sys.argv in json.load(sys.stdin).items():
    print("COMMAND", file=sys.stderr, flush=True)
    if name.startswith(("smolvla", "pi0")):
        sys.argv = sys.argv[sys.argv[0] == "python":]
        parse()
    elif sys.argv[0] == "python":
        del sys.argv[0]
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        main()
"""
WRIST = "wrist's $(camera)"
TORQUE = "signal.torque"
ENVIRONMENT = "observation.environment_state"


def commands_in(delivery):
    blocks = re.findall(r"```sh\n(.*?)\n```", (delivery / "README.md").read_text(), re.DOTALL)
    return [shlex.split(line) for block in blocks for line in block.replace("\\\n", " ").splitlines()]


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    """With what trips these policies up: a depth camera, cameras of two sizes, and a still joint."""
    root = tmp_path_factory.mktemp("training")
    with staffed_workspace(root / "workspace") as workspace:
        add_campaign(workspace)
        ids = []
        for index in range(3):
            episode = make_episode(index, 16, width=64, height=64)
            wrist = make_episode(index, 16, width=48, height=48).cameras["head"]
            depth = Pictures(np.full((16, 64, 64), 500, np.uint16))
            cameras = {**episode.cameras, WRIST: wrist, "head_depth": depth}
            for column in episode.columns.values():
                column.values[:, 0] = 0.25
            torque = Column(30 + 9 * episode.columns[STATE].values[:, 1:])
            ids.append(
                seal(
                    workspace, replace(episode, cameras=cameras, columns={**episode.columns, TORQUE: torque})
                )
            )
        accept(workspace, ids)
        order = DeliveryOrder(campaigns=("cubes",), validation_share=0.3)
        return deliver(workspace, order, root / "delivery").path


@pytest.fixture(scope="module")
def logs(delivery):
    """What each of the card's commands for lerobot printed, by the end of its output folder's name."""
    runs = {}
    for command in commands_in(delivery):
        if command[0] == "goodtake" and "../cubes-v1-extra-input" in command:
            with chdir(delivery):  # Its verify exits with 1, since the cameras' sizes differ.
                CliRunner().invoke(cli, command[1:])
        if not (name := command[-1].partition("--output_dir=../cubes-v1-")[2]):
            continue
        policy = "diffusion" if "diffusion" in name else "act"
        checkpoint = f"../cubes-v1-{policy}/checkpoints/last/pretrained_model"
        runs[name] = [*(part.replace("$CHECKPOINT", checkpoint) for part in command), *BRIEF.split()]
        if f"--policy.type={policy}" in command:
            runs[name] += f"{SMALL[policy]} --policy.pretrained_backbone_weights=null".split()
    runs["act-validated"] += ["--eval_steps=2", "--save_checkpoint=false"]
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(delivery.parent / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", TRAIN],
        input=json.dumps(runs),
        cwd=delivery,
        env=offline,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return dict(zip(runs, done.stderr.split("COMMAND\n")[1:], strict=True))


def saved(delivery, run, pattern):
    [path] = (delivery.parent / f"cubes-v1-{run}/checkpoints/last/pretrained_model").glob(pattern)
    return json.loads(path.read_text()) if path.suffix == ".json" else load_file(path)


@pytest.mark.parametrize("policy", SMALL)
def test_a_policy_takes_steps_afresh_then_with_its_vision_frozen_and_then_whole(delivery, logs, policy):
    runs, rates = [policy, f"{policy}-frozen", f"{policy}-tuned"], []
    for log in map(logs.get, runs):
        losses = [float(loss) for loss in re.findall(r"step:\d.*? loss:(\S+)", log)]
        assert len(losses) == 2 and np.isfinite(losses).all()
        rates.append(float(re.search(r"'optimizer_lr': ([\d.e-]+)", log)[1]))
    assert rates[1:] == pytest.approx([rates[0] / 10] * 2)
    fresh, frozen, tuned = (saved(delivery, run, "model.safetensors") for run in runs)

    def changed(before, after):
        return {"backbone" in name for name in before if not np.array_equal(before[name], after[name])}

    assert changed(fresh, frozen) == {False}
    assert changed(frozen, tuned) == {False, True}


def test_the_checkpoint_keeps_the_floor_of_a_still_joint_and_the_delivery_stays_whole(
    delivery, logs, goodtake
):
    stored = json.loads((delivery / "meta/stats.json").read_text())[STATE]
    used = saved(delivery, "act", "policy_preprocessor*.safetensors")
    assert (stored["std"][0], used[f"{STATE}.std"][0]) == (0, pytest.approx(0.002))
    assert used[f"{STATE}.std"][1:] == pytest.approx(stored["std"][1:])
    assert used["action.max"][0] - used["action.min"][0] == pytest.approx(0.008, rel=1e-3)
    assert goodtake("verify", delivery, "--skip-lerobot", "--json").json["notes"] == []


def test_the_script_reads_the_chunks_that_lerobot_reads(delivery, monkeypatch):
    from lerobot.datasets.dataset_reader import DatasetReader
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    def chunks():
        offsets_s = {"action": [0, 1 / 30, 5 / 30], STATE: [-1 / 30, 0], TORQUE: [0, 1 / 30]}
        dataset = LeRobotDataset("local/cubes", delivery, [1], delta_timestamps=offsets_s)
        items = [dataset[row] for row in (0, 7, 15)]
        return [(item[key].dtype, item[key].tolist()) for item in items for key in offsets_s]

    expected, own_lookup = chunks(), DatasetReader._query_hf_dataset
    monkeypatch.setattr(DatasetReader, "_query_hf_dataset", own_lookup)  # So that it is put back.
    runpy.run_path(str(delivery / "trainers/train_lerobot.py"))
    assert DatasetReader._query_hf_dataset is not own_lookup and chunks() == expected


def test_the_validation_split_gives_a_loss(logs):
    assert np.isfinite(float(re.search(r"eval_loss=(\S+)", logs["act-validated"])[1]))
    assert "dataset.num_episodes=2" in logs["act-validated"]


def test_act_takes_steps_with_torque_as_an_input_only_once_it_is_renamed(delivery, logs):
    assert not {TORQUE, ENVIRONMENT} & saved(delivery, "act", "config.json")["input_features"].keys()
    config = saved(delivery, "extra-input-act", "config.json")
    assert config["input_features"][ENVIRONMENT] == {"type": "ENV", "shape": [5]}
    assert config["normalization_mapping"]["ENV"] == "MEAN_STD"
    torque = json.loads((delivery / "meta/stats.json").read_text())[TORQUE]
    used = saved(delivery, "extra-input-act", "policy_preprocessor*.safetensors")
    assert used[f"{ENVIRONMENT}.mean"] == pytest.approx(torque["mean"])
    weights = saved(delivery, "extra-input-act", "model.safetensors")
    assert weights["model.encoder_env_state_input_proj.weight"].shape == (32, 5)
    assert len(re.findall(r"step:\d.*? loss:\d", logs["extra-input-act"])) == 2


@pytest.mark.parametrize("policy", ["smolvla", "pi0"])
def test_lerobot_accepts_the_commands_for_its_larger_policies(delivery, logs, policy):
    frozen, tuned = (saved(delivery, f"{policy}-{stage}", "config.json") for stage in ("frozen", "tuned"))
    assert (frozen["type"], frozen["pretrained_path"]) == (policy, f"lerobot/{policy}_base")
    assert frozen["freeze_vision_encoder"] and not (
        tuned["freeze_vision_encoder"] or tuned["train_expert_only"]
    )
    features = json.loads((delivery / "meta/info.json").read_text())["features"]
    colour = {key for key in features if "images" in key and "depth" not in key}
    assert len(colour) == 2 and set(frozen["input_features"]) == {STATE, *colour}


@pytest.mark.parametrize("format", ["lerobot-v2.1", "aloha-hdf5", "zarr"])
def test_another_format_is_first_converted_to_where_the_commands_look(
    tmp_path, goodtake, monkeypatch, format
):
    delivery = small_delivery(tmp_path, order={"format": format, "validation_share": 0.3})
    convert, act, *_ = commands_in(delivery)
    monkeypatch.chdir(delivery)
    assert goodtake(*convert[1:], "--json").json["episodes"] == 2
    assert act[0] == "lerobot-train" and f"--dataset.root={convert[3]}" in act


def test_a_delivery_without_cameras_promises_no_training(tmp_path):
    delivery = small_delivery(tmp_path, cameras=())
    assert not [command for command in commands_in(delivery) if "--dataset.root=." in command]
    assert "need a colour camera" in (delivery / "README.md").read_text()
