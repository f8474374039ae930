"""openpi's data and training configuration for pi0, from recipe.json. It needs openpi, and not goodtake.

    uv run train_openpi.py DATASET scripts/train.py NAME --exp-name=first

This registers the configurations NAME and NAME-frozen, whose image encoder is not trained, and then runs that
script of openpi's. NAME is the recipe's name, and DATASET a folder in LeRobot v2.1. The recipe has the
statistics, so do not run compute_norm_stats.py. With scripts/serve_policy.py, a client sends
{"state": ..., "images": {CAMERA: ...}, "prompt": ...}, as `goodtake eval` does with --policy ws://HOST:PORT.

Set GOODTAKE_PROMPT to subtask or paraphrase to train on those texts, where an episode has them.
"""

import dataclasses
import importlib
import json
import os
import random
import runpy
import sys
from pathlib import Path

import numpy as np
from openpi import transforms
from openpi.models import model, pi0_config
from openpi.shared import nnx_utils
from openpi.training import config, weight_loaders

RECIPE = json.loads(Path(__file__).with_name("recipe.json").read_text(encoding="utf-8"))
OWN = RECIPE["openpi"]


class RobotInputs(transforms.DataTransformFn):
    """Puts each camera into its view, and masks the views that have none."""

    def __call__(self, data):
        pictures = {view: as_bytes(data["images"][camera]) for view, camera in OWN["views"].items()}
        blank = np.zeros((224, 224, 3), np.uint8)
        inputs = {
            "state": np.array(data["state"], np.float32).reshape(-1),
            "image": {view: pictures.get(view, blank) for view in model.IMAGE_KEYS},
            "image_mask": {view: np.bool_(view in pictures) for view in model.IMAGE_KEYS},
        }
        if "actions" in data:
            inputs["actions"] = np.array(data["actions"], np.float32).reshape(len(data["actions"]), -1)
        if "prompt" in data:
            inputs["prompt"] = data["prompt"]
        return inputs


class RobotOutputs(transforms.DataTransformFn):
    """Cuts the model's padded actions down to the robot's."""

    def __call__(self, data):
        return {"actions": np.asarray(data["actions"])[..., : OWN["action_width"]]}


class LabelAsPrompt(transforms.DataTransformFn):
    """Replaces a row's task with its subtask, or with one of its episode's wordings."""

    def __init__(self, dataset, label):
        self.label = label
        with Path(dataset, "meta/episodes.jsonl").open(encoding="utf-8") as lines:
            self.episodes = {each["episode_index"]: each for each in map(json.loads, lines)}

    def __call__(self, data):
        episode, row = self.episodes[int(data["episode_index"])], int(data["frame_index"])
        subtasks = [
            each["text"] for each in episode.get("sub_tasks", ()) if each["start"] <= row < each["end"]
        ]
        texts = subtasks if self.label == "subtask" else episode.get("wordings")
        return {**data, "prompt": random.choice(texts)} if texts else data


@dataclasses.dataclass(frozen=True)
class RobotData(config.DataConfigFactory):
    """How the dataset's rows become pi0's inputs, and its outputs the robot's actions."""

    def create(self, assets_dirs, model_config):
        columns = {
            "images": {camera: RECIPE["cameras"][camera]["key"] for camera in OWN["views"].values()},
            "state": "observation.state",
            "actions": "action",
            "prompt": "prompt",
        }
        label = os.environ.get("GOODTAKE_PROMPT", "task")
        if label not in ("task", "subtask", "paraphrase"):
            sys.exit("GOODTAKE_PROMPT must be task, subtask or paraphrase.")
        prompts = [] if label == "task" else [LabelAsPrompt(self.repo_id, label)]
        return config.DataConfig(
            repo_id=self.repo_id,
            asset_id=RECIPE["name"],
            norm_stats={
                key: transforms.NormStats(mean=np.array(OWN[key]["mean"]), std=np.array(OWN[key]["std"]))
                for key in ("state", "actions")
            },
            repack_transforms=transforms.Group(inputs=[*prompts, transforms.RepackTransform(columns)]),
            data_transforms=transforms.Group(
                inputs=[RobotInputs(), transforms.DeltaActions(OWN["delta_mask"])],
                outputs=[transforms.AbsoluteActions(OWN["delta_mask"]), RobotOutputs()],
            ),
            model_transforms=config.ModelTransformFactory()(model_config),
            action_sequence_keys=("action",),
            prompt_from_task=True,
        )


def as_bytes(picture):
    """Return [height, width, 3] bytes, from those or from LeRobot's [3, height, width] floats."""
    picture = np.asarray(picture)
    if picture.dtype != np.uint8:
        picture = np.round(255 * picture).astype(np.uint8)
    return np.moveaxis(picture, 0, -1) if picture.shape[0] == 3 else picture


def register(dataset):
    """Make the two configurations known to openpi's scripts."""
    whole = config.TrainConfig(
        name=RECIPE["name"],
        model=pi0_config.Pi0Config(action_horizon=OWN["horizon"]),
        # lerobot joins a repository's id to its home folder, which leaves an absolute path as it is.
        data=RobotData(repo_id=str(Path(dataset).resolve())),
        weight_loader=weight_loaders.CheckpointWeightLoader("gs://openpi-assets/checkpoints/pi0_base/params"),
        # A server sends this first. `goodtake eval` checks the joints, and notices another checkpoint.
        policy_metadata={"goodtake": {**RECIPE["names"], "arguments": sys.argv[2:]}},
    )
    frozen = dataclasses.replace(
        whole, name=f"{whole.name}-frozen", freeze_filter=nnx_utils.PathRegex("PaliGemma/img/.*")
    )
    config._CONFIGS_DICT.update({each.name: each for each in (whole, frozen)})


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    # The loader's workers find the classes above by this module's name, which must not be __main__.
    importlib.import_module(Path(__file__).stem).register(sys.argv[1])
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
