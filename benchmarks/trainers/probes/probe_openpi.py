"""Sends every row through openpi's loader and transforms, as its training and its policy server do."""

import dataclasses
import os
import sys
from unittest.mock import patch

import jax
import numpy as np
import train_openpi
from flax import nnx
from openpi import transforms
from openpi.models import tokenizer
from openpi.training import config, data_loader
from tally import DATASET, LAST_EPISODE, PICTURE_ROW, ProbeTally

RECIPE = train_openpi.RECIPE


class NoTokenizer:
    """Stands in for PaliGemma's, which openpi downloads from Google's storage."""

    def __init__(self, length):
        self.length = length

    def tokenize(self, prompt, state):
        return np.zeros(self.length, int), np.ones(self.length, bool)


def as_aloha(train):
    """The configuration that the datasheet used to describe, with the cameras mapped."""
    keys = (each["key"] for each in RECIPE["cameras"].values())
    images = dict(zip(("cam_high", "cam_left_wrist", "cam_right_wrist"), keys, strict=False))
    repack = transforms.RepackTransform(
        {"images": images, "state": "observation.state", "actions": "action", "prompt": "prompt"}
    )
    stock = config.LeRobotAlohaDataConfig(
        repo_id=str(DATASET),
        assets=config.AssetsConfig(asset_id="none"),
        adapt_to_pi=False,
        repack_transforms=transforms.Group(inputs=[repack]),
        base_config=config.DataConfig(prompt_from_task=True),
    )
    return dataclasses.replace(stock.create(train.assets_dirs, train.model), norm_stats={})


def frozen_parts(train):
    weights = nnx.state(nnx.eval_shape(train.model.create, jax.random.key(0)), train.freeze_filter)
    return sorted({"/".join(path[:2]) for path in weights.flat_state()})


def main():
    train_openpi.register(DATASET)
    train, tally = config.get_config(RECIPE["name"]), ProbeTally()
    data = as_aloha(train) if "aloha" in sys.argv else train.data.create(train.assets_dirs, train.model)
    rows = data_loader.create_torch_dataset(data, train.model.action_horizon, train.model)
    back = transforms.compose([transforms.Unnormalize(data.norm_stats), *data.data_transforms.outputs])
    before_resizing = transforms.compose([*data.repack_transforms.inputs, *data.data_transforms.inputs])
    widths = [len(RECIPE["names"][key]) for key in ("observation.state", "action")]
    for row in map(rows.__getitem__, range(len(rows))):
        original = row["action"].numpy().copy()
        if (row["episode_index"], row["frame_index"]) == (LAST_EPISODE, PICTURE_ROW) and data.norm_stats:
            views = before_resizing(row)["image"]
            tally.pictures = {camera: views[view] for view, camera in RECIPE["openpi"]["views"].items()}
        seen = data_loader.transform_dataset([row], data)[0]
        state, actions = np.asarray(seen["state"]), np.asarray(seen["actions"])
        returned = back({"state": state.copy(), "actions": actions.copy()})["actions"]
        tally.add(state[: widths[0]], actions[:, : widths[1]], returned, original)
    with patch.dict(os.environ, GOODTAKE_PROMPT="subtask"):
        prompting = train.data.create(train.assets_dirs, train.model).repack_transforms.inputs[0]
    prompts = {prompting(rows[at])["prompt"] for at in range(0, len(rows), 50)}
    loader = data_loader.create_data_loader(dataclasses.replace(train, batch_size=2, num_workers=0))
    frozen = frozen_parts(config.get_config(f"{train.name}-frozen"))
    tally.finish(f"batch {next(iter(loader))[1].shape}; frozen: {', '.join(frozen)}; prompts: {len(prompts)}")


if __name__ == "__main__":
    with patch.object(tokenizer, "PaligemmaTokenizer", NoTokenizer):
        main()
